"""Tier 2: which recipes a list of changed files reaches."""

import random

import pytest

from tests.support.catalogue import Catalogue, tier

BOTH = ["gb200-eks", "h100-eks"]


@pytest.fixture
def picked(job, catalogue):
    def run(listing, **inputs):
        return tier(job("kwok-classify", changed_files=catalogue.write("changed", listing), **inputs), 2)

    catalogue.recipe("base", componentRefs=[{"valuesFile": "c/base.yaml"}])
    catalogue.recipe("eks", "eks", mixins=["shared"])
    catalogue.mixin("shared", componentRefs=[{"preManifestFiles": ["c/pre.yaml"]}])
    catalogue.mixin("own", componentRefs=[{"valuesFile": "./c/é 1.yaml", "manifestFiles": ["c/crd.yaml"]}])
    catalogue.recipe("gb200-eks", "eks", "gb200", base="eks", mixins=["own"])
    catalogue.recipe("h100-any", "any", "h100", componentRefs=[{"valuesFile": "c/h100.yaml"}])
    catalogue.recipe("training-any", criteria={"intent": "training"})
    catalogue.recipe("hpa", criteria={"intent": "any"})
    catalogue.recipe("abstract")
    return run


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("recipes/registry.yaml", BOTH),
        ("recipes/overlays/base.yaml", BOTH),
        ("recipes/c/base.yaml", BOTH),
        ("recipes/overlays/eks.yaml", BOTH),
        ("recipes/mixins/shared.yaml", BOTH),
        ("recipes/c/pre.yaml", BOTH),
        ("recipes/overlays/hpa.yaml", BOTH),
        ("kwok/profiles/eks/system.yaml", BOTH),
        ("recipes/overlays/deleted.yaml", BOTH),
        ("recipes", BOTH),
        ("recipes/overlays/h100-eks.yaml", ["h100-eks"]),
        ("recipes/overlays/h100-any.yaml", ["h100-eks"]),
        ("recipes/c/h100.yaml", ["h100-eks"]),
        ("kwok/profiles/eks/gb200.yaml", ["gb200-eks"]),
        ("recipes/c/crd.yaml", ["gb200-eks"]),
        ("recipes/overlays/training-any.yaml", []),
        ("recipes/overlays/abstract.yaml", []),
        ("recipes/overlays/eks.yaml.bak", []),
        ("docs/recipes/overlays/eks.yaml", []),
    ],
)
def test_a_changed_path_reaches_what_is_built_from_it(picked, path, expected):
    assert picked(path) == expected


@pytest.mark.parametrize(
    "listing",
    [
        "\n./recipes/c/é 1.yaml \r\n\r\n",
        "recipes/c/é 1.yaml\r\n".encode("utf-8-sig"),
        '"recipes/c/\\303\\251 1.yaml"\n',
        "recipes\\c\\é 1.yaml",
        "README.md\0recipes/c/é 1.yaml\0",
        "R100\trecipes/c/é 1.yaml\trecipes/c/new.yaml\n",
    ],
)
def test_the_list_works_as_git_and_people_write_it(picked, listing):
    assert picked(listing) == ["gb200-eks"]


def test_a_list_in_another_encoding_is_refused(job, catalogue):
    listing = catalogue.write("changed", "recipes/overlays/h100-eks.yaml\r\n".encode("utf-16"))
    result = job("kwok-classify", changed_files=listing)
    assert result.code == 1
    assert "Save it as UTF-8" in result.reason


OWN = "recipes/mixins/own.yaml"


@pytest.mark.parametrize(
    "listing",
    [
        f"README.md {OWN} docs/gone.md",
        f"README.md,{OWN}",
        f"{OWN}, changed",
        "README.md recipes/c/é 1.yaml docs/a.md",
        f'["README.md", "{OWN}"]',
        f'[\\"README.md\\",\\"{OWN}\\"]',
        f'[\n  "README.md",\n  "{OWN}"\n]',
        f'"README.md" "{OWN}"',
        '["recipes/c/\\u00e9 1.yaml"]',
        f" M {OWN}\n?? notes.txt\n",
        f"R  {OWN} -> recipes/c/new.txt\n",
        'AM "recipes/c/\\303\\251 1.yaml"',
        f"R  elsewhere.txt\0{OWN}\0 M README.md\0",
        f"M\0{OWN}\0R100\0a.md\0b.md\0",
        f"docs/my old notes.md\n{OWN}",
    ],
)
def test_a_list_is_read_as_git_and_other_actions_print_it(picked, listing):
    assert picked(listing) == ["gb200-eks"]


@pytest.mark.parametrize(
    "line",
    ["fatal: bad revision 'main'", f" {OWN} | 2 +-", '{"files": 3}', "no changes were found", '["a.md"'],
)
def test_a_line_that_cannot_be_read_selects_every_candidate(job, catalogue, line):
    result = job("kwok-classify", changed_files=catalogue.write("changed", line))
    assert tier(result, 2) == BOTH
    assert "changed files are unknown, so tier 2 takes every" in result.annotations("warning")[0].message


