"""Decides the one required check from the needed jobs' results and the counted reports."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from steadyci.gate.finding import Finding
from steadyci.gate.pair import Pair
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
    """What one job, in one attempt, reported of one planned pair."""

    pair: Pair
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
    missing: list[Pair]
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
        verdict = str(outputs.get("verdict") or "")
        reason = str(outputs.get("reason") or "")
        jobs.append(NeededJob(name, entry["result"], verdict, reason))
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


def count_results(planned: Sequence[Pair], claims: Iterable[ReportedResult]) -> ResultCount:
    """A later attempt replaces an earlier one. Within an attempt, the worst result stands."""
    latest: dict[Pair, ReportedResult] = {}
    for claim in sorted(claims, key=lambda claim: (-claim.attempt, WORST_FIRST.index(claim.verdict))):
        latest.setdefault(claim.pair, claim)
    standing = latest.values()
    return ResultCount(
        passed=sum(pair in latest and latest[pair].verdict == "ok" for pair in planned),
        missing=[pair for pair in planned if pair not in latest],
        failed=[result for result in standing if result.verdict in ("failed", "unmapped")],
        unavailable=[result for result in standing if result.verdict == "unavailable"],
        doubted=[result for result in standing if result.verdict == "ok" and result.doubts],
    )


def only_outages(rulings: Sequence[JobVerdict], counted: ResultCount) -> bool:
    """Return whether each job that does not pass met an outage, or was skipped behind one."""
    if counted.missing or counted.failed:
        return False
    stopped = [ruling.job for ruling in rulings if not ruling.passes and ruling.job.result != "skipped"]
    if not stopped:
        return bool(counted.unavailable) and all(ruling.passes for ruling in rulings)
    reporters = {result.job for result in counted.unavailable}
    needed = {ruling.job.name for ruling in rulings}
    if len(stopped) == 1 and not reporters <= needed:  # Inside a called workflow, a job has another id.
        reporters.add(stopped[0].name)
    return all(_met_outage(job, reporters) for job in stopped)


def _met_outage(job: NeededJob, reporters: Collection[str]) -> bool:
    """`reporters` are the jobs whose result files tell of an outage."""
    if job.result == "cancelled":
        return False
    return job.verdict == "unavailable" or (job.name in reporters and job.verdict in ("", "ok"))
