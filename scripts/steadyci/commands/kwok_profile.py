"""`kwok-profile` turns a real node into a node profile."""

from steadyci.core import files, parse
from steadyci.core.command import Command, Context, Input, Output
from steadyci.core.text import one_line
from steadyci.kwok.folders import criterion_input
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.pools import node_to_profile

NODE = Input("node", parse.text, "A file that holds `kubectl get node -o json`, or `-o yaml`.", required=True)
NODE_NAME = Input("node-name", parse.text, "Which node to take, when the file holds several.")
SERVICE = Input("service", criterion_input, "The service that recipes name, such as `eks`.", required=True)
ACCELERATOR = Input(
    "accelerator",
    criterion_input,
    "The accelerator that recipes name, such as `h100`. Empty makes a system profile.",
)
GPU_PRODUCT = Input("gpu-product", parse.text, "In place of the node's label `nvidia.com/gpu.product`.")
GPU_MEMORY = Input(
    "gpu-memory", parse.optional(parse.integer(1)), "MiB on each GPU, in place of `nvidia.com/gpu.memory`."
)
OUTPUT = Input("output", parse.text, "Where to write the profile. Empty prints it.")


def run(ctx: Context) -> str:
    node = node_to_profile.find(ctx[NODE], ctx[NODE_NAME])
    wanted = node_to_profile.ProfileSettings(
        ctx[SERVICE], ctx[ACCELERATOR], ctx[GPU_PRODUCT], ctx[GPU_MEMORY]
    )
    profile = node_to_profile.profile(node, wanted)
    if profile["spec"]["instanceType"] == node_to_profile.UNKNOWN_TYPE:
        ctx.report.notice(
            f"The node names no instance type, so spec.instanceType is {node_to_profile.UNKNOWN_TYPE}."
        )
    name = str(node.section("metadata").data.get("name", ""))
    text = f"# Made by steadyci kwok-profile from the node {one_line(name)!a}.\n{kubeyaml.dump(profile)}"
    if ctx[OUTPUT]:
        files.write_atomic(ctx[OUTPUT], text)
    else:
        ctx.report.info(text)
    ctx.report.output(profile=profile)
    role = wanted.accelerator or "system"
    where = (
        f"is in {ctx[OUTPUT]}" if ctx[OUTPUT] else f"belongs in kwok/profiles/{wanted.service}/{role}.yaml"
    )
    return f"The {role} profile for {wanted.service} {where}."


COMMAND = Command(
    "kwok-profile",
    "Turn a real node into a node profile.",
    (NODE, NODE_NAME, SERVICE, ACCELERATOR, GPU_PRODUCT, GPU_MEMORY, OUTPUT),
    (Output("profile", "The profile, as a JSON object."),),
    run,
)
