"""What stops `gpu-check` is an outage to `triage` too, and a full GPU is explained."""

import subprocess

import pytest

from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failed_job import LONGEST_EVIDENCE

# The format is that of https://github.com/pytorch/pytorch/pull/99699.
FULL = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {tried} GiB. GPU 0 has a total capacity "
    "of 79.14 GiB of which 512.00 MiB is free. {processes} Of the allocated memory 1.50 GiB is allocated by "
    "PyTorch, and 10.38 MiB is reserved by PyTorch but unallocated. If reserved but unallocated memory is "
    "large try setting PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation."
)
OURS = "Including non-PyTorch memory, this process has 2.00 GiB memory in use."


def process(pid, size):
    return f"Process {pid} has {size} memory in use. "


def judge(output, code):
    classifier = Classifier()
    classifier.feed(output)
    return classifier.judge(code)


@pytest.mark.parametrize("state", ["mismatch", "cut-off", "no-device", "lost", "no-handle"])
def test_a_step_that_nvidia_smi_ends_has_the_checks_verdict(job, gpus, state):
    gpus(state)
    done = subprocess.run(["nvidia-smi"], env=job.step_env(), capture_output=True)
    found = judge(done.stdout, done.returncode)
    assert (job("gpu-check").code, found.cause, found.dependency) == (75, "outage", "gpu")


def test_a_log_alone_does_not_show_that_the_runner_should_have_had_a_driver(job, gpus):
    gpus("no-driver")
    done = subprocess.run(["nvidia-smi"], env=job.step_env(), capture_output=True)
    assert (done.returncode, judge(done.stdout, done.returncode).cause) == (9, "change")


@pytest.mark.parametrize(
    ("tried", "processes", "remark"),
    [
        (2, process(71, "76.00 GiB") + OURS, "[another process held 76.0 GiB of the GPU: 71]"),
        (
            2,
            process(7, "512.00 MiB") + process(8, "76.00 GiB") + OURS,
            "[other processes held 76.5 GiB of the GPU: 8, 7]",
        ),
        (
            2,
            process(71, "76.00 GiB") + process(72, "2.00 GiB"),
            "[another process held 76.0 GiB of the GPU: 71]",
        ),
        (2, process(72, "78.00 GiB"), ""),  # In a container, the only process is the one that failed.
        (2, OURS, "[other processes held 76.6 GiB of the GPU]"),
        (1, OURS.replace("2.00", "78.00"), ""),
        (100, process(71, "76.00 GiB") + OURS, ""),
    ],
)
def test_the_evidence_says_who_held_the_memory_and_the_failure_stays_real(tried, processes, remark):
    found = judge(FULL.format(tried=tried, processes=processes).encode() + b"\n", 1)
    assert (found.cause, found.rule, len(found.evidence)) == ("change", "gpu-out-of-memory", LONGEST_EVIDENCE)
    assert found.evidence.endswith(f"... {remark}".strip())
