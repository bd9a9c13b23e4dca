"""Decides which GitHub authors and events are trusted."""

from wakeline.adapters.github.payloads import Issue, Payload, Post

_INSIDERS = {"OWNER", "MEMBER", "COLLABORATOR"}
# Only GitHub, or someone with write access, can cause these. Anyone can star, fork or edit an open wiki.
_TRUSTED_EVENTS = {
    "branch_protection_configuration",
    "branch_protection_rule",
    "code_scanning_alert",
    "create",
    "delete",
    "dependabot_alert",
    "deploy_key",
    "label",
    "member",
    "membership",
    "merge_group",
    "milestone",
    "organization",
    "package",
    "page_build",
    "public",
    "push",
    "registry_package",
    "release",
    "repository",
    "repository_dispatch",
    "repository_ruleset",
    "secret_scanning_alert",
    "team",
    "workflow_dispatch",
}
# These events may concern a fork's commit, and their payload does not say so.
_COMMIT_EVENTS = {"check_run", "check_suite", "deployment", "deployment_status", "status", "workflow_job"}
# Doing one of these to someone else's issue takes at least triage access.
_TRIAGE_ACTIONS = {
    "assigned",
    "closed",
    "demilestoned",
    "labeled",
    "locked",
    "milestoned",
    "ready_for_review",
    "reopened",
    "review_requested",
    "synchronize",
    "unassigned",
    "unlabeled",
    "unlocked",
}


def by_insider(post: Post) -> bool:
    return post.author_association in _INSIDERS


def is_trusted_event(event: str, payload: Payload) -> bool:
    """Whether to trust an event that carries no one's text, such as a push or a check run."""
    repository, run = payload.repository, payload.run
    if event in _TRUSTED_EVENTS:
        return True
    if repository is None:
        return False
    if run and run.head_repository:
        return run.head_repository.id == repository.id
    if event in _COMMIT_EVENTS:
        return bool(payload.pulls) or repository.private
    if payload.subject and event in ("issues", "pull_request"):
        return _is_trusted_change(payload, payload.subject, repository.id)
    post = payload.comment or payload.review or payload.discussion
    return post is not None and by_insider(post) and post.user == payload.sender


def _is_trusted_change(payload: Payload, subject: Issue, repository_id: int) -> bool:
    if subject.user == payload.sender:
        return by_insider(subject)
    if subject.head and not (subject.head.repo and subject.head.repo.id == repository_id):
        return False
    # A bot may label every new issue, so its action does not make a stranger's issue trusted.
    by_person = payload.sender is not None and payload.sender.type == "User"
    return payload.action in _TRIAGE_ACTIONS and (by_person or by_insider(subject))
