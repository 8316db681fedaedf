"""The issue of a broken workflow, as people read it. It is pure."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from steadyci.core import markdown
from steadyci.core.markdown import Link
from steadyci.core.text import plural, shorten
from steadyci.github.pulls import Pull
from steadyci.triage.issues.breakage import Breakage, BrokenJob, Commit, Failing, Onset

_MOST_PULLS = 20


class IssueText(NamedTuple):
    """`web` is the repository's address, and `branch` its default one."""

    web: str
    branch: str

    def title(self, state: Breakage) -> str:
        what = "skips its tests" if all(job.healthy for job in state.jobs) else "is broken"
        return shorten(f"{state.subject} {what} on {self.branch}", 200)

    def body(self, state: Breakage, inheriting: Sequence[Pull]) -> str:
        where = markdown.escape(f"{state.subject} on {self.branch}")
        if state.is_over:
            parts = [f"**Fixed.** Every job of {where} that is listed below has passed.", "### What failed"]
        else:
            parts = [
                f"**{where} needs a fix.** This issue closes once every job below passes.",
                "### What fails",
            ]
        newest = max(state.onsets, default=0)
        parts.append("\n".join(line for job in state.jobs for line in self._job(job, job.failures, newest)))
        for since, onset in sorted(state.onsets.items(), reverse=True):
            heading = "Where it began" if since == newest else f"What fails since run {since}"
            if since == newest and len(state.onsets) > 1:
                heading = "Where the new failures began"
            parts += [f"### {heading}", *self._onset(since, onset)]
        if inheriting:
            parts += ["### Open pull requests that inherit it", self._pulls(inheriting)]
        return "\n\n".join(parts)

    def news(self, state: Breakage, new: Sequence[tuple[BrokenJob, Sequence[Failing]]]) -> str:
        lines = [line for job, failures in new for line in self._job(job, failures, newest=None)]
        since = max(failing.since for _, failures in new for failing in failures)
        began = self._onset(since, state.onsets[since]) if since in state.onsets else ()
        return "\n\n".join(["**Something new fails.**", "\n".join(lines), *began])

    def _job(self, job: BrokenJob, failures: Sequence[Failing], newest: int | None) -> Iterator[str]:
        """With `newest`, each failure says whether it began in that run."""
        url = f"{self._run_url(job.run)}/job/{job.id}" if job.id else self._run_url(job.run)
        yield f"- **{markdown.inline(Link(shorten(job.name, 150) or 'The run', url))}**"
        quoted = [failing for failing in failures if failing.text]
        for failing in quoted:
            text = markdown.escape(failing.text)
            age = "**New:** " if failing.since == newest else f"Since run {failing.since}: "
            yield f"  - {'' if newest is None else age}{text if job.healthy else f'<code>{text}</code>'}"
        if job.is_cut or len(quoted) < len(failures):
            yield "  - Its log has more."

    def _onset(self, since: int, onset: Onset) -> Iterator[str]:
        first_bad = f"First bad: {self._run(since, onset.bad_sha)}."
        if not onset.good:
            yield f"No good run was found. {first_bad}"
            return
        yield f"Last good: {self._run(onset.good, onset.good_sha)}. {first_bad}"
        if onset.good_sha == onset.bad_sha:
            yield "**No commit came between them,** so something outside the repository changed."
            yield from _versions(onset) or ["No changed version was found in their logs."]
            return
        count = plural(onset.commit_count, "commit") if onset.commit_count else "the commits"
        compare = Link(count, f"{self.web}/compare/{onset.good_sha}...{onset.bad_sha}")
        yield f"Between them: {markdown.inline(compare)}."
        if onset.commits:
            yield _bullets(map(self._commit, onset.commits), onset.commit_count)
        yield from _versions(onset)

    def _commit(self, commit: Commit) -> str:
        link = markdown.inline(Link(commit.sha[:7], f"{self.web}/commit/{commit.sha}"))
        pull = f" ({self._pull(commit.pull)})" if commit.pull else ""
        return f"{link} {markdown.escape(commit.title)}{pull}"

    def _pulls(self, pulls: Sequence[Pull]) -> str:
        lines = (f"{markdown.escape(pull.title)} ({self._pull(pull.number)})" for pull in pulls[:_MOST_PULLS])
        return _bullets(lines, len(pulls))

    def _pull(self, number: int) -> str:
        return markdown.inline(Link(f"pull request {number}", f"{self.web}/pull/{number}"))

    def _run(self, run_id: int, sha: str) -> str:
        return (
            f"{markdown.inline(Link(f'run {run_id}', self._run_url(run_id)))} of {markdown.escape(sha[:7])}"
        )

    def _run_url(self, run_id: int) -> str:
        return f"{self.web}/actions/runs/{run_id}"


def _versions(onset: Onset) -> list[str]:
    if not onset.changed:
        return []
    rows = [(change.what, change.before, change.after) for change in onset.changed]
    table = markdown.table(("Version that changed", "Last good", "First bad"), rows).strip()
    more = onset.changed_count - len(rows)
    return [table, f"{more} more changed."] if more > 0 else [table]


def _bullets(lines: Iterable[str], total: int) -> str:
    bullets = [f"- {line}" for line in lines]
    if total > len(bullets):
        bullets.append(f"- ... and {total - len(bullets)} more")
    return "\n".join(bullets)
