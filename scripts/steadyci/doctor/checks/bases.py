"""Checks that each workflow whose failures are explained can have a run that stands for its base."""

from collections.abc import Iterator

from steadyci.doctor.finding import WorkflowFinding
from steadyci.doctor.repository import Repository
from steadyci.doctor.workflow import Workflow


def check(repository: Repository) -> Iterator[WorkflowFinding]:
    if len(repository.workflows) < len(repository.file_names):
        return  # One that could not be read may be the base.
    on_base = {name for flow in repository.workflows if _runs_on_base(flow) for name in _job_names(flow)}
    explaining = [usage for usage in repository.using("triage") if usage.step.on("comment")]
    for flow in repository.workflows:
        usages = [usage for usage in explaining if flow.file_name in (usage.values.get("workflows") or ())]
        # The last run of a merged pull request stands for the base, where nothing better does.
        has_base = "pull_request" in flow.events or on_base.intersection(_job_names(flow))
        if usages and not has_base:
            yield usages[0].warning(
                f"{flow.file_name} can have no base, so triage cannot tell a change's own failure from an "
                "inherited one.",
                "Also run it, or jobs with the same names, on pushes to the default branch or on a schedule.",
            )


def _runs_on_base(workflow: Workflow) -> bool:
    """A push to any branch will do, since that branch may be merged. One that names only tags will not."""
    filters = {str(name).removesuffix("-ignore") for name in workflow.trigger("push")}
    on_branches = "push" in workflow.events and ("branches" in filters or "tags" not in filters)
    return on_branches or "schedule" in workflow.events or "merge_group" in workflow.events


def _job_names(workflow: Workflow) -> list[str]:
    return [str(job.data.get("name") or job.id) for job in workflow.jobs.values()]
