"""Adds to Helm's error the cause and the cure, where Helm names neither."""

import re
from collections.abc import Iterable, Iterator

from steadyci.kwok.deploy.helm import set_values
from steadyci.kwok.deploy.helm.rendered import Rendered
from steadyci.kwok.kube.objects import lookup

_VERSION_REFUSED = re.compile(
    r"requires kubeVersion: (.*) which is incompatible with Kubernetes v1\.(\d+)\.\d+(-?)"
)
_UNKNOWN_FIELD = re.compile(r"\.(\S+): field not declared in schema")
_NO_API_VERSION = re.compile(r'could not find the requested resource|in version ""|apiVersion not set')
# Helm words these in pkg/kube/client.go, and the API server in sigs.k8s.io/structured-merge-diff.
_REFUSED_OBJECT = re.compile(r"(?:apply failed for|while applying) object \S*/(\S+) \S+, Kind=(\w+):")
# Nobody manages the rollingUpdate that Kubernetes fills in, so no apply takes it out.
_DEFAULT_STAYS = "may not be specified when strategy `type` is 'Recreate'"
_ONLY_SERVER_SIDE = re.compile(
    r"duplicate entries for key"
    r"|associative list with(?:out)? keys"
    r'|[^\]]: Invalid value: "null": \S+ in body must be of type'  # Otherwise a null field is dropped.
    r"|Apply failed with \d+ conflict"
    r"|apply failed for object \S*/ \S+, Kind=\w+: resource name may not be empty"  # It has a generateName.
)
_REPLICAS_CONFLICT = re.compile(r"Apply failed with \d+ conflict.*\.spec\.replicas")


def is_only_server_side(said: str, verb: str) -> bool:
    """Return whether client-side apply would have taken what was refused."""
    if _UNKNOWN_FIELD.search(said):
        return False
    return bool(_ONLY_SERVER_SIDE.search(said)) or _keeps_rolling_update(said, verb)


def _keeps_rolling_update(said: str, verb: str) -> bool:
    return verb == "upgrade" and "server-side apply failed" in said and _DEFAULT_STAYS in said


def advice(said: str, verb: str, is_private: bool) -> Iterator[str]:
    if version := _version_advice(said, is_private):
        yield version
    if "failed parsing --set" in said:
        yield f"Helm cannot read the input set. {set_values.SYNTAX}"
    if "unknown flag: --labels" in said:
        yield "With kubeconfig, a chart needs Helm 3.13 or later. Put one on PATH."
    if unknown := _UNKNOWN_FIELD.search(said):
        refused = [f"{kind} {name}" for name, kind in _REFUSED_OBJECT.findall(said[: unknown.start()])]
        subject = refused[-1] if refused else "It"
        yield f"{subject} has the unknown field {unknown[1]}. Correct its spelling or its indentation."
    if _keeps_rolling_update(said, verb):
        yield (
            "The old version's rollingUpdate stays unless its template spelt it out. Set maxSurge: 0 with "
            "maxUnavailable: 1 instead; a later upgrade can then change to Recreate."
        )
    if _REPLICAS_CONFLICT.search(said):
        yield "Its autoscaler has changed the replicas. Leave them out of the template when there is one."


def lies_in_a_template(said: str) -> bool:
    return bool(_REFUSED_OBJECT.search(said) or _NO_API_VERSION.search(said))


def templates_at_fault(said: str, templates: Iterable[Rendered]) -> Iterator[str]:
    """Yield a sentence for each template that gave what Helm refused."""
    refused = _REFUSED_OBJECT.findall(said)
    for template in templates:
        for item in template.objects():
            kind, name = item.get("kind"), lookup(item, "metadata.name")
            if kind and not item.get("apiVersion"):
                yield (
                    f"{template.path} gives {kind} {name} no apiVersion. Add it, or look for a `-}}}}` or "
                    "`{{-` that joins its line to a comment."
                )
            elif (name, kind) in refused:
                yield f"{kind} {name} comes from {template.path}."


def _version_advice(said: str, is_private: bool) -> str:
    if not (found := _VERSION_REFUSED.search(said)):
        return ""
    wanted, ours, has_suffix = found[1], int(found[2]), found[3]
    floors = [
        int(minor) for minor in re.findall(r"(?<![<!=\d.v ])\s*(?:>=?|[~^=])?\s*v?1\.(\d+)", f"|{wanted}")
    ]
    if is_private and floors and min(floors) > ours:
        return (
            f" That is steadyci's limit and not the cloud's: its control plane is Kubernetes 1.{ours}. "
            "Put a newer one's programs on PATH, or set kubeconfig."
        )
    if has_suffix and not re.search(r"\d-", wanted):
        return (
            " This cloud reports its version with a suffix, which Helm takes for a pre-release. End each "
            "version in the chart's kubeVersion with -0, as in `>=1.28.0-0`."
        )
    return ""
