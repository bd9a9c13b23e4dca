"""A workspace in which every page has something to show, made through the public API."""

from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from tests.support.api import Api, direct_message, message
from tests.support.people import link
from tests.support.turns import HeldTurn
from tests.support.worker import connect

_TASKS = {
    "open": ["Rate-limit the export endpoint", "Document the retry policy", "Add a dark app icon"],
    "assigned": ["Upgrade the payment SDK", "Trim the Docker image"],
    "in_progress": ["Fix the flaky checkout test", "Move invoices to the new queue"],
    "to_verify": ["Cache the price list"],
    "done": ["Rotate the staging keys", "Alert on slow refunds"],
    "closed": ["Try a second CDN"],
}
_REPLY = """The checkout test fails because **two workers share one cart**. I found it in `cart.py`:

```python
cart = carts.setdefault(user.id, Cart())
```

| Run | Result |
|---|--:|
| Before | 7 of 50 failed |
| After | 0 of 50 failed |
"""


@dataclass
class Scene:
    admin: Api
    mark: str
    pages: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    """The page of an event with each verdict."""

    async def signal(self, verdict, fact, binding="support"):
        fact["entry"]["text"] += self.mark
        fact["entry"]["author"]["name"] += self.mark
        fact["channel"]["name"] = fact["channel"]["id"].replace(self.admin.uuid, "Admin") + self.mark
        await self.admin.signal(fact, binding)
        await self.note(verdict)

    async def note(self, verdict):
        self.facts[verdict] = "/trace/" + (await self.admin.get("/api/v1/trace", limit=1))["facts"][0]["uuid"]


@asynccontextmanager
async def build_scene(admin, mark=""):
    scene = Scene(admin, mark)
    await admin.patch(f"/api/v1/users/{admin.uuid}", {"name": f"Admin{mark}", "email": "admin@example.com"})
    scene.member = await admin.add_user(f"Member{mark}")
    agent = await admin.add_agent(name=f"Agent{mark}")
    reviewer = await admin.add_agent("reviewer", name=f"Reviewer{mark}")
    async with connect(agent, host=f"build-01{mark}") as worker:
        await _gateway(scene, worker)
        await _board(scene, reviewer)
        await _chat(scene, worker)
        await link(admin, scene.member, f"U042{mark}", "support")
        channel = next(it for it in (await admin.get("/api/v1/channels"))["channels"] if it["id"] == "incidents")
        scene.pages += [
            *("/overview", "/questions", "/inbox", "/settings", "/chat", "/chat/agent", "/chat/reviewer"),
            *("/trace", "/turns", "/deliveries", "/agents", "/agents/agent", "/agents/reviewer"),
            *("/bindings", "/bindings/new", "/bindings/new/slack", "/bindings/new/webhook", "/senders"),
            *("/channels", f"/channels/{channel['uuid']}", "/schedules", "/callbacks"),
            *("/search", "/search?q=checkout", "/repair", "/usage", "/agents/agent/budget", "/bindings/new/sentry"),
            *("/audit", "/people", f"/people/{scene.member.uuid}", *scene.facts.values()),
        ]
        yield scene


