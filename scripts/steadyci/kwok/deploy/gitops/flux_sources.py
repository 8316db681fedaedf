"""Finds what Flux's syncs refer to: their sources, and the ConfigMaps and Secrets with their values."""

from typing import NamedTuple

from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.kwok.deploy.gitops.sync import Lack, NotFollowed, ObjectKey, Sync, fields_of, flag, required
from steadyci.kwok.deploy.gitops.workbench import Workbench
from steadyci.kwok.syncs import FLUX_SOURCES, SOURCE_KINDS

GIT = "GitRepository"
HOME = "flux-system"  # `flux bootstrap` gives this name to its namespace, and to the repository's source.


class FluxSource(NamedTuple):
    key: ObjectKey
    spec: Fields


def find(sync: Sync, reference: Fields, bench: Workbench, namespace: str = "") -> FluxSource:
    """A Git source that is returned is this checkout."""
    kind, name = required(reference, "kind"), required(reference, "name")
    if kind not in SOURCE_KINDS:
        raise reference.fault("kind", f"is {kind!r}, which is no source. Use {', '.join(SOURCE_KINDS)}.")
    key = ObjectKey(FLUX_SOURCES, kind, reference.text("namespace") or namespace or sync.key.namespace, name)
    if kind in ("Bucket", "ExternalArtifact"):
        raise NotFollowed(f"its source is {key}, which only the real cluster can read")
    item = bench.made.find(key)
    is_bootstrapped = key == ObjectKey(FLUX_SOURCES, GIT, HOME, HOME)
    if not (item or is_bootstrapped):
        sync.wait_for(Lack.OBJECT)
        raise NotFollowed(f"the deploy does not make its source, {key}. Add that to manifests")
    spec = fields_of(item, f"In {key}, ").section("spec")
    if item and kind == GIT:
        bench.tree.require_address(required(spec, "url"))
        if spec.sections("include"):
            raise NotFollowed(f"its source, {key}, includes other repositories")
    return FluxSource(key, spec)


def entries(
    sync: Sync, reference: Fields, bench: Workbench, lack: Lack
) -> tuple[ObjectKey, dict[str, str] | None]:
    """Return a ConfigMap's or a Secret's name and what it holds, which is None if nothing makes it."""
    kind = required(reference, "kind")
    if kind not in ("ConfigMap", "Secret"):
        raise reference.fault("kind", f"is {kind!r}. Write ConfigMap or Secret.")
    key = ObjectKey("", kind, sync.key.namespace, required(reference, "name"))
    found = bench.made.entries(key)
    if found is None:
        sync.wait_for(Lack.OPTIONAL_OBJECT if flag(reference, "optional") else lack)
    return key, found


def require_here(sync: Sync, spec: Fields, bench: Workbench) -> None:
    """Raise unless the controller would deploy it, and to the case's cluster."""
    if flag(spec, "suspend"):
        raise NotFollowed("it is suspended")
    config = spec.section("kubeConfig")
    name = config.section("secretRef").text("name") or config.section("configMapRef").text("name")
    bench.require_destination(sync, name and f"that of the kubeconfig {name}")


def wrong_kind(source: FluxSource, wanted: str) -> Failed:
    return Failed(f"Its source, {source.key}, cannot give {wanted}. Name another kind of source.")
