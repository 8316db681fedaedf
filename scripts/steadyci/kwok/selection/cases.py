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
from steadyci.kwok.pools.cluster_files.versions import StatedVersion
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
    hardware: Sequence[str]
    chart: ChartSettings
    clusters: Sequence[str]

    @property
    def deployers_in_use(self) -> list[str]:
        return list(dict.fromkeys(pair.deployer for pair in self.pairs) or self.deployers)


class Subject(NamedTuple):
    """What a deploy is tested on: a recipe, a name of the input `hardware`, or a cluster file."""

    name: str
    service: str
    accelerator: str
    pools: Sequence[NodePool]
    names_accelerator: bool  # If not, its GPU nodes are only a default, and no pod need use them.
    version: StatedVersion | None = None

    @property
    def type_named(self) -> bool:
        """Return whether the user asked for the machine by its type, and not by its accelerator."""
        types = {instance_type(pool.nodes[0]).lower() for pool in self.pools if pool.nodes}
        return self.name.partition("/")[2] in types


class Case(NamedTuple):
    """`pair.case` names it by its subject and its values' label. `values` is that file's path."""

    pair: Pair
    subject: Subject
    values_label: str
    values: str

    @property
    def words(self) -> dict[str, str]:
        """Return what replaces each placeholder in a path. A script gets the same as variables."""
        return {
            "recipe": self.subject.name,
            "deployer": self.pair.deployer,
            "service": self.subject.service,
            "accelerator": self.subject.accelerator,
        }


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


def gather(wanted: CaseSettings, report: Report, build: clusters.Build, *, kwok_taint: bool) -> Cases:
    """Raise the faults of all the cases together."""
    check_choice(wanted)
    builder = _CaseBuilder(wanted, kwok_taint)
    if wanted.clusters:
        builder.add_clusters(build)
    elif wanted.hardware:
        builder.add_hardware()
    elif wanted.service or wanted.accelerator:
        builder.add_service(report)
    elif wanted.recipes or wanted.pairs:
        builder.add_recipes(_named(wanted, report), without_profiles=builder.cases.unmapped)
    else:
        builder.add_recipes(_all(wanted, report), without_profiles=builder.cases.skipped)
    builder.faults.raise_any()
    if wanted.pairs and (wanted.hardware or wanted.clusters):
        return builder.cases._replace(due=_listed(builder.cases.due, wanted.pairs))
    return builder.cases


class _CaseBuilder:
    def __init__(self, wanted: CaseSettings, kwok_taint: bool) -> None:
        self._wanted = wanted
        self._kwok_taint = kwok_taint
        self._pools: dict[tuple[str, str], list[NodePool]] = {}  # By the paths of their two profiles.
        self.cases = Cases([], [], [])
        self.faults = FaultList()

    def add_clusters(self, build: clusters.Build) -> None:
        described = clusters.select(self._wanted.clusters, self._wanted.catalogue.root, build)
        for name, cluster in described.items():
            has_gpus = any(pool.accelerator for pool in cluster.pools)
            subject = Subject(
                name, cluster.service, cluster.accelerator, cluster.pools, has_gpus, cluster.version
            )
            for deployer in self._wanted.deployers_in_use:
                self._add(subject, deployer)

    def add_hardware(self) -> None:
        for name, machines in hardware.select(self._wanted.hardware, self._wanted.catalogue).items():
            for deployer in self._wanted.deployers_in_use:
                self._add_profiles(name, machines, deployer, names_accelerator=True)

    def add_service(self, report: Report) -> None:
        wanted = self._wanted
        machines = select(wanted.catalogue, report, "", wanted.service, wanted.accelerator)
        name = f"{machines.accelerator}-{machines.service}"
        for deployer in wanted.deployers:
            self._add_profiles(
                name, machines, deployer, names_accelerator=machines.accelerator == wanted.accelerator
            )

    def add_recipes(self, due: Sequence[tuple[RecipeStatus, str]], without_profiles: list[Result]) -> None:
        for entry, deployer in due:
            if entry.match:
                machines = Hardware(entry.service, entry.accelerator, entry.match)
                self._add_profiles(
                    entry.name, machines, deployer, names_accelerator=bool(entry.recipe.accelerator)
                )
            else:
                without_profiles.append(Result(Pair(entry.name, deployer), "unmapped", entry.reason))

    def _add_profiles(self, name: str, machines: Hardware, deployer: str, *, names_accelerator: bool) -> None:
        key = (machines.match.system.path, machines.match.gpu.path)
        with self.faults.collect():
            if key not in self._pools:
                specs = fixed.of_match(machines.match, *self._wanted.node_counts)
                self._pools[key] = fixed.build(specs, kwok_taint=self._kwok_taint)
            subject = Subject(
                name, machines.service, machines.accelerator, self._pools[key], names_accelerator
            )
            self._add(subject, deployer)

    def _add(self, subject: Subject, deployer: str) -> None:
        """Add a case for each of the chart's values files."""
        chart, root = self._wanted.chart, self._wanted.catalogue.root
        for name, (label, path) in chart.cases(
            subject.name, subject.service, subject.accelerator, root
        ).items():
            self.cases.due.append(Case(Pair(name, deployer), subject, label, path))


def _listed(cases: Sequence[Case], pairs: Sequence[Pair]) -> list[Case]:
    by_pair = {case.pair: case for case in cases}
    if unknown := [pair.case for pair in pairs if pair not in by_pair]:
        raise Failed(
            f"Input pairs names {join_some(unknown)}, which hardware and values do not give. "
            "Pass kwok-test the same inputs as kwok-classify."
        )
    return [by_pair[pair] for pair in pairs]


def _named(wanted: CaseSettings, report: Report) -> list[tuple[RecipeStatus, str]]:
    names = wanted.recipes or list(dict.fromkeys(pair.case for pair in wanted.pairs))
    catalogue = load(wanted.catalogue, report, names, default_service=len(names) == 1)
    for entry in catalogue.statuses:
        if entry.match or entry.status == "no service":
            require(report, entry)
    if wanted.recipes:
        return [(entry, deployer) for entry in catalogue.statuses for deployer in wanted.deployers]
    by_name = {entry.name: entry for entry in catalogue.statuses}
    return [(by_name[catalogue.recipes.named([name])[0].name], deployer) for name, deployer in wanted.pairs]


def _all(wanted: CaseSettings, report: Report) -> list[tuple[RecipeStatus, str]]:
    statuses = load(wanted.catalogue, report).statuses
    for status in ("unsupported", "no service"):
        if names := [entry.name for entry in statuses if entry.status == status]:
            report.paragraph(f"Not tested, {status} ({len(names)}): {', '.join(names)}")
    if names := [entry.name for entry in statuses if entry.match and entry.defaults]:
        default = wanted.catalogue.default_accelerator
        report.paragraph(f"With the default accelerator {default} ({len(names)}): {', '.join(names)}")
    if names := [entry.name for entry in statuses if entry.status == "unmapped"]:
        report.warning(
            f"Skipping {plural(len(names), 'recipe')} that no profiles fit: {join_some(names, 30)}."
        )
    kept = [entry for entry in statuses if entry.status in ("testable", "unmapped")]
    return [(entry, deployer) for entry in kept for deployer in wanted.deployers]
