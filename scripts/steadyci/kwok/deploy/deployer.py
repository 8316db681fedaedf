"""The interface between a case and the steps that deploy it."""

from collections.abc import Callable, Iterable, Sequence, Set
from typing import NamedTuple, Protocol, get_args

from steadyci.core.clock import Deadline
from steadyci.gate.finding import Finding
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy.applier import Applier, Manifest
from steadyci.kwok.kube.objects import Kind, Object
from steadyci.kwok.model import DeployKind

OLD_VERSION = "Upgrade/old-version"  # It is the object of what is said about an upgrade that was not tested.


class Target(NamedTuple):
    """What a step deploys to.

    `created` is told of each object that is applied. A step that waits calls `watch` now and then, which
    looks after the cluster and returns False once waiting is in vain. `found` takes a doubt or a note.
    A step gives its objects to `define_kinds` before it makes them. That reads them only if it may define
    their kinds, so a generator is not run in vain.
    """

    cluster: Cluster
    applier: Applier
    deadline: Deadline
    created: Callable[[Object], None]
    watch: Callable[[], bool]
    found: Callable[[Finding], None]
    define_kinds: Callable[[Iterable[Manifest]], None]

    def hide(self, secrets: Iterable[str]) -> None:
        self.cluster.settings.report.hide_all(secrets)

    def apply(self, manifests: Iterable[Manifest], manager: str = "") -> None:
        for manifest in manifests:
            self.created(self.applier.apply(manifest.labelled(self.cluster.labels), manager))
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


class Upgrade(NamedTuple):
    """`old` installs the version to upgrade from, and `new` changes that into the version under test.

    `remark` says what we gave the old version, which may explain why the upgrade fails.
    """

    old: Deployer
    new: Deployer
    remark: str = ""


class Deploy(NamedTuple):
    """A case's steps. `before` come first. Then comes the `upgrade` if there is one, or else `install`."""

    install: Deployer
    before: Sequence[Deployer] = ()
    upgrade: Upgrade | None = None
    findings: Sequence[Finding] = ()  # What is known before any step runs.
    taken_away: Callable[[], Set[str]] = frozenset  # It returns the kinds that only the base defines.

    @property
    def kind(self) -> DeployKind:
        """Return the kind whose cleanup covers every step.

        Script cleanup covers charts, and chart cleanup covers manifests.
        """
        return max((step.kind for step in (*self.before, self.install)), key=get_args(DeployKind).index)

    def without_upgrade(self, why: str) -> "Deploy":
        doubt = Finding.doubt(OLD_VERSION, f"Only an install was tested, and no upgrade. {why}")
        return self._replace(upgrade=None, findings=[*self.findings, doubt])

    def wrapped(self, wrap: Callable[[Deployer], Deployer]) -> "Deploy":
        """Return the same deploy with each step passed through `wrap`."""
        upgrade = self.upgrade
        if upgrade:
            upgrade = upgrade._replace(old=wrap(upgrade.old), new=wrap(upgrade.new))
        before = [wrap(step) for step in self.before]
        return self._replace(install=wrap(self.install), before=before, upgrade=upgrade)
