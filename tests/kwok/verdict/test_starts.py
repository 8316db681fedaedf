"""The checks of a pod's start, as tables. The objects are as a user writes them, and no pod is placed."""

import copy

import pytest

from steadyci.core.report import Report
from steadyci.gate.finding import Level
from steadyci.kwok.model import CaseSetup, Expected, Network
from steadyci.kwok.pools import fixed
from steadyci.kwok.pools.fixed import PoolSpec
from steadyci.kwok.run import assumptions
from steadyci.kwok.selection.catalogue import CatalogueSettings, select
from steadyci.kwok.verdict.judge import CHECKS
from steadyci.kwok.verdict.starts import templates
from steadyci.kwok.workloads import custom
from steadyci.kwok.workloads.kinds import Kinds
from steadyci.kwok.workloads.workload import PodSet, Workload
from tests.support.cluster import thing

START_CHECKS = [check for check in CHECKS if ".starts." in check.__module__]
VLLM, TGI = "vllm/vllm-openai:v0.10.0", "ghcr.io/huggingface/text-generation-inference:3.3"
HTTP = [{"name": "http", "containerPort": 8000}]
SHM = {"name": "shm", "emptyDir": {"medium": "Memory"}}
SIDECAR = {"name": "proxy", "image": "example", "restartPolicy": "Always"}
SECRET = "hf_never-to-be-printed"


def template(gpus=1, *, pods=(), labels=(), **container):
    container = {
        "name": "main",
        "image": "example",
        "resources": {"limits": {"nvidia.com/gpu": gpus}},
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
        **container,
    }
    spec = {"containers": [container], "volumes": [SHM], **dict(pods)}
    return {"metadata": {"labels": {"app": "chat", **dict(labels)}}, "spec": spec}


def app(gpus=1, *, kind="Deployment", replicas=1, **container):
    return thing(
        kind, "chat", "apps/v1", spec={"replicas": replicas, "template": template(gpus, **container)}
    )


def vllm(line="", gpus=1, **container):
    return app(gpus, image=VLLM, args=["--model", "m", *line.split()], **container)


def tgi(line="", gpus=1, **container):
    return app(gpus, image=TGI, args=line.split(), **container)


def sglang(line="", gpus=1, **container):
    return app(gpus, command=["python3", "-m", "sglang.launch_server"], args=line.split(), **container)


def script(text, gpus=1, **container):
    return app(gpus, command=["/bin/bash", "-euo", "pipefail", "-c"], args=[text], **container)


def group(text, size=2, **container):
    described = {"size": size, "workerTemplate": template(8, command=["sh", "-c", text], **container)}
    spec = {"replicas": 3, "leaderWorkerTemplate": described}
    return thing("LeaderWorkerSet", "chat", "leaderworkerset.x-k8s.io/v1", spec=spec)


def ray(**container):
    spec = {"headGroupSpec": {"template": {"spec": template(**container)["spec"]}}}
    return thing("RayCluster", "cluster", "ray.io/v1", spec=spec)


def volcano(**container):
    spec = {"tasks": [{"name": "a", "replicas": 1, "template": template(**container)}]}
    return thing("Job", "chat", "batch.volcano.sh/v1alpha1", spec=spec)


def service(target=8000, name="api", *, port=(), metadata=(), **spec):
    ports = [{"name": "web", "port": 80, "targetPort": target, **dict(port)}]
    return thing(
        "Service", name, metadata=metadata, spec={"selector": {"app": "chat"}, "ports": ports, **spec}
    )


def ingress(to="api", **port):
    paths = [{"backend": {"service": {"name": to, "port": port}}}]
    return thing("Ingress", "door", "networking.k8s.io/v1", spec={"rules": [{"http": {"paths": paths}}]})


def probe(port=8000, **settings):
    return {"httpGet": {"port": port}, **settings}


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def host_path(path, kind="Directory"):
    return {"volumes": [{"name": "shm", "hostPath": {"path": path, "type": kind}}]}


def workload_of(item):
    return custom.read(item, Kinds()) if templates.is_custom(item) else Workload(item)


def findings(objects, assume="", background=()):
    services = [item for item in objects if item["kind"] == "Service"]
    ingresses = [item for item in objects if item["kind"] == "Ingress"]
    workloads = [workload_of(item) for item in objects if item["kind"] not in ("Service", "Ingress")]
    setup = CaseSetup(
        [],
        expected=Expected(assumptions.parse(assume)),
        background=list(map(workload_of, background)),
        network=Network(services, services, ingresses),
    )
    return [finding for check in START_CHECKS for finding in check(workloads, setup)]


