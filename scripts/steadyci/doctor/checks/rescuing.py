"""Checks that the rescue hears of the right workflows, and that nothing in them blocks a re-run."""

import re
from collections.abc import Iterator, Sequence

from steadyci.doctor import conditions
from steadyci.doctor.checks import references
from steadyci.doctor.finding import Mistake, WorkflowFinding, suggest
from steadyci.doctor.repository import Repository
from steadyci.doctor.workflow import ROOT_ACTION, Workflow, WorkflowJob, WorkflowStep
from steadyci.triage.classify.jobs import is_listed

_WORTH_A_RESCUE = (ROOT_ACTION, "brev-provision", "brev-exec", "runner-select")
_RESULTS = re.compile(r"(?i)\bneeds\.[\w*-]+\.result\b|toJSON\(\s*needs\s*\)")
_FROM_JOB = re.compile(r"\bneeds\.([\w-]+)\.outputs\b")
# Many jobs only work out a label. These are the actions and commands that start a machine and register it.
_STARTS_RUNNER = re.compile(
    r"(?i)(?:ec2|aws|gce|gcp|azure|hcloud|hetzner|yc|cloud|ephemeral|on-demand)[\w-]*-runner"
    r"|runner[\w-]*-(?:ec2|aws|gce)|\b(?:start|launch|create|provision|deploy)[\w -]{0,30}runner"
    r"|cml runner|generate-jitconfig|registration-token"
)
_FAILS = re.compile(
    r"(?m)\bexit[ (]+[1-9$]|\bsetFailed\(|\bjq\b[^|\n]* (-[a-z]*e|--exit-status)\b"
    r"|(^|\|\|)\s*(/bin/)?false\s*$"
    r"|^\s*(test|\[\[?) (?=.*(success|failure))(?!.*(&&|\|\|) *(?!test |\[)[a-z{]+\b)"
)


def check(repository: Repository) -> Iterator[WorkflowFinding]:
    rescues = repository.acting("run-rescue")
    for usage in repository.using("run-rescue", "queue-watch", "triage"):
        for name in usage.values.get("workflows") or ():
            if name not in repository.file_names:
                problem = (
                    f"{usage.step.called or usage.step.command} lists {name}, and there is no such workflow."
                )
                yield usage.error(problem, suggest(name, repository.file_names), "workflows")
    if not rescues or any("workflows" not in each.values for each in rescues):
        return
    for workflow in repository.workflows:
        its_rescues = [each for each in rescues if workflow.file_name in each.values["workflows"]]
        if not its_rescues:
            yield from _unlisted(repository, workflow)
        elif all("summary-jobs" in each.values for each in its_rescues):
            listed = [name for each in its_rescues for name in each.values["summary-jobs"]]
            for part in repository.parts(workflow):
                # The run's page puts the calling job's name before that of a called job.
                names = listed if part is workflow else [name.rpartition("/")[2].strip() for name in listed]
                for job in part.jobs.values():
                    yield from (problem.in_file(part.path) for problem in _blockers(job, names))
        if any(each.values.get("rerun-all-jobs") is False for each in its_rescues):
            for part in repository.parts(workflow):
                yield from (problem.in_file(part.path) for problem in _one_use_runners(part))


def _unlisted(repository: Repository, workflow: Workflow) -> Iterator[WorkflowFinding]:
    """A workflow that is only started by hand has a person to run it again."""
    rescues = repository.acting("run-rescue")
    is_misspelt = any(set(each.values["workflows"]) - set(repository.file_names) for each in rescues)
    if is_misspelt or not set(workflow.events) - {"workflow_dispatch", "workflow_call"}:
        return
    parts = [each.path for each in repository.parts(workflow)]
    for usage in [each for each in repository.using(*_WORTH_A_RESCUE) if each.workflow.path in parts][:1]:
        yield usage.warning(
            f"No rescue lists {workflow.file_name}, so a run of it that an outage fails stays red.",
            f"Add it to the input workflows in {rescues[0].workflow.file_name}.",
        )


def _one_use_runners(workflow: Workflow) -> Iterator[Mistake]:
    """See https://github.com/machulav/ec2-github-runner/issues/237."""
    for job in workflow.jobs.values():
        for name in _FROM_JOB.findall(references.runs_on(job))[:1]:
            earlier = workflow.jobs.get(name)
            if earlier and not earlier.using("runner-select") and _STARTS_RUNNER.search(earlier.source):
                yield Mistake(
                    job.line,
                    f"The job {job.id} needs the runner that the job {name} starts, so no runner takes it "
                    "when it is re-run alone.",
                    "Set the rescue's input rerun-all-jobs to true.",
                    "warning",
                )


def _blockers(job: WorkflowJob, listed: Sequence[str]) -> Iterator[Mistake]:
    name = str(job.data.get("name") or job.id)
    if _is_listed(name, listed) or job.data.get("continue-on-error") is True:
        return
    steps = [step for step in job.steps if step.data.get("continue-on-error") is not True]
    if job.needs and not job.using("gate") and any(_fails_with_others(job, step) for step in steps):
        yield Mistake(
            job.line,
            f"The job {job.id} fails when another does, which rescue takes for a real failure.",
            f"If it tests nothing itself, add `{_pattern(name)}` to the rescue's input summary-jobs.",
            "warning",
        )
    for step in (each for each in steps if not _is_listed(_step_name(each), listed)):
        follows_ours = any(each.command for each in job.steps[: job.steps.index(step)])
        needs_files = step.uses == "actions/upload-artifact" and step.text("if-no-files-found") == "error"
        if follows_ours and needs_files and conditions.holds(step.condition, "failure"):
            yield Mistake(
                step.line,
                "After an outage this step finds no files and fails, which rescue takes for a real failure.",
                f"Add `{_pattern(_step_name(step))}` to the rescue's input summary-jobs.",
                "warning",
            )


def _fails_with_others(job: WorkflowJob, step: WorkflowStep) -> bool:
    results = [f"needs.{name.lower()}.result" for name in job.needs]
    failures = ({each: "failure", "needs.*.result": ["failure"]} for each in results)
    if not any(
        conditions.holds(job.condition, "failure", known) is not False
        and conditions.holds(step.condition, "success", known) is not False
        for known in failures
    ):
        return False
    if step.uses == "re-actors/alls-green":
        return True
    passed = dict.fromkeys(results, "success")
    only_after_failure = conditions.holds(job.condition, "success", passed) is False or _RESULTS.search(
        job.condition
    )
    script = step.script or step.text("script")
    lines = filter(None, map(str.strip, script.splitlines()))
    if only_after_failure and all(re.fullmatch(r"echo .*|exit \d+|false", each) for each in lines):
        return bool(_FAILS.search(script))
    return bool(_RESULTS.search(f"{step.data} {job.data.get('env')}") and _FAILS.search(script))


def _step_name(step: WorkflowStep) -> str:
    first_line = str(step.data.get("uses") or step.script).strip().partition("\n")[0]
    return str(step.data.get("name") or f"Run {first_line}")


def _pattern(name: str) -> str:
    return re.sub(r"\$\{\{.*?\}\}|,", "*", name)


def _is_listed(name: str, listed: Sequence[str]) -> bool:
    """Only a run knows a name with an expression in it, so a listed name that could be it counts."""
    return is_listed(name, listed) or (
        "${{" in name and any(is_listed(each, [_pattern(name)]) for each in listed)
    )
