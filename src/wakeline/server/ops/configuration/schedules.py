"""Makes the admins' schedules what a configuration says. Those that agents made are never touched."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wakeline.common.clock import SECOND, to_wall
from wakeline.common.timezones import local_iso, require_zone
from wakeline.errors import BadRequest
from wakeline.pipeline.triggers import schedules
from wakeline.pipeline.triggers.schedule_changes import ScheduleChange, change_schedule
from wakeline.pipeline.triggers.timing import parse_timing, read_moment
from wakeline.pipeline.turns.local_time import binding_timezone
from wakeline.server.ops.configuration.changes import AppliedChange, change, differences, located
from wakeline.server.ops.configuration.document import Configuration, ScheduleDocument
from wakeline.server.ops.configuration.export import admin_schedules, describe_schedule, given
from wakeline.store.transaction import Tx
from wakeline.wire.turn import NewSchedule
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.names import fold
from wakeline.workspace.identity.vault import Vault


@dataclass
class Schedules:
    tx: Tx
    vault: Vault
    admin_id: str
    prune: bool

    def apply(self, wanted: Configuration) -> Iterator[AppliedChange]:
        stored = admin_schedules(self.tx, self.tx.workspace_id)
        for uid, agent_document in wanted.agents.items():
            agent = get_agent(self.tx, self.tx.workspace_id, uid)
            its_own = stored.get(agent.id, {})
            for name, document in agent_document.schedules.items():
                with located(path := f"agents.{uid}.schedules.{name}"):
                    before, new = its_own.get(name), self._describe(agent.id, document)
                    if new and (fields := differences(given(describe_schedule(before)) if before else {}, given(new))):
                        self._save(uid, name, before, new, {it["name"] for it in fields})
                        yield change("change" if before else "add", path, fields)
            for name in sorted(its_own.keys() - agent_document.schedules.keys()) if self.prune else ():
                schedules.cancel_schedule(self.tx, its_own[name].id)
                yield change("delete", f"agents.{uid}.schedules.{name}")

    def _describe(self, agent_id: str, document: ScheduleDocument) -> dict[str, Any] | None:
        """The schedule as it would be stored. None for one whose only time has passed."""
        if sum(when is not None for when in (document.at, document.every_s, document.cron)) != 1:
            raise BadRequest("Give exactly one of `at`, `every_s` and `cron`")
        carrier = document.deliver_to and routing_of(self.tx).of_agent(agent_id, document.deliver_to.binding)
        default_zone = binding_timezone(self.tx, carrier.id if carrier else None)
        zone = require_zone(document.timezone) if document.timezone else default_zone
        if document.at is not None and read_moment(document.at, zone) <= to_wall(self.tx.now):
            return None
        when = NewSchedule(**document.model_dump(include={"prompt", "at", "every_s", "cron"}))
        timing = parse_timing(when, self.tx.now, zone)
        return document.model_dump() | {
            "at": local_iso(timing.wall_slot, zone) if document.at and timing.wall_slot else None,
            "every_s": timing.every_ms and timing.every_ms / SECOND,
            "cron": timing.cron,
            "timezone": zone,
            "check": fold(document.check or "") or None,
        }

    def _save(
        self, uid: str, name: str, before: schedules.Schedule | None, new: dict[str, Any], differing: set[str]
    ) -> None:
        fields = {field: value for field, value in new.items() if field != "paused"}
        if before:
            schedule_id = change_schedule(self.tx, self.vault, before.id, ScheduleChange(**fields))["uuid"]
        else:
            wanted = schedules.AdminSchedule(agent_uid=uid, **fields)
            schedule_id = schedules.create_admin_schedule(self.tx, self.vault, wanted, self.admin_id)["uuid"]
            self.tx.update(schedules.Schedule.table, [{"id": schedule_id, "name": name}])
        if "paused" in differing:
            (schedules.pause_schedule if new["paused"] else schedules.resume_schedule)(self.tx, schedule_id)
