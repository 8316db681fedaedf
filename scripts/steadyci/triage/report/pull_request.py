"""Says, for one pull request, what its author must fix and what is not theirs. It is pure."""

from collections.abc import Sequence

from steadyci.core import markdown
from steadyci.core.markdown import Link
from steadyci.core.report import Report
from steadyci.core.text import plural
from steadyci.github.model import Run
from steadyci.triage.classify.failed_job import FailedJob, Failure, Words
from steadyci.triage.history import origin
from steadyci.triage.history.survey_result import Fall, SurveyResult

LARGEST = 40_000  # A comment holds 65,536 characters, and the rescue's news needs room too.
_MOST_QUOTES = 5
_TITLES = {
    origin.CHANGE: "To fix in this change",
    origin.UNKNOWN: "Of unknown origin",
    origin.BASE: "Broken on the base too",
    origin.FLAKY: "Known to be flaky",
    origin.SHARED: "Failing on other pull requests too",
    origin.OUTAGE: "Outages",
}
_NEXT_STEPS = {
    origin.CHANGE: "Author: fix this, and push again.",
    origin.UNKNOWN: "Author: read the log, and take the failure for yours unless it shows otherwise.",
    origin.BASE: "Maintainers: fix the base. Author: update your branch after that.",
    origin.FLAKY: "Author: re-run the failed jobs, or ask a maintainer to. Maintainers: fix the flaky test.",
    origin.SHARED: "Maintainers: look for the common cause, such as a new release or a service that is down. "
    "Author: once the job passes elsewhere, re-run it, or update your branch if the fix was a commit.",
    origin.OUTAGE: "Author: there is nothing to fix in these. They can be re-run once the service is back.",
}
_FALLS_TITLE = "Green, but tests were skipped"
_AFTER_A_FALL = "Author: find out why before you merge. A build with no GPU support is a common cause."
_AFTER_A_FIX = "Author: update your branch, because the base has been fixed."


def headline(found: SurveyResult, sha: str) -> str:
    words = [job.origin.word for job in found.jobs]
    counts = {
        "to fix": words.count(origin.CHANGE),
        "of unknown origin": words.count(origin.UNKNOWN),
        "not caused by this change": sum(word in origin.CLEARED for word in words),
    }
    parts = [f"{plural(number, 'failed job')} {what}" for what, number in counts.items() if number]
    if found.falls:
        parts.insert(0, f"{plural(len(found.falls), 'green job')} skipped tests that pass on the base")
    text = f"At {sha[:7]}: {', '.join(parts) or _when_nothing_failed(found.newest_runs)}"
    if live := sum(not run.finished for run in found.newest_runs):
        text += f", with {plural(live, 'run')} still to finish"
    return text


def show_falls(falls: Sequence[Fall], report: Report) -> None:
    report.heading(_FALLS_TITLE)
    for fall in falls:
        report.info(f"{fall.job}\n  {origin.as_text(_fall_words(fall))}")
    report.add_summary(_falls_as_markdown(falls))
    report.paragraph(_AFTER_A_FALL)


def show(jobs: Sequence[FailedJob], report: Report) -> None:
    for word, section in _sections(jobs).items():
        report.heading(_TITLES[word])
        for job in section:
            report.info(_as_text(job))
            report.add_summary(_as_markdown(job))
        report.paragraph(_next_step(word, section))


def render(found: SurveyResult, sha: str) -> str:
    """What must be fixed comes first, so it is the rest that a comment has no room for."""
    parts = [f"### steadyci: {markdown.escape(headline(found, sha))}"]
    if found.falls:
        parts += [f"**{_FALLS_TITLE}**", _falls_as_markdown(found.falls), _AFTER_A_FALL]
    room, left_out = LARGEST - sum(map(len, parts)), 0
    for word, section in _sections(found.jobs).items():
        body = ""
        for text in map(_as_markdown, section):
            room -= len(text)
            if room > 0:
                body += text
            else:
                left_out += 1
        if body:
            parts += [_titled(word, section, body), _next_step(word, section)]
    remarks = found.remarks
    if left_out:
        remarks.insert(0, f"This comment has no room for {plural(left_out, 'more failed job')}.")
    if any(job.origin.word in origin.CLEARED for job in found.jobs):
        remarks.append("A failed job stays red until it passes, whatever its origin.")
    parts += [f"<sub>{markdown.escape(remark)}</sub>" for remark in remarks]
    return "\n\n".join(parts)


