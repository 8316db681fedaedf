"""Changes and lost coverage, read from real repositories and from the checkouts that runners make."""

import os
import shutil

import pytest

from tests.support.catalogue import Catalogue, tier
from tests.support.git import commit, git

BOTH = ["gb200-eks", "h100-eks"]


class Origin(Catalogue):
    """A repository whose branch `topic` is checked out, for a test to edit."""

    def __init__(self, folder, job):
        super().__init__(folder / "origin")
        self.job, self.clone = job, folder / "clone"
        self.small().recipe("h100-any", "any", "h100")
        self.recipe("gb200-eks", "eks", "gb200", componentRefs=[{"valuesFile": "c/é.yaml"}])
        self.write("recipes/c/é.yaml")
        commit(self.root)
        git(self.root, "config", "uploadpack.allowAnySHA1InWant", "true")
        git(self.root, "switch", "--create", "topic")

    def edit(self, name):
        with (self.root / f"recipes/overlays/{name}.yaml").open("a") as file:
            file.write("# edited\n")

    def publish(self, on_main=lambda: None):
        """Commit the topic, move main on, and make GitHub's test merge."""
        self.head = commit(self.root)
        git(self.root, "switch", "main")
        self.stale_base = git(self.root, "rev-parse", "HEAD")
        on_main()
        self.base = commit(self.root, "later")
        git(self.root, "switch", "--create", "merge")
        git(self.root, "merge", "--no-ff", "--message=merge", "topic")
        self.merge = git(self.root, "rev-parse", "HEAD")

    def checkout(self, sha):
        """As actions/checkout does by default: one commit."""
        git(self.root, "init", "--quiet", self.clone)
        git(self.clone, "remote", "add", "origin", self.root.as_uri())
        git(self.clone, "fetch", "--depth=1", "origin", sha)
        git(self.clone, "checkout", "FETCH_HEAD")

    def open_pull_request(self, event="pull_request"):
        self.job.event(
            event, {"pull_request": {"base": {"sha": self.stale_base}, "head": {"sha": self.head}}}
        )

    def classify(self, **inputs):
        return self.job("kwok-classify", root=self.clone, **inputs)

    def pull_request(self, **inputs):
        self.publish()
        self.checkout(self.merge)
        self.open_pull_request()
        return self.classify(**inputs)


@pytest.fixture
def origin(job, tmp_path):
    return Origin(tmp_path, job)


@pytest.mark.parametrize("how", ["test merge", "head", "merge queue", "main", "origin/main"])
def test_only_the_changes_own_edits_count_in_a_one_commit_checkout(job, origin, how):
    origin.edit("h100-eks")
    commit(origin.root)
    origin.publish(on_main=lambda: origin.edit("gb200-eks"))
    origin.checkout(origin.merge if how in ("test merge", "merge queue") else origin.head)
    if how == "merge queue":
        job.event("merge_group", {"merge_group": {"base_sha": origin.base, "head_sha": origin.merge}})
    elif "main" not in how:
        origin.open_pull_request()
    result = origin.classify(base_ref=how if "main" in how else "")
    assert (tier(result, 2), result.annotations("warning")) == (["h100-eks"], [])


def test_uncommitted_work_counts_against_a_base_ref(job, origin):
    origin.edit("h100-eks")
    origin.recipe("new", "eks", "h100")
    assert tier(job("kwok-classify", root=origin.root, base_ref="main"), 2) == ["h100-eks", "new"]


def test_a_relative_base_ref_deepens_the_checkout(origin):
    origin.edit("h100-eks")
    origin.checkout(commit(origin.root))
    assert tier(origin.classify(base_ref="HEAD~1"), 2) == ["h100-eks"]


def test_a_root_below_the_repositorys_top_works(job, tmp_path):
    catalogue = Catalogue(tmp_path / "deploy").small()
    commit(tmp_path)
    catalogue.recipe("h100-eks", "eks", "h100")
    assert tier(job("kwok-classify", root="deploy", base_ref="HEAD"), 2) == ["h100-eks"]


