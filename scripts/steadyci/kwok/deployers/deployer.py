"""The interface between a case and the steps that deploy it."""

from collections.abc import Callable, Iterable, Sequence, Set
from typing import NamedTuple, Protocol, get_args

from steadyci.core.clock import Deadline
from steadyci.kwok.clusters.cluster import Cluster
from steadyci.kwok.deployers.applier import Applier, Manifest
from steadyci.kwok.kube.objects import Kind, Object
from steadyci.kwok.model import DeployKind


class Target(NamedTuple):
    """What a step deploys to.

    `created` is told of each object that is applied. A step that waits calls `watch` now and then, which
    looks after the cluster and returns False once waiting is in vain. `doubt` takes an object and a reason.
    """

    cluster: Cluster
    applier: Applier
    deadline: Deadline
    created: Callable[[Object], None]
    watch: Callable[[], bool]
    doubt: Callable[[str, str], None]

    def hide(self, secrets: Iterable[str]) -> None:
        self.cluster.settings.report.hide_all(secrets)

    def apply(self, manifests: Iterable[Manifest]) -> None:
        for manifest in manifests:
            self.created(self.applier.apply(manifest.labelled(self.cluster.labels)))
            self.cluster.keep_alive()

    def define(self, definitions: Iterable[Manifest]) -> None:
        """Return once discovery lists their kinds, since the next step may be a program that needs them."""
        self.apply(definitions)
        self.applier.await_discovery()


class Deployer(Protocol):
    @property
    def kind(self) -> DeployKind: ...

    def custom_kinds(self) -> Set[Kind]:
        """Return the kinds that the step is known to use and does not define."""

    def deploy(self, target: Target) -> None:
        """Return once the objects are made, or raise `Failed`."""


class Deploy(NamedTuple):
    """A case's steps. `before` is not judged. With `old`, the steps upgrade what that one installs."""

    steps: Sequence[Deployer]
    before: Sequence[Deployer] = ()
    old: Deployer | None = None
    doubts: Sequence[tuple[str, str]] = ()

    @property
    def kind(self) -> DeployKind:
        """Return the kind that covers every step. Each claims all the objects that an earlier one does."""
        every = (*self.before, *([self.old] if self.old else ()), *self.steps)
        return max((step.kind for step in every), key=get_args(DeployKind).index)
