"""What following a sync needs: the programs, the checkout, the cluster, and what was deployed so far."""

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from steadyci.kwok.deploy import manifests
from steadyci.kwok.deploy.applier import Manifest
from steadyci.kwok.deploy.deployer import Target
from steadyci.kwok.deploy.gitops.chart_store import ChartStore
from steadyci.kwok.deploy.gitops.ledger import Ledger
from steadyci.kwok.deploy.gitops.made_objects import MadeObjects
from steadyci.kwok.deploy.gitops.source_tree import SourceTree
from steadyci.kwok.deploy.gitops.sync import Lack, NotFollowed, Sync
from steadyci.kwok.deploy.helm import rendered
from steadyci.kwok.deploy.helm.install import Helm
from steadyci.kwok.deploy.tools import Tools
from steadyci.kwok.paths import OldTree


class Toolkit:
    """All cases share one. Helm is fetched only if a sync has a chart."""

    def __init__(self, tools: Tools, scratch: str, timeout: float) -> None:
        self.tools = tools
        self.charts = ChartStore(tools, scratch)
        self._timeout = timeout

    @functools.cached_property
    def helm(self) -> Helm:
        return Helm(self.tools, self._timeout)


class Version(NamedTuple):
    """One version of the deploy. `ledger` takes what it deploys, and `old` has the version before it."""

    tree: SourceTree
    variables: Mapping[str, str]
    ledger: Ledger
    old: Ledger
    is_old: bool = False
    is_client_side: bool = False

    def before(self, commit: OldTree | None) -> "Version":
        """Return the version that this one upgrades. Without a commit of its own, it has the same files."""
        tree = self.tree
        if commit and commit.place(tree.top):
            tree = tree._replace(top=os.path.realpath(commit.place(tree.top)))
        return Version(tree, self.variables, ledger=self.old, old=Ledger(), is_old=True)


class Workbench:
    """`other_cluster` names a sync's destination that the case's cluster has been taken to be."""

    def __init__(self, toolkit: Toolkit, version: Version, target: Target) -> None:
        self.toolkit = toolkit
        self.version = version
        self.tree = version.tree
        self.target = target
        self.made = MadeObjects(target, toolkit.tools, version.old, remembers=version.is_old)
        self.other_cluster = ""
        self.destinations: set[str] = set()

    def fetching(self) -> AbstractContextManager[None]:
        """A slow download must not use up the case's time."""
        return self.target.deadline.paused()

    def require_destination(self, sync: Sync, cluster: str) -> None:
        """`cluster` is empty for the controller's own."""
        if cluster and cluster != self.other_cluster:
            self.destinations.add(cluster)
            sync.wait_for(Lack.CLUSTER)
            raise NotFollowed(
                f"it deploys to another cluster, {cluster}. To test that one, give manifests only its syncs"
            )

    @functools.cached_property
    def kube_version(self) -> str:
        return str(self.target.cluster.api.call("GET", "/version")["gitVersion"])

    def api_flags(self) -> list[str]:
        """With these, `helm template` knows the kinds that the cluster has now."""
        names = {name for kind in self.made.kinds for name in (kind.api_version, "/".join(kind))}
        return [f"--api-versions={name}" for name in sorted(names)]


def objects_in(output: str) -> Sequence[Manifest]:
    """`output` is what `helm template` prints. Each object names its template."""
    found: list[Manifest] = []
    for template in rendered.split(output):
        parsed = manifests.parse(template.text.encode(), template.path)
        found += [manifest._replace(line=0) for manifest in parsed]
    return found
