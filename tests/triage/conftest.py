from pathlib import Path

import pytest

from tests.support.origins import Project


@pytest.fixture
def project(job, github):
    github.permissions = {**github.permissions, "pull-requests": "write"}
    return Project(job, github)


@pytest.fixture
def compare(job):
    """Return the job that `triage` makes of a log and its base's."""

    def run(log, base):
        Path("a.log").write_text(log)
        Path("b.log").write_text(base)
        result = job("triage", log="a.log", base_log="b.log")
        assert result.code == 0, result.log
        return result.value("jobs")[0]

    return run
