"""Node profiles, and the choice of the two that fit a service and an accelerator."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, FaultList, Unmapped
from steadyci.core.fields import Fields
from steadyci.core.text import did_you_mean, join_some
from steadyci.kwok import folders
from steadyci.kwok.pools import builtin
from steadyci.kwok.pools.builtin import BuiltinMachine

BUILTIN = "builtin"


class Profile(NamedTuple):
    """`accelerator` is empty for a system profile. `rank` is its folder's place in the list of folders.

    `source` is the user's file at `path`, or else one of our machines. No file lies at the path of those.
    """

    path: str
    rank: int
    service: str
    accelerator: str
    source: Fields | BuiltinMachine

    @property
    def is_builtin(self) -> bool:
        return isinstance(self.source, BuiltinMachine)

    @property
    def name(self) -> str:
        """Return the path relative to its profiles folder."""
        return "/".join(self.path.split(os.sep)[-2:])

    @property
    def instance_type(self) -> str:
        """Return it as it was written. It is checked when nodes are made."""
        if isinstance(self.source, BuiltinMachine):
            return self.source.type
        spec = self.source.data.get("spec")
        return str(spec.get("instanceType")) if isinstance(spec, dict) else ""

    def __str__(self) -> str:
        return f"{BUILTIN}:{self.name}" if self.is_builtin else self.name


class Match(NamedTuple):
    system: Profile
    gpu: Profile


def of_builtin(machine: BuiltinMachine, name: str, rank: int) -> Profile:
    path = os.path.join(f"{BUILTIN}:", machine.service, f"{name}.yaml")
    return Profile(path, rank, machine.service, "" if name == builtin.SYSTEM else name, machine)


def parse(file: Fields, service: str, rank: int) -> Profile:
    labels = labels_of(file)
    provider = labels.text("provider").lower()
    node_type = labels.text("nodeType").lower()
    accelerator = labels.text("accelerator").lower()
    if provider != service:
        said = f"is {provider!r}" if provider else "is missing"
        raise labels.fault("provider", f"{said}, but the folder is {service!r}. Make them the same.")
    if node_type not in ("system", "accelerated"):
        said = f"is {node_type!r}" if node_type else "is missing"
        raise labels.fault("nodeType", f"{said}. Set it to system or accelerated.")
    if node_type == "accelerated" and accelerator in ("", "any"):
        raise labels.fault("accelerator", "is unset in an accelerated profile. Name one, such as h100.")
    if node_type == "system" and accelerator not in ("", "any", "none"):
        raise labels.fault("accelerator", "is set in a system profile. Remove it, or correct nodeType.")
    return Profile(file.path, rank, service, accelerator if node_type == "accelerated" else "", file)


def labels_of(file: Fields) -> Fields:
    return file.section("metadata").section("labels")


def first(profiles: Iterable[Profile], accelerator: str) -> Profile | None:
    """Return the profile for one role, from the first folder that has one."""
    fitting = [profile for profile in profiles if profile.accelerator == accelerator]
    return min(fitting, key=lambda profile: profile.rank, default=None)


class Profiles:
    """The input `profiles`. Faults go to `faults`: raise those before trusting a `select`.

    `folders` has the rank of each of the user's folders. `builtin_rank` is None unless ours are listed.
    """

    def __init__(self, root: str, listed: Sequence[str], faults: FaultList) -> None:
        self.folders: dict[str, int] = {}
        self.builtin_rank = listed.index(BUILTIN) if BUILTIN in listed else None
        self._root = root
        self._faults = faults
        self._service_folders: dict[str, list[tuple[int, str]]] = {}
        self._loaded: dict[str, list[Profile]] = {}
        for rank, name in enumerate(listed):
            if name != BUILTIN:
                with faults.collect():
                    self._add_folder(os.path.normpath(os.path.join(root, name)), rank)

    @property
    def services(self) -> list[str]:
        ours = [] if self.builtin_rank is None else builtin.services()
        return sorted({*self._service_folders, *ours})

    def check_all(self) -> None:
        """Read the user's every folder, including those of services that no recipe names."""
        for service in self._service_folders:
            self.of(service)

    def all(self) -> list[Profile]:
        return [profile for service in self.services for profile in self.of(service)]

    def of(self, service: str) -> list[Profile]:
        if service not in self._loaded:
            found: list[Profile] = []
            for rank, folder in self._service_folders.get(service, []):
                with self._faults.collect():
                    found += self._read(folder, service, rank, found)
            if self.builtin_rank is not None:
                for name, machine in builtin.named(service).items():
                    found.append(of_builtin(machine, name, self.builtin_rank))
            self._loaded[service] = sorted(found, key=lambda profile: profile.rank)
        return self._loaded[service]

    def select(self, service: str, accelerator: str) -> Match:
        """Return the two profiles. Raise the faults found so far, or `Unmapped` with what to add."""
        found = self.of(service)
        self._faults.raise_any()
        system, gpu = first(found, ""), first(found, accelerator)
        if system and gpu:
            return Match(system, gpu)
        raise self.gap(service, accelerator)

    def _add_folder(self, folder: str, rank: int) -> None:
        self.folders[folder] = rank
        if not os.path.lexists(folder):
            fix = f"Check the inputs root and profiles, or set profiles to {BUILTIN}."
            raise Failed(f"There is no such folder of profiles. {fix}", file=folder)
        for entry in folders.entries(folder, self._root, self._faults):
            if entry.is_dir():
                self._service_folders.setdefault(entry.name.lower(), []).append((rank, entry.path))

    def _read(self, folder: str, service: str, rank: int, earlier: Sequence[Profile]) -> list[Profile]:
        """`earlier` may be of the same rank, since `eks` and `EKS` are one service."""
        found: list[Profile] = []
        listed = folders.entries(folder, self._root, self._faults)
        for path in folders.yaml_files(listed, self._faults).values():
            with self._faults.collect():
                file = folders.read(path)
                profile = parse(file, service, rank)
                _refuse_second(profile, file, [*earlier, *found])
                found.append(profile)
        return found

    def gap(self, service: str, accelerator: str) -> Unmapped:
        """Say which profiles to add for this hardware."""
        if roles := [profile.accelerator or "system" for profile in self.of(service)]:
            there = f"{service} has {join_some(dict.fromkeys(roles))}"
        else:
            there = f"there are profiles only for {join_some(n for n in self.services if n != service)}"
        folder = next(iter(self.folders), "kwok/profiles")
        to_add = []
        if not first(self.of(service), ""):
            to_add.append(f"{folder}/{service}/system.yaml (provider: {service}, nodeType: system)")
        if not first(self.of(service), accelerator):
            labels = f"provider: {service}, nodeType: accelerated, accelerator: {accelerator}"
            to_add.append(f"{folder}/{service}/{accelerator}.yaml ({labels})")
        hint = "" if service in self.services else did_you_mean(service, self.services)
        if self.builtin_rank is None and accelerator in builtin.named(service):
            hint = f" Or add {BUILTIN} to the input profiles: it has this hardware."
        said = f"No profiles for {accelerator} on {service}: {there}."
        return Unmapped(f"{said} Add {' and '.join(to_add)}.{hint}")


def _refuse_second(profile: Profile, file: Fields, others: Iterable[Profile]) -> None:
    for other in others:
        if (other.rank, other.accelerator) == (profile.rank, profile.accelerator):
            key = "accelerator" if profile.accelerator else "nodeType"
            role = profile.accelerator or "system"
            raise labels_of(file).fault(
                key, f"makes this a second {role} profile, beside {other.name}. Keep one."
            )
