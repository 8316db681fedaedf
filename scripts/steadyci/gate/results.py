"""The result file that each recipe and deployer leaves for the gate. It is a stored format."""

import contextlib
import glob
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from steadyci.core import files
from steadyci.core.errors import EXIT_CODES, Dependency, Failed
from steadyci.gate import file_header, plan
from steadyci.gate.finding import Finding
from steadyci.gate.pair import Pair

KIND = "steadyci-result"
VERSION = 1
_LONGEST_STEM = 250  # A file's name has at most 255 bytes.
WORST_FIRST = ("failed", "unmapped", "unavailable", "ok")


class Result(NamedTuple):
    """`dependency` names what was down, for the verdict `unavailable`."""

    pair: Pair
    verdict: str
    reason: str
    seconds: float = 0.0
    dependency: str = ""
    doubts: Sequence[Finding] = ()


class Filed(NamedTuple):
    result: Result
    attempt: int
    job: str


class Folder(NamedTuple):
    """`ignored` says why each foreign or stale file does not count; `broken` ones could not be read."""

    filed: list[Filed]
    ignored: list[str]
    broken: list[Failed]


def _path(folder: str, pair: Pair) -> str:
    return os.path.join(folder, file_stem(pair) + ".json")


def file_stem(pair: Pair) -> str:
    """Return a name that every file system and GitHub's artifacts accept, and that no other pair has."""
    stem = "@".join(quote(part, safe="", errors="replace") for part in pair)
    if len(stem) <= _LONGEST_STEM:
        return stem
    return f"{stem[: _LONGEST_STEM - 33]}-{hashlib.sha256(stem.encode()).hexdigest()[:32]}"


def forget(folder: str, pair: Pair, env: Mapping[str, str] | None = None) -> None:
    """Remove an earlier result, so that it cannot stand in for a test that is cut short.

    Given `env`, a failure or an outage from this same attempt stays.
    """
    if env is None or _rank_in_attempt(folder, pair, env) == WORST_FIRST.index("ok"):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(_path(folder, pair))


def _rank_in_attempt(folder: str, pair: Pair, env: Mapping[str, str]) -> int:
    """Return the place in `WORST_FIRST` of what an earlier step reported."""
    earlier = _read_if_of_this_attempt(_path(folder, pair), env)
    return WORST_FIRST.index(earlier.verdict if earlier else "ok")


def of_this_attempt(folder: str, env: Mapping[str, str]) -> list[Result]:
    """Return what the steps so far have left directly in the folder."""
    paths = sorted(glob.glob(os.path.join(glob.escape(folder), "*.json")))
    found = [_read_if_of_this_attempt(path, env) for path in paths]
    return [result for result in found if result]


def _read_if_of_this_attempt(path: str, env: Mapping[str, str]) -> Result | None:
    """In a terminal there are no attempts, and each command stands alone."""
    here = file_header.origin(env)
    if (here.run_id or env.get("GITHUB_ACTIONS") == "true") and os.path.isfile(path):
        with contextlib.suppress(Failed):
            document = files.read_json(path, 64 * files.MEGABYTE)
            if file_header.is_kind(document, KIND) and file_header.check(document, VERSION, path) == here:
                result, its_attempt, _ = _parse(document, path)
                if its_attempt == attempt(env):
                    return result
    return None


def attempt(env: Mapping[str, str]) -> int:
    number = env.get("GITHUB_RUN_ATTEMPT", "")
    return int(number) if re.fullmatch("[0-9]{1,9}", number) else 1


def write(folder: str, result: Result, env: Mapping[str, str]) -> None:
    """Write a pair's result, unless an earlier step of this attempt left a worse one."""
    if _rank_in_attempt(folder, result.pair, env) < WORST_FIRST.index(result.verdict):
        return
    document = {
        **file_header.header(KIND, VERSION, env),
        "attempt": attempt(env),
        "job": env.get("GITHUB_JOB", ""),
        **result.pair.as_json(),
        "verdict": result.verdict,
        "reason": result.reason,
        "seconds": round(float(result.seconds), 3),
        "dependency": result.dependency,
    }
    if result.doubts:
        document["doubts"] = [doubt.as_json() for doubt in result.doubts]
    files.write_json(_path(folder, result.pair), document)


def read_folder(folder: str, env: Mapping[str, str]) -> Folder:
    """Read every `.json` file at any depth, since each artifact unpacks into a folder of its own."""
    found, here = Folder([], [], []), file_header.origin(env)
    for path in _json_files(folder, found.broken):
        try:
            if not os.path.isfile(path):
                raise Failed("This is not a regular file. Remove it.", file=path)
            document = files.read_json(path, 64 * files.MEGABYTE)
            if not file_header.is_kind(document, KIND):
                if not file_header.is_kind(document, plan.KIND):
                    found.ignored.append(f"{path} (not a result)")
            elif (written := file_header.check(document, VERSION, path)) != here:
                found.ignored.append(f"{path} (from {written})")
            else:
                found.filed.append(_parse(document, path))
        except Failed as fault:
            found.broken.append(fault)
    return found


def _json_files(folder: str, faults: list[Failed]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # No leg reported, which the count will show.
            faults.append(files.unreadable(error.filename, error))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders.sort()
        yield from (os.path.join(parent, n) for n in sorted(names) if n.endswith(".json") and n[0] != ".")


def _parse(document: dict[str, object], path: str) -> Filed:
    verdict, reason, dependency, job = (
        file_header.field(document, name, str, path) for name in ("verdict", "reason", "dependency", "job")
    )
    if verdict not in EXIT_CODES:
        raise file_header.damaged("verdict", path)
    if verdict == "unavailable" and dependency not in [known.value for known in Dependency]:
        raise file_header.damaged("dependency", path)
    seconds = document.get("seconds")
    took = seconds if isinstance(seconds, (int, float)) else 0.0
    result = Result(
        plan.read_pair(document, path), verdict, reason, took, dependency, _doubts(document, path)
    )
    return Filed(result, file_header.field(document, "attempt", int, path), job)


def _doubts(document: dict[str, object], path: str) -> tuple[Finding, ...]:
    """A result without doubts has no such field."""
    if "doubts" not in document:
        return ()
    doubts = []
    for stored in file_header.field(document, "doubts", list, path):
        about = file_header.field(stored, "object", str, path)
        doubts.append(Finding.doubt(about, file_header.field(stored, "reason", str, path)))
    return tuple(doubts)
