"""Picks the command, and is the one place where errors become verdicts and exit codes."""

import gc
import io
import json
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from typing import BinaryIO, NoReturn

from steadyci import __version__, commands, overview
from steadyci.core import flags, inputs, outage, protocol, signals
from steadyci.core.clock import Clock
from steadyci.core.command import VERDICT_OUTPUTS, Command
from steadyci.core.errors import EXIT_CODES, Dependency, DiskFull, Failed, SteadyError, Unavailable
from steadyci.core.report import Report
from steadyci.core.text import one_line, shorten

_HELP = ("-h", "--help")


def run(argv: Sequence[str] | None = None) -> NoReturn:
    """This is the process's entry point. SIGTERM and SIGHUP unwind as SIGINT does, so that cleanup runs."""
    signals.interrupt_on_termination()
    arguments = sys.argv[1:] if argv is None else argv
    # Python sets a stream to None when the process was started with it closed.
    out, err = (stream.buffer if stream else io.BytesIO() for stream in (sys.stdout, sys.stderr))
    code = main(arguments, os.environ, Clock(), out, err)
    for stream in (out, err):
        try:
            stream.flush()
        except OSError:  # Python would meet the same error at exit, and exit with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # The last collection, at exit, would be a twentieth of a short run.
    sys.exit(code)


def main(argv: Sequence[str], env: Mapping[str, str], clock: Clock, out: BinaryIO, err: BinaryIO) -> int:
    """Run one command and return its exit code."""
    name, options = (argv[0], argv[1:]) if argv else ("--help", [])
    as_json = "--json" in flags.ours(argv)
    report = Report(env, err if as_json else out, err)
    report.declare(output.name for output in VERDICT_OUTPUTS)
    report.keep_visible(*EXIT_CODES)
    command, down = None, None
    try:
        if name == "--version" or name in _HELP:
            report.info(f"steadyci {__version__}" if name == "--version" else overview.text(report.width))
            return 0
        command = commands.load(name)
        if any(flag in _HELP for flag in flags.ours(options)):
            report.info(flags.help_text(command).rstrip())
            return 0
        report.declare(output.name for output in command.all_outputs)
        verdict, reason = "ok", command.run(inputs.read(command, options, env, clock, report))
        report.end_relay()
        report.info(f"ok: {reason}")
    except (Exception, KeyboardInterrupt) as caught:
        report.end_relay()
        error = _blamed(_expected(caught, env, report), command, env)
        _announce(error, report)
        verdict, reason = error.verdict, str(error)
        down = error.dependency if isinstance(error, Unavailable) else None
    _conclude(name, verdict, reason, down, report)
    if report.write_error:
        verdict = _after_write_error(verdict, _blamed(report.write_error, command, env), report)
    if as_json:
        Report({}, out, err).info(json.dumps(report.redact_value(report.outputs)))
    if verdict == "unmapped" and not (command and command.unmapped_exits_2):
        return EXIT_CODES["failed"]
    return EXIT_CODES[verdict]


def _expected(caught: BaseException, env: Mapping[str, str], report: Report) -> SteadyError:
    if isinstance(caught, SteadyError):
        return caught
    if isinstance(caught, KeyboardInterrupt):
        return Failed("Cancelled before it finished.")
    if env.get("RUNNER_DEBUG") == "1":
        report.info("".join(traceback.format_exception(caught)))
    if isinstance(caught, OSError):
        return Failed(f"The system refused an operation: {caught}. Check paths, permissions and disk space.")
    return Failed(
        f"steadyci has a bug: {type(caught).__name__}: {caught}. "
        "Run it again with RUNNER_DEBUG=1 and report the traceback."
    )


def _blamed(error: SteadyError, command: Command | None, env: Mapping[str, str]) -> SteadyError:
    if isinstance(error, DiskFull) and command and command.judges_runner:
        runner = f"The runner {env.get('RUNNER_NAME', '')}".strip()
        return Unavailable(Dependency.MACHINE, f"{runner} cannot be used, because its disk is full. {error}")
    return error


def _announce(error: SteadyError, report: Report) -> None:
    if isinstance(error, Unavailable):
        title, message = outage.annotation(
            Unavailable(error.dependency, report.redact(error.message), probe=error.probe)
        )
        report.annotate("error", message if report.on_runner else error.message, title=title)
    elif isinstance(error, Failed):
        for fault in error.faults:
            report.annotate("error", fault.message, title=fault.title, file=fault.file, line=fault.line)
        if len(error.faults) > 1:  # The runner shows only the first ten annotations.
            for fault in error.faults:
                report.summarize_failure(str(fault))
    else:
        report.annotate("error", error.message, title=f"steadyci {error.verdict}")


def _conclude(name: str, verdict: str, reason: str, down: Dependency | None, report: Report) -> None:
    reason = shorten(one_line(report.redact(reason)), protocol.MESSAGE_LIMIT)
    if verdict == "ok":
        report.summarize(reason)
    else:
        report.summarize_failure(reason)
    if down:
        reason = outage.tag_reason(reason, down)
    with report.deferring_write_errors():
        report.write_summary(f"{name}: {verdict}")
        if not report.write_error:
            report.output(verdict=verdict, reason=reason)


def _after_write_error(verdict: str, error: SteadyError, report: Report) -> str:
    """Return the verdict, since a result that nobody can read is not a success."""
    if error.verdict != verdict or not isinstance(error, Unavailable):  # Or the outage was announced before.
        _announce(error, report)
    with report.deferring_write_errors():
        report.output(verdict=error.verdict, reason=error.message)
    return error.verdict
