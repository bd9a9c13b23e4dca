"""Calls every route and form that changes something, and finds its record in the audit log.

A new one fails this test until it has a step here, or a place in `NOT_AUDITED`.
"""

import json
import re

import pytest
from sqlalchemy import update

from tests.server.console.visitors import Visitor
from tests.support.api import direct_message, message
from tests.support.turns import HeldTurn
from tests.support.waiting import until
from wakeline.server.registry import DIRECT_ROUTES
from wakeline.server.routers import ROUTERS
from wakeline.store.schema import metadata
from wakeline.store.transaction import Tx

pytestmark = pytest.mark.settings(offline_notice_s=3600)

WRITING = [(method, it) for router in ROUTERS for it in router.routes for method in it.methods - {"GET"}]
NOT_AUDITED = re.compile(
    "|".join(
        [
            # Messages, and the work of daemons and turns.
            r"/api/v1/agents/\{agent_uid\}/(messages|signals/.*)|/chat/.*|/webhooks/.*|/api/(daemon/.*|events)",
            r"/api/v1/turn/.*",
            # Everyday work on the board.
            r"(/api)?/(tasks|ideas|documents|comments)\b.*|(/api)?/proposals/\{uuid\}(/(submit|delete|comments|drafts/.*))?",
            r"(/api)?/projects/\{uuid\}/(tasks|ideas|proposals|documents|\{shelf\})",
            # What concerns only the user.
            r"/api/notifications.*|/inbox/.*|/settings/(notifications|appearance)",
            # These save nothing.
            r".*/(check|filter/trial)",
            # It is made before there is a workspace; test_audit_log.py follows it.
            r"/setup/\{token\}",
        ]
    )
)
SECRET = "a-made-up-secret-for-tests"
PASSWORD = "a made-up password"


class Tour:
    def __init__(self, server, admin, visitor, worker):
        self.store, self.admin, self.visitor, self.worker = server.services.store, admin, visitor, worker
        self.called, self.answers = set(), []

    async def api(self, action, method, path, body=None):
        return (await self._expect(action, method, path, "api", lambda: self.admin.call(method, path, body))).data

    async def form(self, action, path, /, *, by=None, **fields):
        submit = (by or self.visitor).submit
        return (await self._expect(action, "POST", path, "console", lambda: submit(path, **fields), by)).text

    async def _expect(self, action, method, path, via, call, by=None):
        seen = (await self.admin.get("/api/v1/audit", limit=1))["records"][0]["uuid"]
        answer = await call()
        assert answer.status < 400, (path, answer.text)
        records = [it for it in (await self.admin.get("/api/v1/audit"))["records"] if it["uuid"] > seen]
        actors = [it["actor"] for it in records if it["action"] == action]
        assert [(it["via"], it["id"] == self.admin.uuid) for it in actors] == [(via, not by)], (path, records)
        self.called.add(next((method, it.path) for verb, it in WRITING if verb == method and it.path_regex.match(path)))
        self.answers.append(answer.text)
        return answer

    async def set(self, table, uuid, **values):
        table = metadata.tables[table]
        await self.store.write(self.admin.workspace_id, Tx.run, update(table).filter_by(id=uuid).values(values))

    async def newest(self, area):
        return (await self.admin.get("/api/v1/audit", area=area))["records"][0]["subject"]["id"]

    async def failed_delivery(self):
        await self.admin.signal(direct_message())
        await self.worker.answer("A reply")

        async def sent():
            row = (await self.admin.get("/api/v1/outbox", limit=1))["outbox"][0]
            return row["status"] == "sent" and row["uuid"]

        await self.set("outbox", uuid := await until(sent), status="failed")
        return uuid


