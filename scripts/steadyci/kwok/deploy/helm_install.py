"""Installs or upgrades a chart with the real Helm, with one verdict whether that is Helm 3 or Helm 4."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed, Refused
from steadyci.gate.finding import Finding
from steadyci.kwok.cluster import helm_release
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy import helm_set, manifests, secret_values
from steadyci.kwok.deploy.applier import NOT_OURS, Manifest
from steadyci.kwok.deploy.command import CommandFailed, ProgramStep
from steadyci.kwok.deploy.deployer import Target
from steadyci.kwok.deploy.helm import Chart
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube import demand
from steadyci.kwok.kube.objects import (
    DEFINITIONS,
    JOBS,
    NAMESPACES,
    PODS,
    SECRETS,
    Kind,
    Object,
    is_hook,
    lookup,
    short_title,
    title,
)
from steadyci.kwok.model import DeployFailed, DeployKind

_PATIENCE = 2.0  # In seconds. Helm installs most charts sooner.
_VERSION_REFUSED = re.compile(
    r"requires kubeVersion: (.*) which is incompatible with Kubernetes v1\.(\d+)\.\d+(-?)"
)


class Release(NamedTuple):
    """`values` are files, and `settings` the lines of the input `set`. A later one wins."""

    name: str
    namespace: str
    values: Sequence[str] = ()
    settings: Sequence[str] = ()

    @property
    def options(self) -> list[str]:
        # Helm reads this flag as CSV, in which a quoted path may hold a comma.
        quoted = (os.path.abspath(path).replace('"', '""') for path in self.values)
        given = [*(f'--values="{name}"' for name in quoted), *(f"--set={line}" for line in self.settings)]
        return [f"--namespace={self.namespace}", *given]

    def passwords(self) -> Iterator[str]:
        yield from secret_values.in_settings(self.settings)
        for path in filter(os.path.isfile, self.values):
            yield from secret_values.in_values_file(path)


class Helm:
    def __init__(self, tools: Tools, timeout: float) -> None:
        # Helm is short-lived, so collecting its garbage less often saves time at little cost in memory.
        self._command = ["/usr/bin/env", "GOGC=300", tools.find("helm")]
        # Our own time limit ends first and says more, and `HelmStep` checks the fields.
        self._flags = [f"--timeout={timeout + 60:.0f}s", "--disable-openapi-validation"]
        if not tools.ask("helm", ["version", "--short"]).startswith("v3."):
            self._flags.append("--server-side=false")

    def install(self, chart: Chart, release: Release, variables: Mapping[str, str]) -> "HelmStep":
        command = self._run("install", chart, release, variables)
        return HelmStep("install", command, release, chart.definitions(release.options))

    def upgrade(self, chart: Chart, release: Release, variables: Mapping[str, str]) -> "HelmStep":
        """Helm leaves a chart's `crds` folder out of an upgrade."""
        return HelmStep("upgrade", self._run("upgrade", chart, release, variables), release, ())

    def _run(self, verb: str, chart: Chart, release: Release, variables: Mapping[str, str]) -> ProgramStep:
        arguments = [*self._command, verb, release.name, chart.path, *release.options, *self._flags]
        # We read what was rendered from the release's Secret, which another driver would not write.
        return ProgramStep("chart", f"helm {verb}", arguments, {**variables, "HELM_DRIVER": "secret"})


