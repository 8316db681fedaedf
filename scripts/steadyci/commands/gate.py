"""`gate` is the one required check over a workflow's jobs and planned tests."""

from steadyci.commands.options import github
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Needs, Output, Permission
from steadyci.gate import check, verdict


@parse.OfList
def _jobs(text: str) -> list[str]:
    """Job ids hold no brackets or quotes, so a JSON list reads as well as a plain one."""
    if text.lstrip().startswith("{"):
        return [job.name for job in verdict.parse_needs(text)]
    names = [item.strip("[]\"' ") for item in parse.items(text)]
    return [name for name in names if name]


def _label(text: str) -> str:
    if len(parse.items(text)) > 1:
        raise ValueError("expected one label; GitHub would look only for issues that have them all")
    return "".join(parse.items(text))


NEEDS = Input(
    "needs",
    verdict.parse_needs,
    "`toJSON(needs)`. Leave out large outputs: only each job's `result`, `verdict` and `reason` are read.",
    required=True,
)
ALLOWED_SKIPS = Input("allowed-skips", _jobs, "Jobs that may be skipped: a list, or `toJSON(needs)` for all.")
ALLOWED_FAILURES = Input("allowed-failures", _jobs, "Jobs that may fail.")
PLAN_FILE = Input("plan-file", parse.text, "The plan from `kwok-classify`. Each pair in it must have passed.")
RESULTS = Input("results", parse.text, "The folder that holds `kwok-test`'s result files, at any depth.")
BLOCK_LABEL = Input(
    "block-label", _label, "An open issue with this label blocks the merge. Needs `issues: read`."
)


def run(ctx: Context) -> str:
    settings = check.GateSettings(
        needs=ctx[NEEDS],
        allowed_skips=ctx[ALLOWED_SKIPS],
        allowed_failures=ctx[ALLOWED_FAILURES],
        plan_file=ctx[PLAN_FILE],
        results=ctx[RESULTS],
        block_label=ctx[BLOCK_LABEL],
        github=github.access(ctx),
    )
    return check.run(settings, ctx.runtime)


COMMAND = Command(
    "gate",
    "The one required check: every needed job succeeded, and every planned test reported a pass.",
    (NEEDS, ALLOWED_SKIPS, ALLOWED_FAILURES, PLAN_FILE, RESULTS, BLOCK_LABEL, *github.INPUTS),
    (
        Output("missing", "The planned pairs with no result, as a JSON list of `{recipe, deployer}`."),
        Output("blocked_by", "The addresses of the open issues that block the merge, as a JSON list."),
    ),
    run,
    needs=Needs(permissions=[Permission("issues", "read", when="block-label")]),
    checks=(
        lambda ctx: check.check_plan(ctx[PLAN_FILE], ctx[RESULTS]),
        lambda ctx: check.check_allowed(ctx[NEEDS], ctx[ALLOWED_SKIPS], ctx[ALLOWED_FAILURES]),
    ),
)
