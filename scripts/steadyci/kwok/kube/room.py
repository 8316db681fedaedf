"""Sums of what is left on a node as pods are added."""

import math
from collections.abc import Mapping

from steadyci.kwok.kube import demand, quantities
from steadyci.kwok.kube.nodes import Node
from steadyci.kwok.kube.objects import Object

# Amounts in thousandths, by resource. Whole numbers keep the search among a thousand types quick and exact.
Room = Mapping[str, int]


def asked_by(spec: Object) -> Room:
    """A pod also takes one of the node's places for pods."""
    asked = {name: math.ceil(1000 * amount) for name, amount in demand.requests(spec).items()}
    return {"pods": 1000, **asked}


def room_of(node: Node) -> Room:
    allocatable = node["status"]["allocatable"]
    return {name: int(1000 * quantities.amount(written)) for name, written in allocatable.items()}


def less(room: Room, asked: Room, times: int = 1) -> Room:
    return {**room, **{name: room.get(name, 0) - times * amount for name, amount in asked.items()}}


def copies(room: Room, asked: Room) -> int:
    """Return how many pods that ask for this much the room holds."""
    return max(0, min(room.get(name, 0) // amount for name, amount in asked.items()))
