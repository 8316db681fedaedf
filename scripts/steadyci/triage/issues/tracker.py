"""Keeps one open issue for each subject, and never writes over what people wrote."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from steadyci.core.errors import Failed
from steadyci.core.report import Report
from steadyci.github import fences, marker
from steadyci.github.api import GitHubApi
from steadyci.github.issues import BODY_LIMIT, StateIssues
from steadyci.github.model import Issue

_PART = "status"
_FOOTER = "<sub>steadyci keeps this part up to date. What you write above or below it stays.</sub>"
_NO_ROOM = "There is no room left here for the details."


class IssueState(Protocol):
    subject: str
    is_over: bool


S = TypeVar("S", bound=IssueState)


@dataclass
class IssueFormat(Generic[S]):
    """`brief` leaves out of a state all that later scans can do without."""

    kind: str
    version: int
    state_type: type[S]
    brief: Callable[[S], S]


@dataclass
class Tracked(Generic[S]):
    issue: Issue
    state: S


@dataclass
class Wanted(Generic[S]):
    """What an issue should say. `news` is a comment, which is posted only once for each `news_id`."""

    state: S
    title: str
    text: str
    news: str = ""
    news_id: str = ""


class Tracker(Generic[S]):
    def __init__(self, api: GitHubApi, form: IssueFormat[S], identity: str, report: Report) -> None:
        self._form = form
        self._report = report
        self._open_issues = StateIssues(api, form.kind, identity)
        self._closed_issues = StateIssues(api, form.kind, identity, state="closed", newest_first=True)
        self._open: list[Tracked[S]] | None = None
        self._closed: list[Tracked[S]] | None = None
        self._damaged: set[int] = set()

    def open(self) -> list[Tracked[S]]:
        """One that we closed and a person reopened is theirs."""
        if self._open is None:
            self._open = [found for found in self._read(self._open_issues) if not found.state.is_over]
        return self._open

    def closed(self, subject: str) -> list[S]:
        """A person has closed those that are not over."""
        if self._closed is None:
            self._closed = self._read(self._closed_issues)
        return [found.state for found in self._closed if found.state.subject == subject]

    def keep(self, subject: str, decide: Callable[[S | None], Wanted[S] | None]) -> None:
        """`decide` gets the open issue's state. It is asked again if another scan or a person was quicker."""
        known = self._first(subject)
        wanted = decide(known.state if known else None)
        if wanted and (not known or self._body(known.issue.body, wanted) != known.issue.body):
            self._forget()
            latest = self._first(subject)
            if not latest or not known or latest.state != known.state:
                wanted = decide(latest.state if latest else None)
            if wanted and latest:
                self._update(latest, wanted)
            elif wanted:
                self._create(wanted)
        self._close_duplicates(subject)

    def _create(self, wanted: Wanted[S]) -> None:
        # A title is not Markdown, so only a zero-width space can stop a mention there.
        issue = self._open_issues.create(wanted.title.replace("@", "@\u200b"), self._body("", wanted))
        self._report.info(f"Opened {issue.url}.")
        self._open = None  # Another scan may have opened one in the same moment.
        if all(found.issue.number != issue.number for found in self.open()):
            self.open().append(Tracked(issue, wanted.state))

    def _update(self, known: Tracked[S], wanted: Wanted[S]) -> None:
        """The comment goes first, so that a scan which is killed leaves it to the next and never loses it."""
        issue, body = known.issue, self._body(known.issue.body, wanted)
        if wanted.news:
            self._comment_once(issue, wanted)
        if wanted.state.is_over:
            self._open_issues.update(issue, body=body, state="closed", state_reason="completed")
            self._report.info(f"Closed {issue.url}.")
            self.open().remove(known)
        elif body != issue.body:
            self._open_issues.update(issue, body=body)
            self._report.info(f"Updated {issue.url}.")
            known.state = wanted.state

    def _comment_once(self, issue: Issue, wanted: Wanted[S]) -> None:
        sign = f"<!-- steadyci-{self._form.kind}-news {wanted.news_id} -->"
        earlier = self._open_issues.comments(issue, since=0) if issue.comments else ()
        if not any(sign in comment.body and self._open_issues.is_own(comment.author) for comment in earlier):
            self._open_issues.comment(issue, f"{wanted.news}\n\n{sign}")

    def _close_duplicates(self, subject: str) -> None:
        """Without our label, a duplicate is not taken for an issue that a person closed."""
        for duplicate in self._about(subject)[1:]:
            labels = [label for label in duplicate.issue.labels if label.lower() != self._open_issues.label]
            self._open_issues.update(
                duplicate.issue, state="closed", state_reason="not_planned", labels=labels
            )
            self.open().remove(duplicate)

    def _body(self, old: str, wanted: Wanted[S]) -> str:
        """Where people have left no room, our part gives way."""
        theirs = marker.pattern(self._form.kind).sub("", old).rstrip()
        ours, brief = f"{wanted.text}\n\n{_FOOTER}", self._form.brief(wanted.state)
        for text, state in ((ours, wanted.state), (ours, brief)):
            if len(body := self._joined(theirs, text, state)) <= BODY_LIMIT:
                return body
        return self._joined(theirs, _NO_ROOM, brief)

    def _joined(self, theirs: str, ours: str, state: S) -> str:
        text = fences.replaced(theirs, _PART, ours) or f"{theirs}\n\n{fences.fenced(_PART, ours)}".lstrip(
            "\n"
        )
        return f"{text}\n\n{marker.dump(self._form.kind, self._form.version, state)}"

    def _about(self, subject: str) -> list[Tracked[S]]:
        return [found for found in self.open() if found.state.subject == subject]

    def _first(self, subject: str) -> Tracked[S] | None:
        return next(iter(self._about(subject)), None)

    def _forget(self) -> None:
        self._open = self._closed = None

    def _read(self, issues: StateIssues) -> list[Tracked[S]]:
        form, found = self._form, []
        for issue in issues.find():
            try:
                found.append(
                    Tracked(issue, marker.load(form.kind, form.version, form.state_type, issue.body))
                )
            except marker.UnreadableMarker as error:
                if issues is self._open_issues:
                    self._complain(issue, error)
        return found

    def _complain(self, issue: Issue, error: marker.UnreadableMarker) -> None:
        if isinstance(error, marker.NewerVersion):
            raise Failed(f"The hidden last line of {issue.url} {error}. Upgrade steadyci.")
        if issue.number not in self._damaged:
            self._damaged.add(issue.number)
            self._report.warning(
                f"The hidden last line of {issue.url} {error}, so that issue is no longer kept up to date. "
                "Copy the line back from its edit history, or close it."
            )
