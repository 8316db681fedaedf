import pytest

from tests.support.catalogue import Catalogue
from tests.support.cluster import cluster, example, shared_cluster  # noqa: F401


@pytest.fixture
def catalogue(tmp_path):
    """A small catalogue in the job's workspace."""
    return Catalogue(tmp_path).small()
