"""Reads what pip tells only its log file.

pip prints the same lines for an index that answers 503 as for a project that does not exist, so `retry` has
it keep a log. With a log, pip no longer prints the output of a build that failed, so that is read back too.
"""

import contextlib
import re

from steadyci.core import processes

VARIABLE = "PIP_LOG"
_MOST_BUILD_LINES = 200
_TIME = re.compile(r"^\d{4}-\d\d-\d\dT[\d:,]+ ", re.MULTILINE)


def unprinted(path: str, output_end: str) -> str:
    """Return the lines that explain the error with which pip ended `output_end`, if it did."""
    log = ""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        log = _TIME.sub("", processes.read_end(file))
    if re.search("See above for output|No available output", output_end):
        return _failed_build(log)
    missing = re.findall(r"No matching distribution found for ([\w.-]+)", output_end)
    return _failed_fetches(log, missing[-1]) if missing else ""


def _failed_fetches(log: str, project: str) -> str:
    name = re.escape(re.sub(r"[-_.]+", "-", project).lower())
    # An earlier pip in the same script may have looked for the project too.
    last_search = re.split(rf"(?i)location\(s\) to search for versions of {name}:", log)[-1]
    lines = re.findall(rf"(?m)^ *(Could not fetch URL \S+/{name}/?: .*)", last_search)
    # With several indexes, it is normal that some lack a project.
    return "".join(f"{line}\n" for line in [line for line in lines if ": 404 " not in line] or lines)


def _failed_build(log: str) -> str:
    starts = [found.start() for found in re.finditer(r"(?m)^ *Running command ", log)]
    ends = [
        found.start()
        for found in re.finditer(r"(?m)^ *(?:ERROR: .* exited with|error: subprocess-exited)", log)
    ]
    if not ends:
        return ""
    start = max((position for position in starts if position < ends[-1]), default=0)
    lines = log[start : ends[-1]].splitlines()[-_MOST_BUILD_LINES:]
    missing = re.findall(r"No matching distribution found for ([\w.-]+)", "\n".join(lines))
    return "".join(f"  {line}\n" for line in lines) + (_failed_fetches(log, missing[-1]) if missing else "")
