"""The action `gpu-check`."""

import shutil
import subprocess

import pytest

from tests.support import needs
from tests.support.machines import install

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.mark.parametrize("state", ["fine", "fabric-joined", "exclusive"])
def test_working_gpus_are_listed(job, gpus, state):
    gpus(state)
    result = job("gpu-check", gpu="L40S, L4", gpu_count=2)
    assert (result.code, result.outputs["driver"], result.annotations()) == (0, "580.178.04", [])
    assert result.value("gpus")[1] == {
        "name": "NVIDIA L4",
        "address": "00000000:02:1E.0",
        "memory_mib": 23034,
    }


@pytest.mark.parametrize(
    ("state", "inputs", "message"),
    [
        ("lost", {"wait": "5m"}, "GPU is lost"),
        ("no-driver", {}, "exited with 9"),
        ("uncorrectable", {}, "2 uncorrectable memory errors"),
        ("fabric", {}, "is still waiting for the fabric manager"),
        ("fabric-refused", {}, "could not join its NVLink fabric (Insufficient Resources)"),
        ("prohibited", {}, "has the compute mode Prohibited"),
        ("mig-empty", {}, "has MIG on and no instance"),
        ("fine", {"gpu_count": 4}, "shows 2 x NVIDIA L4, not 4 GPUs"),
        ("fine", {"gpu": "H100, A100"}, "not H100 or A100"),
        ("fine", {"env": {"PATH": "/nonexistent"}}, "nvidia-smi is not installed"),
    ],
)
def test_a_fault_is_an_outage_of_the_machine(job, gpus, clock, state, inputs, message):
    gpus(state)
    result = job("gpu-check", **inputs)
    (error,) = result.annotations("error")
    assert (result.code, error.title, clock.waits) == (75, "steadyci unavailable: machine", [])
    assert "The runner gpu-07 cannot be used" in result.reason and message in result.reason


@pytest.mark.parametrize("state", ["no-driver", "fabric", "mig-empty"])
def test_a_new_runner_has_time_to_get_ready(job, gpus, clock, state):
    gpus(state)
    assert (job("gpu-check", wait=12).code, clock.waits) == (75, [5, 5, 2])
    clock.sleep = lambda _: gpus("fine")
    assert job("gpu-check", wait="5m").code == 0


def test_an_nvidia_smi_that_hangs_is_a_fault(job, gpus, monkeypatch):
    monkeypatch.setattr("steadyci.gpu.nvidia_smi.TIMEOUT", 0.2)
    install(job.folder / "bin/nvidia-smi", "sleep 60")
    result = job("gpu-check")
    assert (result.code, "gpus" in result.outputs) == (75, False) and "did not answer" in result.reason


@pytest.mark.parametrize(
    ("wanted", "model", "total", "code", "warns"),
    [
        ("A100 80GB", "NVIDIA A100-SXM4-40GB", 40960, 75, False),
        ("H100 94GB", "NVIDIA H100 MIG 1g", 9984, 75, False),
        ("A100", "NVIDIA GeForce GTX 1080 Ti", 11264, 75, False),
        ("A10", "NVIDIA RTX A1000", 8188, 75, False),
        ("H1OO", "Tesla T4", 15360, 1, False),
        ("H1OO", "NVIDIA GeForce GTX 1080 Ti", 11264, 1, False),
        ("H1OO, A100", "Tesla T4", 15360, 75, False),
        ("H1OO, T4", "Tesla T4", 15360, 0, False),
        ("GTX 1080 Ti", "NVIDIA GeForce GTX 1080 Ti", 11264, 0, False),
        ("1080", "NVIDIA GeForce GTX 1080 Ti", 11264, 0, True),
        ("4090", "NVIDIA GeForce RTX 4090", 24564, 0, True),
        ("L4 24GB", "NVIDIA L4", 23034, 0, True),
        ("A100 40GB", "NVIDIA A100-SXM4-80GB", 81920, 0, True),
        ("A100", "GRID A100D-40C", 40960, 0, True),
        ("A100", "NVIDIA PG509-210", 81920, 0, True),
        ("B300", "NVIDIA Graphics Device", 275040, 0, True),
    ],
)
def test_a_gpu_that_cannot_be_the_wanted_model_does_not_pass(job, gpus, wanted, model, total, code, warns):
    gpus(model=model, total=total)
    result = job("gpu-check", gpu=wanted)
    assert (result.code, bool(result.annotations("warning"))) == (code, warns)
    assert (f"2 x {model}, not {wanted.replace(', ', ' or ')}" in result.reason) == bool(code)
    assert result.reason.startswith("Input gpu names no model that steadyci knows") == (code == 1)


