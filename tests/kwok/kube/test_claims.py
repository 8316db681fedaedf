import pytest

from steadyci.kwok.kube import claims
from tests.support.cluster import thing

SIZE = {"storage": "1Gi"}
VOLUME = thing(
    "PersistentVolume",
    "models",
    metadata={"labels": {"tier": "fast"}},
    spec={"accessModes": ["ReadWriteOnce"], "capacity": SIZE},
)


def expression(operator, *values):
    return {"matchExpressions": [{"key": "tier", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "is_served"),
    [
        (None, True),
        ({"matchLabels": {"tier": "fast"}}, True),
        ({"matchLabels": {"tier": "slow"}}, False),
        (expression("In", "fast", "slow"), True),
        (expression("NotIn", "fast"), False),
        (expression("DoesNotExist"), False),
    ],
)
def test_a_volume_serves_only_a_claim_whose_whole_selector_it_meets(selector, is_served):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": SIZE}, "selector": selector}
    assert claims.serves(VOLUME, thing("PersistentVolumeClaim", "models", spec=spec)) == is_served
