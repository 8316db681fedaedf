"""The fields that several kinds of cluster file share. A fault names its file and its line."""

import re
from collections.abc import Callable, Collection, Iterable

from steadyci.core.fields import Fields
from steadyci.core.text import shorten
from steadyci.core.yamlfile import describe
from steadyci.kwok.kube import quantities
from steadyci.kwok.kube.nodes import HOSTNAME_LABEL, OWNER_LABEL
from steadyci.kwok.pools import catalog, profile_spec
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import DISK, Kubelet
from steadyci.kwok.pools.cluster_files import placeholders
from steadyci.kwok.pools.node_spec import Taint

# A start-up script with one of these words may change what its node offers.
_CHANGES_NODE = re.compile(r"(?i)kubelet|kubernetes|bootstrap|node-?config|nodeadm|nvidia|huge_?pages|mount")
_SIGNALS = {"memory.available": "memory", "nodefs.available": DISK}


def text(fields: Fields, key: str, *, required: bool = False) -> str:
    """A whole number or a boolean may go unquoted, as Kubernetes' tools allow."""
    value = fields.data.get(key)
    found = str(value).lower() if isinstance(value, int) else fields.text(key)
    if required and not found:
        raise fields.fault(key, "is missing. Add it.")
    return found


def label_value(fields: Fields, key: str, *, required: bool = False) -> str:
    return _legal(fields, key, text(fields, key, required=required))


def open_value(fields: Fields, key: str, *, required: bool = False) -> str:
    """Return a label's value that may hold a placeholder."""
    found = text(fields, key, required=required)
    _legal(fields, key, placeholders.stand_in(found))
    return found


def label_values(fields: Fields, key: str) -> list[str]:
    listed = fields.data.get(key) or []
    if not isinstance(listed, list):
        raise fields.fault(key, f"must be a list of strings, not {describe(listed)}. Write it as [a, b].")
    if not all(isinstance(item, str | int) for item in listed):
        raise fields.fault(key, "must be a list of strings. Write it as [a, b].")
    return [
        _legal(fields, key, item.strip() if isinstance(item, str) else str(item).lower()) for item in listed
    ]


def _legal(fields: Fields, key: str, value: str) -> str:
    if not profile_spec.is_label_value(value):
        raise fields.fault(key, f"has {value!r}, which is not a legal label value. {profile_spec.LABEL_RULE}")
    return value


def _quoted(value: object) -> str:
    return repr(shorten(value, 300)) if isinstance(value, str) else describe(value)


def whole_if_known(fields: Fields, key: str) -> int | None:
    """Return None for a placeholder too. It is for a number that is only checked, and decides nothing."""
    return None if placeholders.first_in(fields.data.get(key)) else whole(fields, key)


def whole(fields: Fields, key: str) -> int | None:
    value = fields.data.get(key)
    if value is not None and not re.fullmatch(r"[0-9]{1,9}", str(value).strip()):
        raise fields.fault(key, f"is {_quoted(value)}. Write a whole number, with no unit.")
    return None if value is None else int(value)


def flag(fields: Fields, key: str) -> bool:
    value = str(fields.data.get(key) or False).lower()
    if value not in ("true", "false"):
        raise fields.fault(key, f"is {_quoted(fields.data[key])}. Write true or false.")
    return value == "true"


def quantity(fields: Fields, key: str) -> float | None:
    value = fields.data.get(key)
    if value is None:
        return None
    if (amount := quantities.parse(value)) is None:
        raise fields.fault(key, f"is {_quoted(value)}, not a quantity. Write one like 16, 500m or 64Gi.")
    return float(amount)


def size(fields: Fields, key: str) -> int | None:
    """Return bytes. A number without a unit is surely meant as something else."""
    amount = quantity(fields, key)
    if amount is not None and amount < 2**28:
        raise fields.fault(key, f"is {_quoted(fields.data[key])}. Write it with its unit, such as 200Gi.")
    return None if amount is None else int(amount)


def others(fields: Fields, known: Collection[str]) -> list[str]:
    """Return the full names of the fields that are set and that we do not know."""
    return [f"{fields.prefix}{key}" for key, value in fields.data.items() if key not in known and value]


def scripts(fields: Fields, keys: Iterable[str]) -> list[str]:
    """Return the full names of those start-up scripts that may change what a node offers."""
    return [f"{fields.prefix}{key}" for key in keys if _CHANGES_NODE.search(str(fields.data.get(key)))]


def labels(fields: Fields, read: Callable[[Fields, str], str] = label_value) -> dict[str, str]:
    for key in fields.data:
        profile_spec.check_key(fields, key, key)
    return {key: read(fields, key) for key in fields.data if key not in (HOSTNAME_LABEL, OWNER_LABEL)}


def taint(fields: Fields, field: str, key: str, value: str, effect: str) -> Taint:
    profile_spec.check_key(fields, field, key)
    if effect not in profile_spec.EFFECTS:
        raise fields.fault(field, f"has the effect {effect!r}. Use one of {', '.join(profile_spec.EFFECTS)}.")
    return {"key": key, **({"value": value} if _legal(fields, field, value) else {}), "effect": effect}


def taints(fields: Fields, key: str = "taints") -> list[Taint]:
    """Read a list of mappings, as Kubernetes writes taints."""
    found = []
    for entry in fields.sections(key):
        entry.check_keys(("key", "value", "effect", "timeAdded"))
        found.append(
            taint(entry, "key", text(entry, "key", required=True), text(entry, "value"), entry.text("effect"))
        )
    return found


def machine_type(fields: Fields, key: str, service: str, name: str) -> MachineType:
    if kind := catalog.types(service).get(name.lower()):
        return kind
    raise fields.fault(key, unknown_type(service, name))


def unknown_type(service: str, name: str) -> str:
    """Return the rest of a sentence that starts with a field's name."""
    return (
        f"names {name!r}, which is not a type that steadyci knows on {service}."
        f"{catalog.nearest_types(service, name)} If it is right, {catalog.how_to_state(service, name)}"
    )


def kubelet(fields: Fields) -> tuple[Kubelet, list[str]]:
    """Return the settings that decide a node's room, and the names of those that may and that we skip."""
    kube, system = (fields.section(key) for key in ("kubeReserved", "systemReserved"))
    hard = fields.section("evictionHard")
    found = Kubelet(
        whole(fields, "maxPods") or 0,
        whole(fields, "podsPerCore") or 0,
        {name: quantity(kube, name) or 0 for name in kube.data},
        {name: quantity(system, name) or 0 for name in system.data},
        {name: _threshold(hard, signal) for signal, name in _SIGNALS.items() if signal in hard.data},
    )
    deciding = r"reserved(SystemCPUs|Memory)|registerWithTaints|.*ManagerPolicy"
    return found, [f"{fields.prefix}{key}" for key in fields.data if re.fullmatch(deciding, str(key))]


def _threshold(fields: Fields, key: str) -> float:
    if share := re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]+)?)%", str(fields.data[key])):
        return float(share[1]) / 100 % 1  # The kubelet takes 100% to switch the threshold off.
    return quantity(fields, key) or 0
