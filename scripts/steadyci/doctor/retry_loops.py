"""Finds the commands that a shell script repeats until they pass, and tells them from waiting for a state."""

import re
import textwrap
from collections.abc import Iterator

_LOOP_START = re.compile(r"(?:for|while|until)\b")
_LOOP_WORD = re.compile(r"(?:^|;|&&|\|\||[{(])\s*(do|done)(?![\w=./-])")
_COUNTED = re.compile(r"for\s+(\(\(|\w+\s+in\s+(\{?\d|\$\(seq\b|`seq\b))")
_SAYS_RETRY = re.compile(r"(?i)retr(y|ies)|attempt|\btries\b")
_SAYS_WAIT = re.compile(r"(?i)\bwait|\bready\b|\bpoll")
_LEAVE = r"(?:break|exit 0|return 0)\b"
# Each of these ends a loop when its group 1 passes.
_IN_HEAD = re.compile(r"(?:until|while\s+!)\s+(.+?)\s*(?:;\s*do\b|$)", re.MULTILINE)
_IN_BODY = (
    re.compile(
        rf"(?:^|;|\bdo\b)\s*if\s+([^\n]+?)\s*[;\n]\s*then\b(?:(?!\b(?:fi|else|elif)\b)[\s\S])*?\b{_LEAVE}",
        re.MULTILINE,
    ),
    re.compile(rf"(?:^|;|\bdo\b)\s*([^\n;]+?)\s*&&\s*(?:\w+=\S*\s*&&\s*|\{{[^}}]*?)?{_LEAVE}", re.MULTILINE),
)
_AGAIN = re.compile(r"(.+?)\s*\|\|\s*[({]?\s*(?:(?:echo|sleep)\b[^;&]*(?:;|&&)\s*)*\1(?:\s*[;)}|]|\s*$)")
# These ask about a state, and so a loop around one waits for something.
_QUESTION = re.compile(
    r"^(sudo |timeout \S+ )*(!|\[|\(\(|(test|true|grep|ls|nc|ping|pgrep|kill|read|echo|sleep|pg_isready)\b)"
    r"|\| *(grep|jq)\b|\b(kubectl|oc)\b.* (get|wait|rollout|cluster-info|exec|logs)\b"
    r"|\bdocker (info|inspect|ps|exec)\b|\b(localhost|127\.0\.0\.1|/dev/tcp|healthz?)\b"
    r"|\b(ping|status|describe)\b"
)
# These only count, tell or wait.
_BOOKKEEPING = re.compile(
    r"(?:(?:do|then|else|if|elif|while|until|!|[{(])\s*)*"
    r"(?:$|[\[(]|\w+=|[})]|(?:for|done|fi|echo|printf|sleep|break|continue|exit|return|test|true|let)\b|:$)"
)
_JOINT = "\0"  # It stands for a backslash and a line break, so that a command is one line.


def find(script: str) -> Iterator[tuple[int, str]]:
    """Yield each repeated command, after the number of lines before its loop."""
    lines = script.replace("\\\n", _JOINT).splitlines()
    lines = ["" if line.lstrip().startswith("#") else line for line in lines]
    offset = 0
    for number, line in enumerate(lines):
        if _LOOP_START.match(line.strip()):
            loop = _loop(lines[number:])
            command = _repeated(loop)
            command = "" if _does_more(loop, command) else command
        else:
            again = _AGAIN.match(line.strip()) if "||" in line and len(line) < 2000 else None
            command = again[1] if again else ""
        if command and not _QUESTION.search(command):
            first, *rest = command.split(_JOINT)
            later = textwrap.indent(textwrap.dedent("\n".join(rest)), "  ").splitlines()
            yield offset, "\\\n".join([first, *later])
        offset += 1 + line.count(_JOINT)


def _loop(lines: list[str]) -> str:
    """Return the loop that the first line starts, or nothing if it is not a shell's."""
    depth = 0
    for number, line in enumerate(lines):
        words = _LOOP_WORD.findall(line)
        depth += words.count("do") - words.count("done")
        if depth <= 0 and (words or number):
            return "\n".join(lines[: number + 1]).strip() if words else ""
    return ""


def _repeated(loop: str) -> str:
    says_retry = _SAYS_RETRY.search(loop)
    if _SAYS_WAIT.search(loop) and not re.search(r"(?i)retrying", loop):
        return ""
    if (head := _IN_HEAD.match(loop)) and not _QUESTION.search(head[1]):
        return head[1] if says_retry else ""
    if _COUNTED.match(loop) or (says_retry and re.match(r"(while|until)\s+(true|:|\[|\(\(|test)", loop)):
        body = re.split(r"\bdo\b", loop, maxsplit=1)[-1]
        for pattern in _IN_BODY:
            for command in pattern.findall(body):
                if not _QUESTION.search(command):
                    return str(command)
    return ""


def _does_more(loop: str, command: str) -> bool:
    """A loop that also fixes or checks something between tries is more than a retry of its command."""
    rest = re.sub(r"\(\(.*?\)\)|\"[^\"]*\"|'[^']*'", "", loop.replace(command, "", 1))
    return not all(_BOOKKEEPING.match(part.strip()) for part in re.split(r"[;\n]|&&|\|\|", rest))
