"""Tells whether a request that failed went to the job's own server, whose fault is never an outage.

curl's "returned error: 500" names no host, so the evidence lies around it. In doubt the server is the job's.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from steadyci.triage.classify.rules import LogRules, Rule, compiled


class Surroundings(NamedTuple):
    """What is known beside a script's text and its output, on the machine where it ran.

    `called` holds the lines of the files that it runs. `has_server` looks for a server of the job's that
    is listening, which means reading every process.
    """

    called: Sequence[str] = ()
    has_server: Callable[[], bool] | None = None


class OwnServer:
    """`texts` are the lines of a step's output. Of a log, the `surroundings` are unknown."""

    def __init__(
        self, texts: Sequence[str], script: Sequence[str], rules: LogRules, surroundings: Surroundings | None
    ) -> None:
        self._texts = texts
        self._script = [*script, *(surroundings.called if surroundings else ())]
        self._is = rules.is_
        self._surroundings = surroundings

    def answered(self, rule: Rule, error: str, above: Sequence[str]) -> bool:
        """Return whether an error of a program such as curl, below these lines, may be the job's server's."""
        requests = [text for text in above if self._shows_request(text, rule)]
        for text in (error, *requests[-1:]):
            if self._is("local", text):
                return True
            if self._is("remote", text) or self._is("large-service", text):
                return False

        calls = [command for command in self._commands if compiled(rule.program).search(command)]
        if self._is("local", *calls):
            return True
        may_be_unseen = not calls or (self._surroundings is None and self._is("runs-a-file", *self._commands))
        if not may_be_unseen and all(self._is("remote", call) for call in calls):
            return False
        if may_be_unseen and self._is("server-bug", error):
            return True
        return self._is("local", *self._script, *above) or self.is_running

    @functools.cached_property
    def is_running(self) -> bool:
        """Whether the job is known to have started a server."""
        if self._is("serving", *self._texts):
            return True
        has_server = self._surroundings.has_server if self._surroundings else None
        return has_server is not None and has_server()

    def _shows_request(self, text: str, rule: Rule) -> bool:
        """A request shows in Wget's output, in a shell's trace, and in the step of an image's build."""
        if self._is("wget-request", text):
            return bool(compiled(rule.program).search("wget "))
        return bool(compiled(rule.program).search(text))

    @functools.cached_property
    def _commands(self) -> list[str]:
        """The script's lines, with those that a backslash continues joined, and without comments."""
        lines = "\n".join(self._script).replace("\\\n", " ").split("\n")
        return [line for line in lines if not line.lstrip().startswith("#")]
