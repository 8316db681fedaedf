"""Finds Kubernetes' programs and Helm, or installs conda-forge's builds of them, pinned by checksum."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from steadyci.core import digests, files, pins, pip, processes, secrets
from steadyci.core.errors import Dependency, Failed, Transient
from steadyci.core.retry import Policy


class Package(NamedTuple):
    """`sha256` is the archive's, and `programs` gives each program's own."""

    spec: str
    extension: str
    sha256: str
    programs: Mapping[str, str]

    @property
    def file_name(self) -> str:
        return self.spec.replace("=", "-") + self.extension


PLATFORM = ("Linux", "x86_64")
PINNED = tuple(
    Package(f"{name}={pin['version']}={pin['build']}", pin["extension"], pin["sha256"], pin["programs"])
    for name, pin in pins.load()["conda-forge"].items()
)
_CONTROL_PLANE = [package for package in PINNED if package.programs.keys() & {"etcd", "kube-apiserver"}]
CHECKSUMS = {name: digest for package in _CONTROL_PLANE for name, digest in package.programs.items()}
BY_HAND = (
    f"micromamba create -y -p ~/kube -c conda-forge etcd kubernetes-server={pins.kubernetes_version()} "
    "&& PATH=~/kube/bin:$PATH"
)
RATTLER_LOCK = os.path.join(os.path.dirname(__file__), "rattler-requirements.txt")
_INSTALL_LIMIT = 600
_WRONG_CHECKSUM = 3  # `rattler_fetch.py` exits with this.
_CHECK_MIRROR = "and was thrown away. Check which mirror of conda-forge is configured."


def can_install() -> bool:
    system = os.uname()
    return (system.sysname, system.machine) == PLATFORM


def find(
    env: Mapping[str, str],
    policy: Policy,
    say: Callable[[str], None],
    names: Sequence[str] = tuple(CHECKSUMS),
) -> dict[str, str]:
    """Return each program's path. Those on PATH win, so that a user can choose the versions."""
    path = env.get("PATH", os.defpath)
    found = {name: os.path.abspath(there) for name in names if (there := shutil.which(name, path=path))}
    missing = [name for name in names if name not in found]
    if CHECKSUMS.keys() & missing:  # The control plane's programs must suit each other, so all are ours.
        found = {name: there for name, there in found.items() if name not in CHECKSUMS}
    packages = [package for package in PINNED if package.programs.keys() & (set(names) - found.keys())]
    ours = {name: _home(package, name, env) for package in packages for name in package.programs}
    absent = [
        package
        for package in packages
        if not all(os.access(ours[name], os.X_OK) for name in package.programs)
    ]
    if absent and not can_install():
        system = os.uname()
        fix = f"Set kubeconfig, or run: {BY_HAND}" if CHECKSUMS.keys() & missing else "Install it."
        raise Failed(
            f"PATH lacks {', '.join(missing)}, and no build is pinned for {system.sysname} on "
            f"{system.machine}. {fix}"
        )
    if absent:
        say(f"Installing {' and '.join(package.spec for package in absent)} from conda-forge.")
        policy.run(lambda: _install(absent, env))
    return found | ours


def _home(package: Package, name: str, env: Mapping[str, str]) -> str:
    return os.path.join(files.private_folder(env), f"program-{package.sha256[:16]}", name)


def _install(packages: Sequence[Package], env: Mapping[str, str]) -> None:
    with processes.scratch(env, files.make_private_folder(env)) as scratch:
        # Where there is a conda it does the download, because it may be set up for a mirror.
        if conda := _find_conda(env):
            # The programs are static, so their packages' dependencies are not needed.
            options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
            specs = [package.spec for package in packages]
            command = [conda, "create", *options, "--prefix", f"{scratch}/prefix", *specs]
        else:
            command = _rattler_command(packages, scratch, env)
        _download(command, conda or "py-rattler", os.path.join(scratch, "log"), env)
        unpacked = {
            os.path.join(scratch, "prefix" if conda else package.file_name, "bin", name): (package, name)
            for package in packages
            for name in package.programs
        }
        for source, (package, name) in unpacked.items():
            if (digest := _sha256(source)) != package.programs[name]:
                wrong = f"The downloaded {name} has the SHA-256 {digest}, not {package.programs[name]}"
                raise Failed(f"{wrong}, {_CHECK_MIRROR}")
        for source, (package, name) in unpacked.items():
            if os.path.islink(source):  # It leads into conda's own cache.
                source = shutil.copyfile(source, f"{source}.copy")
            os.chmod(source, 0o755)
            os.makedirs(os.path.dirname(_home(package, name, env)), exist_ok=True)
            os.replace(source, _home(package, name, env))


def _find_conda(env: Mapping[str, str]) -> str | None:
    if env.get("STEADYCI_CONDA_CHANNEL"):
        return None
    path = env.get("PATH", os.defpath)
    if env.get("CONDA"):  # GitHub's older Ubuntu images keep Miniconda here.
        path += os.pathsep + os.path.join(env["CONDA"], "bin")
    return next(filter(None, (shutil.which(n, path=path) for n in ("micromamba", "mamba", "conda"))), None)


def _rattler_command(packages: Sequence[Package], target: str, env: Mapping[str, str]) -> list[str]:
    library = os.path.join(files.private_folder(env), f"rattler-{_sha256(RATTLER_LOCK)[:16]}")
    if not os.path.isdir(library):
        pip.install(RATTLER_LOCK, library, env, "py-rattler", "put etcd, Kubernetes and Helm on PATH")
    script = os.path.join(os.path.dirname(__file__), "rattler_fetch.py")
    channel = env.get("STEADYCI_CONDA_CHANNEL", "").strip() or "conda-forge"
    pins = [f"linux-64/{package.file_name}={package.sha256}" for package in packages]
    return [sys.executable, "-I", script, library, channel, target, *pins]


def _download(command: Sequence[str], installer: str, log: str, env: Mapping[str, str]) -> None:
    with processes.running(command, env, log) as process:
        try:
            code = process.wait(_INSTALL_LIMIT)
        except subprocess.TimeoutExpired:
            raise Transient(Dependency.DOWNLOAD, "The control plane's download took too long") from None
    said = processes.log_tail(log, redact=secrets.hide_in)
    if code == _WRONG_CHECKSUM and installer == "py-rattler":
        raise Failed(f"The downloaded {said}, {_CHECK_MIRROR}")
    if code:
        raise Transient(Dependency.DOWNLOAD, f"{installer} could not install the control plane: {said}")


def _sha256(path: str) -> str:
    try:
        return digests.of_path(path)
    except OSError as error:
        raise files.unreadable(path, error) from None
