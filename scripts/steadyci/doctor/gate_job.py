"""Suggests `gate` for a workflow in which a skipped job could let a broken change merge."""

import re
import textwrap
from collections.abc import Iterator

import yaml

from steadyci.doctor.checks import rescuing
from steadyci.doctor.suggestions import Suggestion, step_text
from steadyci.doctor.workflow import Workflow, WorkflowJob

_SUMMARY = re.compile(r"(?i)summary|result|status|required|gate")
_ADVICE = (
    "When a job fails, those that need it are skipped, and GitHub counts a skipped check as passed. Add this "
    "job, and make it the required check."
)


def _sums_up(job: WorkflowJob) -> bool:
    """Some ask GitHub for the other jobs' results, which only their names show."""
    return rescuing.sums_up(job) or bool(
        _SUMMARY.search(job.id) and re.search(r"always|cancelled", job.condition)
    )


def find(workflow: Workflow) -> Iterator[Suggestion]:
    """A workflow that already has a job which sums the others up is left alone."""
    jobs = list(workflow.jobs.values())
    waiting = [job for job in jobs if job.needs]
    if not (workflow.tests_changes and waiting) or any(map(_sums_up, waiting)):
        return
    conditional = {job.id for job in jobs if job.condition}
    may_skip = [job.id for job in jobs if conditional & {job.id, *workflow.upstream(job)}]
    inputs = {"needs": "${{ toJSON(needs) }}"}
    if may_skip:
        inputs["allowed-skips"] = ", ".join(may_skip)
    name = "steadyci-gate" if "gate" in workflow.jobs else "gate"
    job = {"if": "always()", "needs": list(workflow.jobs), "runs-on": "ubuntu-latest"}
    head = yaml.safe_dump({name: job}, default_flow_style=None, sort_keys=False, width=10**6)
    paste = textwrap.indent(head, "  ") + "    steps:\n" + step_text("gate", {}, inputs)
    what = f"The job {waiting[0].id}, which can be skipped and so pass"
    yield Suggestion("gate", workflow.path, waiting[0].line, what, _ADVICE, paste)
