import pytest

from steadyci.core.clock import Clock
from tests.support import needs
from tests.support.cluster import control_plane_programs
from tests.support.git import git
from tests.support.gitops import server_chart


@pytest.fixture
def repository(job, tmp_path):
    """A fork, whose remote has the name of the syncs' repository and nothing else of its address."""
    needs.program("helm")
    control_plane_programs()
    job.clock = Clock()
    git(tmp_path, "init", "--quiet", "--initial-branch=main")
    git(tmp_path, "remote", "add", "origin", "git@fork.invalid:someone/Caller")
    server_chart()
