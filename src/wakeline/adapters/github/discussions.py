"""Reads and writes discussions, which only GitHub's GraphQL API offers."""

from dataclasses import dataclass
from typing import Any

from wakeline.adapters.api import Pager, UnknownOutcome, safe_to_repeat
from wakeline.adapters.github.client import Client, Missing, parse_response
from wakeline.adapters.github.conversations import Conversation, split_entry_id
from wakeline.adapters.github.identity import APP_SUFFIX
from wakeline.adapters.github.payloads import Issue, Post

_POST = "id databaseId body updatedAt authorAssociation author { login __typename }"
_DISCUSSION = f"""query($owner: String!, $name: String!, $number: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{ discussion(number: $number) {{
    {_POST} number title category {{ name }}
    comments(first: 100, after: $after) {{
      pageInfo {{ hasNextPage endCursor }}
      nodes {{ {_POST} replies(last: 100) {{ totalCount nodes {{ {_POST} }} }} }}
    }}
  }} }}
}}"""
_ADD = "mutation($input: AddDiscussionCommentInput!) { addDiscussionComment(input: $input) { comment { databaseId } } }"
_CHANGE = "mutation($input: {type}Input!) {{ {field}(input: $input) {{ clientMutationId }} }}"
_REACTIONS = {"+1": "THUMBS_UP", "-1": "THUMBS_DOWN"}


@dataclass(frozen=True)
class Discussion:
    opening: Issue
    comments: list[Post]
    """Each top-level comment, followed by its latest 100 replies."""
    cut_threads: set[int]

    def node_id(self, entry_id: str | None) -> str:
        kind, number = split_entry_id(entry_id)
        posts = [self.opening] if kind == "discussion" else [it for it in self.comments if it.id == number]
        if not (posts and posts[0].node_id):
            raise Missing("The discussion has no such comment")
        return posts[0].node_id


class Discussions:
    """A webhook names a reply's parent by its number and GraphQL wants its node id, so each write reads first."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def read(self, where: Conversation) -> Discussion:
        owner, name = where.repository.split("/")
        variables: dict[str, Any] = {"owner": owner, "name": name, "number": int(where.subject), "after": None}
        comments, cut_threads, pager = [], set(), Pager()
        with safe_to_repeat():
            while True:
                found = (await self._client.graphql(where.repository, _DISCUSSION, variables))["repository"][
                    "discussion"
                ]
                for node in found["comments"]["nodes"]:
                    replies = node["replies"]["nodes"]
                    comments.append(parse_response(_as_webhook(node), Post))
                    comments += [parse_response(_as_webhook(it, node["databaseId"]), Post) for it in replies]
                    if node["replies"]["totalCount"] > len(replies):
                        cut_threads.add(node["databaseId"])
                page = found["comments"]["pageInfo"]
                variables["after"] = page["hasNextPage"] and page["endCursor"]
                if not await pager.goes_on(variables["after"], empty=not found["comments"]["nodes"]):
                    return Discussion(parse_response(_as_webhook(found), Issue), comments, cut_threads)

    async def comment(self, where: Conversation, body: str) -> int:
        discussion = await self.read(where)
        values = {"discussionId": discussion.opening.node_id, "body": body}
        if where.root:
            values["replyToId"] = discussion.node_id(where.entry_id(where.root))
        match await self._client.graphql(where.repository, _ADD, {"input": values}):
            case {"addDiscussionComment": {"comment": {"databaseId": int(comment_id)}}}:
                return comment_id
        raise UnknownOutcome("GitHub's answer names no comment")

    async def edit(self, where: Conversation, entry_id: str | None, body: str) -> None:
        await self._change(where, "updateDiscussionComment", "commentId", entry_id, body=body)

    async def delete(self, where: Conversation, entry_id: str | None) -> None:
        await self._change(where, "deleteDiscussionComment", "id", entry_id)

    async def react(self, where: Conversation, entry_id: str | None, content: str) -> None:
        await self._change(
            where, "addReaction", "subjectId", entry_id, content=_REACTIONS.get(content, content.upper())
        )

    async def _change(self, where: Conversation, field: str, id_key: str, entry_id: str | None, **values: str) -> None:
        values[id_key] = (await self.read(where)).node_id(entry_id)
        mutation = _CHANGE.format(type=field[0].upper() + field[1:], field=field)
        await self._client.graphql(where.repository, mutation, {"input": values})


def _as_webhook(node: dict[str, Any], parent_id: int | None = None) -> dict[str, Any]:
    """Renames a GraphQL node's fields to those of a webhook's payload."""
    user = None
    if author := node["author"]:
        suffix = APP_SUFFIX if author["__typename"] == "Bot" else ""
        user = {"login": author["login"] + suffix, "type": author["__typename"]}
    return node | {
        "id": node["databaseId"],
        "node_id": node["id"],
        "parent_id": parent_id,
        "user": user,
        "author_association": node["authorAssociation"],
        "updated_at": node["updatedAt"],
        "comments": None,
    }
