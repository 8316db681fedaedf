"""Uploads and downloads."""

import io
import os
import tarfile
from pathlib import Path

import pytest

from steadyci.core.errors import Failed
from steadyci.remote.transfers import download
from steadyci.remote.transfers.upload import Packed
from steadyci.remote.transfers.workspace import RunnerWorkspace

LIST = "find . ! -type d | sort | sed 's/^/has /'"


def make(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)


def listed(result):
    assert result.code == 0, result.log
    return [line[6:] for line in result.stdout.splitlines() if line.startswith("has ./")]


@pytest.mark.parametrize(
    ("upload", "arrive"),
    [
        (".", [".hidden", "a b.txt", "link", "src/-x.py", "src/deep/é.py"]),
        ("., .git", [".git/config", ".hidden", "a b.txt", "link", "src/-x.py", "src/deep/é.py"]),
        ("src/**/*.py\n./a b.txt", ["a b.txt", "src/-x.py", "src/deep/é.py"]),
        ("src/deep/, src/deep/é.py", ["src/deep/é.py"]),
        ("!src/deep/, ., ! *.txt, !absent", [".hidden", "link", "src/-x.py"]),
        ("src/**, .hidden, !**/*.py", [".hidden"]),
        ("link", ["link/-x.py", "link/deep/é.py"]),
    ],
)
def test_what_is_uploaded(brev_run, upload, arrive):
    make(".git/config", ".hidden", "a b.txt", "src/-x.py", "src/deep/é.py")
    os.symlink("src", "link")
    os.mkfifo("pipe")
    assert listed(brev_run(upload=upload, run=LIST)) == arrive


@pytest.mark.parametrize(
    ("upload", "arrive"),
    [
        ("app/**", ["app/lib/one", "app/lib/two"]),
        ("app, app/lib", ["app/lib/one", "app/lib/two"]),
        ("app, app/lib/one", ["app/lib/one"]),
    ],
)
def test_a_link_is_followed_where_a_path_leads_through_it(brev_run, upload, arrive):
    make("store/one", "store/two")
    os.mkdir("app")
    os.symlink("../store", "app/lib")
    assert listed(brev_run(upload=upload, run=LIST)) == arrive


def test_a_path_from_elsewhere_lands_under_its_last_name(brev_run, job):
    make(job.folder / "one/tool", job.folder / "two/tool")
    (job.folder / "one/tool").chmod(0o755)
    assert listed(brev_run(upload=job.folder / "one/tool", run=f"test -x tool; {LIST}")) == ["tool"]
    make(job.folder / "one/key.pem", job.folder / "one/core")
    excluding = f"{job.folder}/one, !**/*.pem, !{job.folder}/one/core"
    assert listed(brev_run(upload=excluding, run=LIST)) == ["one/tool"]
    clash = brev_run(upload=job.folder / "*/tool")
    assert clash.code == 1 and "in the same place" in clash.reason


def test_downloads_take_folders_globs_and_odd_names(brev_run):
    script = """
        mkdir -p out/deep 'a b' logs/x; echo 1 >out/deep/one; chmod 4755 out/deep/one
        ln out/deep/one out/hard; ln -s deep/one out/soft; ln -s nowhere out/dangling
        touch 'a b/$(x)[1]' logs/top.xml logs/x/low.xml logs/other.txt ./--help
    """
    result = brev_run(run=script, download="out/\n./a b/$(x)[1], logs/**/*.xml, --help", download_to="got")
    found = sorted(str(each.relative_to("got")) for each in Path("got").rglob("*") if not each.is_dir())
    assert result.code == 0, result.log
    assert found == [
        "--help",
        "a b/$(x)[1]",
        "logs/top.xml",
        "logs/x/low.xml",
        "out/deep/one",
        "out/hard",
        "out/soft",
    ]
    assert not Path("got/out/soft").is_symlink() and Path("got/out/soft").read_text() == "1\n"
    assert Path("got/out/deep/one").stat().st_mode & 0o4100 == 0o100


def test_each_file_travels_once_and_an_excluded_one_never(job, real_machines):
    real_machines.tool("tar", 'tee ~/sent | PATH=${PATH#*:} tar "$@"')
    script = "mkdir -p out/{a/b,cache}; touch out/{top,a/b/deep,a/b/x.ckpt,cache/x} '!odd'; chmod 0 out/cache"
    patterns = "!out/cache, out/**, out/a, ./!odd, !**/*.ckpt"
    result = job("brev-run", instance_type="g6.4xlarge", run=script, download=patterns)
    home = real_machines.home(result.outputs["name"])
    (home / "steadyci/out/cache").chmod(0o700)
    sent = ["./!odd", "./out", "./out/a", "./out/a/b", "./out/a/b/deep", "./out/top", ""]
    assert (result.code, (home / "sent").read_text().split("\0")) == (0, sent), result.log
    assert "Downloaded 3 files" in result.log


