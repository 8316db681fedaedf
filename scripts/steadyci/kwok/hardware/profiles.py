"""Node profiles, and the choice of the two that fit a service and an accelerator."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from steadyci.core.errors import Failed, FaultList, Unmapped
from steadyci.core.fields import Fields
from steadyci.core.text import did_you_mean, join_some
from steadyci.kwok import folders

BUILTIN = "builtin"
BUILTIN_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), BUILTIN)


class Profile(NamedTuple):
    """`accelerator` is empty for a system profile. `rank` is its folder's place in the list of folders.

    One that comes from a cloud's table has no file and an empty `document`, and names its `instance_type`.
    """

    path: str
    rank: int
    service: str
    accelerator: str
    document: Fields
    instance_type: str = ""

    @property
    def is_builtin(self) -> bool:
        return folders.within(self.path, BUILTIN_FOLDER)

    @property
    def name(self) -> str:
        """Return the path relative to its profiles folder."""
        return "/".join(self.path.split(os.sep)[-2:])

    def __str__(self) -> str:
        return f"{BUILTIN}:{self.name}" if self.is_builtin else self.name


class Match(NamedTuple):
    system: Profile
    gpu: Profile


def parse(document: Fields, service: str, rank: int) -> Profile:
    labels = document.section("metadata").section("labels")
    provider, node_type, accelerator = (
        labels.text(k).lower() for k in ("provider", "nodeType", "accelerator")
    )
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
    return Profile(document.path, rank, service, accelerator if node_type == "accelerated" else "", document)


def first(profiles: Iterable[Profile], accelerator: str) -> Profile | None:
    """Return the profile for one role, from the first folder that has one."""
    fitting = (each for each in profiles if each.accelerator == accelerator)
    return min(fitting, key=lambda each: each.rank, default=None)


class Profiles:
    """A list of profile folders. Faults go to `faults`: raise those before trusting a `select`."""

    def __init__(self, root: str, listed: Sequence[str], faults: FaultList) -> None:
        self.folders = [
            BUILTIN_FOLDER if each == BUILTIN else os.path.normpath(os.path.join(root, each))
            for each in listed
        ]
        self._root = root
        self._faults = faults
        self._services: dict[str, list[tuple[int, str]]] = {}
        self._loaded: dict[str, list[Profile]] = {}
        for rank, folder in enumerate(self.folders):
            with faults.collect():
                if not os.path.lexists(folder):
                    fix = f"Check the inputs root and profiles, or set profiles to {BUILTIN}."
                    raise Failed(f"There is no such folder of profiles. {fix}", file=folder)
                for entry in folders.entries(folder, root, faults):
                    if entry.is_dir():
                        self._services.setdefault(entry.name.lower(), []).append((rank, entry.path))

    def check_all(self) -> None:
        """Read the user's every folder, including those of services that no recipe names."""
        for service, places in self._services.items():
            if any(self.folders[rank] != BUILTIN_FOLDER for rank, _ in places):
                self.of(service)

    def all(self) -> list[Profile]:
        return [profile for service in self._services for profile in self.of(service)]

    def of(self, service: str) -> list[Profile]:
        if service not in self._loaded:
            roles: dict[tuple[int, str], Profile] = {}
            for rank, folder in self._services.get(service, []):
                with self._faults.collect():
                    listed = folders.entries(folder, self._root, self._faults)
                    for path in folders.yaml_files(listed, self._faults).values():
                        with self._faults.collect():
                            _claim(roles, parse(folders.read(path), service, rank))
            self._loaded[service] = list(roles.values())
        return self._loaded[service]

    def select(self, service: str, accelerator: str) -> Match:
        """Return the two profiles. Raise the faults found so far, or `Unmapped` with what to add."""
        found = self.of(service)
        self._faults.raise_any()
        system, gpu = first(found, ""), first(found, accelerator)
        if system and gpu:
            return Match(system, gpu)
        raise Unmapped(self._gap(service, accelerator, system, gpu))

    def _gap(self, service: str, accelerator: str, system: Profile | None, gpu: Profile | None) -> str:
        found = self.of(service)
        have = [each.accelerator or "system" for each in found]
        on_disk = f"{service} has {join_some(dict.fromkeys(have))}"
        if not found:
            on_disk = f"there are profiles only for {join_some(sorted(set(self._services) - {service}))}"
        own = next((each for each in self.folders if each != BUILTIN_FOLDER), "kwok/profiles")
        add = [] if system else [f"{own}/{service}/system.yaml (provider: {service}, nodeType: system)"]
        if gpu is None:
            labels = f"provider: {service}, nodeType: accelerated, accelerator: {accelerator}"
            add.append(f"{own}/{service}/{accelerator}.yaml ({labels})")
        hint = "" if service in self._services else did_you_mean(service, self._services)
        if BUILTIN_FOLDER not in self.folders and os.path.isfile(
            f"{BUILTIN_FOLDER}/{service}/{accelerator}.yaml"
        ):
            hint = f" Or add {BUILTIN} to the input profiles: it has this hardware."
        return f"No profiles for {accelerator} on {service}: {on_disk}. Add {' and '.join(add)}.{hint}"


def _claim(roles: dict[tuple[int, str], Profile], profile: Profile) -> None:
    other = roles.setdefault((profile.rank, profile.accelerator), profile)
    if other is not profile:
        labels = profile.document.section("metadata").section("labels")
        raise labels.fault(
            "accelerator" if profile.accelerator else "nodeType",
            f"makes this a second {profile.accelerator or 'system'} profile, beside {other.name}. Keep one.",
        )
