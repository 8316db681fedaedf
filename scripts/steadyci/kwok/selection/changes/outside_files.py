"""What changed files outside the catalogue mean: a workflow may change any test, and a document none."""

import os
import re
from collections.abc import Mapping

from steadyci.core import files
from steadyci.kwok.selection.changes.change import Change

_DOCUMENT = re.compile(
    r"(?i).*\.(md|markdown|mdx|rst|adoc|pdf|png|jpe?g|gif|svg)"
    r"|(readme|license|notice|authors|owners|codeowners|changelog)(\.txt)?"
)
_WORKFLOW_FILE = re.compile(r"/(\.github/(?:workflows|actions)/.+\.ya?ml)$")
_USES_US = re.compile(rb"kwok[-_]classify|/actions/kwok-test@|/workflows/kwok\.yml")


def are_documents(change: Change) -> bool:
    """A change with no file at all may be a list that was cut short."""
    return bool(change.paths) and all(_DOCUMENT.fullmatch(os.path.basename(path)) for path in change.paths)


def calling_workflows(change: Change, env: Mapping[str, str]) -> list[str]:
    """Return the changed files that may set a test's inputs: the running workflow, and any that uses us."""
    running = env.get("GITHUB_WORKFLOW_REF", "")
    found = []
    for path, target in change.paths.items():
        if (name := _WORKFLOW_FILE.search(path)) and (f"/{name[1]}@" in running or _uses_us(target)):
            change.reached.add(target)
            found.append(name[1])
    return found


def _uses_us(path: str) -> bool:
    return os.path.isfile(path) and bool(_USES_US.search(files.read_bytes(path, files.MEGABYTE)))
