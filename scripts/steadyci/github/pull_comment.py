"""Our one comment on a pull request. `triage` writes its first part, and the rescue its second."""

from collections.abc import Callable
from typing import NamedTuple

from steadyci.github import marker
from steadyci.github.api import GitHubApi
from steadyci.github.model import Comment, parse_comment

KIND = "comment"
VERSION = 1
_NEEDS = "pull-requests: write"
_BETWEEN = "\n\n<!-- steadyci-news -->\n\n"
_NO_NEWS = f'<!-- steadyci-{KIND} {{"version":{VERSION}}} -->'


class PullComment(NamedTuple):
    """`id` is 0 until there is one. `news` ends with the hidden line by which the comment is known."""

    number: int
    id: int = 0
    origins: str = ""
    news: str = _NO_NEWS


def find(api: GitHubApi, number: int, is_ours: Callable[[Comment], bool]) -> PullComment:
    """Anyone can paste our hidden line, so the author must be us too."""
    for page in api.pages(f"/issues/{number}/comments", _NEEDS, parse_comment):
        for comment in page.rows:
            if is_ours(comment) and marker.pattern(KIND).search(comment.body):
                origins, _, news = comment.body.replace("\r\n", "\n").rpartition(_BETWEEN)
                return PullComment(number, comment.id, origins, news)
    return PullComment(number)


def write(api: GitHubApi, comment: PullComment) -> None:
    body = {"body": _BETWEEN.join(filter(None, (comment.origins, comment.news)))}
    if comment.id:
        api.write("PATCH", f"/issues/comments/{comment.id}", _NEEDS, body)
    else:
        api.write("POST", f"/issues/{comment.number}/comments", _NEEDS, body)
