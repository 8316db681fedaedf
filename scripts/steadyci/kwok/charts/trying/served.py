"""The kinds that a cluster serves, to which a chart's own definitions are added."""

import contextlib
import re
from collections.abc import Iterable

from steadyci.core.clock import Deadline
from steadyci.core.errors import Failed
from steadyci.kwok.cluster.cluster import Cluster
from steadyci.kwok.deploy.applier import Applier, Manifest
from steadyci.kwok.kube.objects import DEFINITIONS, Kind, Object, Resource, lookup


class ServedKinds:
    """Use one only while a case has the cluster. The definitions that it creates go with that case."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.api = cluster.api
        self.namespace = cluster.access.namespace
        self._defined = {item["metadata"]["name"] for item in self.api.items(DEFINITIONS, brief=True)}
        self._discover()
        custom = {name.partition(".")[2] for name in self._defined}
        self._built_in_groups = {kind.group for kind in self._resources} - custom

    def _discover(self) -> None:
        self._resources = {Kind(found.api_version, found.kind): found for found in self.api.resources()}

    @property
    def version(self) -> str:
        """It has no cloud's suffix, so that every machine gets the same variants."""
        found = re.search(r"\d+\.\d+\.\d+", str(self.api.call("GET", "/version").get("gitVersion")))
        return found[0] if found else ""

    @property
    def apis(self) -> set[str]:
        """Return them as `.Capabilities.APIVersions` has them."""
        return {api for kind in self._resources for api in (kind.api_version, "/".join(kind))}

    def resource(self, kind: Kind) -> Resource | None:
        return self._resources.get(kind)

    def is_built_in(self, kind: Kind) -> bool:
        """The group of a custom kind must have a dot."""
        return "." not in kind.group or kind.group in self._built_in_groups

    def define(self, objects: Iterable[Object]) -> None:
        """Create the definitions among them that the cluster lacks. A refused one is left out."""
        definitions = (item for item in objects if item.get("kind") == DEFINITIONS.kind)
        new = {str(lookup(item, "metadata.name")): item for item in definitions}
        new = {name: item for name, item in new.items() if name not in self._defined and "." in name}
        if not new:
            return
        self._defined |= new.keys()
        cluster = self._cluster
        deadline = Deadline(cluster.settings.clock, cluster.settings.timeout)
        applier = Applier(self.api, self.namespace, cluster.private, deadline, cluster.growing_pause())
        for item in new.values():
            if item.get("apiVersion") == DEFINITIONS.api_version:
                with contextlib.suppress(Failed):
                    applier.apply(Manifest(item, "", 0).labelled(cluster.labels))
        applier.await_discovery()
        self._discover()