async def people(tour):
    user = (await tour.api("user.added", "POST", "/api/v1/users", {"name": "Kim"}))["user"]["uuid"]
    await tour.api("user.changed", "PATCH", f"/api/v1/users/{user}", {"role": "admin"})
    await tour.api("user.link_issued", "POST", "/api/v1/sign-in-links", {"user_uuid": user})
    key = await tour.api("key.issued", "POST", "/api/v1/keys", {"user_uuid": user})
    key = await tour.api("key.rotated", "POST", f"/api/v1/keys/{key['uuid']}/rotate")
    await tour.api("key.revoked", "DELETE", f"/api/v1/keys/{key['uuid']}")
    await tour.api("user.removed", "DELETE", f"/api/v1/users/{user}")
    await tour.api("workspace.changed", "PATCH", "/api/v1/workspace", {"timezone": "Asia/Tokyo"})
    await tour.form("workspace.changed", "/settings/workspace", timezone="UTC")

    await tour.form("user.added", "/people", name="Lee")
    user, lee = await tour.newest("user"), Visitor(tour.admin.http, tour.admin.url)
    await tour.form("user.changed", f"/people/{user}", name="Lee Park")
    invitation = re.search(r"/invite/[\w-]+", await tour.form("user.invited", f"/people/{user}/invitation"))[0]
    account = {"email": "lee@example.com", "password": PASSWORD}
    await tour.form("user.password_set", invitation, by=lee, name="Lee", **account)
    await tour.form("user.changed", "/settings/profile", by=lee, name="Lee P.")
    await tour.form("user.password_set", "/settings/password", by=lee, current=PASSWORD, password=PASSWORD)
    await tour.form("user.signed_out", "/sign-out", by=lee)
    await tour.form("user.signed_in", "/sign-in", by=lee, **account)
    await tour.form("key.issued", "/keys", user_uuid=user)
    await tour.form("key.revoked", f"/keys/{await tour.newest('key')}/delete")
    await tour.form("user.removed", f"/people/{user}/delete")


async def linked_accounts(tour):
    async def proposed(answer):
        await tour.admin.signal(direct_message(re.search(r"link-me-\w+", str(answer))[0], author={"id": "mine"}))
        return "/linked-accounts/" + (await tour.admin.get("/api/v1/linked-accounts"))["linked_accounts"][0]["uuid"]

    link = "/api/v1" + await proposed(await tour.api("user.link_code_issued", "POST", "/api/v1/linked-accounts/code"))
    await tour.api("user.account_linked", "POST", f"{link}/confirm")
    await tour.api("user.chat_chosen", "PATCH", link, {"notify": True})
    await tour.api("user.account_unlinked", "DELETE", link)
    link = await proposed(await tour.form("user.link_code_issued", "/linked-accounts/code"))
    await tour.form("user.account_linked", f"{link}/confirm")
    await tour.form("user.chat_chosen", f"{link}/notify")
    await tour.form("user.chat_chosen", f"{link}/mute")
    await tour.form("user.account_unlinked", f"{link}/delete")
    me = tour.admin.uuid
    new = {"user_uuid": me, "agent_uid": "agent", "binding_name": "chat", "sender_id": "first"}
    await tour.api("user.account_linked", "POST", "/api/v1/linked-accounts", new)
    await tour.form("user.account_linked", "/linked-accounts", user_uuid=me, binding="agent/chat", sender_id="second")
    await tour.api("user.changed", "PATCH", "/api/v1/me", {"timezone": "UTC"})
    await tour.form("user.changed", "/settings/timezone", own_timezone="Tokyo")
    await tour.form("user.changed", f"/people/{me}/budget", turns_per_day="1000")


async def agents(tour):
    await tour.api("agent.added", "POST", "/api/v1/agents", {"uid": "one"})
    await tour.api("agent.changed", "PATCH", "/api/v1/agents/one", {"may_delegate_to": ["agent"]})
    await tour.api("agent.paused", "POST", "/api/v1/agents/one/pause")
    await tour.api("agent.resumed", "POST", "/api/v1/agents/one/resume")
    await tour.api("agent.removed", "DELETE", "/api/v1/agents/one")
    await tour.form("agent.added", "/agents", uid="two")
    await tour.form("agent.changed", "/agents/two", name="Second")
    await tour.form("agent.changed", "/agents/two/budget", turns_per_day="5")
    await tour.form("agent.paused", "/agents/two/pause")
    await tour.form("agent.resumed", "/agents/two/resume")
    await tour.form("agent.removed", "/agents/two/delete")
    await tour.api("configuration.applied", "PUT", "/api/v1/configuration", {"agents": {"three": {}}})


