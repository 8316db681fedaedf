"""Runs workflows under act, in host mode, from a repository that is not ours."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support import ROOT, needs
from tests.support.git import commit, git

SUITE = "OWNER/steadyci"  # How the docs and the test workflows name this repository.
REF = "v1"


def copy_suite(target):
    """What a user's `uses:` would fetch, as it stands in the working tree."""
    listed = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    for name in listed:
        if (ROOT / name).is_file() and not name.startswith(("tests/", "benchmarks/", "docs/")):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, target / name)
    return target


@functools.cache
def without_terminals():
    """Words to put before act, so that it cannot open a terminal and gives each step a pipe, as GitHub does.

    When a step fails, act closes its terminal without reading the last output:
    https://github.com/nektos/act/blob/0802e7e361f1cced6194d6e7e1fb8c59bedec7e2/pkg/container/host_environment.go
    The mount is seen only by act. It takes root, so any other user keeps that rare loss.
    """
    script = f'{shutil.which("mount")} --bind /dev/null /dev/ptmx && exec "$@"'
    words = [shutil.which("unshare"), "--mount", "/bin/sh", "-c", script, "sh"]
    return words if words[0] and subprocess.run([*words, "true"], capture_output=True).returncode == 0 else []


@dataclass
class Run:
    code: int
    records: list  # act's JSON log lines.
    log: str

    def printed(self, prefix):
        """The rest of each line that a step printed and that starts with `prefix`."""
        lines = "".join(each["msg"] for each in self.records if each.get("raw_output")).splitlines()
        return [line[len(prefix) :].strip() for line in lines if line.startswith(prefix)]

    def steps(self, job):
        """(name, result) for a job's steps, in every leg. act's own job results mislead for matrices."""
        return [
            (each["step"], each["stepResult"])
            for each in self.records
            if each.get("jobID") == job and "stepResult" in each and "step" in each
        ]


class Act:
    """`act.repo` is the caller's repository: fill it, then `act.run(workflow_text)`."""

    def __init__(self, folder):
        self.program = needs.program("act")
        needs.only_loopback()
        self.folder = Path(folder)
        self.repo = self.folder / "caller"
        (self.repo / ".github/workflows").mkdir(parents=True)
        self.suite = copy_suite(self.folder / "suite")
        self.remotes = {f"{SUITE}@{REF}": self.suite}  # Add a stand-in for any other remote action.
        self.labels = ["ubuntu-latest"]
        self.path = os.environ["PATH"]

    def run(
        self, workflow, event="workflow_dispatch", *, payload=None, inputs=(), env=(), secrets=(), extra=()
    ):
        path = self.repo / ".github/workflows/test.yml"
        path.write_text(workflow)
        commit(self.repo)
        if not git(self.repo, "remote"):
            git(self.repo, "remote", "add", "origin", "https://github.com/example/caller")
        home = Path(tempfile.mkdtemp(prefix="home-", dir=self.folder))
        command = [self.program, event, "--workflows", path, "--json", "--no-cache-server"]
        command += ["--cache-server-addr=127.0.0.1", "--artifact-server-addr=127.0.0.1"]
        command += ["--container-daemon-socket=-", *extra]
        if payload is not None:
            (home / "event.json").write_text(json.dumps(payload))
            command += ["--eventpath", home / "event.json"]
        options = {
            "platform": dict.fromkeys(self.labels, "-self-hosted"),
            "local-repository": self.remotes,
            "input": dict(inputs),
            "secret": {"GITHUB_TOKEN": "unused-token", **dict(secrets)},
            "env": {
                **dict.fromkeys(
                    ("BREV_API_URL", "BREV_PUBLIC_API_URL", "GITHUB_API_URL"), "http://127.0.0.1:9"
                ),
                "PIP_NO_INDEX": "1",
                "PIP_FIND_LINKS": needs.installed("wheels"),
                **dict(env),
            },
        }
        for option, pairs in options.items():
            command += [f"--{option}={name}={value}" for name, value in pairs.items()]
        done = subprocess.run(
            [*without_terminals(), *command],
            cwd=self.repo,
            env={
                "PATH": self.path,
                "HOME": str(home),
                "DOCKER_HOST": f"unix://{home}/no-docker.sock",
                "ACT_DISABLE_VERSION_CHECK": "1",
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        lines = done.stdout.splitlines()
        records = [json.loads(line) for line in lines if line.startswith("{")]
        plain = [line for line in lines if not line.startswith("{")]
        return Run(done.returncode, records, "\n".join([each["msg"].rstrip() for each in records] + plain))
