"""The container that scripts run in: finds Docker on the machine, and words the script that starts it."""

import hashlib
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Unavailable
from steadyci.core.waiting import NotYet
from steadyci.remote.host import Host

PULL_FAILED, GPU_FAILED = 10, 12  # These are exit codes of container.sh.
_DOCKER_WAIT = 300  # A new machine may still be starting Docker.
_DOCKER_COMMANDS = ("docker", "sudo -n docker")


class Image(NamedTuple):
    """`options` go to `docker run`. `login` is `user:password` for the image's registry, or is empty."""

    reference: str
    options: tuple[str, ...]
    login: str

    @property
    def container_name(self) -> str:
        """Steps that ask for the same image and options share a container, as in a job on GitHub."""
        digest = hashlib.sha256(shlex.join([self.reference, *self.options]).encode(errors="replace"))
        return f"steadyci-{digest.hexdigest()[:12]}"

    @property
    def registry(self) -> str:
        first, slash, _ = self.reference.partition("/")
        return first if slash and re.search(r"[.:]|^localhost$", first) else "docker.io"


def parse_reference(text: str) -> str:
    reference = text.strip().removeprefix("docker://")
    if not re.fullmatch(r"(?:[A-Za-z0-9][A-Za-z0-9._:/@-]{0,499})?", reference) or "://" in reference:
        raise ValueError("expected an image such as nvcr.io/nvidia/pytorch:25.01-py3")
    return reference


def parse_options(text: str) -> tuple[str, ...]:
    words = tuple(shlex.split(text.replace("\\\n", " ")))
    if words and not words[0].startswith("-"):
        raise ValueError("expected options of `docker run`, such as --cap-add SYS_PTRACE")
    for word, following in zip(words, [*words[1:], ""], strict=False):
        option, assigns, value = word.partition("=")
        if option == "--name":
            raise ValueError("steadyci names the container itself, so leave out --name")
        if option == "--entrypoint" and not (value if assigns else following):
            raise ValueError("the image's entry point never runs, so leave out --entrypoint")
    return words


def parse_login(text: str) -> str:
    user, _, password = text.strip().partition(":")
    if text.strip() and not (user and password):
        raise ValueError("expected user:password")
    return text.strip()


def find_docker(host: Host, patience: float) -> str:
    """Return the command that reaches Docker's daemon."""
    started = Deadline(host.waiter.clock, _DOCKER_WAIT)

    def look() -> str:
        reply = host.reach(lambda: host.ssh.call("docker"), patience)
        if reply[:1] == ["ok"] and " ".join(reply[1:]) in _DOCKER_COMMANDS:
            return " ".join(reply[1:])
        message = f"Docker does not answer on {host.name} ({' '.join(reply[1:])})"
        if started.left:
            raise NotYet(Dependency.MACHINE, message, retry_after=host.poll_interval())
        raise Unavailable(Dependency.MACHINE, f"{message}.")

    return host.waiter.until(look, Deadline(host.waiter.clock, patience))


def start_script(image: Image, with_gpus: bool) -> str:
    gpu_options = "--gpus all" if with_gpus else ""
    arrays = f"gpus=({gpu_options})\noptions=({shlex.join(image.options)})\n"
    return arrays + Path(__file__).with_suffix(".sh").read_text(encoding="utf-8")


def start_variables(image: Image, docker: str, check_gpus: bool) -> dict[str, str]:
    """The password goes to `start_script` as a variable, which never reaches the disk."""
    user, _, password = image.login.partition(":")
    return {
        "docker_command": docker,
        "check_gpus": "1" if check_gpus else "",
        "image": image.reference,
        "name": image.container_name,
        "registry": image.registry,
        "registry_user": user,
        "registry_password": password,
    }
