"""Machines without a driver, the look after a script that passed, and `gpu-check: false`."""

import functools
import sys

import pytest

from tests.support.brev import annotated
from tests.support.gpus import build_libcuda

INSTALL = "echo state=fine >>~/.gpus"
ONCE_MORE = ("machine", {"during_script": True})


@pytest.mark.parametrize("health", ["HEALTHY", "UNHEALTHY"])
@pytest.mark.parametrize(
    ("state", "inputs", "waited"),
    [
        ("no-driver", {"run": f"{INSTALL}; nvidia-smi"}, 600),
        ("mismatch", {"setup": INSTALL, "run": "nvidia-smi"}, 600),
        ("no-driver", {"setup": "echo state=no-device >>~/.gpus", "run": INSTALL, "deadline": "5m"}, 300),
    ],
)
def test_a_script_may_install_the_driver(brev_run, brev, clock, health, state, inputs, waited):
    brev.overrides = {"healthStatus": health}
    brev.fail("setup", state)
    result = brev_run(**inputs)
    assert (result.code, len(brev.made()), brev.alive()) == (0, 1, []), result.log
    assert "has no working driver" in result.annotations("warning")[0].message
    assert waited - 20 <= sum(clock.waits) < waited + 20


def test_a_script_may_install_nvidia_smi_itself(brev_run, machines):
    smi = machines.folder / "machine-bin/nvidia-smi"
    smi.rename(machines.folder / "package")
    result = brev_run(run=f"cp {machines.folder}/package {smi}")
    assert result.code == 0 and "nvidia-smi is not installed" in result.annotations("warning")[0].message


@pytest.mark.parametrize(
    ("script", "exit_code", "evidence"),
    [
        ("true", "0", "couldn't communicate with the NVIDIA driver"),
        ("exit 3", "3", "couldn't communicate with the NVIDIA driver"),
        ("echo state=no-device >>~/.gpus", "0", "No devices were found"),
        ("echo state=other-model >>~/.gpus", "0", "1 x Tesla T4, not L4"),
    ],
)
def test_a_machine_that_still_has_no_gpu_is_unavailable(brev_run, brev, script, exit_code, evidence):
    brev.fail("setup", "no-driver")
    result = brev_run(run=script, keep_on_failure="1h")
    assert (result.code, result.outputs["exit_code"], brev.alive()) == (75, exit_code, [])
    assert annotated(result)[:2] == ONCE_MORE
    assert "still has no usable GPU after the script" in result.reason and evidence in result.reason


def test_a_failure_after_the_driver_was_installed_is_real(brev_run, brev):
    brev.fail("setup", "no-driver")
    result = brev_run(run="echo state=needs-reset >>~/.gpus; exit 3")
    assert (result.code, result.reason) == (1, "The script exited with 3.")


def test_an_outage_in_the_install_is_retried(brev_run, brev):
    brev.fail("setup", "no-driver")
    outage = "echo 'curl: (6) Could not resolve host: github.com'; exit 6"
    assert brev_run(setup=f"if ((STEADYCI_ATTEMPT == 1)); then {outage}; fi; {INSTALL}").code == 0


def test_a_pass_without_a_driver_does_not_count_until_the_gpus_are_seen(brev_run, brev):
    brev.overrides = {"healthStatus": "UNHEALTHY"}
    brev.fail("setup", "no-driver")
    brev.fail("ssh", 503, skip=2)
    result = brev_run()
    assert (result.code, result.outputs["exit_code"], annotated(result).dependency) == (75, "0", "ssh")


def test_a_machine_without_a_driver_is_replaced_while_that_is_allowed(brev_run, brev, machines):
    brev.fail("setup", "no-driver")
    result = brev_run(run=f"touch ~/started; {INSTALL}", max_machines=2)
    started = [each.parent.name for each in machines.homes.glob("*/started")]
    assert (result.code, len(brev.made()), started) == (0, 2, brev.made()[1:])


