"""Reading, messages, files and reactions, and what a token reaches."""

import io
import json

import pytest

from tests.support.api import about, direct_message, message
from tests.support.turns import HeldTurn, said, shown
from wakeline.pipeline.inbound.chat import ChatMessage, send_message
from wakeline.workspace.identity.callers import Caller


async def assign(admin, agent):
    project = await admin.post("/api/projects", {"name": "Tea"})
    assigned = {"title": "Boil", "assignee": {"type": "agent", "uuid": agent.uuid}}
    return await admin.post(f"/api/projects/{project['uuid']}/tasks", assigned)


async def comments_on(admin, task):
    return (await admin.get("/api/comments", targetType="task", targetUuid=task["uuid"]))["comments"]


async def test_messages_go_out_in_order_ahead_of_the_reply(admin, begin):
    turn = await begin(message(id="root"))
    for text in ("one", "two"):
        await turn.post("messages", {"text": text})
    assert (await turn.call("POST", "messages", {"text": " \n"})).status == 400
    await turn.finish("three")
    assert [(row["text"], row["thread_id"]) for row in await admin.outbox(3)] == [
        (text, "root") for text in ("one", "two", "three")
    ]


async def test_the_conversation_is_paged_and_holds_only_this_sessions_trusted_words(admin, begin):
    await admin.signal(message("elsewhere", channel="c2", addressed=False))
    turn = await begin(message("first", id="root"))
    for text, trusted in [("second", True), ("stranger", False), ("gone", True), ("third", True)]:
        author = {"id": text, "trusted": trusted}
        await admin.signal(message(text, id=text, thread_id="root", addressed=False, author=author))
    await admin.signal(about("entry_removed", "gone"))
    everything = (await turn.get("conversation"))["entries"]
    assert [entry["text"] for entry in everything] == ["first", "second", "third"]
    paged = []
    while page := (await turn.get("conversation", limit=1, before=paged[0]["uuid"] if paged else ""))["entries"]:
        paged = page + paged
    assert paged == everything


async def test_a_reaction_lands_on_the_message_being_answered_or_one_of_this_conversation(admin, begin):
    await admin.signal(message(id="foreign", channel="c2", addressed=False))
    await admin.signal(message(id="earlier", addressed=False))
    turn = await begin(message(id="asked"))
    await turn.post("reactions", {"key": ":Eyes:"})
    await turn.post("reactions", {"key": "👍", "entry_id": "earlier"})
    await admin.outbox(2)
    foreign, earlier, asked = await shown(admin)
    assert (earlier["reactions"], asked["reactions"]) == ({"👍": ["agent"]}, {"eyes": ["agent"]})
    for name in ("id", "uuid"):
        assert (await turn.call("POST", "reactions", {"key": "x", "entry_id": foreign[name]})).status == 404


@pytest.mark.settings(max_attachment_bytes=100)
async def test_a_file_is_sent_and_only_its_own_session_reads_it_back(admin, begin):
    turn, other = await begin(), await begin(direct_message(channel="c2"))
    await turn.call("POST", "files", data=b"a,b", params={"name": "../報告\n.csv", "comment": "figures"})
    assert await said(admin, 1) == ["figures"]
    entry = (await turn.get("conversation"))["entries"][-1]
    assert entry["attachments"] == [{"name": "報告 .csv", "content_type": "text/csv", "size": 3}]
    fetched = await turn.call("GET", f"attachments/{entry['uuid']}/0")
    assert (fetched.text, fetched.headers["Content-Type"]) == ("a,b", "application/octet-stream")
    assert (await turn.call("GET", f"attachments/{entry['uuid']}/1")).status == 404
    assert (await other.call("GET", f"attachments/{entry['uuid']}/0")).status == 404
    for content, status in [(b"", 400), (b"x" * 101, 413)]:
        assert (await turn.call("POST", "files", data=content, params={"name": "a"})).status == status


