"""Writes each command's action.yml, script and reference page from its declaration, and the shared pages.

Run `python tools/generate.py [COMMAND...]` after changing one. A test fails while they differ.
"""

import sys
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "scripts"), str(ROOT)]

from steadyci import commands  # noqa: E402
from steadyci.core import inputs  # noqa: E402
from steadyci.core.command import Command, Input  # noqa: E402
from steadyci.core.report import ONLY_OUTPUTS  # noqa: E402
from tools import shared_pages  # noqa: E402
from tools.shared_pages import table  # noqa: E402

NOTE = "Written by tools/generate.py from the command's declaration."

SCRIPT = '''\
#!/usr/bin/env python3
"""Runs `steadyci {name}` from a checkout."""

import os
import sys

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

from steadyci.launcher import launch

launch("{name}")
'''


def script_path(command: Command) -> str:
    return f"scripts/{command.name.replace('-', '_')}.py"


def expression(text: str) -> str:
    return "${{ " + text + " }}"


def input_help(each: Input[Any]) -> str:
    fallbacks = [f"the variable `{each.secret}`"] if each.secret else []
    fallbacks += [f"`{each.runner_default}`"] if each.runner_default else []
    return each.help + (f" Empty means {', then '.join(fallbacks)}." if fallbacks else "")


def step(command: Command, to_root: str) -> dict[str, Any]:
    env = {inputs.variable(declared): expression(f"inputs.{declared.name}") for declared in command.inputs}
    for declared in command.inputs:
        if declared.runner_default:
            env[inputs.variable(declared, inputs.DEFAULT_PREFIX)] = expression(declared.runner_default)
    # exec lets a cancel reach Python; -I keeps the workspace and PYTHONPATH from shadowing a module.
    root = f"$GITHUB_ACTION_PATH/{to_root}"
    run = f'source "{root}scripts/find_python.sh"; exec "$python" -I "{root}{script_path(command)}"'
    return {"id": "run", "name": command.name, "shell": "bash", "env": env, "run": run}


def steps(command: Command, to_root: str) -> list[dict[str, Any]]:
    if not command.last_step:
        return [step(command, to_root)]
    last = commands.load(command.last_step.command)
    declared = {declared.name: declared for declared in last.inputs}
    env = {inputs.variable(declared[name]): expression(to) for name, to in command.last_step.inputs.items()}
    env[ONLY_OUTPUTS] = ",".join(command.last_step.outputs)
    condition = {"if": f"always() && {command.last_step.when}"}
    return [step(command, to_root), condition | step(last, to_root) | {"id": "last", "env": env}]


def output_value(command: Command, name: str) -> str:
    replaced = command.last_step and name in command.last_step.outputs
    return expression((f"steps.last.outputs.{name} || " if replaced else "") + f"steps.run.outputs.{name}")


def action(command: Command) -> str:
    at_root = command.action == "root"
    declared = {
        "name": "steadyci" if at_root else f"steadyci {command.name}",
        "description": command.summary,
        "branding": {"icon": "anchor", "color": "green"},
        "inputs": {
            declared.name: {"description": input_help(declared), "required": declared.required}
            | ({"default": declared.default} if declared.default else {})
            for declared in command.inputs
        },
        "outputs": {
            output.name: {"description": output.help, "value": output_value(command, output.name)}
            for output in command.all_outputs
        },
        "runs": {"using": "composite", "steps": steps(command, "" if at_root else "../../")},
    }
    return f"# {NOTE}\n" + yaml.safe_dump(declared, sort_keys=False, width=1000)


def reference(command: Command) -> str:
    def default(each: Input[Any]) -> str:
        return "required" if each.required else f"`{each.default}`" if each.default else ""

    path = "" if command.action == "root" else f"/actions/{command.name}"
    uses = "" if command.action == "none" else f"`uses: OWNER/steadyci{path}@v1`, "
    return (
        f"<!-- {NOTE} -->\n# {command.name}\n\n{command.summary}\n\n"
        f"Run it as {uses}`python {script_path(command)}` or `steadyci {command.name}`. "
        "See [how inputs and outputs work](../commands.md).\n\n"
        + table(
            ("Input", "Default", "Meaning"),
            [(f"`{declared.name}`", default(declared), input_help(declared)) for declared in command.inputs],
        )
        + "\n"
        + table(("Output", "Meaning"), [(f"`{output.name}`", output.help) for output in command.all_outputs])
    )


def generated(command: Command) -> dict[str, str]:
    """Each file's path in the repository, and its text."""
    found = {
        script_path(command): SCRIPT.format(name=command.name),
        f"docs/reference/{command.name}.md": reference(command),
    }
    if command.action != "none":
        folder = "" if command.action == "root" else f"actions/{command.name}/"
        found[folder + "action.yml"] = action(command)
    return found


def shared() -> dict[str, str]:
    found = shared_pages.pages(ROOT)
    return {
        f"docs/reference/{name}.md": f"<!-- Written by tools/generate.py. -->\n{found[name]}"
        for name in found
    }


if __name__ == "__main__":
    written = shared()
    for name in sys.argv[1:] or commands.names():
        written |= generated(commands.load(name))
    for relative, text in written.items():
        target = ROOT / relative
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, encoding="utf-8")
        target.chmod(0o755 if target.suffix == ".py" else 0o644)
