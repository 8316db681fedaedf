"""The machines that we describe ourselves: the names in data/builtin.yaml, and any type of a table."""

from collections.abc import Mapping
from typing import NamedTuple

from steadyci.kwok import facts

SYSTEM = "system"


class BuiltinMachine(NamedTuple):
    """data/builtin.yaml explains the fields."""

    service: str
    type: str
    model: str = ""
    gpus: int = 0
    disk: int = 0
    pool: str = ""
    labels: Mapping[str, str] = {}


def services() -> list[str]:
    return list(facts.load("builtin"))


def named(service: str) -> dict[str, BuiltinMachine]:
    rows = facts.load("builtin").get(service, {})
    return {name: BuiltinMachine(service, **rows[name]) for name in sorted(rows)}
