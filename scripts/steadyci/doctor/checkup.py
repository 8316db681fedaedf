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
from steadyci.doctor import deploys, gpu_jobs, lint, retries, suggestions, workflow
from steadyci.doctor.checks import interface, rescuing, triggers, watching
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


class Checkup:
    def __init__(self, settings: CheckupSettings, report: Report) -> None:
        self._settings = settings
        self._report = report
        self._actions = {name: each for name, each in settings.commands.items() if each.action != "none"}
        self.findings: list[WorkflowFinding] = []
        self.checked: list[tuple[str, str]] = []
        self.steps: list[tuple[Workflow, WorkflowStep]] = []
        self.suggestions: list[Suggestion] = []
        self._repository = Repository([], [], [])
        self._composites: list[Workflow] = []

    def run(self) -> None:
        named_files = (self.catalogues, self._hardware, self._deploy_files, self.routes, self._rules)
        for check in (self.workflows, *named_files, self._survey):
            with self.collect():
                check()

    def collect(self) -> AbstractContextManager[None]:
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
        return self._repository.using(
            *(name for name, each in self._actions.items() if input_name in (i.name for i in each.inputs))
        )

    def path(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self._settings.repository, relative))

    @property
    def commands_in_use(self) -> set[str]:
        return {each.step.command for each in self._repository.usages}

    def using(self, names: Sequence[str]) -> list[tuple[Workflow, WorkflowStep]]:
        return [(flow, step) for flow, step in self.steps if step.command in names]

    def workflows(self) -> None:
        folder = self.path(".github/workflows")
        try:
            names = sorted(name for name in os.listdir(folder) if name.endswith((".yml", ".yaml")))
        except FileNotFoundError:
            names = []
        except OSError as error:
            raise files.unreadable(folder, error) from None
        read = []
        for name in names:
            with self.collect():
                read.append(workflow.parse(Fields.read(os.path.join(folder, name)), self._is_our_checkout))
        for flow in read:
            self.findings += lint.check(flow, self._actions, self._settings.validate)
        self._read_composites()
        everything = [*read, *self._composites]
        self.steps = [(flow, step) for flow in everything for job in flow.jobs.values() for step in job.ours]
        self._repository = Repository(
            names, read, [u for flow in everything for u in usages(flow, self._actions)]
        )
        ours = sum(any(job.ours for job in flow.jobs.values()) for flow in read)
        self.checked.append(("Workflows", f"{len(names)} read, {ours} with steadyci"))
        if not (self.steps or self.findings):  # One that could not be read may use it.
            fix = "Copy one from its README."
            self.findings.append(WorkflowFinding("warning", folder, None, "No workflow uses steadyci.", fix))
        self._sweep()
        for check in (rescuing.check, triggers.check, watching.check):
            self.findings += check(self._repository)

    def _is_our_checkout(self, folder: str) -> bool:
        return os.path.isdir(self.path(f"{folder}/scripts/steadyci"))

    def _read_composites(self) -> None:
        """What a composite action needs may come from its caller, so only its inputs are checked."""
        pattern = os.path.join(glob.escape(self.path(".github/actions")), "**", "action.y*ml")
        for path in sorted(glob.glob(pattern, recursive=True)):
            with FaultList().collect():  # One that cannot be read is not ours to judge.
                action = workflow.parse_action(Fields.read(path), self._is_our_checkout)
                self._composites.append(action)
                problems = interface.check(action.jobs["runs"], self._actions, self._settings.validate)
                self.findings += [each.in_file(path) for each in problems]

    def _sweep(self) -> None:
        """The root action cleans up after itself, so for it a sweep is only a second line of defence."""
        renting = self._repository.using(ROOT_ACTION, "brev-provision")
        sweeps = any(each.step.on("sweep") for each in self._repository.acting("brev-cleanup"))
        rescue_sweeps = any(each.has_brev_key for each in self._repository.acting("run-rescue"))
        if not renting or sweeps or rescue_sweeps:
            return
        self.suggestions.append(suggestions.sweep(renting[0].workflow, renting[0].step))
        exposed = [
            each for each in renting if each.step.command != ROOT_ACTION or each.step.on("keep-on-failure")
        ]
        for usage in exposed[:1]:
            problem = "No workflow sweeps, so a machine that is left behind bills until a later provision."
            self.findings.append(usage.warning(problem, "Copy examples/workflows/brev-sweep.yml."))

    def _catalogue_of(self, step: WorkflowStep | None) -> CatalogueSettings | None:
        """Return the settings of a step, or the flags'. None means that they cannot be known."""
        texts = {name: step.literal(name) for name in self._settings.catalogue_inputs} if step else {}
        try:
            found = self._settings.read_catalogue(texts)
        except ValueError:
            return None  # The check of that workflow names the input.
        return None if None in texts.values() else found._replace(root=self.path(found.root))

    def catalogues(self) -> None:
        """Check the catalogue that the flags name, else each that a workflow reads, else the usual one."""
        wanted: list[tuple[CatalogueSettings, Usage | None]] = []
        for usage in [] if self._settings.catalogue_given else self._reading("recipes-dir"):
            if not (usage.step.text("service") or usage.step.text("hardware") or usage.step.text("cluster")):
                found = self._catalogue_of(usage.step)
                if found and all(found != each for each, _ in wanted):
                    wanted.append((found, usage))
        if not wanted and (own := self._catalogue_of(None)):
            usual = os.path.lexists(os.path.join(own.root, own.recipes_dir, "overlays"))
            wanted = [(own, None)] if usual or self._settings.catalogue_given else []
        for settings, user in wanted:
            try:
                self._catalogue(settings)
            except Failed as failed:
                self._add_findings(failed, user, "recipes-dir")
        if not wanted:
            self.checked.append(("Recipes", "none here"))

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
        used = {profile.path: profile for each in statuses for profile in each.match or ()}
        for profile in used.values():
            with self.collect():
                profile_nodes.node_spec(profile, "pool")
        testable = sum(each.status == "testable" for each in statuses)
        what = f"{testable} of {len(statuses)} testable, with {plural(len(used), 'profile')}"
        self.checked.append((f"Recipes in {catalogue.recipes.folder}", what))
        for reason in dict.fromkeys(each.reason for each in statuses if each.status == "unmapped"):
            names = join_some((each.name for each in statuses if each.reason == reason), 3)
            problem = f"Not tested: {names}."
            self.findings.append(WorkflowFinding("warning", catalogue.recipes.folder, None, problem, reason))
        if not testable:
            fix = "Add profiles, or `builtin` to the input profiles."
            self.findings.append(
                WorkflowFinding("error", catalogue.recipes.folder, None, "No recipe can be tested.", fix)
            )

    def routes(self) -> None:
        settings = self._settings
        users: dict[str, list[Usage]] = {}
        for usage in self._reading("routes"):
            if name := usage.values.get("routes"):
                is_needed = (
                    usage.step.text("routes") or self._actions[usage.step.command].needs.checkout is True
                )
                if is_needed or os.path.lexists(self.path(name)):
                    users.setdefault(self.path(name), []).append(usage)
        if settings.routes_given or os.path.lexists(self.path(settings.routes)):
            users.setdefault(self.path(settings.routes), [])
        for path, steps in users.items():
            with self.collect():
                table = routes_file.read(path)
                self.checked.append((f"Routes in {path}", plural(len(table.pools), "pool")))
                for usage in steps:
                    self.findings += watching.against_routes(usage, table)
        if not users:
            self.checked.append(("Routes", "none here"))

    def _rules(self) -> None:
        named = {each.values.get("rules") for each in self._reading("rules")}
        for name in sorted(each for each in named if each is not None):
            with self.collect():
                rules_file.load(name and self.path(name), self._settings.repository)

    def _deploy_files(self) -> None:
        """An earlier step may make these files, so only those that are there are checked."""
        for usage in self._reading("cluster"):
            for name in usage.values.get("cluster", ()):
                if os.path.lexists(path := self.path(name)):
                    with self.collect():
                        (cluster,) = clusters.select([path], ".").values()
                        self.checked.append((f"Cluster in {path}", plural(len(cluster.pools), "pool")))
        named = {each.values.get("kinds") for each in self._reading("kinds")}
        for path in sorted(self.path(each or KINDS_FILE) for each in named if each is not None):
            if os.path.lexists(path):
                with self.collect():
                    kinds.load(path)

    def _survey(self) -> None:
        """Each kind is suggested until the repository uses the action for it."""
        repository, root = self._repository, self._settings.repository
        self.suggestions += deploys.find(repository, root)
        for flow in [] if repository.using("gpu-check") else repository.workflows:
            self.suggestions += gpu_jobs.find(flow, repository.workflows, root)
        for flow in [] if repository.using("retry") else [*repository.workflows, *self._composites]:
            self.suggestions += retries.find(flow)