def test_an_upload_into_a_locked_folder_names_it(job, real_machines):
    make("src/given")
    held = job("brev-provision", instance_type="g6.4xlarge").outputs
    assert job("brev-exec", name=held["name"], upload="src", run="chmod 555 src").code == 0
    result = job("brev-exec", name=held["name"], upload="src/given", run="true")
    (real_machines.home(held["name"]) / "steadyci/src").chmod(0o700)
    assert result.code == 1 and "disk-gb" not in result.reason
    assert "this user may not change" in result.reason and "src (owner ubuntu, mode 555)" in result.reason


@pytest.mark.parametrize("odd", ["mkfifo out/pipe", "ln -s . out/latest", "ln -s knot out/knot"])
def test_what_cannot_be_copied_does_not_cost_the_other_results(brev_run, machines, odd):
    machines.tool(
        "tar", 'PATH=${PATH#*:} tar "$@" | head -c 100K; exit "${PIPESTATUS[0]}"'
    )  # A loop must end.
    result = brev_run(run=f"mkdir out; touch out/report; {odd}", download="out")
    assert (result.code, os.listdir("out")) == (0, ["report"])


@pytest.mark.parametrize("mode", ["0 out/sub", "400 out/sub", "0 out/sub/report"])
def test_an_unreadable_result_is_no_pass(job, real_machines, mode):
    script = f"mkdir -p out/sub; touch out/fine out/sub/report; chmod {mode}"
    result = job("brev-run", instance_type="g6.4xlarge", run=script, download="out")
    (real_machines.home(result.outputs["name"]) / "steadyci/out/sub").chmod(0o700)
    assert (result.code, Path("out/fine").exists()) == (1, True)
    assert "The download is incomplete" in result.reason and "Permission denied" in result.reason


@pytest.mark.parametrize(("on_missing", "code"), [("fail", 1), ("warn", 0)])
def test_a_result_that_is_missing(brev_run, on_missing, code):
    result = brev_run(run="touch there", download="there, *.xml", on_missing=on_missing)
    assert (result.code, result.outputs["exit_code"], Path("there").exists()) == (code, "0", True)
    assert "Input download names *.xml, which the script did not leave." in result.annotations()[0].message


@pytest.mark.parametrize(
    ("verb", "message"), [("-xzf", "could not unpack the upload"), ("--create", "download is incomplete")]
)
def test_a_transfer_that_the_machine_fails_is_no_pass(brev_run, machines, verb, message):
    make("given")
    machines.tool("tar", f'PATH=${{PATH#*:}} tar "$@"; [ $1 != {verb} ] || {{ echo No space >&2; exit 2; }}')
    result = brev_run(upload="given", download="given")
    assert result.code == 1 and f"{message}: No space." in result.reason


def archive(name, kind=tarfile.REGTYPE, link=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("out/fine"))
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, link
        tar.addfile(member)
    return buffer


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (("out/../../outside/file",), "would land outside"),
        (("{tmp}/outside/file",), "would land outside"),
        (("out/local-link/file",), "would land outside"),
        (("out/link", tarfile.SYMTYPE, "../../outside"), "is not a file or a folder"),
        (("out/link", tarfile.LNKTYPE, "out/fine"), "is not a file or a folder"),
        (("out/pipe", tarfile.FIFOTYPE), "is not a file or a folder"),
        ((".git/config",), "was not asked for"),
    ],
)
def test_a_download_writes_nowhere_but_where_it_was_asked_to(tmp_path, entry, message):
    (tmp_path / "outside").mkdir()
    (tmp_path / "got/out").mkdir(parents=True)
    (tmp_path / "got/out/local-link").symlink_to(tmp_path / "outside")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(Failed, match=message):
        download.unpack(
            archive(entry[0].format(tmp=tmp_path), *entry[1:]),
            ["out"],
            str(tmp_path / "got"),
            RunnerWorkspace(Packed(0, {}, []), io.BytesIO(), 0),
        )
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("upload", "arrived"),
    [
        ("!data", ["!data"]),
        ("!d*", ["!data"]),
        ("other, !data", ["!data", "other"]),
        ("data, !data", ["!data", "data"]),
        ("., !data", ["!data", "other"]),
    ],
)
def test_an_upload_may_name_a_file_that_starts_with_an_exclamation_mark(brev_run, tmp_path, upload, arrived):
    for name in ("!data", "data", "other"):
        (tmp_path / name).touch()
    result = brev_run(upload=upload, run='echo "seen=$(LC_ALL=C ls | xargs)" >>"$GITHUB_OUTPUT"')
    assert (result.code, result.value("outputs")["seen"].split()) == (0, arrived)
