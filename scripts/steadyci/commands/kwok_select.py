"""`kwok-select` picks the node profiles that fit a recipe."""

from steadyci.commands.options import catalogue
from steadyci.core import files
from steadyci.core.command import Command, Context, Needs, Output
from steadyci.kwok.pools import profile_nodes


def run(ctx: Context) -> str:
    service, accelerator, (system, gpu) = catalogue.hardware(ctx)
    folder = files.private_folder(ctx.env)
    ctx.report.output(
        system_profile=system.name,
        gpu_profile=gpu.name,
        system_profile_path=profile_nodes.saved_path(system, folder),
        gpu_profile_path=profile_nodes.saved_path(gpu, folder),
        service=service,
        accelerator=accelerator,
    )
    return f"{accelerator} on {service} uses {system} and {gpu}."


COMMAND = Command(
    "kwok-select",
    "Pick the system and GPU node profiles that fit a recipe, by their labels.",
    catalogue.SELECT_INPUTS,
    (
        *catalogue.PROFILE_OUTPUTS,
        Output("system_profile_path", "A path that opens the system profile, whichever folder it came from."),
        Output("gpu_profile_path", "The same for the GPU profile."),
        Output("service", "The service, with the default applied."),
        Output("accelerator", "The accelerator, with the default applied."),
    ),
    run,
    unmapped_exits_2=True,
    needs=Needs(checkout="recipe"),
    checks=(catalogue.check_hardware,),
)
