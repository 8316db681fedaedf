"""An upload gives no credential away, and a download loses nothing that is on the runner."""

from pathlib import Path

import pytest

from tests.remote.transfers.test_transfer import LIST, listed, make
from tests.support.git import commit

CREDENTIALS = ["gha-creds-1a2b.json", "keys/robot.json", ".env", "app/.env.local", ".aws/credentials"]


@pytest.fixture
def checkout(job, tmp_path):
    make("train.py", "tracked/.env")
    Path(".gitignore").write_text("build\n")
    commit(tmp_path)
    make(*CREDENTIALS, "build/model.bin", ".env.example")
    job.env["GOOGLE_APPLICATION_CREDENTIALS"] = tmp_path / "keys/robot.json"


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize("upload", [".", "**, .*"])
def test_credentials_are_left_out_and_listed(brev_run, upload):
    result = brev_run(upload=upload, run=LIST)
    assert listed(result) == [".env.example", ".gitignore", "build/model.bin", "tracked/.env", "train.py"]
    (notice,) = [each for each in result.annotations() if "not uploaded" in each.message]
    assert all(name.removesuffix("/credentials") in notice.message for name in CREDENTIALS)


@pytest.mark.usefixtures("checkout")
def test_a_credential_that_is_named_goes(brev_run):
    arrived = listed(brev_run(upload="., .env, gha-creds-*.json", run=LIST))
    assert [name for name in CREDENTIALS if name in arrived] == ["gha-creds-1a2b.json", ".env"]


@pytest.mark.usefixtures("checkout")
def test_the_machines_copy_does_not_replace_a_credential(brev_run):
    result = brev_run(upload=".", run="echo theirs >.env", download=".")
    assert (result.code, Path(".env").read_text()) == (0, ".env")


@pytest.mark.usefixtures("checkout")
@pytest.mark.parametrize(("download", "is_replaced"), [(".", False), ("**, .*", False), ("., .git", True)])
def test_git_comes_back_only_if_it_is_named(brev_run, download, is_replaced):
    script = "mkdir .git; echo theirs >.git/config; touch result .log"
    assert brev_run(run=script, download=download).code == 0
    assert (Path(".git/config").read_text() == "theirs\n", Path("result").exists()) == (is_replaced, True)


@pytest.mark.parametrize("there", ["true", "touch notes.txt"])
def test_a_local_edit_outlives_a_file_that_comes_back_unchanged(brev_run, tmp_path, there):
    """The stand-in's machine is this computer, so its script can make the local edit."""
    make("notes.txt")
    result = brev_run(upload=".", run=f"echo edit >{tmp_path}/notes.txt; {there}; touch new", download=".")
    assert (result.code, Path("notes.txt").read_text()) == (0, "edit\n")


def test_a_file_that_changed_on_both_sides_is_kept_twice(brev_run, tmp_path):
    make("notes.txt")
    result = brev_run(upload=".", run=f"echo here >{tmp_path}/notes.txt; echo there >notes.txt", download=".")
    assert result.code == 1 and "changed both here and on the machine" in result.reason
    assert [Path(name).read_text() for name in ("notes.txt", "notes.txt.from-machine")] == [
        "here\n",
        "there\n",
    ]


@pytest.mark.parametrize("download", ["out/junit.xml", "out", "out/*.xml"])
def test_an_uploaded_report_is_not_the_scripts(brev_run, download):
    make("out/junit.xml")
    stale = brev_run(upload=".", run="true", download=download)
    assert stale.code == 1 and f"names {download}, which the script did not leave" in stale.reason
    assert brev_run(upload=".", run="printf junit.xml >out/junit.xml", download=download).code == 0
