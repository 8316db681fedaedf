"""The public interface, and the ways in which it may not change.

`python tools/snapshot.py` records additions in tests/formats/interface.json. It refuses anything else.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "scripts"))

from steadyci import commands  # noqa: E402
from steadyci.core.errors import EXIT_CODES, Dependency  # noqa: E402

SNAPSHOT = ROOT / "tests/formats/interface.json"


def current() -> dict[str, Any]:
    """One entry for each fact that a user's workflow or script can rely on."""
    facts: dict[str, Any] = {f"exit-code {verdict}": code for verdict, code in EXIT_CODES.items()}
    facts |= {f"dependency {dependency.value}": True for dependency in Dependency}
    for name in commands.names():
        command = commands.load(name)
        facts[name] = {"action": command.action, "unmapped-exits-2": command.unmapped_exits_2}
        for declared in command.inputs:
            facts[f"{name} input {declared.name}"] = {
                "default": declared.default or declared.runner_default,
                "required": declared.required,
                "variable": declared.secret,
            }
        facts |= {f"{name} output {output.name}": True for output in command.all_outputs}
    for file in ("kwok.yml", "watch.yml"):
        call = yaml.safe_load((ROOT / ".github/workflows" / file).read_text())[True]["workflow_call"]
        facts[file] = True
        for name, given in call["inputs"].items():
            facts[f"{file} input {name}"] = {key: given.get(key) for key in ("type", "default", "required")}
        facts |= {f"{file} output {name}": True for name in call.get("outputs", {})}
        facts |= {f"{file} secret {name}": True for name in call.get("secrets", {})}
    return facts


def breaks(released: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    """An input that was required may become optional."""
    for fact, value in released.items():
        if fact not in now:
            yield f"{fact} was removed"
        elif now[fact] != value and not (
            isinstance(value, dict) and now[fact] == value | {"required": False}
        ):
            yield f"{fact} changed from {value} to {now[fact]}"
    for fact, value in now.items():
        if fact not in released and fact.split()[0] in released and " input " in fact and value["required"]:
            yield f"{fact} is new and required, which existing callers do not set"


if __name__ == "__main__":
    interface = current()
    if problems := list(breaks(json.loads(SNAPSHOT.read_text()), interface)):
        sys.exit("\n".join(problems))
    lines = (f"{json.dumps(fact)}: {json.dumps(value)}" for fact, value in interface.items())
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
