"""A user's rules file."""

from pathlib import Path

import pytest

from steadyci.core.errors import Failed
from steadyci.triage.classify import matching, rules_file
from steadyci.triage.classify.classifier import Classifier
from tests.support import ROOT

SAMPLE = (ROOT / "tests/formats/rules-v1.yml").read_text()
LICENCE = "FlexNet Licensing error:-15,570\n"


def judge(output, text=SAMPLE):
    classifier = Classifier(rules_file.parse(text.encode(), "rules.yml"))
    classifier.feed(output.encode())
    found = classifier.judge(1)
    return found.cause, found.rule, found.dependency


@pytest.mark.parametrize(
    "output, expected",
    [
        (LICENCE + "Error: the simulation stopped\n", ("outage", "licence-server", "licence-server")),
        (LICENCE + "FAILED tests/test_a.py::test_a - assert 0\n", ("change", "pytest", "")),
        ("Smoke test of api started\ncurl: (52) Empty reply from server\n", ("change", "smoke-test", "")),
        ("E: Could not get lock /var/lib/dpkg/lock-frontend\n", ("change", "error", "")),
        ("curl: (52) Empty reply from server\n", ("outage", "curl", "download")),
    ],
)
def test_the_stored_sample_adds_and_switches_off_rules(output, expected):
    assert judge(output) == expected


def test_in_tests_lets_a_rule_explain_failed_tests():
    output = f"FAILED tests/test_a.py::test_a - OSError: {LICENCE}== 1 failed in 1.0s =="
    trusted = SAMPLE.replace("    pattern: 'Flex", "    in-tests: true\n    pattern: 'Flex")
    assert (judge(output)[0], judge(output, trusted)[0]) == ("change", "outage")


@pytest.mark.parametrize(
    "old, new, message",
    [
        (
            "version: 1",
            "version: 2",
            "rules.yml:1: version is 2, and this steadyci reads 1. Upgrade steadyci.",
        ),
        ("version: 1\n", "", "rules.yml:1: version must be 1. Add `version: 1`."),
        ("disable:", "disabled:", "rules.yml:13: disabled is not a known key. Did you mean 'disable'?"),
        (
            "- apt-lock",
            "- apt-lok",
            "rules.yml:13: disable names 'apt-lok', which is not a built-in rule. Did",
        ),
        ("(15|96)", "(15|96", "rules.yml:5: rules[0].pattern is not a regular expression: missing )"),
        ("-15,570", "-16", "rules.yml:6: rules[0].example does not match the pattern"),
        ("-10,32", "-96", "rules.yml:7: rules[0].near-miss matches the pattern."),
        ("    dependency: licence-server\n", "", "rules.yml:3: rules[0].dependency is missing."),
        ("name: smoke-test", "name: curl", "rules.yml:8: rules[1].name repeats 'curl'."),
        (
            "    example: 'Flex",
            "    probe: http://a.example\n    example: 'Flex",
            "rules.yml:6: rules[0].probe must start with",
        ),
        (
            "cause: change",
            "cause: change\n    probe: https://a.example",
            "rules.yml:10: rules[1].probe has no effect",
        ),
        ("cause: change", "cause: flaky", "rules.yml:9: rules[1].cause must be `outage` or `change`"),
    ],
)
def test_a_wrong_file_names_its_line(old, new, message):
    with pytest.raises(Failed) as caught:
        judge("", SAMPLE.replace(old, new))
    assert str(caught.value).startswith(message)


def test_a_slow_pattern_is_stopped_and_named(monkeypatch):
    monkeypatch.setattr(matching, "TIME_LIMIT", 0.2)
    with pytest.raises(Failed) as caught:
        judge("a" * 60 + "!", SAMPLE.replace("'^Smoke", "'^(a+)+$|^Smoke"))
    assert str(caught.value).startswith(
        "rules.yml:10: The pattern of the rule 'smoke-test' did not finish in 0.2 s."
    )


def test_the_default_file_is_optional_and_a_named_one_is_not(tmp_path):
    assert rules_file.load(root=str(tmp_path)) is None
    with pytest.raises(Failed, match="Cannot be read"):
        rules_file.load(str(tmp_path / "absent.yml"))


def test_the_default_file_is_found_from_a_folder_of_the_checkout(job, monkeypatch):
    for folder in (".git", ".github", "logs"):
        Path(folder).mkdir()
    Path(".github/steadyci-rules.yml").write_text("version: 1\ndisable: [curl, transfer]")
    monkeypatch.chdir("logs")
    Path("job.log").write_text("curl: (22) The requested URL returned error: 503\n")
    assert job("triage", log="job.log").value("jobs")[0]["rule"] != "curl"
