"""`wakeline send`: sends a message to an agent and prints its reply."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.files import text_or_stdin
from wakeline.cli.identity import AGENTS
from wakeline.cli.options import RUN, AgentUid, AsJson, expand, named, option
from wakeline.cli.output import Row, one_line, print_json, say
from wakeline.cli.turns_and_outbox import OUTBOX, last_cause
from wakeline.common.timezones import machine_zone
from wakeline.errors import BadRequest, Conflict

if TYPE_CHECKING:
    from wakeline.agent.client import Client
    from wakeline.cli.draft_view import DraftView

app = typer.Typer()

# A daemon that is offline for less than this may be starting or reconnecting, so nothing is printed.
_MENTION_OFFLINE_S = 1.5
_GIVE_UP_OFFLINE_S = 30


@app.command(rich_help_panel=RUN)
@expand
def send(
    agent: AgentUid,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message, or - to read it from stdin.")],
    server: AdminOptions,
    conversation: Annotated[str | None, option("conversation", "A conversation apart from your usual one.")] = None,
    timeout_s: Annotated[
        float | None, option("timeout-s", "Wait this long; by default, while a daemon is online.", min=0)
    ] = None,
    no_wait: Annotated[bool, option("no-wait", "Return once the message is stored.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send a message to an agent and print its reply."""
    # A server's UTC says nothing about where its user is, so the workspace's zone applies instead.
    own_zone = machine_zone() if machine_zone() != "UTC" else None
    message = named(text=text_or_stdin(text), conversation=conversation, timezone=own_zone)
    if not message["text"].strip():
        raise BadRequest("The message is empty")
    path = v1("agents", agent, "messages")
    if no_wait:
        outcome = server.request("POST", path, message)
        print_json(outcome) if as_json else say(outcome.get("turn_uuid") or outcome["status"])
        return

    async def converse(client: "Client") -> None:
        before = await OUTBOX.fetch(client, 1)
        outcome = await client.request("POST", path, json=message)
        if not outcome.get("turn_uuid"):
            notices = await _notices_since(client, before[0]["uuid"] if before else "")
            _report_without_turn(outcome, notices, as_json)
            return
        follower = _TurnFollower(outcome["turn_uuid"], timeout_s, quiet=as_json)
        turn = await follower.finish(server)
        if as_json:
            replies = [row["text"] for it in follower.finished.values() for row in it["outbox"] if _is_reply(row)]
            print_json({"reply": "\n".join(replies) or None, "turn": turn})
        _report_ending(turn)

    server.run(converse)


