"""Words what the variants found, with the command that shows it."""

import os
import posixpath
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from steadyci.core.text import join_some, plural
from steadyci.gate.finding import Finding
from steadyci.kwok.charts.blame import Found
from steadyci.kwok.charts.idle_values import IdleValue
from steadyci.kwok.charts.subject import ChartUnderTest
from steadyci.kwok.charts.templates.syntax import Block
from steadyci.kwok.charts.trying.suspects import ChartFault
from steadyci.kwok.charts.values import spelt
from steadyci.kwok.charts.variant import Variant
from steadyci.kwok.kube.objects import as_name

_FAULTS_NAMED = 3  # Of one template with one variant.
_NAME_LENGTH = 200


class Complaint(NamedTuple):
    """`doubt` is what it is unless it fails the step. `brief` stands for it in a list."""

    doubt: Finding
    brief: str
    file: str = ""
    is_decisive: bool = False


class Wording:
    """`extra_flags` are those that `helm template` needs in order to render this chart as we did."""

    def __init__(self, subject: ChartUnderTest, extra_flags: Sequence[str]) -> None:
        self._subject = subject
        self._extra_flags = extra_flags

    def file(self, template: str) -> str:
        """Return its path as the user knows it."""
        place = self._subject.place
        return os.path.relpath(os.path.join(place, template)) if os.path.isdir(place) else template

    def complaints(self, found: Sequence[Found]) -> list[Complaint]:
        """One slip often gives several faults, which are told together."""
        groups: dict[tuple[str, Variant], list[ChartFault]] = {}
        for item in found:
            if isinstance(item, ChartFault) and not any(_is_implied(item, other) for other in found):
                groups.setdefault((item.fault.template, item.variant), []).append(item)
        idle = [_idle_value(item) for item in found if isinstance(item, IdleValue)]
        return [*map(self._faults, groups.values()), *idle]

    def _faults(self, group: Sequence[ChartFault]) -> Complaint:
        template, variant = group[0].fault.template, group[0].variant
        decisive_first = sorted(group, key=lambda found: not found.is_decisive)
        file = self.file(template) if template else ""
        said = _joined([found.fault.sentence for found in decisive_first[:_FAULTS_NAMED]])
        if len(group) > _FAULTS_NAMED:
            said += f", and has {plural(len(group) - _FAULTS_NAMED, 'more fault')}"
        keys = [spelt(change.path) or change.value for change in variant.changes]
        keys += [os.path.basename(path) for path in variant.seed.files[-1:]]
        given = join_some(keys, 5) if keys else "the defaults"
        sentence = f"With {given}, {file or 'the chart'} {said}. Render it with `{self._command(variant)}`."
        name = _name(posixpath.splitext(posixpath.basename(template))[0], *keys[:2])
        brief = f"{decisive_first[0].fault.flaw.value} in {template or 'the chart'} with {given}"
        return Complaint(
            Finding.doubt(f"Variant/{name}", sentence), brief, file, decisive_first[0].is_decisive
        )

    def _command(self, variant: Variant) -> str:
        """The lines of `set` are left out, since they may hold a password."""
        release = self._subject.releases[0]
        words = ["helm", "template", release.name, self._subject.place, "-n", release.namespace]
        for path in variant.seed.files:
            words += ["-f", self._subject.chart.origin_of(path)]
        words += [
            *variant.flags,
            *self._extra_flags,
            *(f"--api-versions={api}" for api in sorted(variant.apis)),
        ]
        return shlex.join(words) + (" --set YOUR_SET_LINES" if variant.seed.settings else "")

    def untested_block(self, block: Block) -> Finding:
        said = f"The block at {self.file(block.file)}:{block.line} has changed, and no render entered it."
        cure = "Add a values file that reaches it, to the chart's ci folder or to the input values."
        return Finding.doubt(f"Block/{_name(block.file.removeprefix('templates/'))}", f"{said} {cure}")


def _joined(sentences: Sequence[str]) -> str:
    """Sentences about one object name it once."""
    first, *others = sentences
    lead = " ".join(first.split()[:3]) if first.startswith("gives its ") else ""
    return ", and ".join([first, *(other.removeprefix(f"{lead} ") for other in others)])


def _is_implied(found: ChartFault, other: Found) -> bool:
    """The same template has the same kind of fault with only some of these values."""
    if not isinstance(other, ChartFault) or found.is_decisive > other.is_decisive:
        return False
    is_alike = (other.fault.flaw, other.fault.template) == (found.fault.flaw, found.fault.template)
    return (
        is_alike and bool(other.variant.changes) and set(other.variant.changes) < set(found.variant.changes)
    )


def _idle_value(idle: IdleValue) -> Complaint:
    name = _name(*map(str, idle.path))
    return Complaint(Finding.doubt(f"Value/{name}", idle.sentence), f"{spelt(idle.path)} {idle.trouble}")


def _name(*parts: str) -> str:
    """Return a name that the input `assume` takes."""
    words = (as_name(word, _NAME_LENGTH) for part in parts for word in part.split("."))
    return ".".join(filter(None, words))[:_NAME_LENGTH].rstrip(".-") or "chart"


def inherited(complaints: Sequence[Complaint]) -> Finding:
    listed = "; ".join(complaint.brief for complaint in complaints[:5])
    rest = f"; and {len(complaints) - 5} more" if len(complaints) > 5 else ""
    said = f"The base has {plural(len(complaints), 'fault')} of this chart too: {listed}{rest}."
    return Finding.doubt("Variants/base", f"{said} The log has each one.")
