"""The inputs and outputs of the commands that run a script on a machine."""

from collections.abc import Sequence

from steadyci.commands.options.brev import DEADLINE
from steadyci.commands.options.triage import MIN_TESTS, RULES, RUN, SHELL, TESTS
from steadyci.core import parse
from steadyci.core.command import Context, Input, Output
from steadyci.core.errors import Failed
from steadyci.remote import container
from steadyci.remote.job import JobSettings
from steadyci.remote.transfers import download

UPLOAD = Input(
    "upload", parse.unique(str), "A list of files, folders or globs to copy to the machine. `!path` excludes."
)
DOWNLOAD = Input(
    "download",
    parse.unique(download.parse_pattern),
    "A list of files, folders or globs to copy back, after a failure too. `!path` excludes.",
)
DOWNLOAD_TO = Input("download-to", parse.path, "The folder that downloads go in.", default=".")
ON_MISSING = Input(
    "on-missing",
    parse.choice("fail", "warn"),
    "When a script passes but a download matches nothing: `fail` or `warn`.",
    default="fail",
)
ENV = Input(
    "env",
    parse.OfList(parse.verbatim),
    "The script's variables: `NAME=value` lines, or names of variables that are set.",
)
TIMEOUT = Input(
    "timeout",
    parse.positive_duration,
    "The script is ended after this, which includes `setup` and the container's pull.",
    default="6h",
)
SETUP = Input("setup", parse.verbatim, "A script that runs before `run`, and is repeated after an outage.")
TRIAGE = Input(
    "triage",
    parse.boolean,
    "If the log of `run` shows that an outage ended it, the verdict is `unavailable`.",
    default="false",
)
CONTAINER = Input(
    "container", container.parse_reference, "An image to run `setup` and `run` in, with all GPUs."
)
CONTAINER_OPTIONS = Input("container-options", container.parse_options, "More options for `docker run`.")
REGISTRY_LOGIN = Input(
    "registry-login",
    container.parse_login,
    "`user:password` for the registry of `container`.",
    secret="STEADYCI_REGISTRY_LOGIN",
)
INPUTS = (
    RUN,
    UPLOAD,
    DOWNLOAD,
    DOWNLOAD_TO,
    ON_MISSING,
    ENV,
    TIMEOUT,
    SETUP,
    SHELL,
    TRIAGE,
    RULES,
    CONTAINER,
    CONTAINER_OPTIONS,
    REGISTRY_LOGIN,
    MIN_TESTS,
)
OUTPUTS = (
    Output("exit_code", "The script's own exit code. Empty if it never ended."),
    Output("out_of_memory", "Whether a process was killed for lack of memory while it ran."),
    Output("outputs", "What the scripts wrote to `$GITHUB_OUTPUT`, as a JSON object."),
    TESTS,
)


def check_container(ctx: Context) -> None:
    if ctx[CONTAINER_OPTIONS] and not ctx[CONTAINER]:
        raise Failed("Input container-options is set, but container is not. Name the image there.")


def settings(ctx: Context, delays: Sequence[float]) -> JobSettings:
    check_container(ctx)
    image = container.Image(ctx[CONTAINER], ctx[CONTAINER_OPTIONS], ctx[REGISTRY_LOGIN])
    return JobSettings(
        script=ctx[RUN],
        upload=ctx[UPLOAD],
        download=ctx[DOWNLOAD],
        download_to=ctx[DOWNLOAD_TO],
        fail_on_missing=ctx[ON_MISSING] == "fail",
        env=ctx[ENV],
        deadline=ctx[DEADLINE],
        setup=ctx[SETUP] if ctx[SETUP].strip() else "",
        image=image if image.reference else None,
        login_shell=ctx[SHELL] == "login",
        triage=ctx[TRIAGE],
        delays=delays,
        rules=ctx[RULES],
        min_tests=ctx[MIN_TESTS],
    )
