"""A pool of nodes: the types that it can have, how many, and which of them would suit a pod."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Literal, NamedTuple

from steadyci.kwok.kube import selectors
from steadyci.kwok.kube.fit import Fit
from steadyci.kwok.kube.nodes import Node, labelled
from steadyci.kwok.kube.objects import Object
from steadyci.kwok.kube.selectors import Requirement

NODES = "nodes"  # Among a pool's limits, its number of nodes has this name.
_MOST_VARIANTS = 64

# One value for each label that a pool's nodes can differ in.
Variant = Mapping[str, str]
# Who described a pool: we did, or the user did in a profile or in a cluster file.
PoolOrigin = Literal["builtin", "profile", "cluster"]


class NodeType(NamedTuple):
    """`node` is such a node. `size` is what one counts against its pool's limits, and `price` ranks it."""

    node: Node
    size: Mapping[str, float] = {NODES: 1}
    price: float = 0


class LabelChoice(NamedTuple):
    """Labels that a new node gets one value for, such as those of its zone.

    The value is one of `usual` or one that the pod asks for, and it meets the pool's `rules`.
    """

    keys: Sequence[str]
    usual: Sequence[str]
    rules: Sequence[Requirement] = ()

    def values(self, term: Sequence[Requirement]) -> list[str]:
        asked = [requirement for requirement in term if requirement.key in self.keys]
        named = [value for rule in asked if rule.operator == "In" for value in rule.values]
        return [
            value
            for value in dict.fromkeys([*self.usual, *named])
            if all(rule.is_met({rule.key: value}) for rule in (*self.rules, *asked))
        ]


class Caveat(NamedTuple):
    """A way in which a pool's real nodes may differ from ours. `object` and `reason` make its doubt.

    With `room`, it matters only if the pods need more than that of a node. With `labels`, it matters only if
    a pod depends on one of them, no image of the deploy matches `images`, and `assume` lacks `word`.
    """

    object: str
    reason: str
    room: Mapping[str, str] = {}
    labels: Set[str] = frozenset()
    images: str = ""
    word: str = ""

    @property
    def always_matters(self) -> bool:
        return not (self.room or self.labels)


class NodePool(NamedTuple):
    """A pool starts a case with `least` nodes, and may grow to `most`. A fixed pool has both equal."""

    name: str
    types: Sequence[NodeType]
    least: int = 0
    most: float = math.inf
    nodes: Sequence[Node] = ()  # Those that it has now.
    origin: PoolOrigin = "cluster"
    accelerator: str = ""  # The resource name of its GPUs.
    caveats: Sequence[Caveat] = ()
    resource_limits: Mapping[str, float] = {}  # The most that all of its nodes together may have.
    choices: Sequence[LabelChoice] = ()
    weight: int = 0  # Of two pools that suit a pod, the heavier one grows.
    summary: str = ""  # Its types and limits in words, unless its nodes speak for themselves.

    @classmethod
    def fixed(cls, name: str, nodes: Sequence[Node], origin: PoolOrigin, accelerator: str) -> "NodePool":
        """Each node is a type of its own, since a pod can select it by its name or its zone."""
        types = [NodeType(node) for node in nodes]
        return cls(name, types, len(nodes), len(nodes), nodes, origin, accelerator)

    @property
    def grows(self) -> bool:
        return self.least < self.most

    @property
    def limits(self) -> Mapping[str, float]:
        """Return the limits on its resources and on its number of nodes, to compare with a type's `size`."""
        if math.isinf(self.most):
            return self.resource_limits
        return {**self.resource_limits, NODES: self.most}

    def possible_nodes(self, spec: Object) -> list[Node]:
        """Return a node of each type, with the labels that come nearest to what the pod asks for."""
        variant = self.nearest_variant(spec)
        if not variant:
            return [node_type.node for node_type in self.types]
        return [labelled(node_type.node, variant) for node_type in self.types]

    def nearest_variant(self, spec: Object) -> Variant:
        """Each label that cannot suit the pod has its usual value."""
        variants = []
        for term in selectors.alternatives(spec):
            values = [(choice.values(term) or choice.usual)[0] for choice in self.choices]
            variants.append(self._variant(values))
        return min(variants, key=lambda variant: len(selectors.unmet(spec, variant)))

    def suiting(self, spec: Object) -> dict[int, list[Variant]]:
        """Return the types whose labels and taints let the pod in, by index, each with its variants."""
        found: dict[int, list[Variant]] = {}
        chosen = {key for choice in self.choices for key in choice.keys}
        for term in selectors.alternatives(spec):
            variants = list(itertools.islice(self._variants(term), _MOST_VARIANTS))
            if not variants:
                continue
            about_type = [requirement for requirement in term if requirement.key not in chosen]
            for index, node_type in enumerate(self.types):
                labels = node_type.node["metadata"]["labels"]
                is_selected = all(requirement.is_met(labels) for requirement in about_type)
                if is_selected and not Fit(spec, node_type.node).untolerated_taints:
                    found[index] = [*found.get(index, ()), *variants]
        return found

    def _variants(self, term: Sequence[Requirement]) -> Iterator[Variant]:
        return map(self._variant, itertools.product(*(choice.values(term) for choice in self.choices)))

    def _variant(self, values: Sequence[str]) -> Variant:
        """`values` has one for each choice."""
        variant: dict[str, str] = {}
        for choice, value in zip(self.choices, values, strict=True):
            variant |= dict.fromkeys(choice.keys, value)
        return variant
