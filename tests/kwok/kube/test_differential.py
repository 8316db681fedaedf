"""Awkward files go both to us and to the real kubectl and Helm, which must accept and refuse the same."""

import codecs
import json
import random
import subprocess
from pathlib import Path

from steadyci.core.clock import Clock
from steadyci.kwok.kube import kubeyaml
from tests.support import needs
from tests.support.catalogue import Catalogue
from tests.support.cloud_scenarios import server
from tests.support.cluster import control_plane_programs, results, write
from tests.support.scenarios import chart

SCALARS = (
    "y Y n N yes Yes yEs NO on oN Off true TRUE ~ null Null nULL 0 -0 +1 007 08 09.5 0o17 0O17 0x1F 0X1f "
    "-0x1f 0b11 -0b11 1_000 _1 1__0 1.0 1. .5 -.5 +.5e3 1e3 1E+06 1e-3 1e400 1.5.2 12:30 1:2:3 190:20:30.15 "
    "2026-01-02 2026-01-02T03:04:05Z = << .e3 ._5 0x 1e 9007199254740992 '1' '~'"
)
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
AS_JSON = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "%s"}%s}'
FILES = {
    "boolean": HEAD + "data: {a: Y}",
    "boolean-key": HEAD + "data: {y: a, 1: b}",
    "null-key": HEAD + "data: {~: a}",
    "null-value": HEAD + "data: {a: }",
    "number": HEAD + "data: {a: 1e3}",
    "time": HEAD + "data: {a: 12:30, b: 2026-01-02}",
    "infinity": HEAD + "data: {a: .inf}",
    "twice": HEAD + "data: {a: b, a: c}",
    "merge": HEAD + "data: {<<: {a: b}, c: d}",
    "anchor-of-another-document": HEAD + "data: &a {a: b}\n---\n" + HEAD.replace("a}", "b}") + "data: *a",
    "own-tag": HEAD + "data: {a: !secret b}",
    "string-tag": HEAD + "data: {a: !!str 1}",
    "binary": HEAD + "binaryData: {a: !!binary aGk/}",
    "binary-text": HEAD + "data: {a: !!binary aGk/}",
    "unknown-field": HEAD + "date: {a: b}",
    "tab": HEAD + "data:\n\ta: b",
    "control-character": HEAD + 'data: {a: "\x07"}',
    "empty-documents": "---\n# Source: a\n---\n" + HEAD + "---\n",
    "document-end": HEAD + "...\n",
    "comment-after-separator": "--- # first\n" + HEAD,
    "object-after-separator": "# first\n--- " + AS_JSON % ("a", "") + "\n",
    "directive": "%YAML 1.1\n---\n" + HEAD,
    "text-document": "Pulled: chart\n---\n" + HEAD,
    "list": "- " + AS_JSON % ("a", ""),
    "flow": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
    "json": AS_JSON % ("a", ', "data": {"a": "\\ud83d\\ude00 \\/"}'),
    "json-with-tabs": json.dumps(json.loads(AS_JSON % ("a", "")), indent="\t"),
    "json-stream": AS_JSON % ("a", "") + "\n" + AS_JSON % ("b", ""),
    "kind-list": '{"apiVersion": "v1", "kind": "List", "items": [%s]}' % (AS_JSON % ("a", "")),
    "numeric-name": HEAD.replace("a}", "1}"),
    "numeric-label": HEAD.replace("a}", "a, labels: {version: 1.0}}"),
    "crlf": HEAD.replace("\n", "\r\n").encode(),
    "bom": codecs.BOM_UTF8 + HEAD.encode(),
    "utf-16": HEAD.encode("utf-16"),
}
VALUES = {
    "windows-1252": "a: café\n".encode("cp1252"),
    "utf-16": "a: b\r\n".encode("utf-16"),
    "bom": codecs.BOM_UTF8 + b"a: b\n",
    "empty": b"",
    "list": b"- a\n",
    "own-tag": b"a: !secret {b: c}\n",
    "deep": b"a: " + b"[" * 150 + b"]" * 150,
    'comma, and "quotes"': b"a: b\n",
    "tab": b"a:\n\tb: c\n",
}


def kubectl(cluster, *arguments):
    command = [
        needs.program("kubectl"),
        f"--kubeconfig={cluster.config}",
        f"--cache-dir={cluster.config}.cache",
    ]
    return subprocess.run([*command, *arguments], capture_output=True, env={})


def test_each_scalar_is_read_as_kubectl_reads_it(job, shared_cluster):
    chance = random.Random(1)
    drawn = ("".join(chance.choices("0189_.+-eExob", k=chance.randint(2, 5))) for _ in range(3000))
    scalars = [*SCALARS.split(), *(each for each in drawn if each.strip("-."))]
    text = HEAD + "scalars:\n" + "".join(f"  - {each}\n" for each in scalars)
    done = kubectl(
        shared_cluster,
        "create",
        "-f",
        write("a.yaml", text),
        "--dry-run=client",
        "--validate=false",
        "-ojson",
    )
    theirs, ours = (
        json.loads(done.stdout)["scalars"],
        kubeyaml.parse_all(text.encode(), "a.yaml")[0]["scalars"],
    )

    def plain(value):
        return value if value is None or isinstance(value, (str, bool)) else ("number", float(value))

    assert [
        each for each in zip(scalars, theirs, ours, strict=True) if plain(each[1]) != plain(each[2])
    ] == []


def test_manifests(job, tmp_path, shared_cluster):
    job.clock, theirs = Clock(), {}
    for name, content in FILES.items():
        Catalogue(tmp_path).recipe(name, "eks", "l4")
        Path(f"{name}.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        theirs[name] = not kubectl(
            shared_cluster, "apply", "-f", f"{name}.yaml", "--dry-run=server"
        ).returncode
    write("pod.yaml", server())
    job("kwok-test", profiles="builtin", manifests="{recipe}.yaml, pod.yaml")
    ours = {each["recipe"]: each["verdict"] == "ok" for each in results("kwok-results").values()}
    assert ours == theirs and 10 < sum(ours.values()) < len(FILES) - 10


def test_values(job):
    control_plane_programs()
    job.clock, theirs = Clock(), {}
    chart("app", server())
    for name, content in VALUES.items():
        Path(write(f"cases/{name}.yaml", "")).write_bytes(content)
        Path("plain.yaml").write_bytes(content)
        command = [needs.program("helm"), "template", "app", "--values=plain.yaml"]
        theirs[f"eks/l4:{name}.yaml"] = not subprocess.run(command, capture_output=True).returncode
    job("kwok-test", chart="app", values="cases", hardware="eks/l4")
    ours = {each["recipe"]: each["verdict"] == "ok" for each in results("kwok-results").values()}
    assert ours.pop("chart:variants")  # No template reads these values, which is only a doubt.
    assert ours == theirs and not ours["eks/l4:windows-1252.yaml"] and ours["eks/l4:bom.yaml"]
