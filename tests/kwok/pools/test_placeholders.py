"""Cluster files that are meant for envsubst."""

import pytest

from steadyci.core.errors import Failed
from steadyci.kwok.pools.cluster_files import reader

EKSCTL = """\
kind: ClusterConfig
metadata: {name: ${CLUSTER}, region: $REGION, version: "${VERSION}"}
availabilityZones: [${REGION}a]
managedNodeGroups:
- name: ${CLUSTER}-gpu
  instanceType: g6.xlarge
  minSize: ${MIN}
  maxSize: 3
  labels: {team: ${TEAM:-ml}}
"""
KARPENTER = """\
kind: NodePool
metadata: {name: ${CLUSTER}-gpu}
spec:
  limits: {nodes: 3}
  template:
    spec:
      nodeClassRef: {name: ${CLUSTER}}
      requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [g6.xlarge]}
      - {key: topology.kubernetes.io/zone, operator: In, values: [${REGION}a, ${REGION}b]}
      - {key: team, operator: In, values: [${TEAM:-ml}]}
---
kind: EC2NodeClass
metadata: {name: ${CLUSTER}}
"""
SHORT = """\
version: 1
service: eks
pools:
- {name: ${CLUSTER}-gpu, instance-type: g6.xlarge, max: 3, zones: [$ZONE], labels: {team: ${TEAM:-ml}}}
"""


@pytest.fixture
def read(tmp_path):
    def described(text, encoding="utf-8"):
        (tmp_path / "pools.yaml").write_text(text, encoding)
        return reader.read([str(tmp_path / "pools.yaml")])

    return described


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("text", [EKSCTL, KARPENTER, SHORT], ids=["eksctl", "Karpenter", "short"])
def test_one_in_a_name_a_label_or_a_place_matters_only_to_a_pod_that_depends_on_it(read, text, encoding):
    (pool,) = read(text, encoding).pools
    assert (pool.name, pool.most) == ("CLUSTER-gpu", 3)
    assert not [caveat for caveat in pool.caveats if caveat.always_matters]
    assert "$" not in str(pool.possible_nodes({}))
    assert pool.suiting({"nodeSelector": {"team": "vision", "topology.kubernetes.io/zone": "eu-west-1c"}})
    (caveat,) = [caveat for caveat in pool.caveats if "team" in caveat.labels]
    assert "${TEAM:-ml}" in caveat.reason
    assert "envsubst" in caveat.reason


@pytest.mark.parametrize(("name", "suits"), [("prod-gpu", True), ("system", False)])
def test_the_text_around_one_must_still_match(read, name, suits):
    (pool,) = read(EKSCTL).pools
    assert bool(pool.suiting({"nodeSelector": {"eks.amazonaws.com/nodegroup": name}})) == suits


@pytest.mark.parametrize(
    ("text", "old", "new", "field"),
    [
        (EKSCTL, "maxSize: 3", "maxSize: ${X}", "managedNodeGroups[0].maxSize"),
        (EKSCTL, "maxSize: 3", "desiredCapacity: $X", "managedNodeGroups[0].desiredCapacity"),
        (EKSCTL, "g6.xlarge", "${X}", "managedNodeGroups[0].instanceType"),
        (EKSCTL, "minSize: ${MIN}", "spot: ${X}", "managedNodeGroups[0].spot"),
        (EKSCTL, "minSize: ${MIN}", "taints: ${X}", "managedNodeGroups[0].taints"),
        (KARPENTER, "nodes: 3", "cpu: ${X}", "spec.limits.cpu"),
        (KARPENTER, "g6.xlarge", "${X}", "spec.template.spec.requirements[0].values"),
        (SHORT, "max: 3", "max: 3, disk: ${X}Gi", "pools[0].disk"),
        (SHORT, "max: 3", "max: 3, taints: ['a=${X}:NoSchedule']", "pools[0].taints"),
        (SHORT, "service: eks", "service: ${X}", "service"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_one_that_decides_the_fit_is_refused_by_name(read, text, old, new, field):
    with pytest.raises(Failed) as raised:
        read(text.replace(old, new))
    assert raised.value.message.startswith(f"{field} holds the placeholder ${{X}},")
    assert "envsubst" in raised.value.message
