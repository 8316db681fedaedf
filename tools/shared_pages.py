"""The reference pages that are about more than one command: permissions, workflows and built-in hardware."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import yaml

from steadyci import commands
from steadyci.doctor import reusable
from steadyci.doctor.checks import permissions
from steadyci.kwok.pools import builtin, profile_nodes

_DATA = "../../scripts/steadyci/kwok/data"
_KEYS = {"none": "", "optional": "Read & Write, optional", "read": "Read", "write": "Read & Write"}


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(cells: Sequence[object]) -> str:
        return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |\n"

    return row(headers) + "|---" * len(headers) + "|\n" + "".join(map(row, rows))


def pages(root: Path) -> dict[str, str]:
    """Return each page's text by its name."""
    return {"permissions": _permissions(), "workflows": _workflows(root), "hardware": _hardware()}


def _permissions() -> str:
    declared, rows = {name: commands.load(name) for name in commands.names()}, []
    for command in (found for found in declared.values() if found.action != "none"):
        needed, key, checkout = command.needs
        listed = (
            f"`{need.scope}: {need.level}`" + (f" with `{need.when}`" if need.when else "") for need in needed
        )
        name = "The Brev action (`brev-run`)" if command.action == "root" else f"`{command.name}`"
        files = f"With `{checkout}`" if isinstance(checkout, str) else "Yes" if checkout else ""
        rows.append((name, ", ".join(listed), _KEYS[key], files))
    for name, workflow in reusable.workflows().items():
        levels = permissions.of_reusable_workflow(declared, name)
        called = ", ".join(f"`{scope}: {level}`" for scope, level in levels.items())
        secret = _KEYS["optional"] if "api-key" in reusable.declared(workflow, "secrets") else ""
        rows.append((f"The reusable workflow `{name}`", called, secret, "It makes its own"))
    return (
        "# What each action needs\n\n`steadyci doctor` checks a workflow against this table. A job that "
        "checks out code also needs `contents: read`. With `dry-run`, a permission to read is enough.\n\n"
    ) + table(("Action", "`permissions`", "Brev key", "Checkout"), rows)


def _workflows(root: Path) -> str:
    text = "# The reusable workflows\n"
    for name in reusable.workflows():
        # YAML 1.1 reads a bare `on` as true.
        call = yaml.safe_load((root / ".github/workflows" / name).read_bytes())[True]["workflow_call"]
        rows = [
            (
                f"`{key}`",
                "required" if entry.get("required") else _code(entry.get("default")),
                entry["description"],
            )
            for key, entry in call["inputs"].items()
        ]
        text += f"\n## {name}\n\nCall it as `uses: OWNER/steadyci/.github/workflows/{name}@v1`.\n\n"
        text += table(("Input", "Default", "Meaning"), rows)
        for part in ("outputs", "secrets"):
            listed = [(f"`{key}`", entry["description"]) for key, entry in call.get(part, {}).items()]
            text += "\n" + table((part[:-1].title(), "Meaning"), listed) if listed else ""
    return text


def _code(value: object) -> str:
    return "" if value is None else f"`{str(value).lower()}`"


def _hardware() -> str:
    return (
        "# The built-in profiles\n\n`hardware` takes a name or an instance type, as in `eks/h100` or "
        f"`eks/p5.48xlarge`. [The tables of machines]({_DATA}/machines) name the sources of the sizes, and "
        f"[a page beside them]({_DATA}/SOURCES.md) has the other sources and what is left out.\n\n"
    ) + table(("Name", "Instance type", "GPUs", "Arch", "vCPUs", "Memory"), _machines())


def _machines() -> Iterator[Sequence[object]]:
    for service in builtin.services():
        for name, machine in builtin.named(service).items():
            kind = profile_nodes.machine_type(machine)
            gpus = f"{kind.devices} x {kind.model.memory / 1024:.0f} GiB" if kind.model else "none"
            yield f"{service}/{name}", kind.name, gpus, kind.arch, kind.cores, f"{kind.memory // 1024}Gi"
