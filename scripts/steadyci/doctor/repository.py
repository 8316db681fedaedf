"""A repository's workflows as a whole, for the checks that join one to another."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from steadyci.core.command import Command
from steadyci.doctor import reusable
from steadyci.doctor.checks import interface
from steadyci.doctor.finding import Mistake, WorkflowFinding
from steadyci.doctor.workflow import Workflow, WorkflowJob, WorkflowStep, names


class Usage(NamedTuple):
    """One step of ours. `values` holds those of its inputs that can be known, as its command parses them."""

    workflow: Workflow
    job: WorkflowJob
    step: WorkflowStep
    values: Mapping[str, Any]

    @property
    def has_brev_key(self) -> bool:
        if not self.step.called:
            return bool(self.step.text("api-key")) or "BREV_API_KEY" in self.step.env
        return "api-key" in names(self.job.data.get("secrets"))

    def error(self, problem: str, fix: str, about: str = "") -> WorkflowFinding:
        """`about` names the input whose line is meant."""
        line = self.step.inputs.lines.get(about, self.step.line)
        return Mistake(line, problem, fix).in_file(self.workflow.path)

    def warning(self, problem: str, fix: str) -> WorkflowFinding:
        return self.error(problem, fix)._replace(level="warning")


class Repository(NamedTuple):
    """`file_names` also holds the workflows that could not be read."""

    file_names: list[str]
    workflows: list[Workflow]
    usages: list[Usage]

    def using(self, *commands: str) -> list[Usage]:
        return [usage for usage in self.usages if usage.step.command in commands]

    def acting(self, *commands: str) -> list[Usage]:
        return [usage for usage in self.using(*commands) if not usage.step.is_dry_run]

    def parts(self, workflow: Workflow) -> list[Workflow]:
        """Return a workflow and those of the repository that it calls, directly or not."""
        by_name = {flow.file_name: flow for flow in self.workflows}
        found = [workflow]
        for caller in found:
            calls = (str(job.data.get("uses", "")) for job in caller.jobs.values())
            called = {os.path.basename(call) for call in calls if call.startswith(("./", "$/"))}
            found += [by_name[name] for name in sorted(called & by_name.keys()) if by_name[name] not in found]
        return found


def usages(workflow: Workflow, commands: Mapping[str, Command]) -> list[Usage]:
    return [
        Usage(workflow, job, step, interface.values(step, commands[step.command]))
        for job in workflow.jobs.values()
        for step in reusable.steps_of(job)
        if step.command in commands
    ]
