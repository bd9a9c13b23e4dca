"""Bindings: their accounts, rules, filters, standing orders and senders."""

import secrets
from typing import Any, get_args

from wakeline.errors import BadRequest, Conflict, NotFound
from wakeline.pipeline.inbound import senders
from wakeline.pipeline.inbound.binding_removal import delete_binding
from wakeline.pipeline.inbound.chat import WEB
from wakeline.pipeline.inbound.pairing import start_pairing
from wakeline.pipeline.providers.checks import check_account
from wakeline.server.console.config_forms import config_fields, read_config
from wakeline.server.console.rendering import View, url
from wakeline.server.console.sections import Redirect, Saved, Secret, Section, Visit
from wakeline.server.console.views.filter_trials import recent_facts, sample_fact, try_filter
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.configs import resume_account
from wakeline.workspace.bindings.plugins import ADAPTERS, adapter_class, declared, find_provider, presets
from wakeline.workspace.bindings.routing import Binding, Routing, routing_of
from wakeline.workspace.bindings.rules import BindingChange, NewFilters, Rules
from wakeline.workspace.bindings.updates import patch_binding, put_binding
from wakeline.workspace.identity.agents import agents_of, get_agent
from wakeline.workspace.identity.names import fold

section = Section(admins_only=True)

POLICIES = {
    name: get_args(Rules.model_fields[name].annotation)
    for name in ("sender_policy", "group_message_policy", "session_scope", "pace")
}
_JUDGEMENTS: dict[str, senders.SenderStatus | None] = {"approve": "approved", "block": "blocked", "forget": None}


@section.page("/bindings")
def all_bindings(reader: Reader, visit: Visit) -> View:
    return View("bindings/list", page=visit.bindings.page(reader, visit.workspace_id, None, visit.paging))


@section.page("/bindings/new")
def choose_adapter(_reader: Reader, _visit: Visit) -> View:
    return View("bindings/adapters", adapters=[name for name in (*declared(ADAPTERS), *presets()) if name != WEB])


@section.page("/bindings/new/{provider}")
def new_binding(reader: Reader, visit: Visit, provider: str) -> View:
    adapter_id, preset = find_provider(provider)
    adapter, agents = adapter_class(adapter_id), reader.all(agents_of(visit.workspace_id))
    ways = {str(number): way for number, way in enumerate([preset] if preset else adapter.ways)}
    way = ways.get(visit.fields["way"], ways["0"])
    agent = next((it for it in agents if it.uid == visit.fields["agent"]), agents[0] if agents else None)
    sharing = (it for it in Routing(reader, visit.workspace_id).by_id.values() if it.adapter == adapter_id)
    return View(
        "bindings/new",
        adapter_id=provider,
        agent=agent,
        agents={it.uid: it.name for it in agents},
        guide=agent and (way.guide or adapter.setup_guide(agent.name)),
        ways=ways,
        way=way,
        # Generated secrets are hex, which is also valid for the schemes that require base64.
        generated={name: prefix + secrets.token_hex(24) for name, prefix in way.generates.items()},
        fields=config_fields(adapter_id),
        accounts={it.config_id: f"{it.agent_uid}/{it.name}" for it in sharing if not preset},
    )


@section.page("/bindings/{uuid}")
def one_binding(reader: Reader, visit: Visit, uuid: str) -> View:
    shown, routing = visit.bindings.one(reader, visit.workspace_id, uuid), Routing(reader, visit.workspace_id)
    binding = routing.by_id[uuid]
    loads = binding.capabilities is not None
    carriers = [it.name for it in routing.by_id.values() if it.agent_id == binding.agent_id and it.can("post")]
    # A deleted delivery target stays in the list; otherwise saving any other rule would clear it.
    if binding.rules.deliver_to:
        carriers.append(binding.rules.deliver_to.binding)
    return View(
        "bindings/one",
        binding=shown,
        policies=POLICIES,
        fields=config_fields(binding.adapter) if loads else [],
        pairs=loads and adapter_class(binding.adapter).pairs_owner,
        carriers={name: name for name in carriers},
        shared_with=[it for it in routing.by_config[binding.config_id] if it is not binding],
    )


@section.form("/bindings/new/{provider}")
def create(tx: Tx, visit: Visit, provider: str) -> Redirect:
    fields = visit.fields
    if routing_of(tx).of_agent(get_agent(tx, tx.workspace_id, fields["agent"]).id, fold(fields["name"])):
        raise Conflict("The agent has a binding of that name already")
    if fields["config_ref"]:
        change = BindingChange(config_ref=fields["config_ref"])
    else:
        config = read_config(find_provider(provider)[0], fields)
        change = BindingChange(config={name: value for name, value in config.items() if value is not None})
    return Redirect(
        url("bindings", put_binding(tx, visit.app.vault, fields["agent"], provider, fields["name"], change))
    )


