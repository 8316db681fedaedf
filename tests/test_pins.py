"""The pinned programs stand in one file, which a tool refreshes."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile

import pytest

from steadyci.core import pins
from tests.standins.files import serving
from tests.support import ROOT


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def package(folder, version):
    path = folder / f"etcd-{version}-h1_0.tar.bz2"
    with tarfile.open(path, "w:bz2") as archive:
        member = tarfile.TarInfo("bin/etcd")
        member.size = len(version)
        archive.addfile(member, io.BytesIO(version.encode()))
    row = {"name": "etcd", "version": version, "build": "h1_0", "build_number": 0, "depends": []}
    return {path.name: row | {"subdir": "linux-64", "sha256": sha256(path.read_bytes())}}


@pytest.fixture
def refresh(tmp_path):
    for name in ("linux-64", "v0.7.1"):
        (tmp_path / name).mkdir()
    packages = package(tmp_path / "linux-64", "3.9.0") | package(tmp_path / "linux-64", "3.10.0")
    (tmp_path / "linux-64/repodata.json").write_text(json.dumps({"packages": packages}))
    (tmp_path / "v0.7.1/brev-cli_0.7.1_checksums.txt").write_text(
        "".join(
            f"{digit * 64}  brev-cli_0.7.1_linux_{arch}.tar.gz\n"
            for digit, arch in (("1", "amd64"), ("2", "arm64"))
        )
    )
    file = shutil.copy(pins.PATH, tmp_path)

    def run(*specs):
        with serving(tmp_path) as server:
            places = [f"--file={file}", f"--channel={server.url}", f"--brev-releases={server.url}"]
            command = [sys.executable, ROOT / "tools/refresh_pins.py", *places, *specs]
            done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stderr, json.loads((tmp_path / "pins.json").read_text())

    return run


def test_the_newest_package_and_a_named_cli_are_pinned_and_older_checksums_stay(refresh):
    code, said, pinned = refresh("etcd", "brev-cli=0.7.1")
    assert code == 0, said
    etcd = pinned["conda-forge"]["etcd"]
    assert (etcd["version"], etcd["programs"]) == ("3.10.0", {"etcd": sha256(b"3.10.0")})
    added = {"brev-cli_0.7.1_linux_amd64": "1" * 64, "brev-cli_0.7.1_linux_arm64": "2" * 64}
    assert pinned["brev-cli"] == {
        "version": "0.7.1",
        "checksums": pins.load()["brev-cli"]["checksums"] | added,
    }


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("etcd=3.10.0", "differs from the checksum in its channel's index"),
        ("etcd=4", "has no etcd=4 for linux-64"),
        ("brev-cli=0.8.0", "404"),
        ("kind", "kind is not pinned"),
    ],
)
def test_a_pin_that_cannot_be_proved_changes_nothing(refresh, tmp_path, spec, message):
    with (tmp_path / "linux-64/etcd-3.10.0-h1_0.tar.bz2").open("ab") as archive:
        archive.write(b"\0")
    code, said, pinned = refresh("etcd=3.9.0", spec)
    assert (code, pinned) == (1, pins.load()) and message in said


def test_nodes_claim_the_version_of_the_pinned_control_plane(job):
    nodes = job("kwok-nodes", service="eks", profiles="builtin").value("nodes")
    claimed = {each["status"]["nodeInfo"]["kubeletVersion"] for each in nodes}
    assert claimed == {"v" + pins.load()["conda-forge"]["kubernetes-server"]["version"]}


def test_the_manual_gives_the_pinned_versions():
    manual = (ROOT / "docs/deploys.md").read_text()
    assert [name for name, pin in pins.load()["conda-forge"].items() if pin["version"] not in manual] == []
