"""The ways in which GPU projects arrange their CI. Each says which runs a change gets, and its merge."""

import itertools

from tests.support.origins import Project


class SameWorkflow:
    """`ci.yml` runs on pull requests and on pushes to main."""

    workflows = "ci.yml"

    def __init__(self, project: Project):
        self.project, self.github = project, project.github
        self._commits = itertools.count(1)
        self.tip = self.new_commit()

    def new_commit(self):
        sha = f"{next(self._commits):07x}".ljust(40, "c")
        self.github.note_commit(sha)
        return sha

    def propose(self, *jobs, holds=(), **options):
        """Run a pull request's new commit, which `holds` other unmerged ones. Returns the run's id."""
        sha = self.new_commit()
        self.github.note_branch(sha, self.tip, holds)
        return self.test_change(*jobs, sha=sha, **{"branch": f"change-{sha[:7]}", **options})

    def test_change(self, *jobs, **options):
        return self.project.run(*jobs, **options)

    def merge(self, run_id, *jobs, title=None):
        """Merge the run's pull request. Returns the id of the run that tests the merge, if there is one."""
        self.tip = self.new_commit()
        self.project.merge(run_id, self.tip)
        self.project.clock.advance(1)
        return self.test_tip(*jobs, title=title, author=self.github.author_of(run_id))

    def test_tip(self, *jobs, **options):
        return self.project.push(*jobs, sha=self.tip, **options)

    def night(self, *jobs):
        """Returns the nightly run's id, if there is one."""


class OtherWorkflow(SameWorkflow):
    """`main.yml` runs the same jobs on pushes to main."""

    def test_tip(self, *jobs, **options):
        return super().test_tip(*jobs, workflow="main.yml", **options)


class PullRequestsOnly(SameWorkflow):
    """Nothing runs on main, as in the README."""

    def test_tip(self, *jobs, **options):
        return None


class Nightly(PullRequestsOnly):
    """`nightly.yml` runs the same jobs on a schedule."""

    def night(self, *jobs):
        return self.project.push(*jobs, event="schedule", workflow="nightly.yml", sha=self.tip)


class MergeQueue(SameWorkflow):
    """`ci.yml` runs in the merge queue. The job is not a required check, so a red commit can land."""

    def merge(self, run_id, *jobs, title=None):
        branch = f"gh-readonly-queue/main/pr-{self.github.pull_of(run_id)}-{self.tip}"
        self.tip = self.new_commit()
        queued = self.project.run(*jobs, event="merge_group", branch=branch, sha=self.tip, title=title)
        self.project.merge(run_id, self.tip)
        self.project.clock.advance(1)
        return queued


class Copying:
    """A bot copies each pull request to `pull-request/N`, where a ruleset protects it like every branch."""

    def test_change(self, *jobs, sha, branch, **pull):
        number = self.github.open_pull(branch, sha, **pull)
        copy = f"pull-request/{number}"
        self.github.protected = [*self.github.protected[-50:], branch, copy]
        return self.project.run(*jobs, event="push", branch=copy, sha=sha, author="copy-pr-bot[bot]")


class CopiedBranch(Copying, OtherWorkflow):
    pass


class CopiedBranchAndNightly(Copying, Nightly):
    pass


LAYOUTS = {
    "one workflow": SameWorkflow,
    "another workflow on main": OtherWorkflow,
    "a merge queue": MergeQueue,
    "a nightly run": Nightly,
    "pull requests only": PullRequestsOnly,
    "a copied branch": CopiedBranch,
    "a copied branch and a nightly run": CopiedBranchAndNightly,
}