@pytest.mark.parametrize("state", ["uncorrectable", "needs-reset", "mig-empty", "lost", "no-handle"])
@pytest.mark.parametrize(
    ("visible", "code"),
    [("0", 0), ("GPU-10000000,GPU-20000000", 0), ("7", 75), ("0, 7", 75), ("GPU-80000000", 75), (None, 75)],
)
def test_a_fault_counts_only_on_the_jobs_own_gpus(job, gpus, state, visible, code):
    gpus(state, count=8)
    result = job("gpu-check", env={VISIBLE: visible})
    assert (result.code, "gpu-07 cannot be used" in result.reason) == (code, bool(code))


@pytest.mark.parametrize(("visible", "code"), [("0,-1,7", 0), ("GPU-1", 0), ("GPU-8", 75)])
def test_cudas_own_rules_for_the_list_hold(job, gpus, visible, code):
    gpus("uncorrectable", count=8)
    result = job("gpu-check", env={VISIBLE: visible})
    assert (result.code, "uncorrectable" in result.reason) == (code, bool(code))


@pytest.mark.parametrize("visible", ["", "-1", "2", "NoDevFiles", "GPU-", "MIG-c", "9" * 5000])
def test_a_job_that_is_given_no_gpu_does_not_pass(job, gpus, visible):
    gpus()
    result = job("gpu-check", env={VISIBLE: visible})
    assert result.code == 75 and "which gives the job none of the 2 GPUs" in result.reason


@pytest.mark.parametrize(
    ("count", "code", "warns"), [(1, 0, False), (2, 0, True), (8, 0, True), (9, 75, False)]
)
def test_the_count_is_of_the_whole_machine(job, gpus, count, code, warns):
    gpus(count=8)
    result = job("gpu-check", gpu_count=count, env={VISIBLE: "3"})
    assert (result.code, len(result.value("gpus"))) == (code, 8)
    assert ("gives the job only 1 of" in result.log, len(result.annotations("warning"))) == (warns, warns)


def test_among_different_models_an_index_means_what_cuda_says(job, gpus, libcuda):
    gpus("other-last-model")
    job.env[VISIBLE] = "0"
    unsure = job("gpu-check", gpu="L4")
    assert unsure.code == 75 and "so all were checked" in unsure.annotations("warning")[0].message
    assert job("gpu-check", gpu="L4", env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}).code == 0
    gpus.cuda(libcuda, 0, 2)
    assert job("gpu-check", gpu="T4").code == 0
    assert "shows 1 x Tesla T4, not L4" in job("gpu-check", gpu="L4").reason


@pytest.mark.parametrize("visible", ["0,1", "GPU-1,GPU-2"])
def test_a_gpu_of_the_job_is_judged_although_cuda_leaves_it_out(job, gpus, libcuda, visible):
    gpus("needs-reset")
    gpus.cuda(libcuda, 0, 1)
    result = job("gpu-check", env={VISIBLE: visible})
    assert result.code == 75 and "at 00000000:02:1E.0 needs a reset" in result.reason


def test_beside_a_lost_gpu_cuda_says_which_is_ours(job, gpus, libcuda):
    gpus("lost", count=3)
    gpus.cuda(libcuda, 0, 2)
    result = job("gpu-check", env={VISIBLE: "GPU-2"})
    assert (result.code, result.value("gpus")[0]["address"]) == (0, "00000000:02:1E.0")
    assert "A GPU that is not this job's is broken" in result.annotations("warning")[0].message
    gpus.cuda(libcuda, 999)
    failed = job("gpu-check", env={VISIBLE: "0"})
    assert failed.code == 75 and "cuInit gave error 999" in failed.reason


