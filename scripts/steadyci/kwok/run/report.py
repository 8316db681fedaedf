"""What `kwok-test` tells of its cases: progress, result files, outputs, the summary and the verdict."""

import contextlib
import os
from collections.abc import Mapping, Sequence

from steadyci.core import files
from steadyci.core.errors import Failed, FaultList, Unavailable, Unmapped
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration, join_some, plural
from steadyci.gate import junit, results
from steadyci.gate.finding import Finding, show_doubts
from steadyci.gate.pair import Pair
from steadyci.gate.results import Result
from steadyci.kwok.charts.outcome import Branches, VariantsOutcome
from steadyci.kwok.selection.cases import DEFAULT_DEPLOYER, Case, Cases
from steadyci.kwok.verdict import failures
from steadyci.kwok.verdict.judge import Verdict
from steadyci.kwok.verdict.seating import Placed

_PODS_SHOWN = 20
_FAULTS_STORED = 5
# What a chart's variants find is a result of its own, so that the gate learns of it. No plan names it.
VARIANTS = Pair("chart:variants", DEFAULT_DEPLOYER)
_CELLS = {"ok": "pass", "failed": "FAIL", "unavailable": "outage"}


class SuiteReport:
    """With `as_grid` the summary is a grid of hardware by values, and each case's details stay in the log."""

    def __init__(
        self, cases: Cases, folder: str, as_grid: bool, runtime: Runtime, *, has_variants: bool
    ) -> None:
        self._cases = cases
        self._due = [case.pair for case in cases.due]
        self._branches: Branches | None = None
        self._folder = folder
        self._as_grid = as_grid
        self._env, self._clock, self._report = runtime
        self._done: dict[Pair, Result] = {}
        self._notes: dict[str, list[str]] = {}  # Each note, with the cases that it is true of.
        self._pools: list[tuple[str, ...]] = []
        self._faults = FaultList()
        self._started = 0.0
        self._report.keep_visible(*(case.pair.case for case in cases.due))
        for pair in [*self._due, VARIANTS] if has_variants else self._due:
            results.forget(folder, pair, self._env)
        self._earlier = {result.pair: result for result in results.of_this_attempt(folder, self._env)}
        # A folder that cannot be written shows now, and no report of an older run stays.
        write_junit(folder, [], [], self._env)
        for result in cases.unmapped:
            self._record(result)

    def begin(self, case: Case) -> None:
        self._started = self._clock.monotonic()
        with self._details():
            self._report.heading(self._label(case.pair))
        self._report.info(f"Testing case {len(self._done) + 1} of {len(self._cases.due)}.")

    def failed_in_earlier_step(self, case: Case) -> bool:
        earlier = self._earlier.get(case.pair)
        return earlier is not None and earlier.verdict == "failed"

    def passed(self, case: Case, verdict: Verdict) -> None:
        label, seconds = self._label(case.pair), self._clock.monotonic() - self._started
        used_nodes = {placed.node for placed in verdict.placed}
        reason = f"{plural(len(verdict.placed), 'pod')} bound to {plural(len(used_nodes), 'node')}."
        with self._details():
            self._report.paragraph(f"Passed in {format_duration(seconds)}: {reason}")
            self._show_pods(verdict.placed)
        self._record(Result(case.pair, "ok", reason, seconds, doubts=verdict.doubts))
        if any(pool.origin == "cluster" for pool in case.subject.pools):
            self._pools += [(label, *use) for use in verdict.pools]
        for note in verdict.notes:
            self._notes.setdefault(note.sentence, []).append(label)

    def failed(self, case: Case, fault: Failed, verdict: Verdict) -> None:
        said = self._report.quote(fault.message)
        fault = Failed(said, file=fault.file, line=fault.line)
        self._faults.add(Failed(f"{self._label(case.pair)}: {said}", file=fault.file, line=fault.line))
        with self._details():
            self._report.info(f"Failed: {fault}")
            self._report.summarize_failure(f"Failed: {fault}")
            self._show_pods(verdict.placed)
        seconds = self._clock.monotonic() - self._started
        doubts = verdict.doubts if verdict.is_clear else []  # Only `strict` fails a case for its doubts.
        self._record(Result(case.pair, "failed", str(fault), seconds, doubts=doubts))

    def begin_variants(self) -> None:
        self._due.append(VARIANTS)
        self._started = self._clock.monotonic()
        self._report.info("\nTesting the chart's variants.")

    def variants(self, found: VariantsOutcome) -> None:
        self._branches = found.branches
        seconds = self._clock.monotonic() - self._started
        self._report.info(
            f"That took {format_duration(seconds)}, and {plural(found.helm_runs, 'run')} of Helm."
        )
        for detail in found.details:
            self._report.info(self._report.quote(detail))
        for file, line in found.untested:
            said = "No render entered this changed block. Add a values file that reaches it."
            self._report.annotate("warning", said, file=file, line=line)
        for note in found.notes:
            self._notes.setdefault(note, []).append(VARIANTS.case)
        if found.branches:
            self._report.output(branches=found.branches.as_json())
        for fault in found.failures:
            self._faults.add(Failed(self._report.quote(fault.message), file=fault.file))
        if found.failures:
            reason = " ".join(fault.message for fault in found.failures[:_FAULTS_STORED])
            self._record(Result(VARIANTS, "failed", reason, seconds, doubts=found.doubts))
        elif found.doubts or results.attempt(self._env) > 1:  # It must replace an earlier attempt's.
            self._record(Result(VARIANTS, "ok", _reach(found.branches), seconds, doubts=found.doubts))
        else:
            self._due.remove(VARIANTS)

    def stopped(self, error: Failed | Unavailable) -> None:
        """Give each case that is left the error's verdict. A real failure is raised before an outage."""
        dependency = error.dependency.value if isinstance(error, Unavailable) else ""
        for pair in self._due:
            if pair not in self._done:
                self._record(Result(pair, error.verdict, str(error), 0, dependency))
        if isinstance(error, Failed):
            self._faults.add(error)
        elif self._faults.errors:
            self._report.warning(error.message)
        self._faults.raise_any()

    def publish(self) -> None:
        """A recipe has passed only if it did with every deployer."""
        order = {pair: place for place, pair in enumerate(self._due)}
        done = sorted(self._done.values(), key=lambda result: order.get(result.pair, -1))
        skipped = self._cases.skipped
        cut = [Result(pair, "failed", "It was not tested.") for pair in order if pair not in self._done]
        unproven = {result.pair.case for result in (*done, *cut) if result.verdict != "ok"}
        self._report.output(
            passed=_names([result for result in done if result.pair.case not in {*unproven, VARIANTS.case}]),
            failed=_names([result for result in done if result.verdict in ("failed", "unmapped")]),
            skipped=_names(skipped),
            doubts=[{"case": r.pair.case, **doubt.as_json()} for r in done for doubt in r.doubts],
        )
        write_junit(self._folder, [*done, *cut], skipped, self._env)
        if self._branches:
            self._report.heading("Variants")
            self._report.paragraph(_reach(self._branches))
        if self._as_grid:
            self._show_grid()
        if self._pools:
            self._report.heading("Pools")
            self._report.table(("Case", "Pool", "Nodes needed", "Workloads"), self._pools)
        self._show_remarks(done)
        if skipped:
            self._report.heading("Skipped")
            self._report.table(
                ("Recipe", "Why"), {result.pair.case: result.reason for result in skipped}.items()
            )

    def conclude(self) -> str:
        """Return the reason for a pass, or raise what stands against one."""
        if self._cases.unmapped:
            gaps = {result.pair.case: result.reason for result in self._cases.unmapped}
            raise Unmapped(" ".join(f"Recipe {name}: {reason}" for name, reason in gaps.items()))
        self._faults.raise_any()
        passed = len(_names([result for result in self._done.values() if result.pair != VARIANTS]))
        skipped = len(_names(self._cases.skipped))
        if not passed:
            raise Failed(
                f"Nothing was tested: no recipe has profiles, and {skipped} skipped for want of them. "
                "Add profiles, or check the inputs root and profiles."
            )
        doubts = {doubt for result in self._done.values() for doubt in result.doubts}
        verb = f"passed with {plural(len(doubts), 'doubt')}" if doubts else "passed"
        if not self._as_grid:
            return f"{plural(passed, 'recipe')} {verb}, {skipped} skipped."
        if skipped:
            return f"{plural(passed, 'case')} {verb}, {plural(skipped, 'recipe')} skipped."
        return f"{plural(passed, 'case')} {verb}."

    def _details(self) -> contextlib.AbstractContextManager[None]:
        return self._report.log_only() if self._as_grid else contextlib.nullcontext()

    def _label(self, pair: Pair) -> str:
        plain = self._as_grid and pair.deployer == DEFAULT_DEPLOYER
        return pair.case if plain else f"{pair.case} ({pair.deployer})"

    def _record(self, result: Result) -> None:
        quote = self._report.quote
        doubts = [Finding.doubt(quote(doubt.object), quote(doubt.sentence)) for doubt in result.doubts]
        self._done[result.pair] = result._replace(reason=quote(result.reason), doubts=doubts)
        results.write(self._folder, self._done[result.pair], self._env)

    def _show_pods(self, placed: Sequence[Placed]) -> None:
        by_node: dict[tuple[str, str], list[str]] = {}
        for node, node_type, pod, gpus in placed:
            by_node.setdefault((node, node_type), []).append(f"{pod} ({gpus} GPU)" if gpus else pod)
        rows = [(*node, join_some(pods, _PODS_SHOWN)) for node, pods in by_node.items()]
        if rows:
            self._report.table(("Node", "Type", "Pods"), rows)

    def _show_remarks(self, done: Sequence[Result]) -> None:
        """What is true of several cases is said once. A failed case has told its doubts already."""
        untold = [result for result in done if result.verdict == "ok" or result.pair == VARIANTS]
        passed = {self._label(result.pair): result.doubts for result in untold}
        for doubt, cases in show_doubts(self._report, passed).items():
            advice = failures.advice([doubt.object], "To accept that")
            self._report.warning(f"Doubt in {join_some(cases, 3)}: {doubt.sentence} {advice}")
        if self._notes:
            self._report.heading("Notes")
            rows = [(join_some(cases, 5), note) for note, cases in self._notes.items()]
            self._report.table(("Cases", "Note"), rows)

    def _show_grid(self) -> None:
        cells: dict[str, dict[str, str]] = {}
        for case in self._cases.due:
            cells.setdefault(case.subject.name, {})[_column(case)] = _cell(self._done.get(case.pair))
        columns = list(dict.fromkeys(column for row in cells.values() for column in row))
        self._report.heading("Results")
        rows = [(subject, *(row.get(column, "") for column in columns)) for subject, row in cells.items()]
        self._report.table(("Tested on", *columns), rows)


