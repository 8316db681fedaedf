"""Runs the checks that one workflow can be judged by alone. Each is a pure function."""

from collections.abc import Iterator, Mapping

from steadyci.core.command import Command
from steadyci.doctor.checks import (
    cleanup,
    forks,
    gates,
    interface,
    permissions,
    prerequisites,
    references,
    time_limits,
)
from steadyci.doctor.finding import WorkflowFinding
from steadyci.doctor.workflow import Workflow


def check(
    workflow: Workflow, commands: Mapping[str, Command], validate: interface.Validate
) -> Iterator[WorkflowFinding]:
    problems = list(gates.check(workflow))
    for job in workflow.jobs.values():
        problems += [
            *interface.check(job, commands, validate),
            *prerequisites.check(job, commands),
            *permissions.check(job, commands),
            *cleanup.check(workflow, job, commands),
            *time_limits.check(job, commands),
            *references.check(workflow, job),
            *forks.check(workflow, job, commands),
        ]
    for problem in sorted(set(problems)):
        yield problem.in_file(workflow.path)