FROM_SECRET = [{"secretRef": {"name": "settings"}}]
NON_ROOT = {"securityContext": {"runAsNonRoot": True}}
ROOT = {"runAsUser": 0}
DATABASE = thing("Cluster", "orders", "postgresql.example.com/v1", spec={"instances": 3})

# Each has the objects, and a part of the sentence.
FAILURES = {
    "readiness port": ([app(ports=HTTP, readinessProbe=probe("health"))], "no port named health"),
    "startup port of a socket": ([app(startupProbe={"tcpSocket": {"port": "http"}})], "startupProbe never"),
    "port of another container": (
        [app(readinessProbe=probe("http"), pods={"initContainers": [{**SIDECAR, "ports": HTTP}]})],
        "no port named http",
    ),
    "probe port in a group": ([group("run", readinessProbe=probe("http"))], "no port named http"),
    "root container": ([app(securityContext=ROOT, pods=NON_ROOT)], "runAsNonRoot"),
    "root pod": ([app(**NON_ROOT, pods={"securityContext": ROOT})], "runAsNonRoot"),
    "root init container": (
        [app(pods={**NON_ROOT, "initContainers": [{"name": "chown", "securityContext": ROOT}]})],
        "container chown",
    ),
    "root under an operator": ([ray(securityContext=ROOT, pods=NON_ROOT)], "runAsNonRoot"),
    "one word": ([app(command=[f"serve --token {SECRET}"])], "first item of its command"),
    "one word with a path": ([app(command=["/bin/sh -c"], args=["run"])], "first item of its command"),
    "shell variable as a number": ([vllm("--port=${PORT}", env=env(PORT="1"))], "${PORT}"),
    "target port": ([app(ports=HTTP), service("htpp")], "targetPort htpp"),
    "target protocol": ([app(ports=HTTP), service("http", port={"protocol": "UDP"})], "no UDP port"),
    "target port beside an operator": ([app(ports=HTTP), ray(), service("htpp")], "targetPort htpp"),
    "ingress number": ([app(ports=HTTP), service("http"), ingress(number=8000)], "port 8000"),
    "ingress name": ([app(), service(), ingress(name="http")], "port http"),
    "tensor": ([vllm(f"--api-key {SECRET} -tp 4", 2)], "needs 4 GPUs for -tp 4, and its container has 2"),
    "tensor by pipeline": ([vllm("--tensor_parallel_size=2 --pipeline-parallel 2", 2)], "needs 4 GPUs"),
    "last flag": ([vllm("-tp 1 -tp 2")], "needs 2 GPUs"),
    "copies": ([vllm("-tp 2 -dp 2", 2)], "needs 4 GPUs"),
    "local copies": ([vllm("-dp 16 -dpl 4", 2)], "needs 4 GPUs"),
    "reference": ([vllm("-tp $(B)", env=env(A="2", B="$(A)"))], "needs 2 GPUs"),
    "script": (
        [script("# Go.\npip install x && exec vllm serve $MODEL \\\n  -tp ${N}\n", env=env(N="2"))],
        "needs 2 GPUs",
    ),
    "share of the nodes": ([vllm("-tp 16 --nnodes 2", 4)], "needs 8 GPUs"),
    "group": ([group("ray start; vllm serve m -tp 8 -pp 4")], "its group of 2 pods has 16"),
    "group without ray": (
        [group("vllm serve m -tp 16 --distributed-executor-backend mp")],
        "container has 8",
    ),
    "group's size": ([group("sglang serve --tp 32 --nnodes $(LWS_GROUP_SIZE)")], "needs 16 GPUs"),
    "nodes": ([group("sglang serve --tp 32 --nnodes 4")], "its group has 2 pods"),
    "sglang": ([sglang("--tp 2 --dp 2", 2)], "needs 4 GPUs"),
    "tgi": ([tgi(env=env(NUM_SHARD="2"))], "NUM_SHARD 2"),
    "tgi sharded": ([tgi("--sharded true")], "--sharded true"),
    "under an operator": ([volcano(image=VLLM, args=["-tp", "2"])], "needs 2 GPUs"),
    "service name": ([vllm(), service(name="vllm")], "VLLM_PORT"),
    "probe's port": ([vllm("--port 8080", readinessProbe=probe())], "listens on 8080"),
    "image's port": ([tgi(ports=HTTP, readinessProbe=probe("http"))], "listens on 80."),
    "loopback": ([sglang(readinessProbe=probe(30000))], "--host 0.0.0.0"),
    "service's port": ([vllm(), service(80)], "listens on 8000"),
    "service to loopback": ([sglang("--port 8000"), service()], "loopback"),
}

