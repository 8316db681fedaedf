import pytest

from steadyci.kwok.cluster.control_plane import ControlPlane
from tests.standins.downloads import Downloads
from tests.standins.server import Remote
from tests.support import needs
from tests.support.act import Act
from tests.support.clock import FakeClock
from tests.support.run import Job

pytest_plugins = ["tests.support.brev", "tests.support.github", "tests.support.runners"]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Skip each test that starts a server or installs.")
    parser.addoption("--update-manual", action="store_true", help="Rewrite the output that the manual shows.")


def pytest_configure(config):
    """A test is skipped when it reaches for something slow, so no list of slow tests must be kept."""

    def skip(*arguments, **options):
        pytest.skip("This needs the whole ./check.")

    if config.getoption("quick"):
        Remote.__init__ = ControlPlane.start = skip
        needs.program = needs.installed = skip


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path_factory, monkeypatch):
    """Every test works in its own folder, so a relative path never leads into the checkout."""
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture
def clock(tmp_path_factory):
    return FakeClock(tmp_path_factory.mktemp("clock") / "time")


@pytest.fixture
def job(tmp_path_factory, tmp_path, monkeypatch, clock):
    """A job whose workspace, and working directory, is `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return Job(tmp_path_factory.mktemp("job"), clock)


@pytest.fixture
def act(tmp_path_factory):
    return Act(tmp_path_factory.mktemp("act"))


@pytest.fixture
def downloads(tmp_path_factory):
    with Remote(Downloads, tmp_path_factory.mktemp("served")) as server:
        yield server
