"""Our parts of an issue lie between hidden fences. The rest is people's, and is never changed."""

import re


def fenced(name: str, text: str) -> str:
    return f"<!-- steadyci:{name} -->\n\n{text}\n\n<!-- /steadyci:{name} -->"


def replaced(body: str, name: str, text: str) -> str | None:
    """Return the body with new text between one pair of fences, or None if it lacks that pair."""
    start, end = f"<!-- steadyci:{name} -->", f"<!-- /steadyci:{name} -->"
    # This takes the innermost pair, so that a fence which lost its partner never takes people's text.
    found = re.search(rf"(?ms)^{start}(?:(?!^{start}).)*?^{end}", body)
    if not found:
        return None
    return body[: found.start()] + fenced(name, text) + body[found.end() :]
