"""Posting a fact to a binding."""

from wakeline.errors import Conflict
from wakeline.i18n import msg
from wakeline.pipeline.inbound.facts import IncomingFact, read_fact
from wakeline.pipeline.inbound.filtering import run_filters
from wakeline.pipeline.inbound.ingress import submit
from wakeline.server.api.auth import require_admin
from wakeline.server.api.direct import Call, DirectRoute
from wakeline.wire.facts import Fact, Outcome


async def post_fact(call: Call[Outcome]) -> None:
    """Offers one fact to one binding. The answer is sent after the fact is stored durably."""
    caller, services = require_admin(await call.caller()), call.services
    binding, running = await services.adapters.binding(
        caller.workspace_id, call.path["agent_uid"], call.path["binding_name"]
    )
    if running.load_error:
        raise Conflict(msg("The binding is unavailable: {cause}", cause=running.load_error))
    fact = read_fact(await call.body())
    offer = IncomingFact(fact, binding.config_id, binding.id, await run_filters(fact, [binding]))
    await call.ok(await submit(services.store, caller.workspace_id, offer))


routes = [DirectRoute("POST", "/api/v1/agents/{agent_uid}/signals/{binding_name}", post_fact, Fact)]
