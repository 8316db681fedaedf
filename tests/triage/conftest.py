import pytest

from tests.support.origins import Project


@pytest.fixture
def project(job, github):
    github.permissions = {**github.permissions, "pull-requests": "write"}
    return Project(job, github)