async def _gateway(scene, worker):
    admin, mark = scene.admin, scene.mark
    rules = {"filters": {"cel": '!signal.entry.text.startsWith("[bot]")'}}
    support = await admin.bind(name="support", standing_orders={"incidents": f"Keep it short.{mark}"}, **rules)
    alerts = await admin.bind("webhook", "alerts", config={"auth": "bearer", "secret": "a-made-up-secret-for-tests"})
    await admin.call("POST", alerts["webhook_urls"]["events"], {})
    await scene.note("refused")

    here = {"channel": "incidents"}
    await scene.signal("replied", message("Why is checkout slow since the deploy?", **here))
    failure = {"interruptedReason": "error", "detail": f"The model's API is overloaded{mark}"}
    await worker.finish(await worker.claim(), status="interrupted", **failure)
    turn = HeldTurn(worker, await worker.claim())
    await turn.post("callbacks", {"label": f"The rollback has finished{mark}"})
    usage = {"input_tokens": 18_204, "output_tokens": 912, "cost_usd": 0.07}
    await turn.finish(f"The deploy dropped the index on orders. I have opened a fix.{mark}", usage=usage)
    await admin.outbox(1)
    await scene.signal("silent", message("Thanks!", **here))
    await worker.answer()
    await scene.signal("not_woken", message("Lunch, anyone?", addressed=False, **here))
    await scene.signal("filtered", message("[bot] Nightly build passed", **here))
    visitor = {"id": "u9", "name": "Visitor", "trusted": False}
    await scene.signal("held", direct_message("Can you reset my password?", channel="visitor", author=visitor))

    schedule = {"agent_uid": "agent", "prompt": f"Summarise yesterday's incidents{mark}", "cron": "0 9 29 2 *"}
    await admin.post("/api/v1/schedules", schedule)
    scene.pages += [f"/bindings/{support['uuid']}", f"/bindings/{alerts['uuid']}", f"/turns/{turn.uuid}"]


async def _board(scene, reviewer):
    admin, mark = scene.admin, scene.mark
    about = {"name": f"Checkout{mark}", "description": f"Everything between the cart and the receipt.{mark}"}
    project = "/projects/" + (await admin.post("/api/projects", about))["uuid"]
    owners = [{"type": "agent", "uuid": reviewer.uuid}, {"type": "user", "uuid": admin.uuid}]
    for status, titles in _TASKS.items():
        for title, owner in zip(titles, owners + owners, strict=False):
            new = {"title": title + mark, "description": f"It fails about **one run in seven**.{mark}"}
            task = await scene.member.post(
                f"/api{project}/tasks", new | {"assignee": None if status == "open" else owner}
            )
            await admin.patch(f"/api/tasks/{task['uuid']}", {"status": status})
            if title.startswith("Fix"):
                content = f"@[Admin](user:{admin.uuid}) I can reproduce it with `pytest -n 2`.{mark}"
                await reviewer.post(
                    "/api/comments", {"targetType": "task", "targetUuid": task["uuid"], "content": content}
                )
                scene.pages.append(f"/tasks/{task['uuid']}")
    written = {"title": f"One-click refunds{mark}", "content": f"Support does this by hand today.{mark}"}
    drafts = {"title": f"Split the payment service{mark}", "taskDrafts": [{"title": f"Extract the ledger{mark}"}]}
    for shelf, new in (("ideas", written), ("documents", written), ("proposals", drafts)):
        made = await reviewer.post(f"/api{project}/{shelf}", new)
        scene.pages += [f"{project}/{shelf}", f"/{shelf}/{made['uuid']}"]
    await reviewer.post(f"/api/proposals/{made['uuid']}/submit")
    scene.pages += ["/projects", project, f"{project}/tasks"]


async def _chat(scene, worker):
    admin, mark = scene.admin, scene.mark
    await admin.bind(name="web")
    own = {"channel": admin.uuid, "author": {"id": admin.uuid, "name": "Admin"}}
    await scene.signal("replied_in_chat", direct_message("Why does the checkout test fail?", **own), "web")
    turn = HeldTurn(worker, await worker.claim())
    await turn.call("POST", "files", params={"name": f"failures{mark}.log"}, data=b"7 failed")
    await turn.finish(_REPLY + "\n" + mark)
    await admin.outbox(3)
    await scene.signal("running", direct_message("Please push the fix.", **own), "web")
    turn = HeldTurn(worker, await worker.claim())
    ask = {"text": f"Run `git push origin fix-cart`?{mark}", "options": [f"Allow{mark}", "Deny"], "kind": "approval"}
    await turn.post("questions", ask)
    await admin.outbox(4)
    await scene.signal("behind", direct_message("And tell me when CI is green.", **own), "web")
    del scene.facts["replied_in_chat"]
