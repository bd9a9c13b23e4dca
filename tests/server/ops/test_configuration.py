import copy

import pytest

from wakeline.workspace.bindings import routing

PATH = "/api/v1/configuration"
SECRET = "whsec_bWFkZS11cC1zZWNyZXQtb2Ytc29tZS1sZW5ndGg="
REPLY_URL = "https://user:hunter2@replies.example.com/in"


def team():
    hook = {"adapter": "webhook", "config": {"secret": SECRET, "reply_url": REPLY_URL}, "pace": "off"}
    alerts = {
        "adapter": "Alertmanager",
        "config": {"secret": SECRET},
        "deliver_to": {"binding": "hook", "channel_id": "1"},
    }
    daily = {"prompt": "Look", "cron": "@daily", "deliver_to": {"binding": "hook", "channel_id": "1"}}
    return {
        "helper": {"bindings": {"hook": {"adapter": "webhook", "same_account_as": "Coder/hook"}}},
        "coder": {
            "budget": {"turns_per_day": "1,000"},
            "bindings": {"alerts": alerts, "hook": hook},
            "schedules": {"daily": daily, "hourly": {"prompt": "Peek", "every_s": 3600, "paused": True}},
        },
    }


async def apply(admin, agents, **options):
    return (await admin.put(PATH, {"agents": agents, **options}))["changes"]


def summary(changes):
    return {it["path"].removeprefix("agents."): (it["action"], *(f["name"] for f in it["fields"])) for it in changes}


async def state(admin):
    return [await admin.get(f"/api/v1/{name}") for name in ("configuration", "signal-bindings", "schedules")]


async def test_a_second_run_and_an_export_change_nothing(admin):
    empty = await state(admin)
    planned = await apply(admin, team(), dry_run=True)
    assert await state(admin) == empty
    made = await apply(admin, team())
    assert summary(made) == summary(planned) and len(made) == 7
    before = await state(admin)
    exported = before[0]["configuration"]["agents"]
    assert SECRET not in str([made, exported]) and "hunter2" not in str([made, exported])
    assert exported["coder"]["bindings"]["hook"]["kept_secrets"] == ["secret", "reply_url"]
    assert exported["helper"]["bindings"]["hook"]["same_account_as"] == "coder/hook"
    assert exported["coder"]["bindings"]["alerts"]["deliver_to"]["binding"] == "hook"
    assert [await apply(admin, it, prune=True) for it in (team(), exported)] == [[], []]
    assert await state(admin) == before


async def test_a_change_keeps_urls_and_sessions_and_shows_no_secret(admin):
    await apply(admin, agents := team())
    _, bindings, schedules = await state(admin)
    coder = agents["coder"]
    coder["budget"] = {"usd_per_day": 5}
    del coder["bindings"]["hook"]["pace"]
    coder["bindings"]["hook"]["config"]["secret"] = SECRET.replace("bWFk", "YmFk")
    coder["schedules"]["daily"]["prompt"] = "Look again"
    coder["schedules"]["hourly"]["paused"] = False
    changes = await apply(admin, agents)
    assert summary(changes) == {
        "coder": ("change", "budget"),
        "coder.bindings.hook": ("change", "pace", "config.secret"),
        "coder.schedules.daily": ("change", "prompt"),
        "coder.schedules.hourly": ("change", "paused"),
    }
    assert "whsec" not in str(changes)
    exported, later_bindings, later_schedules = await state(admin)
    assert exported["configuration"]["agents"]["coder"]["budget"] == {"usd_per_day": 5}
    for field, before, after in (
        ("webhook_urls", bindings["signal_bindings"], later_bindings["signal_bindings"]),
        ("session_uuid", schedules["schedules"], later_schedules["schedules"]),
    ):
        assert [it[field] for it in before] == [it[field] for it in after]
    assert {it["status"] for it in later_schedules["schedules"]} == {"active"}
    assert await apply(admin, agents) == []