async def bindings(tour):
    base, config = "/api/v1/agents/agent/signal-bindings", {"auth": "bearer", "secret": SECRET}
    await tour.api("binding.added", "PUT", f"{base}/webhook/hook", {"config": config})
    await tour.api("binding.changed", "PATCH", f"{base}/hook", {"config": {"secret": SECRET + "-2"}})
    await tour.api("binding.pairing_started", "POST", f"{base}/hook/pairing-code")
    await tour.api("binding.removed", "DELETE", f"{base}/hook")

    await tour.form("binding.added", "/bindings/new/web", agent="agent", name="second")
    page = f"/bindings/{await tour.newest('binding')}"
    await tour.form("binding.changed", f"{page}/rules", sender_policy="anyone")
    await tour.form("binding.changed", f"{page}/filter", cel=f'signal.entry.text != "{SECRET}"')
    await tour.form("binding.changed", f"{page}/orders", channel="c1", text=SECRET)
    await tour.form("binding.changed", f"{page}/enabled", enabled="false")
    await tour.form("binding.changed", f"{page}/account")
    await tour.form("binding.changed", f"{page}/dismiss")
    await tour.form("binding.pairing_started", f"{page}/pairing")
    listed = (await tour.admin.get("/api/v1/signal-bindings"))["signal_bindings"]
    await tour.set("configs", listed[0]["config_ref"], refused="Its token was refused")
    await tour.form("binding.resumed", f"{page}/resume")
    await tour.form("binding.removed", f"{page}/delete")


async def senders(tour):
    by_id = "/api/v1/agents/agent/senders/chat/u7"
    await tour.api("sender.blocked", "PUT", by_id, {"status": "blocked"})
    await tour.api("sender.changed", "PATCH", by_id, {"budget": {"turns_per_day": 1}})
    uuid = (await tour.admin.get("/api/v1/senders"))["senders"][0]["uuid"]
    await tour.api("sender.changed", "PATCH", f"/api/v1/senders/{uuid}", {"budget": {"turns_per_day": 2}})
    await tour.api("sender.approved", "POST", f"/api/v1/senders/{uuid}/approve")
    await tour.api("sender.blocked", "POST", f"/api/v1/senders/{uuid}/block")
    await tour.form("sender.approved", f"/senders/{uuid}/approve")
    await tour.api("sender.forgotten", "DELETE", f"/api/v1/senders/{uuid}")


async def schedules(tour):
    new = {"agent_uid": "agent", "prompt": SECRET, "cron": "0 9 29 2 *"}
    path = (
        "/api/v1/schedules/" + (await tour.api("schedule.added", "POST", "/api/v1/schedules", new))["schedule"]["uuid"]
    )
    await tour.api("schedule.changed", "PATCH", path, {"prompt": SECRET + "!"})
    await tour.api("schedule.paused", "POST", f"{path}/pause")
    await tour.api("schedule.resumed", "POST", f"{path}/resume")
    await tour.api("schedule.cancelled", "DELETE", path)
    await tour.form("schedule.added", "/schedules", **new)
    page = f"/schedules/{await tour.newest('schedule')}"
    await tour.form("schedule.changed", page, prompt="Another", cron=new["cron"])
    await tour.form("schedule.paused", f"{page}/pause")
    await tour.form("schedule.resumed", f"{page}/resume")
    await tour.form("schedule.cancelled", f"{page}/cancel")


