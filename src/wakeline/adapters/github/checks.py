"""Finds a commit's failed checks, and reads the end of their logs."""

import re
from contextlib import suppress
from typing import TypeVar

import aiohttp
from msgspec import Struct

from wakeline.adapters.api import FailedCheck, fetch_file, safe_to_repeat
from wakeline.adapters.github.client import Client, Denied, parse_response
from wakeline.adapters.github.payloads import FAILED, Number

T = TypeVar("T")

_ACTIONS_APP = "github-actions"
# A job's log redirects to one of these.
_LOG_DOMAINS = ("githubusercontent.com", "blob.core.windows.net")
# Enough of a log's end to hold the failure as well as the clean-up steps that follow it.
_KEPT_BYTES = 256 << 10
_ERROR_MARK = "##[error]"
_TIMESTAMP_OR_COLOUR = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;]*[A-Za-z]|\r$", re.MULTILINE)


class _App(Struct):
    slug: str | None = None


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Run(Struct):
    """A check run, a workflow run or a job."""

    id: Number
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    app: _App | None = None
    output: _Output | None = None


class _Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Checks:
    def __init__(self, client: Client, http: aiohttp.ClientSession, api_url: str) -> None:
        self._client = client
        self._http = http
        self._api_url = api_url

    async def failed(self, repository: str, commit: str) -> list[FailedCheck]:
        repo = f"/repos/{repository}"
        try:
            runs = await self._list(f"{repo}/commits/{commit}/check-runs", "check_runs", list[_Run])
            failed = [_check(repo, run, is_job=run.app == _App(_ACTIONS_APP)) for run in runs if _has_failed(run)]
        except Denied:
            # A fine-grained token cannot be given access to checks, only to Actions.
            failed = [_check(repo, job, is_job=True) for job in await self._jobs(repo, commit) if _has_failed(job)]
        # Statuses need a permission of their own, which a repository that uses only checks has no reason to grant.
        with suppress(Denied):
            statuses = await self._list(f"{repo}/commits/{commit}/status", "statuses", list[_Status])
            failed += [
                FailedCheck(name=it.context, url=it.target_url, summary=it.description)
                for it in statuses
                if it.state in FAILED
            ]
        return failed

    async def log_end(self, path: str, length: int) -> str:
        url, kept = await self._client.redirect_of(path), bytearray()
        async for chunk in fetch_file(self._http, url, domains=_LOG_DOMAINS, api_url=self._api_url):
            kept += chunk
            del kept[:-_KEPT_BYTES]
        return up_to_the_failure(kept.decode(errors="replace"), length)

    async def _jobs(self, repo: str, commit: str) -> list[_Run]:
        runs = await self._list(f"{repo}/actions/runs", "workflow_runs", list[_Run], head_sha=commit)
        paths = [f"{repo}/actions/runs/{run.id}/jobs" for run in runs if run.conclusion is None or _has_failed(run)]
        return [job for path in paths for job in await self._list(path, "jobs", list[_Run])]

    async def _list(self, path: str, field: str, shape: type[list[T]], **query: str) -> list[T]:
        with safe_to_repeat():
            pages = self._client.pages(path, **query)
            return [item async for page in pages for item in parse_response(page.get(field), shape)]


def up_to_the_failure(log: str, length: int) -> str:
    """The log's end, without times, colours, and the steps that ran after its last error."""
    last_error = log.rfind(_ERROR_MARK)
    end = log.find("\n", last_error) if last_error >= 0 else -1
    text = _TIMESTAMP_OR_COLOUR.sub("", log[:end] if end >= 0 else log).rstrip()
    return text if len(text) <= length else text[-length:].split("\n", 1)[-1]


def _has_failed(run: _Run) -> bool:
    return run.conclusion in FAILED


def _check(repo: str, run: _Run, *, is_job: bool) -> FailedCheck:
    """The check run of an Actions job has the job's id."""
    output = run.output or _Output()
    return FailedCheck(
        name=run.name or str(run.id),
        url=run.html_url,
        summary="\n\n".join(filter(None, (output.title, output.summary, output.text))) or None,
        log_ref=f"{repo}/actions/jobs/{run.id}/logs" if is_job else None,
    )
