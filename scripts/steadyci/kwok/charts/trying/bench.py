"""Renders variants of one chart with the real Helm, and has what they give checked."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from steadyci.core.report import Report
from steadyci.kwok.charts import values
from steadyci.kwok.charts.faults import Flaw, RenderFault, RenderOutcome
from steadyci.kwok.charts.trying import helm_runs, links
from steadyci.kwok.charts.trying.documents import Documents
from steadyci.kwok.charts.trying.helm_runs import HelmOutput, HelmRuns
from steadyci.kwok.charts.trying.served import ServedKinds
from steadyci.kwok.charts.variant import Seed, Variant
from steadyci.kwok.deploy import secret_values
from steadyci.kwok.deploy.helm.install import Release
from steadyci.kwok.model import Expected


class RenderSettings(NamedTuple):
    """`release` has no values of its own."""

    release: Release
    kube_version: str
    expected: Expected
    is_server_side: bool

    def options(self, variant: Variant) -> list[str]:
        release = self.release._replace(values=variant.seed.files, settings=variant.seed.settings)
        return [*release.options, *variant.flags, f"--kube-version={self.kube_version}"]


class Bench:
    """`asked_apis` are those that the templates ask the cluster for."""

    def __init__(
        self,
        chart: str,
        asked_apis: Sequence[str],
        settings: RenderSettings,
        runs: HelmRuns,
        served: ServedKinds,
        report: Report,
    ) -> None:
        self._chart = chart
        self._settings = settings
        self._runs = runs
        self._report = report
        self._apis = served.apis & set(asked_apis)
        # Without a cluster, Helm says yes to every API that it has ever known.
        self._wrongly_offered = {"/".join(api.split("/")[:2]) for api in asked_apis} - served.apis
        self._outcomes: dict[Variant, RenderOutcome] = {}
        self._given: dict[Seed, set[str]] = {}
        self.documents = Documents(served, settings.release.namespace, is_server_side=settings.is_server_side)

    def outcome(self, variant: Variant) -> RenderOutcome:
        (found,) = self.outcomes([variant])
        return found

    def outcomes(self, variants: Sequence[Variant]) -> Iterator[RenderOutcome]:
        """Helm goes on with the later ones while the earlier are checked."""
        new = [variant for variant in dict.fromkeys(variants) if variant not in self._outcomes]
        outputs = zip(new, self._runs.run_all([self._command(variant) for variant in new]), strict=True)
        for variant in variants:
            while variant not in self._outcomes:
                rendered, output = next(outputs)
                self._outcomes[rendered] = self._check(rendered, output)
            yield self._outcomes[variant]

    def _command(self, variant: Variant) -> list[str]:
        apis = [f"--api-versions={api}" for api in sorted(self._apis | variant.apis)]
        return ["template", self._settings.release.name, self._chart, *self._settings.options(variant), *apis]

    def _check(self, variant: Variant, helm: HelmOutput) -> RenderOutcome:
        if helm.code != 0:
            self._report.hide_all(secret_values.in_output(helm.errors.encode()))
            return RenderOutcome((helm_runs.fault_in(helm),), has_objects=False)
        checked = self.documents.check(helm.output)
        faults = [fault for document in checked for fault in document.faults if self._counts(fault)]
        if variant.seed not in self._given:
            self._given[variant.seed] = set(values.texts_in(variant.seed.values))
            self._given[variant.seed].update(re.findall(r"[\w.-]+", " ".join(variant.seed.settings)))
        objects = [found for document in checked for found in document.objects]
        if not any(map(links.would_mislead, faults)):
            faults += links.faults(objects, self._given[variant.seed], self._settings.expected)
        return RenderOutcome(tuple(dict.fromkeys(faults)), has_objects=True)

    def _counts(self, fault: RenderFault) -> bool:
        return fault.flaw is not Flaw.NOT_SERVED or fault.place.partition(" ")[2] not in self._wrongly_offered
