"""`kwok-nodes` renders a recipe's simulated nodes, and can create them in a cluster."""

import contextlib

from steadyci.commands.options import catalogue, cluster, network
from steadyci.core import files, parse
from steadyci.core.command import Command, Context, Input, Needs, Output
from steadyci.core.errors import Refused
from steadyci.core.text import plural
from steadyci.kwok.kube import kubeyaml, nodes
from steadyci.kwok.nodes import render

OUTPUT = Input("output", parse.text, "A YAML file to write the nodes to.")
KUBECONFIG = Input(
    "kubeconfig",
    parse.text,
    "A kubeconfig file. The nodes are created in its cluster, in place of those that steadyci made before.",
)


_LOCK_WAIT = 300


def run(ctx: Context) -> str:
    service, accelerator, match = catalogue.hardware(ctx)
    rendered = render(match, *cluster.counts(ctx))
    ctx.report.table(
        ("Node", "Zone", "Offers"),
        [
            (nodes.name_of(n), n["metadata"]["labels"].get(nodes.ZONE_LABEL, ""), nodes.offer(n))
            for n in rendered
        ],
    )
    done = []
    if ctx[OUTPUT]:
        files.write_atomic(ctx[OUTPUT], kubeyaml.dump(*rendered))
        done.append(f"written to {ctx[OUTPUT]}")
    if ctx[KUBECONFIG]:
        done.append(f"created in the cluster, replacing {_apply(ctx, rendered)}")
    ctx.report.output(
        nodes=rendered,
        node_names=[nodes.name_of(node) for node in rendered],
        system_profile=match.system.name,
        gpu_profile=match.gpu.name,
    )
    what = " and ".join(done) or "rendered; set output or kubeconfig to keep them"
    return f"{plural(len(rendered), 'node')} for {accelerator} on {service} {what}."


def _apply(ctx: Context, rendered: list[nodes.Node]) -> int:
    from steadyci.core import processes  # Rendering alone needs none of these, and no HTTP library.
    from steadyci.kwok.cluster import lock, own_nodes
    from steadyci.kwok.kube import api, kubeconfig

    with processes.scratch(ctx.env) as scratch, contextlib.ExitStack() as stack:
        access = kubeconfig.read(ctx[KUBECONFIG], scratch)
        client = api.connect(access, ctx[cluster.RETRY_DELAYS], ctx[network.REQUEST_TIMEOUT], ctx.runtime)
        with contextlib.suppress(Refused):  # A credential that may manage only nodes is enough.
            lock.take(client, ctx.runtime, access.namespace, _LOCK_WAIT, stack)
        own_nodes.refuse_to_endanger_pods(client, rendered)
        return own_nodes.replace(client, rendered)


COMMAND = Command(
    "kwok-nodes",
    "Render a recipe's simulated nodes from its two profiles, and create them in a cluster.",
    (OUTPUT, KUBECONFIG, *catalogue.SELECT_INPUTS, *cluster.INPUTS),
    (
        Output("nodes", "The Node objects, as a JSON list."),
        Output("node_names", "Their names, as a JSON list."),
        *catalogue.PROFILE_OUTPUTS,
    ),
    run,
    needs=Needs(checkout="recipe"),
    checks=(catalogue.check_hardware, cluster.counts),
)
