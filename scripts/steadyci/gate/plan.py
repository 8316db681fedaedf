"""The plan file: the pairs that must each report a pass. It is a stored format."""

from collections.abc import Iterable, Mapping
from typing import Any

from steadyci.core import files
from steadyci.core.errors import Failed
from steadyci.gate import file_header
from steadyci.gate.pair import Pair

KIND = "steadyci-plan"
VERSION = 1


def write(path: str, pairs: Iterable[Pair], env: Mapping[str, str]) -> None:
    """A pair that is due in two tiers is listed once."""
    listed = [pair.as_json() for pair in dict.fromkeys(pairs)]
    files.write_json(path, {**file_header.header(KIND, VERSION, env), "pairs": listed})


def read(path: str, env: Mapping[str, str]) -> list[Pair]:
    """Return the pairs of a plan that this run wrote, in any of its attempts."""
    plan = files.read_json(path, 64 * files.MEGABYTE)
    if not file_header.is_kind(plan, KIND):
        raise Failed("This is not a plan. Point plan-file at the file that kwok-classify wrote.", file=path)
    written, here = file_header.check(plan, VERSION, path), file_header.origin(env)
    if written != here:
        raise Failed(f"This plan is from {written}, not {here}. Use the one from this run.", file=path)
    return list(
        dict.fromkeys(read_pair(entry, path) for entry in file_header.field(plan, "pairs", list, path))
    )


def read_pair(document: Any, path: str) -> Pair:
    return Pair(
        case=file_header.field(document, "recipe", str, path),
        deployer=file_header.field(document, "deployer", str, path),
    )
