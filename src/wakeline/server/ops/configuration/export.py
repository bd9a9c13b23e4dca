"""Reads a workspace's configuration out, without its secrets and without what is at its default."""

from collections.abc import Mapping
from typing import Any

from wakeline.common.clock import SECOND, to_wall
from wakeline.common.timezones import local_iso
from wakeline.pipeline.inbound.chat import WEB, WEB_RULES
from wakeline.pipeline.triggers.records import LIVE
from wakeline.pipeline.triggers.schedules import Schedule
from wakeline.store.schema.identity import agents
from wakeline.store.schema.triggers import schedules
from wakeline.store.statements import select_as
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings import configs
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.identity.agents import agents_of
from wakeline.workspace.identity.vault import Vault


def export_configuration(reader: Reader, workspace_id: str, vault: Vault) -> dict[str, Any]:
    routing, scheduled = Routing(reader, workspace_id), admin_schedules(reader, workspace_id)
    exported = {}
    for agent in reader.all(agents_of(workspace_id).order_by(agents.c.uid)):
        its_own = [it for it in routing.by_id.values() if it.agent_id == agent.id]
        bindings = {it.name: _binding(reader, vault, routing, it) for it in sorted(its_own, key=lambda it: it.name)}
        its_schedules = {name: given(describe_schedule(it)) for name, it in scheduled.get(agent.id, {}).items()}
        targets = {it.get("deliver_to", {}).get("binding") for it in (*bindings.values(), *its_schedules.values())}
        if WEB not in targets and any(map(_is_plain_web_chat, its_own)):
            del bindings[WEB]
        fields = {"name": agent.name, "budget": agent.budget, "bindings": bindings, "schedules": its_schedules}
        exported[agent.uid] = given({"may_delegate_to": agent.may_delegate_to, **fields})
    return {"agents": exported}


def admin_schedules(reader: Reader, workspace_id: str) -> dict[str, dict[str, Schedule]]:
    """The admins' schedules that have not ended, by agent id and name. One without a name is given its id's end."""
    theirs = (schedules.c.workspace_id == workspace_id) & (schedules.c.created_by == "user")
    query = select_as(Schedule, schedules).where(theirs, schedules.c.status.in_(LIVE)).order_by(schedules.c.id)
    found: dict[str, dict[str, Schedule]] = {}
    for schedule in (Schedule(*row) for row in reader.all(query)):
        found.setdefault(schedule.agent_id, {})[schedule.name or f"schedule-{schedule.id[-12:]}"] = schedule
    return found


def describe_schedule(schedule: Schedule) -> dict[str, Any]:
    at = None if schedule.recurs else local_iso(schedule.wall_slot or to_wall(schedule.slot), schedule.timezone)
    return {
        "prompt": schedule.prompt.strip(),
        "at": at,
        "every_s": schedule.every_ms and schedule.every_ms / SECOND,
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "check": schedule.check_name,
        "deliver_to": schedule.place["deliver_to"],
        "paused": schedule.status == "paused",
    }


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def reference_to(binding: Binding) -> str:
    return f"{binding.agent_uid}/{binding.name}"


def _is_plain_web_chat(binding: Binding) -> bool:
    """The console makes this binding when it is first needed, so it is exported only if something delivers there."""
    return binding.adapter == binding.name == WEB and binding.rules.model_dump(exclude_defaults=True) == WEB_RULES


def _binding(reader: Reader, vault: Vault, routing: Routing, binding: Binding) -> dict[str, Any]:
    fields = {"adapter": binding.adapter, **binding.rules.model_dump(exclude_defaults=True, exclude_none=True)}
    stored = configs.get_config(reader, binding.workspace_id, binding.config_id)
    owner = min(routing.by_config[binding.config_id], key=lambda it: (it.id != stored.made_by, it.id))
    if owner.id != binding.id:
        return fields | {"same_account_as": reference_to(owner)}
    values = configs.stored_values(vault, stored)
    shown = configs.public_values(configs.parse_config(binding.adapter, values))
    named = [name for name, value in values.items() if value is not None]
    secrets = [name for name in named if configs.holds_secret(name, values[name], shown)]
    return fields | given(
        {"config": {name: shown[name] for name in named if name not in secrets}, "kept_secrets": secrets}
    )
