"""kwok-classify against its floor (starting Python and parsing the files), and the launcher's cost.

Whole processes are timed, in turns, so that a change in the machine's load falls on all of them alike.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.support import ROOT, needs
from tests.support.git import commit

FLOOR = """
import glob, sys, yaml
for path in glob.glob(sys.argv[1] + "/**/*.yaml", recursive=True):
    with open(path, "rb") as file:
        yaml.load(file, yaml.CSafeLoader)
"""
CLASSIFY = [sys.executable, "-I", ROOT / "scripts/kwok_classify.py"]
AICR = [
    "--deployers=helm,argocd-oci,argocd-helm-oci,argocd-git,flux-oci,flux-git",
    "--probe-recipe=eks-training",
]
MIXIN = "recipes/mixins/os-ubuntu.yaml"


def measure(command, env, code=0):
    """Seconds and peak megabytes. A small wrapper measures, as a child of ours would inherit our peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        wrapper = [sys.executable, "-S", "-c", WRAPPER, peak.name]
        done = subprocess.run([*wrapper, *command], env=env, capture_output=True, text=True)
        seconds, kilobytes, status = peak.read().split()
    assert int(status) == code, done.stderr
    return float(seconds), int(kilobytes) / 1024


WRAPPER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss, status >> 8, file=open(sys.argv[1], "w"))
"""


def compare(commands, env, rounds, code=0):
    runs = [[measure(command, env, code) for command in commands] for _ in range(rounds + 1)][1:]
    return [tuple(map(statistics.median, zip(*each, strict=True))) for each in zip(*runs, strict=True)]


def grown(folder, factor):
    """aicr with `factor` times its overlays, one commit, and an edited mixin that reaches 11 recipes.

    To stay within GitHub's limits, only recipes with an accelerator are copied, and none uses that mixin.
    """
    shutil.copytree(needs.aicr(), folder, copy_function=shutil.copyfile)
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    overlays = folder / "recipes/overlays"
    texts = {path.stem: path.read_text() for path in sorted(overlays.iterdir())}
    leaves = {
        name: text for name, text in texts.items() if "    accelerator: " in text and "-any" not in name
    }
    names = list(leaves)
    if factor > 1:
        shutil.copyfile(folder / MIXIN, folder / "recipes/mixins/os-other.yaml")
    for number in range(len(texts) * (factor - 1)):
        name = names[number % len(names)]
        text = leaves[name].replace("- os-ubuntu", "- os-other")
        text = text.replace("  base: ", "  base: base  # was ") if "ubuntu" in name else text
        (overlays / f"{name}-{number}.yaml").write_text(text)
    commit(folder)
    with (folder / MIXIN).open("a") as file:
        file.write("# edited\n")
    (folder / "changed").write_text(MIXIN)
    return len(list(overlays.iterdir()))


def classification(scratch, env):
    print("overlays  floor s  list s  x floor  git s  x floor  peak MB   (targets: 1.5 x, 2.5 x, 60 MB)")
    for factor, rounds in ((1, 21), (10, 7), (100, 3)):
        root = scratch / str(factor)
        size = grown(root, factor)
        classify = [*CLASSIFY, f"--root={root}", *AICR]
        commands = [[sys.executable, "-I", "-c", FLOOR, root], [*classify, f"--changed-files={root}/changed"]]
        floor, listed, git = compare([*commands, [*classify, "--base-ref=HEAD"]], env, rounds)
        print(
            f"{size:8}  {floor[0]:7.3f}  {listed[0]:6.3f}  {listed[0] / floor[0]:7.2f}  "
            f"{git[0]:5.3f}  {git[0] / floor[0]:7.2f}  {max(listed[1], git[1]):7.0f}"
        )


def without_bytecode(scratch, env):
    """On a runner, our checkout is new, and PyYAML is either the system's or freshly installed by us."""
    fresh = shutil.ignore_patterns("__pycache__")
    script = shutil.copytree(ROOT / "scripts", scratch / "scripts", ignore=fresh) / "kwok_classify.py"
    shutil.copytree(Path(yaml.__file__).parent, scratch / "packages/yaml", ignore=fresh)
    root, start = scratch / "1", f"__file__ = {str(script)!r}; exec(open(__file__).read())"
    flags = [f"--root={root}", *AICR, f"--changed-files={root}/changed"]
    for what, path in (("steadyci and PyYAML", [str(scratch / "packages")]), ("steadyci alone", [])):
        python, first = [sys.executable, "-I", "-B", "-c"], f"import sys; sys.path[:0] = {path}\n"
        floor, listed = compare([[*python, first + FLOOR, root], [*python, first + start, *flags]], env, 21)
        print(f"no bytecode for {what}: {listed[0]:.3f} s, {listed[0] / floor[0]:.2f} x {floor[0]:.3f} s")


def launcher(scratch, env):
    python, select = scratch / "bare/bin/python", ["--service=eks", "--profiles=builtin"]
    subprocess.run([sys.executable, "-m", "venv", scratch / "bare"], check=True)
    env = {**env, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(needs.installed("wheels"))}
    script = [python, "-I", ROOT / "scripts/kwok_select.py", *select]
    cold = [measure(script, {**env, "RUNNER_TEMP": f"{scratch}/job-{n}"})[0] for n in range(5)]
    (packages,) = [path.parent for path in (scratch / "job-0/steadyci").glob("*/yaml")]
    paths = [str(ROOT / "scripts"), str(packages)]
    plain = f"import sys; sys.path[:0] = {paths}; from steadyci.cli import run; run()"
    commands = [[python, "-I", "-c", plain, "kwok-select", *select], script]
    direct, warm = compare(commands, {**env, "RUNNER_TEMP": f"{scratch}/job-0"}, 21)
    print(f"launcher: cold adds {statistics.median(cold) - direct[0]:.2f} s, from local wheels (target 2 s)")
    print(f"launcher: warm adds {(warm[0] - direct[0]) * 1000:.1f} ms (target 30 ms)")


def refusals(scratch, env):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 90))
    overlay = scratch / "refused/recipes/overlays/x.yaml"
    overlay.parent.mkdir(parents=True)
    for name, text in {"large": "a: b\n" * 10**7, "deep": "- " * 500_000, "aliases": bomb}.items():
        overlay.write_text(text)
        (took,) = compare([[*CLASSIFY, f"--root={scratch}/refused", "--profiles=builtin"]], env, 3, code=1)
        print(f"refusing YAML ({name}): {took[0]:.2f} s (target 1 s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in (classification, without_bytecode, launcher, refusals):
            part(Path(folder), {"PATH": os.environ["PATH"], "HOME": folder})
