"""The JSON of GitHub's replies. A test holds it to GitHub's OpenAPI description."""

import base64
import functools
import time

from tests.standins.github_world import REPOSITORY

API = f"https://api.github.com/repos/{REPOSITORY}"
WEB = f"https://github.com/{REPOSITORY}"
_USER_LINKS = "avatar events followers following gists html organizations received_events repos starred"
_REPOSITORY_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks html issue_comment issue_events "
    "issues keys labels languages merges milestones notifications pulls releases stargazers statuses "
    "subscribers subscription tags teams trees"
)


def stamp(seconds):
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def links(base, names):
    return {"url": base, **{f"{name}_url": f"{base}/{name}" for name in names.split()}}


def ids(number):
    return {"id": number, "node_id": f"N_{number}"}


@functools.cache
def user(login):
    return {
        **ids(len(login)),
        **links("https://api.github.com/users/someone", f"{_USER_LINKS} subscriptions"),
        "login": login,
        "type": "Bot" if login.endswith("[bot]") else "User",
        "gravatar_id": "",
        "site_admin": False,
    }


@functools.cache
def repository(full_name):
    owner, name = full_name.split("/")
    return {
        **ids(1 if full_name == REPOSITORY else 2),
        **links(f"https://api.github.com/repos/{full_name}", _REPOSITORY_LINKS),
        "name": name,
        "full_name": full_name,
        "owner": user(owner),
        "private": False,
        "fork": full_name != REPOSITORY,
        "description": None,
    }


@functools.cache
def whole_repository(full_name):
    counts = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count"
    flags = "archived disabled has_downloads has_issues has_pages has_projects has_wiki"
    return {
        **repository(full_name),
        **dict.fromkeys(counts.split(), 0),
        **dict.fromkeys(flags.split(), False),
        **dict.fromkeys(("clone_url", "git_url", "ssh_url", "svn_url"), f"https://github.com/{full_name}"),
        **dict.fromkeys(("homepage", "language", "license", "mirror_url")),
        **dict.fromkeys(("created_at", "updated_at", "pushed_at"), stamp(0)),
        "default_branch": "main",
    }


def run(run, world):
    side = {"ref": run.branch, "sha": run.sha, "repo": {"id": 1, "url": API, "name": "caller"}}
    listed = run.head_repository == REPOSITORY and world.pulls.get((REPOSITORY, run.branch))
    number = listed and world.pull_number(REPOSITORY, run.branch)
    pull = {"id": 1, "number": number, "url": f"{API}/pulls/1", "head": side, "base": {**side, "ref": "main"}}
    return {
        **ids(run.id),
        **links(f"{API}/actions/runs/{run.id}", "jobs logs check_suite cancel rerun artifacts workflow"),
        "html_url": f"{WEB}/actions/runs/{run.id}",
        "name": run.title or run.workflow,  # Users report that `run-name` replaces the name too.
        "display_title": run.title or run.workflow,
        "path": f".github/workflows/{run.workflow}",
        "workflow_id": world.workflows[run.workflow],
        "run_number": run.id,
        "run_attempt": run.attempt,
        "event": run.event,
        "status": run.status,
        "conclusion": run.conclusion,
        "head_branch": run.branch,
        "head_sha": run.sha,
        "head_commit": None,
        "actor": user(run.actor),
        "created_at": stamp(run.created),
        "run_started_at": stamp(run.started),
        "updated_at": stamp(run.updated),
        "pull_requests": [pull] if listed else [],
        "repository": repository(REPOSITORY),
        "head_repository": repository(run.head_repository),
    }


def steps(job):
    step = {"name": "Run", "number": 1, "status": job.status, "conclusion": job.conclusion}
    step |= {"started_at": stamp(job.started), "completed_at": stamp(job.ended)}
    if job.step_failed:
        return [{**step, "status": "completed", "conclusion": "failure"}, step]
    if job.ended is None:
        return [step]
    return [
        {
            "name": each.name,
            "number": number,
            "status": "completed" if each.conclusion else "in_progress",
            "conclusion": each.conclusion,
            "started_at": stamp(start),
            "completed_at": stamp(end) if each.conclusion else None,
        }
        for number, (each, start, end) in enumerate(job.steps(), 1)
    ]


def log(job):
    """Return None if there is no log. A step's lines are spread over its time."""
    rows = []
    for step, start, end in job.steps() if job.started is not None else ():
        data = step.log.encode() if isinstance(step.log, str) else step.log
        lines = [] if data is None else data.removesuffix(b"\n").split(b"\n")
        for index, line in enumerate(lines):
            at = start + (end - start) * index / len(lines)
            rows.append(f"{stamp(at)[:-1]}.{int(at % 1 * 1e7):07}Z ".encode() + line + b"\n")
    return b"\xef\xbb\xbf" + b"".join(rows) if rows else None


def workflow(name, number):
    return {
        **ids(number),
        **links(f"{API}/actions/workflows/{number}", "html badge"),
        **dict.fromkeys(("created_at", "updated_at"), stamp(0)),
        "name": name,
        "path": f".github/workflows/{name}",
        "state": "active",
    }


def file(path, text):
    return {
        **links(f"{API}/contents/{path}", "git html download"),
        "_links": dict.fromkeys(("git", "html", "self"), API),
        "type": "file",
        "encoding": "base64",
        "size": len(text.encode()),
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": "0" * 40,
        "content": base64.encodebytes(text.encode()).decode(),
    }