class HelmStep(NamedTuple):
    verb: str
    command: ProgramStep
    release: Release
    definitions: Sequence[Manifest]
    kind: DeployKind = "chart"

    def custom_kinds(self) -> Set[Kind]:
        return frozenset()

    def deploy(self, target: Target) -> None:
        target.hide(self.release.passwords())
        _create_namespace(target.cluster, self.release.namespace)
        if self.definitions:  # Helm 4 would create them and go on without waiting.
            present = {
                stored["metadata"]["name"] for stored in target.cluster.api.items(DEFINITIONS, brief=True)
            }
            target.define(
                manifest for manifest in self.definitions if manifest.body["metadata"]["name"] not in present
            )
        if not target.cluster.private:
            self._refuse_to_overwrite(target)
        # The labels go on Helm's record of the release, and prove that the release is ours.
        labels = [f"--labels={name}={value}" for name, value in target.cluster.labels.items()]
        try:
            self.command.with_flags(*labels).deploy(target._replace(watch=_patient(target)))
        except CommandFailed as fault:
            fault.message += _version_advice(fault.message, target.cluster.private)
            if "failed parsing --set" in fault.message:
                fault.message += f" Helm cannot read the input set. {helm_set.SYNTAX}"
            if "unknown flag: --labels" in fault.message:
                fault.message += " With kubeconfig, a chart needs Helm 3.13 or later. Put one on PATH."
            raise
        selector = f"owner=helm,status=deployed,name={self.release.name}"
        for record in target.cluster.api.items(
            SECRETS, namespace=self.release.namespace, labelSelector=selector
        ):
            for path, text in helm_release.rendered(record, all_hooks=False):
                self._check(path, text, target)

    def _refuse_to_overwrite(self, target: Target) -> None:
        """Helm deletes whatever has a hook's name, and takes over what an earlier namesake release left."""
        dry_run = self.command.with_flags("--dry-run=server", "--output=json").output(target)
        if not dry_run:  # The real run meets the same failure, and reports it.
            return
        for item in helm_release.written_by(self.verb, json.loads(dry_run)):
            if not target.applier.serves((item.get("apiVersion", ""), item.get("kind", ""))):
                continue
            _, stored = target.applier.stored(Manifest(item, "", 0))
            if stored and not target.cluster.may_change(stored):
                raise DeployFailed(Finding.failure(f"{title(stored)} {NOT_OURS}"))

    def _check(self, path: str, text: str, target: Target) -> None:
        """Find what only Helm 4's server-side apply would have refused."""
        try:
            found = list(manifests.parse(text.encode(), path))
        except Failed as fault:
            said = f"The fields in {path} were not checked. {fault.message}"
            target.found(Finding.doubt(f"Chart/{self.release.name}", said))
            return
        for manifest in found:
            target.applier.check_fields(manifest._replace(line=0), self.release.namespace)
            if twice := next(_repeated(manifest.body), ""):
                said = f"{title(manifest.body)} has {twice} twice in one container."
                rest = "Helm 3 installs that, and Helm 4 refuses it."
                target.found(Finding.doubt(short_title(manifest.body), f"{said} {rest}"))


def _create_namespace(cluster: Cluster, name: str) -> None:
    """Do as `--create-namespace` does, for which Helm would first read the whole schema of the core API."""
    try:
        cluster.create(NAMESPACES, {"metadata": {"name": name, "labels": {"name": name}}})
    except Refused as error:
        why = (error.detail or error.message).rstrip(".")
        raise Failed(f"The chart's namespace cannot be made: {why}. Correct the input namespace.") from None


def _patient(target: Target) -> Callable[[], bool]:
    """Return a watch that leaves the processor to Helm at first, unless Helm has a hook to wait for."""
    api, patience = target.cluster.api, Deadline(target.cluster.settings.clock, _PATIENCE)

    def watch() -> bool:
        hooks = (item for kind in (JOBS, PODS) for item in api.items(kind, brief=True) if is_hook(item))
        return (patience.left > 0 and not any(hooks)) or target.watch()

    return watch


def _repeated(item: Object) -> Iterator[str]:
    if "." in item["apiVersion"] or not item["metadata"].get("name"):  # A custom kind may allow it.
        return
    for path in ("spec", "spec.template.spec", "spec.jobTemplate.spec.template.spec"):
        spec = lookup(item, path)
        if not lookup(spec, "containers"):
            continue
        for container in demand.containers(spec):
            names = [f"the variable {lookup(variable, 'name')}" for variable in container.get("env") or ()]
            for port in container.get("ports") or ():
                names.append(f"the port {lookup(port, 'containerPort')}/{lookup(port, 'protocol') or 'TCP'}")
            yield from (name for name, count in Counter(names).items() if count > 1)


def _version_advice(said: str, is_private: bool) -> str:
    if not (found := _VERSION_REFUSED.search(said)):
        return ""
    wanted, ours, has_suffix = found[1], int(found[2]), found[3]
    floors = [
        int(minor) for minor in re.findall(r"(?<![<!=\d.v ])\s*(?:>=?|[~^=])?\s*v?1\.(\d+)", f"|{wanted}")
    ]
    if is_private and floors and min(floors) > ours:
        return (
            f" That is steadyci's limit and not the cloud's: its control plane is Kubernetes 1.{ours}. "
            "Put a newer one's programs on PATH, or set kubeconfig."
        )
    if has_suffix and not re.search(r"\d-", wanted):
        return (
            " This cloud reports its version with a suffix, which Helm takes for a pre-release. End each "
            "version in the chart's kubeVersion with -0, as in `>=1.28.0-0`."
        )
    return ""
