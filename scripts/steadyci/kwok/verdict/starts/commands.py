"""What a container runs, as far as that can be known: Kubernetes' `$(NAME)`, and plain shell scripts."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from steadyci.kwok.kube.objects import Object, as_list, mappings_in

# In a word or a value, this stands for text that we cannot know. The name of its variable may follow.
UNKNOWN = "\0"
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(r"\$\$|\$\(([A-Za-z_][\w.-]*)\)")  # Kubernetes reads `$$` as one `$`.
SHELL_VARIABLE = re.compile(rf"\$({NAME})|\$\{{({NAME})\}}")
SHELLS = ("sh", "bash", "dash", "ash", "zsh")

_TOKEN = re.compile(
    r"""(?P<blank>[ \t]+|\\\n|\#[^\n]*)
      | (?P<end>&&|;|\n)
      | (?P<word>(?:'[^']*'|"(?:[^"\\`]|\\.)*"|\\.|[^\s'"\\;&|<>()`])+)
      | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_ASSIGNED = re.compile(rf"\b({NAME})\+?=")
# After one of these, a script no longer runs line by line with the variables that we know.
_NOT_PLAIN = ("if", "for", "while", "until", "case", "function", "{", "source", ".", "eval", "read", "exit")


class Variables(NamedTuple):
    """A container's environment. With `has_more`, it has others that we cannot see."""

    values: Mapping[str, str]
    has_more: bool

    def get(self, name: str) -> str | None:
        return self.values.get(name, UNKNOWN if self.has_more else None)


class ShellCommands(NamedTuple):
    """The commands that a container runs in turn, each as its words."""

    commands: Sequence[Sequence[str]]
    variables: Variables
    has_shell: bool


def written_words(container: Object) -> list[str]:
    return [str(word) for word in as_list(container.get("command")) + as_list(container.get("args"))]


def read(container: Object, added: Mapping[str, str]) -> ShellCommands:
    """`added` are the variables that its operator gives it. A script that is not plain has no commands."""
    values = dict(added)
    for variable in mappings_in(container.get("env")):
        name = str(variable.get("name"))
        written = UNKNOWN + name if variable.get("valueFrom") else str(variable.get("value") or "")
        values[name] = _expanded(written, values)
    variables = Variables(values, bool(container.get("envFrom")))
    words = [_expanded(word, values) for word in written_words(container)]
    if container.get("command") and posixpath.basename(words[0] if words else "") in SHELLS:
        return _shell_script(words[1:], variables)
    return ShellCommands([words], variables, has_shell=False)


def _expanded(text: str, values: Mapping[str, str]) -> str:
    def value_of(found: re.Match[str]) -> str:
        name = found[1]
        return values.get(name, UNKNOWN + name) if name else "$"

    return REFERENCE.sub(value_of, text)


def _shell_script(arguments: Sequence[str], variables: Variables) -> ShellCommands:
    text = _script_text(arguments)
    values = {**variables.values, **dict.fromkeys(_ASSIGNED.findall(text), UNKNOWN)}
    for names in re.findall(r"\bunset ([^;&\n]*)", text):
        values |= dict.fromkeys(names.split(), UNKNOWN)
    return ShellCommands(_plain_commands(text, values), Variables(values, variables.has_more), has_shell=True)


def _script_text(arguments: Sequence[str]) -> str:
    """Return what follows the shell's `-c`, which may be one of several options."""
    has_script = False
    for argument in arguments:
        if not (re.fullmatch(r"--?[a-z]*", argument) or argument == "pipefail"):
            return argument if has_script else ""
        has_script |= bool(re.fullmatch(r"-[a-z]*c[a-z]*", argument))
    return ""


def _plain_commands(text: str, values: Mapping[str, str]) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    for token in _TOKEN.finditer(text):
        if token["other"]:
            return []
        if token["end"]:
            commands.append([])
        elif token["word"]:
            commands[-1].append(_shell_word(token["word"], values))
    if any(words and words[0] in _NOT_PLAIN for words in commands):
        return []
    return [_without_lead(words) for words in commands if words]


def _shell_word(written: str, values: Mapping[str, str]) -> str:
    def value_of(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        value = values.get(name, UNKNOWN)
        is_one_plain_word = re.fullmatch(r"[\w.,:/=@+-]+", value)
        return value if is_one_plain_word else UNKNOWN + name

    text = written.replace("\\\n", "")
    if "'" not in text and "\\" not in text:  # Either might keep the shell from expanding it.
        text = SHELL_VARIABLE.sub(value_of, text)
    try:
        word = "".join(shlex.split(text))
    except ValueError:
        return UNKNOWN
    return word.replace("$", UNKNOWN)


def _without_lead(words: list[str]) -> list[str]:
    """Leave out `exec`, and the variables that are set for this one command."""
    for index, word in enumerate(words):
        if word != "exec" and not _ASSIGNED.match(word):
            return words[index:]
    return []
