"""A command's flags and its help, through argparse."""

import argparse
import shlex
from collections.abc import Sequence
from typing import Any, NoReturn

from steadyci.core import parse
from steadyci.core.command import Command, Input
from steadyci.core.errors import Failed
from steadyci.core.text import did_you_mean


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Failed(f"{message}. See `{self.prog} --help`.")


class _Once(argparse.Action):
    """argparse would keep only the last, so `--chart a --chart b` would silently not test a."""

    def __call__(
        self, parser: argparse.ArgumentParser, found: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        if getattr(found, self.dest) is not None:
            parser.error(f"{flag} is given twice. Give it once")
        setattr(found, self.dest, value)


class _Lines(argparse.Action):
    """Each value becomes a line of the input, as it would be written in a workflow."""

    def __call__(
        self, parser: argparse.ArgumentParser, found: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        lines = value if isinstance(value, list) else [str(value)]
        if earlier := getattr(found, self.dest):
            lines = [earlier, *lines]
        setattr(found, self.dest, "\n".join(lines))


def _command_input(command: Command) -> str:
    return next((declared.name for declared in command.inputs if declared.words == "command"), "")


def ours(argv: Sequence[str]) -> Sequence[str]:
    """Return the words before `--`. Those after it are another program's."""
    return argv[: argv.index("--")] if "--" in argv else argv


def _parser(command: Command) -> _Parser:
    secrets = [f"{declared.secret}: {declared.help}" for declared in command.inputs if declared.secret]
    parser = _Parser(
        prog=f"steadyci {command.name}",
        usage="%(prog)s [options]" + (" [-- COMMAND...]" if _command_input(command) else ""),
        description=command.summary,
        epilog="Environment: " + " ".join(secrets) if secrets else None,
        allow_abbrev=False,
        add_help=False,
    )
    for declared in command.inputs:
        if not declared.secret:
            _add_flag(parser, declared)
    parser.add_argument("--json", action="store_true", help="Print all outputs as one JSON object.")
    parser.add_argument("-h", "--help", action="store_true", help="Show this help.")
    return parser


def _add_flag(parser: _Parser, declared: Input[Any]) -> None:
    explanation = declared.help
    if declared.required:
        explanation += " (required)"
    elif declared.default:
        explanation += f" (default: {declared.default})"
    shape: dict[str, Any] = {"metavar": "VALUE"}
    if declared.parse is parse.boolean:
        shape = {"nargs": "?", "const": "true", "metavar": "BOOL"}
    elif declared.words == "several":
        shape["nargs"] = "+"
    action = _Lines if isinstance(declared.parse, parse.OfList) else _Once
    parser.add_argument(
        f"--{declared.name}", dest=declared.name, action=action, help=explanation.replace("%", "%%"), **shape
    )


def help_text(command: Command) -> str:
    width = max(len(output.name) for output in command.all_outputs)
    outputs = "".join(f"  {output.name:{width}}  {output.help}\n" for output in command.all_outputs)
    return f"{_parser(command).format_help()}\noutputs:\n{outputs}"


def read(command: Command, argv: Sequence[str]) -> dict[str, str | None]:
    if "--" in argv and (script := _command_input(command)):
        argv = [*ours(argv), f"--{script}={shlex.join(argv[argv.index('--') + 1 :])}"]
    flags, unknown = _parser(command).parse_known_args(argv)
    if not unknown:
        return vars(flags)
    # The value is never repeated: it may be a secret that was put on the command line.
    name = unknown[0].partition("=")[0]
    see = f"See `steadyci {command.name} --help`."
    if not name.startswith("-"):
        raise Failed(f"A value has no flag before it; lists take commas, not spaces. {see}")
    for declared in command.inputs:
        if declared.secret and name == f"--{declared.name}":
            raise Failed(f"{name} is not a flag, as other processes could read it. Set {declared.secret}.")
    known = [f"--{declared.name}" for declared in command.inputs]
    raise Failed(f"Unknown flag {name}.{did_you_mean(name, known)} {see}")
