"""A case may have any number of node pools, and steps of different kinds."""

import functools
import io

from steadyci.core.clock import Clock
from steadyci.core.report import Report
from steadyci.core.runtime import Runtime
from steadyci.kwok.cluster.cluster import ClusterSettings
from steadyci.kwok.cluster.control_plane import ControlPlane
from steadyci.kwok.cluster.private_cluster import PrivateCluster
from steadyci.kwok.deploy import command, manifests
from steadyci.kwok.deploy.deployer import Deploy
from steadyci.kwok.kube import api
from steadyci.kwok.model import CaseSetup
from steadyci.kwok.pools import fixed
from steadyci.kwok.run import case
from steadyci.kwok.selection.catalogue import CatalogueSettings, select
from tests.support import needs
from tests.support.cluster import control_plane_programs, pod, write


def test_steps_run_in_order_on_three_pools(job):
    needs.program("kubectl")
    runtime = Runtime(job.env, Clock(), Report({}, io.BytesIO(), io.BytesIO()))
    t4, h100 = (
        select(CatalogueSettings(profiles=["builtin"]), runtime.report, "", "eks", gpu).match
        for gpu in ("t4", "h100")
    )
    named = {"web": t4.system, "small": t4.gpu, "large": h100.gpu}
    setup = CaseSetup(
        fixed.build([fixed.PoolSpec(name, each, 1) for name, each in named.items()], kwok_taint=False)
    )
    write("first.yaml", pod("first", 8, nodeSelector={"nvidia.com/gpu.family": "hopper"}))
    first = manifests.Manifests(manifests.read(["first.yaml"], tools=None))
    second = command.script("kubectl get pod first; kubectl create -f second.yaml", {})
    connect = functools.partial(api.connect, retry_delays=[], request_timeout=30, runtime=runtime)
    plane = ControlPlane(control_plane_programs(), job.env, runtime.clock)
    cluster = PrivateCluster(plane, ClusterSettings(*runtime, connect, timeout=60, settle=0.3))

    def run(second_pod):
        write("second.yaml", second_pod)
        with case.tested(cluster, setup, Deploy(second, before=[first])) as outcome:
            return outcome

    try:
        fitting = run(pod("second", 1))
        crowded_out = run(pod("second", 1, nodeSelector={"nvidia.com/gpu.family": "hopper"}))
    finally:
        plane.stop()
    assert fitting.fault is None
    assert fitting.verdict.placed == [("small-0", "g4dn.12xlarge", "default/second", 1)]
    assert "Pod default/second: " in crowded_out.fault.message
    assert "Insufficient nvidia.com/gpu" in crowded_out.fault.message
    assert Deploy(first).kind == "manifests"
    assert Deploy(first, before=[second]).kind == "run"
