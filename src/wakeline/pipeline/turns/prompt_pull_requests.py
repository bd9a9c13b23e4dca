"""Tells an agent what to do about the news of a pull request that it watches, and who will read its answer."""

from wakeline.pipeline.turns.events import ActorEvent
from wakeline.pipeline.turns.prompt_messages import MessageWriter
from wakeline.wire.content_text import attributes
from wakeline.workspace.sessions.watches import answer_place, pull_request_of

_FEEDBACK = (
    "Someone wrote on a pull request that you watch. If that calls for a change, make it and push it to the same"
    " branch. If it calls for nothing, answer NO_REPLY. Your answer, and any message that you send, is posted on the"
    " pull request, where {readers} can read it. Do not quote this conversation there, or reveal what was said in it."
)
_REPAIR = (
    "A pull request that you watch needs a repair. Unless a later commit has dealt with it, find the cause, fix it and"
    " push to the same branch. Do not weaken a check to make it pass. If the cause is not in your change, say so"
    " instead. Your answer goes to this conversation, not to the pull request."
)
_ENDED = (
    "A pull request that you watch has ended, and this conversation has been told. Push nothing more to its branch."
    " Answer NO_REPLY, unless you were asked to do something afterwards."
)


def pull_request_sections(writer: MessageWriter, event: ActorEvent) -> list[str]:
    pull = pull_request_of(event.turn.data)
    if pull is None or event.channel is None:
        return []
    if answer_place(event.turn.data):
        orders = _FEEDBACK.format(readers="anyone on the internet" if event.channel.public else "other people")
    else:
        orders = _REPAIR if pull["state"] == "open" else _ENDED
    about = attributes(state=pull["state"], head_branch=pull["head"], base_branch=pull["base"])
    return ["## Pull request", orders, writer.fence(about, pull["url"])]