@pytest.mark.parametrize(
    ("visible", "in_cuda"), [("GPU-1,GPU-3", [1]), ("0,2", [1]), ("2", [2]), ("MIG-a", [1])]
)
def test_a_lost_gpu_that_may_be_ours_counts_although_cuda_starts(job, gpus, libcuda, visible, in_cuda):
    gpus("lost", count=3)
    gpus.cuda(libcuda, 0, *in_cuda)
    result = job("gpu-check", env={VISIBLE: visible})
    assert result.code == 75 and "GPU is lost" in result.reason


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (802, "CUDA cannot start (cuInit gave error 802 CUDA_ERROR_SYSTEM_NOT_READY)"),
        (-1, "CUDA hung or crashed while it started"),
    ],
)
def test_cuda_must_start_and_is_waited_for(job, gpus, libcuda, clock, code, message):
    gpus()
    gpus.cuda(libcuda, code)
    result = job("gpu-check", wait=7)
    assert (result.code, clock.waits) == (75, [5, 2]) and message in result.reason
    clock.sleep = lambda _: gpus.cuda(libcuda, 0, 1, 2)
    assert job("gpu-check", wait="5m").reason.endswith("on driver 580.178.04. CUDA starts.")


def test_a_cuda_that_hangs_is_a_fault(job, gpus, libcuda, monkeypatch):
    monkeypatch.setattr("steadyci.gpu.nvidia_smi.TIMEOUT", 1)
    gpus()
    gpus.cuda(libcuda, -2)
    result = job("gpu-check")
    assert result.code == 75 and "CUDA hung or crashed" in result.reason


def test_a_pass_says_when_cuda_was_not_tried(job, gpus, tmp_path):
    gpus()
    (tmp_path / "libcuda.so.1").write_text("not a library")
    result = job("gpu-check", env={"LD_LIBRARY_PATH": tmp_path})
    assert result.code == 0 and "CUDA was not tried" in result.reason


@pytest.mark.parametrize(
    ("wanted", "asked"), [("90%", "20.2 GiB"), ("20Gi", "20.0 GiB"), ("4 GB", "3.7 GiB")]
)
def test_free_memory_is_waited_for(job, gpus, clock, wanted, asked):
    gpus(used=20480, pid=4242, program="/opt/a/server --api-key=hunter2 </b/c>")
    result = job("gpu-check", min_free_vram=wanted, wait=7)
    assert (result.code, clock.waits, result.printed("hunter2")) == (75, [5, 2], False)
    assert result.reason == (
        "The runner gpu-07 cannot be used: the NVIDIA L4 at 00000000:02:1E.0 has 2.5 GiB of "
        f"22.5 GiB free, and min-free-vram asks for {asked} (held by process 4242 server with 20.0 GiB). "
        "[machine]"
    )
    assert job("gpu-check", min_free_vram=wanted, env={VISIBLE: "0"}).code == 0
    clock.sleep = lambda _: gpus(used=300)
    assert job("gpu-check", min_free_vram=wanted, wait="1h").code == 0


@pytest.mark.parametrize(
    ("used", "inputs", "warns"), [(12000, {}, 1), (11000, {}, 0), (12000, {"min_free_vram": "1Gi"}, 0)]
)
def test_a_gpu_that_is_mostly_full_warns(job, gpus, used, inputs, warns):
    gpus(used=used)
    result = job("gpu-check", **inputs)
    assert (result.code, len(result.annotations("warning"))) == (0, warns)
    assert ("mostly full" in result.log, "names no process" in result.log) == (warns, warns)


@pytest.mark.parametrize(
    ("state", "used", "message"),
    [("fine", 23000, "has 34 MiB of"), ("exclusive", 300, "one process at a time")],
)
def test_with_no_input_a_gpu_with_no_room_is_waited_for(job, gpus, clock, state, used, message):
    gpus(state, used=used, pid=2**22 + 1)
    result = job("gpu-check")
    assert (result.code, sum(clock.waits)) == (75, 60) and message in result.reason
    assert job("gpu-check", min_free_vram="0%").code == 0
    clock.sleep = lambda _: gpus()
    assert job("gpu-check").code == 0


def test_nvidia_smi_is_found_where_gke_puts_it(job, gpus, tmp_path, monkeypatch):
    gpus()
    monkeypatch.setattr("steadyci.gpu.local._GKE_DRIVER", str(job.folder))
    assert job("gpu-check", env={"PATH": "/usr/bin:/bin"}).code == 0