def test_a_machine_that_vanishes_while_its_driver_is_awaited_is_not_used(provision, brev, clock):
    brev.fail("setup", "no-driver")
    sleep = clock.sleep
    clock.sleep = lambda seconds: (sum(clock.waits) > 100 and brev.vanish(), sleep(seconds))
    result = provision()
    assert result.code == 75 and "is gone" in result.reason


def test_no_separate_step_passes_without_a_gpu_unless_its_check_is_off(provision, job, brev):
    brev.fail("setup", "no-driver")
    held = provision()
    execute = functools.partial(job, "brev-exec", lease_file=held.outputs["lease_file"])
    steps = [execute(run=each) for each in ("true", "exit 3")]
    steps += [execute(run="true", gpu_check=False), execute(run=INSTALL), execute(run="nvidia-smi")]
    assert [each.code for each in (held, *steps)] == [0, 75, 1, 0, 0, 0]
    assert ["still has no usable GPU" in each.log for each in steps] == [True, True, False, False, False]
    assert steps[-1].annotations() == []


def test_cuda_must_start_on_a_rented_machine(brev_run, machines, tmp_path):
    library = build_libcuda(tmp_path)
    starts = f'[ -e ~/.cuda ] || echo 802 >~/.cuda; LD_LIBRARY_PATH={library} exec {sys.executable} "$@"'
    machines.tool("python3", starts)
    result = brev_run()
    assert result.code == 75 and "after the script: CUDA cannot start (cuInit gave error 802" in result.reason
    assert brev_run(run="echo 0 0000:01:1E.0 >~/.cuda").code == 0


def test_a_cuda_that_hangs_on_a_rented_machine_is_named(provision, job, machines, monkeypatch):
    lease_file = provision().outputs["lease_file"]
    monkeypatch.setattr("steadyci.gpu.nvidia_smi.TIMEOUT", 1)
    machines.tool("python3", "echo steadyci-cuda: starting; sleep 5")
    result = job("brev-exec", lease_file=lease_file, run="true")
    assert result.code == 0 and "CUDA hung or crashed" in result.annotations("warning")[0].message


@pytest.mark.parametrize(
    ("state", "evidence"), [("lost", "GPU is lost"), ("uncorrectable", "2 uncorrectable")]
)
def test_a_pass_on_a_gpu_that_broke_does_not_count(brev_run, tmp_path, state, evidence):
    result = brev_run(run=f"echo state={state} >>~/.gpus; touch log", download="log")
    assert (result.code, result.outputs["exit_code"], (tmp_path / "log").exists()) == (75, "0", True)
    assert annotated(result)[:2] == ONCE_MORE and evidence in result.reason


@pytest.mark.parametrize("state", ["mismatch", "no-driver", "needs-reset", "mig-empty"])
def test_what_a_program_can_do_to_a_gpu_leaves_a_pass_alone(brev_run, state):
    result = brev_run(run=f"echo state={state} >>~/.gpus")
    assert (result.code, result.annotations()) == (0, [])


def test_a_pass_stands_with_a_warning_when_the_gpus_cannot_be_seen_again(brev_run, brev):
    brev.fail("ssh", 503, skip=2)
    result = brev_run()
    assert result.code == 0 and "The GPUs could not be checked after the script" in result.log


def test_triage_does_not_clear_a_script_that_broke_the_driver(brev_run):
    result = brev_run(run="echo state=mismatch >>~/.gpus; nvidia-smi", triage=True)
    assert (result.code, result.reason) == (1, "The script exited with 18.")


def test_the_check_can_be_switched_off(brev_run, provision, job, brev, machines, clock):
    brev.overrides = {"healthStatus": "UNHEALTHY"}
    machines.tool("nvidia-smi", f"touch {machines.folder}/asked; exit 15")
    whole, held = brev_run(setup="true", gpu_check=False), provision(gpu_check=False)
    step = job("brev-exec", lease_file=held.outputs["lease_file"], run="exit 3", gpu_check=False)
    assert [(each.code, each.annotations("warning")) for each in (whole, held, step)] == [
        (0, []),
        (0, []),
        (1, []),
    ]
    assert sum(clock.waits) < 60 and not (machines.folder / "asked").exists()