async def board(tour):
    project = "/projects/" + (await tour.api("project.added", "POST", "/api/projects", {"name": "One"}))["uuid"]
    await tour.api("project.changed", "PATCH", f"/api{project}", {"description": SECRET})
    await tour.form("project.changed", project, name="First")
    for verdict, action in (("reject", "proposal.rejected"), ("approve", "proposal.approved")):
        for in_console in (False, True):
            new = {"title": "A plan", "taskDrafts": [{"title": "A task"}]}
            proposal = "/proposals/" + (await tour.worker.agent.post(f"/api{project}/proposals", new))["uuid"]
            await tour.worker.agent.post(f"/api{proposal}/submit")
            if in_console:
                await tour.form(action, f"{proposal}/review", verdict=verdict)
            else:
                await tour.api(action, "POST", f"/api{proposal}/{verdict}")
    await tour.api("project.changed", "PUT", f"/api{project}/members", {"members": []})
    await tour.form("project.changed", f"{project}/members")
    await tour.api("project.removed", "DELETE", f"/api{project}")
    await tour.form("project.added", "/projects", name="Two")
    await tour.form("project.removed", f"/projects/{await tour.newest('project')}/delete")


async def a_running_turn(tour):
    await tour.admin.signal(direct_message())
    turn = HeldTurn(tour.worker, await tour.worker.claim())

    async def approval():
        await turn.post("questions", {"text": f"Run {SECRET}?", "options": ["Allow", "Deny"], "kind": "approval"})
        return (await tour.admin.get("/api/v1/cards"))["cards"][0]["uuid"]

    async def callback():
        return (await turn.post("callbacks", {"label": "Done"}))["uuid"]

    await tour.api("approval.answered", "POST", f"/api/v1/cards/{await approval()}/answer", {"value": "Allow"})
    await tour.form("approval.answered", f"/questions/{await approval()}", value="Deny", reason=SECRET)
    await tour.api("callback.cancelled", "DELETE", f"/api/v1/webhook-endpoints/{await callback()}")
    await tour.form("callback.cancelled", f"/callbacks/{await callback()}/cancel")
    await turn.finish()


async def repairs(tour):
    verbs = {"cancel": "cancelled", "dismiss": "dismissed", "retry": "retried"}
    for verb, done in verbs.items():
        await tour.api(f"delivery.{done}", "POST", f"/api/v1/outbox/{await tour.failed_delivery()}/{verb}")
        await tour.form(f"delivery.{done}", f"/deliveries/{await tour.failed_delivery()}/{verb}")
    await tour.failed_delivery()
    await tour.api("delivery.repaired", "POST", "/api/v1/outbox/bulk", {"action": "dismiss", "confirm": True})

    await tour.admin.signal(message())
    turn = (await tour.admin.get("/api/v1/turns", limit=1))["turns"][0]["uuid"]
    for verb, done in verbs.items():
        await tour.api(f"turn.{done}", "POST", f"/api/v1/turns/{turn}/{verb}")
    for verb, done in verbs.items():
        await tour.form(f"turn.{done}", f"/turns/{turn}/{verb}")
    await tour.api("turn.repaired", "POST", "/api/v1/turns/bulk", {"action": "cancel", "confirm": True})
    await tour.form("turn.repaired", "/repair", action="retry", status="cancelled")


async def test_every_change_leaves_one_record_of_who_made_it_and_no_secret(server, admin, visitor, worker):
    tour = Tour(server, admin, visitor, worker)
    for part in (a_running_turn, repairs, people, agents, bindings, senders, schedules, board, linked_accounts):
        await part(tour)

    routes = {(method, it.path) for method, it in WRITING}
    routes |= {(it.method, it.path) for it in DIRECT_ROUTES if it.method != "GET"}
    assert {it for it in routes if not NOT_AUDITED.fullmatch(it[1])} - tour.called == set()

    log = json.dumps(await admin.get("/api/v1/audit", limit=500))
    tokens = set(re.findall(r"\b(?:cho_|wl[il]_)[\w-]{40,}|wake-\w{12}\b|link-me-\w+", " ".join(tour.answers)))
    assert {token[:4] for token in tokens} == {"cho_", "wli_", "wll_", "wake", "link"}
    assert [secret for secret in (SECRET, PASSWORD, "argon2", *tokens) if secret in log] == []
