"""How a command is declared, and what it is handed when it runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from steadyci.core.clock import Clock
from steadyci.core.report import Report
from steadyci.core.runtime import Runtime

T = TypeVar("T")


class Input(Generic[T]):
    """One input. Its flag, its entry in action.yml and its documentation all come from here.

    `default` is text, parsed like any value. `secret` names the variable that stands in for the flag.
    `runner_default` is an expression for the value to use when nothing else gives one.
    `words` says whether its flag takes one word or several, or whether the words after `--` may stand for it.
    """

    def __init__(
        self,
        name: str,
        parse: Callable[[str], T],
        help: str,
        *,
        default: str = "",
        required: bool = False,
        secret: str = "",
        runner_default: str = "",
        words: Literal["one", "several", "command"] = "one",
    ) -> None:
        self.name = name
        self.parse = parse
        self.help = help
        self.default = default
        self.required = required
        self.secret = secret
        self.runner_default = runner_default
        self.words = words


class Output(NamedTuple):
    name: str
    help: str


VERDICT_OUTPUTS = (
    Output("verdict", "`ok`, `failed`, `unmapped` or `unavailable`."),
    Output("reason", "One line that explains the verdict."),
)


class Context:
    """The checked inputs and the outside world.

    `env` holds none of the variables that carried the inputs, so a nested steadyci does not inherit them.
    """

    def __init__(
        self,
        values: Mapping[str, Any],
        given: frozenset[str],
        env: Mapping[str, str],
        clock: Clock,
        report: Report,
    ) -> None:
        self._values = values
        self._given = given
        self.env = env
        self.clock = clock
        self.report = report
        self.runtime = Runtime(env, clock, report)

    def __getitem__(self, declared: Input[T]) -> T:
        value: T = self._values[declared.name]
        return value

    def with_values(self, values: Mapping[str, Any]) -> "Context":
        """Return a copy in which these inputs were given."""
        return Context(
            {**self._values, **values}, self._given | set(values), self.env, self.clock, self.report
        )

    def given(self, declared: Input[Any]) -> bool:
        """Return False for the default, which an action passes on as if its caller had set it."""
        return declared.name in self._given


class LastStep(NamedTuple):
    """A second command that the action runs, even after a cancel or a kill, if the expression `when` holds.

    `inputs` maps its inputs to expressions. Its `outputs` replace those of the first, where it sets them.
    """

    command: str
    when: str
    inputs: Mapping[str, str]
    outputs: Sequence[str]


class Permission(NamedTuple):
    """A permission of the job's token. With `when`, it is needed only if that input is set."""

    scope: str
    level: Literal["read", "write"]
    when: str = ""


class Needs(NamedTuple):
    """What a job must give a command. `doctor` and the permissions page are derived from it.

    `checkout` is true if the command always reads the repository's files, or names the input that makes it.
    Under `dry-run`, a permission to read is enough.
    """

    permissions: Sequence[Permission] = ()
    brev_key: Literal["none", "optional", "read", "write"] = "none"
    checkout: bool | str = False


class Command(NamedTuple):
    """`run` returns the reason for an `ok` verdict, and raises a `SteadyError` for any other.

    `checks` lists the parts of `run` that refuse inputs together, by raising `Failed`, with no side effect.
    `doctor` runs them on a workflow's steps. It skips one that reads an expression, so each reads few inputs.
    A command that `judges_runner` comes before the job's own work, so for it a full disk is an outage.
    """

    name: str
    summary: str
    inputs: Sequence[Input[Any]]
    outputs: Sequence[Output]
    run: Callable[[Context], str]
    action: Literal["own", "root", "none"] = "own"
    unmapped_exits_2: bool = False
    last_step: LastStep | None = None
    needs: Needs = Needs()
    checks: Sequence[Callable[[Context], object]] = ()
    judges_runner: bool = False

    @property
    def all_outputs(self) -> tuple[Output, ...]:
        return (*self.outputs, *VERDICT_OUTPUTS)