async def test_an_upload_in_the_web_chat_reaches_the_turn_until_it_is_removed(admin, server, worker):
    person = Caller(workspace_id=admin.workspace_id, type="user", id=admin.uuid, name="Sam")
    upload = ChatMessage("look", [("notes.txt", b"contents")], id="m")
    await server.services.store.write(admin.workspace_id, send_message, server.services.vault, person, "agent", upload)
    await admin.signal(direct_message(channel=admin.uuid), binding="web")
    turn = HeldTurn(worker, await worker.claim())
    [attachment] = turn.claimed["events"][0]["data"]["entry"]["attachments"]
    assert (await turn.call("GET", attachment["path"])).text == "contents"
    await admin.signal(about("entry_removed", "m", channel=admin.uuid), binding="web")
    assert (await turn.call("GET", attachment["path"])).status == 404


@pytest.mark.parametrize("ending", ["finish", "stop", "failure"])
async def test_the_token_dies_with_its_attempt(admin, turn, ending):
    if ending == "stop":
        await admin.signal(direct_message("/stop"))
    else:
        await turn.finish(**{"status": "interrupted", "interruptedReason": "shutdown"} if ending == "failure" else {})
    if ending == "failure":
        await turn.worker.claim()
    assert (await turn.call("GET", "conversation")).status == 401
    assert (await turn.call("POST", "messages", {"text": "late"})).status == 401


async def test_a_key_is_no_token_and_a_token_is_no_key(admin, agent, turn):
    for client in (admin, agent):
        assert (await client.call("GET", "/api/v1/turn/conversation")).status == 403
    for path in ("/api/v1/turns", "/api/v1/schedules", "/api/v1/cards", "/api/daemon/pending-turns"):
        assert (await turn.call("GET", path)).status == 403


async def test_only_board_access_lets_a_chat_turn_change_the_board(admin, turn):
    tasks = f"/api/projects/{(await admin.post('/api/projects', {'name': 'Tea'}))['uuid']}/tasks"
    assert [(await turn.call(*it)).status for it in [("GET", tasks), ("POST", tasks, {"title": "Boil"})]] == [200, 403]
    await admin.patch("/api/v1/agents/agent/signal-bindings/chat", {"board_access": True})
    await turn.post(tasks, {"title": "Boil"})


async def test_on_the_board_a_message_is_a_comment_and_a_question_goes_to_the_admins(admin, agent, worker):
    task = await assign(admin, agent)
    turn = HeldTurn(worker, await worker.claim())
    sent = await turn.post("messages", {"text": "Filling the kettle"})
    comments = await comments_on(admin, task)
    assert [(it["uuid"], it["content"]) for it in comments] == [(sent["uuid"], "Filling the kettle")]
    assert await turn.post("progress", {"text": "Boiling"}) == {}
    assert (await turn.call("POST", "files", data=b"x", params={"name": "a"})).status == 409
    asked = await turn.post("questions", {"text": "Milk?", "options": ["Yes", "No"]})
    assert "answer_needed" in [it["action"] for it in (await admin.get("/api/notifications"))["notifications"]]
    await admin.post(f"/api/v1/cards/{asked['uuid']}/answer", {"value": "yes"})
    assert (await turn.get(f"questions/{asked['uuid']}"))["answer"] == "Yes"


@pytest.mark.parametrize("place", ["chat", "board"])
async def test_a_reply_of_two_mebibytes_is_stored_whole(admin, agent, worker, place):
    task = await assign(admin, agent) if place == "board" else await admin.signal(direct_message())
    turn, text = HeldTurn(worker, await worker.claim()), "語" * 700_000
    await turn.worker.agent.call(
        "POST",
        "/api/daemon/turn-advance",
        data=io.BytesIO(json.dumps({**turn.claimed["ids"], "status": "ended", "reply": {"text": text}}).encode()),
    )
    if place == "board":
        assert [comment["content"] for comment in await comments_on(admin, task)] == [text]
    else:
        await admin.outbox(1)
        assert (await shown(admin))[-1]["text"] == text
