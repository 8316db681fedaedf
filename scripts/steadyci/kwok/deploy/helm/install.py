"""Installs or upgrades a chart with the real Helm, which applies it as that Helm does by default."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple, Protocol, runtime_checkable

from steadyci.core import files
from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed, Refused
from steadyci.core.text import join_some
from steadyci.gate.finding import Finding
from steadyci.kwok.assumed import CLIENT_SIDE_APPLY
from steadyci.kwok.cluster import helm_release
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy import manifests, secret_values
from steadyci.kwok.deploy.applier import NOT_OURS, Manifest
from steadyci.kwok.deploy.command import CommandFailed, ProgramStep
from steadyci.kwok.deploy.deployer import Deployer, Target
from steadyci.kwok.deploy.helm import refusals, rendered
from steadyci.kwok.deploy.helm.loading import Chart
from steadyci.kwok.deploy.helm.rendered import Rendered
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.kube.objects import (
    JOBS,
    NAMESPACES,
    PODS,
    SECRETS,
    Kind,
    Object,
    is_hook,
    short_title,
    title,
)
from steadyci.kwok.model import DeployFailed, DeployKind

_PATIENCE = 2.0  # In seconds. Helm installs most charts sooner.
_TEMPLATES_NAMED = 3


class Release(NamedTuple):
    """`values` are files, and `settings` the lines of the input `set`. A later one wins.

    `flags` are others that both `helm template` and `helm install` take.
    """

    name: str
    namespace: str
    values: Sequence[str] = ()
    settings: Sequence[str] = ()
    flags: Sequence[str] = ()

    @property
    def options(self) -> list[str]:
        # Helm reads this flag as CSV, in which a quoted path may hold a comma.
        quoted = (os.path.abspath(path).replace('"', '""') for path in self.values)
        given = [*(f'--values="{name}"' for name in quoted), *(f"--set={line}" for line in self.settings)]
        return [f"--namespace={self.namespace}", *given, *self.flags]

    def passwords(self) -> Iterator[str]:
        yield from secret_values.in_settings(self.settings)
        set_by_flags = (flag.partition("=")[2] for flag in self.flags if flag.startswith("--set"))
        yield from secret_values.in_settings(set_by_flags)
        for path in filter(os.path.isfile, self.values):
            yield from secret_values.in_values_file(path)


class Helm:
    def __init__(self, tools: Tools, timeout: float) -> None:
        self._tools = tools
        # Helm is short-lived, so collecting its garbage less often saves time at little cost in memory.
        self._command = ["/usr/bin/env", "GOGC=300", tools.find("helm")]
        # Our own time limit ends first and says more. Server-side apply or `HelmStep` checks the fields.
        self._flags = [f"--timeout={timeout + 60:.0f}s", "--disable-openapi-validation"]
        self.has_server_side = not tools.ask("helm", ["version", "--short"]).startswith("v3.")

    def install(self, chart: Chart, release: Release, variables: Mapping[str, str]) -> "HelmStep":
        step = self.step("install", chart, release, variables)
        return step._replace(definitions=chart.definitions(release.options))

    def upgrade(self, chart: Chart, release: Release, variables: Mapping[str, str]) -> "HelmStep":
        """Helm leaves a chart's `crds` folder out of an upgrade."""
        step = self.step("upgrade", chart, release, variables)
        return step._replace(left_out=chart.definitions(release.options))

    def render(self, chart: Chart, release: Release) -> str:
        """Return what the templates give without a cluster, or nothing if they fail."""
        return self._tools.ask("helm", ["template", release.name, chart.path, *release.options])

    def template(self, chart: Chart, release: Release, flags: Sequence[str]) -> str:
        """Return what the templates give without a cluster, and raise if they fail."""
        arguments = ["template", release.name, chart.path, *release.options, *flags]
        return self._tools.run(
            "helm", arguments, "Helm could not render its chart", "Correct the chart or its values."
        )

    def as_flux(self, *, is_client_side: bool) -> list[str]:
        """Return the flags with which Helm 4 takes over objects and fields that others have made."""
        if not self.has_server_side:
            return []
        return ["--take-ownership"] if is_client_side else ["--take-ownership", "--force-conflicts"]

    def post_renderer(self, script: str, plugins: str) -> str:
        """Return the flag that has Helm run the script. Helm 4 needs a plugin, which is put in `plugins`."""
        if not self.has_server_side:
            return f"--post-renderer={script}"
        plugin = {"apiVersion": "v1", "type": "postrenderer/v1", "name": "script", "version": "1.0.0"}
        runtime = {"platformCommand": [{"command": "/bin/sh", "args": [script]}]}
        os.mkdir(f"{plugins}/script")
        files.write_json(
            f"{plugins}/script/plugin.yaml", {**plugin, "runtime": "subprocess", "runtimeConfig": runtime}
        )
        return "--post-renderer=script"

    def step(self, verb: str, chart: Chart, release: Release, variables: Mapping[str, str]) -> "HelmStep":
        arguments = [*self._command, verb, release.name, chart.path, *release.options, *self._flags]
        # We read what was rendered from the release's Secret, which another driver would not write.
        command = ProgramStep("chart", f"helm {verb}", arguments, {**variables, "HELM_DRIVER": "secret"})
        return HelmStep(verb, command, release, lambda: self.render(chart, release), self.has_server_side)


@runtime_checkable
class _RunsHelm(Protocol):
    def applying_client_side(self) -> Deployer: ...


def applying_client_side(step: Deployer) -> Deployer:
    """Return the step as `assume: client-side-apply` has it. That changes only a chart's."""
    return step.applying_client_side() if isinstance(step, _RunsHelm) else step


