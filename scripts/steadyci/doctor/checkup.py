"""Reads a repository's workflows and the files that they name, and hands them to the checks."""

import glob
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from steadyci.core import files
from steadyci.core.command import Command
from steadyci.core.errors import Failed, FaultList
from steadyci.core.fields import Fields
from steadyci.core.report import Report
from steadyci.core.text import join_some, plural
from steadyci.doctor import gate_job, gpu_jobs, lint, rescue_workflow, retries, suggestions, workflow
from steadyci.doctor.checks import bases, interface, rescuing, triggers, watching
from steadyci.doctor.deploys import survey
from steadyci.doctor.finding import WorkflowFinding, split_fix
from steadyci.doctor.repository import Repository, Usage, usages
from steadyci.doctor.suggestions import Suggestion
from steadyci.doctor.workflow import ROOT_ACTION, Workflow, WorkflowStep
from steadyci.kwok.paths import KINDS_FILE
from steadyci.kwok.pools import profile_nodes
from steadyci.kwok.pools.cluster_files import clusters
from steadyci.kwok.selection import hardware
from steadyci.kwok.selection.catalogue import CatalogueSettings, load
from steadyci.kwok.workloads import kinds
from steadyci.runners import routes_file
from steadyci.triage.classify import rules_file


class CheckupSettings(NamedTuple):
    """`read_catalogue` turns the texts of a step's `catalogue_inputs` into settings, or raises ValueError.

    `catalogue_given` and `routes_given` say whether the user pointed `doctor` at those files.
    """

    repository: str
    commands: Mapping[str, Command]
    catalogue_inputs: Sequence[str]
    read_catalogue: Callable[[Mapping[str, str | None]], CatalogueSettings]
    catalogue_given: bool
    routes: str
    routes_given: bool
    validate: interface.Validate


class _WantedCatalogue(NamedTuple):
    """`usage` is the first step that reads it."""

    settings: CatalogueSettings
    usage: Usage | None


