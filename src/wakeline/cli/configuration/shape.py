"""What only the file has, beyond the document that the gateway takes: references to secrets, and daemons."""

import dataclasses
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from wakeline.cli.runner_options import RunnerOptions
from wakeline.server.ops.configuration.document import Configuration
from wakeline.workspace.bindings.plugins import describe_adapters, presets

_REFERENCE = {
    "description": "Where the value is read from: an environment variable, or a file beside this one",
    "type": "object",
    "properties": {"env": {"type": "string"}, "file": {"type": "string"}},
    "minProperties": 1,
    "maxProperties": 1,
    "additionalProperties": False,
}


def daemon_model() -> type[BaseModel]:
    """The options of `wakeline daemon`, under the names of their variables."""
    hints = get_type_hints(RunnerOptions, include_extras=True)
    fields: dict[str, Any] = {}
    for field in dataclasses.fields(RunnerOptions):
        kind, option = get_args(hints[field.name])
        fields[field.name] = kind, Field(field.default, description=option.help)
    return create_model("Daemon", __config__=ConfigDict(extra="forbid", hide_input_in_errors=True), **fields)


def json_schema() -> dict[str, Any]:
    """It has the config fields of every installed adapter."""
    schema = Configuration.model_json_schema()
    definitions = schema["$defs"]
    definitions["Reference"] = _REFERENCE
    definitions["AgentDocument"]["properties"]["daemon"] = daemon_model().model_json_schema()
    binding, adapters = definitions["BindingDocument"], describe_adapters()
    del binding["properties"]["kept_secrets"]
    binding["properties"]["adapter"]["examples"] = [*(it["adapter_id"] for it in adapters), *presets()]
    binding["allOf"] = []
    for adapter in adapters:
        config, adapter_id = adapter["config_schema"], adapter["adapter_id"]
        definitions.update(config.get("$defs", {}))
        fields = {
            name: {"description": field.get("description", name), "anyOf": [field, {"$ref": "#/$defs/Reference"}]}
            for name, field in config.get("properties", {}).items()
        }
        names = [adapter_id, *(presets() if adapter_id == "webhook" else ())]
        binding["allOf"].append(
            {
                "if": {"properties": {"adapter": {"enum": names}}, "required": ["adapter"]},
                "then": {"properties": {"config": {"properties": fields, "additionalProperties": False}}},
            }
        )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "Wakeline's configuration"}
