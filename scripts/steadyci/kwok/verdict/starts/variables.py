"""Variables that nothing expands, and flags that nothing splits. Only a variable's name is ever quoted."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from steadyci.gate.finding import Finding
from steadyci.kwok.kube.objects import Object, mappings_in
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.verdict.starts import commands, engines, templates
from steadyci.kwok.verdict.starts.engines import ModelServer
from steadyci.kwok.verdict.starts.templates import PodTemplate
from steadyci.kwok.workloads.workload import Workload

_NUMBERS = ("tensor", "pipeline", "context", "copies", "local-copies", "nodes", "port")
# The kubelet, the Job controller, LeaderWorkerSet and the clouds' webhooks add variables with such names.
_ADDED = re.compile(r".*_SERVICE_(HOST|PORT.*)|.*_PORT_[0-9]+_.*|(KUBERNETES|JOB|LWS|TPU|AWS|AZURE|OTEL)_.*")


def shell_variables_without_shell(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Kubernetes expands only `$(NAME)`. A program may expand `$NAME` itself, but no engine does."""
    for template, container in templates.containers(workloads):
        if not template.keeps_commands or _may_run_shell(container):
            continue
        server = engines.server_in(template, container)
        for word in commands.written_words(container):
            found = commands.SHELL_VARIABLE.search(word)
            if found and len(word.split()) == 1:  # Several words are a script in some other language.
                yield from _unexpanded(found, template, container, server)


def _unexpanded(
    found: re.Match[str], template: PodTemplate, container: Object, server: ModelServer | None
) -> Iterator[Finding]:
    name = found[1] or found[2]
    said = f"{template.name_container(container)} gets the text {found[0]}, as no shell expands it"
    setting = _setting_given(server, found[0]) if server else ""
    if name not in _declared(container):
        if server and (setting or found.string == found[0]) and name.isupper():
            cure = f"Unless envsubst or the like fills it in first, define it in env and write $({name})."
            yield template.doubt("Variable", f"{said}. {cure}")
    elif server and setting in _NUMBERS:
        yield template.failure(
            "Variable", f"{said}, and {server.engine.name} needs a number. Write $({name})."
        )
    else:
        yield template.doubt("Variable", f"{said}. Unless its program does, write $({name}).")


def _may_run_shell(container: Object) -> bool:
    words = commands.written_words(container)
    return "-c" in words or any(posixpath.basename(word) in commands.SHELLS for word in words)


def _setting_given(server: ModelServer, text: str) -> str:
    """Return the setting whose value is this text, or nothing."""
    for flag in server.flags:
        if flag.value == text:
            return server.engine.setting_of(flag.name)
    return ""


def _declared(container: Object) -> list[object]:
    return [variable.get("name") for variable in mappings_in(container.get("env"))]


def undefined_references(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Kubernetes leaves `$(NAME)` as it is if it knows no such variable. A webhook may add one."""
    links = {
        f"{service['metadata']['name']}_PORT".upper().replace("-", "_") for service in setup.network.services
    }
    for template, container in templates.containers(workloads):
        if not template.is_whole or container.get("envFrom"):
            continue
        for name, place in _unresolved(container):
            if name.isupper() and name not in links and not _ADDED.fullmatch(name):
                said = (
                    f"{template.name_container(container)} has $({name}) in {place}, and nothing expands it."
                )
                yield template.doubt("Variable", f"{said} Define {name} in its env, before any use.")


def _unresolved(container: Object) -> Iterator[tuple[str, str]]:
    """Yield each name with where it is used. A variable's value sees only the variables before it."""
    defined: list[object] = []
    for variable in mappings_in(container.get("env")):
        for name in commands.REFERENCE.findall(str(variable.get("value"))):
            # A reference to itself is meant to extend the image's value, as of PATH, and seldom does harm.
            if name not in (*defined, variable.get("name")):
                yield name, f"the variable {variable.get('name')}"
        defined.append(variable.get("name"))
    for word in commands.written_words(container):
        for name in commands.REFERENCE.findall(word):
            if name not in defined:
                yield name, "its command line"


def unsplit_flags(workloads: Sequence[Workload], setup: CaseSetup) -> Iterator[Finding]:
    """Python's argparse takes `--port 80`, as one word, for a positional argument."""
    for server in engines.servers(workloads):
        if server.script.has_shell or not server.engine.argparse:
            continue
        for word in server.arguments:
            if found := re.match(r"(--[a-z][\w-]*)\s+\S", word):
                said = f"{server.title} gets {found[1]} and what follows it as one word, which is no flag."
                cure = "Make each word of the command line an item."
                yield server.template.doubt("Command", f"{said} {cure}")
