"""Finds the failures that one step names, each with its message."""

import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from steadyci.triage.classify.failed_job import Failure
from steadyci.triage.classify.failure_lines import Sighting
from steadyci.triage.classify.rules import COMPILER, EXCEPTION, LINT, NAMED, TEST, compiled
from steadyci.triage.history.messages import other_reports, python_reports
from steadyci.triage.history.messages.report import Message, TestReport
from steadyci.triage.history.messages.wording import Meaning, Wording
from steadyci.triage.logs.lines import ERROR_MARK, Line

_PLACE = re.compile(r"(?:^\s*|[:(\[])\d+")


class NamedFailures:
    """`found` are the failures, and `covered` the positions of the lines that they account for."""

    def __init__(self, lines: Sequence[Line], sightings: Sequence[Sighting], wording: Wording) -> None:
        self.found: list[Failure] = []
        self.covered: set[int] = set()
        self._lines = lines
        self._texts = [line.text.removeprefix(ERROR_MARK) for line in lines]
        self._wording = wording
        self._naming = list(_one_for_each_line(sightings))
        self._test_lines = {seen.position for seen in self._naming if seen.form.kind == TEST}

        reports = self._reports()
        for report in reports:
            self._add_test(report.name, f"FAILED {report.name}", report.messages)
        self._add_listed_tests({report.listed_as for report in reports})
        self._add_mistakes()
        self._add_exceptions()

    def _reports(self) -> list[TestReport]:
        texts = self._texts
        listed = {seen.position: _test_name(seen) for seen in self._naming if seen.form.kind == TEST}
        reports = list(python_reports.pytest_reports(texts, listed))
        reports += python_reports.pytest_line_reports(texts, listed)
        if reports:
            self.covered.update(*python_reports.pytest_summaries(texts))
        reports += python_reports.unittest_reports(texts)
        reports += other_reports.googletest_reports(texts)
        reports += other_reports.cargo_reports(texts, set(listed.values()))
        self.covered.update(*(report.positions for report in reports))
        known = self.covered | self._test_lines
        of_ctest = list(other_reports.ctest_reports(texts, lambda output: not known.isdisjoint(output)))
        self.covered.update(*(report.positions for report in of_ctest))
        return [*reports, *of_ctest]

    def _add_listed_tests(self, reported: set[str]) -> None:
        """Add the tests that have no report, with what their line says and what stands under it."""
        for seen in self._naming:
            if seen.form.kind != TEST:
                continue
            self.covered.add(seen.position)
            name, how = _test_name(seen), seen.match.groupdict().get("how") or ""
            if name in reported:
                continue
            if not name:
                name, how = self._wording.steady(how), ""
            text = self._texts[seen.position].strip()
            further = python_reports.summary_goes_on(self._texts, seen.position)
            message = Message(seen.position, [how, *(self._texts[position] for position in further)])
            meaning = self._wording.meaning(message.lines)
            whole_text = text.removesuffix(how) + meaning.summary if further else text
            self.found.append(self._record(TEST, name, message, meaning, whole_text))
            self.covered.update(further)
            if further:
                continue

            below = other_reports.indented_below(self._texts, seen.position)
            below = range(below.start, next((at for at in below if at in self._test_lines), below.stop))
            self.covered.update(below)
            self._add_test(name, text, other_reports.indented_messages(self._texts, below))

    def _add_test(self, name: str, title: str, messages: Sequence[Message]) -> None:
        """A check in a loop fails many times. Its greatest difference stands for all."""
        largest: dict[str, tuple[Meaning, Failure]] = {}
        for message in messages:
            meaning = self._wording.meaning(message.lines, message.place)
            failure = self._record(TEST, name, message, meaning, f"{title} - {meaning.summary}")
            if not meaning.is_largest:
                self.found.append(failure)
            elif failure.key not in largest or list(meaning.figures) > list(largest[failure.key][0].figures):
                largest[failure.key] = meaning, failure
        self.found += [failure for _, failure in largest.values()]

    def _add_mistakes(self) -> None:
        """Add the errors of compilers and linters. The same mistake in one more place is one more failure."""
        places: dict[str, set[str]] = defaultdict(set)
        files: dict[str, list[str]] = {}
        for seen in self._naming:
            if seen.form.kind not in (COMPILER, LINT):
                continue
            self.covered.add(seen.position)
            text = self._texts[seen.position]
            if under := seen.form.under:
                if under not in files:
                    files[under] = self._files_above(under)
                text = f"{files[under][seen.position]} {self._wording.steady(text)}"
            identity, place = self._wording.steady(text), _place(seen)
            if place not in places[identity]:
                places[identity].add(place)
                key = key_of(identity, str(len(places[identity])))
                self.found.append(Failure(seen.form.kind, key, text.strip(), line=seen.line.number))

    def _files_above(self, pattern: str) -> list[str]:
        """Return, for each line, the last one so far that names a file."""
        files, file = [], ""
        for line in self._lines:
            if not line.overwritten and compiled(pattern).search(line.text):
                file = line.text
            files.append(file)
        return files

    def _add_exceptions(self) -> None:
        for seen in self._naming:
            if seen.form.kind != EXCEPTION or seen.position in self.covered or seen.line.follows:
                continue
            message, positions = python_reports.exception_at(self._texts, seen.position)
            if how := seen.match.groupdict().get("how"):
                message = Message(seen.position, [f"signal-{how}"])
            meaning = self._wording.meaning(message.lines, message.place)
            text = self._texts[seen.position].strip() if how else meaning.summary
            self.found.append(self._record(EXCEPTION, "", message, meaning, text))
            self.covered.update(positions)

    def _record(self, kind: str, name: str, message: Message, meaning: Meaning, text: str) -> Failure:
        place = " ".join(message.place.split())
        site = key_of(name, place, meaning.gist) if place else ""
        number = self._lines[message.position].number
        return Failure(kind, key_of(name, place, meaning.exact), text, name, number, stored(meaning), site)


def key_of(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


def stored(meaning: Meaning) -> list[str]:
    """Three digits are enough to compare, and too few to give away a secret."""
    return [f"{figure:.3g}" for figure in meaning.figures]


def _test_name(seen: Sighting) -> str:
    return seen.match.groupdict().get("name") or ""


def _one_for_each_line(sightings: Sequence[Sighting]) -> Iterator[Sighting]:
    """Yield the best sighting of each line that names a failure."""
    naming = (seen for seen in sightings if seen.form.kind in NAMED)
    for _, of_line in itertools.groupby(naming, lambda seen: seen.position):
        yield min(of_line, key=lambda seen: NAMED.index(seen.form.kind))


def _place(seen: Sighting) -> str:
    """Return the line and column numbers of an error. rustc and Ruff give them on the next line."""
    text = seen.line.text
    if "--> " in seen.text_after:
        text += seen.text_after
    return " ".join(_PLACE.findall(text))
