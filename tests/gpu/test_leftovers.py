"""`end-leftovers`, on real processes that the tests start."""

import os
import signal
import subprocess

import pytest

from steadyci.gpu import holders
from tests.support import needs
from tests.support.machines import install

THIS_JOB = {
    "GITHUB_RUN_ID": "200",
    "GITHUB_RUN_ATTEMPT": "1",
    "GITHUB_JOB": "test",
    "RUNNER_TRACKING_ID": "github_now",
}
EARLIER = {"GITHUB_RUN_ID": "100", "RUNNER_TRACKING_ID": "github_then"}
# The device is a file in the process's own /dev, so that no test can touch a real GPU.
HOLD = 'mount -t tmpfs none /dev && exec 3>"$1" && exec bash -c "echo ready; read -r" hunter2-argument'


@pytest.fixture
def start(job, gpus):
    """Starts a process with the job's variables and these changes. None removes a variable."""
    unshare = [needs.program("unshare"), "--mount", *(["--map-root-user"] if os.getuid() else [])]
    started = []
    job.env.update(THIS_JOB)
    gpus()

    def run(device="/dev/nvidia1", **changes):
        env = {**job.env, "API_TOKEN": "hunter2-variable", **changes}
        process = subprocess.Popen(
            [*unshare, "bash", "-c", HOLD, "hold", device],
            env={name: value for name, value in env.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        started.append(process)
        if process.stdout.readline() != b"ready\n":
            needs.missing("a mount namespace", "run ./check on Linux, with user namespaces allowed")
        return process

    yield run
    for process in started:
        process.kill()
        process.communicate()


def test_a_leftover_is_ended_and_every_other_process_is_named_and_left(job, gpus, start):
    leftover, other_leg = start(**EARLIER), start(RUNNER_TRACKING_ID="github_then")
    no_job = dict.fromkeys([*THIS_JOB, "RUNNER_NAME", "RUNNER_TEMP"])
    spared = [
        (start(**no_job), "nothing shows that a job started it"),
        (start(**EARLIER, RUNNER_NAME="gpu-08"), "another runner's job started it"),
        (start(**EARLIER, RUNNER_TEMP="/other/_temp"), "another runner's job started it"),
        (start(), "this job started it"),
        (start(GITHUB_RUN_ID="100"), "this job started it"),
        (start(RUNNER_TRACKING_ID=None), "this job may have started it"),
        # nvidia-smi gives the host's id of a holder, which here is the id of a process that holds no GPU.
        (reused := start("/dev/other", **EARLIER), "only nvidia-smi lists it"),
    ]
    on_other_gpus = [start("/dev/nvidia0", **EARLIER), start("/dev/nvidia10", **EARLIER)]
    gpus(pid=reused.pid, program="bash", used=100)
    result = job.script("gpu-check", end_leftovers=True, env={"CUDA_VISIBLE_DEVICES": "1"})
    assert (result.code, leftover.poll(), other_leg.poll()) == (0, -signal.SIGKILL, -signal.SIGKILL)
    assert sorted(result.value("leftovers"), key=lambda each: each["run_id"]) == [
        {"pid": leftover.pid, "name": "bash", "run_id": "100"},
        {"pid": other_leg.pid, "name": "bash", "run_id": "200"},
    ]
    assert f"process {leftover.pid} bash of run 100" in result.annotations("warning")[0].message
    for process, why in spared:
        assert process.poll() is None and f"process {process.pid} bash ({why})" in result.log
    assert [each.poll() for each in on_other_gpus] == [None, None] and not result.printed("hunter2")


@pytest.mark.parametrize("mark", [None, ""])
def test_the_memory_of_a_leftover_that_escaped_the_runner_is_free_without_a_wait(job, gpus, start, mark):
    leftover = start(GITHUB_RUN_ATTEMPT="0", RUNNER_TRACKING_ID=mark)
    with (job.folder / "home/.gpus").open("a") as file:
        file.write(f"\n[ ! -e /proc/{leftover.pid}/fd/3 ] || used=22000 pid={leftover.pid}")
    before = job("gpu-check", min_free_vram="90%")
    assert (before.code, before.value("leftovers"), leftover.poll()) == (75, [], None)
    assert f"held by process {leftover.pid} python with 21.5 GiB" in before.reason
    after = job.script("gpu-check", min_free_vram="90%", end_leftovers=True)
    assert (after.code, leftover.poll()) == (0, -signal.SIGKILL)


@pytest.mark.parametrize(
    ("state", "env", "said"),
    [
        ("fine", {"RUNNER_NAME": None}, "(this is not a runner's job)"),
        ("other-last-model", {"CUDA_VISIBLE_DEVICES": "1"}, "not certain which GPUs are this job's"),
    ],
)
def test_nothing_is_ended_in_doubt(job, gpus, start, state, env, said):
    process = start(**EARLIER, RUNNER_NAME=env.get("RUNNER_NAME", "gpu-07"))
    gpus(state)
    result = job("gpu-check", end_leftovers=True, env=env)
    assert (result.code, result.value("leftovers"), process.poll()) == (0, [], None) and said in result.log


def test_nothing_is_ended_on_a_gpu_with_no_device_file(job, start):
    process, smi = start(**EARLIER), job.folder / "bin/nvidia-smi"
    install(smi, smi.read_text().replace("$((number - 1))", "N/A"))
    result = job("gpu-check", end_leftovers=True)
    assert (result.code, process.poll()) == (0, None) and "does not show who holds its GPUs" in result.log


def test_another_users_process_is_left(job, start, monkeypatch):
    process, user = start(**EARLIER), os.getuid()
    monkeypatch.setattr(os, "getuid", lambda: user + 1)
    result = job("gpu-check", end_leftovers=True)
    assert (result.code, result.value("leftovers"), process.poll()) == (0, [], None)
    assert f"process {process.pid} bash (it belongs to another user)" in result.log


def test_an_id_that_went_to_another_process_after_the_proof_gets_no_signal(job, start, monkeypatch):
    successor, read = start(**EARLIER), holders._read
    monkeypatch.setattr(holders, "_read", lambda pid, started: read(pid, started - 1))
    assert job("gpu-check", end_leftovers=True).code == 0
    successor.communicate(b"\n")
    assert successor.returncode == 0


@pytest.mark.parametrize("sees_ids", [True, False])
def test_memory_that_this_job_holds_itself_does_not_make_a_gpu_full(job, gpus, start, sees_ids):
    earlier = start(**EARLIER)
    gpus(used=23000, pid=earlier.pid if sees_ids else "")
    assert job("gpu-check").code == 75
    own = start()
    gpus(used=23000, pid=own.pid if sees_ids else "")
    assert job("gpu-check").code == 0