class HelmStep(NamedTuple):
    """`definitions` are the objects in the chart's `crds` folders. Helm 3 has no server-side apply."""

    verb: str
    command: ProgramStep
    release: Release
    render: Callable[[], str]
    has_server_side: bool
    client_side_assumed: bool = False
    definitions: Sequence[Manifest] = ()
    left_out: Sequence[Manifest] = ()  # The same objects in an upgrade, which makes none of them.
    is_post_rendered: bool = False  # Flux passes every release through kustomize.
    kind: DeployKind = "chart"

    def applying_client_side(self) -> Deployer:
        return self._replace(client_side_assumed=True)

    @property
    def is_server_side(self) -> bool:
        return self.has_server_side and not self.client_side_assumed

    def custom_kinds(self) -> Set[Kind]:
        return frozenset()

    def objects(self) -> Iterator[Manifest]:
        """Yield what the chart gives without a cluster."""
        yield from self.definitions
        yield from self.left_out
        yield from rendered.typed_objects(self.render())

    def deploy(self, target: Target) -> None:
        target.hide(self.release.passwords())
        _create_namespace(target.cluster, self.release.namespace)
        self._define(target)
        target.define_kinds(self.objects())
        if not target.cluster.private:
            self._refuse_to_overwrite(target)
        try:
            self._command(target).deploy(target._replace(watch=_patient(target)))
        except CommandFailed as fault:
            self._explain(fault, target)
            raise
        for template in self._recorded(target, "deployed", all_hooks=False):
            self._check(template, target)

    def _command(self, target: Target) -> ProgramStep:
        # The labels go on Helm's record of the release, and prove that the release is ours.
        flags = [f"--labels={name}={value}" for name, value in target.cluster.labels.items()]
        if self.has_server_side and self.client_side_assumed:
            flags.append("--server-side=false")
        # Server-side apply would write over a definition that is there, whoever made it.
        if self.definitions or not target.cluster.private:
            flags.append("--skip-crds")
        return self.command.with_flags(*flags)

    def _define(self, target: Target) -> None:
        """Create what the cluster lacks of the `crds` folders. Helm 4 would go on without waiting for it."""
        for manifest in sorted(self.definitions, key=manifests.rank):
            metadata = {"namespace": self.release.namespace, **manifest.body["metadata"]}
            placed = manifest._replace(body={**manifest.body, "metadata": metadata})
            _, stored = target.applier.stored(placed)
            if not stored:
                target.apply([placed])
        target.applier.await_discovery()

    def _recorded(self, target: Target, status: str, *, all_hooks: bool) -> list[Rendered]:
        selector = f"owner=helm,status={status},name={self.release.name}"
        records = target.cluster.api.items(SECRETS, namespace=self.release.namespace, labelSelector=selector)
        found = []
        for record in records:
            for path, text in helm_release.rendered(record, all_hooks=all_hooks):
                found.append(Rendered(path, text))
        return found

    def _explain(self, fault: CommandFailed, target: Target) -> None:
        said = fault.message
        sentences = list(refusals.advice(said, self.verb, target.cluster.private))
        if refusals.lies_in_a_template(said):
            # Helm records no release if it does not know one of the kinds.
            templates = self._recorded(target, "failed", all_hooks=True) or rendered.split(self.render())
            sentences += list(refusals.templates_at_fault(said, templates))[:_TEMPLATES_NAMED]
        if self.is_server_side and refusals.is_only_server_side(said, self.verb):
            fault.cures += (CLIENT_SIDE_APPLY,)
        fault.message = " ".join([said, *sentences])

    def _refuse_to_overwrite(self, target: Target) -> None:
        """Helm deletes whatever has a hook's name, and takes over what an earlier namesake release left."""
        dry_run = self._command(target).with_flags("--dry-run=server", "--output=json").output(target)
        if not dry_run:  # The real run meets the same failure, and reports it.
            return
        for item in helm_release.written_by(self.verb, json.loads(dry_run)):
            if not target.applier.serves((item.get("apiVersion", ""), item.get("kind", ""))):
                continue
            _, stored = target.applier.stored(Manifest(item, "", 0))
            if stored and not target.cluster.may_change(stored):
                raise DeployFailed(Finding.failure(f"{title(stored)} {NOT_OURS}"))

    def _check(self, template: Rendered, target: Target) -> None:
        """Find what Helm has let through."""
        try:
            found = list(manifests.parse(template.text.encode(), template.path))
        except Failed as fault:
            if not self.is_server_side:
                said = f"The fields in {template.path} were not checked. {fault.message}"
                target.found(Finding.doubt(f"Chart/{self.release.name}", said))
            return
        if found and (keys := rendered.keys_written_twice(template)):
            said = f"{template.path} writes the key {join_some(keys)} twice in one mapping."
            rest = "Helm takes the last, but kustomize, and so Flux's post-renderer, refuses the file."
            if self.is_post_rendered:
                raise DeployFailed(Finding.failure(said, rest, "Remove one."))
            target.found(Finding.doubt(self._subject(found[0].body), f"{said} {rest}"))
        if not self.is_server_side:
            for manifest in found:
                self._check_as_server_side(manifest, target)

    def _check_as_server_side(self, manifest: Manifest, target: Target) -> None:
        target.applier.check_fields(manifest._replace(line=0), self.release.namespace)
        if self.client_side_assumed:
            return
        if twice := next(rendered.repeated_in_a_container(manifest.body), ""):
            said = f"{title(manifest.body)} has {twice} twice in one container."
            rest = "Helm 3 installs that, and Helm 4 refuses it."
            target.found(Finding.doubt(self._subject(manifest.body), f"{said} {rest}"))

    def _subject(self, item: Object) -> str:
        """A hook may have only a generateName."""
        return short_title(item) if item["metadata"].get("name") else f"Chart/{self.release.name}"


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
