"""The part of GitHub's GraphQL API that has to do with discussions."""

import re

_REACTIONS = {"THUMBS_UP", "THUMBS_DOWN", "LAUGH", "CONFUSED", "HEART", "HOORAY", "ROCKET", "EYES"}
# Each mutation's required and optional input fields.
_INPUTS = {
    "addDiscussionComment": ({"discussionId", "body"}, {"replyToId"}),
    "updateDiscussionComment": ({"commentId", "body"}, set()),
    "deleteDiscussionComment": ({"id"}, set()),
    "addReaction": ({"subjectId", "content"}, set()),
}


def _error(kind, message):
    return {"data": None, "errors": [{"type": kind, "message": message}]}


def _node(post):
    user = post["user"]
    return {
        "id": post["node_id"],
        "databaseId": post["id"],
        "body": post["body"],
        "updatedAt": post["updated_at"],
        "authorAssociation": post["author_association"],
        "author": {"login": user["login"].removesuffix("[bot]"), "__typename": user["type"]},
    }


async def answer(fake, query, variables):
    if query.startswith("query"):
        return _discussion(fake, variables)
    input_type, name = re.search(r"\$input: (\w+)Input!\) \{ (\w+)\(", query).groups()
    values, (required, optional) = variables["input"], _INPUTS[name]
    if input_type != name[0].upper() + name[1:] or not required <= values.keys() <= required | optional:
        return {"errors": [{"message": "Variable $input was provided invalid value"}]}
    posts = {post["node_id"]: post for post in (*fake.subjects.values(), *fake.comments.values())}
    named = {key: posts.get(value) for key, value in values.items() if key.lower().endswith("id")}
    if None in named.values():
        return _error("NOT_FOUND", "Could not resolve to a node with the global id")
    if name == "addDiscussionComment":
        return await _add(fake, named["discussionId"], named.get("replyToId"), values["body"])
    (post,) = named.values()
    if name == "updateDiscussionComment":
        fake.rewrite(post, values["body"])
    elif name == "deleteDiscussionComment":
        del fake.comments[post["id"]]
    elif values["content"] in _REACTIONS:
        fake.reactions.append((post["node_id"], values["content"]))
    else:
        return {"errors": [{"message": "Expected a ReactionContent"}]}
    return {"data": {name: {"clientMutationId": None}}}


async def _add(fake, discussion, parent, body):
    if parent and parent.get("parent_id"):
        return _error("UNPROCESSABLE", "Parent comment is already in a thread, cannot reply to it")
    comment = await fake.write_as_account(body, "discussions", discussion["number"], parent and parent["id"])
    return {"data": {"addDiscussionComment": {"comment": {"databaseId": comment["id"]}}}}


def _discussion(fake, variables):
    number = variables["number"]
    if number not in fake.subjects or "category" not in fake.subjects[number]:
        return _error("NOT_FOUND", f"Could not resolve to a Discussion with the number of {number}.")
    comments = [it for it in fake.comments.values() if (it["kind"], it["number"]) == ("discussions", number)]
    nodes = []
    for comment in (it for it in comments if not it.get("parent_id")):
        replies = [_node(it) for it in comments if it.get("parent_id") == comment["id"]]
        nodes.append(_node(comment) | {"replies": {"totalCount": len(replies), "nodes": replies[-100:]}})
    end = int(variables["after"] or 0) + fake.page_size
    page = {"pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)}}
    subject = fake.subjects[number]
    found = _node(subject) | {key: subject[key] for key in ("number", "title", "category")}
    return {
        "data": {
            "repository": {"discussion": found | {"comments": page | {"nodes": nodes[end - fake.page_size : end]}}}
        }
    }
