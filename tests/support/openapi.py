"""Checks the API's real answers against its OpenAPI document."""

import copy
import json
import re
from functools import cache

import jsonschema_rs

from wakeline.server import registry

JSON = "application/json"


class Document:
    def __init__(self, document):
        self._components = {"schemas": _closed(copy.deepcopy(document["components"]["schemas"]))}
        self._validators = {}
        # A literal segment wins over a parameter, as in `/api/notifications/preferences`.
        paths = sorted(document["paths"].items(), key=lambda it: it[0].count("{"))
        self._operations = [
            (method.upper(), re.compile(re.sub(r"\{\w+\}", "[^/]+", path)), operation)
            for path, operations in paths
            for method, operation in operations.items()
        ]

    def check_answer(self, method, path, status, content_type, body):
        """Fails if the document has the operation and does not allow this answer."""
        operation = self._find(method, path)
        if operation is None:
            return
        name, media_type = operation["operationId"], (content_type or "").partition(";")[0]
        declared = operation["responses"].get(str(status)) or operation["responses"].get(f"{status // 100}XX")
        assert declared, f"{name} does not declare the status {status}"
        content = declared.get("content", {})
        if media_type == JSON and body:
            assert JSON in content, f"{name} does not declare a JSON answer for {status}"
            self._validate(name, content[JSON]["schema"], json.loads(body))
        elif body and status < 400:
            # Failures are left out, because the HTTP server or a proxy may refuse a request in plain text.
            assert media_type in content, f"{name} does not declare {media_type} for {status}"

    def check_event(self, path, data):
        if operation := self._find("GET", path):
            schema = operation["responses"]["200"]["content"]["text/event-stream"]["schema"]
            self._validate(operation["operationId"], schema, data)

    def _find(self, method, path):
        return next((it for verb, pattern, it in self._operations if verb == method and pattern.fullmatch(path)), None)

    def _validate(self, name, schema, value):
        if id(schema) not in self._validators:
            whole = _closed(copy.deepcopy(schema)) | {"components": self._components}
            self._validators[id(schema)] = jsonschema_rs.Draft202012Validator(whole)
        problems = [f"{it.instance_path}: {it.message[:500]}" for it in self._validators[id(schema)].iter_errors(value)]
        assert not problems, f"The answer of {name} differs from the OpenAPI document: {problems[:3]}"


def _closed(schema):
    """Forbids undeclared fields. The published document allows them, so that a later release can add fields."""
    if isinstance(schema, dict):
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
        _closed(list(schema.values()))
    elif isinstance(schema, list):
        for item in schema:
            _closed(item)
    return schema


@cache
def document():
    """Built in this process, so that checking sends no request. It lacks MCP and `/metrics`, which need a server."""
    return Document(registry.load_framework(None, registry.DIRECT_ROUTES).openapi())