def test_paths_may_start_at_the_repository_above_the_root(picked, tmp_path):
    Catalogue(tmp_path / "deploy").small()
    assert picked("deploy/recipes/overlays/h100-eks.yaml", root="deploy") == ["h100-eks"]


def test_an_edit_to_a_links_target_counts(picked, catalogue):
    (catalogue.root / "recipes/c").mkdir()
    (catalogue.root / "recipes/c/crd.yaml").symlink_to(catalogue.write("shared/crd.yaml"))
    assert picked("shared/crd.yaml") == ["gb200-eks"]


def test_deleting_an_override_reaches_the_recipes_that_fall_to_the_next_folder(picked, catalogue):
    (catalogue.root / "kwok/profiles/eks/gb200.yaml").unlink()
    assert picked("kwok/profiles/eks/gb200.yaml", profiles="kwok/profiles,builtin") == ["gb200-eks"]


def random_tree(rng):
    """Plain data: each overlay's and mixin's spec, by name."""

    def components():
        files = [f"c/{rng.randrange(12)}.yaml" for _ in range(3)]
        shapes = [{"valuesFile": files[0]}, {"manifestFiles": files[1:]}, {"preManifestFiles": files[:1]}]
        return rng.sample(shapes, rng.randrange(2))

    mixins = {f"m{number}": {"componentRefs": components()} for number in range(4)}
    overlays = {"base": {"componentRefs": components()}} if rng.random() < 0.7 else {}
    options = {"service": ["eks", "eks", "gke"], "accelerator": ["h100", "a100"], "os": ["cos", "ubuntu"]}
    for number in range(14):  # r1 is a prefix of r10, which a substring match would confuse.
        spec = {"componentRefs": components(), "mixins": rng.sample(sorted(mixins), rng.randrange(2))}
        if overlays and rng.random() < 0.6:
            spec["base"] = rng.choice(sorted(overlays))
        criteria = {
            key: rng.choice([*values, "any"]) for key, values in options.items() if rng.random() < 0.8
        }
        inherited = overlays.get(spec.get("base"), {}).get("criteria", {})
        criteria |= {key: value for key, value in inherited.items() if value != "any"}
        overlays[f"r{number}"] = spec | ({"criteria": criteria} if criteria else {})
    return overlays, mixins


def reference(overlays, mixins, hardware, changed):
    def stated(name):
        return {key: value for key, value in overlays[name].get("criteria", {}).items() if value != "any"}

    def files(spec):
        named = [
            [value] if key == "valuesFile" else value
            for c in spec["componentRefs"]
            for key, value in c.items()
        ]
        return {f"recipes/{path}" for paths in named for path in paths}

    def sources(name):
        spec = overlays[name]
        found = {f"recipes/overlays/{name}.yaml"} | files(spec)
        for mixin in spec.get("mixins", []):
            found |= {f"recipes/mixins/{mixin}.yaml"} | files(mixins[mixin])
        parent = spec.get("base", "base")
        return found | (sources(parent) if parent in overlays and parent != name else set())

    expected, candidates, has_tier1 = [], [], False
    for name in sorted(overlays, key=lambda each: each + ".yaml"):
        service, accelerator = stated(name).get("service"), stated(name).get("accelerator")
        if not {(service, None), (service, accelerator or "h100")} <= hardware:
            continue
        if not accelerator:
            has_tier1 = True
            continue
        candidates.append(name)
        used = sources(name) | {"recipes/registry.yaml"}
        used |= {f"kwok/profiles/{service}/{role}.yaml" for role in ("system", accelerator)}
        for other, spec in overlays.items():
            wildcard = "criteria" in spec and "service" not in stated(other)
            if wildcard and all(stated(name).get(key) == value for key, value in stated(other).items()):
                used |= sources(other)
        if used & changed:
            expected.append(name)
    return expected if expected or has_tier1 else candidates


def test_tier_2_equals_a_plain_reference_on_random_trees(job, tmp_path):
    sizes = set()
    for seed in range(40):
        rng, catalogue = random.Random(seed), Catalogue(tmp_path / str(seed))
        overlays, mixins = random_tree(rng)
        hardware = {(s, a) for s in ("eks", "gke") for a in (None, "h100", "a100") if rng.random() < 0.9}
        paths = [catalogue.recipe(name, **spec) for name, spec in overlays.items()]
        paths += [catalogue.mixin(name, **spec) for name, spec in mixins.items()]
        paths += [catalogue.profile(*each) for each in sorted(hardware, key=str)]
        pool = [str(path.relative_to(catalogue.root)) for path in paths]
        pool += ["recipes/registry.yaml", *(f"recipes/c/{number}.yaml" for number in range(12))]
        for _ in range(6):
            changed = set(rng.sample(pool, rng.randint(1, 2)))
            listing = catalogue.write("changed", "\n".join(changed))
            result = job("kwok-classify", root=catalogue.root, changed_files=listing, min_testable=0)
            expected = reference(overlays, mixins, hardware, changed)
            assert tier(result, 2) == expected, (seed, changed)
            sizes.add(len(expected))
    assert len(sizes) > 6 and 0 in sizes