def job(job):
    taken = job.started is not None
    return {
        **ids(job.id),
        "url": f"{API}/actions/jobs/{job.id}",
        "html_url": f"{WEB}/actions/runs/{job.run.id}/job/{job.id}",
        "run_url": f"{API}/actions/runs/{job.run.id}",
        "check_run_url": f"{API}/check-runs/{job.id}",
        "run_id": job.run.id,
        "run_attempt": job.attempt,
        "workflow_name": job.run.workflow,
        "head_branch": job.run.branch,
        "head_sha": job.run.sha,
        "name": job.spec.shown_as or job.spec.name,
        "status": job.status,
        "conclusion": job.conclusion,
        "labels": job.labels,
        "created_at": stamp(job.created),
        "started_at": stamp(job.started if taken else job.created),
        "completed_at": stamp(job.ended),
        "steps": steps(job) if taken else [],
        "runner_id": job.id if taken else None,
        "runner_name": job.spec.runner or f"runner-{job.id}" if taken else None,
        "runner_group_id": 1 if taken else None,
        "runner_group_name": "Default" if taken else None,
    }


def annotation(level, message, title="", *_):
    return {
        **dict.fromkeys(("start_column", "end_column", "raw_details")),
        "path": ".github",
        "blob_href": f"{WEB}/blob/main/.github",
        "start_line": 1,
        "end_line": 1,
        "annotation_level": "failure" if level == "error" else level,
        "title": title or None,
        "message": message[:4096],
    }


def label(name):
    return {**ids(1), "url": f"{API}/labels/1", "name": name, "description": None, "color": "ededed"}


def issue(issue):
    return {
        **ids(issue.number),
        **links(f"{API}/issues/{issue.number}", "comments events labels repository"),
        **(
            {"pull_request": dict.fromkeys(("diff_url", "html_url", "patch_url", "url"))}
            if issue.pull
            else {}
        ),
        "html_url": f"{WEB}/issues/{issue.number}",
        "number": issue.number,
        "title": issue.title,
        "body": issue.body or None,
        "state": issue.state,
        "labels": [label(name) for name in issue.labels],
        "user": user(issue.author),
        "comments": len(issue.comments),
        "assignee": None,
        "milestone": None,
        "locked": False,
        "created_at": stamp(issue.created),
        "updated_at": stamp(issue.created),
        "closed_at": stamp(issue.closed),
    }


def comment(comment):
    return {
        **ids(comment.id),
        **links(f"{API}/issues/comments/{comment.id}", "html issue"),
        "user": user(comment.author),
        "body": comment.body,
        "created_at": stamp(comment.time),
        "updated_at": stamp(comment.time),
    }


def pull(number, head_repository, branch, details):
    def side(full_name, ref, sha):
        owner = full_name.partition("/")[0]
        repo = whole_repository(full_name)
        return {"label": f"{owner}:{ref}", "ref": ref, "sha": sha, "user": user(owner), "repo": repo}

    related = "comments commits statuses html issue review_comments review_comment"
    return {
        **ids(number),
        **links(f"{API}/pulls/{number}", f"{related} diff patch"),
        **dict.fromkeys(("assignee", "body", "milestone")),
        "merge_commit_sha": details.merge_sha,
        "created_at": stamp(details.created),
        "updated_at": stamp(details.closed or details.created),
        "closed_at": stamp(details.closed),
        "merged_at": stamp(details.merged),
        "_links": {name: {"href": API} for name in [*related.split(), "self"]},
        "number": number,
        "state": "closed" if details.closed else "open",
        "title": details.title,
        "locked": False,
        "labels": [],
        "auto_merge": None,
        "author_association": "CONTRIBUTOR",
        "user": user(details.author),
        "head": side(head_repository, branch, details.sha),
        "base": side(REPOSITORY, details.base, "0" * 40),
    }


def whole_pull(*row):
    counts = "additions changed_files comments commits deletions review_comments"
    listed = pull(*row)
    return {
        **listed,
        **dict.fromkeys(counts.split(), 0),
        **dict.fromkeys(("mergeable", "merged_by")),
        "merged": bool(listed["merged_at"]),
        "mergeable_state": "unknown",
        "maintainer_can_modify": False,
    }


def home():
    return {
        **whole_repository(REPOSITORY),
        "has_discussions": False,
        "subscribers_count": 0,
        "network_count": 0,
    }


def branch(name):
    return {"name": name, "commit": {"sha": "0" * 40, "url": API}, "protected": True}


def commit(sha, time, message=""):
    person = None if time is None else {"name": "A", "email": "a@example.com", "date": stamp(time)}
    inner = {"url": API, "author": None, "committer": person, "message": message, "comment_count": 0}
    return {
        **links(f"{API}/commits/{sha}", "html comments"),
        "sha": sha,
        "node_id": "N",
        "commit": {**inner, "tree": {"sha": sha, "url": API}},
        "author": user("author"),
        "committer": user("author"),
        "parents": [],
    }


def comparison(merge_base, commits, total, times, messages):
    fork_point = commit(merge_base, times.get(merge_base))
    return {
        **links(f"{API}/compare", "html permalink diff patch"),
        "ahead_by": total,
        "behind_by": 1,
        "total_commits": total,
        "base_commit": fork_point,
        "merge_base_commit": fork_point,
        "status": "diverged",
        "commits": [commit(sha, times.get(sha), messages.get(sha, "")) for sha in commits],
    }
