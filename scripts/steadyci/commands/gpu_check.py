"""`gpu-check` makes sure that a runner is fit for a GPU job, before tests can skip or fail on it."""

from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Output
from steadyci.gpu import health, local, room

GPU = Input(
    "gpu",
    parse.unique(str),
    "A list of models, such as `L4, L40S`. Each of the job's GPUs must be one of them.",
)
GPU_COUNT = Input(
    "gpu-count", parse.optional(parse.integer(1)), "How many GPUs there must be. Empty means at least one."
)
WAIT = Input(
    "wait",
    parse.duration,
    "How long to wait for the driver, CUDA, free memory and free disk. By default only a full GPU is "
    "waited for, for 1 minute.",
    default="0s",
)
MIN_FREE_VRAM = Input(
    "min-free-vram",
    parse.optional(room.parse_free_memory),
    "What must be free on each of the job's GPUs: a share such as `90%`, or a size such as `20Gi`. "
    "Empty means a tenth, counting what this job holds itself. `0%` switches the check off.",
)
MIN_FREE_DISK = Input(
    "min-free-disk",
    parse.optional(room.parse_size),
    "The space that must be free on the workspace's disk, such as `50Gi`. Empty means `50Mi`.",
)
END_LEFTOVERS = Input(
    "end-leftovers",
    parse.boolean,
    "End the processes that this runner's earlier jobs left on the job's GPUs.",
    default="false",
)


def run(ctx: Context) -> str:
    expected = health.ExpectedGpus(tuple(ctx[GPU]), ctx[GPU_COUNT], from_user=True)
    full_wait = ctx[WAIT] if ctx.given(WAIT) else room.FULL_GPU_WAIT
    settings = local.RoomSettings(ctx[MIN_FREE_VRAM], ctx[MIN_FREE_DISK], ctx[END_LEFTOVERS], full_wait)
    ctx.report.output(leftovers=[])
    return local.check(expected, ctx[WAIT], ctx.runtime, settings)


COMMAND = Command(
    "gpu-check",
    "Check that this job's NVIDIA GPUs are there, work and are free.",
    (GPU, GPU_COUNT, WAIT, MIN_FREE_VRAM, MIN_FREE_DISK, END_LEFTOVERS),
    (
        Output(
            "gpus", "The machine's GPUs, as a JSON list of objects with `name`, `address` and `memory_mib`."
        ),
        Output("driver", "The version of NVIDIA's driver."),
        Output(
            "leftovers",
            "The processes that were ended, as a JSON list of objects with `pid`, `name` and `run_id`.",
        ),
    ),
    run,
    judges_runner=True,
)
