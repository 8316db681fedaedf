"""The GPU check's decisions, on what the stand-in for nvidia-smi prints."""

import random
import subprocess

import pytest

from steadyci.gpu import health as gpu
from steadyci.gpu import models as gpu_models
from steadyci.gpu import nvidia_smi
from steadyci.gpu.health import ExpectedGpus
from tests.support.machines import PROGRAMS

TWO_L4 = ExpectedGpus(("L4",), 2)


@pytest.fixture
def smi(tmp_path):
    def run(state="fine", model="NVIDIA L4"):
        (tmp_path / ".gpus").write_text(f"state={state} count=2 model='{model}'")
        command = ["bash", PROGRAMS / "nvidia-smi.sh", *nvidia_smi.ARGUMENTS]
        done = subprocess.run(command, env={"HOME": tmp_path}, capture_output=True, text=True)
        return done.returncode, done.stdout

    return run


def test_old_errors_that_were_fixed_are_no_fault(smi):
    reading = nvidia_smi.read(*smi())
    assert (gpu.check(reading, TWO_L4), gpu.damage(reading, 2)) == (gpu.GpuHealth(), "")
    assert (reading.driver, reading.gpus[1][:3]) == ("580.178.04", ("00000000:02:1E.0", "NVIDIA L4", 23034))


@pytest.mark.parametrize(
    ("state", "fault", "patience", "hardware"),
    [
        ("no-driver", "exited with 9 (NVIDIA-SMI has failed because", 600, False),
        ("mismatch", "Driver/library version mismatch", 600, False),
        ("no-device", "exited with 6 (No devices were found)", 60, True),
        ("lost", "exited with 15 (Unable to determine the device handle", 0, True),
        ("no-handle", "GPU0: 0000:00:1E.0: Unknown Error", 0, True),
        ("one-less", "shows 1 x NVIDIA L4, not 2 GPUs", 60, True),
        ("uncorrectable", "the NVIDIA L4 at 00000000:02:1E.0 has 2 uncorrectable memory errors", 0, True),
        ("remap-pending", "has a row remapping pending", 0, False),
        ("remap-failed", "failed to remap a row", 0, False),
        ("needs-reset", "needs a reset", 0, False),
        ("fabric", "02:1E.0 is still waiting for the fabric manager", 600, False),
        ("mig-empty", "02:1E.0 has MIG on and no instance", 600, False),
        ("other-model", "shows 2 x Tesla T4, not L4", 0, False),
    ],
)
def test_every_fault_stops_a_start_but_only_broken_hardware_clears_a_script(
    smi, state, fault, patience, hardware
):
    reading = nvidia_smi.read(*smi(state))
    finding = gpu.check(reading, TWO_L4)
    assert fault in finding.fault and finding.patience == patience
    assert bool(gpu.damage(reading, 2)) == hardware


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("<volatile>", "<volatile><double_bit><total>1</total></double_bit>", "1 uncorrectable memory error"),
        (
            "<volatile>",
            "<volatile><sram_uncorrectable_parity>4</sram_uncorrectable_parity>",
            "4 uncorrectable",
        ),
        ("<pending_retirement>N/A", "<pending_retirement>Yes", "pages waiting to be retired"),
        (">None<", ">Drain and Reset<", "needs a reset"),
        (">P8<", ">GPU is lost<", "has fallen off the bus"),
        ("</gpu>", "</gpu>\nUnable to determine the device handle for GPU2: Unknown Error\n", "GPU2"),
        ("</nvidia_smi_log>", "", "gave no usable report"),
    ],
)
def test_other_drivers_ways_to_show_a_fault(smi, old, new, fault):
    assert fault in gpu.check(nvidia_smi.read(0, smi()[1].replace(old, new, 1)), TWO_L4).fault


def test_the_name_of_a_process_is_neither_markup_nor_evidence(smi):
    process = "<processes><process_name>GPU is lost & <found></process_name></processes></gpu>"
    assert gpu.check(nvidia_smi.read(0, smi()[1].replace("</gpu>", process)), TWO_L4) == gpu.GpuHealth()


@pytest.mark.parametrize(
    ("state", "model", "expected", "warning"),
    [
        ("inforom", "NVIDIA L4", TWO_L4, "infoROM is corrupted"),
        (
            "fine",
            "Graphics Device",
            TWO_L4,
            "calls a GPU Graphics Device, which steadyci cannot match with L4",
        ),
        ("fine", "NVIDIA L4", ExpectedGpus(("Z9000",)), "cannot match with Z9000"),
        ("fine", "NVIDIA A10G", ExpectedGpus(("A10",)), "cannot match with A10"),
        ("fine", "NVIDIA L4", ExpectedGpus(("T4", "L4"), 1), "more than the 1 expected"),
    ],
)
def test_what_only_warns(smi, state, model, expected, warning):
    finding = gpu.check(nvidia_smi.read(*smi(state, model)), expected)
    assert finding.fault == "" and len(finding.warnings) == 1 and warning in finding.warnings[0]


@pytest.mark.parametrize(
    ("wanted", "found", "matches", "ruled_out"),
    [
        ("l4", "NVIDIA L4", True, False),
        ("L4", "NVIDIA L40S", False, True),
        ("L40", "NVIDIA L40S", False, False),
        ("T4", "Tesla T4", True, False),
        ("A100", "NVIDIA A100-SXM4-80GB", True, False),
        ("A100_80G", "NVIDIA A100 80GB PCIe", True, False),
        ("A100 80 GB", "NVIDIA A100-SXM4-40GB", False, True),
        ("A10", "NVIDIA A100-SXM4-40GB", False, True),
        ("A6000", "NVIDIA RTX A6000", True, False),
        ("RTX6000Ada", "NVIDIA RTX 6000 Ada Generation", True, False),
        ("RTX6000", "NVIDIA RTX 6000 Ada Generation", False, False),
        ("RTXPro6000", "NVIDIA RTX PRO 6000 Blackwell Server Edition", True, False),
        ("Z-9000", "nvidia z9000", True, False),
    ],
)
def test_the_names_of_models(wanted, found, matches, ruled_out):
    assert gpu_models.matches(wanted, found) == matches
    if not matches:
        assert gpu_models.rules_out(wanted, found, memory_mib=None, from_user=False) == ruled_out


def test_a_report_that_is_cut_short_or_garbled_never_hides_a_missing_gpu(smi):
    rng, report = random.Random(1), smi("one-less")[1]
    for _ in range(1000):
        at = rng.randrange(len(report))
        garbled = (
            report[:at]
            + rng.choice(["", "<", "&x;", "\0", "9" * 30])
            + report[at + rng.choice((1, 40, 9999)) :]
        )
        assert gpu.check(nvidia_smi.read(0, garbled), TWO_L4).fault
