"""What steadyci could take over in a repository, with the lines to paste. None of it is a fault."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import yaml

from steadyci.core.report import Report
from steadyci.core.text import plural
from steadyci.doctor.workflow import Workflow, WorkflowStep

_ACTIONS = "OWNER/steadyci/actions"
# What costs money comes first, then what lets a broken change pass, then what fails a sound one.
_ORDER = (
    "sweep",
    "chart",
    "gitops",
    "gpu-job",
    "cluster",
    "upgrade",
    "overlay",
    "gate",
    "rescue",
    "explain",
    "retry",
)
_LEADING = 3
_MOST_PLACES = 5
_SWEEP_WORKFLOW = """\
name: Brev sweep
on:
  schedule: [{cron: "7 * * * *"}]
permissions: {actions: read}
jobs:
  sweep:
    runs-on: ubuntu-latest
    steps:
"""


class Suggestion(NamedTuple):
    """`what` is the thing that was seen, and `advice` says where `paste` goes.

    Those that name one file in `shares` are shown together, since the first one's `paste` holds them all.
    """

    kind: str
    file: str
    line: int | None
    what: str
    advice: str
    paste: str
    shares: str = ""

    def as_json(self) -> dict[str, object]:
        return {name: value for name, value in self._asdict().items() if name != "shares"}

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.what}."


def show(suggestions: Sequence[Suggestion], report: Report, everything: bool) -> None:
    """Write the lines of the first few in full, and each only once under all the places that it is for."""
    ranked = sorted(suggestions, key=lambda suggestion: _ORDER.index(suggestion.kind))
    report.output(suggestions=[suggestion.as_json() for suggestion in ranked])
    groups = _grouped(ranked)
    if not groups:
        return
    report.heading("Where steadyci can help")
    report.paragraph("In these lines, replace OWNER with the account that hosts steadyci.")
    in_full = len(groups) if everything else _LEADING
    for group in groups[:in_full]:
        _show_group(group, report, most_places=len(group) if everything else _MOST_PLACES)
    if rest := groups[in_full:]:
        _mention(rest, report)


def _show_group(group: Sequence[Suggestion], report: Report, most_places: int) -> None:
    report.info("")
    for suggestion in group[:most_places]:
        report.paragraph(suggestion)
    if len(group) > most_places:
        report.paragraph(f"There are {len(group) - most_places} more like these.")
    report.info(f"{group[0].advice}\n\n{group[0].paste.rstrip()}")


def _mention(groups: Sequence[Sequence[Suggestion]], report: Report) -> None:
    report.heading(f"Add --all to see the lines for {plural(len(groups), 'more suggestion')}")
    by_kind: dict[str, list[Suggestion]] = {}
    for group in groups:
        by_kind.setdefault(group[0].kind, []).extend(group)
    for first, *others in by_kind.values():
        report.paragraph(f"{first} There are {len(others)} more of its kind." if others else first)


def _grouped(ranked: Sequence[Suggestion]) -> list[list[Suggestion]]:
    """Of one kind, the largest group leads. The steps that a workflow could gain come after all others."""
    groups: dict[object, list[Suggestion]] = {}
    for suggestion in ranked:
        groups.setdefault(suggestion.shares or (suggestion.advice, suggestion.paste), []).append(suggestion)
    with_workflow = {suggestion.kind for suggestion in ranked if suggestion.shares}

    def rank(group: list[Suggestion]) -> tuple[bool, int, int]:
        is_addition = group[0].kind in with_workflow and not group[0].shares
        return is_addition, _ORDER.index(group[0].kind), -len(group)

    return sorted(groups.values(), key=rank)


class _StepDumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_StepDumper.add_representer(str, _StepDumper.represent_str)


def step_text(action: str, before: Mapping[str, object], inputs: Mapping[str, object]) -> str:
    step = {**before, "uses": f"{_ACTIONS}/{action}@v1"}
    if inputs:
        step["with"] = dict(inputs)
    text: str = yaml.dump([step], Dumper=_StepDumper, sort_keys=False, width=10**6, allow_unicode=True)
    return "".join(f"      {line}".rstrip() + "\n" for line in text.splitlines())


def sweep(workflow: Workflow, step: WorkflowStep) -> Suggestion:
    paste = step_text("brev-cleanup", {}, {"api-key": "${{ secrets.BREV_API_KEY }}", "sweep": True})
    advice = (
        "A machine whose runner dies bills until it is swept. Save this as .github/workflows/brev-sweep.yml."
    )
    what = "A Brev machine that no workflow sweeps"
    return Suggestion("sweep", workflow.path, step.line, what, advice, _SWEEP_WORKFLOW + paste)
