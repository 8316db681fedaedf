"""A script starts only on working GPUs, a bad machine is replaced, and a dead GPU is an outage."""

import pytest

from tests.standins.brev import NEBIUS, offer
from tests.support.brev import FALLBACK, annotated, creates

START = "touch ~/started"


def started(machines):
    return [each.parent.name for each in machines.homes.glob("*/started")]


@pytest.mark.parametrize(
    ("wrong", "evidence", "waited"),
    [
        ("UNHEALTHY", "UNHEALTHY after 10 min", 600),
        ("fabric", "is still waiting for the fabric manager", 600),
        ("mig-empty", "has MIG on and no instance", 600),
        ("no-device", "No devices were found", 60),
        ("lost", "GPU is lost", 0),
        ("one-less", "shows 3 x NVIDIA L4, not 4 GPUs", 60),
        ("other-model", "shows 4 x Tesla T4, not L4", 0),
        ("remap-pending", "has a row remapping pending", 0),
    ],
)
def test_the_script_never_starts_on_a_bad_machine(brev_run, brev, machines, clock, wrong, evidence, waited):
    brev.offers = [offer(count=4), brev.offers[1]]
    brev.fail("setup", wrong)
    result = brev_run(run=START, fallback=FALLBACK)
    assert (result.code, started(machines), len(brev.made()), brev.alive()) == (75, [], 1, [])
    assert annotated(result)[:2] == ("machine", {}) and evidence in result.reason
    assert waited <= sum(clock.waits) < waited + 20


@pytest.mark.parametrize("health", [None, "HEALTHY"])
def test_a_new_machine_has_time_to_load_its_driver(brev_run, brev, health):
    brev.driver_seconds, brev.overrides = 400, {"healthStatus": health} if health else {}
    result = brev_run()
    assert (result.code, result.annotations()) == (0, [])
    assert "1 x NVIDIA L4 with no fault, on driver 580.178.04" in result.summary


@pytest.mark.parametrize(
    ("gpu", "health", "warning"),
    [
        ("L4", "", "does not say whether"),
        ("L4", "UNAVAILABLE", "is healthy"),
        ("Z9", "HEALTHY", "cannot match with Z9"),
    ],
)
def test_a_missing_health_status_or_an_unknown_model_only_warns(brev_run, brev, gpu, health, warning):
    brev.offers, brev.overrides = [offer(gpu=gpu)], {"healthStatus": health}
    brev.fail("setup", "other-model", int(gpu == "Z9"))
    result = brev_run()
    assert result.code == 0 and warning in result.annotations("warning")[0].message


@pytest.mark.parametrize("gpus", [None, [{"count": 1, "name": "MI300X", "manufacturer": "AMD"}]])
def test_an_offer_with_no_nvidia_gpu_skips_the_check(provision, job, brev, gpus):
    brev.offers = [offer(supportedGpus=gpus)]
    held = provision()
    result = job("brev-exec", lease_file=held.outputs["lease_file"], setup="true", run="exit 3")
    assert (held.code, result.code, result.annotations("warning")) == (0, 1, [])


def test_an_nvidia_smi_that_hangs_is_a_fault_of_the_machine(brev_run, machines, monkeypatch):
    monkeypatch.setattr("steadyci.gpu.nvidia_smi.TIMEOUT", 0.2)
    machines.tool("nvidia-smi", "exec sleep 60")
    result = brev_run(deadline=1)
    assert (result.code, annotated(result).dependency) == (75, "machine")
    assert "nvidia-smi did not answer within 0.2 s" in result.reason


@pytest.mark.parametrize("wrong", ["lost", "CREATE_FAILED", "BUILDING"])
def test_a_bad_machine_is_seen_gone_and_then_replaced(brev_run, brev, machines, wrong):
    brev.delete_seconds = 200
    brev.fail("setup", wrong, 1)
    result = brev_run(run=START, max_machines=2, fallback=FALLBACK)
    first, second = brev.made()
    assert (result.code, started(machines), brev.most_at_once) == (0, [second], 1)
    assert (result.value("deleted"), brev.alive(), result.outputs["name"]) == ([first, second], [], second)
    assert (result.outputs["instance_type"], result.outputs["substituted"]) == ("g6.4xlarge", "false")
    assert result.value("cost") >= 1.59 * 400 / 3600


def test_no_more_machines_are_made_than_max_machines(brev_run, brev):
    brev.fail("setup", "lost")
    result = brev_run(max_machines=3, fallback=FALLBACK)
    assert (result.code, len(creates(brev)), result.value("deleted")) == (75, 3, brev.made())


