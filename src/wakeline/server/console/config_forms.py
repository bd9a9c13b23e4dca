"""Builds a form's fields from an adapter's config schema, and reads the submitted form back into a config."""

from dataclasses import dataclass
from typing import Any, Literal

from wakeline.errors import BadRequest
from wakeline.i18n import msg
from wakeline.server.console.sections import Fields
from wakeline.wire import json
from wakeline.workspace.bindings.plugins import adapter_class

Control = Literal["text", "secret", "secret_lines", "choice", "flag", "lines", "json"]


@dataclass(frozen=True)
class ConfigField:
    name: str
    control: Control
    required: bool
    description: str
    default: Any
    choices: dict[str, Any]

    @property
    def input_name(self) -> str:
        return f"config.{self.name}"

    @property
    def options(self) -> dict[str, str]:
        """The options of a select. A field without a default also gets an empty option."""
        return {text: text for text in ([""] if self.default is None else []) + list(self.choices)}

    def text(self, value: Any) -> str:
        """Formats a config value for this field's input."""
        if value is None:
            return ""
        if self.control == "json":
            return json.encode(value).decode()
        return "\n".join(map(str, value)) if self.control == "lines" else str(value)

    def read(self, form: Fields) -> Any:
        """Parses this field's submitted value. Returns None if the adapter's default applies."""
        typed = form[self.input_name].strip()
        value: Any = typed
        if self.control == "flag":
            value = bool(typed)
        elif not typed:
            return None
        elif self.control == "choice":
            value = self.choices.get(typed, typed)
        elif self.control == "lines":
            value = [item for line in form.lines(self.input_name) for item in self._items(line)]
        elif self.control == "json":
            try:
                value = json.parse(typed.encode())
            except BadRequest:
                raise BadRequest(msg("`{input_name}` must be JSON", input_name=self.input_name)) from None
        return None if value == self.default else value

    @staticmethod
    def _items(line: str) -> list[str]:
        return [item.strip() for item in line.split(",") if item.strip()]


def config_fields(adapter_id: str) -> list[ConfigField]:
    schema = adapter_class(adapter_id).config_model.model_json_schema()
    return [_field(schema, name) for name in schema["properties"]]


def read_config(adapter_id: str, form: Fields) -> dict[str, Any]:
    """Reads the form as a PATCH body: None removes a field, and a secret left empty is omitted, so it is kept."""
    values = {}
    for field in config_fields(adapter_id):
        value = field.read(form)
        if value is not None or not field.control.startswith("secret") or f"remove.{field.name}" in form:
            values[field.name] = value
    return values


def _field(schema: dict[str, Any], name: str) -> ConfigField:
    spec = schema["properties"][name]
    spec = next((kind for kind in spec.get("anyOf", ()) if kind.get("type") != "null"), {}) | spec
    spec = schema.get("$defs", {}).get(spec.get("$ref", "").rpartition("/")[2], {}) | spec
    choices = {str(choice): choice for choice in spec.get("enum", ())}
    required = name in schema.get("required", ())
    return ConfigField(name, _control(spec), required, spec.get("description", ""), spec.get("default"), choices)


def _control(spec: dict[str, Any]) -> Control:
    if spec.get("writeOnly"):
        return "secret_lines" if "contentMediaType" in spec else "secret"
    if "enum" in spec:
        return "choice"
    if spec.get("type") == "array":
        return "lines" if spec.get("items", {}).get("type") in ("string", "integer", "number") else "json"
    controls: dict[str, Control] = {"boolean": "flag", "object": "json"}
    return controls.get(spec.get("type", ""), "text")
