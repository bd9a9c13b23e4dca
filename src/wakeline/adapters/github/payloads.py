"""The parts of GitHub's payloads that Wakeline reads."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct

from wakeline.adapters.api import BadRequest, shaped

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Time = Annotated[datetime, Meta(tz=True)]

FAILED = frozenset({"failure", "timed_out", "startup_failure", "error"})
"""The conclusions of a run, and the states of a commit status, that call for a repair."""

_MAX_DEPTH = 8
_MAX_ITEMS = 100
_NOISE = {"_links", "node_id", "gravatar_id", "url"}
_REPOSITORY_FIELDS = ("id", "name", "full_name", "html_url", "private", "fork", "default_branch")
_POST_FIELDS = {"issue", "pull_request", "discussion", "comment", "review"}


def trimmed(value: Any, name: str = "", depth: int = 0) -> Any:
    """A payload without its API links, and without the texts that the entry and its channel hold."""
    if not isinstance(value, dict | list):
        return value
    if depth == _MAX_DEPTH:
        return None
    if isinstance(value, list):
        return [trimmed(item, "", depth + 1) for item in value[:_MAX_ITEMS]]
    if "full_name" in value:
        value = {key: value[key] for key in _REPOSITORY_FIELDS if key in value}
    return {
        key: trimmed(item, key, depth + 1)
        for key, item in value.items()
        if not (key in _NOISE or is_api_link(key) or (key == "body" and name in _POST_FIELDS))
    }


def is_api_link(key: str) -> bool:
    return key.endswith("_url") and key not in ("html_url", "details_url", "target_url", "log_url")


class User(Struct):
    login: Name
    type: str | None = None


class RepositoryId(Struct):
    id: Number


class Repository(RepositoryId):
    full_name: Name
    private: bool = False
    clone_url: str | None = None


class Branch(Struct):
    repo: RepositoryId | None = None
    ref: str | None = None


class Label(Struct):
    name: str


class Milestone(Struct):
    title: str | None = None


class Reviewer(Struct):
    """A person, who has a login, or a team, which has a name."""

    login: str | None = None
    name: str | None = None


class Post(Struct, kw_only=True):
    """An issue, a pull request, a discussion, a comment or a review."""

    id: Number
    user: User | None = None
    author_association: str | None = None
    body: str | None = None
    state: str | None = None
    updated_at: Time | None = None
    submitted_at: Time | None = None
    created_at: Time | None = None
    node_id: str | None = None
    in_reply_to_id: Number | None = None
    """The first comment of a review thread."""
    parent_id: Number | None = None
    """The first comment of a discussion's thread."""
    path: str | None = None
    line: Number | None = None
    start_line: Number | None = None
    original_line: Number | None = None
    original_start_line: Number | None = None
    side: str | None = None
    diff_hunk: str | None = None
    commit_id: Name | None = None
    original_commit_id: str | None = None

    @property
    def says_something(self) -> bool:
        """Whether a review has a text or a verdict."""
        return bool(self.body) or (self.state or "commented").lower() != "commented"


class Issue(Post, kw_only=True):
    number: Number
    title: str = ""
    html_url: str | None = None
    head: Branch | None = None
    base: Branch | None = None
    merged: bool | None = None
    draft: bool | None = None
    category: Label | None = None
    labels: list[Label | None] | None = None
    assignees: list[User | None] | None = None
    requested_reviewers: list[Reviewer | None] | None = None
    milestone: Milestone | None = None
    comments: Number | None = None
    pull_request: dict[str, Any] | None = None
    """Set on an issue that is a pull request."""


class LinkedPull(Struct):
    number: Number
    head: Branch
    base: Branch


class Run(Struct):
    """A check, a workflow, a job or a deployment's status."""

    id: Number
    name: str | None = None
    conclusion: str | None = None
    state: str | None = None
    html_url: str | None = None
    head_sha: str | None = None
    head_repository: RepositoryId | None = None
    pull_requests: list[LinkedPull | None] | None = None


class CommitText(Struct):
    message: str


class ChangedFile(Struct):
    filename: str
    status: str


class Commit(Struct):
    commit: CommitText
    files: list[ChangedFile] = []


class Button(Struct):
    identifier: Name


class Payload(Struct):
    action: Name | None = None
    sender: User | None = None
    repository: Repository | None = None
    organization: User | None = None
    issue: Issue | None = None
    pull_request: Issue | None = None
    discussion: Issue | None = None
    comment: Post | None = None
    review: Post | None = None
    label: Label | None = None
    check_run: Run | None = None
    check_suite: Run | None = None
    workflow_run: Run | None = None
    workflow_job: Run | None = None
    deployment_status: Run | None = None
    requested_action: Button | None = None
    sha: str | None = None
    ref: str | None = None
    state: str | None = None

    @property
    def subject(self) -> Issue | None:
        return self.pull_request or self.issue or self.discussion

    @property
    def commented_commit(self) -> str | None:
        return self.comment.commit_id if self.comment and not self.subject else None

    @property
    def run(self) -> Run | None:
        return self.deployment_status or self.check_run or self.check_suite or self.workflow_job or self.workflow_run

    @property
    def pulls(self) -> list[LinkedPull]:
        """The run's pull requests within this repository. GitHub also lists those that forks have open."""
        here = RepositoryId(self.repository.id) if self.repository else None
        linked = (self.run and self.run.pull_requests) or []
        return [pull for pull in linked if pull and here and pull.head.repo == pull.base.repo == here]

    @property
    def result(self) -> str | None:
        """What follows the colon in a `wake_on` rule."""
        if self.run:
            return self.run.conclusion or self.run.state
        if self.review:
            return self.review.state
        if self.label:
            return self.label.name
        return "merged" if self.pull_request and self.pull_request.merged else self.state


def fields_that_fit(raw: dict[str, Any]) -> Payload:
    """The payload without each field that has another shape, such as the string `comment` of `deployment_review`."""
    payload = Payload()
    for name in raw.keys() & set(Payload.__struct_fields__):
        with suppress(BadRequest):
            setattr(payload, name, getattr(shaped({name: raw[name]}, Payload), name))
    return payload


class Delivery(Struct):
    """One attempt in a webhook's log."""

    id: int
    guid: str
    delivered_at: Time
    status_code: int | None = None
