"""Reads a command's inputs from its flags and from the variables that its action sets."""

from collections.abc import Mapping, Sequence
from typing import Any

from steadyci.core import flags
from steadyci.core.clock import Clock
from steadyci.core.command import Command, Context, Input
from steadyci.core.errors import Failed, FaultList
from steadyci.core.report import Report
from steadyci.core.text import shorten

# These are not INPUT_*, which act sets in composite steps and GitHub does not. That would hide a missing
# mapping. See https://github.com/nektos/act/issues/2874.
INPUT_PREFIX = "STEADYCI_INPUT_"
DEFAULT_PREFIX = "STEADYCI_DEFAULT_"


def variable(declared: Input[Any], prefix: str = INPUT_PREFIX) -> str:
    return prefix + declared.name.upper().replace("-", "_")


def _raw(declared: Input[Any], flagged: Mapping[str, str | None], env: Mapping[str, str]) -> str:
    sources = (
        flagged.get(declared.name),
        env.get(variable(declared)),
        env.get(declared.secret),
        env.get(variable(declared, DEFAULT_PREFIX)),
    )
    return next((value for value in sources if value and value.strip()), "")


def read(
    command: Command, argv: Sequence[str], env: Mapping[str, str], clock: Clock, report: Report
) -> Context:
    """Check every input before anything is done, and report all the bad ones together."""
    own_env = {
        name: value for name, value in env.items() if not name.startswith((INPUT_PREFIX, DEFAULT_PREFIX))
    }
    for declared in command.inputs:
        if declared.secret:
            report.mask(_raw(declared, {}, env))
    flagged = flags.read(command, argv)
    values: dict[str, Any] = {}
    given = set()
    faults = FaultList()
    for declared in command.inputs:
        raw = _raw(declared, flagged, env)
        if raw.strip() not in ("", declared.default):
            given.add(declared.name)
        if declared.required and not raw:
            faults.add(Failed(f"Input {declared.name} is required. {declared.help}"))
            continue
        try:
            values[declared.name] = declared.parse(raw or declared.default)
        except ValueError as error:
            if declared.secret:
                shown = f"({declared.secret}) is not usable"
            else:
                shown = f"is {shorten(report.redact(raw), 80)!r}"
            faults.add(Failed(f"Input {declared.name} {shown}: {error}."))
    faults.raise_any()
    return Context(values, frozenset(given), own_env, clock, report)
