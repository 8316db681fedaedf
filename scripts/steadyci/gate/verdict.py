"""Decides the one required check from the needed jobs' results and the counted reports."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.gate.results import WORST_FIRST

RESULTS = ("success", "failure", "cancelled", "skipped")
_SHAPE = 'expected toJSON(needs), or JSON such as {"build": {"result": "success"}}'
_NOT_OK = ("failed", "unmapped", "unavailable")


class NeededJob(NamedTuple):
    """`verdict` and `reason` are the job's outputs of those names, if it has them."""

    name: str
    result: str
    verdict: str
    reason: str


class ReportedResult(NamedTuple):
    """What one job, in one attempt, reported of one planned thing."""

    subject: tuple[str, str]
    verdict: str
    reason: str
    attempt: int
    job: str
    dependency: str
    doubts: Sequence[Finding]


class JobVerdict(NamedTuple):
    job: NeededJob
    passes: bool
    rule: str


class ResultCount(NamedTuple):
    passed: int
    missing: list[tuple[str, str]]
    failed: list[ReportedResult]
    unavailable: list[ReportedResult]
    doubted: Sequence[ReportedResult]


def parse_needs(text: str) -> list[NeededJob]:
    try:
        needs = json.loads(text.lstrip("\ufeff"), object_pairs_hook=_unique)
    except (json.JSONDecodeError, RecursionError):
        raise ValueError(_SHAPE) from None
    if not isinstance(needs, dict):
        raise ValueError(_SHAPE)
    if not needs:
        raise ValueError("it names no job, so nothing would be checked; list them under the gate job's needs")
    jobs = []
    for name, entry in needs.items():
        if not isinstance(entry, dict) or entry.get("result") not in RESULTS:
            raise ValueError(f"job {name!r} has no result of {', '.join(RESULTS)}; {_SHAPE}")
        outputs = entry["outputs"] if isinstance(entry.get("outputs"), dict) else {}
        jobs.append(
            NeededJob(name, entry["result"], *(str(outputs.get(key) or "") for key in ("verdict", "reason")))
        )
    return jobs


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice, so one result would hide another; keep one")
    return dict(pairs)


def judge_job(
    job: NeededJob, allowed_skips: Collection[str], allowed_failures: Collection[str]
) -> JobVerdict:
    if job.result == "success" and job.verdict not in _NOT_OK:
        return JobVerdict(job, True, "it succeeded")
    if job.result == "success":  # A step with continue-on-error hid it.
        tolerated = job.name in allowed_failures
        return JobVerdict(
            job, tolerated, "in allowed-failures" if tolerated else f"its verdict is {job.verdict}"
        )
    if job.result == "cancelled":
        return JobVerdict(job, False, "a cancelled job never passes")
    name, allowed = ("skips", allowed_skips) if job.result == "skipped" else ("failures", allowed_failures)
    passes = job.name in allowed
    return JobVerdict(job, passes, f"{'in' if passes else 'not in'} allowed-{name}")


def count_results(planned: Sequence[tuple[str, str]], claims: Iterable[ReportedResult]) -> ResultCount:
    """A later attempt replaces an earlier one. Within an attempt, the worst result stands."""
    latest: dict[tuple[str, str], ReportedResult] = {}
    for result in sorted(claims, key=lambda each: (-each.attempt, WORST_FIRST.index(each.verdict))):
        latest.setdefault(result.subject, result)
    return ResultCount(
        sum(subject in latest and latest[subject].verdict == "ok" for subject in planned),
        [subject for subject in planned if subject not in latest],
        [each for each in latest.values() if each.verdict in ("failed", "unmapped")],
        [each for each in latest.values() if each.verdict == "unavailable"],
        [each for each in latest.values() if each.verdict == "ok" and each.doubts],
    )


def only_outages(rulings: Sequence[JobVerdict], counted: ResultCount) -> bool:
    """Return whether each job that does not pass met an outage, or was skipped behind one."""
    jobs: Mapping[str, NeededJob] = {each.job.name: each.job for each in rulings}
    stopped = [each.job for each in rulings if not each.passes and each.job.result != "skipped"]
    reporters = {each.job for each in counted.unavailable}
    if len(stopped) == 1 and not reporters <= jobs.keys():  # Inside a called workflow, a job has another id.
        reporters.add(stopped[0].name)
    if counted.missing or counted.failed:
        return False
    if not stopped:
        return bool(counted.unavailable) and all(each.passes for each in rulings)
    return all(
        job.result != "cancelled"
        and (job.verdict == "unavailable" or (job.name in reporters and job.verdict in ("", "ok")))
        for job in stopped
    )
