import pytest
from sqlalchemy import select, update

from tests.fakes.telegram import FakeTelegram
from tests.support.api import about, message
from wakeline.store.schema.bindings import bindings, configs

BINDINGS = "/api/v1/agents/agent/signal-bindings"
SIGNALS = "/api/v1/agents/agent/signals"
CONFIG = {"auth": "bearer", "secret": "made-up-secret"}


async def knock(admin, url, secret="made-up-secret"):
    return (await admin.with_key(secret).call("POST", url, {"text": "hello"})).status


async def test_a_secret_is_sealed_at_rest_and_never_shown(server, admin, agent):
    binding = await admin.bind("webhook", "hook", config=CONFIG)
    assert binding["secrets_set"] == ["secret"]
    assert binding["webhook_urls"] == {"events": f"{server.url}/webhooks/v1/webhook/{binding['instance_id']}/events"}
    stored = await server.services.store.read(lambda reader: reader.all(select(configs)))
    refused = await admin.call("PUT", f"{BINDINGS}/webhook/other", {"config": CONFIG | {"auth": "standard"}})
    assert refused.status == 400
    assert "made-up-secret" not in str([binding, await admin.get("/api/v1/signal-bindings"), stored, refused.text])


async def test_patch_changes_only_what_it_names_and_put_replaces_the_rules(admin, agent):
    first = await admin.bind("webhook", "hook", config=CONFIG, sender_policy=" Anyone ", approvers=["u1"])
    patched = (await admin.patch(f"{BINDINGS}/Hook", {"settle_ms": 5, "config": {"secret": "new"}}))["signal_binding"]
    assert patched == first | {"settle_ms": 5}
    url = first["webhook_urls"]["events"]
    assert (await knock(admin, url), await knock(admin, url, "new") // 100) == (401, 2)
    assert await admin.bind("webhook", "hook") == first | {"sender_policy": "trusted"}


async def test_refusals_name_the_field(admin, agent):
    web = (await admin.bind())["config_ref"]
    for path, body, status, words in [
        ("fax/x", {}, 404, "signal_adapter_not_found"),
        ("webhook/chat", {"config": CONFIG}, 409, "uses the adapter web"),
        ("webhook/x", {}, 400, "config.secret"),
        ("webhook/x", {"config_ref": web}, 400, "not a webhook"),
        ("web/x", {"config_ref": web, "config": {}}, 400, "not both"),
        ("web/x", {"config_ref": "nothing"}, 404, "config_ref"),
        ("web/x", {"filters": {"cel": "signal.entry.text =="}}, 400, "filters.cel"),
        ("web/x", {"filters": {"cel": "sginal.kind == 'entry'"}}, 400, "sginal"),
        ("web/x", {"filters": {"cel": "(" * 2000 + "true" + ")" * 2000}}, 400, "filters.cel"),
        ("web/x", {"deliver_to": {"binding": "nowhere", "channel_id": "c"}}, 400, "deliver_to.binding"),
        ("web/x", {"sender_polcy": "anyone"}, 400, "sender_polcy"),
        ("web/x", {"max_age": float("nan")}, 400, "max_age"),
        ("web/-x", {}, 400, "binding_name"),
    ]:
        answer = await admin.call("PUT", f"{BINDINGS}/{path}", body)
        assert (answer.status, words in answer.text) == (status, True), answer.text
    assert [it["name"] for it in (await admin.get("/api/v1/signal-bindings"))["signal_bindings"]] == ["chat"]


async def test_a_disabled_binding_refuses_facts_but_its_door_says_yes(admin, agent):
    url = (await admin.bind("webhook", "hook", config=CONFIG, enabled=False))["webhook_urls"]["events"]
    assert (await admin.call("POST", f"{SIGNALS}/hook", message())).status == 409
    assert (await admin.call("POST", f"{SIGNALS}/missing", message())).status == 404
    assert await knock(admin, url) // 100 == 2
    assert (await admin.get("/api/v1/turns"))["turns"] == []


async def test_an_unknown_door_is_404_and_a_refused_call_is_traced(admin, agent):
    binding = await admin.bind("webhook", "hook", config=CONFIG)
    instance = binding["instance_id"]
    for path in (f"fax/{instance}/events", f"webhook/{instance}/x", "webhook/x%00/events", f"slack/{instance}/events"):
        answer = await admin.call("POST", f"/webhooks/v1/{path}", {"text": "echo me"})
        assert (answer.status, answer.text) == (404, "Not found")
    assert await knock(admin, binding["webhook_urls"]["events"], "wrong") == 401
    assert [fact["status"] for fact in (await admin.get("/api/v1/trace"))["facts"]] == ["refused"]


async def test_deleting_ends_its_work_and_the_last_binding_takes_the_account_along(admin, agent):
    first = await admin.bind("webhook", "one", config=CONFIG)
    await admin.bind("webhook", "two", config_ref=first["config_ref"])
    waiting = (await admin.signal(message(), "one"))["turn_uuid"]
    await admin.delete(f"{BINDINGS}/one")
    assert (await admin.turn(waiting))["status"] == "cancelled"
    assert (await admin.call("POST", f"/api/v1/turns/{waiting}/retry")).status == 409
    assert await knock(admin, first["webhook_urls"]["events"]) // 100 == 2
    await admin.delete(f"{BINDINGS}/two")
    assert await knock(admin, first["webhook_urls"]["events"]) == 404


async def test_another_workspace_cannot_borrow_an_account(admin, agent, new_workspace):
    theirs = await admin.bind("webhook", "hook", config=CONFIG)
    other = await new_workspace()
    await other.add_agent()
    assert (await other.call("PUT", f"{BINDINGS}/webhook/hook", {"config_ref": theirs["config_ref"]})).status == 404


async def test_a_filter_sees_the_fact_and_the_rule_but_never_stops_a_removal(admin, agent):
    await admin.bind(filters={"cel": "signal.entry.data.labels.exists(it, it == binding.agent_uid)"})
    assert (await admin.signal(message(data={"labels": ["other"]})))["status"] == "filtered"
    assert (await admin.get("/api/v1/channels"))["channels"] == []
    accepted = await admin.signal(message(id="m", data={"labels": ["agent"]}))
    await admin.signal(about("entry_removed", "m"))
    assert (await admin.turn(accepted["turn_uuid"]))["status"] == "cancelled"


@pytest.mark.parametrize("source", ["signal.entry.data.missing == 1", "signal.entry.text"])
async def test_a_failing_filter_wakes_nobody_and_shows_until_it_is_mended(admin, agent, source):
    await admin.bind(filters={"cel": source})
    fact = message(data={})
    assert (await admin.signal(fact))["status"] == "filtered"
    assert (await admin.get("/api/v1/signal-bindings"))["signal_bindings"][0]["filter_error"]
    assert (await admin.bind())["filter_error"] is None
    assert (await admin.signal(fact))["status"] == "accepted"


async def test_a_put_by_a_borrower_leaves_the_shared_account_alone(admin, agent):
    await admin.add_agent("helper")
    older = await admin.bind("webhook", "hook", "helper", config=CONFIG | {"secret": "first"})
    shared = await admin.bind("webhook", "hook", config=CONFIG)
    await admin.bind("webhook", "hook", "helper", config_ref=shared["config_ref"].upper())
    url = shared["webhook_urls"]["events"]
    assert await knock(admin, older["webhook_urls"]["events"], "first") == 404

    await admin.bind("webhook", "hook", config=CONFIG | {"secret": "rotated"})
    await admin.patch("/api/v1/agents/helper/signal-bindings/hook", {"config": {"secret": "again"}})
    listed = (await admin.get("/api/v1/signal-bindings"))["signal_bindings"]
    assert [it["config_ref"] for it in listed if it["name"] == "hook"] == [shared["config_ref"]] * 2

    own = await admin.bind("webhook", "hook", "helper", config=CONFIG | {"secret": "its own"})
    assert (await knock(admin, url, "again"), await knock(admin, url, "its own")) == (200, 401)
    assert await knock(admin, own["webhook_urls"]["events"], "its own") == 200


@pytest.mark.parametrize(("token", "status"), [("7000001:renewed", "duplicate"), ("7000002:another-bot", "accepted")])
async def test_another_telegram_bot_does_not_inherit_the_message_ids(admin, agent, token, status):
    await admin.add_agent("helper")
    async with FakeTelegram("webhook") as fake:
        first = await admin.bind("telegram", config=fake.config(), name="bot")
        await admin.bind("telegram", "bot", "helper", config_ref=first["config_ref"])
        await admin.signal(message("hello", id="1"), "bot")
        await admin.patch(f"{BINDINGS}/bot", {"config": {"bot_token": token}})
        assert (await admin.signal(message("hello", id="1"), "bot"))["status"] == status
        listed = (await admin.get("/api/v1/signal-bindings"))["signal_bindings"]
    assert len({it["config_ref"] for it in listed if it["name"] == "bot"}) == 1


@pytest.mark.sqlite_only
async def test_a_binding_that_was_stored_before_a_rule_existed_shows_its_default(server, admin, agent):
    def forget_rules(tx):
        tx.run(update(bindings).values(rules={"enabled": True}))

    await server.services.store.write(admin.workspace_id, forget_rules)
    [shown] = (await admin.get("/api/v1/signal-bindings"))["signal_bindings"]
    assert (shown["sender_policy"], shown["max_age"]) == ("trusted", 86_400)
