"""The private control plane: where its programs come from, where it listens, and that it always ends."""

import hashlib
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from steadyci.core.clock import Clock, Deadline
from steadyci.core.errors import Failed, Unavailable
from steadyci.core.retry import Policy
from steadyci.kwok.cluster import programs
from tests.standins.files import serving
from tests.support import needs
from tests.support.cluster import control_plane_programs, processes_in, results, write


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def listeners():
    rows = [
        line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()
    ]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_a_cancelled_run(job, example, number):
    control_plane_programs()
    temp = Path(job.env["RUNNER_TEMP"])
    write("kwok-results/eks@helm.json", '{"verdict": "ok"}')
    process = job.start(
        "kwok-test", recipe="eks", run='cd "$RUNNER_TEMP"; sleep 600 & touch "$OLDPWD/began"; wait'
    )
    try:
        wait_until(lambda: (example / "began").exists() or process.poll() is not None)
        running = " ".join(processes_in(temp))
        assert all(name in running for name in (*programs.CHECKSUMS, "sleep 600"))
        if len(Path("/proc/net/route").read_text().splitlines()) <= 1:  # The namespace holds only the tests.
            assert listeners() == {"0100007F"}
    finally:
        process.send_signal(number)
        result = job.finish(process)
    if number == signal.SIGINT:
        assert (result.code, result.reason) == (1, "Cancelled before it finished.")
    wait_until(lambda: not processes_in(temp))
    assert (list(temp.glob("steadyci-*")), results("kwok-results")) == ([], {})


def program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_a_program_that_dies_is_an_outage_with_its_last_words(job, example):
    control_plane_programs()
    job.clock = Clock()
    program(example / "bin/etcd", "echo 'no space left'; exit 3")
    result = job("kwok-test", recipe="eks", manifests="manifests", env={"PATH": f"bin:{job.env['PATH']}"})
    assert (result.code, result.reason) == (
        75,
        "The private control plane's etcd ended with code 3: no space left [cluster]",
    )
    assert results("kwok-results")["eks@helm"]["verdict"] == "unavailable"


def test_on_another_platform_one_line_says_how_to_get_the_programs(job, example, monkeypatch):
    monkeypatch.setattr(programs, "PLATFORM", ("Plan 9", "mips"))
    result = job("kwok-test", recipe="eks", manifests="manifests", env={"PATH": str(example)})
    assert result.code == 1
    assert result.reason.startswith("PATH lacks etcd, kube-apiserver") and result.reason.endswith(
        programs.BY_HAND
    )


def test_with_no_conda_the_pinned_archive_is_fetched_checked_and_kept(tmp_path, clock):
    helm = next(each for each in programs.PINNED if "helm" in each.programs)
    (tmp_path / "channel/linux-64").mkdir(parents=True)
    archive = tmp_path / "channel/linux-64" / helm.file_name
    shutil.copy(needs.installed("channel/linux-64") / helm.file_name, archive)
    env = {
        "PATH": str(tmp_path),
        "RUNNER_TEMP": str(tmp_path),
        "PIP_NO_INDEX": "1",
        "PIP_CONFIG_FILE": os.devnull,
    }

    def find():
        return programs.find(env, Policy([5], Deadline(clock, 60), clock, print), print, ["helm"])

    with serving(tmp_path / "channel") as channel:
        env["STEADYCI_CONDA_CHANNEL"] = channel.url
        with pytest.raises(Unavailable, match="pip could not install py-rattler"):
            find()
        env["PIP_FIND_LINKS"] = str(needs.installed("wheels"))
        channel.statuses = [503, 503]
        with pytest.raises(Unavailable, match=r"py-rattler could not install .*503") as caught:
            find()
        assert (caught.value.dependency, clock.waits) == ("download", [5])
        good = archive.read_bytes()
        archive.write_bytes(good + b"\0")
        with pytest.raises(Failed, match=rf"has the SHA-256 \w+, not {helm.sha256}, and was thrown away"):
            find()
        assert list(tmp_path.glob("steadyci/program-*")) == []
        archive.write_bytes(good)
        assert find() == find() and os.access(find()["helm"], os.X_OK) and len(channel.paths) == 4


@pytest.fixture
def install(tmp_path, clock):
    """Runs the search with a stand-in for conda, which lays out the real packages' files and then `extra`."""
    source = Path(control_plane_programs()["etcd"]).parent
    for name in ("mkdir", "ln", "rm", "sleep"):
        (tmp_path / name).symlink_to(shutil.which(name))
    env = {"PATH": str(tmp_path), "CONDA": str(tmp_path / "conda"), "RUNNER_TEMP": str(tmp_path)}

    def run(extra=""):
        program(
            tmp_path / "conda/bin/conda",
            f'echo "$@" >> {tmp_path}/calls\nuntil [ "$1" = --prefix ]; do shift; done\n'
            f'mkdir -p "$2/bin"; cd "$2/bin"; ln -s {source}/etcd {source}/kube-* .\n{extra}',
        )
        return programs.find(env, Policy([5], Deadline(clock, 60), clock, print), print)

    return run


def test_the_pinned_programs_are_installed_once(install, tmp_path):
    found = install()
    assert install() == found
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert "--override-channels --channel conda-forge" in call
    pinned = {package.spec.partition("=")[0]: package.spec for package in programs.PINNED}
    assert set(call.split()[-2:]) == {pinned["etcd"], pinned["kubernetes-server"]}
    assert hashlib.sha256(Path(found["etcd"]).read_bytes()).hexdigest() == programs.CHECKSUMS["etcd"]
    assert all(os.access(path, os.X_OK) for path in found.values())


def test_a_program_that_differs_from_its_pin_is_never_installed(install, tmp_path):
    with pytest.raises(Failed, match=r"The downloaded etcd has the SHA-256 \w+, not 2f41d4e1"):
        install("rm etcd; echo other > etcd")
    assert list(tmp_path.glob("steadyci/*/*")) == []


def test_a_download_that_fails_is_retried_and_then_an_outage(install, clock):
    with pytest.raises(Unavailable, match="could not install the control plane: HTTP 503") as caught:
        install("echo HTTP 503; exit 1")
    assert (caught.value.dependency, clock.waits) == ("download", [5])
