"""Gathers the objects that describe a cluster, from a file, a folder or a kustomization."""

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from steadyci.core import files, yamlfile
from steadyci.core.errors import Failed
from steadyci.core.fields import Fields
from steadyci.core.yamlfile import Map
from steadyci.kwok import kustomizations
from steadyci.kwok.pools import real_nodes
from steadyci.kwok.pools.cluster_files import placeholders
from steadyci.kwok.pools.real_nodes import Listed

KINDS = (
    "an eksctl ClusterConfig, Karpenter's NodePools, the output of `kubectl get nodes -o yaml`, or a "
    "file with `version`, `service` and `pools`"
)
_EXTENSIONS = (".yaml", ".yml", ".json")
_TERRAFORM = (".tf", ".tf.json", ".tfvars", ".tfstate", ".tofu", ".hcl")
_NO_TERRAFORM = (
    "Terraform is not read. Give the output of `kubectl get nodes -o yaml` from that cluster, or list its "
    "pools in a short file with `version`, `service` and `pools`, as steadyci's docs/clusters.md shows."
)
_LIMIT = 64 * files.MEGABYTE
# A folder's file is read only if it has one of these. They are found in its text, so that a file of ours with
# a slip in its YAML, its kind or its API version is not taken for someone else's.
_SIGNS = (
    rb"apiversion:(eksctl\.io|karpenter\.[a-z0-9.]+|eks\.amazonaws\.com)/",
    rb"kind:(clusterconfig|node(list|pool)?|(ec2|aks)?nodeclass|computeclass|containercluster)\b",
    rb"(?ms)\A(?=.*?[-\n{,]instance-type:).*?(^|[{,]\s*)pools:",
    rb"(?ms)\A(?=.*?\bversion:1\s*(,|#|$)).*?^service:(eks|gke|aks|oke|lke)\s*(,|#|$)",
)
_BETWEEN_LETTERS = b"\0 \t\"'" + bytes(range(128, 256))  # This leaves the letters of any encoding.
_NOT_APPLIED = ("ClusterConfig", "Node", "")  # No kustomization lists these, since kubectl applies none.
_TEXT_FIELDS = ("name", "labels", "taints", "zones")


class _AsWritten(yamlfile.Builder):
    """It refuses a repeated key, and keeps `yes`, `010` and `1.30` as text."""

    def scalar(self, event: Any) -> Any:
        if event.style or event.tag:
            return event.value
        if event.value in ("", "~", "null", "Null", "NULL"):
            return None
        return event.value.lower() if event.value in ("True", "TRUE", "False", "FALSE") else event.value


def in_file(path: str) -> list[Listed]:
    if path.lower().endswith(_TERRAFORM):
        raise Failed(_NO_TERRAFORM, file=path)
    return _parse(_read(path), path)


def in_folder(folder: str) -> list[Listed]:
    """Return those of the files directly in it. A file about something else is skipped."""
    if not (paths := _files(folder)):
        if any(name.lower().endswith(_TERRAFORM) for name in os.listdir(folder)):
            raise Failed(_NO_TERRAFORM, file=folder)
        raise Failed("This folder holds no YAML or JSON file. Correct the input cluster.", file=folder)
    return [listed for path in paths for listed in _if_related(path)]


def of_kustomization(folder: str, built: str) -> list[Listed]:
    """`built` is kustomize's output. A file beside it counts only for what kubectl would not apply."""
    found = _parse(placeholders.marked(built.encode()), folder)
    taken_in = kustomizations.named_by(folder)
    for path in _files(folder):
        if os.path.basename(path) not in kustomizations.NAMES and os.path.realpath(path) not in taken_in:
            found += [listed for listed in _if_related(path) if listed.kind in _NOT_APPLIED]
    return found


def _files(folder: str) -> list[str]:
    try:
        names = sorted(name for name in os.listdir(folder) if name[0] != ".")
    except OSError as error:
        raise files.unreadable(folder, error) from None
    paths = [os.path.join(folder, name) for name in names if name.lower().endswith(_EXTENSIONS)]
    return [path for path in paths if not os.path.isdir(path)]


def _if_related(path: str) -> list[Listed]:
    data = _read(path)
    letters = data.lower().replace(b"\r", b"\n").translate(None, _BETWEEN_LETTERS)
    return _parse(data, path) if any(re.search(sign, letters) for sign in _SIGNS) else []


def _read(path: str) -> bytes:
    data = files.read_bytes(path, _LIMIT)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeError):  # Parsing it says what is wrong.
            data = data.decode("utf-16").encode()
    return placeholders.marked(data)


def _parse(data: bytes, path: str) -> list[Listed]:
    try:
        found = list(real_nodes.objects_of(data, path, f"This is {{}}. Give {KINDS}."))
    except Failed as fault:
        raise _template_explained(fault, data) from None
    strict = [listed for listed in found if listed.kind in ("ClusterConfig", "")]
    if strict:
        written = {document.line: document for document in _written_documents(data, path)}
        for kind, document in strict:
            _restore_text(kind, document, Fields(written.get(document.data.line, Map()), path))
    return found


def _written_documents(data: bytes, path: str) -> Iterator[Map]:
    """A repeated key is refused, as eksctl does: eksctl-io/eksctl pkg/eks/api.go, ParseConfig."""
    for document in yamlfile.parse_all(data, path, _AsWritten):
        if isinstance(document, Map):
            yield document


def _restore_text(kind: str, document: Fields, written: Fields) -> None:
    """Put back the text that YAML's rules have turned into a boolean or a number."""
    if kind:
        if version := written.section("metadata").text("version"):
            document.section("metadata").data["version"] = version
        return
    pools, written_pools = document.data.get("pools"), written.data.get("pools")
    if not (isinstance(pools, list) and isinstance(written_pools, list)):
        return
    for pool, written_pool in zip(pools, written_pools, strict=True):
        if isinstance(pool, Map):
            pool.update({key: written_pool[key] for key in _TEXT_FIELDS if key in written_pool})


def _template_explained(fault: Failed, data: bytes) -> Failed:
    lines = data.splitlines()
    if not (fault.line and fault.line <= len(lines)):
        return fault
    if re.search(rb"\{\{|\{%|%\{|\$\{", lines[fault.line - 1]):
        said = "This line is part of a template. Render the file first, with its own tool or with envsubst."
        return Failed(said, file=fault.file, line=fault.line)
    return fault
