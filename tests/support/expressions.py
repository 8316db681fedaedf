"""Evaluates the part of GitHub's expression language that our workflows use. Anything else is an error."""

import json
import re

_TOKEN = re.compile(r"\s*('(?:[^']|'')*'|\d+|&&|\|\||[=!]=|[>()!]|[A-Za-z_][\w.-]*)")
_WHOLE = re.compile(r"\$\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)
_PYTHON = {"&&": "and", "||": "or", "!": "not", "true": "True", "false": "False", "fromJSON": "fromJSON"}
_PYTHON["success"] = "success"  # The player ends a job at its first failed step.


class _Null(str):
    """What a missing property gives. It is empty, and no greater than any number."""

    def __gt__(self, other):
        return False


def evaluate(expression, contexts):
    def look_up(path):
        value = contexts[path.partition(".")[0]]
        for key in path.split(".")[1:]:
            value = value.get(key) if isinstance(value, dict) else None
        return _Null() if value is None else value

    tokens = _TOKEN.findall(expression)
    assert not _TOKEN.sub("", expression).strip(), f"Cannot evaluate {expression}"
    named = (f"look_up({each!r})" if each[0].isalpha() else each for each in tokens)
    source = " ".join(_PYTHON.get(token, other) for token, other in zip(tokens, named, strict=True))
    return eval(
        source, {"__builtins__": {}, "look_up": look_up, "fromJSON": json.loads, "success": lambda: True}
    )


def fill(value, contexts):
    """Replace each `${{ }}`. A value that is one expression keeps that expression's type."""
    if not isinstance(value, str):
        return value
    if whole := _WHOLE.fullmatch(value.strip()):
        return evaluate(whole[1], contexts)
    return _WHOLE.sub(lambda found: as_text(evaluate(found[1], contexts)), value)


def holds(condition, contexts):
    return condition is None or bool((fill if "${{" in condition else evaluate)(condition, contexts))


def as_text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)
