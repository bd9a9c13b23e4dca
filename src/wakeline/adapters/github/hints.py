"""Says which events may have changed the state of a pull request."""

from wakeline.adapters.github.inbound import Event
from wakeline.adapters.github.payloads import FAILED

_CHANGES = {"closed", "reopened", "synchronize", "edited"}
_CHECK_EVENTS = {"check_run", "check_suite", "workflow_run", "workflow_job", "status"}


def changed_refs(event: Event) -> list[str]:
    """The channel ids, branches and commits whose pull requests should be read again."""
    payload = event.payload
    if payload.repository is None:
        return []
    name = payload.repository.full_name
    if event.name == "pull_request" and payload.action in _CHANGES and payload.pull_request:
        return [f"{name}#{payload.pull_request.number}"]
    if event.name == "push" and payload.ref:
        return [payload.ref.removeprefix("refs/heads/")]
    if _is_failure(event):
        commit = payload.run.head_sha if payload.run else payload.sha
        return [*filter(None, [commit]), *(f"{name}#{pull.number}" for pull in payload.pulls)]
    return []


def is_reported_by_watch(event: Event) -> bool:
    """Whether a watch tells of this event by itself, so that a `wake_on` rule would wake the agent a second time."""
    return _is_failure(event) or event.full_name == "pull_request.closed"


def _is_failure(event: Event) -> bool:
    return event.name in _CHECK_EVENTS and event.payload.result in FAILED
