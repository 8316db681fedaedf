"""The one table of real failures gives a job both its cause and the failures that are compared."""

from pathlib import Path

import pytest
import yaml

from steadyci.triage.classify.classifier import Classifier
from steadyci.triage.classify.failure_lines import FailureLines
from steadyci.triage.classify.rules import NAMED, builtin, read_table
from steadyci.triage.history import signatures
from steadyci.triage.logs.lines import read_output
from tests.support.logs import causes, step_log
from tests.support.rules import FAILURE_RULES, TRIAGE

NETWORK_ERROR = "curl: (22) The requested URL returned error: 503"
FORMATS = [(rule, form) for rule in FAILURE_RULES for form in rule["formats"]]


def cases(is_wanted):
    wanted = [(rule, form) for rule, form in FORMATS if is_wanted(rule, form)]
    return [pytest.param(rule, form, id=form["example"][:40]) for rule, form in wanted]


def names_or_stands(rule, form):
    return form.get("kind") in NAMED or "counts" in form or rule.get("overrules") == "all"


def read(*output, code=1):
    classifier = Classifier(whole_job=True)
    classifier.feed(step_log(*(text.rstrip() for text in output), code=code).encode())
    return classifier


def test_the_network_error_alone_is_an_outage():
    assert read(NETWORK_ERROR).judge().cause == "outage"
    assert read("Uploading the report", NETWORK_ERROR, code=22).judge().cause == "outage"


@pytest.mark.parametrize("rule, form", cases(lambda rule, form: True))
def test_each_format_matches_its_own_example(rule, form):
    (loaded,) = [known for known in builtin().changes if known.name == rule["name"]]
    lines = FailureLines(read_output(f"{form['example']}\n".encode(), 1).lines, builtin())
    assert loaded.formats[rule["formats"].index(form)] in [seen.form for seen in lines.sightings(loaded)]


@pytest.mark.parametrize("rule, form", cases(lambda rule, form: True))
def test_each_format_is_a_real_failure_below_a_network_error(rule, form):
    assert read(NETWORK_ERROR, form["example"]).judge().cause == "change"


@pytest.mark.parametrize("rule, form", cases(names_or_stands))
def test_what_names_or_counts_a_failure_is_real_above_a_network_error_too(rule, form):
    assert read(form["example"], "Uploading the report", NETWORK_ERROR, code=22).judge().cause == "change"


@pytest.mark.parametrize("rule, form", cases(lambda rule, form: "kind" in form))
def test_each_format_with_a_kind_gives_a_failure_to_compare(rule, form):
    found = signatures.of(read(form["example"]).failed_outputs())
    assert found.failures[0].kind == form["kind"]
    assert [failure for failure in found.failures[1:] if failure.kind in NAMED] == []
    assert found.gap == ""


@pytest.mark.parametrize("rule, form", cases(lambda rule, form: "counts" in form))
def test_a_count_of_failures_that_have_no_names_leaves_a_gap(rule, form):
    assert signatures.of(read(form["example"]).failed_outputs()).gap.startswith("the log counts")


@pytest.mark.parametrize(
    "failure",
    [
        "[gw1] [ 50%] FAILED tests/test_api.py::test_retry",
        "FAILED tests/test_api.py::test_retry - DeprecationWarning: use `get`",
    ],
)
def test_a_failed_test_before_a_failed_upload_is_not_retried(job, failure):
    Path("job.log").write_text(step_log(failure, "Uploading the report", NETWORK_ERROR, code=22))
    ((_, cause, _),) = causes(job("triage", log="job.log"))
    assert cause == "change"

    Path("output").write_text(f"{failure}\nUploading the report\n{NETWORK_ERROR}\n")
    result = job("retry", run="cat output; exit 22")
    assert result.code == 1
    assert result.outputs["attempts"] == "1"


@pytest.mark.parametrize(
    "line",
    [
        "H100 PCIe, 81559 MiB",
        "Fixing: /tmp/wheels/a-1.0-cp312-cp312-macosx_14_0_arm64.whl",
        "10:02:03 E: Could not reach the first mirror",
        "tests/test_lint.py::test_message[a.c:1:1: error: no x] PASSED [ 50%]",
        "=== 9 passed in 1.20s ===",
        "Tests run: 4, Failures: 0, Errors: 0, Skipped: 0",
    ],
)
def test_a_line_that_only_looks_like_a_format_hides_no_outage(line):
    assert read(line, "Uploading the report", NETWORK_ERROR, code=22).judge().cause == "outage"


def test_a_worker_that_met_an_outage_in_every_test_still_shows_one():
    error = "HfHubHTTPError: 503 Server Error: Service Unavailable for url: https://huggingface.co/gpt2"
    log = read(
        "[gw1] [100%] FAILED tests/test_a.py::test_a",
        f"FAILED tests/test_a.py::test_a - {error}",
        "=== 1 failed in 1.20s ===",
    )
    assert log.judge().rule == "hugging-face"


@pytest.mark.parametrize("word, cause", [("ERROR", "outage"), ("FAIL", "change")])
def test_an_outage_explains_an_error_of_unittest_and_never_a_failure(word, cause):
    log = read(
        f"{word}: test_a (tests.A.test_a)", "RuntimeError: CUDA error: uncorrectable ECC error encountered"
    )
    assert log.judge().cause == cause


def test_no_format_is_tried_twice_on_a_line(monkeypatch):
    tried = []
    search = FailureLines._search

    def noting(lines, form, positions):
        tried.extend((form, lines.lines[position].number) for position in positions)
        return search(lines, form, positions)

    monkeypatch.setattr(FailureLines, "_search", noting)
    log = read(*(f"Step {number}" for number in range(400)), "error: no x")
    log.judge()
    log.leftover()
    signatures.of(log.failed_outputs())
    assert len(tried) > 400
    assert len(tried) == len(set(tried))


def without_examples(value):
    if isinstance(value, dict):
        for_people = ("source", "example", "near-miss", "summary")
        return {key: without_examples(inner) for key, inner in value.items() if key not in for_people}
    if isinstance(value, list):
        return [without_examples(item) for item in value]
    return value


@pytest.mark.parametrize("path", sorted(TRIAGE.rglob("*.yml")), ids=lambda path: path.name)
def test_each_table_reads_the_same_without_pyyaml(path):
    with_pyyaml = yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)
    assert read_table(str(path.parent), path.name) == without_examples(with_pyyaml)
