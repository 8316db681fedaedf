"""A whole job on an ordinary OpenSSH server, with nothing of Brev's."""

import io
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from steadyci.core.errors import Dependency, Failed, Unavailable
from steadyci.core.report import Report
from steadyci.core.runtime import Runtime
from steadyci.core.timeline import PhaseClock
from steadyci.core.waiting import Waiter
from steadyci.remote.host import Host
from steadyci.remote.job import JobSettings, RemoteJob
from steadyci.remote.ssh import Ssh
from tests.support.sshd import Sshd


def job_of(script, **changes):
    return JobSettings(
        script=script,
        upload=(),
        download=(),
        download_to=".",
        fail_on_missing=True,
        env="",
        deadline=1800,
        setup="",
        image=None,
        login_shell=False,
        triage=False,
        delays=(),
        rules="",
        min_tests=None,
    )._replace(**changes)


class Server:
    def __init__(self, folder, clock):
        self.home = folder / "homes/plain"
        self.home.mkdir(parents=True)
        self.sshd = Sshd(folder / "sshd", folder / "homes", "/usr/bin:/bin")
        key = folder / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        sign = ["ssh-keygen", "-q", "-s", self.sshd.authority, "-I", "user", "-n", "ubuntu", f"{key}.pub"]
        subprocess.run(sign, check=True)
        self.options = ["-F/dev/null", f"-p{self.sshd.port}", f"-i{key}", "-oSetEnv=MACHINE=plain"]
        self.options += ["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"]
        self.log = io.BytesIO()
        env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self.runtime = Runtime(env, clock, Report(env, self.log, self.log))
        self.runtime.report.declare(["exit_code", "out_of_memory", "outputs", "tests"])

    def run(self, settings, kind=Host):
        env, clock, report = self.runtime
        host = kind("plain", Ssh("ubuntu@127.0.0.1", env, self.options), Waiter(clock, report))
        with ExitStack() as stack:
            return RemoteJob(settings, self.runtime, PhaseClock(clock), stack).perform(host, 60)


@pytest.fixture
def server(tmp_path, clock, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = Server(tmp_path / "server", clock)
    yield found
    found.sshd.close()


def test_files_go_up_the_script_runs_and_files_come_back(server):
    Path("given").write_text("text\n")
    settings = job_of(
        'echo "$WORD"; tr a-z A-Z <given >made', upload=["given"], download=["made"], env="WORD=hello"
    )
    assert server.run(settings) == "The script passed on plain."
    assert Path("made").read_text() == "TEXT\n" and b"\nhello\n" in server.log.getvalue()


def test_the_scripts_exit_code_is_reported_as_it_was(server):
    with pytest.raises(Failed, match=r"^The script exited with 75\.$"):
        server.run(job_of("exit 75"))
    assert server.runtime.report.outputs["exit_code"] == 75


def test_the_script_starts_once_across_a_cut_connection(server):
    relay = server.runtime.report.relay

    def cut_at_first_line(chunk):
        relay(chunk)
        if b"first" in chunk:
            server.sshd.down()
            server.sshd.up()
            (server.home / "go").touch()

    server.runtime.report.relay = cut_at_first_line
    server.run(job_of("echo x >>~/starts; echo first; until [ -e ~/go ]; do sleep .05; done; echo last"))
    log = server.log.getvalue()
    assert ((server.home / "starts").read_text(), log.count(b"first\n"), log.count(b"last\n")) == (
        "x\n",
        1,
        1,
    )
    assert b"resuming its log" in log


def test_a_host_that_does_not_answer_is_an_outage_and_a_provider_can_end_the_wait(server, clock):
    class Gone(Host):
        def check_alive(self):
            raise Unavailable(Dependency.MACHINE, "It is gone.")

    server.sshd.down()
    with pytest.raises(Unavailable, match=r"^It is gone\.$"):
        server.run(job_of("true"), Gone)
    assert clock.waits == []
    with pytest.raises(
        Unavailable, match=r"SSH to ubuntu@127.0.0.1 failed .* at the deadline of 10 s"
    ) as caught:
        server.run(job_of("true", deadline=10))
    assert caught.value.dependency == "ssh"
