"""The lines with which GitHub's runner starts and ends the parts of a job.

The source is actions/runner, src/Runner.Worker: JobExtension.cs, ContainerOperationProvider.cs,
JobHookProvider.cs, ActionManager.cs and Handlers/.
"""

import re
from typing import NamedTuple

# Before its text, a line may have the job and the step that `gh run view --log` adds, and then the runner's
# time. A copy from the browser has the time in another form.
PREFIX = (
    r"(?:[^\t\n]*\t[^\t\n]*\t)?(?:\ufeff)?"
    r"(?:(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.\d+)?Z(?: |$)"
    r"|[A-Z][a-z]{2}, \d\d? [A-Z][a-z]{2} \d{4} [\d:]{8} GMT(?: |$))?"
)
_PREFIX = PREFIX.replace(r"\ufeff", "\ufeff").encode()
_LONGEST_PREFIX = 400
LONGEST_HEADER = 128 * 1024

ERROR, RUN, START_INNER, END_INNER = b"##[error]", b"##[group]Run ", b"##[start-action ", b"##[end-action "
# These phases have no header: the containers' start, hooks, post steps, the containers' end and completion.
HEADERLESS = (
    *(
        b"##[group]Checking docker version",
        b"##[group]Pull down action image",
        b"##[group]Build container for",
    ),
    *(b"A job started hook has been", b"A job completed hook has been", b"Post job cleanup."),
    *(b"Print service container logs: ", b"Stop and remove container: ", b"Remove container network: "),
    *(b"Evaluate and set job outputs", b"Evaluate and set environment url", b"Cleaning up orphan processes"),
)
# A script's output has no phases, so `retry` does not wait for these to be compiled.
# A pattern with a fixed start is many times quicker, so the others run only where they are needed.
MARKER = rb"##\[(?:group\]Run |error\]|start-action |end-action )"
_HEADERLESS_MARKER = b"|".join(map(re.escape, HEADERLESS))
ANY_MARKER = MARKER + b"|" + _HEADERLESS_MARKER
# After SIGINT or SIGTERM the runner goes on to say who sent it.
EXITED = rb"##\[error\]Process completed with exit code (?!130\b|143\b)"
CONCLUSION = rb"[^\n]*;conclusion=(\w+)"
_HEADERLESS_NAME = (
    r"Set up job|(?:Initialize|Stop) containers|Complete job|Post .*|(?:Pull|Build) \S+[/@:]\S+"
)
_GROUP = rb"##\[(?:end)?group\]"
_HEADER_FIELD = b"(?m)^" + _PREFIX + rb" *(?:shell: |(?:with|env):\r?$)"


class Marker(NamedTuple):
    """A line of the runner's own, from `start` to `end`. `time` is to the second, and may be empty."""

    kind: bytes
    start: int
    end: int
    time: str


def marker(found: re.Match[bytes]) -> Marker | None:
    """Return None if the words that were found stand in the middle of a line."""
    block = found.string
    start = block.rfind(b"\n", 0, found.start()) + 1
    if found.start() - start > _LONGEST_PREFIX:
        return None
    prefix = re.fullmatch(_PREFIX, block[start : found.start()])
    if not prefix:
        return None
    time = prefix[1] or b""
    return Marker(found[0], start, block.index(b"\n", found.end()) + 1, time.decode())


def has_header(name: str) -> bool:
    """Return whether the step of this name in the API's list starts with a header in the log."""
    return not re.fullmatch(_HEADERLESS_NAME, name)


def headerless(block: bytes) -> list[Marker]:
    return list(filter(None, map(marker, re.finditer(_HEADERLESS_MARKER, block))))


def is_header(block: bytes, run: Marker) -> bool | None:
    """Tell a step's header from a script's own group called "Run tests".

    A header names the step's shell, inputs or variables, or is empty. None means that the block ends first.
    """
    following = re.compile(_GROUP).search(block, run.end, run.end + LONGEST_HEADER)
    end = following.start() if following else run.end + LONGEST_HEADER
    if re.compile(_HEADER_FIELD).search(block, run.end, end):
        return True
    if following:
        return following[0] == b"##[endgroup]" and b"\n" not in block[run.end : end]
    return None if end > len(block) else False