def write_junit(
    folder: str, done: Sequence[Result], skipped: Sequence[Result], env: Mapping[str, str]
) -> None:
    """The results of this attempt's earlier steps stay in it. Of two for one case, the worse stands."""
    standing = {result.pair: result for result in done}
    for filed in results.of_this_attempt(folder, env):
        own = standing.get(filed.pair)
        if own is None or results.WORST_FIRST.index(filed.verdict) < results.WORST_FIRST.index(own.verdict):
            standing[filed.pair] = filed
    untested = [result for result in skipped if result.pair not in standing]
    files.write_atomic(os.path.join(folder, "junit.xml"), junit.render(list(standing.values()), untested))


def _reach(branches: Branches | None) -> str:
    if branches is None:
        return "No variant was tested."
    if not branches.total:
        return "The chart has no conditional block."
    reached = branches.total - len(branches.missed)
    share = 100 * reached // branches.total
    said = f"Renders entered {reached} of the chart's {plural(branches.total, 'block')} ({share}%)."
    missed = join_some((f"{file}:{line}" for file, line in branches.missed), 5)
    return f"{said} Not entered: {missed}." if branches.missed else said


def _column(case: Case) -> str:
    if case.values_label:
        return case.values_label
    return "default values" if case.pair.deployer == DEFAULT_DEPLOYER else case.pair.deployer


def _cell(result: Result | None) -> str:
    if result is None:
        return "not tested"
    if not result.doubts:
        return _CELLS[result.verdict]
    return f"{_CELLS[result.verdict]}, {plural(len(result.doubts), 'doubt')}"


def _names(listed: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(result.pair.case for result in listed))
