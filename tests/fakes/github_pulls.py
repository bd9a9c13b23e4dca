"""The part of GitHub's REST API that is about pull requests, checks and Actions."""

import hashlib
import subprocess
import uuid

from aiohttp import web

REPOSITORY = "example/widgets"
MAINTAINER = {"login": "sam", "type": "User"}
# Lists leave out what GitHub works out for a single pull request.
_ONLY_WHEN_READ_ALONE = ("merged", "mergeable", "merged_by")


def _invalid(**error):
    return web.json_response(
        {"message": "Validation Failed", "errors": [{"resource": "PullRequest", **error}]}, status=422
    )


def _refusal(status, message):
    return web.json_response({"message": message}, status=status)


class Pulls:
    """Branches are those of the bare repository `remote` if it is set, and otherwise those of `branches`."""

    def __init__(self, github):
        self._github = github
        self.remote = None
        self.default_branch = "main"
        self.branches = {"main": "0" * 40}
        self.opened = []
        self.runs, self.statuses, self.logs = [], [], {}
        self.conflicting = set()
        self.denied = set()
        """The permissions that the credentials lack: `checks`, `actions` or `statuses`."""
        self.reads = 0
        self.after_create = None
        """Awaited between the creation of a pull request and the answer."""
        self._merge_tested = set()

    def table(self):
        repo = f"/repos/{REPOSITORY}"
        return [
            ("GET", "/repos/{name:(?i:" + REPOSITORY + ")}", self._repository),
            ("GET", f"{repo}/pulls", self._list),
            ("POST", f"{repo}/pulls", self._create),
            ("GET", repo + "/commits/{sha}/check-runs", self._needs("checks", self._check_runs)),
            ("GET", repo + "/commits/{sha}/status", self._needs("statuses", self._combined_status)),
            ("GET", f"{repo}/actions/runs", self._needs("actions", self._workflow_runs)),
            ("GET", repo + "/actions/runs/{id}/jobs", self._needs("actions", self._jobs)),
            ("GET", repo + "/actions/jobs/{id}/logs", self._needs("actions", self._log_location)),
        ]

    def storage(self):
        return web.get("/actions-results/{id}", self._log)

    # What people and machines do.

    def push(self, branch):
        self.branches[branch] = hashlib.sha1(uuid.uuid4().bytes).hexdigest()

    def add(self, head, *, base="main", user=MAINTAINER, fork=False, **texts):
        github = self._github
        number = max(github.subjects, default=0) + 1
        source = {"id": 2, "full_name": "passer-by/widgets"} if fork else github.repository
        pull = github.issue(number, user=user, **texts)
        pull.update(state="open", merged=False, html_url=f"{github.url}/{REPOSITORY}/pull/{number}")
        pull.update(head={"ref": head, "repo": source}, base={"ref": base, "repo": github.repository})
        self.opened.append(pull)
        return self.current(pull)

    def current(self, pull):
        for side in ("head", "base"):
            if pull["state"] == "open":
                pull[side]["sha"] = self._commit_of(pull[side]["ref"])
        return pull

    def finish_check(self, pull, name, log=None, *, conclusion="failure", summary=None):
        """Returns the payload of the `check_run` event. A check that has a log is a job of Actions."""
        run_id, head = len(self.runs) + 7000, self.current(pull)["head"]
        run = {
            "id": run_id,
            "name": name,
            "head_sha": head["sha"],
            "status": "completed",
            "conclusion": conclusion,
            "html_url": f"{self._github.url}/{REPOSITORY}/runs/{run_id}",
            "app": {"slug": "other-ci" if log is None else "github-actions"},
            "output": {"title": None, "summary": summary, "text": None},
            "pull_requests": [{key: pull[key] for key in ("number", "head", "base")}]
            if head["repo"]["id"] == 1
            else [],
        }
        self.runs.append(run)
        if log is not None:
            lines = [*log.splitlines(), "##[error]Process completed with exit code 1.", "Post job cleanup."]
            self.logs[run_id] = "\ufeff" + "".join(f"2027-01-04T09:00:00.1234567Z {line}\n" for line in lines)
        return {"action": "completed", "check_run": run, "sender": MAINTAINER}

    async def fail_check(self, pull, name, log=None, **more):
        return await self._github.emit("check_run", self.finish_check(pull, name, log, **more))

    def close(self, pull, *, merged):
        """Returns the payload of the `pull_request` event. A merge squashes, and deletes the branch."""
        self.current(pull).update(state="closed", merged=merged, merged_by=MAINTAINER if merged else None)
        if merged and self.remote:
            head, base = pull["head"], pull["base"]
            squashed = self._git("commit-tree", head["sha"] + "^{tree}", "-p", base["sha"], "-m", pull["title"])
            self._git("update-ref", f"refs/heads/{base['ref']}", squashed)
            self._git("update-ref", "-d", f"refs/heads/{head['ref']}")
        return {"action": "closed", "pull_request": pull, "sender": MAINTAINER}

    # The REST API.

    def read(self, pull):
        """The first read after a push only starts the test merge."""
        self.reads += 1
        commits = (self.current(pull)["head"]["sha"], pull["base"]["sha"])
        is_known = commits in self._merge_tested and pull["state"] == "open"
        self._merge_tested.add(commits)
        return pull | {"mergeable": pull["number"] not in self.conflicting if is_known else None}

    def _git(self, *arguments):
        identity = ("-c", "user.name=GitHub", "-c", "user.email=noreply@example.com")
        command = ("git", "-C", self.remote, *identity, *arguments)
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    def _commit_of(self, branch):
        if self.remote is None:
            return self.branches.get(branch)
        return self._git("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}") or None

    def _needs(self, permission, handler):
        async def checked(request):
            if permission in self.denied:
                return _refusal(403, "Resource not accessible by personal access token")
            return await handler(request)

        return checked

    async def _repository(self, _):
        return web.json_response(self._github.repository | {"default_branch": self.default_branch})

    async def _list(self, request):
        state, base = request.query.get("state", "open"), request.query.get("base")
        _, has_owner, head = request.query.get("head", "").partition(":")
        found = [
            {key: value for key, value in self.current(pull).items() if key not in _ONLY_WHEN_READ_ALONE}
            for pull in reversed(self.opened)
            if state in ("all", pull["state"]) and base in (None, pull["base"]["ref"])
            if not has_owner or pull["head"]["ref"] == head
        ]
        return self._github.page(request, found)

    async def _create(self, request):
        body = await request.json()
        head, base = body["head"].rpartition(":")[2], body["base"]
        for field, branch in (("head", head), ("base", base)):
            if not self._commit_of(branch):
                return _invalid(field=field, code="invalid")
        if self._commit_of(head) == self._commit_of(base):
            return _invalid(code="custom", message=f"No commits between {base} and {head}")
        if any((it["state"], it["head"]["ref"], it["base"]["ref"]) == ("open", head, base) for it in self.opened):
            return _invalid(code="custom", message=f"A pull request already exists for example:{head}.")
        pull = self.add(head, base=base, user=self._github.account, title=body["title"], body=body.get("body"))
        pull["draft"] = body.get("draft", False)
        if self.after_create:
            await self.after_create()
        if self._github.next_fault():
            return self._github.reset(request)
        return web.json_response(self.read(pull), status=201)

    def _latest(self, sha):
        return list({run["name"]: run for run in self.runs if run["head_sha"] == sha}.values())

    async def _check_runs(self, request):
        return self._github.page(request, self._latest(request.match_info["sha"]), "check_runs")

    async def _combined_status(self, request):
        statuses = [it for it in self.statuses if it["sha"] == request.match_info["sha"]]
        return self._github.page(request, statuses, "statuses")

    async def _workflow_runs(self, request):
        """Each job has a workflow of its own."""
        jobs = [run for run in self._latest(request.query["head_sha"]) if run["app"]["slug"] == "github-actions"]
        runs = [{"id": job["id"] + 1000, "name": "CI", "conclusion": job["conclusion"]} for job in jobs]
        return self._github.page(request, runs, "workflow_runs")

    async def _jobs(self, request):
        fields = ("id", "name", "conclusion", "html_url")
        jobs = [
            {key: it[key] for key in fields} for it in self.runs if it["id"] + 1000 == int(request.match_info["id"])
        ]
        return self._github.page(request, jobs, "jobs")

    async def _log_location(self, request):
        job_id = int(request.match_info["id"])
        if job_id not in self.logs:
            return _refusal(404, "Not Found")
        return web.Response(status=302, headers={"Location": f"{self._github.url}/actions-results/{job_id}?sig=ok"})

    async def _log(self, request):
        if "Authorization" in request.headers or request.query.get("sig") != "ok":
            return web.Response(status=403)
        return web.Response(text=self.logs[int(request.match_info["id"])])