class Checkup:
    def __init__(self, settings: CheckupSettings, report: Report) -> None:
        self._settings = settings
        self._report = report
        self._actions = {
            name: command for name, command in settings.commands.items() if command.action != "none"
        }
        self.findings: list[WorkflowFinding] = []
        self.checked: list[tuple[str, str]] = []
        self.suggestions: list[Suggestion] = []
        self._repository = Repository([], [], [])
        self._composites: list[Workflow] = []

    def run(self) -> None:
        named_files = (self._catalogues, self._hardware, self._deploy_files, self._routes, self._rules)
        for check in (self._workflows, *named_files, self._survey):
            with self._collect():
                check()

    def _collect(self) -> AbstractContextManager[None]:
        """Turn a failure inside the block into findings."""
        return FaultList().collect(self._add_findings)

    def _add_findings(self, failed: Failed, usage: Usage | None = None, input_name: str = "") -> None:
        """Given `usage`, a fault that names no file is one of that step's input."""
        for fault in failed.faults:
            problem, fix = split_fix(fault.message)
            if usage and not fault.file:
                self.findings.append(usage.error(problem, fix, input_name))
            else:
                self.findings.append(WorkflowFinding("error", fault.file, fault.line, problem, fix))

    def _reading(self, input_name: str) -> list[Usage]:
        """Return the steps whose command declares an input."""
        declaring = []
        for name, command in self._actions.items():
            if any(declared.name == input_name for declared in command.inputs):
                declaring.append(name)
        return self._repository.using(*declaring)

    def _values_of(self, input_name: str) -> set[str]:
        """Return what the steps give for an input that names a file, as far as that can be known."""
        given = {usage.values.get(input_name) for usage in self._reading(input_name)}
        return {value for value in given if value is not None}

    def _path(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self._settings.repository, relative))

    @property
    def commands_in_use(self) -> set[str]:
        return {usage.step.command for usage in self._repository.usages}

    def _workflows(self) -> None:
        folder = self._path(".github/workflows")
        names = _workflow_files(folder)
        read = []
        for name in names:
            with self._collect():
                read.append(workflow.parse(Fields.read(os.path.join(folder, name)), self._is_our_checkout))
        for flow in read:
            self.findings += lint.check(flow, self._actions, self._settings.validate)
        self._read_composites()

        everything = [*read, *self._composites]
        found = []
        for flow in everything:
            found += usages(flow, self._actions)
        self._repository = Repository(names, read, found)
        with_ours = [flow for flow in read if flow.ours]
        self.checked.append(("Workflows", f"{len(names)} read, {len(with_ours)} with steadyci"))
        # One that could not be read may use it.
        if not self.findings and not any(flow.ours for flow in everything):
            fix = "Copy one from its README."
            self.findings.append(WorkflowFinding("warning", folder, None, "No workflow uses steadyci.", fix))

        self._sweep()
        for check in (bases.check, rescuing.check, triggers.check, watching.check):
            self.findings += check(self._repository)

    def _is_our_checkout(self, folder: str) -> bool:
        return os.path.isdir(self._path(f"{folder}/scripts/steadyci"))

    def _read_composites(self) -> None:
        """What a composite action needs may come from its caller, so only its inputs are checked."""
        pattern = os.path.join(glob.escape(self._path(".github/actions")), "**", "action.y*ml")
        for path in sorted(glob.glob(pattern, recursive=True)):
            with FaultList().collect():  # One that cannot be read is not ours to judge.
                action = workflow.parse_action(Fields.read(path), self._is_our_checkout)
                self._composites.append(action)
                problems = interface.check(action.jobs["runs"], self._actions, self._settings.validate)
                self.findings += [problem.in_file(path) for problem in problems]

    def _sweep(self) -> None:
        """The root action cleans up after itself, so for it a sweep is only a second line of defence."""
        renting = self._repository.using(ROOT_ACTION, "brev-provision")
        sweeps = any(usage.step.on("sweep") for usage in self._repository.acting("brev-cleanup"))
        rescue_sweeps = any(usage.has_brev_key for usage in self._repository.acting("run-rescue"))
        if not renting or sweeps or rescue_sweeps:
            return
        self.suggestions.append(suggestions.sweep(renting[0].workflow, renting[0].step))
        exposed = [
            usage
            for usage in renting
            if usage.step.command != ROOT_ACTION or usage.step.on("keep-on-failure")
        ]
        if exposed:
            problem = "No workflow sweeps, so a machine that is left behind bills until a later provision."
            self.findings.append(exposed[0].warning(problem, "Copy examples/workflows/brev-sweep.yml."))

    def _catalogue_of(self, step: WorkflowStep | None) -> CatalogueSettings | None:
        """Return the settings of a step, or the flags'. None means that they cannot be known."""
        texts = {name: step.literal(name) for name in self._settings.catalogue_inputs} if step else {}
        try:
            found = self._settings.read_catalogue(texts)
        except ValueError:
            return None  # The check of that workflow names the input.
        return None if None in texts.values() else found._replace(root=self._path(found.root))

    def _catalogues(self) -> None:
        """Check the catalogue that the flags name, else each that a workflow reads, else the usual one."""
        wanted = [] if self._settings.catalogue_given else self._catalogues_of_steps()
        if not wanted and (own := self._catalogue_of(None)):
            has_usual = os.path.lexists(os.path.join(own.root, own.recipes_dir, "overlays"))
            if has_usual or self._settings.catalogue_given:
                wanted.append(_WantedCatalogue(own, usage=None))
        for settings, usage in wanted:
            try:
                self._catalogue(settings)
            except Failed as failed:
                self._add_findings(failed, usage, "recipes-dir")
        if not wanted:
            self.checked.append(("Recipes", "none here"))

    def _catalogues_of_steps(self) -> list[_WantedCatalogue]:
        wanted: list[_WantedCatalogue] = []
        for usage in self._reading("recipes-dir"):
            if any(usage.step.text(name) for name in ("service", "hardware", "cluster")):
                continue
            settings = self._catalogue_of(usage.step)
            if settings and all(settings != earlier.settings for earlier in wanted):
                wanted.append(_WantedCatalogue(settings, usage))
        return wanted

    def _hardware(self) -> None:
        for usage in self._reading("hardware"):
            if usage.values.get("hardware") and (settings := self._catalogue_of(usage.step)):
                try:
                    hardware.select(usage.values["hardware"], settings)
                except Failed as failed:
                    self._add_findings(failed, usage, "hardware")

    def _catalogue(self, settings: CatalogueSettings) -> None:
        catalogue = load(settings, self._report)
        statuses = catalogue.statuses
        used = {profile.path: profile for recipe in statuses for profile in recipe.match or ()}
        for profile in used.values():
            with self._collect():
                profile_nodes.node_spec(profile, "pool")
        testable = sum(recipe.status == "testable" for recipe in statuses)
        what = f"{testable} of {len(statuses)} testable, with {plural(len(used), 'profile')}"
        self.checked.append((f"Recipes in {catalogue.recipes.folder}", what))
        for reason in dict.fromkeys(recipe.reason for recipe in statuses if recipe.status == "unmapped"):
            names = join_some((recipe.name for recipe in statuses if recipe.reason == reason), 3)
            problem = f"Not tested: {names}."
            self.findings.append(WorkflowFinding("warning", catalogue.recipes.folder, None, problem, reason))
        if not testable:
            fix = "Add profiles, or `builtin` to the input profiles."
            self.findings.append(
                WorkflowFinding("error", catalogue.recipes.folder, None, "No recipe can be tested.", fix)
            )

    def _routes(self) -> None:
        settings = self._settings
        users: dict[str, list[Usage]] = {}
        for usage in self._reading("routes"):
            if name := usage.values.get("routes"):
                is_needed = (
                    usage.step.text("routes") or self._actions[usage.step.command].needs.checkout is True
                )
                if is_needed or os.path.lexists(self._path(name)):
                    users.setdefault(self._path(name), []).append(usage)
        if settings.routes_given or os.path.lexists(self._path(settings.routes)):
            users.setdefault(self._path(settings.routes), [])
        for path, steps in users.items():
            with self._collect():
                table = routes_file.read(path)
                self.checked.append((f"Routes in {path}", plural(len(table.pools), "pool")))
                for usage in steps:
                    self.findings += watching.against_routes(usage, table)
        if not users:
            self.checked.append(("Routes", "no file that lists runner labels"))

    def _rules(self) -> None:
        for name in sorted(self._values_of("rules")):
            with self._collect():
                rules_file.load(self._path(name) if name else "", self._settings.repository)

    def _deploy_files(self) -> None:
        """An earlier step may make these files, so only those that are there are checked."""
        named = [name for usage in self._reading("cluster") for name in usage.values.get("cluster", ())]
        for path in filter(os.path.lexists, dict.fromkeys(map(self._path, named))):
            with self._collect():
                found = "a kustomization, which only the step itself builds"
                for cluster in clusters.select([path], ".").values():
                    found = plural(len(cluster.pools), "pool")
                self.checked.append((f"Cluster in {path}", found))
        for path in sorted({self._path(name or KINDS_FILE) for name in self._values_of("kinds")}):
            if os.path.lexists(path):
                with self._collect():
                    kinds.load(path)

    def _survey(self) -> None:
        """Each kind is suggested until the repository uses the action for it."""
        repository, root = self._repository, self._settings.repository
        self.suggestions += survey.find(repository, root)
        on_gpus: list[Suggestion] = []
        for flow in repository.workflows:
            on_gpus += gpu_jobs.find(flow, repository.workflows, root)
        if not repository.using("gpu-check"):
            self.suggestions += on_gpus
        if not repository.using("gate"):
            for flow in repository.workflows:
                self.suggestions += gate_job.find(flow)
        self.suggestions += rescue_workflow.find(repository, {suggestion.file for suggestion in on_gpus})
        if not repository.using("retry"):
            for flow in (*repository.workflows, *self._composites):
                self.suggestions += retries.find(flow)


def _workflow_files(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith((".yml", ".yaml")))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise files.unreadable(folder, error) from None
