"""Reads Helm's record of a release, which holds all that the chart rendered."""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterator

from steadyci.core.errors import Failed
from steadyci.kwok.kube import kubeyaml
from steadyci.kwok.kube.objects import Object, lookup, title

TYPE = "helm.sh/release.v1"


def rendered(secret: Object, *, all_hooks: bool) -> Iterator[tuple[str, str]]:
    """Yield each template's path and what it gave. `secret` is the one in which Helm keeps the release."""
    release = _release(secret)
    yield from _templates(release)
    for hook in release.get("hooks") or ():
        if all_hooks or _has_run(hook):
            yield hook["path"], hook["manifest"]


def not_run(secret: Object) -> Iterator[Object]:
    """Yield the objects of the hooks that did not run, such as tests."""
    for hook in _release(secret).get("hooks") or ():
        if not _has_run(hook):
            yield from _named_objects(hook["manifest"], hook["path"], secret["metadata"]["namespace"])


def upgrade_hooks(secret: Object) -> Iterator[Object]:
    """Yield the objects of the hooks that every upgrade runs."""
    for hook in _release(secret).get("hooks") or ():
        if {"pre-upgrade", "post-upgrade"}.intersection(hook.get("events") or ()):
            yield from _named_objects(hook["manifest"], hook["path"], secret["metadata"]["namespace"])


def hooks(secret: Object) -> Iterator[Object]:
    """Yield the objects of every hook."""
    for hook in _release(secret).get("hooks") or ():
        yield from _named_objects(hook["manifest"], hook["path"], secret["metadata"]["namespace"])


def written_by(verb: str, release: Object) -> Iterator[Object]:
    """Yield what `helm install` or `helm upgrade` would write. `release` is the output of its dry run."""
    for path, text in _templates(release):
        yield from _named_objects(text, path, release["namespace"])
    for hook in release.get("hooks") or ():
        if {f"pre-{verb}", f"post-{verb}"}.intersection(hook.get("events") or ()):
            yield from _named_objects(hook["manifest"], hook["path"], release["namespace"])


def _templates(release: Object) -> Iterator[tuple[str, str]]:
    _, *parts = re.split(r"(?m)^---\n# Source: (.*)\n", release.get("manifest") or "")
    yield from zip(parts[::2], parts[1::2], strict=True)


def _named_objects(text: str, path: str, default_namespace: str) -> Iterator[Object]:
    """Yield the objects with only a name and a namespace for their metadata."""
    for item in kubeyaml.parse_all(text.encode(), path):
        if name := lookup(item, "metadata.name"):
            namespace = item["metadata"].get("namespace") or default_namespace
            yield {**item, "metadata": {"name": str(name), "namespace": str(namespace)}}


def _has_run(hook: Object) -> bool:
    return bool(lookup(hook, "last_run.phase") == "Succeeded")


def _release(secret: Object) -> Object:
    """Helm compresses the record and encodes it, and the Secret encodes it again."""
    try:
        release: Object = json.loads(
            gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"])))
        )
    except (KeyError, ValueError, OSError, EOFError, zlib.error):
        raise Failed(
            f"{title(secret)} is not a Helm release that can be read, so its objects are unknown."
        ) from None
    return release
