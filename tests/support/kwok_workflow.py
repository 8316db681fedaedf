"""Lets act call the reusable KWOK workflow from a repository that holds a copy of examples/catalogue.

host = kwok_workflow.prepare(act)
run = act.run(callers_workflow, "push")
assert run.code == 0 and host.gate(run) == "ok"
"""

import json
import re
import shlex
import shutil
import sys

import yaml

from tests.support import ROOT, needs
from tests.support.act import REF, SUITE

WORKFLOW = ".github/workflows/kwok.yml"
EXAMPLE = ROOT / "examples/workflows/kwok.yml"
_STAND_INS = {
    "checkout": ("checkout", "repository ref path persist-credentials fetch-depth"),
    "upload-artifact": ("upload", "name path if-no-files-found"),
    "download-artifact": ("download", "name pattern path"),
    "cache/restore": ("restore", "path key restore-keys"),
    "cache/save": ("save", "path key"),
}


class Host:
    """What GitHub would hold for the run."""

    def __init__(self, folder):
        self.folder = folder

    def lose(self, *patterns):
        """Uploads with these names succeed, and are never seen again."""
        (self.folder / "lost").write_text("\n".join(patterns))

    def artifacts(self):
        return sorted(path.name for path in (self.folder / "artifacts").iterdir())

    def results(self):
        """Each uploaded result file, as (job, recipe, verdict)."""
        found = [json.loads(path.read_text()) for path in self.folder.glob("artifacts/*-result-*/*.json")]
        return sorted((each["job"], each["recipe"], each["verdict"]) for each in found)

    @staticmethod
    def gate(run):
        """The verdict that the gate gave, or None if it never ran."""
        said = (each["msg"] for each in run.records if each.get("jobID") == "gate")
        return next(iter(re.findall(r"set-output:: verdict=(\w+)", "\n".join(said))), None)


def prepare(act, *, job_context=True):
    for name in ("etcd", "kube-apiserver", "helm"):
        needs.program(name)
    shutil.copytree(ROOT / "examples/catalogue", act.repo, dirs_exist_ok=True)
    return serve(act, WORKFLOW, job_context=job_context)


def serve(act, workflow, *, job_context=True):
    """act does not set `job.workflow_repository` and `job.workflow_sha`, so `job_context` fills them in."""
    host = Host(act.folder / "host")
    (host.folder / "artifacts").mkdir(parents=True)
    host.lose()
    source = host.folder / "repositories" / f"{SUITE}@{REF}"
    source.parent.mkdir(parents=True)
    source.symlink_to(act.suite)
    text = (act.suite / workflow).read_text()
    if job_context:
        filled = text.replace("|| job.workflow_repository", f"|| '{SUITE}'")
        (act.suite / workflow).write_text(filled.replace("|| job.workflow_sha", f"|| '{REF}'"))
    text += (act.suite / ".github/history/action.yml").read_text()
    for name, commit in set(re.findall(r"uses: actions/([\w/-]+)@(\w+)", text)):
        _stand_in(host.folder, name)
        repository = name.partition("/")[0]
        act.remotes[f"actions/{repository}@{commit}"] = host.folder / "actions" / repository
    return host


def _stand_in(state, name):
    verb, inputs = _STAND_INS[name]
    command = [sys.executable, "-I", str(ROOT / "tests/standins/workflow_actions.py"), verb, str(state)]
    env = {f"WITH_{key.upper().replace('-', '_')}": "${{ inputs." + key + " }}" for key in inputs.split()}
    action = {
        "name": name,
        "description": "A stand-in.",
        "inputs": {key: {"description": key} for key in inputs.split()},
        "runs": {"using": "composite", "steps": [{"shell": "bash", "env": env, "run": shlex.join(command)}]},
    }
    folder = state / "actions" / name
    folder.mkdir(parents=True)
    (folder / "action.yml").write_text(yaml.safe_dump(action))
