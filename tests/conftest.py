import gc
import tempfile
from pathlib import Path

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


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since a test often waits for a server."""
    return (yield) + 1


def pytest_collection_finish():
    """The garbage collector need not walk through every collected test again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def new_folder(tmp_path_factory):
    """`mktemp` lists all earlier folders to number the next, which is too slow for every test."""
    parent = tmp_path_factory.mktemp("folders")
    return lambda name: Path(tempfile.mkdtemp(prefix=name, dir=parent))


@pytest.fixture(autouse=True)
def _away_from_the_checkout(new_folder, monkeypatch):
    """Every test works in its own folder, so a relative path never leads into the checkout."""
    monkeypatch.chdir(new_folder("cwd"))


@pytest.fixture
def clock(new_folder):
    return FakeClock(new_folder("clock") / "time")


@pytest.fixture
def job(new_folder, tmp_path, monkeypatch, clock):
    """A job whose workspace, and working directory, is `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    return Job(new_folder("job"), clock)


@pytest.fixture
def act(tmp_path_factory):
    return Act(tmp_path_factory.mktemp("act"))


@pytest.fixture
def downloads(tmp_path_factory):
    with Remote(Downloads, tmp_path_factory.mktemp("served")) as server:
        yield server