# Each has the objects, the doubt's object, and a part of its sentence.
DOUBTS = {
    "liveness port": ([app(livenessProbe=probe("http"))], "ProbePort/chat", "never runs"),
    "no replicas": ([app(replicas=0, securityContext=ROOT, pods=NON_ROOT)], "User/chat", "no pod for now"),
    "path with a space": ([app(command=["/opt/my app/run"])], "Command/chat", "one program's path"),
    "flag with its value": ([app(image=VLLM, args=[f"--api-key {SECRET}"])], "Command/chat", "--api-key"),
    "shell variable": ([app(args=["--in=$DATA"], env=env(DATA="/d"))], "Variable/chat", "$(DATA)"),
    "placeholder": ([vllm("--port ${PORT}")], "Variable/chat", "envsubst"),
    "undefined": ([app(args=["$(DATA)"])], "Variable/chat", "$(DATA) in its command line"),
    "defined too late": ([app(env=env(URL=f"{SECRET}@$(HOST)", HOST="h"))], "Variable/chat", "variable URL"),
    "host folder": ([app(pods=host_path("/mnt/models/"))], "HostPath/chat", "/mnt/models of type"),
    "no pod": ([app(), service(selector={"app": "caht"})], "Service/api", "app=caht"),
    "other namespace": (
        [app() | {"metadata": {"name": "chat", "namespace": "a"}}, service(metadata={"namespace": "b"})],
        "Service/api",
        "app=chat",
    ),
    "no pod in a group": ([group("run"), service(selector={"app": "caht"})], "Service/api", "app=caht"),
    "no pod beside a database": (
        [app(), DATABASE, service(selector={"app": "orders"})],
        "Service/api",
        "app=orders",
    ),
    "injected port": (
        [app(labels={"sidecar.istio.io/inject": "true"}), service("envoy")],
        "ServicePort/api",
        "envoy",
    ),
    "no service": ([ingress(number=80)], "Service/api", "does not make"),
    "ingress to a target": ([app(), service(), ingress(number=8000)], "Ingress/door", "ingress-nginx"),
    "ray is not named": ([group("vllm serve m -tp 8 -pp 2")], "Ranks/chat", "backend ray"),
    "ray has no peers": ([vllm("-tp 2 --distributed-executor-backend ray")], "Ranks/chat", "deploy has 1"),
    "ray in a script": ([script("./join.sh && vllm serve m -tp 2")], "Ranks/chat", "Ray must find"),
    "ray in a sidecar": (
        [vllm("-tp 2", pods={"initContainers": [{**SIDECAR, "args": ["ray", "start"]}]})],
        "Ranks/chat",
        "Ray must find",
    ),
    "link may be replaced": (
        [vllm(envFrom=FROM_SECRET), service(name="vllm")],
        "ServiceLink/chat",
        "may stop",
    ),
    "link of sglang": (
        [sglang("--host :: --port 8000"), service(name="sglang")],
        "ServiceLink/chat",
        "SGLANG_PORT",
    ),
    "no shm": ([tgi(gpus=2, volumeMounts=[])], "SharedMemory/chat", "64Mi"),
    "small shm": (
        [vllm("-tp 2", 2, pods={"volumes": [{"name": "shm", "emptyDir": {"sizeLimit": "128Mi"}}]})],
        "SharedMemory/chat",
        "128Mi",
    ),
    "liveness": ([vllm(livenessProbe=probe(initialDelaySeconds=269))], "LoadTime/chat", "299 s"),
    "startup": ([vllm(startupProbe=probe(periodSeconds=5, failureThreshold=30))], "LoadTime/chat", "150 s"),
}

