"""`upload: ., .git`, unpacked and then read by the real git."""

import io
import os
import shutil
import tarfile

import pytest

from steadyci.core.errors import Failed
from steadyci.remote.transfers import upload
from tests.support.git import commit, git

LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def runner(tmp_path):
    """A folder with `app`, whose submodule `lib` has the submodule `deep`."""
    folder, inner = tmp_path / "runner", None
    for name in ("deep", "lib", "app"):
        (folder / name).mkdir(parents=True)
        (folder / name / f"{name}.txt").write_text(name)
        commit(folder / name)
        if inner:
            git(folder / name, *LOCAL, "submodule", "add", f"../{inner}", f"third party/{inner}")
            commit(folder / name)
        inner = name
    git(folder / "app", *LOCAL, "submodule", "update", "--init", "--recursive")
    return folder


@pytest.fixture
def send(tmp_path, monkeypatch):
    def run(checkout, *patterns):
        monkeypatch.chdir(checkout)
        archive = io.BytesIO()
        upload.pack(patterns, archive, os.environ)
        monkeypatch.chdir(tmp_path)
        shutil.rmtree(tmp_path / "runner")  # The machine cannot reach what stayed behind.
        archive.seek(0)
        with tarfile.open(fileobj=archive) as tar:
            tar.extractall(tmp_path / "machine", filter="tar")
        return tmp_path / "machine"

    return run


def heads(checkout):
    folders = sorted(each.parent for each in checkout.rglob("*.txt"))
    return {str(each.relative_to(checkout)): git(each, "log", "--format=%H") for each in folders}


@pytest.mark.parametrize("kind", ["submodules", "linked worktree", "worktree of a bare clone", "a submodule"])
def test_git_sees_on_the_machine_what_it_saw_on_the_runner(runner, send, kind):
    checkout = runner / ("app/third party/lib" if kind == "a submodule" else "app")
    if "bare" in kind:
        git(runner, "clone", "--bare", "app", "bare.git")
        checkout = runner / "bare.git"
    if "worktree" in kind:
        git(checkout, "worktree", "add", "-b", "topic", runner / "linked")
        checkout = runner / "linked"
        git(checkout, *LOCAL, "submodule", "update", "--init", "--recursive")
        (checkout / "new").touch()
        commit(checkout)
    (checkout / "untracked").touch()
    before, branch = heads(checkout), git(checkout, "branch", "--show-current")
    machine = send(checkout, ".git", ".")
    assert heads(machine) == before and len(set(before.values())) == len(before) > 1
    assert (git(machine, "status", "--short"), git(machine, "branch", "--show-current")) == (
        "?? untracked",
        branch,
    )
    assert not list(machine.glob(".git/modules/**/HEAD")), "a submodule's history travelled twice"


def test_no_repository_goes_unless_it_is_named_or_a_submodule(runner, send):
    shutil.copytree(runner / "deep", runner / "app/other-checkout")
    machine = send(runner / "app", ".", ".git", "!third party/lib/third party")
    assert sorted(str(each.relative_to(machine)) for each in machine.rglob(".git")) == [
        ".git",
        "third party/lib/.git",
    ]


def test_a_pointer_that_leads_nowhere_is_refused(runner, send):
    shutil.rmtree(runner / "app/.git/modules")
    with pytest.raises(Failed, match=r"lib/\.git: It points at no git repository"):
        send(runner / "app", ".", ".git")