def test_a_renamed_file_counts_under_its_old_name(origin):
    git(origin.root, "mv", "recipes/c/é.yaml", "recipes/c/new.yaml")
    assert tier(origin.pull_request(), 2) == ["gb200-eks"]


@pytest.mark.parametrize("deleted", [True, False])
def test_a_wildcard_that_is_deleted_or_narrowed_reaches_those_it_applied_to(origin, deleted):
    path = origin.recipe("h100-any", "any", "a100")
    if deleted:
        path.unlink()
    result = origin.pull_request()
    assert tier(result, 2) == ["h100-eks"] and "h100-any applied to it at the base" in result.summary


def test_a_relabelled_override_reaches_the_recipes_that_used_it(origin):
    origin.profile("eks", "h200", name="h100")
    assert tier(origin.pull_request(profiles="kwok/profiles,builtin"), 2) == ["h100-eks"]


@pytest.mark.parametrize(
    ("trouble", "why"),
    [
        ("no remote", "git fetch failed"),
        ("no repository", "git rev-parse failed"),
        ("no git", "git is not installed"),
        ("base checked out", "which does not hold the change"),
        ("unknown ref", "couldn't find remote ref nonesuch"),
    ],
)
def test_unknown_changes_select_every_candidate(job, origin, trouble, why):
    origin.publish()
    origin.checkout(origin.base if trouble == "base checked out" else origin.merge)
    origin.open_pull_request("pull_request_target")
    if trouble == "no remote":
        git(origin.clone, "remote", "remove", "origin")
    if trouble == "no repository":
        (origin.clone / ".git").rename(origin.clone / "was-git")
    if trouble == "no git":
        job.env["PATH"] = "/nonexistent"
    result = origin.classify(base_ref="nonesuch" * (trouble == "unknown ref"))
    assert tier(result, 2) == BOTH
    assert why in result.annotations("warning")[0].message and "changed files are unknown" in result.summary


