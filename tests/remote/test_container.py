"""`container`, with a real ssh, a real sshd and a real container runtime."""

from pathlib import Path

import pytest

from tests.support.brev import annotated
from tests.support.containers import IMAGE, Containers

# There is no registry here, so a pull prints the next line of ~/pulls, or else gives the image its name.
DOCKER = """
[ -n "$AS_ROOT" ] || {{ echo "permission denied while trying to connect to the Docker daemon" >&2; exit 1; }}
echo "$*" >>{log}
case $1 in
login) cat >>{log}.passwords ;;
logout | events) ;;
pull)
  said=$(head -n 1 {log}.pulls) && sed -i 1d {log}.pulls
  [ -z "$said" ] || {{ echo "$said" >&2; exit 1; }}
  exec {client} tag {image} "$2"
  ;;
*) exec env HOME={log}.home {client} "$@" ;;
esac
"""
THROTTLED = "Error response from daemon: toomanyrequests: You have reached your pull rate limit."


@pytest.fixture(scope="module")
def runtime():
    with Containers() as containers:
        yield containers


@pytest.fixture
def docker(runtime, real_machines):
    """The path of the log of Docker's commands. As on a new machine, they work only under sudo."""
    log = real_machines.folder / "docker"
    Path(f"{log}.pulls").touch()
    Path(f"{log}.home").mkdir()
    real_machines.tool("docker", DOCKER.format(log=log, client=runtime.command, image=IMAGE))
    real_machines.tool("sudo", 'shift; exec env -i AS_ROOT=1 "PATH=$PATH" "HOME=$HOME" "$@"')
    yield log
    runtime("rm", "--all", "--force", "--time=0")
    runtime.set_gpu("echo 'GPU 0: NVIDIA L4'")


@pytest.fixture
def run(job, docker):
    return lambda *arguments, **inputs: job(
        "brev-run", *arguments, **{"instance_type": "g6.4xlarge", "container": IMAGE, "run": "true", **inputs}
    )


def test_the_scripts_share_a_container_with_the_gpus_the_files_and_the_variables(run, docker, clock):
    Path("given").write_text("uploaded")
    Path(f"{docker}.pulls").write_text(f"{THROTTLED}\n")
    script = """
        echo "seen=$(id -u) $(cat /installed) $(cat given) $(nvidia-smi) $OPTION $CI" >>"$GITHUB_OUTPUT"
        [ ! -e /usr/bin/ssh ]
        mkdir out; printf %s "$HF_TOKEN" >out/private; chmod 700 out out/private; chown -R 1234 out; exit 42
    """
    result = run(
        "--env=HF_TOKEN=hf_0123456789",
        container="registry.example/team/image:1",
        container_options="--env 'OPTION=a b'",
        setup="echo installed >/installed",
        run=script,
        upload="given",
        download="out",
        env={"STEADYCI_REGISTRY_LOGIN": "$oauthtoken:nvapi:secret"},
    )
    assert (result.reason, clock.waits) == ("The script exited with 42.", [60]), result.log
    assert result.value("outputs") == {"seen": "0 installed uploaded GPU 0: NVIDIA L4 a b true"}
    assert Path("out/private").read_text() == "hf_0123456789"
    assert "login --username $oauthtoken --password-stdin registry.example\n" in docker.read_text()
    assert Path(f"{docker}.passwords").read_text() == "nvapi:secret" * 2
    assert not [line for line in result.log.splitlines() if "nvapi" in line and "::add-mask::" not in line]
    assert "hf_0123" not in docker.read_text() and "nvapi" not in docker.read_text()


def test_a_timeout_ends_what_runs_in_the_container_and_still_downloads(run, runtime):
    # The wait before the second attempt uses up most of the timeout, on the simulated clock.
    setup = f"""
        if ((STEADYCI_ATTEMPT == 1)); then echo '{THROTTLED}'; exit 1; fi
        touch out; chmod 600 out; chown 1234 out; env -i sleep 900
    """
    result = run(setup=setup, timeout=63, download="out")
    assert (result.reason, Path("out").exists()) == (
        "The setup script was ended at its timeout of 63 s.",
        True,
    )
    assert "sleep 900" not in runtime("top", runtime("ps", "--quiet").strip(), "args")


