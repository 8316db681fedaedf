"""Turns `kwok-test`'s settings into the pairs to test, each with its node pools."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, FaultList
from steadyci.core.report import Report
from steadyci.core.text import join_some, plural
from steadyci.gate.pair import Pair
from steadyci.gate.results import Result
from steadyci.kwok.chart import ChartSettings
from steadyci.kwok.kube.nodes import instance_type
from steadyci.kwok.pools import fixed
from steadyci.kwok.pools.cluster_files import clusters
from steadyci.kwok.pools.node_pool import NodePool
from steadyci.kwok.selection import hardware
from steadyci.kwok.selection.catalogue import CatalogueSettings, Hardware, load, require, select
from steadyci.kwok.selection.coverage import RecipeStatus

DEFAULT_DEPLOYER = "helm"


class CaseSettings(NamedTuple):
    """`node_counts` holds the number of system nodes and of GPU nodes."""

    catalogue: CatalogueSettings
    recipes: Sequence[str]
    deployers: Sequence[str]
    pairs: Sequence[Pair]
    service: str
    accelerator: str
    node_counts: tuple[int, int]
    hardware: Sequence[str] = ()
    chart: ChartSettings = ChartSettings()
    clusters: Sequence[str] = ()

    @property
    def deployers_in_use(self) -> list[str]:
        return list(dict.fromkeys(pair.deployer for pair in self.pairs) or self.deployers)


class Case(NamedTuple):
    """`pair.recipe` names the case by its `subject` (a recipe, hardware or cluster) and its values' label."""

    pair: Pair
    pools: Sequence[NodePool]
    names_accelerator: bool
    subject: str = ""
    service: str = ""
    accelerator: str = ""
    values_label: str = ""
    values: str = ""

    @property
    def type_named(self) -> bool:
        """Return whether the user asked for the machine by its type, and not by its accelerator."""
        types = {instance_type(node).lower() for pool in self.pools for node in pool.nodes[:1]}
        return self.subject.partition("/")[2] in types

    @property
    def words(self) -> dict[str, str]:
        """Return what replaces each placeholder in a path. A script gets the same as variables."""
        hardware = {"service": self.service, "accelerator": self.accelerator}
        return {"recipe": self.subject or self.pair.recipe, "deployer": self.pair.deployer, **hardware}


class Cases(NamedTuple):
    """`unmapped` were asked for by name, and fail. `skipped` turned up in a run over all recipes."""

    due: list[Case]
    unmapped: list[Result]
    skipped: list[Result]


def check_choice(wanted: CaseSettings) -> None:
    one_service = wanted.service or wanted.accelerator
    if wanted.clusters and (wanted.hardware or wanted.recipes or one_service):
        raise Failed(
            "Input cluster takes the place of hardware, recipe, service and accelerator. Give only one."
        )
    ways = sum(map(bool, (wanted.recipes, wanted.pairs or wanted.hardware, one_service)))
    if ways > 1 or (wanted.pairs and list(wanted.deployers) != [DEFAULT_DEPLOYER]):
        raise Failed(
            "Give only one of: hardware; pairs; recipe and deployer; service, accelerator and deployer."
        )


def gather(wanted: CaseSettings, report: Report, *, kwok_taint: bool) -> Cases:
    check_choice(wanted)
    found = Cases([], [], [])
    rendered: dict[tuple[str, str], list[NodePool]] = {}
    faults = FaultList()

    def add_cases(
        place: tuple[str, str, str], deployer: str, on: Sequence[NodePool], accelerated: bool
    ) -> None:
        for name, values in wanted.chart.cases(*place, wanted.catalogue.root).items():
            found.due.append(Case(Pair(name, deployer), on, accelerated, *place, *values))

    def add(subject: str, deployer: str, on: Hardware, names_accelerator: bool) -> None:
        key = (on.match.system.path, on.match.gpu.path)
        with faults.collect():
            if key not in rendered:
                rendered[key] = fixed.build(
                    fixed.of_match(on.match, *wanted.node_counts), kwok_taint=kwok_taint
                )
            add_cases((subject, on.service, on.accelerator), deployer, rendered[key], names_accelerator)

    if wanted.clusters:
        described = clusters.select(wanted.clusters, wanted.catalogue.root)
        for name, (service, accelerator, own) in described.items():
            for deployer in wanted.deployers_in_use:
                add_cases((name, service, accelerator), deployer, own, any(pool.accelerator for pool in own))
    elif wanted.hardware:
        for name, on in hardware.select(wanted.hardware, wanted.catalogue).items():
            for deployer in wanted.deployers_in_use:
                add(name, deployer, on, True)
    elif wanted.service or wanted.accelerator:
        on = select(wanted.catalogue, report, "", wanted.service, wanted.accelerator)
        for deployer in wanted.deployers:
            add(f"{on.accelerator}-{on.service}", deployer, on, on.accelerator == wanted.accelerator)
    else:
        named = bool(wanted.recipes or wanted.pairs)
        for entry, deployer in _named(wanted, report) if named else _all(wanted, report):
            if entry.match:
                on = Hardware(entry.service, entry.accelerator, entry.match)
                add(entry.name, deployer, on, bool(entry.recipe.accelerator))
            else:
                result = Result(Pair(entry.name, deployer), "unmapped", entry.reason)
                (found.unmapped if named else found.skipped).append(result)
    faults.raise_any()
    if wanted.pairs and (wanted.hardware or wanted.clusters):
        return found._replace(due=_listed(found.due, wanted.pairs))
    return found


def _listed(cases: Sequence[Case], pairs: Sequence[Pair]) -> list[Case]:
    by_pair = {each.pair: each for each in cases}
    if unknown := [pair.recipe for pair in pairs if pair not in by_pair]:
        raise Failed(
            f"Input pairs names {join_some(unknown)}, which hardware and values do not give. "
            "Pass kwok-test the same inputs as kwok-classify."
        )
    return [by_pair[pair] for pair in pairs]


def _named(wanted: CaseSettings, report: Report) -> list[tuple[RecipeStatus, str]]:
    names = wanted.recipes or list(dict.fromkeys(pair.recipe for pair in wanted.pairs))
    catalogue = load(wanted.catalogue, report, names, default_service=len(names) == 1)
    for entry in catalogue.statuses:
        if entry.match or entry.status == "no service":
            require(report, entry)
    if wanted.recipes:
        return [(each, deployer) for each in catalogue.statuses for deployer in wanted.deployers]
    by_name = {each.name: each for each in catalogue.statuses}
    return [(by_name[catalogue.recipes.named([name])[0].name], deployer) for name, deployer in wanted.pairs]


def _all(wanted: CaseSettings, report: Report) -> list[tuple[RecipeStatus, str]]:
    statuses = load(wanted.catalogue, report).statuses
    for status in ("unsupported", "no service"):
        if names := [each.name for each in statuses if each.status == status]:
            report.paragraph(f"Not tested, {status} ({len(names)}): {', '.join(names)}")
    if names := [each.name for each in statuses if each.match and each.defaults]:
        default = wanted.catalogue.default_accelerator
        report.paragraph(f"With the default accelerator {default} ({len(names)}): {', '.join(names)}")
    if names := [each.name for each in statuses if each.status == "unmapped"]:
        report.warning(
            f"Skipping {plural(len(names), 'recipe')} that no profiles fit: {join_some(names, 30)}."
        )
    kept = [each for each in statuses if each.status in ("testable", "unmapped")]
    return [(each, deployer) for each in kept for deployer in wanted.deployers]
