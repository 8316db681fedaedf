"""The machines that the clouds sell, and the accelerators in them."""

import functools
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from steadyci.core.text import join_some, nearest
from steadyci.kwok import facts

SERVICES = ("eks", "gke", "aks")  # Their tables are whole.
_TABLES = (*SERVICES, "oke", "lke")
AUTOPILOT = (
    "GKE Autopilot is not supported: it has no pools of yours, and it changes and refuses pods by rules "
    "of its own. Test on the machines or the pools of a Standard cluster."
)


class AcceleratorModel(NamedTuple):
    """data/models.yaml explains the fields."""

    vendor: str
    name: str
    karpenter: str
    product: str = ""
    memory: int = 0
    family: str = ""
    compute: str = ""
    gke: str = ""
    pci: str = "0302"
    clique: bool = False
    cores: int = 0
    topologies: Mapping[int, str] = {}


class MachineType(NamedTuple):
    """`memory` is in MiB. `share` is how many accelerators it has, and `row` holds its table's columns."""

    service: str
    name: str
    cores: int
    memory: int
    arch: str
    model: AcceleratorModel | None = None
    share: Fraction = Fraction(0)
    row: Mapping[str, str] = {}

    @property
    def devices(self) -> int:
        """A part of a GPU is offered as a whole one."""
        return math.ceil(self.share)

    def number(self, column: str) -> int:
        return int(self.row.get(column) or 0)


@functools.cache
def models() -> dict[str, AcceleratorModel]:
    return {
        key: AcceleratorModel(**{"name": key, "karpenter": key, **fields})
        for key, fields in facts.load("models").items()
    }


@functools.cache
def types(service: str) -> dict[str, MachineType]:
    """Return the service's machines by their names in lower case."""
    if service not in _TABLES:
        return {}
    return {row["type"].lower(): _machine_type(service, row) for row in facts.table(f"machines/{service}")}


def _machine_type(service: str, row: Mapping[str, str]) -> MachineType:
    memory = round(float(row["memory"]) * 1024)
    plain = MachineType(service, row["type"], int(row["cores"]), memory, row["arch"], row=row)
    if not row["model"]:
        return plain
    return plain._replace(model=models()[row["model"]], share=Fraction(row["count"]))


def nearest_types(service: str, name: str, *, accelerated: bool = False) -> str:
    """Return a sentence with a leading space, or nothing if no name is near."""
    known = {key: kind.name for key, kind in types(service).items() if kind.model or not accelerated}
    near = nearest(name.lower(), known, limit=3, cutoff=0.4)
    return f" The nearest types are {join_some(known[key] for key in near)}." if near else ""


def how_to_state(service: str, name: str) -> str:
    pool = f"{{name: main, instance-type: {name}, max: 4, cpu: 8, memory: 32Gi, accelerator: l4, gpus: 1}}"
    return f"state its size in a cluster file like this one: {example_file(service, pool)}."


def example_file(service: str, pool: str) -> str:
    return f"`{{version: 1, service: {service}, pools: [{pool}]}}`"