@pytest.mark.parametrize(
    ("pulls", "inputs", "code", "message"),
    [
        ([THROTTLED] * 2, {}, 75, "pull rate limit"),
        (["Error response from daemon: manifest unknown"], {}, 1, "manifest unknown. Check container"),
        ([], {"container": IMAGE, "container_options": "--no-such-flag"}, 1, "Check container-options"),
    ],
)
def test_a_container_that_does_not_start(run, docker, brev, pulls, inputs, code, message):
    Path(f"{docker}.pulls").write_text("".join(f"{line}\n" for line in pulls))
    result = run(**{"container": "absent:1", **inputs}, retry_delays="1", max_machines=2)
    assert (result.code, len(brev.made()), "exit_code" in result.outputs) == (code, 1, False)
    assert message in result.reason and Path(f"{docker}.pulls").read_text() == ""


@pytest.mark.parametrize(("smi", "made"), [(None, 2), ("echo 'Failed to initialize NVML'; exit 255", 1)])
def test_a_machine_whose_containers_cannot_use_the_gpus_is_a_bad_one(run, runtime, brev, smi, made):
    runtime.set_gpu(smi)
    result = run(max_machines=made)
    assert (result.code, annotated(result).dependency, len(brev.made())) == (75, "machine", made)
    assert "cannot use its GPUs" in result.reason


def test_a_machine_without_docker_is_a_bad_one(brev_run, clock):
    result = brev_run(container="ubuntu:24.04")
    assert (result.code, annotated(result).dependency) == (75, "machine") and 300 <= sum(clock.waits) < 320
    assert "Docker does not answer" in result.reason


@pytest.mark.parametrize("script", ["setup", "run"])
@pytest.mark.parametrize("code", [0, 1])
def test_a_container_that_loses_its_gpus_is_an_outage(run, runtime, brev, script, code):
    runtime.set_gpu("[ ! -e /reloaded ] || { echo 'Failed to initialize NVML: Unknown Error'; exit 255; }")
    result = run(**{script: f"touch /reloaded; exit {code}"}, max_machines=2)
    assert (result.code, len(brev.made()), annotated(result)[:2]) == (
        75,
        1,
        ("machine", {"during_script": True}),
    )
    assert "lost its GPUs: nvidia-smi exited with 255 (Failed to initialize NVML: Unknown" in result.reason


def test_a_script_that_breaks_its_containers_nvidia_smi_keeps_its_result(run, runtime):
    runtime.set_gpu("[ ! -e /changed ] || { echo 'Driver/library version mismatch'; exit 18; }")
    result = run(run="touch /changed; exit 3")
    assert (result.code, result.reason) == (1, "The script exited with 3.")


def test_without_the_check_a_container_still_gets_the_gpus(run, runtime):
    runtime.set_gpu("echo 'Failed to initialize NVML: Unknown Error'; exit 255")
    assert run(run="[ -e /bin/nvidia-smi ]", gpu_check=False).code == 0


@pytest.mark.parametrize("user", ["1000", "1000:1000"])
def test_the_scripts_may_run_as_another_user(run, user):
    Path("given").write_text("uploaded ")
    result = run(
        container_options=f"--user {user}",
        setup='echo WORD=set >>"$GITHUB_ENV"',
        run='echo "$WORD $(id -u)" >>given; chmod 600 given; echo score=1 >>"$GITHUB_OUTPUT"',
        upload="given",
        download="given",
    )
    assert (result.code, result.value("outputs")) == (0, {"score": "1"}), result.log
    assert Path("given").read_text() == "uploaded set 1000\n"


@pytest.mark.parametrize("options", ["--name mine", "--init --name=mine", "--entrypoint ''"])
def test_options_that_cannot_work_are_refused_before_a_machine_is_rented(brev_run, brev, options):
    result = brev_run(container=IMAGE, container_options=options)
    assert (result.code, brev.routes()) == (1, [])
    assert result.reason.startswith("Input container-options is") and "so leave out --" in result.reason
