"""Runs Helm on many variants at once, within a bound on the number of runs and on their time."""

import contextlib
import errno
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from steadyci.core import processes
from steadyci.core.clock import Deadline
from steadyci.core.text import format_duration, one_line, shorten
from steadyci.kwok.charts.faults import Flaw, RenderFault
from steadyci.kwok.deploy.tools import Tools

_WORKERS = min(os.cpu_count() or 1, 8) + 1  # One more keeps every core busy while a run starts or ends.
# Each run is short and has one core, so it saves a quarter by collecting garbage only when memory is short.
_GO_SETTINGS = {"GOGC": "off", "GOMEMLIMIT": "400MiB", "GOMAXPROCS": "1"}
_LONGEST_RUN = 20.0  # In seconds.
_TEMPLATE = re.compile(r"[^\s/(\"]+/((?:charts|templates)/[^\s:\"]+)(?::(\d+))?")


class BoundReached(Exception):
    """Its message names the bound."""


class HelmOutput(NamedTuple):
    """`code` is None if it was stopped."""

    code: int | None
    output: str
    errors: str


class HelmRuns:
    """`seconds` is the time that each bound allows. `keep_alive` is called after each run."""

    def __init__(self, tools: Tools, seconds: float, keep_alive: Callable[[], None]) -> None:
        self._keep_alive = keep_alive
        self._seconds = seconds
        self._helm = tools.find("helm")
        self._clock = tools.runtime.clock
        self._stack = contextlib.ExitStack()
        self._env = self._stack.enter_context(processes.watched({**tools.runtime.env, **_GO_SETTINGS}))
        self.count = 0
        self.allow(0)

    def close(self) -> None:
        self._stack.close()

    def allow(self, runs: int) -> None:
        """Set the bound for what follows."""
        self._allowed = runs
        self._last = self.count + runs
        self._deadline = Deadline(self._clock, self._seconds)

    def run_all(self, commands: Sequence[Sequence[str]]) -> Iterator[HelmOutput]:
        """Yield each one's output in their order, and raise `BoundReached` in place of the first too many.

        Each call has workers of its own, so that a few runs need not wait for an earlier call's many.
        """
        within = commands[: self._last - self.count]
        self.count += len(within)
        pool = ThreadPoolExecutor(_WORKERS)
        self._stack.callback(pool.shutdown, cancel_futures=True)
        outputs = pool.map(self._run, within)
        pool.shutdown(wait=False)  # Its threads end with its last run.
        for output in outputs:
            self._keep_alive()
            if output is None:
                raise BoundReached(f"the input timeout, {format_duration(self._deadline.seconds)}")
            yield output
        if len(within) < len(commands):
            raise BoundReached(f"{self._allowed} runs of Helm")

    def _run(self, arguments: Sequence[str]) -> HelmOutput | None:
        """Return None once time is up."""
        limit = min(_LONGEST_RUN, self._deadline.left)
        if not limit:
            return None
        try:
            done = subprocess.run(
                [self._helm, *arguments],
                env=self._env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=limit,
            )
        except subprocess.TimeoutExpired:
            return HelmOutput(None, "", "") if limit == _LONGEST_RUN else None
        except OSError as error:
            if error.errno != errno.E2BIG:  # One of the chart's lists is too long for a flag.
                raise
            return HelmOutput(1, "", str(error))
        return HelmOutput(
            done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        )


def fault_in(failed: HelmOutput) -> RenderFault:
    """Read why `helm template` failed. The sentence may quote values."""
    if failed.code is None:
        return RenderFault(Flaw.ENDLESS, "", sentence=f"does not finish in {format_duration(_LONGEST_RUN)}")
    said = one_line(failed.errors.partition("Error: ")[2].partition("Use --debug flag")[0] or failed.errors)
    if "don't meet the specifications of the schema" in said:
        return RenderFault(Flaw.REFUSED_BY_SCHEMA, "values.schema.json", sentence="refuses the values")
    places = list(_TEMPLATE.finditer(said))
    template = places[0][1] if places else ""
    if said.startswith("execution error at") or not template.startswith("templates/"):
        return RenderFault(Flaw.REFUSED, template, said, "refuses the values")
    if said.startswith("YAML parse error"):
        if found := re.search(r"into Go struct field \.?(\S+) of type (\S+)", said):
            field = found[1].removeprefix("SimpleHead.")
            return RenderFault(Flaw.WRONG_TYPE, template, field, f"gives {field} a value of the wrong type")
        why = "a document is no object" if "cannot unmarshal" in said else said.rpartition("yaml: ")[2]
        why = re.sub(r"^line \d+: ", "", why)  # That is a line of the output, and not of the template.
        return RenderFault(Flaw.INVALID_YAML, template, sentence=f"gives invalid YAML ({shorten(why, 100)})")
    innermost = next((place for place in reversed(places) if place[2]), places[0])
    why = said[innermost.end() :].partition(" at ")[2] or said
    return RenderFault(
        Flaw.TEMPLATE_ERROR,
        template,
        sentence=f"fails in {innermost[0].partition('/')[2]}, at {shorten(why, 200)}",
    )
