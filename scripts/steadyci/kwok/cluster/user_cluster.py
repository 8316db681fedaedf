"""A cluster that the user gave us. Others may use it too, so we delete only what is provably ours."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from steadyci.core.clock import Deadline
from steadyci.core.errors import Dependency, Failed, Unavailable
from steadyci.core.runtime import Runtime
from steadyci.core.text import format_duration, join_some
from steadyci.core.timestamps import parse_timestamp
from steadyci.kwok.cluster import own_nodes
from steadyci.kwok.cluster.cluster import CLEANUP_LIMIT, Cluster, ClusterSettings
from steadyci.kwok.cluster.control_plane import POLL
from steadyci.kwok.cluster.inventory import Inventory
from steadyci.kwok.cluster.lock import RENEW_EVERY, Lock, OpenCase, take
from steadyci.kwok.cluster.ownership import MARK, Ownership, has_mark
from steadyci.kwok.cluster.removal import Removal
from steadyci.kwok.kube.kubeconfig import Access
from steadyci.kwok.kube.nodes import Node, name_of
from steadyci.kwok.kube.objects import Object, owners, title, uid
from steadyci.kwok.model import DeployKind
from steadyci.kwok.pools.clouds import Cloud
from steadyci.kwok.simulate import kubelet

SET_DISPOSABLE = "If nothing else uses this cluster, set `disposable: true`"
_IN_FLIGHT = 0.5  # After a cancel, a request that has already left may still create its object.


class UserCluster(Cluster):
    """`stack` holds the cluster's lock from the first case on, until the caller closes it.

    A script's objects bear no sign of who made them. So they stay, unless the cluster is `disposable`.
    """

    private = False

    def __init__(
        self, access: Access, settings: ClusterSettings, stack: ExitStack, *, disposable: bool
    ) -> None:
        super().__init__(settings)
        self.access = access
        self.labels = {MARK: "true"}
        self._stack = stack
        self._disposable = disposable
        self._lock: Lock | None = None
        self._left_by_script: list[Object] = []

    @contextmanager
    def use(self, nodes: Sequence[Node], kind: DeployKind, cloud: Cloud) -> Iterator[None]:
        if self._left_by_script:
            raise Failed(
                f"The script must run again, and would meet what it left: "
                f"{join_some(map(title, self._left_by_script))}. {SET_DISPOSABLE}. Otherwise install the "
                "definitions of its custom kinds with the input before."
            )
        lock = self._lock or self._take_over()
        self._kind = kind
        self._heartbeat = kubelet.Heartbeat(self.api, self.settings.clock, [name_of(node) for node in nodes])
        self._ownership = Ownership(self.api)
        if self._disposable:
            own_nodes.delete_pods(self.api)
        own_nodes.refuse_to_endanger_pods(self.api, nodes)
        own_nodes.remove(self.api)
        since = lock.record(None)
        self.inventory = Inventory(self.api, private=False)
        lock.record(OpenCase(kind, since, self.inventory.older_from(since)))
        try:
            yield
        except KeyboardInterrupt:
            self.settings.clock.sleep(_IN_FLIGHT)
            raise
        finally:
            self._clear_even_if_cancelled(lock)

    def keep_alive(self) -> None:
        assert self._lock
        self._lock.check()
        self._heartbeat.beat()

    def made_by_deploy(self, items: Sequence[Object]) -> list[Object]:
        new = self.inventory.made_since(items)
        if self._kind != "run":
            return self._ownership.ours(new)
        if changed := self.inventory.changed(item for item in items if item["kind"] != "Pod"):
            raise Failed(
                f"The deploy changed {join_some(changed)}, which was in the cluster before it and so cannot "
                "be checked. Use a cluster without it."
            )
        return new

    def may_change(self, item: Object) -> bool:
        return bool(self._ownership.ours(self.inventory.made_since([item])))

    def confirm(self) -> None:
        assert self._lock
        self._lock.record(self._lock.case)

    def _take_over(self) -> Lock:
        env, clock, report, connect, timeout, _ = self.settings
        self.api = connect(self.access)
        lock = self._lock = take(
            self.api, Runtime(env, clock, report), self.access.namespace, timeout, self._stack
        )
        if lock.case:
            report.info("Removing what an earlier steadyci left in this cluster.")
            self._clear_after_killed_run(lock.case)
            lock.record(None)
        return lock

    def _clear_after_killed_run(self, case: OpenCase) -> None:
        if self._disposable:
            inventory = Inventory(self.api, private=False, is_older=functools.partial(_is_outside, case))
            self._remove_all_new(inventory)
            return
        inventory = Inventory(self.api, private=False, is_older=functools.partial(_is_older, case))
        unproven = self._remove_ours(inventory, Ownership(self.api))
        if case.kind != "manifests":  # Release 1.2.0 did not label its Helm releases.
            self._list_kept([item for item in unproven if not _is_outside(case, item)])

    def _clear_even_if_cancelled(self, lock: Lock) -> None:
        try:
            self._clear(lock)
        except KeyboardInterrupt:
            self._clear(lock)
            raise

    def _clear(self, lock: Lock) -> None:
        self.confirm()  # After a takeover, what is in the cluster is the other run's.
        if self._kind != "run":
            self._remove_ours(self.inventory, self._ownership)
        elif self._disposable:
            self._remove_all_new(self.inventory)
        else:
            self._left_by_script = self._remove_ours(self.inventory, self._ownership)
            self._list_kept(self._left_by_script)
        lock.record(None)

    def _remove_ours(self, inventory: Inventory, ownership: Ownership) -> list[Object]:
        """Return the other new objects."""
        with self._then_our_nodes() as deadline:
            left = Removal(self.api, inventory, ownership).run(deadline, self._wait)
        for reason in left.spared:
            self.settings.report.warning(reason)
        self._raise_if_stuck(left.stuck)
        return left.unproven

    def _remove_all_new(self, inventory: Inventory) -> None:
        with self._then_our_nodes() as deadline:
            stuck = inventory.restore(deadline, self._wait)
        self._raise_if_stuck(stuck)

    @contextmanager
    def _then_our_nodes(self) -> Iterator[Deadline]:
        try:
            yield Deadline(self.settings.clock, CLEANUP_LIMIT)
        finally:
            if pods := own_nodes.remove(self.api):
                nodes = sorted({pod["spec"]["nodeName"] for pod in pods})
                self.settings.report.warning(
                    f"Our node {join_some(nodes)} was kept and cordoned, because this would be lost with "
                    f"it: {join_some(map(title, pods))}. Once that is deleted, the next run removes the node."
                )

    def _wait(self) -> None:
        self.settings.clock.sleep(POLL)

    def _raise_if_stuck(self, stuck: Sequence[str]) -> None:
        if stuck:
            waited = format_duration(CLEANUP_LIMIT)
            message = f"{self.api.name} still holds {join_some(stuck)} after {waited}. Delete them."
            raise Unavailable(Dependency.CLUSTER, message)

    def _list_kept(self, items: Sequence[Object]) -> None:
        if not items:
            return
        titles = [title(item) for item in items]
        self.settings.report.table(("Kept in the cluster",), [(name,) for name in titles])
        self.settings.report.warning(
            f"Nothing proves that the deploy made {join_some(titles)}, so that was kept. Delete it before "
            f"the next run. {SET_DISPOSABLE}, and steadyci deletes all that is new."
        )


def _is_older(case: OpenCase, item: Object) -> bool:
    return (item["metadata"].get("creationTimestamp") or "") < case.since or uid(item) in case.older


def _is_outside(case: OpenCase, item: Object) -> bool:
    """Return whether the object was made before a killed run's case, or after its death."""
    if _is_older(case, item):
        return True
    if has_mark(item) or owners(item):  # Its owner decides.
        return False
    return parse_timestamp(item["metadata"]["creationTimestamp"]) - parse_timestamp(case.until) > RENEW_EVERY
