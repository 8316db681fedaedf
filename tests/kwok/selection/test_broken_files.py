"""Broken input is a fault, for one recipe and for all. It never becomes a no-match or a skip."""

import os

import pytest

RECIPE = "recipes/overlays/h100-eks.yaml"
PROFILE = "kwok/profiles/eks/other.yaml"
GOOD = "spec:\n  criteria:\n    service: eks\n    accelerator: h100\n"
LABELS = "metadata:\n  labels:\n    provider: eks\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
DEEP_BY_ALIAS = f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}\n"
COMMANDS = [("kwok-select", "--recipe=h100-eks"), ("kwok-classify", "--recipe=h100-eks"), ("kwok-classify",)]

CASES = {
    "malformed": (RECIPE, GOOD + "  base: [\n", 6, "Not valid YAML"),
    "tab": (RECIPE, "spec:\n\tbase: eks\n", 2, "spaces, not tabs"),
    "fence": (RECIPE, f"```yaml\n{GOOD}```\n", 1, "Remove the Markdown fence"),
    "no-break space": (RECIPE, GOOD.replace(": eks", ":\u00a0eks"), 4, "There is a no-break space"),
    "duplicate key": (RECIPE, GOOD + "    service: gke\n", 5, "Duplicate key 'service', first set on line 3"),
    "two documents": (RECIPE, f"{GOOD}---\n{GOOD}", 6, "holds 2 YAML documents"),
    "empty": (RECIPE, "# nothing\n", 1, "The file is empty"),
    "a list": (RECIPE, "- spec\n", 1, "Expected `key: value` lines, not a list"),
    "binary": (RECIPE, b"\x1f\x8b\x08\x81", None, "save the file as UTF-8"),
    "Windows-1252": (RECIPE, f"# café\n{GOOD}".encode("cp1252"), None, "not UTF-8 text. Save it as UTF-8."),
    "UTF-16 with no mark": (RECIPE, GOOD.encode("utf-16-le"), None, "save the file as UTF-8"),
    "python tag": (RECIPE, "a: !!python/name:os.system ''\n", 1, "cannot be read as"),
    "boolean": (RECIPE, GOOD.replace("eks", "false"), 3, "service must be a string, not the boolean false"),
    "number": (RECIPE, GOOD.replace("h100", "6000"), 4, "accelerator must be a string, not the number 6000"),
    "near miss": (RECIPE, GOOD.replace("accelerator", "acclerator"), 4, "Did you mean 'accelerator'?"),
    "near miss above": (RECIPE, GOOD.replace("criteria", "critera"), 2, "Did you mean 'criteria'?"),
    "wrong level": (RECIPE, GOOD.replace("    acc", "  acc"), 4, "Move it under spec.criteria"),
    "unset service": (RECIPE, "spec:\n  base: eks\n  criteria: {os: cos}\n", 3, "add `service: eks`"),
    "unset accelerator": (
        RECIPE,
        GOOD.replace("h100", "any") + "  base: gb200-eks\n",
        2,
        "accelerator is unset, but its ancestor gb200-eks sets it",
    ),
    "cycle": (RECIPE, GOOD + "  base: h100-eks\n", 5, "makes a cycle: h100-eks -> h100-eks"),
    "no parent": (RECIPE, GOOD + "  base: ekss\n", 5, "has no ekss.yaml. Did you mean 'eks'?"),
    "no mixin": (RECIPE, GOOD + "  mixins: [os]\n", 5, "spec.mixins names 'os', but recipes/mixins has no"),
    "escaping parent": (RECIPE, GOOD + "  base: ../../x\n", 5, "escapes its folder"),
    "escaping service": (RECIPE, GOOD.replace("eks", "../eks"), 3, "escapes its folder"),
    "escaping file": (RECIPE, GOOD + "  componentRefs:\n  - valuesFile: ../../x\n", 6, "escapes the root"),
    "twin": ("recipes/overlays/h100-eks.yml", GOOD, None, "h100-eks.yaml beside it has the same name"),
    "too large": (RECIPE, GOOD + "#" * 1024 * 1024, None, "The file is over 1 MB"),
    "too deep": (RECIPE, "a: " + "[" * 500_000, 1, "nested over 100 deep"),
    "too deep by alias": (RECIPE, DEEP_BY_ALIAS, 2, "nested over 100 deep"),
    "alias bomb": (RECIPE, BOMB, 6, "Aliases blow this YAML up"),
    "alias loop": (RECIPE, "a: &a [*a]\n", 1, "has no finished anchor"),
    "provider": (PROFILE, LABELS.replace("eks", "gke"), 3, "provider is 'gke', but the folder is 'eks'"),
    "node type": (PROFILE, LABELS + "    nodeType: gpu\n", 4, "is 'gpu'. Set it to system or accelerated"),
    "no accelerator": (PROFILE, LABELS + "    nodeType: accelerated\n", 3, "unset in an accelerated profile"),
    "second gpu": (
        PROFILE,
        LABELS + "    nodeType: accelerated\n    accelerator: GB200\n",
        5,
        "a second gb200 profile, beside eks/gb200.yaml",
    ),
    "second system": ("kwok/profiles/eks/z.yaml", LABELS + "    nodeType: system\n", 4, "a second system"),
}


