"""Finds the jobs that use an NVIDIA GPU of their own runner, where `gpu-check` can be added."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from steadyci.core.text import shorten
from steadyci.doctor import tree
from steadyci.doctor.suggestions import Suggestion, step_text
from steadyci.doctor.workflow import Workflow, WorkflowJob, mapping, names

_GPU_LABEL = re.compile(
    r"(?i)(?<![a-z0-9])(?<!no-)(?<!non-)(\d*x?gpus?\d*|nvidia|cuda\d*|rtx\w*|(\d+x?)?(g?[abh][123]00|v100|a10g?|l4|l40s?|t4)(x\d+)?"
    r"|(g4dn|g5g?|g6e?|p[345](dn?|de|en?)?)[.-]\d*xlarge)(?![a-z0-9])"
)
_OTHER_MAKER = re.compile(r"(?i)rocm|amd(?!64)|\bmi\d{3}|intel|xpu|gaudi|macos|windows")
_REFERENCE = re.compile(r"\$\{\{\s*(?P<context>matrix|inputs|needs)\.(?P<path>[\w.-]+)\s*\}\}")
_EXPRESSION = re.compile(r"(?s)\$\{\{\s*((?:(?!\}\}).)*?)\s*\}\}")
_TIDIES_UP = re.compile(r"(?i)clean.?up|tear.?down")
_NAMES_GPU_LABEL = re.compile(r"""(?i)(runner|label).*[-*"']gpu[-*"']""")
_USES_GPUS = re.compile(
    r"(?m)^[^#\n]*(docker run.* --gpus|\bCUDA_VISIBLE_DEVICES=[\"']?\d)|^\s*nvidia-smi[^|\n]*$"
)
_LOCAL_CLUSTER = re.compile(r"\b(minikube|nvkind|microk8s|k3s)\b")
_DEPLOYED_FILE = re.compile(r"(?:-f|--values)[ =](\S+\.ya?ml)")
_ASKS_FOR_GPUS = re.compile(r"""(?mi)^[^#\n]*gpus?["']?\s*:\s*["']?[1-9]""")
_BUILDS_AN_IMAGE = re.compile(r"docker/(build-push|bake)-action|\b(docker|podman) (buildx )?(build|bake)\b")
_RUNS_SOMETHING = re.compile(r"\b(docker|podman) (run|exec|compose)\b|test|bench|\.sh\b|\./\.github/actions")
_INSTALLS_THE_DRIVER = re.compile(r"setup-nvidia|nvidia-driver|cuda-drivers|ubuntu-drivers")
_WHY = "So that a broken GPU is an outage, and never a failed or skipped test,"


def find(workflow: Workflow, others: Sequence[Workflow], root: str) -> Iterator[Suggestion]:
    """A job that only calls a workflow has no steps, so it shows in that workflow, if that is ours."""
    for job in workflow.jobs.values():
        if not job.steps or job.is_hosted or _TIDIES_UP.search(job.id):
            continue
        texts = [*job.labels, *names(mapping(job.data.get("runs-on")).get("group"))]
        choices = {text: _choices(text, job, workflow, others) for text in texts}
        if any(labels and all(map(_OTHER_MAKER.search, labels)) for labels in choices.values()):
            continue
        possible = [label for labels in choices.values() for label in labels]
        nvidia_labels = [label for label in possible if _is_nvidia(label)]
        by_its_steps = _uses_gpus(job, root) and not any(map(_OTHER_MAKER.search, possible))
        by_its_labels = nvidia_labels and not _only_builds(job)
        if not (by_its_steps or by_its_labels):
            if _picks_gpus_by_label(job, root):
                yield _by_label_at_run_time(workflow, job)
            continue
        what = f"The GPU job {job.id}"
        if nvidia_labels:
            what += f", on {shorten(', '.join(dict.fromkeys(nvidia_labels)), 80)}"
        yield Suggestion("gpu-job", workflow.path, job.line, what, _advice(job), _step(job, choices))


def _picks_gpus_by_label(job: WorkflowJob, root: str) -> bool:
    """Return whether its label is worked out elsewhere, and a script looks in that for the word gpu."""
    if len(job.labels) != 1 or not _EXPRESSION.fullmatch(job.labels[0]):
        return False
    texts = [step.script for step in job.steps]
    for step in job.steps:
        if step.uses.startswith("./"):
            folder = os.path.join(root, str(step.data["uses"]))
            texts += [tree.text_of(os.path.join(folder, name)) for name in ("action.yml", "action.yaml")]
    return any("--gpus" in text and _NAMES_GPU_LABEL.search(text) for text in texts)


def _by_label_at_run_time(workflow: Workflow, job: WorkflowJob) -> Suggestion:
    expression = _EXPRESSION.sub(r"\1", job.labels[0])
    paste = step_text("gpu-check", {"if": f"contains({expression}, 'gpu')"}, {})
    what = f"The GPU job {job.id}, where its runner's label holds `gpu`"
    return Suggestion("gpu-job", workflow.path, job.line, what, _advice(job), paste)


def _step(job: WorkflowJob, choices: Mapping[str, Sequence[str]]) -> str:
    for text, labels in choices.items():
        if condition := _only_on_gpus(job, text, labels):
            return step_text("gpu-check", {"if": condition}, {})
    return step_text("gpu-check", {}, {})


def _advice(job: WorkflowJob) -> str:
    installs = any(_INSTALLS_THE_DRIVER.search(step.uses + step.script) for step in job.steps)
    place = "put this after the step that installs the driver" if installs else "make this its first step"
    return f"{_WHY} {place}." + (" Its container needs Python 3.10." if job.data.get("container") else "")


def _is_nvidia(label: str) -> bool:
    plain = re.sub(r"\$\{\{.*?\}\}", " ", label)
    return bool(_GPU_LABEL.search(plain)) and not _OTHER_MAKER.search(plain)


def _uses_gpus(job: WorkflowJob, root: str) -> bool:
    """Only the steps that always run count, since a condition may pick the legs that have a GPU."""
    scripts = "\n".join(step.script for step in job.steps if not step.condition)
    if "--gpus" in str(mapping(job.data.get("container")).get("options", "")) or _USES_GPUS.search(scripts):
        return True
    deployed = _DEPLOYED_FILE.findall(scripts) if _LOCAL_CLUSTER.search(scripts) else []
    return any(_ASKS_FOR_GPUS.search(tree.text_of(os.path.join(root, name))) for name in deployed)


def _only_builds(job: WorkflowJob) -> bool:
    steps = "\n".join(f"{step.uses}\n{step.script}" for step in job.steps).replace("latest", "")
    return bool(_BUILDS_AN_IMAGE.search(steps)) and not _RUNS_SOMETHING.search(steps)


def _only_on_gpus(job: WorkflowJob, text: str, labels: Sequence[str]) -> str:
    """Return the condition that leaves out the runs on other runners, if there may be any."""
    reference = _REFERENCE.search(text)
    gpu_labels = sorted({label for label in labels if _is_nvidia(label)})
    if not gpu_labels:
        return ""
    if not reference:
        is_mixed = _EXPRESSION.fullmatch(text) and len(gpu_labels) < len(set(labels))
        listed = json.dumps(gpu_labels).replace("'", "''")
        expression = _EXPRESSION.sub(r"\1", text)
        return f"contains(fromJSON('{listed}'), {expression})" if is_mixed else ""
    is_computed = reference["context"] == "matrix" and not _matrix_values(job, reference["path"])
    if not is_computed and len(gpu_labels) == len(set(labels)):
        return ""
    variable = f"{reference['context']}.{reference['path']}"
    before, after = text[: reference.start()], text[reference.end() :]
    values = [label.removeprefix(before).removesuffix(after).replace("'", "''") for label in gpu_labels]
    if is_computed or any("+" in value for value in values):  # The variable may hold a list of labels.
        words = dict.fromkeys(filter(_is_nvidia, "+".join(values).split("+")))
        return " || ".join(f"""contains(toJSON({variable}), '"{word}"')""" for word in words)
    return f"contains(fromJSON('{json.dumps(values)}'), {variable})"


def _choices(text: str, job: WorkflowJob, workflow: Workflow, others: Sequence[Workflow]) -> list[str]:
    """Return what a text can be, with each value for its first reference to the matrix, an input or a job."""
    reference = _REFERENCE.search(text)
    if not reference:
        results = _results_of(text)
        return [
            label for result in results for label in _choices(result, job, workflow, others) or [result]
        ] or [text]
    if reference["context"] == "matrix":
        values = _matrix_values(job, reference["path"]) or _computed_labels(job, workflow)
    elif reference["context"] == "needs":
        values = _output_values(reference["path"], workflow)
    else:
        values = _input_values(reference["path"], workflow, others)
    return [text.replace(reference[0], value) for value in values]


def _results_of(text: str) -> list[str]:
    """Return each thing that an expression such as `test && 'a' || matrix.b` can give."""
    whole = _EXPRESSION.fullmatch(text)
    if not whole:
        return []
    expression, count = whole[1], 1
    while count:  # What lies in brackets is a test or a call, and is no label.
        expression, count = re.subn(r"\([^()]*\)", "?", expression)
    if "||" not in expression:
        return []
    results = []
    for branch in expression.split("||"):
        last = branch.rpartition("&&")[2].strip()
        literal = re.fullmatch(r"'([^'$]*)'", last)
        results.append(literal[1] if literal else f"${{{{ {last} }}}}")
    return results


def _output_values(path: str, workflow: Workflow) -> list[str]:
    """`path` is `job.outputs.name`. Return the labels in its expression, or in that job's scripts."""
    job_id, _, name = path.partition(".outputs.")
    if not (maker := workflow.jobs.get(job_id)):
        return []
    written = str(maker.outputs.get(name, ""))
    if "${{" not in written:
        return names(written)
    values = [result for result in _results_of(written) if "${{" not in result]
    scripts = "\n".join(step.script for step in maker.steps)
    for output in re.findall(r"steps\.[\w-]+\.outputs\.([\w-]+)", written):
        values += re.findall(rf"""\b{output}=([\w.-]+)["']? *>>""", scripts)
    return values


def _input_values(name: str, workflow: Workflow, others: Sequence[Workflow]) -> list[str]:
    """Return what the jobs that call a workflow give for one of its inputs."""
    declared = mapping(mapping(workflow.trigger("workflow_call").get("inputs")).get(name))
    values = []
    for other in others:
        for caller in other.jobs.values():
            if not re.fullmatch(rf"[.$]/.*/{re.escape(workflow.file_name)}", str(caller.data.get("uses"))):
                continue
            for given in names(mapping(caller.data.get("with")).get(name, declared.get("default"))):
                values += _choices(given, caller, other, ()) or [given]
    return values


def _matrix_values(job: WorkflowJob, path: str) -> list[str]:
    matrix = mapping(mapping(job.data.get("strategy")).get("matrix"))
    axis, *inner_keys = path.split(".")
    values = _items(matrix.get(axis)) + [mapping(leg).get(axis) for leg in _items(matrix.get("include"))]
    for key in inner_keys:
        values = [mapping(value).get(key) for value in values]
    return ["+".join(names(value)) for value in values if value]


def _items(value: object) -> list[object]:
    """Return no items for anything but a list, such as an expression."""
    return value if isinstance(value, list) else []


def _computed_labels(job: WorkflowJob, workflow: Workflow) -> list[str]:
    """Return the labels in the scripts of the jobs that work a matrix out."""
    makers = (workflow.jobs[name] for name in job.needs if name in workflow.jobs and name in job.strategy)
    scripts = "\n".join(step.script for maker in makers for step in maker.steps).replace("\\", "")
    values = re.findall(r"""(?i)(?:runner|runs.on|labels?)["']?\s*:\s*(\[[^]]*\]|["'][^"']*["'])""", scripts)
    return [label for value in values for label in re.findall(r"""["']([\w.-]+)["']""", value)]
