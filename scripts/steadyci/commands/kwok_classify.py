"""`kwok-classify` plans which recipes a run must test."""

from steadyci.commands.options import catalogue, chart
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Needs, Output
from steadyci.kwok.folders import name_input
from steadyci.kwok.selection import classify
from steadyci.kwok.selection.tiers import MATRIX_LIMIT


@parse.OfList
def _deployers(text: str) -> list[str]:
    names = parse.unique(name_input)(text)
    if not names or any(" " in name for name in names):
        raise ValueError("expected names separated by commas, such as helm,argocd-oci")
    return names


def _ref(text: str) -> str:
    ref = text.strip()
    if ref.startswith(("-", "+")) or any(sign in ref for sign in (":", "..", "*", " ", "\n", "\0")):
        raise ValueError("expected one branch, tag or commit, such as origin/main")
    return ref


BASE_REF = Input(
    "base-ref", _ref, "The branch, tag or commit that the change starts from. Empty means the event's base."
)
CHANGED_FILES = Input(
    "changed-files", parse.text, "A file that lists the changed paths, as git or another action prints them."
)
RECIPE = Input("recipe", name_input, "Plan only this recipe, on every deployer. It fails if unmapped.")
DEPLOYERS = Input("deployers", _deployers, "Ways to deploy. Tiers 1 and 2 use the first.", default="helm")
PROBE = Input(
    "probe-recipe",
    name_input,
    "The tier 1 recipe that also runs on the other deployers. Empty means its first.",
)
BATCH_SIZE = Input("batch-size", parse.integer(1, MATRIX_LIMIT), "Pairs in a tier 3 batch.", default="200")
PLAN_FILE = Input("plan-file", parse.text, "Where to write the pairs that are due, for `gate`.")
MIN_TESTABLE = Input("min-testable", parse.integer(), "Fail with fewer testable recipes.", default="1")
ALLOW_LOSS = Input(
    "allow-coverage-loss",
    parse.boolean,
    "Pass a change that leaves a recipe unmapped that was testable at its base, or that adds one for "
    "hardware that nothing else names.",
    default="false",
)
DEPLOY_PATHS = Input(
    "deploy-paths",
    parse.unique(parse.text),
    "Files, folders or globs that affect every recipe; `{recipe}` makes one affect only that recipe. "
    "Empty means `chart` and `values`.",
)
MAX_JOBS = Input(
    "max-jobs",
    parse.optional(parse.integer(1, MATRIX_LIMIT)),
    "Above this many pairs, `tier1_jobs` and `tier2_jobs` hold batches, and those tiers have no size limit.",
)


def run(ctx: Context) -> str:
    def build(folder: str) -> str:
        from steadyci.kwok.deploy import kustomize  # Few plans need it, and it is slow to import.

        return kustomize.build_alone(folder, ctx.runtime)

    settings = classify.ClassifySettings(
        catalogue=catalogue.settings(ctx),
        recipe=ctx[RECIPE],
        base_ref=ctx[BASE_REF],
        changed_files=ctx[CHANGED_FILES],
        deployers=ctx[DEPLOYERS],
        probe_recipe=ctx[PROBE],
        batch_size=ctx[BATCH_SIZE],
        plan_file=ctx[PLAN_FILE],
        min_testable=ctx[MIN_TESTABLE],
        allow_loss=ctx[ALLOW_LOSS],
        deploy_paths=ctx[DEPLOY_PATHS],
        hardware=ctx[chart.HARDWARE],
        chart=chart.settings(ctx),
        max_jobs=ctx[MAX_JOBS],
        clusters=ctx[chart.CLUSTER],
        other_paths=[*ctx[chart.BASE_VALUES], *ctx[chart.BEFORE]],
        kinds=ctx[chart.KINDS],
        build=build,
    )
    return classify.run(settings, ctx.runtime)


COMMAND = Command(
    "kwok-classify",
    "Sort recipes into three test tiers, by the hardware that can be simulated and by what changed.",
    (
        *(RECIPE, BASE_REF, CHANGED_FILES, DEPLOYERS, PROBE, BATCH_SIZE, PLAN_FILE, MIN_TESTABLE, ALLOW_LOSS),
        *(DEPLOY_PATHS, MAX_JOBS, *chart.INPUTS, chart.BASE_VALUES, chart.BEFORE, chart.KINDS),
        *catalogue.INPUTS,
    ),
    (
        Output("tier1_pairs", "Recipes with no accelerator, as a JSON list of `{recipe, deployer}`."),
        Output("tier2_pairs", "Recipes with an accelerator that the change affects, likewise."),
        *(
            Output(f"tier{tier}_jobs", f"Tier {tier} as a matrix: its pairs, or batches of `{{id, pairs}}`.")
            for tier in (1, 2)
        ),
        Output("tier3_batches", "Every testable recipe on every deployer, as a JSON list of `{id, pairs}`."),
        *(Output(f"has_tier{tier}", f"Whether tier {tier} has pairs and is due.") for tier in (1, 2, 3)),
        Output("testable", "The names of the recipes that have profiles, as a JSON list."),
        Output(
            "unmapped", "Those that have none, as a JSON list of `{recipe, service, accelerator, reason}`."
        ),
    ),
    run,
    needs=Needs(checkout=True),
    checks=(
        lambda ctx: classify.check_choice(ctx[chart.HARDWARE], ctx[RECIPE], ctx[chart.CLUSTER]),
        lambda ctx: chart.settings(ctx).check(),
    ),
)
