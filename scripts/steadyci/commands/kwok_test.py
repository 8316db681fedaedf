"""`kwok-test` deploys on simulated nodes, and checks where the scheduler puts each pod."""

from steadyci.commands.options import cases, catalogue, chart, cluster, network
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Needs, Output
from steadyci.kwok.deploy.steps import DeploySettings
from steadyci.kwok.model import Expected
from steadyci.kwok.run import assumptions, suite

MANIFESTS = Input(
    "manifests",
    parse.unique(parse.text),
    "In place of `chart`: files, folders or kustomizations to deploy. `{recipe}`, `{deployer}`, "
    "`{service}` and `{accelerator}` in a path are replaced.",
    words="several",
)
RUN = Input(
    "run",
    parse.verbatim,
    "In place of `chart`: a bash script that deploys. It gets `KUBECONFIG`, `RECIPE`, `DEPLOYER`, `SERVICE` "
    "and `ACCELERATOR`.",
)
REQUIRE_GPU_POD = Input(
    "require-gpu-pod",
    parse.boolean,
    "Fail a case that names an accelerator and puts no pod on an accelerated node.",
    default="true",
)
ASSUME = Input(
    "assume",
    parse.OfList(assumptions.parse),
    "What the real cluster has beyond a new one: `Kind/name` (such as `Secret/hub-token`), `gpu-operator`, "
    "`crds`, `dra` and `mig=<slice>`. `client-side-apply` says that you deploy a chart as Helm 3 does.",
)
ALLOW_IDLE = Input(
    "allow-idle",
    parse.unique(parse.lower),
    "DaemonSets that may match no node, each as `name` or `namespace/name`. `*` matches anything.",
)
MIN_GPUS = Input(
    "min-gpus",
    parse.integer(),
    "Fail a case whose pods ask for fewer GPUs in all. Any vendor's device, slice or core counts as one.",
    default="0",
)
STRICT = Input(
    "strict",
    parse.boolean,
    "Fail on a doubt too, which is a warning about something that the test cannot see.",
    default="false",
)
VARIANTS = Input(
    "variants",
    parse.boolean,
    "With `chart`, also make up values that reach its other branches, and check what they render.",
    default="true",
)
KUBECONFIG = Input(
    "kubeconfig",
    parse.text,
    "A kubeconfig file for a test cluster. Empty starts a private control plane.",
)
DISPOSABLE = Input(
    "disposable",
    parse.boolean,
    "Nothing else uses the cluster in `kubeconfig`, so whatever appears there during `run` may be deleted.",
    default="false",
)
RESULTS = Input(
    "results",
    parse.text,
    "The folder for result files, `junit.xml` and the details of failures.",
    default="kwok-results",
)
TIMEOUT = Input("timeout", parse.positive_duration, "Limit for one case's deploy and verdict.", default="5m")
SETTLE = Input(
    "settle", parse.positive_duration, "How long a refusal must stand unchanged to be final.", default="2s"
)
NAMESPACE = Input(
    "namespace", parse.text, "The namespace to install `chart` in. Empty means the chart's name."
)
SET = Input(
    "set",
    parse.OfList(lambda text: [line.strip() for line in text.splitlines() if line.strip()]),
    "One `key=value` on each line, as for Helm's `--set`. They lie over every values file.",
)
UPGRADE_FROM = Input(
    "upgrade-from",
    parse.text,
    "The old version to install first and then upgrade: a chart, manifests or a git ref. `base` means the "
    "pull request's base.",
)
TOKEN = Input(
    "token",
    parse.text,
    "A GitHub token, with which the base or `upgrade-from` is fetched if the checkout lacks it.",
    secret="GITHUB_TOKEN",
    runner_default="github.token",
)
KEEP = Input(
    "keep",
    parse.boolean,
    "In a terminal, leave the first failed case's cluster up until Ctrl-C.",
    default="false",
)


def _deploy(ctx: Context) -> DeploySettings:
    return DeploySettings(
        ctx[chart.CHART],
        ctx[MANIFESTS],
        ctx[RUN],
        ctx[NAMESPACE],
        ctx[chart.BASE_VALUES],
        ctx[SET],
        ctx[chart.BEFORE],
        ctx[UPGRADE_FROM],
    )


def run(ctx: Context) -> str:
    settings = suite.SuiteSettings(
        cases=cases.settings(ctx),
        deploy=_deploy(ctx),
        kubeconfig=ctx[KUBECONFIG],
        results=ctx[RESULTS],
        timeout=ctx[TIMEOUT],
        settle=ctx[SETTLE],
        retry_delays=ctx[cluster.RETRY_DELAYS],
        request_timeout=ctx[network.REQUEST_TIMEOUT],
        keep=ctx[KEEP],
        expected=Expected(ctx[ASSUME], ctx[ALLOW_IDLE], ctx[MIN_GPUS], ctx[STRICT], ctx[REQUIRE_GPU_POD]),
        kinds=ctx[chart.KINDS],
        token=ctx[TOKEN],
        disposable=ctx[DISPOSABLE],
        variants=ctx[VARIANTS],
    )
    return suite.run(settings, ctx.runtime)


COMMAND = Command(
    "kwok-test",
    "Deploy a chart or manifests on simulated nodes, and check where a real scheduler puts every pod.",
    (
        *(
            *chart.INPUTS,
            chart.BASE_VALUES,
            SET,
            NAMESPACE,
            MANIFESTS,
            RUN,
            chart.BEFORE,
            UPGRADE_FROM,
            *cases.INPUTS,
        ),
        *(ASSUME, ALLOW_IDLE, MIN_GPUS, STRICT, REQUIRE_GPU_POD, VARIANTS),
        *(KUBECONFIG, DISPOSABLE, RESULTS, KEEP, TIMEOUT, SETTLE),
        *catalogue.INPUTS,
        *(*cluster.INPUTS, chart.KINDS, TOKEN),
    ),
    (
        Output("passed", "The cases or recipes that passed with every deployer, as a JSON list of names."),
        Output("failed", "Those that failed with any, likewise."),
        Output("skipped", "Those that were skipped as unmapped in a run over all recipes, likewise."),
        Output("doubts", "What the passes did not cover, as a JSON list of `{case, object, reason}`."),
        Output(
            "branches",
            "How many of the chart's blocks some render entered, as `{reached, total, missed}`. `missed` "
            "lists the others as `file:line`.",
        ),
    ),
    run,
    needs=Needs(checkout=True),
    checks=(
        lambda ctx: _deploy(ctx).check(),
        cases.check,
        lambda ctx: suite.check_cluster(ctx[chart.CLUSTER], ctx[KUBECONFIG]),
        lambda ctx: chart.settings(ctx).check(),
        cluster.counts,
    ),
)
