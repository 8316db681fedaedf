"""The origin `shared`, and what the rescue does about it."""

import pytest

from steadyci.github import marker
from steadyci.rescue import state
from tests.support import ROOT, layouts
from tests.support.logs import step_log
from tests.support.origins import BAD_ARCHIVE, job_with
from tests.support.runners import DAY, HOUR, MINUTE

BROKEN = "test_stack - AttributeError: no row_stack"


@pytest.fixture
def ci(project):
    layout = layouts.SameWorkflow(project)
    layout.test_tip()
    return layout


def struck(**options):
    return job_with("x", log=step_log(*BAD_ARCHIVE), **options)


def propose_each(ci, job, authors=("one", "two", "three")):
    return [ci.propose(job, author=author) for author in authors]


def test_the_third_change_is_shared_and_the_second_hears_of_the_first(project, ci):
    told = [project.explain(ci.propose(job_with(BROKEN, image="2.0"), author=name)) for name in "abc"]
    assert [found["origin"] for found in told] == ["change", "change", "shared"]
    assert "also failed on one other pull request" in told[1]["why"]
    assert told[2]["why"].startswith("Since this job last passed, runner image version went from 1.0 to 2.0.")
    assert "pull request 9001 (" in told[2]["why"]
    assert "pull request 9002 (" in told[2]["why"]


def test_the_first_is_shared_too_once_the_others_have_failed(project, job, github, ci):
    first, *_ = propose_each(ci, struck())
    result = job("triage", since="1d", comment=True)
    assert result.reason.startswith("Not the authors' fault: 3 of 3 failed jobs (100%)")
    assert "Failing on other pull requests too" in github.pull_comments(first)[0].body


def test_forks_and_copied_branches_count_by_their_pull_requests_authors(project):
    ci = layouts.CopiedBranch(project)
    ci.propose(struck(), author="one", fork="one", branch="main")
    ci.propose(author="one", fork="one", branch="main")
    ci.propose(struck(), author="two")
    assert project.explain(ci.propose(struck(), author="three"))["origin"] == "shared"


def test_a_failure_of_its_own_beside_the_shared_one_is_not_cleared(project, ci):
    propose_each(ci, job_with(BROKEN), ("one", "two"))
    assert project.explain(ci.propose(BROKEN, "test_own", author="three"))["origin"] == "change"


def test_a_score_that_fell_far_further_is_not_shared(project, ci):
    propose_each(ci, job_with("test_accuracy - assert 0.78 > 0.8"), ("one", "two"))
    found = project.explain(ci.propose("test_accuracy - assert 0.012 > 0.8", author="three"))
    assert found["origin"] == "change"


def one_author_twice(ci):
    propose_each(ci, job_with(BROKEN), ("one", "One"))


def our_own_author(ci):
    propose_each(ci, job_with(BROKEN), ("one", "three"))


def over_a_day_ago(ci):
    propose_each(ci, job_with(BROKEN), ("one", "two"))
    ci.project.clock.advance(DAY)


def built_on_one_commit(ci):
    for author in ("one", "two"):
        ci.propose(BROKEN, author=author, holds=["e" * 40])


def into_unmerged_work(ci):
    for author in ("one", "two"):
        ci.propose(BROKEN, author=author, base="lower")


def with_too_many_commits_to_list(ci):
    ci.propose(BROKEN, author="one")
    ci.propose(BROKEN, author="two", holds=[f"{number:012}" for number in range(100)])


def with_a_commit_that_is_gone(ci):
    ci.propose(BROKEN, author="one")
    ci.project.run(BROKEN, author="two")


def before_a_fix(ci):
    ci.project.push(BROKEN, sha="a" * 40)
    propose_each(ci, job_with(BROKEN), ("one", "two"))
    ci.project.push(sha="b" * 40)


def before_an_older_fix_was_merged(ci):
    fix = ci.propose()
    propose_each(ci, job_with(BROKEN), ("one", "two"))
    ci.project.merge(fix)
    ci.project.clock.advance(1)


def into_a_release_branch(ci):
    ci.github.protected = ["release"]
    for author in ("one", "two"):
        ci.propose(BROKEN, author=author, base="release")


def in_another_job(ci):
    propose_each(ci, job_with(BROKEN, name="docs"), ("one", "two"))


@pytest.mark.parametrize(
    "others",
    [
        one_author_twice,
        our_own_author,
        over_a_day_ago,
        built_on_one_commit,
        into_unmerged_work,
        with_too_many_commits_to_list,
        with_a_commit_that_is_gone,
        before_a_fix,
        before_an_older_fix_was_merged,
        into_a_release_branch,
        in_another_job,
    ],
)
def test_these_other_failures_clear_nothing(project, ci, others):
    others(ci)
    assert project.explain(ci.propose(BROKEN, author="three"))["origin"] == "change"


