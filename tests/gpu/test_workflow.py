"""The manual's workflow and hook for self-hosted runners, and the rescue that follows a full GPU."""

import os
import subprocess
import sys
import time

import pytest

from tests.standins.github import TOKEN
from tests.standins.github_world import REPOSITORY, Spec
from tests.support import ROOT
from tests.support.clock import FakeClock
from tests.support.docs import blocks, named
from tests.support.logs import step_log
from tests.support.machines import install
from tests.support.run import obeyed
from tests.support.runners import MINUTE, exited


@pytest.fixture
def clock(tmp_path_factory):
    """Real processes read the real clock, so the stand-in's past must lead up to it."""
    return FakeClock(tmp_path_factory.mktemp("clock") / "time", time.time() - 20 * MINUTE)


def test_a_full_gpu_stops_the_job_before_its_tests_and_the_rescue_repeats_it(act, github, job, gpus):
    install(job.folder / "path/nvidia-smi", f'HOME={job.env["HOME"]} exec {job.folder}/bin/nvidia-smi "$@"')
    act.labels, act.path = ["ubuntu-latest", "self-hosted"], f"{job.folder}/path:{act.path}"
    # By default a full GPU is waited for, which under act would take real time.
    workflow = named("GPU tests on our own runners").replace(
        "gpu-check@v1", "gpu-check@v1\n        with: {min-free-vram: 90%}"
    )
    run_id = github.add_run(Spec(seconds=None))

    def attempt():
        done = act.run(workflow, "push", env={"RUNNER_NAME": "gpu-07"})
        errors = [
            (name, text, at.get("title", ""))
            for name, at, text in obeyed(done.log.replace("❗", ""))
            if name == "error"
        ]
        failed = {
            "conclusion": "failure",
            "annotations": [*errors, exited(75)],
            "log": step_log(*done.printed("")),
        }
        github.finish(run_id, **(failed if done.code else {}))
        return done

    gpus(used=22000, pid=4242)
    full = attempt()
    assert (full.code, full.printed("tested")) == (1, []) and "exit status 75" in full.log, full.log
    assert "runner gpu-07" in full.log and "held by process 4242 python" in full.log
    env = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY}
    without_triage = named("Rescue after outages").replace("triage: true", "triage: false")
    rescue = act.run(without_triage, "schedule", env=env, secrets={"GITHUB_TOKEN": TOKEN})
    assert (rescue.code, [each.run_id for each in github.reruns()]) == (0, [run_id]), rescue.log
    gpus()
    assert (attempt().printed("tested"), github.state(run_id)["conclusion"]) == ([""], "success")


@pytest.mark.parametrize(("used", "code"), [(0, 0), (22000, 75)])
def test_the_hook_in_the_manual_gives_the_checks_verdict(job, gpus, tmp_path, used, code):
    (hook,) = [block.text for block in blocks("bash") if block.name.startswith("gpu-check")]
    (tmp_path / "hook.sh").write_text(hook.replace("/opt/steadyci", str(ROOT)).replace("--wait 10m", ""))
    gpus(used=used)
    env = job.step_env({"PATH": f"{job.folder}/bin:{os.path.dirname(sys.executable)}:/usr/bin:/bin"})
    done = subprocess.run(["bash", "-e", "hook.sh"], env=env, capture_output=True, text=True)
    assert (done.returncode, "::error title=steadyci unavailable" in done.stdout) == (code, bool(code))
