"""Works out which green jobs of the default branch have begun to skip their tests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from steadyci.github.model import Run
from steadyci.triage.history import skips
from steadyci.triage.history.reader import Reader
from steadyci.triage.history.skips import Comparer, NotCounted
from steadyci.triage.issues.breakage import SKIPS, BrokenJob, Failing, JobKey
from steadyci.triage.issues.failed_jobs import Assessed, Change
from steadyci.triage.issues.results import BranchResults, JobResult, key_of
from steadyci.triage.logs.counts import Counts

_LOOK_BACK = 86400  # Without a history, a fall is found for this long.
_MOST_RUNS = 10


class SkippingJobs:
    """A job is compared only with runs of the same event, because a nightly run may have more tests."""

    def __init__(self, reader: Reader, results: BranchResults) -> None:
        self._reader = reader
        self._results = results
        self.comparer = Comparer(reader)

    def follow(self, known: BrokenJob) -> BrokenJob | None:
        """Return None once its tests run again."""
        later = [run for run in self._of_event(known.event) if run.id >= known.run]
        newest = next(self._results.passes(known.key, later[:_MOST_RUNS]), None)
        if not newest or newest.job.id == known.id:
            return known
        try:
            counts = self.comparer.counts(newest.job)
        except NotCounted as why:
            self.comparer.note_uncounted(known.name, why)
            return known
        if counts.passed and not skips.is_fall(known.healthy[0], counts):
            return None
        failures = [replace(failing, text=_sentence(known.healthy[0], counts)) for failing in known.failures]
        return replace(known, run=newest.run.id, id=newest.job.id, failures=failures)

    def find(self, known: Sequence[BrokenJob]) -> Iterator[Assessed]:
        """Yield the falls that are not among the known ones."""
        followed = {(job.key, job.event) for job in known}
        for newest in self._newest_passes():
            key = key_of(newest.record, newest.job)
            try:
                if (key, newest.run.event) not in followed and self.comparer.skips_any(newest.job):
                    yield from self._fall(key, newest)
            except NotCounted as why:
                self.comparer.note_uncounted(key.name, why)

    def _newest_passes(self) -> Iterator[JobResult]:
        """A run that skipped most of its jobs does not hide the run before it."""
        for event in sorted({run.event for run in self._results.runs}):
            seen = set()
            for run in self._of_event(event)[:_MOST_RUNS]:
                record = self._reader.record(run)
                for job in skips.green_jobs(record):
                    if key_of(record, job) not in seen:
                        seen.add(key_of(record, job))
                        yield JobResult(run, record, job, None)
                if all(key_of(record, job) in seen for job in record.newest_jobs()):
                    break

    def _fall(self, key: JobKey, newest: JobResult) -> Iterator[Assessed]:
        earlier = [run for run in self._of_event(newest.run.event) if run.id < newest.run.id]
        for baseline in self._baselines(key, newest, earlier):
            if self.comparer.has_fallen(baseline.run_job, newest.run_job):
                between = [run for run in earlier if run.id > baseline.run.id]
                good, bad = self._narrowed(key, baseline, newest, between)
                # Tests that are deleted in one commit, and a skip that is added in another, are no fall.
                if self.comparer.has_fallen(good.run_job, bad.run_job):
                    yield Assessed(_broken_job(key, good, bad, newest), [Change(good, bad)])
                    return

    def _baselines(self, key: JobKey, newest: JobResult, earlier: Sequence[Run]) -> list[JobResult]:
        """Return the last day's passes that a scan has counted, or else the one before that day."""
        start = newest.run.created - _LOOK_BACK
        of_the_day = [run for run in earlier if run.created >= start]
        remembered = self._results.passes(key, [run for run in of_the_day if self._reader.known(run)])
        counted = [result for result in remembered if result.job.is_counted]
        previous = next(self._results.passes(key, earlier[:_MOST_RUNS]), None)
        found = [previous, *counted]
        if all(result == previous for result in counted):
            # The runs before that day come newest first. Without any, the day's oldest stand in.
            oldest = earlier[len(of_the_day) :] or of_the_day[::-1]
            found.append(next(self._results.passes(key, oldest[:_MOST_RUNS]), None))
        return list({result.run.id: result for result in found if result}.values())

    def _narrowed(
        self, key: JobKey, good: JobResult, bad: JobResult, between: Sequence[Run]
    ) -> tuple[JobResult, JobResult]:
        """Halve the runs between two results, which come newest first, until none is left."""
        healthy = good.job.counts
        while between:
            middle = len(between) // 2
            result = next(self._results.passes(key, [between[middle]]), None)
            if not result:
                between = [*between[:middle], *between[middle + 1 :]]
            elif skips.is_fall(healthy, self.comparer.counts(result.job)):
                bad, between = result, between[middle + 1 :]
            else:
                good, between = result, between[:middle]
        return good, bad

    def _of_event(self, event: str) -> list[Run]:
        return [run for run in self._results.runs if run.event == event]


def _broken_job(key: JobKey, good: JobResult, bad: JobResult, newest: JobResult) -> BrokenJob:
    return BrokenJob(
        name=key.name,
        run=newest.run.id,
        id=newest.job.id,
        failures=[Failing(SKIPS, bad.run.id, _sentence(good.job.counts, newest.job.counts))],
        queue=key.queue,
        place=key.place,
        event=newest.run.event,
        healthy=[good.job.counts],
    )


def _sentence(before: Counts, now: Counts) -> str:
    return f"It is green, but {before.passed} tests passed before, and {now.passed} now; {now.were_skipped}."