class _TurnFollower:
    """Follows a turn to its end, and then those that its delegations wake, printing what they say on the way."""

    def __init__(self, turn_uuid: str, timeout_s: float | None, *, quiet: bool) -> None:
        self.finished: dict[str, Row] = {}
        self._uuid = turn_uuid
        self._results_followed: set[str] = set()
        self._timeout_s = timeout_s
        self._quiet = quiet
        self._printed: set[object] = set()
        self._online_at = time.monotonic()
        self._draft: DraftView | None = None

    async def finish(self, server: AdminOptions) -> Row:
        import asyncio

        from wakeline.cli.event_stream import watch

        drafting = None
        if sys.stdout.isatty() and not self._quiet:
            from wakeline.cli.draft_view import DraftView

            self._draft = DraftView(self._uuid)
            drafting = asyncio.create_task(self._draft.follow(server))
        try:
            return await asyncio.wait_for(watch(server, self._poll, self._erase_draft), self._timeout_s)
        except TimeoutError:
            raise self._give_up(f"No reply within {self._timeout_s:g} s") from None
        finally:
            if drafting:
                drafting.cancel()
            self._erase_draft()

    async def _poll(self, client: "Client") -> Row | None:
        turn: Row = (await client.request("GET", v1("turns", self._uuid)))["turn"]
        if turn["merged_into"]:
            self._uuid = turn["merged_into"]
            return await self._poll(client)
        for row in turn["outbox"]:
            if row["operation"] == "card":
                self._print_once(row["uuid"], f"{row['text']}\nThe agent waits for an answer, in the console's chat.")
            elif row["text"] and not self._quiet:
                self._print_once(row["uuid"], row["text"], err=not _is_reply(row))
        if turn["status"] not in ("pending", "running"):
            self.finished[self._uuid] = turn
            return await self._follow_delegations(client, turn) if turn["status"] == "ended" else turn
        if turn["status"] == "pending":
            if turn["attempts"]:
                self._print_once(
                    turn["attempt"], f"The turn will be tried again. It was interrupted: {last_cause(turn)}"
                )
            await self._check_daemon(client, turn["agent_uid"])
        else:
            self._online_at = time.monotonic()
        if self._draft:
            self._draft.draw(self._uuid)
        return None

    async def _follow_delegations(self, client: "Client", turn: Row) -> Row | None:
        asked = [it for it in turn["delegations"] if it["asking_turn_uuid"] in self.finished]
        for result in filter(None, (it["result_turn_uuid"] for it in asked)):
            if result not in self._results_followed:
                self._results_followed.add(result)
                self._uuid = result
                return await self._poll(client)
        if any(it["status"] == "open" for it in asked):
            # The newest is the one that is at work; the others may only be waiting for it.
            newest = [it for it in turn["delegations"] if it["status"] == "open"][-1]
            await self._check_daemon(client, newest["agent_uid"])
            return None
        if stopped := next((it for it in asked if it["status"] == "stopped"), None):
            raise Conflict(f"The work that was handed to {stopped['agent_uid']} was stopped")
        return turn

    async def _check_daemon(self, client: "Client", uid: str) -> None:
        for agent in await AGENTS.fetch(client):
            if agent["uid"] == uid and agent["online"]:
                self._online_at = time.monotonic()
                if pause := agent.get("pause"):
                    self._print_once("paused", f"{uid} is paused, and the message waits: {one_line(pause['detail'])}")
        offline_s = time.monotonic() - self._online_at
        if offline_s > _MENTION_OFFLINE_S:
            self._print_once(
                "offline", f"No daemon is online for {uid}. The message waits for `wakeline daemon` or `up`."
            )
        if offline_s > _GIVE_UP_OFFLINE_S and self._timeout_s is None:
            raise self._give_up("No daemon came online")

    def _print_once(self, key: object, text: str, *, err: bool = True) -> None:
        if key not in self._printed:
            self._printed.add(key)
            self._erase_draft()
            say(text, err=err)

    def _erase_draft(self) -> None:
        if self._draft:
            self._draft.erase()

    def _give_up(self, why: str) -> Conflict:
        return Conflict(f"{why}. The message is kept; `wakeline turns show {self._uuid}` follows it")


def _is_reply(row: Row) -> bool:
    return row["purpose"] == "reply" and row["operation"] in ("post", "reply")


def _report_ending(turn: Row) -> None:
    if turn["status"] != "ended":
        raise Conflict(
            f"The turn is {turn['status']}: {last_cause(turn)}\n`wakeline turns retry {turn['uuid']}` runs it again"
        )
    if not turn["outbox"]:
        say("The agent finished without a reply.", err=True)


async def _notices_since(client: "Client", newest_before: str) -> list[str]:
    """The notices that the gateway has just queued, such as its answer to `!status`."""
    rows = await OUTBOX.fetch(client, 20)
    return [row["text"] for row in reversed(rows) if row["uuid"] > newest_before and row["purpose"] == "notice"]


def _report_without_turn(outcome: Row, notices: list[str], as_json: bool) -> None:
    reason = outcome.get("reason") or "`wakeline trace` says why"
    if outcome["status"] not in ("accepted", "recorded"):
        raise Conflict(f"The message woke nobody. It was {outcome['status']}: {reason}")
    if as_json:
        print_json({"reply": "\n".join(notices) or None, "turn": None})
    else:
        say("\n".join(notices) or reason, err=not notices)