@section.form("/bindings/{uuid}/rules")
def save_rules(tx: Tx, visit: Visit, uuid: str) -> Saved:
    fields = visit.fields
    target = {"binding": fields["deliver_binding"], "channel_id": fields["deliver_channel"]}
    return _patch(
        tx,
        visit,
        uuid,
        **fields.filled(*POLICIES, "max_age"),
        settle_ms=fields["settle_ms"].strip() or None,
        timezone=fields["timezone"],
        deliver_to=target if target["binding"] else None,
        approvers=fields.lines("approvers"),
        directories=dict(map(_place_and_directory, fields.lines("directories"))),
        board_access="board_access" in fields,
        streaming="streaming" in fields,
    )


@section.form("/bindings/{uuid}/enabled")
def switch(tx: Tx, visit: Visit, uuid: str) -> None:
    _patch(tx, visit, uuid, enabled=visit.fields["enabled"])


@section.form("/bindings/{uuid}/resume")
def resume(tx: Tx, _visit: Visit, uuid: str) -> None:
    resume_account(tx, _find(routing_of(tx), uuid).config_id)


@section.form("/bindings/{uuid}/dismiss")
def dismiss_filter_error(tx: Tx, visit: Visit, uuid: str) -> None:
    """Any save clears the error."""
    _patch(tx, visit, uuid)


@section.form("/bindings/{uuid}/account")
def save_account(tx: Tx, visit: Visit, uuid: str) -> Saved:
    return _patch(tx, visit, uuid, config=read_config(_find(routing_of(tx), uuid).adapter, visit.fields))


@section.form("/bindings/{uuid}/filter")
async def save_filter(visit: Visit, uuid: str) -> Saved:
    change = BindingChange.model_validate({"filters": {"cel": visit.fields["cel"]}})
    return await visit.app.store.write(visit.workspace_id, _patch, visit, uuid, filters=change.filters)


@section.form("/bindings/{uuid}/filter/trial")
async def test_filter(visit: Visit, uuid: str) -> View:
    binding, source = await _read(visit, uuid), NewFilters(cel=visit.fields["cel"]).cel
    facts = await visit.app.store.read(recent_facts, binding)
    if sample := visit.fields["sample"]:
        _, running = await visit.app.adapters.binding(visit.workspace_id, binding.agent_uid, binding.name)
        facts.insert(0, await sample_fact(running, sample))
    return View("bindings/trials", trials=await try_filter(binding, source, facts))


@section.form("/bindings/{uuid}/orders")
def save_standing_order(tx: Tx, visit: Visit, uuid: str) -> Saved:
    """Saves a channel's standing order. Empty text removes it."""
    orders = _find(routing_of(tx), uuid).rules.standing_orders | {visit.fields["channel"].strip(): visit.fields["text"]}
    return _patch(tx, visit, uuid, standing_orders={channel: text for channel, text in orders.items() if text.strip()})


@section.form("/bindings/{uuid}/check")
async def check(visit: Visit, uuid: str) -> View:
    binding = await _read(visit, uuid)
    _, running = await visit.app.adapters.binding(visit.workspace_id, binding.agent_uid, binding.name)
    return View("bindings/check", check=await check_account(running, visit.app.public_url))


@section.form("/bindings/{uuid}/pairing")
def pair(tx: Tx, _visit: Visit, uuid: str) -> Secret:
    binding = _find(routing_of(tx), uuid)
    return Secret("pairing", start_pairing(tx, binding.agent_uid, binding.name))


@section.form("/bindings/{uuid}/delete")
async def delete(visit: Visit, uuid: str) -> Redirect:
    binding = await _read(visit, uuid)
    await delete_binding(visit.app.store, visit.workspace_id, binding.agent_uid, binding.name)
    return Redirect("/bindings")


@section.page("/senders")
def all_senders(reader: Reader, visit: Visit) -> View:
    statuses = get_args(senders.SenderStatus)
    status: senders.SenderStatus = visit.fields.choice("status", statuses) or "held"
    page = senders.list_senders(reader, visit.workspace_id, status, visit.paging)
    return View("bindings/senders", page=page, statuses=statuses, status=status)


@section.form("/senders/{uuid}/{judgement}")
def judge(tx: Tx, _visit: Visit, uuid: str, judgement: str) -> None:
    if judgement not in _JUDGEMENTS:
        raise BadRequest("A sender can be approved, blocked or forgotten")
    senders.set_sender_status_by_id(tx, uuid, _JUDGEMENTS[judgement])


def _place_and_directory(line: str) -> tuple[str, str]:
    place, _, directory = (part.strip() for part in line.rpartition("="))
    if not (place and directory):
        raise BadRequest("`directories`: write each line as in `acme/app = app`")
    return place, directory


def _find(routing: Routing, uuid: str) -> Binding:
    if uuid not in routing.by_id:
        raise NotFound("Binding not found")
    return routing.by_id[uuid]


async def _read(visit: Visit, uuid: str) -> Binding:
    return _find(await visit.app.store.read(Routing, visit.workspace_id), uuid)


def _patch(tx: Tx, /, visit: Visit, uuid: str, **changes: Any) -> Saved:
    binding = _find(routing_of(tx), uuid)
    patch_binding(tx, visit.app.vault, binding.agent_uid, binding.name, BindingChange.model_validate(changes))
    return Saved()