SOUND = {
    "wiring": [app(ports=HTTP, readinessProbe=probe("http")), service("http"), ingress(number=80)],
    "port of a sidecar": [app(pods={"initContainers": [{**SIDECAR, "ports": HTTP}]}), service("http")],
    "operator's ports": [ray(readinessProbe=probe("dashboard")), service("serve")],
    "operator's service": [ray(), ingress("cluster-head-svc", number=8265)],
    "controller's label": [app(), service(selector={"app": "chat", "apps.kubernetes.io/pod-index": "0"})],
    "unknown operator's pods": [app(), DATABASE, service(selector={"example.com/cluster": "orders"})],
    "no selector": [service(selector=None)],
    "system pods": [service(metadata={"namespace": "kube-system"})],
    "alias": [service(type="ExternalName"), ingress(number=443)],
    "load balancer's action": [ingress("redirect", name="use-annotation")],
    "root is allowed": [app(securityContext={**ROOT, "runAsNonRoot": False}, pods=NON_ROOT)],
    "another user": [
        app(securityContext={"runAsUser": 1}, pods={"securityContext": ROOT | {"runAsNonRoot": True}})
    ],
    "windows": [app(command=["C:\\Program Files\\a.exe"], pods={"os": {"name": "windows"}})],
    "ray joins words": [ray(command=["ulimit -n 65536"])],
    "shell expands": [script("run $DATA $(date) $(DATA)", env=env(DATA="/d"))],
    "another language": [app(command=["awk", "{ print $NF }"], env=env(NF="1"))],
    "escaped": [app(args=["$$(DATA)"])],
    "added variables": [
        app(args=["$(API_SERVICE_HOST)", "$(API_PORT)", "$(JOB_COMPLETION_INDEX)"]),
        service(),
    ],
    "unseen variables": [app(args=["$(DATA)"], envFrom=FROM_SECRET)],
    "folder is made": [app(pods=host_path("/mnt/models", "DirectoryOrCreate"))],
    "node's folder": [app(pods=host_path("/var/lib/kubelet/device-plugins"))],
    "folder is not mounted": [app(pods=host_path("/mnt/models"), volumeMounts=[])],
    "daemon makes it": [app(pods=host_path("/mnt/models")), app(kind="DaemonSet", pods=host_path("/mnt"))],
    "ranks fit": [vllm("-tp 2 -pp 2", 4)],
    "nodes fit": [vllm("-tp 16 --nnodes 2", 8)],
    "copies elsewhere": [vllm("-dp 16 --data-parallel-rank 3")],
    "only the api": [vllm("-tp 8 -dp 2 -dpl 0")],
    "attention copies": [sglang("--tp 8 --dp 8 --enable-dp-attention", 8)],
    "group fits": [group("ray start && vllm serve m -tp 16 --distributed-executor-backend ray")],
    "ray elsewhere": [vllm("-tp 8", env=env(RAY_ADDRESS="head:6379"))],
    "other launcher": [vllm("-tp 8 --distributed-executor-backend external_launcher")],
    "privileged": [vllm("-tp 8", securityContext={"privileged": True})],
    "chosen devices": [vllm("-tp 8", env=env(NVIDIA_VISIBLE_DEVICES="all"))],
    "tpu": [vllm("-tp 8", resources={"limits": {"google.com/tpu": 4}})],
    "config file": [vllm("-tp 8 --config a.yaml", readinessProbe=probe(1234))],
    "unknown nodes": [vllm("-tp 8 --nnodes $(N)", envFrom=FROM_SECRET)],
    "hidden flags": [script("vllm serve m -tp 8 --enforce-eager $MORE")],
    "hidden flags come first": [script("sglang serve $SETTINGS", readinessProbe=probe())],
    "hidden flags after a value": [script("vllm serve -tp 8 --model $MODEL_ARGS")],
    "branch": [script("if true; then\nvllm serve m -tp 8\nfi")],
    "pipe": [script("vllm serve m -tp 8 | tee log")],
    "reassigned": [script("export N=1; vllm serve m -tp $N", env=env(N="8"))],
    "unknown image": [app(args=["--tensor-parallel-size", "8"])],
    "other program": [vllm("-tp 8", command=["./launch"])],
    "flag over variable": [tgi("--num-shard 1", env=env(NUM_SHARD="2"))],
    "no links": [vllm(pods={"enableServiceLinks": False}), service(name="vllm")],
    "headless": [vllm(), service(6379, "vllm", clusterIP="None")],
    "link is replaced": [vllm(env=env(VLLM_PORT="9000")), service(name="vllm")],
    "link is unset": [script("unset VLLM_PORT; vllm serve m"), service(name="vllm")],
    "longer name": [vllm(), service(name="vllm-api")],
    "one gpu without shm": [vllm(volumeMounts=[])],
    "host's shm": [vllm("-tp 2", 2, volumeMounts=[], pods={"hostIPC": True})],
    "operator's shm": [volcano(gpus=2, image=VLLM, volumeMounts=[])],
    "patient": [vllm(livenessProbe=probe(initialDelaySeconds=270), readinessProbe=probe())],
    "held off": [vllm(startupProbe=probe(failureThreshold=60), livenessProbe=probe())],
    "proxy answers": [
        vllm("--port 8200", livenessProbe=probe(), pods={"initContainers": [SIDECAR]}),
        service(),
    ],
    "daemon answers": [script("nginx; vllm serve m", readinessProbe=probe(80))],
    "metrics": [tgi(), service(9000)],
    "peers' port": [sglang("--dist-init-addr head:5000"), service(5000)],
    "one port answers": [vllm(), service(ports=[{"port": 8000}, {"port": 9090}])],
    "port from a secret": [tgi(envFrom=FROM_SECRET, readinessProbe=probe())],
}


