"""The issues in which steadyci keeps its state, and whose word they are."""

from collections.abc import Iterator, Sequence
from typing import Any

from steadyci.core.errors import Failed, Refused, Unavailable
from steadyci.core.timestamps import format_timestamp
from steadyci.github import marker
from steadyci.github.api import GitHubApi
from steadyci.github.model import Comment, Issue, parse_comment, parse_issue

BODY_LIMIT = 65536
_MOST_OTHER_AUTHORS = 2  # Each costs a request to look up.


class StateIssues:
    """The issues labelled `steadyci-<kind>`.

    Anyone can open one, and a template may give it the label. But only its author and those who can write
    to the repository can edit it, so an issue is as trustworthy as its author.
    """

    def __init__(
        self, api: GitHubApi, kind: str, identity: str, *, state: str = "open", newest_first: bool = False
    ) -> None:
        self.api = api
        self.label = f"steadyci-{kind}"
        self.identity = identity
        self._marker = marker.pattern(kind)
        self._query = {"labels": self.label, "state": state, "direction": "desc" if newest_first else "asc"}
        self._writers: dict[str, bool] = {}

    def find(self) -> list[Issue]:
        """Return our own issues in their order, or else a maintainer's. All readers take the first."""
        query = {**self._query, "sort": "created"}
        page = self.api.page("/issues", "issues: read", self.api.issue_or_none, query)
        issues: list[Issue] = [issue for issue in page.rows if issue]
        if page.next and not any(self.is_own(issue.author) for issue in issues):
            query["creator"] = self.identity
            page = self.api.page("/issues", "issues: read", self.api.issue_or_none, query)
            issues += filter(None, page.rows)
        if own := [issue for issue in issues if self.is_own(issue.author)]:
            return own
        marked = [issue for issue in issues if issue.author and self._marker.search(issue.body)]
        for author in list(dict.fromkeys(issue.author for issue in marked))[:_MOST_OTHER_AUTHORS]:
            if self._can_write(author):
                return [issue for issue in marked if issue.author == author]
        return []

    def is_own(self, author: str) -> bool:
        return author.lower() == self.identity.lower()

    def create(self, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        fields = {"title": title, "body": body, "labels": [self.label, *labels]}
        try:
            issue = self.api.write("POST", "/issues", "issues: write", fields, self._parse)
        except Unavailable:
            if found := [issue for issue in self.find() if issue.title == title]:  # Only the reply was lost.
                return found[0]
            raise
        assert issue
        if self.label not in (label.lower() for label in issue.labels):
            problem = f"GitHub dropped its label {self.label}. Use a token that may push and write issues."
        elif not self.is_own(issue.author) and not self._can_write(issue.author):
            problem = f"its author is not trusted. Set the input identity to {issue.author} in every step."
        else:
            return issue
        self.update(issue, state="closed", state_reason="not_planned", labels=[])
        raise Failed(f"Opened {issue.url} and closed it again, because {problem}")

    def update(self, issue: Issue, **fields: object) -> None:
        self.api.write("PATCH", f"/issues/{issue.number}", "issues: write", fields)

    def comment(self, issue: Issue, body: str) -> Comment:
        path = f"/issues/{issue.number}/comments"
        comment = self.api.write("POST", path, "issues: write", {"body": body}, parse_comment)
        assert comment
        return comment

    def comments(self, issue: Issue, since: float) -> Iterator[Comment]:
        path = f"/issues/{issue.number}/comments"
        for page in self.api.pages(path, "issues: read", parse_comment, {"since": format_timestamp(since)}):
            yield from page.rows

    def _parse(self, row: Any) -> Issue:
        return parse_issue(row, self.api.web)

    def _can_write(self, login: str) -> bool:
        if login not in self._writers:
            path = f"/collaborators/{login}/permission"
            try:
                role = self.api.get(path, "contents: read", lambda row: str(row["permission"]))
            except Refused as error:
                if error.status != 404:
                    raise
                role = "none"
            self._writers[login] = role in ("admin", "write")
        return self._writers[login]
