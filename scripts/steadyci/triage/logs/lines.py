"""Turns a step's bytes into the lines that a person would see."""

import re
from typing import NamedTuple

from steadyci.triage.logs import phases

ERROR_MARK = "##[error]"  # The runner puts it before each error that a step reports.
MOST_LINES = 5000
_HEAD, _TAIL = 1100, 400  # What is kept of a long line, which bounds the work of every pattern.

# A terminal or a browser may have written the escape character as `^[`.
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78MD])|\^\[\[[0-9;]*[mK]"
)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff]")
_TRAVIS_MARK = re.compile(r"travis_(?:fold|time):[^\r\n]*")
# The runner's prefix, or the one that act adds.
_PREFIX = re.compile(r"\[[^\]]+/[^\]]+\] +\| |" + phases.PREFIX.removesuffix("?"))
_BUILDKIT_PREFIX = re.compile(r"#\d+ (?:\d+\.\d+(?: |$))?|\d+\.\d{1,3} ")
# torchrun, mpirun, Horovod, Ray and vLLM say which process printed a line.
_RANK_PREFIX = re.compile(
    r"(?:\[default\d+\]:|\[[\d,]+\]<std\w+>:|\[rank\d+\]: ?|\(\S+ pid=\d+[^)]*\)(?: |$))+"
)
# Maven can put the time, or the milliseconds since its start, before each line.
_MAVEN_PREFIX = re.compile(r"\[?\d[\d:.,T-]*\]? +(?:\[[\w-]+\] )?(?=\[(?:INFO|WARNING|ERROR|DEBUG)\])")
_TRAVIS_EXIT = r'" (?:failed and )?exited with \d'
_SHELL = r" *shell: .*\{0\}"
_HEADER_FIELD = r" *(?:shell: |with:$|env:$)"


class Line(NamedTuple):
    """`overwritten` text was followed by a carriage return, as each state of a progress bar is.

    `rank` is the label of the process that printed it. A line that `follows` only reports another's failure.
    """

    number: int
    text: str
    overwritten: bool = False
    rank: str = ""
    follows: bool = False


class StepOutput(NamedTuple):
    """What a step printed, and the runner's echo of its script. With `has_ranks`, several processes did."""

    lines: list[Line]
    script: list[str]
    has_ranks: bool = False


def decode(data: bytes | bytearray) -> str:
    return data.decode("utf-8-sig", errors="replace")


def is_text(data: bytes) -> bool:
    """Return whether rules can be trusted to read these bytes. A program's stray binary output is allowed."""
    text = decode(data)
    return 3 * (text.count("\0") + text.count("\ufffd")) <= len(text)


def read_output(data: bytes, first_line: int) -> StepOutput:
    text = _ESCAPE.sub("", decode(data)).replace("\xa0", " ")
    rows = _TRAVIS_MARK.sub("", _UNPRINTABLE.sub("", text)).split("\n")[:-1]
    lines = []
    for number, row in enumerate(rows, first_line):
        prefix = _PREFIX.match(row.rstrip("\r"))
        parts = [part for part in row[prefix.end() if prefix else 0 :].split("\r") if part.strip()]
        for index, part in enumerate(parts, 1):
            rank, own_text = _split_prefixes(part)
            if own_text or not rank:
                lines.append(Line(number, _shortened(own_text), index < len(parts), rank))
    lines = _without_travis_echo(lines)
    texts = [line.text for line in lines]
    header = _header_length(texts)
    old_bars = len(lines) - MOST_LINES  # A progress bar can have very many states, of which the last matter.
    kept = [
        line
        for index, line in enumerate(lines)
        if index >= header and not (line.overwritten and index < old_bars)
    ]
    return StepOutput(kept, texts[:header])


def _split_prefixes(text: str) -> tuple[str, str]:
    """Return a line's rank, and its text without what other programs have put before it."""
    if prefix := _BUILDKIT_PREFIX.match(text):
        text = text[prefix.end() :]
    if prefix := _RANK_PREFIX.match(text):
        return prefix[0].strip(), text[prefix.end() :].rstrip()
    if prefix := _MAVEN_PREFIX.match(text):
        text = text[prefix.end() :]
    return "", text.rstrip()


def _shortened(text: str) -> str:
    if len(text) <= _HEAD + _TAIL:
        return text
    # The words at the cut are dropped, because a part of a secret could not be recognised later.
    return f"{text[:_HEAD].rpartition(' ')[0]} ... {text[-_TAIL:].partition(' ')[2]}"


def _without_travis_echo(lines: list[Line]) -> list[Line]:
    """Travis CI repeats a failed command, however many lines it has, before its exit code."""
    starts = [index for index, line in enumerate(lines) if line.text.startswith('The command "')]
    if starts and re.search(_TRAVIS_EXIT, lines[-1].text):
        return [*lines[: starts[-1]], lines[-1]]
    return lines


def _header_length(texts: list[str]) -> int:
    """The runner starts a step with a header, in which it echoes the script and its variables."""
    if texts and texts[0].startswith("##[group]Run ") and "##[endgroup]" in texts:
        end = texts.index("##[endgroup]")
        # A script can open a group of its own whose title starts with "Run". That one has no such fields.
        has_fields = any(re.match(_HEADER_FIELD, text) for text in texts[:end])
        return end + 1 if end == 1 or has_fields else 0
    if texts and texts[0].startswith("Run "):  # Copied from GitHub's page, where the markers are hidden.
        return next((count for count, text in enumerate(texts, 1) if re.match(_SHELL, text)), 0)
    return 0