def _fall_words(fall: Fall) -> Words:
    here = f", and {fall.now.passed} here; {fall.now.were_skipped}."
    return [f"{fall.before.passed} tests passed on ", fall.base, here]


def _falls_as_markdown(falls: Sequence[Fall]) -> str:
    lines = [f"**{markdown.inline(fall.job)}**: {markdown.sentence(_fall_words(fall))}" for fall in falls]
    return "".join(f"- {line}\n" for line in _some(lines))


def _when_nothing_failed(runs: Sequence[Run]) -> str:
    if not runs:
        return "no run was found"
    if all(run.conclusion in ("success", "skipped") for run in runs):
        return "every run passed"
    return "no job has failed"


def _sections(jobs: Sequence[FailedJob]) -> dict[str, list[FailedJob]]:
    by_origin = {word: [job for job in jobs if job.origin.word == word] for word in _TITLES}
    return {word: section for word, section in by_origin.items() if section}


def _next_step(word: str, section: Sequence[FailedJob]) -> str:
    return _AFTER_A_FIX if all(job.origin.needs_update for job in section) else _NEXT_STEPS[word]


def _titled(word: str, section: Sequence[FailedJob], body: str) -> str:
    if word not in origin.CLEARED:
        return f"**{_TITLES[word]}**\n\n{body}"
    # The author has something to do if the base has been fixed.
    tag = "details open" if any(job.origin.needs_update for job in section) else "details"
    return f"<{tag}><summary>{_TITLES[word]} ({len(section)})</summary>\n\n{body}\n</details>"


def _as_text(job: FailedJob) -> str:
    link = _link(job)
    lines = [str(link) if link.url else link.text, f"  {origin.as_text(job.origin.why)}"]
    lines += [f"    {quote}" for quote in _main_quotes(job)]
    for label, quotes in _notes(job).items():
        lines += [f"    {label}: {quote}" for quote in quotes]
    return "\n".join(lines)


def _as_markdown(job: FailedJob) -> str:
    link = _link(job)
    name = markdown.inline(link if link.url else link.text)
    lines = [f"- **{name}**: {markdown.sentence(job.origin.why)}", *map(_bullet, _main_quotes(job))]
    for label, quotes in _notes(job).items():
        lines += ["", f"  <details><summary>{label}</summary>", ""]
        lines += [*map(_bullet, quotes), "", "  </details>"]
    return "".join(f"{line}\n" for line in [*lines, ""])


def _link(job: FailedJob) -> Link:
    name = f"{job.workflow} / {job.name}" if job.workflow else job.name
    return Link(name[:150], job.line_url)


def _main_quotes(job: FailedJob) -> list[str]:
    """Return the lines of the log that give the job its origin."""
    if quotes := _quotes(origin.telling(job.origin)):
        return quotes
    return [job.evidence] if job.evidence else []


def _notes(job: FailedJob) -> dict[str, list[str]]:
    """Return the lines that matter less, by their label."""
    found, notes = job.origin, {}
    if found.inherited and found.word != origin.BASE:
        notes["Also fails on the base"] = _quotes(found.inherited)
    if found.flaky and found.word != origin.FLAKY:
        notes["Known to be flaky"] = _quotes(found.flaky)
    if job.changed and found.word in (origin.CHANGE, origin.UNKNOWN, origin.SHARED):
        changes = [f"{change.what}: {change.before[:40]} to {change.after[:40]}" for change in job.changed]
        notes["Changed since it last passed"] = _some(changes)
    return notes


def _quotes(failures: Sequence[Failure]) -> list[str]:
    return _some([origin.quote(failure) for failure in origin.shown(failures)])


def _some(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_QUOTES:
        return lines
    return [*lines[:_MOST_QUOTES], f"... and {len(lines) - _MOST_QUOTES} more"]


def _bullet(quote: str) -> str:
    return f"  - <code>{markdown.escape(quote)}</code>"
