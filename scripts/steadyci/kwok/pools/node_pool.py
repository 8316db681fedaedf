"""A pool of nodes: the types that it can have, how many, and which of them would suit a pod."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Literal, NamedTuple

from steadyci.kwok.kube import relations, selectors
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

    The value is one of `usual` or one that the pod asks for, and it meets the pool's `rules` and `pattern`.
    With `on_request`, the choice is made only for a pod whose place depends on one of the labels.
    """

    keys: Sequence[str]
    usual: Sequence[str]
    rules: Sequence[Requirement] = ()
    pattern: str = ".*"
    on_request: bool = False

    def values(self, term: Sequence[Requirement]) -> list[str]:
        asked = [requirement for requirement in term if requirement.key in self.keys]
        named = [value for rule in asked if rule.operator == "In" for value in rule.values]
        found = []
        for value in dict.fromkeys([*self.usual, *named, *just_within(asked)]):
            is_allowed = all(rule.is_met({rule.key: value}) for rule in (*self.rules, *asked))
            if is_allowed and re.fullmatch(self.pattern, value):
                found.append(value)
        return found


def just_within(rules: Sequence[Requirement]) -> Iterator[str]:
    """Yield the number next to each bound that the rules set."""
    for rule in rules:
        if rule.operator in ("Gt", "Lt") and re.fullmatch("-?[0-9]{1,18}", " ".join(rule.values)):
            yield str(int(rule.values[0]) + (1 if rule.operator == "Gt" else -1))


class LaunchRules(NamedTuple):
    """Which pods Karpenter launches a node for. The defaults are those of a pool that grows for any pod.

    A node gets the labels that start with one of `late` only once it runs, unless they are `stated` by its
    pool. Whether Karpenter foresees those in `unsure` depends on its version. `skips_claims` says that by
    default it ignores a pod with a resource claim.
    """

    late: tuple[str, ...] = ()
    stated: Set[str] = frozenset()
    unsure: Set[str] = frozenset()
    skips_claims: bool = False

    def unforeseen(self, term: Sequence[Requirement]) -> list[Requirement]:
        """Return the requirements that keep Karpenter from launching a node.

        kubernetes-sigs/karpenter pkg/scheduling/requirements.go, Compatible.
        """
        found = []
        for rule in term:
            is_known = rule.key in self.stated or rule.key in self.unsure
            if rule.key.startswith(self.late) and not is_known and not rule.is_met({}):
                found.append(rule)
        return found

    def obstacle(self, spec: Object) -> Requirement | None:
        """Return why no node is launched for the pod, if none is for any of its alternatives."""
        by_term = [self.unforeseen(term) for term in selectors.alternatives(spec)]
        return by_term[0][0] if all(by_term) else None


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
    launch: LaunchRules = LaunchRules()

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

    def most_supply(self, offers: Sequence[tuple[NodeType, int]]) -> float:
        """Return the most that it can give of something, of which `offers` say what each type gives.

        That is no more than if it spent all of a limit on the type that gives most for it.
        """
        bounds = []
        for name, limit in self.limits.items():
            sized = [(int(node_type.size.get(name, 0)), given) for node_type, given in offers]
            sizes = [size for size, _ in sized]
            if all(sizes):
                usable = int(limit) - int(limit) % math.gcd(*sizes)
                bounds.append(max(usable * given // size for size, given in sized))
        return min(bounds, default=math.inf)

    def possible_nodes(self, spec: Object) -> list[Node]:
        """Return a node of each type, with the labels that come nearest to what the pod asks for."""
        variant = self.nearest_variant(spec)
        if not variant:
            return [node_type.node for node_type in self.types]
        return [labelled(node_type.node, variant) for node_type in self.types]

    def nearest_variant(self, spec: Object) -> Variant:
        """Each label that cannot suit the pod has its usual value."""
        choices, variants = self._choices_for(spec), []
        for term in selectors.alternatives(spec):
            values = [(choice.values(term) or choice.usual)[0] for choice in choices]
            variants.append(_variant(choices, values))
        return min(variants, key=lambda variant: len(selectors.unmet(spec, variant)))

    def suiting(self, spec: Object, *, to_launch: bool = False) -> dict[int, list[Variant]]:
        """Return the types whose labels and taints let the pod in, by index, each with its variants.

        With `to_launch`, they are only those that the pool would add for this pod's sake.
        """
        found: dict[int, list[Variant]] = {}
        choices = self._choices_for(spec)
        chosen = {key for choice in choices for key in choice.keys}
        for term in selectors.alternatives(spec):
            variants = list(itertools.islice(_variants(choices, term), _MOST_VARIANTS))
            if not variants or (to_launch and self.launch.unforeseen(term)):
                continue
            about_type = [requirement for requirement in term if requirement.key not in chosen]
            for index, node_type in enumerate(self.types):
                labels = node_type.node["metadata"]["labels"]
                is_selected = all(requirement.is_met(labels) for requirement in about_type)
                if is_selected and not Fit(spec, node_type.node).untolerated_taints:
                    found[index] = [*found.get(index, ()), *variants]
        return found

    def _choices_for(self, spec: Object) -> list[LabelChoice]:
        asked = relations.topology_keys(spec)
        for term in selectors.alternatives(spec):
            asked.update(rule.key for rule in term if rule.operator != "DoesNotExist")
        return [choice for choice in self.choices if not choice.on_request or asked.intersection(choice.keys)]


def _variants(choices: Sequence[LabelChoice], term: Sequence[Requirement]) -> Iterator[Variant]:
    for values in itertools.product(*(choice.values(term) for choice in choices)):
        yield _variant(choices, values)


def _variant(choices: Sequence[LabelChoice], values: Sequence[str]) -> Variant:
    """`values` has one for each choice."""
    variant: dict[str, str] = {}
    for choice, value in zip(choices, values, strict=True):
        variant |= dict.fromkeys(choice.keys, value)
    return variant