@pytest.mark.parametrize(("objects", "part"), FAILURES.values(), ids=FAILURES)
def test_what_cannot_start_fails(objects, part):
    found = findings(objects)
    assert {finding.level for finding in found} == {Level.FAILURE}
    assert part in found[0].sentence
    assert SECRET not in str(found)


@pytest.mark.parametrize(("objects", "about", "part"), DOUBTS.values(), ids=DOUBTS)
def test_what_may_not_start_is_a_doubt(objects, about, part):
    found = findings(objects)
    assert {(finding.level, finding.object) for finding in found} == {(Level.DOUBT, about)}
    assert part in found[0].sentence
    assert SECRET not in str(found)


@pytest.mark.parametrize("objects", SOUND.values(), ids=SOUND)
def test_nothing_is_said_of_what_is_sound_or_cannot_be_read(objects):
    assert findings(objects) == []


@pytest.mark.parametrize("objects", [[app(), service("envoy")], [vllm(), service(15020)]])
def test_the_line_that_a_services_failure_gives_lifts_it(objects):
    (failure,) = findings(objects)
    assert failure.cures == ("ServicePort/api",)
    assert findings(objects, assume="ServicePort/api") == []


def test_a_service_may_select_pods_that_are_not_judged():
    assert findings([service()], background=[app(command=["not judged"])]) == []


def pools(*accelerators, without=""):
    """`without` begins the labels that the nodes lack."""
    settings, report = CatalogueSettings(profiles=["builtin"]), Report({}, None, None)
    specs = [PoolSpec(name, select(settings, report, "", "eks", name).match.gpu, 1) for name in accelerators]
    built = fixed.build(specs, kwok_taint=False)
    for pool in built:
        labels = pool.nodes[0]["metadata"]["labels"]
        for key in [key for key in labels if without and key.startswith(without)]:
            del labels[key]
    return built


@pytest.mark.parametrize(
    ("dtype", "cluster", "selector", "levels"),
    [
        ("bfloat16", pools("t4"), {}, [Level.FAILURE]),
        ("bfloat16", pools("t4", without="nvidia.com/gpu.compute"), {}, [Level.FAILURE]),
        ("bfloat16", pools("t4", without="nvidia.com/"), {}, [Level.FAILURE]),
        ("bfloat16", pools("t4", "l4"), {}, [Level.DOUBT]),
        ("bfloat16", pools("t4", "l4"), {"nvidia.com/gpu.family": "turing"}, [Level.FAILURE]),
        ("bfloat16", pools("t4", "l4"), {"nvidia.com/gpu.family": "ada-lovelace"}, []),
        ("bfloat16", pools("a100"), {}, []),
        ("auto", pools("t4"), {}, []),
    ],
)
def test_a_dtype_is_judged_on_every_node_that_the_pod_could_get(dtype, cluster, selector, levels):
    item = vllm(f"--dtype {dtype}", pods={"nodeSelector": selector, "tolerations": [{"operator": "Exists"}]})
    written = item["spec"]["template"]
    for pool in cluster:
        placed = {"spec": {**written["spec"], "nodeName": pool.nodes[0]["metadata"]["name"]}}
        workload = Workload(item, [PodSet(item, "", written, 1, pods=[placed])])
        found = [finding for check in START_CHECKS for finding in check([workload], CaseSetup(cluster))]
        assert [finding.level for finding in found] == levels


def places(value):
    """Yield each list or mapping within the value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_a_field_of_any_type_in_a_custom_resource_hides_no_other_workloads_failure():
    unchecked = group(
        "vllm serve m -tp $(N)",
        env=env(N="32"),
        ports=HTTP,
        livenessProbe=probe("http", periodSeconds=1),
        securityContext=ROOT,
        pods={**NON_ROOT, **host_path("/data"), "nodeSelector": {"a": "b"}},
    )
    unchecked = copy.deepcopy(unchecked)
    for holder, key in list(places(unchecked["spec"])):
        sound = holder[key]
        for odd in (None, 7, "'$(", [[]], {"a": {}}):
            holder[key] = odd
            found = findings([unchecked, service("http"), app(command=["one word"])])
            assert any("first item of its command" in finding.sentence for finding in found)
        holder[key] = sound
