"""The input `hardware`: names such as `eks/h100` or `eks/p5.48xlarge`, and patterns such as `gke/*`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

from steadyci.core.errors import Failed, FaultList
from steadyci.core.text import did_you_mean
from steadyci.kwok.pools import catalog
from steadyci.kwok.pools.builtin import BuiltinMachine
from steadyci.kwok.pools.profiles import BUILTIN, Match, Profile, Profiles, first, labels_of, of_builtin
from steadyci.kwok.selection.catalogue import CatalogueSettings, Hardware, checked_root


def select(patterns: Sequence[str], settings: CatalogueSettings) -> dict[str, Hardware]:
    """Return the hardware that the patterns match, by name and in their order."""
    faults = FaultList()
    library = Profiles(checked_root(settings), _folders(settings), faults)
    profiles = [profile for profile in library.all() if profile.accelerator]
    profiles.sort(key=lambda profile: (profile.service, profile.accelerator))
    faults.raise_any()
    by_name = _first_by(profiles, lambda profile: profile.accelerator)
    by_type = _first_by(profiles, lambda profile: profile.instance_type.lower())
    found: dict[str, Profile] = {}
    for pattern in patterns:
        matches = _matching(by_name, pattern) or _matching(by_type, pattern) or _from_tables(pattern)
        if not matches:
            hint = did_you_mean(pattern, [*by_name, *by_type, *(f"{name}/*" for name in library.services)])
            said = f"Input hardware names {pattern!r}, which matches nothing.{hint}"
            faults.add(Failed(f"{said} Use: {', '.join(by_name)}.{_about_type(pattern)}"))
        found |= matches
    faults.raise_any()
    return {name: _hardware(profile, library) for name, profile in found.items()}


def _from_tables(pattern: str) -> dict[str, Profile]:
    """Return the accelerated types that match. Profiles come first, so a pattern of theirs gains none."""
    found = {}
    for service in catalog.SERVICES:
        if "/" in pattern and not fnmatchcase(service, pattern.partition("/")[0]):
            continue
        for name, kind in catalog.types(service).items():
            if kind.model and fnmatchcase(f"{service}/{name}", pattern):
                found[f"{service}/{name}"] = of_builtin(BuiltinMachine(service, kind.name), name, rank=0)
    return found


def _about_type(pattern: str) -> str:
    service, _, name = pattern.partition("/")
    if "autopilot" in pattern:
        return f" {catalog.AUTOPILOT}"
    if service not in catalog.SERVICES or not re.fullmatch(r"[-\w.]+", name):
        return ""
    if name in catalog.types(service):
        return (
            f" {name} has no accelerator. A pool of it, or one with GPUs attached, needs the input cluster."
        )
    near = catalog.nearest_types(service, name, accelerated=True)
    return f" Or name any accelerated type.{near} If yours is right, {catalog.how_to_state(service, name)}"


def _first_by(profiles: Sequence[Profile], word: Callable[[Profile], str]) -> dict[str, Profile]:
    """Return the profiles by name. Of two with one name, that of the earlier folder counts."""
    found: dict[str, Profile] = {}
    for profile in profiles:
        name = f"{profile.service}/{word(profile)}"
        if name not in found or profile.rank < found[name].rank:
            found[name] = profile
    return found


def _matching(named: Mapping[str, Profile], pattern: str) -> dict[str, Profile]:
    return {name: profile for name, profile in named.items() if fnmatchcase(name, pattern)}


def _hardware(gpu: Profile, library: Profiles) -> Hardware:
    system = first(library.of(gpu.service), "")
    if system is None:
        raise library.gap(gpu.service, gpu.accelerator)
    return Hardware(gpu.service, _gpu_name(gpu), Match(system, gpu))


def _gpu_name(profile: Profile) -> str:
    """A second machine with some GPU has a name of its own, and a deploy is told that of the GPU."""
    if not isinstance(profile.source, BuiltinMachine):
        return labels_of(profile.source).text("variantOf").lower() or profile.accelerator
    if profile.accelerator != profile.source.type.lower():
        return profile.accelerator
    model = catalog.types(profile.service)[profile.accelerator].model
    return model.name if model else ""


def _folders(settings: CatalogueSettings) -> list[str]:
    """The user's own profiles come first. The default folder need not exist."""
    own = list(settings.profiles)
    if own == list(CatalogueSettings().profiles):
        own = [folder for folder in own if os.path.lexists(os.path.join(settings.root, folder))]
    return list(dict.fromkeys([*own, BUILTIN]))