def test_no_other_machine_is_made_while_the_bad_one_is_there(brev_run, brev):
    brev.fail("setup", "lost", 1)
    brev.fail("delete", 503)
    result = brev_run(max_machines=2)
    assert (result.code, len(creates(brev)), result.value("remaining")) == (75, 1, brev.made())
    assert "GPU is lost" in result.reason and "because this one was not seen gone" in result.reason


def test_a_replacement_leaves_the_last_step_of_the_action_armed(provision, brev):
    brev.fail("setup", "lost", 1)
    result = provision(max_machines=2)
    assert (result.code, "deleted" in result.outputs, result.value("remaining")) == (0, False, brev.alive())


@pytest.mark.parametrize(
    ("reply", "spoiled", "inputs", "tried", "code"),
    [
        ("500", 0, {}, "abc", 0),
        ("status", 0, {}, "a", 75),
        ("status", 0, {"max_machines": 2}, "ab", 75),
        ("status", 0, {"max_machines": 3}, "abc", 0),
        ("status", 0, {"fallback": NEBIUS}, "ag", 0),
        ("500", 0, {"max_price": 2}, "ab", 75),
        ("", 2, {"max_machines": 3}, "aab", 0),
    ],
)
def test_asking_by_need_goes_down_the_list_within_max_machines(
    job, machines, brev, reply, spoiled, inputs, tried, code
):
    brev.offers = [offer("c", price="3"), offer("a", price="1"), offer("b", price="2"), brev.offers[1]]
    brev.no_capacity, brev.capacity_reply = {"a", "b"} if reply else set(), reply
    brev.fail("setup", "lost", spoiled)
    result = job("brev-provision", gpu="L4", **inputs)
    assert (result.code, "".join(each["instanceType"][0] for each in creates(brev))) == (code, tried)
    assert len(brev.alive()) == (not code) and (result.outputs.get("substituted") == "true") == ("g" in tried)


@pytest.mark.parametrize(
    ("state", "evidence"),
    [("lost", "GPU is lost"), ("no-device", "No devices were found"), ("uncorrectable", "2 uncorrectable")],
)
def test_a_gpu_that_breaks_under_a_failing_script_is_an_outage(brev_run, brev, tmp_path, state, evidence):
    result = brev_run(run=f"echo state={state} >>~/.gpus; touch log; exit 3", download="log", max_machines=2)
    assert (result.code, result.outputs["exit_code"], len(brev.made()), (tmp_path / "log").exists()) == (
        75,
        "3",
        1,
        True,
    )
    assert annotated(result)[:2] == ("machine", {"during_script": True}) and evidence in result.reason


@pytest.mark.parametrize("state", ["mismatch", "needs-reset"])
def test_what_a_program_can_do_to_a_gpu_stays_a_real_failure(brev_run, state):
    result = brev_run(run=f"echo state={state} >>~/.gpus; exit 3")
    assert (result.code, result.reason) == (1, "The script exited with 3.")
    assert "A program can cause that" in result.annotations("warning")[0].message


def test_a_failure_stands_when_the_gpus_cannot_be_seen_again(brev_run, brev):
    brev.fail("ssh", 503, skip=2)
    result = brev_run(run="echo state=lost >>~/.gpus; exit 3")
    assert (result.code, result.reason) == (1, "The script exited with 3.")


def test_a_machine_that_dies_during_the_script_is_not_replaced(brev_run, brev, clock):
    brev.fail("ssh", "cut", 1, skip=1)
    brev.fail("ssh", 503, skip=1)
    sleep = clock.sleep
    clock.sleep = lambda seconds: (brev.vanish(), sleep(seconds))
    result = brev_run(run="echo one line of output", max_machines=2)
    assert (result.code, len(brev.made()), annotated(result)[:2]) == (
        75,
        1,
        ("machine", {"during_script": True}),
    )


@pytest.mark.parametrize(
    ("state", "code", "said"), [("lost", 75, "is broken"), ("mismatch", 1, "worked before")]
)
def test_the_script_does_not_start_on_gpus_that_broke_in_setup(brev_run, machines, state, code, said):
    result = brev_run(setup=f"echo state={state} >>~/.gpus", run=START)
    assert (result.code, started(machines)) == (code, []) and said in result.reason


@pytest.mark.parametrize(
    ("state", "starts", "said"), [("lost", 0, "is broken"), ("mismatch", 1, "may not work")]
)
def test_a_later_step_looks_at_the_gpus_first(provision, job, machines, state, starts, said):
    lease_file = provision().outputs["lease_file"]
    with next(machines.homes.glob("*/.gpus")).open("a") as file:
        file.write(f"state={state}\n")
    result = job("brev-exec", lease_file=lease_file, run=START)
    assert (result.code, len(started(machines))) == (75, starts)
    assert said in result.annotations()[0].message
