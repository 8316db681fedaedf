"""GitHub's API for one repository, with its paging, limits and refusals, in front of a simulated world."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote, urlencode

from tests.standins import github_shapes as shapes
from tests.standins.github_world import FIRST_PULL, REPOSITORY, Act, World
from tests.standins.server import Response

TOKEN = "ghs_0123456789abcdef"
BOT = "github-actions[bot]"
SEARCH_CAP = 1000
BODY_LIMIT = 65536
LOG_RETENTION = 90 * 86400

# Name, method, path as the OpenAPI description spells it, and permission.
ROUTES = [
    ("runs", "GET", "/actions/runs", "actions: read"),
    ("runs", "GET", "/actions/workflows/{workflow_id}/runs", "actions: read"),
    ("run", "GET", "/actions/runs/{run_id}", "actions: read"),
    ("jobs", "GET", "/actions/runs/{run_id}/jobs", "actions: read"),
    ("log", "GET", "/actions/jobs/{job_id}/logs", "actions: read"),
    ("workflow", "GET", "/actions/workflows/{workflow_id}", "actions: read"),
    ("file", "GET", "/contents/{path}", "contents: read"),
    ("cancel", "POST", "/actions/runs/{run_id}/cancel", "actions: write"),
    ("cancel", "POST", "/actions/runs/{run_id}/force-cancel", "actions: write"),
    ("rerun", "POST", "/actions/runs/{run_id}/rerun", "actions: write"),
    ("rerun", "POST", "/actions/runs/{run_id}/rerun-failed-jobs", "actions: write"),
    ("annotations", "GET", "/check-runs/{check_run_id}/annotations", "checks: read"),
    ("issues", "GET", "/issues", "issues: read"),
    ("create_issue", "POST", "/issues", "issues: write"),
    ("update_issue", "PATCH", "/issues/{issue_number}", "issues: write"),
    ("comments", "GET", "/issues/{issue_number}/comments", "issues: read"),
    ("comment", "POST", "/issues/{issue_number}/comments", "issues: write"),
    ("edit_comment", "PATCH", "/issues/comments/{comment_id}", "issues: write"),
    ("pulls", "GET", "/pulls", "pull-requests: read"),
    ("pull", "GET", "/pulls/{pull_number}", "pull-requests: read"),
    ("repository", "GET", "", "metadata: read"),
    ("branches", "GET", "/branches", "contents: read"),
    ("compare", "GET", "/compare/{basehead}", "contents: read"),
    ("permission", "GET", "/collaborators/{username}/permission", "metadata: read"),
]
_PATTERNS = [
    re.compile(f"/repos/{REPOSITORY}" + re.sub(r"{\w+}", "([^/]+)", each[2].replace("{path}", "(.+)")))
    for each in ROUTES
]


class Seen(NamedTuple):
    time: float
    route: str
    method: str
    path: str
    query: dict
    headers: dict


class Comment(NamedTuple):
    id: int
    time: float
    author: str
    body: str


@dataclass
class Issue:
    number: int
    title: str
    body: str
    labels: list
    author: str
    created: float
    pull: bool = False
    state: str = "open"
    closed: float | None = None
    comments: list = field(default_factory=list)


@dataclass
class Fault:
    route: str
    how: object
    times: float
    skip: int
    start: float
    end: float
    headers: dict


class Refusal(Exception):
    pass


def error(status, message, headers=None):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return Response(status, body, dict(headers or {}))


class GitHub(World):
    def __init__(self, clock):
        super().__init__(clock)
        self.permissions = {"actions": "write", "checks": "read", "issues": "write", "pull-requests": "read"}
        self.permissions["contents"] = "read"
        self.files = {}  # The default branch's, by path.
        self.log_retention = LOG_RETENTION
        self.pull_threads = {}  # Each pull request's comments, as an `Issue` by its number.
        self._signatures = {}
        self.identity = BOT  # Whose token it is.
        self.roles = {"maintainer": "write"}  # Everyone else can read.
        self.issues_enabled = True
        self.unindexed = []  # Runs that the search behind filtered lists has not caught up with.
        self.drops_labels = False  # As for a token without push access.
        self.largest_jobs_page = 100  # A larger page is a 502.
        self.hourly_limit = 1000
        self.spent = 0
        self.issues = []
        self.faults = []
        self.requests = []
        self.exchanges = None  # Set to a list to keep (method, path template, query, request, status, reply).
        self._reset = clock.now() + 3600

    def add_issue(self, title="An issue", labels=(), *, body="", author="maintainer", pull=False):
        """Returns its number."""
        number = len(self.issues) + 1
        self.issues.append(Issue(number, title, body, list(labels), author, self.clock.now(), pull))
        return number

    def add_own_issue(self, title, labels, body):
        """As another scan with our token would."""
        return self.add_issue(title, labels, body=body, author=self.identity)

    def edit_issue(self, number, **changes):
        """Set `state`, `body`, `labels` or `title`."""
        issue = self.issues[number - 1]
        vars(issue).update(changes)
        issue.closed = (issue.closed or self.clock.now()) if issue.state == "closed" else None

    def edit_body(self, number, body):
        self.edit_issue(number, body=body)

    def add_comment(self, number, body, author="maintainer"):
        self.issues[number - 1].comments.append(Comment(next(self._ids), self.clock.now(), author, body))

    def labelled(self, label):
        return [issue for issue in self.issues if label in issue.labels]

    def fail(self, route, how, times=None, *, skip=0, start=-math.inf, end=math.inf, headers=None):
        """Break a route (`*` for all), after `skip` requests, for some requests or between two times.

        `how` is an HTTP status or a `Response`, which leave the request undone; `drop`, `cut`, `hang` or
        `garbage`, which spoil the reply to a request that was carried out; or a list of (method name,
        arguments...) to call here just before the request is served.
        """
        times = math.inf if times is None else times
        self.faults.append(Fault(route, how, times, skip, start, end, headers or {}))

    def recover(self):
        self.faults.clear()

    def routes(self):
        return [seen.route for seen in self.requests]

    def writes(self):
        return [seen.route for seen in self.requests if seen.method != "GET"]

    def pull_comments(self, run_id):
        return self._issue(str(self.pull_of(run_id))).comments

    def add_pull_comment(self, run_id, body, author):
        self.pull_comments(run_id).append(Comment(next(self._ids), self.clock.now(), author, body))

    def handle(self, request):
        if request.path.startswith("/file-store/"):
            return self._serve_log(request)
        matches = (
            (each, pattern.fullmatch(request.path)) for each, pattern in zip(ROUTES, _PATTERNS, strict=True)
        )
        (name, _, template, needs), found = next(
            ((each, found) for each, found in matches if found and each[1] == request.method),
            (("unknown", "", "", "metadata: read"), None),
        )
        seen = Seen(self.clock.now(), name, request.method, request.path, request.query, request.headers)
        self.requests.append(seen)
        fault = self._take_fault(name)
        how = fault.how if fault else None
        if isinstance(how, Response):
            return how
        if isinstance(how, int):
            return error(how, "Server Error" if how >= 500 else "Refused", fault.headers)
        for method, *arguments in how if isinstance(how, list) else ():
            getattr(self, method)(*arguments)
        self.catch_up()
        try:
            self._admit(request, self._needs(name, needs, found))
            if not found:
                raise Refusal(404, "Not Found")
            response = getattr(self, f"on_{name}")(request, *map(unquote, found.groups()))
        except Refusal as refusal:
            response = error(*refusal.args)
        response.headers["X-RateLimit-Remaining"] = max(0, self.hourly_limit - self.spent)
        response.headers["X-RateLimit-Reset"] = math.ceil(self._reset)
        if self.exchanges is not None:
            sent = request.json if request.body else None
            self.exchanges.append(
                (request.method, template, request.query, sent, response.status, response.body)
            )
        if how == "garbage":
            response.body = b"<html>Unicorn!"
        elif isinstance(how, str):
            response.wire = how
        return response

    def _serve_log(self, request):
        """To a client this is another host. It takes a signed address for a minute, and no token."""
        self.requests.append(
            Seen(self.clock.now(), "log_file", "GET", request.path, request.query, request.headers)
        )
        fault = self._take_fault("log_file")
        if fault and isinstance(fault.how, int):
            return Response(fault.how)
        job, expires = self._signatures.get(request.query.get("sig"), (None, 0))
        if "authorization" in request.headers or self.clock.now() > expires:
            return Response(403, b"<Error><Code>AuthenticationFailed</Code></Error>")
        if (body := shapes.log(job)) is None:
            return Response(404, b"<Error><Code>BlobNotFound</Code></Error>")
        return Response(200, body, {"Content-Type": "text/plain"}, fault.how if fault else "")

    def _needs(self, name, needs, found):
        """A comment on a pull request takes that scope, although its address says `issues`."""
        threads = self.pull_threads.values()
        if name == "edit_comment":
            on_pull = any(str(each.id) == found[1] for thread in threads for each in thread.comments)
        else:
            on_pull = name in ("comment", "comments") and int(found[1]) >= FIRST_PULL
        return needs.replace("issues", "pull-requests") if on_pull else needs

    def _take_fault(self, route):
        for fault in self.faults:
            if (
                fault.route in (route, "*")
                and fault.times > 0
                and fault.start <= self.clock.now() < fault.end
            ):
                fault.skip -= 1
                if fault.skip < 0:
                    fault.times -= 1
                    return fault
        return None

    def _admit(self, request, needs):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, "Bad credentials")
        if request.headers.get("x-github-api-version", "2022-11-28") != "2022-11-28":
            raise Refusal(400, "Unsupported 'X-GitHub-Api-Version' header")
        if self.now >= self._reset:
            self.spent, self._reset = 0, self.now + 3600
        if self.spent >= self.hourly_limit:
            raise Refusal(403, "API rate limit exceeded for installation.")
        self.spent += 1
        scope, level = needs.split(": ")
        if scope != "metadata" and self.permissions.get(scope) not in (level, "write"):
            raise Refusal(403, "Resource not accessible by integration")

    def _page(self, request, rows, shape, key=None, cap=None):
        size, number = min(100, int(request.query.get("per_page", 30))), int(request.query.get("page", 1))
        reachable = rows[:cap]
        shown = [shape(row) for row in reachable[(number - 1) * size : number * size]]
        headers = {}
        if number * size < len(reachable):
            query = urlencode({**request.query, "page": number + 1})
            headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return Response(200, {"total_count": len(rows), key: shown} if key else shown, headers)

    def _find(self, table, key):
        if not key.isdecimal() or int(key) not in table:
            raise Refusal(404, "Not Found")
        return table[int(key)]

    def _issue(self, number):
        if number.isdecimal() and 0 <= int(number) - FIRST_PULL < len(self.pulls):
            return self.pull_threads.setdefault(
                int(number), Issue(int(number), "", "", [], "author", 0, True)
            )
        if not self.issues_enabled:
            raise Refusal(410, "Issues are disabled for this repo")
        return self._find({issue.number: issue for issue in self.issues}, number)

    def on_runs(self, request, workflow=None):
        query, rows = request.query, list(reversed(self.runs.values()))
        if workflow:
            names = [name for name, id in self.workflows.items() if workflow in (name, str(id))]
            if not names:
                raise Refusal(404, "Not Found")
            rows = [run for run in rows if run.workflow == names[0]]
        if "status" in query:
            rows = [run for run in rows if query["status"] in (run.status, run.conclusion)]
        for name in {"branch", "event"} & set(query):
            rows = [run for run in rows if getattr(run, name) == query[name]]
        if "head_sha" in query:
            rows = [run for run in rows if run.sha == query["head_sha"]]
        if "created" in query:
            first, last = re.sub("^<=", "..", re.sub("^>=(.*)", r"\1..9", query["created"])).split("..")
            rows = [run for run in rows if first <= shapes.stamp(run.created) <= last]
        cap = SEARCH_CAP if {"status", "branch", "event", "created", "head_sha"} & set(query) else None
        rows = [run for run in rows if not (cap and run.id in self.unindexed)]
        return self._page(request, rows, lambda run: shapes.run(run, self), "workflow_runs", cap)

    def on_run(self, request, run_id):
        return Response(200, shapes.run(self._find(self.runs, run_id), self))

    def on_jobs(self, request, run_id):
        if int(request.query.get("per_page", 30)) > self.largest_jobs_page:
            raise Refusal(502, "Server Error")
        run = self._find(self.runs, run_id)
        every = request.query.get("filter") == "all"
        rows = [job for job in self.jobs.values() if job.run is run] if every else list(run.jobs.values())
        return self._page(request, rows, shapes.job, "jobs")

    def on_log(self, request, job_id):
        job = self._find(self.jobs, job_id)
        if job.ended is None:
            raise Refusal(404, "Not Found")
        if self.now - job.ended > self.log_retention:
            raise Refusal(410, "Server Error")
        signature = f"signed-{len(self._signatures)}"
        self._signatures[signature] = job, self.now + 60
        store = self.url.replace("127.0.0.1", "localhost")
        return Response(302, headers={"Location": f"{store}/file-store/{job.id}.txt?sig={signature}"})

    def on_workflow(self, request, number):
        name = self._find({id: name for name, id in self.workflows.items()}, number)
        return Response(200, shapes.workflow(name, int(number)))

    def on_file(self, request, path):
        if path not in self.files or "ref" in request.query:
            raise Refusal(404, "Not Found")
        return Response(200, shapes.file(path, self.files[path]))

    def on_annotations(self, request, check_id):
        rows = list(self._find(self.jobs, check_id).annotations)
        return self._page(request, rows, lambda row: shapes.annotation(*row))

    def on_cancel(self, request, run_id):
        run, what = self._find(self.runs, run_id), request.path.rpartition("/")[2]
        if run.status == "completed":
            raise Refusal(409, "Cannot cancel a workflow run that is completed.")
        if not run.specs:
            raise Refusal(409, "Cannot cancel a workflow run that has not been queued yet.")
        self.acts.append(Act(self.now, run.id, what, run.attempt))
        self.cancel(run.id, force=what == "force-cancel")
        return Response(202, {})

    def on_rerun(self, request, run_id):
        run, what = self._find(self.runs, run_id), request.path.rpartition("/")[2]
        if run.status != "completed":
            raise Refusal(403, "This workflow is already running")
        if self.now - run.created > 30 * 86400:
            raise Refusal(403, "Unable to retry this workflow run because it was created over a month ago")
        if run.attempt > 50 or (what != "rerun" and run.conclusion == "success"):
            raise Refusal(403, "This workflow run cannot be retried")
        self.acts.append(Act(self.now, run.id, what, run.attempt))
        self.rerun(run.id, failed_only=what != "rerun")
        return Response(201, {})

    def on_issues(self, request):
        query = request.query
        wanted = {label.strip().lower() for label in query.get("labels", "").split(",") if label}
        rows = [
            issue
            for issue in self.issues
            if query.get("state", "open") in (issue.state, "all")
            and wanted <= {label.lower() for label in issue.labels}
            and query.get("creator", issue.author) == issue.author
            and (self.issues_enabled or issue.pull)
        ]
        return self._page(request, rows if query.get("direction") == "asc" else rows[::-1], shapes.issue)

    def _written(self, request):
        if len(request.json.get("body", "")) > BODY_LIMIT or len(request.json.get("title", "")) > 256:
            raise Refusal(422, "Validation Failed")
        return request.json

    def on_create_issue(self, request):
        if not self.issues_enabled:
            raise Refusal(410, "Issues has been disabled in this repository.")
        sent = self._written(request)
        labels = [] if self.drops_labels else sent.get("labels", [])
        self.add_issue(sent["title"], labels, body=sent.get("body", ""), author=self.identity)
        return Response(201, shapes.issue(self.issues[-1]))

    def on_update_issue(self, request, number):
        issue, sent = self._issue(number), self._written(request)
        self.edit_issue(
            issue.number, **{k: sent[k] for k in ("title", "body", "state", "labels") if k in sent}
        )
        return Response(200, shapes.issue(issue))

    def on_comments(self, request, number):
        since = request.query.get("since", "")
        rows = [each for each in self._issue(number).comments if shapes.stamp(each.time) >= since]
        return self._page(request, rows, shapes.comment)

    def on_comment(self, request, number):
        issue = self._issue(number)
        body = self._written(request)["body"]
        issue.comments.append(Comment(next(self._ids), self.clock.now(), self.identity, body))
        return Response(201, shapes.comment(issue.comments[-1]))

    def on_edit_comment(self, request, comment_id):
        threads = [each.comments for each in (*self.issues, *self.pull_threads.values())]
        places = {each.id: (thread, index) for thread in threads for index, each in enumerate(thread)}
        thread, index = self._find(places, comment_id)
        thread[index] = thread[index]._replace(body=self._written(request)["body"])
        return Response(200, shapes.comment(thread[index]))

    def _pull_rows(self):
        numbered = enumerate(self.pulls, FIRST_PULL)
        return {
            number: (number, *key, self.pull_details[key])
            for number, key in numbered
            if key in self.pull_details
        }

    def on_pulls(self, request):
        rows = [
            (number, head, branch, details)
            for number, head, branch, details in reversed(self._pull_rows().values())
            if (self.pulls[head, branch] or request.query.get("state") == "all")
            and request.query.get("head") in (None, f"{head.partition('/')[0]}:{branch}")
        ]
        if request.query.get("sort") == "updated":
            rows.sort(key=lambda row: -(row[3].closed or row[3].created))
        return self._page(request, rows, lambda row: shapes.pull(*row))

    def on_pull(self, request, number):
        return Response(200, shapes.whole_pull(*self._find(self._pull_rows(), number)))

    def on_repository(self, request):
        return Response(200, shapes.home())

    def on_branches(self, request):
        return self._page(request, self.protected, shapes.branch)

    def on_compare(self, request, basehead):
        base, _, head = basehead.partition("...")
        if base in self.trunk and head in self.trunk:
            line = list(self.trunk)
            commits = line[line.index(base) + 1 : line.index(head) + 1]
            shown = commits[: int(request.query.get("per_page", 250))]
            return Response(200, shapes.comparison(base, shown, len(commits), self.commit_times, self.trunk))
        if head not in self.merge_bases:
            raise Refusal(404, "Not Found")
        fork_point = self.merge_bases[head]
        commits = self.commits.get(head, [] if fork_point == head else [head])
        shown = commits[: int(request.query.get("per_page", 250))]
        return Response(200, shapes.comparison(fork_point, shown, len(commits), self.commit_times, {}))

    def on_permission(self, request, login):
        role = self.roles.get(login, "read")
        return Response(200, {"permission": role, "role_name": role, "user": None})
