"""`retry` runs a user's own script, and repeats it only after an outage."""

from steadyci.commands.options import network
from steadyci.commands.options.triage import MIN_TESTS, RULES, RUN, SHELL, TESTS
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Needs, Output
from steadyci.retry import attempts


@parse.OfList
def _reasons(text: str) -> list[str]:
    reason = parse.choice("outage", "timeout", "any")
    return parse.unique(reason)(text) or [reason(text)]


RETRY_DELAYS = network.retry_delays("10,30,90")
TIMEOUT = Input(
    "timeout", parse.positive_duration, "One attempt is ended after this, and fails.", default="6h"
)
DEADLINE = Input(
    "deadline", parse.positive_duration, "No attempt starts later than this after the first.", default="6h"
)
RETRY_ON = Input(
    "retry-on",
    _reasons,
    "A list of `outage` and `timeout`, which includes `silence`; or `any` to repeat real failures too.",
    default="outage",
)
SILENCE = Input(
    "silence",
    parse.optional(parse.positive_duration),
    "An attempt that prints nothing for this long is ended, as at a timeout.",
)
BETWEEN = Input("between", parse.verbatim, "A script that runs before each further attempt, to clean up.")
WORKING_DIRECTORY = Input(
    "working-directory", parse.path, "The folder that the script starts in.", default="."
)


def run(ctx: Context) -> str:
    settings = attempts.RetrySettings(
        script=ctx[RUN],
        delays=ctx[RETRY_DELAYS],
        timeout=ctx[TIMEOUT],
        deadline=ctx[DEADLINE],
        retry_any="any" in ctx[RETRY_ON],
        retry_outages="outage" in ctx[RETRY_ON],
        retry_timeouts="timeout" in ctx[RETRY_ON],
        silence=ctx[SILENCE],
        between=ctx[BETWEEN],
        rules=ctx[RULES],
        working_directory=ctx[WORKING_DIRECTORY],
        min_tests=ctx[MIN_TESTS],
        login_shell=ctx[SHELL] == "login",
    )
    return attempts.run(settings, ctx.runtime)


COMMAND = Command(
    "retry",
    "Run a script, and repeat it only after an outage.",
    (
        RUN,
        RETRY_DELAYS,
        TIMEOUT,
        DEADLINE,
        RETRY_ON,
        RULES,
        WORKING_DIRECTORY,
        SILENCE,
        BETWEEN,
        MIN_TESTS,
        SHELL,
    ),
    (
        Output("exit_code", "The last attempt's own exit code. Empty if it never ended."),
        Output("attempts", "How many attempts were started."),
        Output("rule", "The rule that explains the last attempt that failed. Empty if none failed."),
        Output("outputs", "What the last attempt wrote to `$GITHUB_OUTPUT`, as a JSON object."),
        TESTS,
    ),
    run,
    needs=Needs(checkout="rules"),
)
