import pytest

from steadyci.kwok.kube.fit import Fit
from tests.support.cluster import pod, thing

NODE = thing(
    "Node",
    "system-0",
    metadata={"labels": {"size": "4"}},
    status={"allocatable": {"cpu": "4", "a.io/b": "0"}},
)


def requiring(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    return pod(affinity={"nodeAffinity": required})


def term(key, operator, *values, of="matchExpressions"):
    return {of: [{"key": key, "operator": operator, "values": list(values)}]}


def limited(**limits):
    return pod(initContainers=[{"name": "first", "resources": {"limits": limits}}])


@pytest.mark.parametrize(
    ("suited", "unsuited"),
    [
        (pod(), pod(gpus=1)),
        (limited(**{"cpu": "1", "a.io/b": "0"}), limited(**{"a.io/b": "1"})),
        (pod(nodeSelector={"size": "4"}), pod(nodeSelector={"size": "5"})),
        (requiring(term("size", "In", "4")), requiring(term("other", "In", "4"))),
        (requiring(term("other", "NotIn", "4")), requiring(term("size", "NotIn", "4"))),
        (requiring(term("size", "Exists")), requiring(term("size", "DoesNotExist"))),
        (requiring(term("size", "Gt", "3")), requiring(term("other", "Gt", "3"))),
        (requiring(term("size", "Lt", "5")), requiring(term("size", "Lt", "4"))),
        (
            requiring(term("other", "Exists"), term("size", "Exists")),
            requiring(term("metadata.name", "In", "gpu-0", of="matchFields")),
        ),
    ],
)
def test_a_pods_terms_say_which_nodes_it_accepts(suited, unsuited):
    assert Fit(suited["spec"], NODE).is_right_kind
    assert not Fit(unsuited["spec"], NODE).is_right_kind
