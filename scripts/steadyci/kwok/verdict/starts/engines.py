"""Finds the containers that run a known model server, and reads their settings."""

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from steadyci.kwok import facts
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.verdict.starts import commands, groups, templates
from steadyci.kwok.verdict.starts.commands import UNKNOWN, ShellCommands
from steadyci.kwok.verdict.starts.templates import PodTemplate
from steadyci.kwok.workloads.workload import Workload

# These programs leave nothing running when they end.
_PASSING = ("", "set", "export", "unset", "cd", "echo", "mkdir", "pip", "pip3", "sleep", "ldconfig", "ulimit")
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")


class Engine(NamedTuple):
    """data/engines.yaml explains the fields."""

    name: str
    programs: Sequence[str]
    flags: Mapping[str, Sequence[str]]
    host: str
    images: str = ""
    variables: Mapping[str, str] = {}
    argparse: bool = False
    port: int | None = None
    image_port: int | None = None
    other_ports: Sequence[int] = ()
    spread_copies: str = ""
    other_ranks: str = ""
    other_listeners: str = ""
    ray: bool = False
    dtypes: Mapping[str, str] = {}
    link: str = ""
    link_is_fatal: bool = False

    def is_own_image(self, container: Object) -> bool:
        return bool(self.images and re.search(self.images, str(container.get("image"))))

    def setting_of(self, flag: str) -> str:
        """Return the setting that a flag stands for, or nothing."""
        shortened = []
        for setting, names in self.flags.items():
            if flag in names:
                return setting
            if self.argparse and flag.startswith("--") and any(name.startswith(flag) for name in names):
                shortened.append(setting)
        return shortened[0] if len(shortened) == 1 else ""


class EngineFlag(NamedTuple):
    name: str
    value: str


class ModelServer(NamedTuple):
    """A container that runs an engine. `arguments` follow its program, and `earlier` commands run first."""

    engine: Engine
    template: PodTemplate
    container: Object
    script: ShellCommands
    arguments: Sequence[str]
    earlier: Sequence[Sequence[str]] = ()

    @property
    def title(self) -> str:
        return f"{self.engine.name} in {self.template.title}"

    @property
    def flags(self) -> list[EngineFlag]:
        found = []
        for word, following in zip(self.arguments, [*self.arguments[1:], ""], strict=False):
            name, equals, value = word.partition("=")
            if _FLAG.fullmatch(name):
                found.append(EngineFlag(name.replace("_", "-"), value if equals else following))
        return found

    @property
    def is_readable(self) -> bool:
        """No word of its command line may hide flags."""
        for previous, word in zip(["", *self.arguments], self.arguments, strict=False):
            name = word.partition("=")[0]
            is_odd_flag = name.lstrip().startswith("--") and not _FLAG.fullmatch(name)
            if is_odd_flag or (word.startswith(UNKNOWN) and not self._is_one_value(word, previous)):
                return False
        return True

    @property
    def runs_alone(self) -> bool:
        """Nothing that its container starts before it may still be running."""
        return all(posixpath.basename("".join(words[:1])) in _PASSING for words in self.earlier)

    def has_flag(self, pattern: str) -> bool:
        return bool(pattern) and any(re.fullmatch(pattern, flag.name) for flag in self.flags)

    def flag(self, setting: str) -> EngineFlag | None:
        """Return the flag that decides a setting, or else the variable that does."""
        given = [flag for flag in self.flags if self.engine.setting_of(flag.name) == setting]
        if given:
            return given[-1]
        variable = self.engine.variables.get(setting)
        if variable and (value := self.script.variables.get(variable)) is not None:
            return EngineFlag(variable, value)
        return None

    def text(self, setting: str, default: str = "") -> str | None:
        """Return None unless the setting is certain."""
        if not self.is_readable:
            return None
        if flag := self.flag(setting):
            return None if UNKNOWN in flag.value else flag.value
        if setting in self.engine.flags and self.flag("config"):
            return None
        return default

    def number(self, setting: str, default: int | None) -> int | None:
        """Return None unless the setting is certain."""
        text = self.text(setting, str(default))
        return int(text) if text and re.fullmatch(r"[0-9]{1,9}", text) else None

    def _is_one_value(self, word: str, previous: str) -> bool:
        """`word` is a variable that we cannot see into. Its name tells whether a first word is the model."""
        if re.search("ARG|FLAG|OPT|PARAM|[@*]", word.upper()):
            return False
        if not previous:
            return "MODEL" in word.upper()
        flag = previous.replace("_", "-")
        return bool(self.engine.setting_of(flag) or re.fullmatch(facts.load("engines")["takes-value"], flag))


@functools.cache
def known() -> list[Engine]:
    return [
        Engine(name, **{key.replace("-", "_"): value for key, value in fields.items()})
        for name, fields in facts.load("engines")["engines"].items()
    ]


def servers(workloads: Iterable[Workload]) -> Iterator[ModelServer]:
    for template in templates.of(workloads):
        for container in template.lasting_containers:
            if server := server_in(template, container):
                yield server


def server_in(template: PodTemplate, container: Object) -> ModelServer | None:
    if not template.keeps_commands:
        return None
    group = groups.of(template.workload.item)
    script = commands.read(container, group.variables if group else {})
    for engine in known():
        if not container.get("command"):
            if engine.is_own_image(container):
                return ModelServer(engine, template, container, script, script.commands[0])
            continue
        for index, words in enumerate(script.commands):
            arguments = _arguments(engine, words)
            if arguments is not None:
                return ModelServer(engine, template, container, script, arguments, script.commands[:index])
    return None


def _arguments(engine: Engine, words: Sequence[str]) -> Sequence[str] | None:
    """Return the words after the engine's program, or None if they start another."""
    if not words:
        return None
    started = [posixpath.basename(words[0]), *words[1:]]
    if re.fullmatch(r"python[0-9.]*", started[0]):
        started = started[2:] if started[1:2] == ["-u"] else started[1:]
    for program in map(str.split, engine.programs):
        if started[: len(program)] == program:
            return started[len(program) :]
    return None
