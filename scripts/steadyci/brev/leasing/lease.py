"""The lease file: what later steps need to use a machine and to delete it. It is a stored format."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from steadyci.brev.leasing import names
from steadyci.core import files, versioned
from steadyci.core.errors import Failed

VERSION = 2
PLANNED = "planned"  # No create has left.
REQUESTED = "requested"  # A create may have made a machine, whose id we do not know.
REFUSED = "refused"  # Brev turned the create down.
CREATED = "created"
CLOSED = "closed"  # The machine was seen gone, or never showed.
_STATES = (PLANNED, REQUESTED, REFUSED, CREATED, CLOSED)
_NUMBERS: dict[str, tuple[type, ...]] = {"requested_at": (int, float), "ram_gb": (int, float, type(None))}


class Lease(NamedTuple):
    name: names.MachineName
    state: str = PLANNED
    org_id: str = ""
    instance_id: str = ""
    requested_at: float = 0
    instance_type: str = ""
    provider: str = ""
    ram_gb: float | None = None

    @property
    def may_have_machine(self) -> bool:
        """A create that gave no id can yield a machine later than any cleanup waited."""
        if self.state == CLOSED:
            return bool(self.requested_at) and not self.instance_id
        return self.state != PLANNED


class LeaseFile:
    """A lease and its copy on disk.

    Each create has a name of its own, and `earlier` holds the leases of those before the latest. `kept`
    says that keep-on-failure spares the latest machine.
    """

    def __init__(self, path: str, lease: Lease, earlier: Sequence[Lease] = (), kept: bool = False) -> None:
        self.path = path
        self.lease = lease
        self.earlier = list(earlier)
        self.kept = kept

    def update(self, **changes: Any) -> None:
        """It is on disk when this returns. If the write fails, this process still knows what to delete."""
        self.lease = self.lease._replace(**changes)
        # Version 1 is written while it can say everything, so that an older brev-cleanup can still read it.
        document = {"version": 1, **_fields(self.lease)}
        if self.earlier or self.kept:
            document |= {"version": 2, "kept": self.kept, "earlier": list(map(_fields, self.earlier))}
        files.write_json(self.path, document)

    def renew(self, name: names.MachineName) -> None:
        """Go on under a new name."""
        self.earlier, self.lease = [*self.earlier, self.lease], Lease(name, org_id=self.lease.org_id)
        self.update()


def _fields(lease: Lease) -> dict[str, Any]:
    return {**lease._asdict(), "name": lease.name.text}


def cleanup_command(machines: Iterable[object]) -> str:
    return f"`steadyci brev-cleanup --name {','.join(map(str, machines))}`"


def begin(path: str, name: names.MachineName) -> LeaseFile:
    """Only a closed lease is replaced, because an open one may be the last trace of a machine."""
    with files.locked(path):
        if os.path.isfile(path) and os.path.getsize(path):  # An empty file is what mktemp leaves.
            held = load(path).lease
            if held.state != CLOSED:
                raise Failed(
                    f"This file holds the open lease of {held.name}. Give each lease a lease-file of its "
                    "own, or run brev-cleanup on this one first.",
                    file=path,
                )
        file = LeaseFile(path, Lease(name))
        file.update()
    return file


def load(path: str) -> LeaseFile:
    try:
        return _parse(path, files.read_json(path))
    except Failed as error:
        found = _find_names(path)
        where = "" if found else ", with the name from brev-provision's log or outputs"
        raise Failed(
            f"The lease file is not usable. {error.message} "
            f"To delete its machine, run {cleanup_command(found or ['NAME'])}{where}.",
            file=path,
            line=error.line,
        ) from None


def _parse(path: str, data: Any) -> LeaseFile:
    try:
        if versioned.version(data, VERSION) == 1:
            return LeaseFile(path, _checked(data))
        earlier = list(map(_checked, versioned.field(data, "earlier", list)))
        return LeaseFile(path, _checked(data), earlier, versioned.field(data, "kept", bool))
    except versioned.OtherVersion as error:
        raise Failed(f"It {error}. Use a newer one.") from None
    except versioned.Damaged as error:
        if error.name == "version":
            raise Failed("It has no version, so brev-provision did not write it.") from None
        raise Failed(f"Its {error.name} is missing or damaged.") from None


def _checked(data: Any) -> Lease:
    for field in Lease._fields:
        versioned.field(data, field, *_NUMBERS.get(field, (str,)))
    name, state = names.read(data["name"]), data["state"]
    sound = {
        "name": name,
        "state": state in _STATES,
        "org_id": data["org_id"] or state in (PLANNED, CLOSED),
        "instance_id": data["instance_id"] or state != CREATED,
        "requested_at": 0 <= data["requested_at"] < 2**32,
        "ram_gb": 0 <= (data["ram_gb"] or 0) < 2**32,
    }
    for field, holds in sound.items():
        if not holds:
            raise versioned.Damaged(field)
    return Lease._make(name if field == "name" else data[field] for field in Lease._fields)


def _find_names(path: str) -> list[str]:
    text = ""
    with contextlib.suppress(Failed):
        text = files.read_text(path, pipes=False)
    return names.find_all(f"{text} {os.path.basename(path)}")
