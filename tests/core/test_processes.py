import signal
import subprocess
import sys

import pytest

from steadyci.core import processes
from tests.support import ROOT
from tests.support.cluster import processes_in
from tests.support.machines import wait_for

ENV = {"PATH": "/usr/bin:/bin"}
ESCAPES = {
    "a group of its own": "timeout 600 sleep 600",
    "an orphan with no environment": "(env -i timeout 600 sleep 600 &); exec tail -f /dev/null",
    "a daemon": "(setsid sleep 600 &); exec tail -f /dev/null",
    "a session with no environment": "env -i setsid sleep 600 & wait",
}


def sleeping(folder):
    return any(each.startswith("sleep 600") for each in processes_in(folder))


@pytest.mark.parametrize("script", ESCAPES.values(), ids=ESCAPES)
def test_leaving_the_block_kills_what_left_the_process_group(script, tmp_path):
    with processes.start(["bash", "-c", f"{script}; true"], ENV, cwd=tmp_path):
        wait_for(lambda: sleeping(tmp_path))
    wait_for(lambda: not processes_in(tmp_path))


@pytest.mark.parametrize("script", ESCAPES.values(), ids=ESCAPES)
def test_being_killed_kills_them_too(script, tmp_path):
    program = (
        "import sys; from steadyci.core import processes\n"
        f"processes.run(['bash', '-c', sys.argv[1] + '; true'], {ENV}, 600, cwd=sys.argv[2])"
    )
    with subprocess.Popen([sys.executable, "-c", program, script, tmp_path], cwd=ROOT / "scripts") as parent:
        wait_for(lambda: sleeping(tmp_path))
        parent.send_signal(signal.SIGKILL)
    wait_for(lambda: not processes_in(tmp_path))


def test_being_killed_kills_what_was_started_under_one_watcher(tmp_path):
    program = (
        "import subprocess, sys; from steadyci.core import processes\n"
        f"with processes.watched({ENV}) as env: subprocess.run(['sleep', '600'], env=env, cwd=sys.argv[1])"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], cwd=ROOT / "scripts") as parent:
        wait_for(lambda: sleeping(tmp_path))
        parent.send_signal(signal.SIGKILL)
    wait_for(lambda: not processes_in(tmp_path))


def test_a_neighbour_is_spared(tmp_path):
    with processes.start(["sleep", "600"], ENV) as older:
        with processes.start(["sleep", "600"], ENV) as ours:
            younger = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert (ours.poll(), older.poll(), younger.communicate(b"alive")[0]) == (-9, None, b"alive")
