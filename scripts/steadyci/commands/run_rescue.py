"""`run-rescue` re-runs the runs that an outage failed or a stalled label holds."""

import os

from steadyci.commands.options import github
from steadyci.commands.options.brev import API_KEY
from steadyci.commands.options.github import DRY_RUN
from steadyci.commands.options.routing import IDENTITY, RESERVE, ROUTES, SCAN_BUDGET, STAY
from steadyci.commands.options.triage import HISTORY, SUMMARY_JOBS, workflow_file
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Needs, Output, Permission
from steadyci.core.errors import Failed
from steadyci.rescue import scan
from steadyci.rescue.model import RescueSettings


def _repository_path(text: str) -> str:
    path = text.strip().removeprefix("./")
    if path.startswith(("/", "~")) or ".." in path.split("/"):
        raise ValueError("expected a path inside the repository, as it is read from the default branch")
    return path


@parse.OfList
def _workflows(text: str) -> list[str]:
    if not parse.items(text):
        raise ValueError("expected at least one workflow")
    return parse.unique(workflow_file)(text)


WORKFLOWS = Input("workflows", _workflows, "The workflow files whose runs may be re-run.", required=True)
RUN_ID = Input(
    "run-id", parse.optional(parse.integer(1)), "Look only at this run, as when it has just ended."
)
MAX_ATTEMPTS = Input("max-attempts", parse.integer(1, 50), "No run is taken past this attempt.", default="3")
MAX_WAIT = Input("max-wait", parse.positive_duration, "How long a failed run may wait.", default="72h")
TIMERS = Input(
    "rerun-delays",
    parse.delays,
    "Where there is no probe: the wait after each failed attempt. The last one repeats.",
    default="2m,45m,4h",
)
WHOLE_RUN = Input(
    "rerun-all-jobs", parse.boolean, "After an outage, repeat the jobs that passed too.", default="false"
)
BATCH_SIZE = Input("batch-size", parse.integer(1, 50), "How many runs are re-run at a time.", default="5")
BATCH_PAUSE = Input(
    "batch-pause", parse.duration, "The pause before the next probe and batch.", default="30s"
)
BUDGET = Input(
    "request-budget",
    parse.optional(parse.integer(20)),
    "The most requests to send in a scan, and with `stay` in five minutes on average. "
    f"Empty means {SCAN_BUDGET}, or half of that beside a routes file.",
)
TRIAGE = Input(
    "triage",
    parse.boolean,
    "Also re-run, at most twice, when the logs show an outage, a runner was lost, or unrelated changes share "
    "a failure that holds no failed test, compiler or lint error.",
    default="false",
)
RULES = Input(
    "rules",
    _repository_path,
    "With `triage`: a file of your own rules, which is read from the default branch. "
    "Empty means `.github/steadyci-rules.yml`, if it exists.",
)
COMMENT = Input(
    "comment",
    parse.boolean,
    "Keep one comment on the pull request, which says what was down and when the run is repeated.",
    default="false",
)
RERUN_FLAKY = Input(
    "rerun-flaky",
    parse.boolean,
    "Also re-run, once, a run whose other failures trusted runs have shown to be flaky.",
    default="false",
)


def _check_rules(ctx: Context) -> None:
    if ctx[RULES] and not ctx[TRIAGE]:
        raise Failed("The input rules has no effect without triage. Set triage to true, or remove rules.")


def run(ctx: Context) -> str:
    _check_rules(ctx)
    has_routes = os.path.lexists(ctx[ROUTES]) or ctx.given(ROUTES)
    settings = scan.ScanSettings(
        rescue=RescueSettings(
            workflows=ctx[WORKFLOWS],
            only=ctx[RUN_ID],
            max_attempts=ctx[MAX_ATTEMPTS],
            max_wait=ctx[MAX_WAIT],
            batch_size=ctx[BATCH_SIZE],
            dry_run=ctx[DRY_RUN],
            timers=ctx[TIMERS] or [0],
            batch_pause=ctx[BATCH_PAUSE],
            whole_run=ctx[WHOLE_RUN],
            triage=ctx[TRIAGE],
            summary_jobs=ctx[SUMMARY_JOBS],
            comment=ctx[COMMENT],
            rerun_flaky=ctx[RERUN_FLAKY],
        ),
        routes=ctx[ROUTES] if has_routes else "",
        budget=ctx[BUDGET] or (SCAN_BUDGET // 2 if has_routes else SCAN_BUDGET),
        reserve=ctx[RESERVE],
        identity=ctx[IDENTITY],
        brev_key=ctx[API_KEY],
        github=github.access(ctx),
        rules=ctx[RULES],
        stay=ctx[STAY],
        history=ctx[HISTORY] if ctx[RERUN_FLAKY] or ctx[TRIAGE] else "",
    )
    return scan.run(settings, ctx.runtime)


COMMAND = Command(
    "run-rescue",
    "Re-run only the runs that an outage failed or a stalled label holds, and delete leftover Brev machines.",
    (
        *(WORKFLOWS, RUN_ID, ROUTES, API_KEY, MAX_ATTEMPTS, MAX_WAIT, TIMERS, WHOLE_RUN),
        *(BATCH_SIZE, BATCH_PAUSE, BUDGET, RESERVE, IDENTITY, DRY_RUN, *github.INPUTS),
        *(TRIAGE, RULES, SUMMARY_JOBS, COMMENT, STAY, RERUN_FLAKY, HISTORY),
    ),
    (
        Output("rerun", "The ids of the runs that were re-run, as a JSON list."),
        Output("waiting", "Those that a later scan will take up."),
        Output("left", "Those that are left alone."),
        Output(
            "runs", "All of them, as objects with `run_id`, `outcome`, `why` (a fixed word) and `reason`."
        ),
        Output("sampled", "Whether the request budget or the reserve ended the scan early."),
        Output("requests", "How many requests were sent."),
    ),
    run,
    needs=Needs(
        permissions=[
            Permission("actions", "write"),
            Permission("checks", "read"),
            Permission("issues", "write"),
            Permission("pull-requests", "read"),
            Permission("contents", "read", when="triage"),
            Permission("contents", "read", when="rerun-flaky"),
            Permission("pull-requests", "write", when="comment"),
        ],
        brev_key="optional",
    ),
    checks=(_check_rules,),
)