async def test_a_binding_that_stops_sharing_keeps_the_account_that_the_file_gives_it(admin):
    await apply(admin, agents := team())
    agents["helper"]["bindings"]["hook"] = copy.deepcopy(agents["coder"]["bindings"]["hook"])
    agents["coder"]["bindings"]["hook"]["config"]["secret"] = SECRET.replace("bWFk", "YmFk")
    await apply(admin, agents)
    assert await apply(admin, agents) == []


async def test_only_prune_deletes(admin):
    await apply(admin, team())
    await admin.patch("/api/v1/agents/coder/signal-bindings/hook", {"approvers": ["paired"]})
    assert await apply(admin, team()) == []
    assert await apply(admin, {"coder": {}}) == []
    assert summary(await apply(admin, team(), prune=True)) == {"coder.bindings.hook": ("change", "approvers")}
    assert summary(await apply(admin, {"coder": {}}, prune=True)) == {
        "coder": ("change", "budget"),
        **dict.fromkeys(["helper", "coder.bindings.hook", "coder.bindings.alerts"], ("delete",)),
        **dict.fromkeys(["coder.schedules.daily", "coder.schedules.hourly"], ("delete",)),
    }
    assert (await admin.get(PATH))["configuration"] == {"agents": {"coder": {"name": "coder"}}}


async def test_a_schedule_made_elsewhere_is_exported_and_a_past_one_is_left_alone(admin):
    await admin.add_agent("coder")
    await admin.post("/api/v1/schedules", {"agent_uid": "coder", "prompt": " Once ", "in_s": 3600.25})
    agents = (await admin.get(PATH))["configuration"]["agents"]
    agents["coder"]["schedules"]["over"] = {"prompt": "Then", "at": "2020-01-01T09:00"}
    assert await apply(admin, agents, prune=True) == []


def last_schedule_is_wrong(agents):
    agents["coder"]["schedules"]["hourly"]["every_s"] = 1


def target_is_missing(agents):
    agents["coder"]["bindings"]["alerts"]["deliver_to"]["binding"] = "absent"


def pruned_binding_is_needed(agents):
    del agents["helper"], agents["coder"]["bindings"]["hook"]


def adapter_is_another(agents):
    agents["coder"]["bindings"]["hook"]["adapter"] = "slack"


def names_collide(agents):
    agents["CODER"] = {}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (last_schedule_is_wrong, "`agents.coder.schedules.hourly.every_s` must be between"),
        (target_is_missing, "`agents.coder.bindings.alerts.deliver_to.binding`"),
        (pruned_binding_is_needed, "deliver through this binding"),
        (adapter_is_another, "`agents.coder.bindings.hook.adapter` was webhook"),
        (names_collide, "differ only in letter case"),
        (dict.clear, "would delete everything"),
    ],
)
async def test_a_mistake_changes_nothing(admin, spoil, message):
    await apply(admin, agents := team())
    before, agents = await state(admin), copy.deepcopy(agents) | {"new": {}}
    agents["coder"]["name"] = "Renamed"
    spoil(agents)
    answer = await admin.call("PUT", PATH, {"agents": agents, "prune": True})
    assert answer.status in (400, 409, 422) and message in answer.text
    assert await state(admin) == before


@pytest.mark.parametrize("step", ["add", "change", "prune"])
async def test_the_work_grows_only_with_the_number_of_bindings(admin, monkeypatch, step):
    parsed, parse = [], routing._binding
    monkeypatch.setattr(routing, "_binding", lambda row: parsed.append(row) or parse(row))

    def crowd(size, **rules):
        hook = {"adapter": "webhook", "config": {"secret": SECRET, "reply_url": REPLY_URL}, **rules}
        daily = {"prompt": "Look", "cron": "@daily", "deliver_to": {"binding": "hook", "channel_id": "1"}}
        agent = {"budget": {"turns_per_day": 5}, "bindings": {"hook": hook}, "schedules": {"daily": daily}}
        return {f"agent-{number}": agent for number in range(size)}

    if step != "add":
        await apply(admin, crowd(80))
    parsed.clear()
    await apply(admin, crowd(1 if step == "prune" else 80, pace="off"), prune=True)
    # Reading them all after each change would parse each one 40 times or more.
    assert 80 <= len(parsed) < 80 * 15
