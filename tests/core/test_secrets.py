import json

import pytest

from steadyci.core import processes, secrets
from steadyci.core.redactor import Redactor

LONG = "0123456789abcdef"
SECRET_NAMES = """
PGPASSWORD DB_PASS API_KEYS MYSQL_PWD SSHPASS GPG_PASSPHRASE HFTOKEN apiKey clientSecret NGC_API_KEY2
REDISCLI_AUTH SLACK_WEBHOOK_URL SENTRY_DSN GH_TOKENS AWS_SECRET_ACCESS_KEY docker_password
"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_a_secret_is_known_by_its_name(name):
    assert set(secrets.in_variables({name: LONG}, {})) == {LONG}


@pytest.mark.parametrize(
    "name",
    ["PWD", "OLDPWD", "PATH", "SSH_AUTH_SOCK", "TOKENIZERS_PARALLELISM", "BYPASS", "MONKEY", "GIT_AUTHOR"],
)
def test_other_names_are_not(name):
    assert list(secrets.in_variables({name: LONG}, {})) == []


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("PGPASSWORD", "hunter2", {"hunter2"}),
        ("USE_PASSWORD", "true", set()),
        ("SORT_KEY", "name", set()),
        ("CACHE_KEY", "12345678901", set()),
        ("API_KEYS", "first-key, second-key", {"first-key, second-key", "first-key", "second-key"}),
        ("DATABASE_URL", "postgres://me:p@ss:word@db/x", {"p@ss:word"}),
    ],
)
def test_the_value_counts_too(name, value, hidden):
    assert set(secrets.in_variables({name: value}, {"GITHUB_RUN_ID": "12345678901"})) == hidden


def test_a_secret_is_hidden_however_it_is_quoted_and_json_stays_json():
    redactor = Redactor()
    redactor.hide('it\'s "x"\n1234')
    assert redactor.redact("+ A='it'\\''s \"x\"' " + json.dumps('it\'s "x"')) == "+ A='***' \"***\""
    assert redactor.redact_value({"n": 1234, "s": ["1234"]}) == {"n": 1234, "s": ["***"]}


def test_a_name_of_ours_stays_whole_and_the_secret_beside_it_does_not():
    redactor = Redactor()
    redactor.hide("12345678")
    redactor.keep_visible("ci-12345678-a")
    assert redactor.redact("ci-12345678-a ci-12345678-b") == "ci-12345678-a ci-***-b"


def test_a_tail_is_masked_before_it_is_cut(tmp_path):
    redactor = Redactor()
    redactor.hide(LONG)
    (tmp_path / "log").write_text(f"{'x' * 300_000} {LONG} {'y' * 593}")
    assert processes.log_tail(str(tmp_path / "log"), redactor.redact) == f"xx *** {'y' * 593}"
