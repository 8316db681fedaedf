"""A workflow file, reduced to its jobs and to the steps that use our actions."""

import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map

ROOT_ACTION = "brev-run"
_NOTHING = Map()


class WorkflowStep(NamedTuple):
    """`command` is empty for a step that is not ours, and a file's name for a call of our workflow."""

    command: str
    id: str
    line: int
    condition: str
    inputs: Map
    env: frozenset[str]  # It holds every variable that the workflow, the job or the step sets.
    data: Map = _NOTHING
    called: str = ""  # For a step inside one of our reusable workflows, it is that workflow.

    @property
    def uses(self) -> str:
        """Return the action or workflow in lower case, without its version."""
        return str(self.data.get("uses", "")).partition("@")[0].strip().lower()

    @property
    def script(self) -> str:
        """Return what the step runs in the runner's shell."""
        return self.text("run") if self.command == "retry" else str(self.data.get("run", ""))

    @property
    def is_dry_run(self) -> bool:
        return self.literal("dry-run") is not None and self.on("dry-run")

    def text(self, name: str) -> str:
        value = next((value for key, value in self.inputs.items() if str(key).lower() == name.lower()), None)
        return "" if value is None else str(value).strip()

    def literal(self, name: str) -> str | None:
        """Return None for an expression, whose value only a run knows."""
        return None if "${{" in self.text(name) else self.text(name)

    def on(self, name: str) -> bool:
        """Return whether an input is set to something that can be true."""
        return self.text(name).lower() not in ("", "false", "no", "0")


class WorkflowJob(NamedTuple):
    id: str
    line: int
    needs: list[str]
    condition: str
    permissions: Any  # It is a mapping, `read-all` or `write-all`, or None for the repository's settings.
    steps: list[WorkflowStep]
    strategy: str
    outputs: Map
    call: WorkflowStep | None  # It is set if the job calls our reusable workflow.
    source: str  # This is the whole job as text, to search for expressions.
    data: Map

    @property
    def labels(self) -> list[str]:
        """Return the labels in `runs-on`, of which some may be expressions."""
        value = self.data.get("runs-on")
        return names(value.get("labels") if isinstance(value, dict) else value)

    @property
    def is_hosted(self) -> bool:
        """Return whether it surely runs on one of GitHub's standard runners."""
        pattern = r"(?i)(ubuntu|windows|macos)-(latest|slim|[\d.]+)(-arm)?"
        return len(self.labels) == 1 and bool(re.fullmatch(pattern, self.labels[0]))

    @property
    def ours(self) -> list[WorkflowStep]:
        return [self.call] if self.call else [step for step in self.steps if step.command]

    def using(self, *commands: str) -> list[WorkflowStep]:
        return [step for step in self.steps if step.command in commands]


class Workflow(NamedTuple):
    path: str
    events: list[str]
    jobs: dict[str, WorkflowJob]
    data: Map = _NOTHING

    @property
    def file_name(self) -> str:
        return os.path.basename(self.path)

    @property
    def name(self) -> str:
        """Return the name that `workflow_run` knows it by."""
        return str(self.data.get("name") or f".github/workflows/{self.file_name}")

    @property
    def steps(self) -> list[WorkflowStep]:
        return [step for job in self.jobs.values() for step in job.steps]

    @property
    def ours(self) -> list[WorkflowStep]:
        return [step for job in self.jobs.values() for step in job.ours]

    @property
    def tests_changes(self) -> bool:
        """A bot may copy each pull request to a branch `pull-request/N`, whose pushes are then tested."""
        branches = names(self.trigger("push").get("branches"))
        is_of_copies = any(branch.startswith("pull-request/") for branch in branches)
        return is_of_copies or bool({"pull_request", "merge_group"} & set(self.events))

    def trigger(self, event: str) -> Map:
        """Return the settings under an event, which are empty if it has none."""
        return mapping(mapping(_events(self.data)).get(event))

    def upstream(self, job: WorkflowJob) -> set[str]:
        """Return the jobs that one waits for, directly or not."""
        found: set[str] = set()
        queue = list(job.needs)
        while queue:
            name = queue.pop()
            if name in self.jobs and name not in found:
                found.add(name)
                queue += self.jobs[name].needs
        return found


def parse(document: Fields, is_our_checkout: Callable[[str], bool]) -> Workflow:
    """`is_our_checkout` tells whether a folder of the repository holds a copy of steadyci."""
    jobs = document.section("jobs")
    if not jobs.data:
        raise Failed("This workflow has no jobs. Add one, or move the file.", file=document.path, line=1)
    found = {str(name): _job(document, jobs, name, is_our_checkout) for name in jobs.data}
    return Workflow(document.path, names(_events(document.data)), found, document.data)


def parse_action(document: Fields, is_our_checkout: Callable[[str], bool]) -> Workflow:
    """Return a composite action as a workflow with one job and no event."""
    return Workflow(document.path, [], {"runs": _job(document, document, "runs", is_our_checkout)})


def _events(document: Map) -> object:
    return document.get("on", document.get(True))  # YAML 1.1 reads a bare `on` as true.


def _job(document: Fields, jobs: Fields, name: str, is_our_checkout: Callable[[str], bool]) -> WorkflowJob:
    job = jobs.section(name)
    env = [*names(document.data.get("env")), *names(job.data.get("env"))]

    def step(fields: Fields) -> WorkflowStep:
        return WorkflowStep(
            command=_command(fields.text("uses"), is_our_checkout),
            id=str(fields.data.get("id", "")),
            line=fields.data.line_of("uses"),
            condition=str(fields.data.get("if", "")),
            inputs=mapping(fields.data.get("with")),
            env=frozenset([*env, *names(fields.data.get("env"))]),
            data=fields.data,
        )

    whole = step(job)
    return WorkflowJob(
        id=str(name),
        line=jobs.data.line_of(name),
        needs=names(job.data.get("needs")),
        condition=whole.condition,
        permissions=job.data.get("permissions", document.data.get("permissions")),
        steps=[step(fields) for fields in job.sections("steps")],
        strategy=str(job.data.get("strategy", "")),
        outputs=job.section("outputs").data,
        call=whole if whole.command else None,
        source=str(job.data),
        data=job.data,
    )


def _command(uses: str, is_our_checkout: Callable[[str], bool]) -> str:
    found = re.fullmatch(r"(.*?)(?:/actions/([^/@]+)|/\.github/workflows/([^/@]+))?/?(@.*)?", uses)
    if not found or not uses:
        return ""
    home, action, called_workflow, _ = found.groups()
    if home.startswith((".", "$")):  # Both `./x` and `$/x` name the repository's own folder.
        ours = is_our_checkout(os.path.normpath(home.replace("$", ".", 1)))
    else:
        ours = home.lower().endswith("/steadyci")
    return (action or called_workflow or ROOT_ACTION) if ours else ""


def names(value: object) -> list[str]:
    """Return the names in one name, a list or a mapping."""
    if isinstance(value, (list, dict)):
        return [str(name) for name in value]
    return [str(value)] if value else []


def mapping(value: object) -> Map:
    """Return an empty mapping for anything else, such as an expression."""
    return value if isinstance(value, Map) else Map()
