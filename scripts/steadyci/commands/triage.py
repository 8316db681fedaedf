"""`triage` tells whose failure each failed job is. It writes a comment or an issue only if asked to."""

import re

from steadyci.commands.options import github
from steadyci.commands.options.routing import IDENTITY, RESERVE
from steadyci.commands.options.triage import HISTORY, RULES, SUMMARY_JOBS, workflow_file
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Needs, Output, Permission
from steadyci.core.errors import Failed
from steadyci.triage import run as triage

_LONGEST = 400 * 86400  # GitHub keeps no log for longer.


def _since(text: str) -> float:
    if not re.search("[smhd]", text.lower()) or (seconds := parse.positive_duration(text)) > _LONGEST:
        raise ValueError("expected a duration with a unit, such as 14d or 12h, of at most 400d")
    return seconds


def _run_id(text: str) -> int:
    found = re.search(r"/actions/runs/(\d+)", text)
    return parse.integer(1)(found[1] if found else text)


def _pull_request(text: str) -> tuple[str, int]:
    """Return the repository that an address names, and the number."""
    found = re.search(r"([\w.-]+/[\w.-]+)/pull/(\d+)", text, re.ASCII)
    return (found[1], int(found[2])) if found else ("", parse.integer(1)(text.strip().removeprefix("#")))


def _repository(text: str) -> str:
    if text.strip() and not re.fullmatch(r"[\w.-]+/[\w.-]+", text.strip(), re.ASCII):
        raise ValueError("expected owner/name")
    return text.strip()


SINCE = Input(
    "since", parse.optional(_since), "Report on the runs that began within this time, such as `14d`."
)
RUN_ID = Input("run-id", parse.optional(_run_id), "Explain this run, given by its id or its address.")
PULL_REQUEST = Input(
    "pull-request",
    parse.optional(_pull_request),
    "Explain what is red on this pull request, given by its number or its address.",
)
BASE_LOG = Input(
    "base-log", parse.path, "With one `log`: the log of the same job on the base, passed or failed."
)
COMMENT = Input(
    "comment",
    parse.boolean,
    "Keep one comment on each pull request, which says whose its failures are.",
    default="false",
)
OPEN_ISSUE = Input(
    "open-issue",
    parse.boolean,
    "Keep an issue open while a workflow is broken on the default branch, or `gpu-check` refuses a runner.",
    default="false",
)
LOG = Input(
    "log",
    parse.unique(parse.path),
    "Explain these log files, folders, or zip archives of a run's logs.",
    words="several",
)
WORKFLOWS = Input(
    "workflows",
    parse.unique(workflow_file),
    "Only these workflow files count for `since`, a pull request, a comment and an issue.",
)
REPORT = Input("report", parse.path, "Also write the findings to this HTML file.")
REPOSITORY = Input(
    "repository", _repository, "`owner/name`. Empty means the job's own, or that of git's remote."
)
BUDGET = Input("request-budget", parse.integer(5), "The most requests to send.", default="600")


def _check_source(ctx: Context) -> None:
    if sum(bool(source) for source in (ctx[SINCE], ctx[RUN_ID], ctx[LOG], ctx[PULL_REQUEST])) != 1:
        raise Failed(
            "Give exactly one of the inputs since, run-id and log, or pull-request, "
            "as in `steadyci triage --since 14d`."
        )
    if ctx[WORKFLOWS] and not any([ctx[SINCE], ctx[PULL_REQUEST], ctx[COMMENT], ctx[OPEN_ISSUE]]):
        raise Failed(
            "The input workflows only narrows since. Remove it, or use since, pull-request or comment."
        )
    if ctx[BASE_LOG] and len(ctx[LOG]) != 1:
        raise Failed(
            "The input base-log goes with exactly one log. Name the failed job's log in the input log."
        )
    if ctx[LOG] and any([bool(ctx[HISTORY]), ctx[COMMENT], ctx[OPEN_ISSUE]]):
        raise Failed("The inputs history, comment and open-issue have no effect with log. Remove them.")


def run(ctx: Context) -> str:
    _check_source(ctx)
    named, number = ctx[PULL_REQUEST] or ("", None)
    settings = triage.TriageSettings(
        logs=ctx[LOG],
        run_id=ctx[RUN_ID],
        since=ctx[SINCE],
        workflows=ctx[WORKFLOWS],
        summary_jobs=ctx[SUMMARY_JOBS],
        rules=ctx[RULES],
        report=ctx[REPORT],
        repository=named or ctx[REPOSITORY],
        budget=ctx[BUDGET],
        reserve=ctx[RESERVE],
        github=github.access(ctx),
        pull_request=number,
        base_log=ctx[BASE_LOG],
        history=ctx[HISTORY],
        comment=ctx[COMMENT],
        open_issue=ctx[OPEN_ISSUE],
        identity=ctx[IDENTITY],
    )
    return triage.run(settings, ctx.runtime)


COMMAND = Command(
    "triage",
    "Tell whose failure each failed job is: the change's, the base's, a flaky test's or an outage's.",
    (
        *(SINCE, RUN_ID, LOG, WORKFLOWS, SUMMARY_JOBS, RULES, REPORT, REPOSITORY, BUDGET, RESERVE),
        *(*github.INPUTS, PULL_REQUEST, BASE_LOG, HISTORY, COMMENT, IDENTITY, OPEN_ISSUE),
    ),
    (
        Output(
            "jobs",
            "The failed jobs, as objects with `name`, `cause` (`outage`, `change` or `unread`), `rule`, "
            "`dependency`, `evidence` (one line of the log), `line` (its number, or 0), `origin` (`outage`, "
            "`base`, `flaky`, `shared`, `change` or `unknown`), `why` (the evidence), `failures` (up to 100 "
            "lines, the new ones first) and `changed` (objects with `what`, `from` and `to`). Jobs on GitHub "
            "also have `step`, `workflow`, `run_id`, `attempt`, `url` and `passed_on_rerun`.",
        ),
        Output("outages", "How many of them an outage failed."),
        Output("changes", "How many are real failures."),
        Output("unread", "How many had no log that could be read."),
        Output("sampled", "Whether the request budget or an outage of GitHub ended the search early."),
        Output("requests", "How many requests were sent."),
        Output(
            "issue", "With `open-issue`: the number of the newest issue that it keeps open. Empty if none is."
        ),
    ),
    run,
    needs=Needs(
        permissions=[
            Permission("actions", "read"),
            Permission("checks", "read"),
            Permission("pull-requests", "read", when="pull-request"),
            Permission("pull-requests", "write", when="comment"),
            Permission("contents", "read", when="open-issue"),
            Permission("pull-requests", "read", when="open-issue"),
            Permission("issues", "write", when="open-issue"),
        ],
        checkout="rules",
    ),
    checks=(_check_source,),
)