@pytest.mark.parametrize(("tool", "pci_vendor"), [("rocm-smi", None), (None, "0x1002")])
def test_another_vendors_gpu_is_no_outage(job, tmp_path, monkeypatch, tool, pci_vendor):
    bus = tmp_path / "pci"
    monkeypatch.setattr("steadyci.gpu.vendors._PCI_DEVICES", bus)
    job.env["PATH"] = tmp_path / "bin"

    def plug_in(slot, vendor):
        (bus / slot).mkdir(parents=True)
        (bus / slot / "vendor").write_text(f"{vendor}\n")
        (bus / slot / "class").write_text("0x030200\n")

    if tool:
        install(tmp_path / "bin" / tool, "true")
    if pci_vendor:
        plug_in("0000:01:00.0", pci_vendor)
    result = job("gpu-check")
    assert result.code == 1 and "is AMD's, and gpu-check supports only NVIDIA's" in result.reason
    plug_in("0000:02:00.0", "0x10de")
    assert job("gpu-check").code == 75


@pytest.mark.parametrize("name", ["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"])
def test_a_disk_too_full_for_the_runners_files_is_an_outage(job, gpus, name):
    gpus()
    result = job("gpu-check", env={name: "/dev/full"})
    (error,) = result.annotations("error")
    assert (result.code, error.title) == (75, "steadyci unavailable: machine")
    assert "gpu-07 cannot be used, because its disk is full" in error.message


@pytest.mark.parametrize(
    ("visible", "code"),
    [("MIG-a0000000", 0), ("MIG-b", 75), ("MIG-GPU-20000000/3/0", 0), ("MIG-GPU-20000000/4/0", 75)],
)
def test_with_mig_the_memory_is_that_of_the_jobs_instance(job, gpus, visible, code):
    gpus("mig", used=9000)
    result = job("gpu-check", min_free_vram="8Gi", env={VISIBLE: visible})
    assert (result.code, "has 728 MiB of 9.5 GiB free" in result.reason) == (code, bool(code))


def test_memory_that_cannot_come_or_cannot_be_read_is_not_waited_for(job, gpus, clock):
    gpus()
    small = job("gpu-check", min_free_vram="40Gi", wait="1h")
    assert small.code == 75 and "has only 22.5 GiB for programs" in small.reason
    smi = job.folder / "bin/nvidia-smi"
    install(smi, smi.read_text().replace("$(($1 - $2)) MiB", "N/A"))
    unknown = job("gpu-check", min_free_vram="1%", wait="1h")
    assert (unknown.code, clock.waits) == (0, [])
    assert "Could not tell whether min-free-vram is met" in unknown.annotations("warning")[0].message
    assert job("gpu-check").code == 0


def test_free_disk_is_waited_for(job, gpus, clock, tmp_path):
    gpus()
    job.env["GITHUB_WORKSPACE"] = tmp_path / "not/yet/made"
    assert job("gpu-check", min_free_disk="1Mi").code == 0
    nearly_all = f"{shutil.disk_usage(tmp_path).total // 2**20 - 1}Mi"
    result = job("gpu-check", min_free_disk=nearly_all, wait=7)
    assert (result.code, clock.waits) == (75, [5, 2])
    assert f"gpu-07 cannot be used: the disk of {tmp_path} has" in result.reason


@pytest.mark.parametrize(
    ("name", "value"),
    [("min-free-vram", each) for each in ("20", "101%", "-1Gi", "0.9", "lots")] + [("min-free-disk", "10%")],
)
def test_a_size_needs_its_unit(job, name, value):
    result = job("gpu-check", f"--{name}={value}")
    assert result.code == 1 and result.reason.startswith(f"Input {name} is {value!r}: expected a s")


def test_it_runs_on_a_python_with_no_pip_and_no_packages(job, gpus, libcuda, tmp_path):
    bare = needs.installed("python-3.10/bin/python")
    subprocess.run([bare, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    job.env.update(PIP_NO_INDEX="1", PIP_CONFIG_FILE="/dev/null")
    gpus(used=20480)
    gpus.cuda(libcuda, 0, 1, 2)
    options = {"python": tmp_path / "venv/bin/python", "end_leftovers": True, "min_free_disk": "1Mi"}
    passed, full = (job.script("gpu-check", min_free_vram=each, **options) for each in ("1%", "90%"))
    assert passed.code == 0 and passed.reason.endswith("CUDA starts.")
    assert (full.code, full.annotations("error")[0].title) == (75, "steadyci unavailable: machine")
    assert list((job.folder / "temp").iterdir()) == []
