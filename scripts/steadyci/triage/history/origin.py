"""Decides whose failure a job's is, from its record and what other runs show. It is pure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.core.markdown import Link
from steadyci.core.text import join_some, shorten
from steadyci.triage.classify import rules
from steadyci.triage.classify.failed_job import Changed, Explanation, FailedJob, Failure, Words
from steadyci.triage.classify.rules import COMPILER, ERROR, EXCEPTION, LINT, OUTPUT, TEST
from steadyci.triage.history.sameness import KnownFailures, has_same_output

# A job with one of these origins is cleared: its change did not cause the failure.
OUTAGE, BASE, FLAKY, SHARED = CLEARED = "outage", "base", "flaky", "shared"
CHANGE, UNKNOWN = "change", "unknown"
_MOST_NAMED = 3


class Base(NamedTuple):
    """The same job on the base. `failed` is None if it passed, and `advice` is for a cleared job."""

    where: Words
    failed: FailedJob | None = None
    advice: Words = ()
    needs_update: bool = False  # The base has been fixed, and the branch that was tested lacks the fix.


class MissingBase(NamedTuple):
    """`reason` continues "because"."""

    reason: str


class FlakySighting(NamedTuple):
    """A trusted run with the same failure, which then passed on its commit, or came and went `by_turns`."""

    run: Link
    by_turns: bool = False


class Elsewhere(NamedTuple):
    """The other pull requests that failed in the same way. If `is_shared`, the first two are unrelated."""

    pulls: Sequence[Link] = ()
    is_shared: bool = False


def decide(job: FailedJob, base: Base | MissingBase, flakes: Mapping[str, FlakySighting]) -> Explanation:
    """`flakes` has the evidence for each flaky key."""
    if job.cause == rules.OUTAGE:
        return Explanation(OUTAGE, [f"Its log shows an outage of {job.dependency}."])
    if job.cause == rules.UNREAD:
        return Explanation(UNKNOWN, ["Its log could not be read."])
    on_base = KnownFailures(base.failed.failures if isinstance(base, Base) and base.failed else ())
    inherited = [failure for failure in job.failures if failure in on_base]
    others = [failure for failure in job.failures if failure not in on_base]
    flaky = [failure for failure in others if failure.key in flakes]
    new = [failure for failure in others if failure.key not in flakes]

    def origin(word: str, *why: str | Link) -> Explanation:
        return Explanation(word, why, new, inherited, flaky)

    is_repeated = isinstance(base, Base) and base.failed and has_same_output(job, base.failed)
    if not new and (is_repeated or (job.failures and not job.gap)):
        if flaky:
            what = "Everything that does not fail on the base too" if inherited else "Everything that failed"
            seen = flakes[flaky[0].key]
            how = "and passed by turns on the base" if seen.by_turns else "in the same way and then passed"
            return origin(FLAKY, f"{what} has lately failed {how}, as in ", seen.run, ".")
        assert isinstance(base, Base)
        update = "; update your branch, because a re-run would test the old base" if base.needs_update else ""
        found = origin(
            BASE, "Everything that fails here also fails in ", *base.where, *base.advice, f"{update}."
        )
        return found._replace(needs_update=base.needs_update)
    if isinstance(base, MissingBase):
        return origin(UNKNOWN, f"There is nothing to compare with, because {base.reason}.")
    if not base.failed and not (flaky and not new):
        return origin(CHANGE, "The same job passed in ", *base.where, ".")
    if not new:
        return origin(UNKNOWN, f"More may have failed than we can see, because {job.gap}.")
    both = on_base.both_messages(new)
    if base.failed and base.failed.gap:
        return origin(UNKNOWN, "The job also fails in ", *base.where, f", but there {base.failed.gap}.{both}")
    if all(map(on_base.may_be_chance, new)):
        return origin(UNKNOWN, "The same check fails in ", *base.where, f", but with other values.{both}")
    count = len(shown(new))
    what = "One failure here does" if count == 1 else f"{count} failures here do"
    return origin(CHANGE, f"{what} not happen in ", *base.where, f".{both}")


def with_elsewhere(job: FailedJob, found: Explanation, elsewhere: Elsewhere) -> Explanation:
    """Add what other pull requests show about all the new failures, even if it clears nothing."""
    if not elsewhere.pulls:
        return found
    named = _some_pulls(elsewhere.pulls)
    if job.gap or not elsewhere.is_shared:
        count = len(elsewhere.pulls)
        others = "one other pull request" if count == 1 else f"{count} other pull requests"
        remark = [f" It also failed on {others}, which is too little to rule out this change: ", *named, "."]
        return found._replace(why=[*found.why, *remark])
    what = "Everything else that failed" if found.inherited or found.flaky else "Everything that failed"
    why = [f"{_versions_lead(job)}{what} also failed within a day on unrelated changes: ", *named, "."]
    return found._replace(word=SHARED, why=why, new=(), shared=found.new)


def _some_pulls(pulls: Sequence[Link]) -> Words:
    first, *others = pulls[:_MOST_NAMED]
    words: list[str | Link] = [first]
    for pull in others:
        words += [", ", pull]
    if len(pulls) > _MOST_NAMED:
        words.append(f" and {len(pulls) - _MOST_NAMED} more")
    return words


def likeliest_first(changes: Sequence[Changed], failures: Sequence[Failure]) -> list[Changed]:
    """A version that the failure's own text names is the likeliest cause."""
    said = " ".join(failure.text for failure in failures).lower()
    return sorted(changes, key=lambda change: change.what.rpartition(" ")[2].lower() not in said)


def _versions_lead(job: FailedJob) -> str:
    if not job.changed:
        return ""
    changes = likeliest_first(job.changed, job.failures)
    moves = (
        f"{change.what} went from {shorten(change.before, 40)} to {shorten(change.after, 40)}"
        for change in changes
    )
    return f"Since this job last passed, {join_some(moves, _MOST_NAMED)}. "


def shown(failures: Sequence[Failure]) -> list[Failure]:
    """Return what a reader needs: each test and error once, and other lines only where nothing has a name."""
    best: dict[str, Failure] = {}
    for kinds in ([TEST, COMPILER, LINT], [EXCEPTION], [ERROR], [OUTPUT]):
        for failure in failures:
            known = best.get(failure.name or failure.key)
            if failure.kind in kinds and (not known or failure.line > known.line):  # A summary comes last.
                best[failure.name or failure.key] = failure
        if best:
            break
    return list(best.values())


def listed(found: Explanation) -> list[Failure]:
    """Return what failed, with the new things first."""
    new = shown(found.new)
    everything = shown([*found.new, *found.shared, *found.inherited, *found.flaky])
    return [*new, *(failure for failure in everything if failure not in new)]


def telling(found: Explanation) -> Sequence[Failure]:
    """Return the failures that give a job its origin."""
    return {BASE: found.inherited, FLAKY: found.flaky, SHARED: found.shared}.get(found.word, found.new)


def quote(failure: Failure) -> str:
    return failure.text or f"line {failure.line} of the log"


def first_new(found: Explanation) -> Failure | None:
    """Among failures that are cleared, the one that is not says most."""
    if found.word != CHANGE or not (found.inherited or found.flaky):
        return None
    return next((failure for failure in shown(found.new) if failure.text), None)


def as_text(words: Words) -> str:
    return "".join(map(str, words))