LOSSES = {
    "deleted profile": lambda origin: (origin.root / "kwok/profiles/eks/gb200.yaml").unlink(),
    "relabelled profile": lambda origin: origin.profile("eks", "gb300", name="gb200"),
    "new accelerator": lambda origin: origin.recipe("gb200-eks", "eks", "gb300"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_coverage_fails_unless_allowed(origin, loss):
    LOSSES[loss](origin)
    result = origin.pull_request()
    assert (result.code, result.verdict, "has_tier1" in result.outputs) == (1, "failed", False)
    assert "leaves 1 recipe unmapped that could be tested at its base: gb200-eks." in result.reason
    allowed = origin.classify(allow_coverage_loss=True)
    assert allowed.code == 0 and "no longer: gb200-eks (unmapped)" in allowed.summary


def test_renaming_a_recipe_does_not_hide_its_loss(origin):
    git(origin.root, "mv", "recipes/overlays/gb200-eks.yaml", "recipes/overlays/renamed.yaml")
    LOSSES["deleted profile"](origin)
    result = origin.pull_request()
    assert result.code == 1 and "at its base: renamed." in result.reason


def test_a_list_of_files_is_checked_for_loss_only_when_there_is_a_base(job, origin):
    LOSSES["deleted profile"](origin)
    listing = origin.write("changed", "kwok/profiles/eks/gb200.yaml")
    alone = job("kwok-classify", root=origin.root, changed_files=listing)
    assert alone.code == 0 and "Lost coverage is not checked" in alone.summary
    with_base = job("kwok-classify", root=origin.root, changed_files=listing, base_ref="main")
    assert with_base.code == 1 and "at its base: gb200-eks." in with_base.reason


def test_a_new_unmapped_recipe_and_a_renamed_profile_are_no_loss(origin):
    origin.recipe("a100-eks", "eks", "a100")
    git(origin.root, "mv", "kwok/profiles/eks/gb200.yaml", "kwok/profiles/eks/p6.yaml")
    assert tier(origin.pull_request(), 2) == ["gb200-eks"]


def test_dropping_a_recipes_service_is_not_silent(origin):
    origin.recipe("gb200-eks", "any", "gb200")
    assert "no longer: gb200-eks (no service)" in origin.pull_request().annotations("warning")[0].message


def test_a_change_may_repair_a_broken_base(job, origin):
    origin.write("kwok/profiles/eks/h100.yaml", "a: [")
    commit(origin.root)
    origin.profile("eks", "h100")
    assert tier(job("kwok-classify", root=origin.root, base_ref="HEAD"), 2) == ["h100-eks"]


def link(origin, name, target):
    """Move a file or a folder to `target`, and leave a link in its place."""
    path, moved = origin.root / name, origin.root / target
    moved.parent.mkdir(parents=True, exist_ok=True)
    path.rename(moved)
    path.symlink_to(os.path.relpath(moved, path.parent))
    commit(origin.root)
    return moved


def submodule(origin, name, tmp_path):
    """Turn a folder into a submodule."""
    source = shutil.copytree(origin.root / name, tmp_path / "submodule")
    commit(source)
    git(origin.root, "rm", "-rq", name)
    git(origin.root, "-c", "protocol.file.allow=always", "submodule", "add", source, name)
    commit(origin.root)
    return origin.root / name


def since_last_commit(origin, root=""):
    commit(origin.root)
    return origin.job("kwok-classify", root=origin.root / root, base_ref="HEAD~1")


@pytest.mark.parametrize(
    ("name", "edited", "old", "new"),
    [
        ("kwok/profiles/eks/gb200.yaml", "", "accelerator: gb200", "accelerator: gb300"),
        ("recipes/overlays/gb200-eks.yaml", "", "accelerator: gb200", "accelerator: gb300"),
        ("kwok/profiles/eks", "gb200.yaml", "accelerator: gb200", "accelerator: gb300"),
    ],
)
def test_coverage_that_is_lost_behind_a_link_is_seen(origin, name, edited, old, new):
    path = link(origin, name, "shared/target") / edited
    path.write_text(path.read_text().replace(old, new))
    result = since_last_commit(origin)
    assert result.code == 1 and "unmapped that could be tested at its base: gb200-eks." in result.reason


def test_a_submodule_bump_that_deletes_a_profile_selects_every_candidate(origin, tmp_path):
    profiles = submodule(origin, "kwok/profiles", tmp_path)
    (profiles / "eks/gb200.yaml").unlink()
    commit(profiles)
    result = since_last_commit(origin)
    assert tier(result, 2) == ["h100-eks"]
    assert "kwok/profiles changed as a whole" in result.annotations("warning")[0].message


@pytest.mark.parametrize("kind", ["link", "submodule"])
def test_a_deleted_link_or_submodule_of_values_reaches_its_recipes(origin, tmp_path, kind):
    if kind == "link":
        link(origin, "recipes/c", "shared/values")
    else:
        submodule(origin, "recipes/c", tmp_path)
    git(origin.root, "rm", "-qf", "recipes/c")
    assert tier(since_last_commit(origin), 2) == ["gb200-eks"]


def test_a_root_inside_a_submodule_follows_the_outer_repository(origin, tmp_path):
    Catalogue(origin.root / "vendor/catalogue").small()
    commit(origin.root)
    vendor = submodule(origin, "vendor", tmp_path)
    Catalogue(vendor / "catalogue").recipe("h100-eks", "eks", "h100")
    commit(vendor)
    commit(vendor, "nothing")
    result = since_last_commit(origin, "vendor/catalogue")
    assert tier(result, 2) == BOTH and "vendor changed as a whole" in result.annotations("warning")[0].message
