"""A slice of the campaign that benchmarks/brev_faults.py runs whole."""

import random

import pytest

from tests.support.brev_faults import FAULTS, Campaign, Case

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def campaign(job, brev, machines):
    return Campaign(job, brev, machines)


@pytest.mark.parametrize("request_of", ["create", "the start", "delete"])
def test_every_fault_at_the_requests_that_change_something(campaign, request_of):
    routes = campaign.run(Case(0, "plain"))
    position = routes.index("ssh") + 2 if request_of == "the start" else routes.index(request_of)
    for fault in FAULTS:
        campaign.run(Case(0, "plain", position, fault))
    assert campaign.verdicts["killed"] == 2 and campaign.verdicts["ok"] > 5


def test_a_seeded_sample_of_all_faults_at_all_requests(campaign):
    cases = campaign.cases(seed=1)
    assert len(cases) >= 2000
    for case in random.Random(1).sample(cases, 40):
        campaign.run(case)
    assert set(campaign.verdicts) == {"ok", "failed", "unavailable", "killed"}