def assert_fault(result, path, line, message):
    assert (result.code, result.verdict) == (1, "failed")
    (error,) = result.annotations("error")
    assert (error.file, error.line) == (path, line)
    assert message in error.message
    assert set(result.outputs) == {"verdict", "reason"}


@pytest.mark.parametrize("case", CASES)
def test_a_broken_file_is_named_with_its_line(job, catalogue, case):
    path, content, line, message = CASES[case]
    catalogue.write(path, content)
    for command in COMMANDS:
        assert_fault(job(*command), path, line, message)


@pytest.mark.parametrize(
    ("path", "target", "message"),
    [
        (RECIPE, "gone.yaml", "This link to gone.yaml leads nowhere"),
        (PROFILE, "gone.yaml", "leads nowhere"),
        ("kwok/profiles/gke", "gone", "leads nowhere"),
        ("recipes/mixins", "gone", "leads nowhere"),
        (PROFILE, os.devnull, "This link escapes the root"),
    ],
)
def test_a_bad_link_is_a_fault(job, catalogue, path, target, message):
    (catalogue.root / path).unlink(missing_ok=True)
    (catalogue.root / path).symlink_to(target)
    assert_fault(job("kwok-classify"), path, None, message)


def test_a_pipe_is_refused_and_not_waited_for(job, catalogue):
    os.mkfifo(PROFILE)
    assert_fault(job("kwok-classify"), PROFILE, None, "not a regular file")


def test_an_unreadable_folder_is_not_an_empty_one(job, catalogue, monkeypatch):
    real = os.scandir

    def scandir(path):  # Root can read any folder, so the refusal is made here.
        if path == "kwok/profiles/eks":
            raise PermissionError(13, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    for command in COMMANDS:
        assert_fault(job(*command), "kwok/profiles/eks", None, "Cannot be read: Permission denied")


def test_two_profiles_for_one_role_outrank_a_no_match(job, catalogue):
    catalogue.profile("gke", "h100")
    catalogue.profile("gke", "h100", name="twin")
    assert_fault(job("kwok-select", recipe="b200-gke"), "kwok/profiles/gke/twin.yaml", 6, "a second h100")


def test_a_long_cycle_is_reported_once(job, catalogue):
    for name, base in (("c", "a"), ("a", "b"), ("b", "c"), ("d", "b")):
        catalogue.recipe(name, base=base)
    assert_fault(job("kwok-classify"), "recipes/overlays/a.yaml", 3, "cycle: a -> b -> c -> a.")


def test_all_broken_files_are_reported_in_one_run(job, catalogue):
    paths = [f"recipes/overlays/bad-{n}.yaml" for n in range(11)]
    paths += ["recipes/mixins/unused.yaml", "kwok/profiles/unused/x.yaml"]
    for path in paths:
        catalogue.write(path, "a: [")
    result = job("kwok-classify")
    assert result.code == 1 and result.reason.startswith("13 problems.")
    assert sorted(error.file for error in result.annotations("error")) == sorted(paths)
    assert all(path in result.summary for path in paths)
