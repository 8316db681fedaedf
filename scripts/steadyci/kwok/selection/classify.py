"""Plans a run: sorts the testable recipes into tiers, and says which pairs are due."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from steadyci.core import event, protocol
from steadyci.core.errors import Failed, FaultList
from steadyci.core.runtime import Runtime
from steadyci.core.text import did_you_mean, join_some, plural
from steadyci.gate.pair import Pair
from steadyci.kwok.chart import ChartSettings
from steadyci.kwok.selection import summary, tiers
from steadyci.kwok.selection.catalogue import Catalogue, CatalogueSettings, load, require
from steadyci.kwok.selection.changes import impact, outside_files
from steadyci.kwok.selection.changes.change import Change
from steadyci.kwok.selection.changes.change_source import find_change
from steadyci.kwok.selection.tiers import MATRIX_LIMIT, Tiers

MANY_PAIRS = 200


class ClassifySettings(NamedTuple):
    catalogue: CatalogueSettings
    recipe: str
    base_ref: str
    changed_files: str
    deployers: Sequence[str]
    probe_recipe: str
    batch_size: int
    plan_file: str
    min_testable: int
    allow_loss: bool
    deploy_paths: Sequence[str]
    hardware: Sequence[str]
    chart: ChartSettings
    max_jobs: int | None
    clusters: Sequence[str]
    other_paths: Sequence[str]  # These are deployed too, whatever `deploy_paths` says.
    kinds: str
    build: Callable[[str], str]  # It runs kustomize on a folder of the input `cluster`.

    @property
    def has_recipes(self) -> bool:
        return not (self.hardware or self.clusters)


def run(settings: ClassifySettings, runtime: Runtime) -> str:
    """Plan the tiers, set the outputs, and return a sentence that counts them."""
    report = runtime.report
    settings = settings._replace(chart=settings.chart.located(settings.catalogue.root))
    if not settings.has_recipes:
        return _plan_hardware(settings, runtime)
    trigger = event.current(runtime.env)
    changes_given = bool(settings.base_ref or settings.changed_files)
    due = tiers.due(trigger.name, changes_given=changes_given, recipe_given=bool(settings.recipe))
    catalogue = load(settings.catalogue, report, [settings.recipe] if settings.recipe else [])
    testable = [entry.name for entry in catalogue.statuses if entry.match]
    unmapped = [
        {
            "recipe": entry.name,
            "service": entry.service,
            "accelerator": entry.accelerator,
            "reason": entry.reason,
        }
        for entry in catalogue.statuses
        if entry.status == "unmapped"
    ]
    report.output(testable=testable, unmapped=unmapped)
    if settings.recipe:
        require(report, catalogue.statuses[0])
    summary.coverage(report, catalogue.statuses)
    if settings.recipe:
        planned = tiers.single(testable[0], settings.deployers)
    else:
        if due == (1,) and not _has_tier1(catalogue):
            report.paragraph("Tier 1 is empty, so tier 3 is due in its place.")
            due = (3,)
        planned = _classify(settings, runtime, catalogue, trigger, due)
    hardware = {entry.name: (entry.service, entry.accelerator) for entry in catalogue.statuses}
    cases = [
        Pair(name, deployer)
        for recipe, deployer in dict.fromkeys(pair for tier in due for pair in planned.pairs(tier))
        for name in settings.chart.cases(recipe, *hardware[recipe], settings.catalogue.root)
    ]
    pairs = len(cases)
    _publish(settings, runtime, planned, due, cases)
    return (
        f"{plural(len(testable), 'recipe')} testable, {len(unmapped)} unmapped; {plural(pairs, 'pair')} due."
    )


def check_choice(hardware: Sequence[str], recipe: str, clusters: Sequence[str]) -> None:
    if clusters and (hardware or recipe):
        raise Failed("Input cluster takes the place of hardware and recipe. Give only one.")
    if hardware and recipe:
        raise Failed("Give either hardware or recipe: a recipe names its own hardware.")


def _plan_hardware(settings: ClassifySettings, runtime: Runtime) -> str:
    """Every case is due on every event, and one job tests them all."""
    check_choice(settings.hardware, settings.recipe, settings.clusters)
    found = _subjects(settings)
    cases = [
        Pair(name, deployer)
        for subject, (service, accelerator) in found.items()
        for deployer in settings.deployers
        for name in settings.chart.cases(subject, service, accelerator, settings.catalogue.root)
    ]
    runtime.report.output(testable=list(found), unmapped=[])
    heading = "Clusters" if settings.clusters else "Hardware"
    runtime.report.paragraph(f"{heading} ({len(found)}): {', '.join(found)}")
    _publish(settings, runtime, Tiers(cases, [], []), (1,), cases)
    return f"{plural(len(cases), 'case')} due."


def _subjects(settings: ClassifySettings) -> dict[str, tuple[str, str]]:
    """Return each service and accelerator by name. A plan of recipes is spared both imports."""
    if settings.clusters:
        from steadyci.kwok.pools.cluster_files import clusters

        described = clusters.select(settings.clusters, settings.catalogue.root, settings.build)
        return {name: (cluster.service, cluster.accelerator) for name, cluster in described.items()}
    from steadyci.kwok.selection import hardware

    named = hardware.select(settings.hardware, settings.catalogue)
    return {name: (machines.service, machines.accelerator) for name, machines in named.items()}


def _classify(
    settings: ClassifySettings,
    runtime: Runtime,
    catalogue: Catalogue,
    trigger: event.Event,
    due: tuple[int, ...],
) -> Tiers:
    testable = [entry.recipe for entry in catalogue.statuses if entry.match]
    reasons: dict[str, list[str]] = {}
    if 2 in due:
        change = find_change(
            settings.catalogue.root, settings.base_ref, settings.changed_files, trigger, catalogue, runtime
        )
        if change is None:
            reasons = {recipe.name: ["the changed files are unknown"] for recipe in testable}
        else:
            _check_loss(settings, runtime, catalogue, change)
            _check_new_hardware(settings, catalogue, change)
            reasons = _affected(settings, runtime, catalogue, change)
    if len(testable) < settings.min_testable:
        raise Failed(
            f"Only {len(testable)} of {plural(len(catalogue.statuses), 'recipe')} can be tested, and "
            f"min-testable is {settings.min_testable}. Add profiles, or check the inputs root and profiles."
        )
    probe, one_job_each = _probe_recipe(settings, runtime, catalogue), settings.max_jobs is None
    planned = tiers.build(testable, reasons, settings.deployers, probe, settings.batch_size, one_job_each)
    if planned.tier2:
        runtime.report.heading("Why each tier 2 recipe was picked")
        runtime.report.table(
            ("Recipe", "Because"), [(name, join_some(reasons[name], 3)) for name, _ in planned.tier2]
        )
    return planned


def _affected(
    settings: ClassifySettings, runtime: Runtime, catalogue: Catalogue, change: Change
) -> dict[str, list[str]]:
    reasons = impact.affected(catalogue.statuses, catalogue.recipes, change)
    if settings.deploy_paths or settings.chart.chart or settings.other_paths:
        from steadyci.kwok.selection.changes import deploy_paths

        patterns = settings.deploy_paths or deploy_paths.of_chart(settings.chart)
        others = deploy_paths.others(settings.other_paths, settings.kinds)
        report = runtime.report if settings.deploy_paths else None
        deployed = deploy_paths.affected(
            patterns, settings.catalogue.root, catalogue.statuses, change, report, others
        )
        reasons = {name: reasons.get(name, []) + deployed.get(name, []) for name in reasons | deployed}
    for_all = [f"{name} changed" for name in outside_files.calling_workflows(change, runtime.env)]
    if not (reasons or for_all or _has_tier1(catalogue) or outside_files.are_documents(change)):
        for_all = ["nothing else would be tested"]
    if for_all:
        testable = (entry.name for entry in catalogue.statuses if entry.match)
        reasons = {name: reasons.get(name, []) + for_all for name in testable}
    summary.unreached(runtime.report, change)
    return reasons


def _has_tier1(catalogue: Catalogue) -> bool:
    return any(entry.match and not entry.recipe.accelerator for entry in catalogue.statuses)


def _check_new_hardware(settings: ClassifySettings, catalogue: Catalogue, change: Change) -> None:
    if settings.allow_loss:
        return
    faults = FaultList()
    for entry, word in impact.unheard_of(catalogue.statuses, catalogue.profiles, change):
        message = (
            f"No profile and no other recipe knows {word}, so this recipe would never be tested. Check its "
            f"spelling. {entry.reason} To merge it untested, set allow-coverage-loss."
        )
        faults.add(Failed(message, file=entry.recipe.path))
    faults.raise_any()


def _check_loss(settings: ClassifySettings, runtime: Runtime, catalogue: Catalogue, change: Change) -> None:
    lost = impact.lost(catalogue.statuses, catalogue.profiles, catalogue.rules, change)
    unmapped = [entry for entry in lost if entry.status == "unmapped"]
    if unmapped and not settings.allow_loss:
        raise Failed(
            f"This change leaves {plural(len(unmapped), 'recipe')} unmapped that could be tested at its "
            f"base: {join_some(entry.name for entry in unmapped)}. {unmapped[0].reason} "
            "If the loss is meant, set allow-coverage-loss."
        )
    if lost:
        names = join_some(f"{entry.name} ({entry.status})" for entry in lost)
        message = f"Testable at the base, but no longer: {names}."
        runtime.report.warning(message)
        runtime.report.summarize(message)


def _probe_recipe(settings: ClassifySettings, runtime: Runtime, catalogue: Catalogue) -> str:
    if not settings.probe_recipe:
        return ""
    wanted, statuses = settings.probe_recipe, catalogue.statuses
    found = next((entry for entry in statuses if entry.name.lower() == wanted.lower()), None)
    if found is None:
        hint = did_you_mean(wanted, (entry.name for entry in statuses)) or " Check the name."
        raise Failed(f"Input probe-recipe is {wanted!r}, and there is no such recipe.{hint}")
    if found.match and not found.recipe.accelerator:
        return found.name
    why = "it sets an accelerator" if found.match else found.status
    runtime.report.warning(
        f"probe-recipe {found.name} is not in tier 1 ({why}), so that tier's first is used."
    )
    return ""


def _matrix(pairs: Sequence[Pair], settings: ClassifySettings) -> list[Mapping[str, object]]:
    """A job with one recipe is that pair itself, and any other is a numbered batch."""
    if not settings.has_recipes:
        return _numbered([pairs] if pairs else [])
    batches = tiers.jobs(pairs, settings.max_jobs or MATRIX_LIMIT)
    if len(batches) == len(pairs):
        return [pair.as_json() for pair in pairs]
    return _numbered(batches)


def _numbered(batches: Sequence[Sequence[Pair]]) -> list[Mapping[str, object]]:
    return [
        {"id": number, "pairs": [pair.as_json() for pair in batch]} for number, batch in enumerate(batches)
    ]


def _publish(
    settings: ClassifySettings, runtime: Runtime, planned: Tiers, due: tuple[int, ...], cases: Sequence[Pair]
) -> None:
    """Write the plan of the cases that are due, and then the outputs."""
    if settings.plan_file:
        from steadyci.gate import plan

        plan.write(settings.plan_file, cases, runtime.env)
    matrices = {
        "tier1_pairs": [pair.as_json() for pair in planned.tier1],
        "tier2_pairs": [pair.as_json() for pair in planned.tier2],
        "tier3_batches": _numbered(planned.batches),
    }
    flags = {f"has_tier{tier}": tier in due and bool(planned.pairs(tier)) for tier in (1, 2, 3)}
    jobs = {f"tier{tier}_jobs": _matrix(planned.pairs(tier), settings) for tier in (1, 2)}
    runtime.report.output(**matrices, **jobs, **flags)
    runtime.report.heading("Tiers")
    runtime.report.table(
        ("Tier", "Pairs", "Due"),
        [(tier, len(planned.pairs(tier)), "yes" if tier in due else "no") for tier in (1, 2, 3)],
    )
    if len(planned.tier1) > MANY_PAIRS and settings.max_jobs is None:
        runtime.report.warning(
            f"Tier 1 has {len(planned.tier1)} pairs, near GitHub's limit of {MATRIX_LIMIT}."
        )
    if 2 * len(protocol.as_text(matrices)) > protocol.JOB_OUTPUT_LIMIT:  # GitHub counts them as UTF-16.
        runtime.report.warning(
            "The tiers are over GitHub's 1 MB of outputs for a job. Pass on plan-file instead."
        )