def test_nor_does_a_change_whose_commit_this_one_holds(project, github, ci):
    lower, _ = propose_each(ci, job_with(BROKEN), ("one", "two"))
    upper = ci.propose(BROKEN, author="three", holds=[github.state(lower)["sha"]])
    assert project.explain(upper)["origin"] == "change"


def test_nor_do_copied_branches_that_left_the_base_before_its_fix(project):
    ci = layouts.CopiedBranch(project)
    ci.test_tip(BROKEN)
    broken = ci.tip
    ci.merge(ci.propose())
    fixed, ci.tip = ci.tip, broken
    propose_each(ci, job_with(BROKEN), ("one", "two"))
    ci.tip = fixed
    assert project.explain(ci.propose(BROKEN, author="three"))["origin"] == "change"


def test_the_change_that_broke_the_base_is_not_cleared_by_those_that_inherit_it(project, ci):
    guilty = ci.propose(BROKEN, author="three")
    on_base = ci.merge(guilty, BROKEN)
    propose_each(ci, job_with(BROKEN), ("one", "two"))
    assert [project.explain(run_id)["origin"] for run_id in (guilty, on_base)] == ["change", "change"]


def test_one_authors_many_pull_requests_do_not_hide_the_unrelated_ones(project, ci):
    propose_each(ci, struck(), ["one", *["busy"] * 8])
    assert project.explain(ci.propose(struck(), author="three"))["origin"] == "shared"


def scan(repo, **inputs):
    """Return all the runs that have been repeated so far."""
    result = repo.rescue(**{"routes": "", "triage": True, **inputs})
    assert result.code == 0, result.log
    repo.clock.advance(10 * MINUTE)
    return [act.run_id for act in repo.github.reruns()]


@pytest.mark.parametrize("scans_between", [True, False])
def test_the_rescue_waits_for_a_pass_then_repeats_the_oldest_and_then_the_others(repo, ci, scans_between):
    runs = []
    for author in ("one", "two", "three", "four"):
        runs.append(ci.propose(struck(), author=author, fork=author if author == "three" else None))
        if scans_between:
            assert scan(repo) == []
    repo.clock.advance(5 * HOUR)
    if scans_between:
        assert scan(repo) == []
    ci.propose()
    assert scan(repo) == runs[:1]
    assert scan(repo) == runs


def test_it_does_so_although_the_base_was_struck_too(repo, ci):
    ci.test_tip(struck())
    runs = propose_each(ci, struck())
    ci.test_tip()
    scan(repo)
    assert scan(repo) == runs


def test_if_the_oldest_keeps_failing_the_others_are_never_repeated(repo, github, ci):
    oldest, *others = propose_each(ci, struck(attempts=9))
    for _ in range(5):
        ci.propose()
        repeated = scan(repo, max_attempts=9, comment=True)
    assert repeated == [oldest, oldest]
    assert "was repeated first, and failed again" in github.pull_comments(others[0])[0].body


def test_if_it_fails_for_a_reason_of_its_own_the_next_goes_first(repo, ci):
    oldest = ci.propose(struck(then=job_with("test_own", attempts=9)), author="zero")
    others = propose_each(ci, struck())
    ci.propose()
    assert scan(repo) == [oldest]
    assert scan(repo) == [oldest, others[0]]
    assert scan(repo) == [oldest, *others]


@pytest.mark.parametrize(
    "failed, authors, inputs",
    [
        (job_with(BROKEN), "abc", {}),
        (job_with("x", log=step_log("a.py:1:1: F401 `os` imported but unused")), "abc", {}),
        (job_with("x", log=step_log("a.c:1:1: error: no x")), "abc", {}),
        (struck(), "aab", {}),
        (struck(), "abc", {"triage": False}),
    ],
)
def test_it_leaves_broken_code_and_related_changes_alone(repo, ci, failed, authors, inputs):
    propose_each(ci, failed, authors)
    ci.propose()
    assert scan(repo, **inputs) == []
    before = len(repo.github.requests)
    assert scan(repo, **inputs) == []
    assert "jobs" not in repo.github.routes()[before:]


def test_a_pass_of_a_fork_or_of_one_of_two_jobs_with_that_name_is_not_enough(repo, ci):
    def twins(second):
        return job_with(name="first", shown_as="test"), second

    for author in "abc":
        ci.propose(*twins(struck()), author=author)
    ci.propose(*twins(job_with()), fork="someone")
    assert scan(repo) == []
    ci.propose(*twins(job_with()))
    assert len(scan(repo)) == 1


def test_the_frozen_state_of_a_trial_opens_whole():
    text = (ROOT / "tests/formats/rescue-v1-shared.md").read_text()
    snapshot = marker.load(state.KIND, state.VERSION, state.Snapshot, text)
    assert marker.dump(state.KIND, 1, snapshot) == text.splitlines()[-1]
