"""The machines that we describe ourselves: the names in data/builtin.yaml, and any type of a table."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from steadyci.kwok import facts
from steadyci.kwok.pools import catalog, cloud_nodes
from steadyci.kwok.pools.catalog import MachineType
from steadyci.kwok.pools.cloud_nodes import GIBIBYTE, LARGE_DISK, NodeOptions
from steadyci.kwok.pools.node_spec import NodeSpec

SYSTEM = "system"


class BuiltinMachine(NamedTuple):
    """data/builtin.yaml explains the fields."""

    service: str
    type: str
    model: str = ""
    gpus: int = 0
    disk: int = LARGE_DISK // GIBIBYTE
    pool: str = ""
    labels: Mapping[str, str] = {}

    @property
    def machine_type(self) -> MachineType:
        listed = catalog.types(self.service)[self.type.lower()]
        if not self.model:
            return listed
        return listed._replace(model=catalog.models()[self.model], share=Fraction(self.gpus))

    def node_spec(self, pool: str) -> NodeSpec:
        kind = self.machine_type
        # A machine with several GPUs is meant for training across nodes, so it has its EFA devices.
        options = NodeOptions(self.pool or pool, disk=self.disk * GIBIBYTE, efa=kind.devices > 1)
        return cloud_nodes.machine(kind, options).with_labels(self.labels)


def services() -> list[str]:
    return list(facts.load("builtin"))


def named(service: str) -> dict[str, BuiltinMachine]:
    rows = facts.load("builtin").get(service, {})
    return {name: BuiltinMachine(service, **rows[name]) for name in sorted(rows)}
