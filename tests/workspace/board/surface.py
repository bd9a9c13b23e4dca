"""The whole API as its own documents describe it, and a workspace with something behind every route."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from sqlalchemy import select

from tests.workspace.board.support import party
from wakeline.store.schema import metadata
from wakeline.workspace.board import projects, proposals
from wakeline.workspace.board.inputs import NewProject
from wakeline.workspace.identity.agents import add_agent
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.credentials import issue
from wakeline.workspace.identity.users import add_user

SECRET = "classified"
"""In every name and text of a furnished workspace."""
PUBLIC = ("/healthz", "/readyz", "/api/openapi.json", "/webhooks/")


@dataclass
class Operation:
    method: str
    path: str
    spec: dict
    document: dict

    def __str__(self):
        return f"{self.method} {self.path}"

    def request(self, reference):
        """A path, a query and a body that are valid in form, with `reference` wherever something is named."""
        path, query = self.path, {}
        for parameter in self.spec.get("parameters", ()):
            name = parameter["name"]
            if parameter["in"] == "path":
                path = path.replace(f"{{{name}}}", NAMES.get(name, reference))
            elif parameter["in"] == "query" and (parameter.get("required") or is_reference(name)):
                query[name] = example(parameter.get("schema", {}), self.document, name, reference)
        schema = self.spec.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
        return path, query, None if schema is None else example(schema, self.document, "", reference)


# `web` is the one adapter that calls no other address, whatever its config.
NAMES = {"adapter_id": "web", "agent_uid": f"{SECRET}-agent", "binding_name": f"{SECRET}-chat", "index": "0"}
_EXAMPLES = {"targetType": "task", "in_s": 3600, "wait": False}


def operations(document):
    return [
        Operation(method.upper(), path, spec, document)
        for path, methods in document["paths"].items()
        for method, spec in methods.items()
    ]


def is_reference(name):
    return name.lower().endswith(("uuid", "uuids", "id")) or name in ("agent", "before", "cursor")


def example(schema, root, name, reference):
    """The least that `schema` admits."""
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return example(target, root, name, reference)
    if name in _EXAMPLES:
        return _EXAMPLES[name]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return example(next(it for it in choices if it.get("type") != "null"), root, name, reference)
    if "const" in schema or "enum" in schema:
        return schema.get("const") or schema["enum"][0]
    match schema.get("type"):
        case "object":
            required = {*schema.get("required", ()), *_EXAMPLES}
            fields = schema.get("properties", {}).items()
            return {
                key: example(it, root, key, reference) for key, it in fields if key in required or "uuid" in key.lower()
            }
        case "array":
            return [example(schema.get("items", {}), root, name, reference)]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
    return reference if is_reference(name) else "example"


def rows_of(reader, workspace_id):
    """Every row that names the workspace, by table."""
    tables = (table for table in metadata.tables.values() if "workspace_id" in table.c)
    return {
        table.name: reader.all(select(table).where(table.c.workspace_id == workspace_id).order_by(*table.primary_key))
        for table in tables
    }


def references(rows):
    """The newest id of each table, and of each kind where a table has kinds."""
    newest = {(table, row._mapping.get("kind")): row._mapping.get("id") for table in rows for row in rows[table]}
    return sorted({found for found in newest.values() if isinstance(found, str)})


@asynccontextmanager
async def furnished(office):
    """Fills the workspace and gives its tokens: an admin's, an agent's, and that of a running turn."""

    def add_parties(tx):
        agent, key = add_agent(tx, NAMES["agent_uid"])
        issue(tx, "key", "user", add_user(tx, SECRET, "member").id, SECRET)
        return Caller(workspace_id=tx.workspace_id, type="agent", id=agent.id, name=agent.name), key

    agent, key = await office.store.write(office.workspace_id, add_parties)
    admin, owner = office.api(office.admin), f"/api/v1/agents/{NAMES['agent_uid']}"
    office.project = (await office.do(projects.create_project, office.admin, NewProject(name=SECRET))).uuid
    task = await office.new(office.admin, title=SECRET, assignee=party(agent))
    await office.comment(office.admin, task, SECRET)
    for kind in ("idea", "document", "proposal"):
        made = await office.new(agent, kind, title=SECRET)
    await office.do(proposals.submit_proposal, agent, made.uuid)
    await admin.data("PUT", f"{owner}/signal-bindings/web/{NAMES['binding_name']}", {"config": {}})
    async with office.turn_of(key) as token:
        for trusted in (False, True):
            author = {"id": f"{SECRET}-{trusted}", "name": SECRET, "trusted": trusted}
            # A person would be told after some seconds that the agent is busy, which changes the workspace.
            author["bot"] = trusted
            fact = {
                "kind": "entry",
                "source_event_id": author["id"],
                "channel": {"id": SECRET, "kind": "im_dm", "reply_mode": "channel"},
                "entry": {"id": author["id"], "text": SECRET, "author": author},
            }
            await admin.data("POST", f"{owner}/signals/{NAMES['binding_name']}", fact)
        # Whatever else a turn can create, such as callbacks and schedules.
        for operation in operations((await admin.request("GET", "/api/openapi.json")).json()):
            if operation.method == "POST" and operation.path.startswith("/api/v1/turn/") and "{" not in operation.path:
                path, query, body = operation.request(task.uuid)
                await office.api(token).request("POST", path, body, params=query)
        yield [office.keys[office.admin.id], key, token]
