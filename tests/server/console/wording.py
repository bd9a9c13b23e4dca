"""Finds the English that the console can show."""

import ast
from pathlib import Path
from typing import get_args

from jinja2 import Environment, nodes

import wakeline
from wakeline.adapters.api import Operation
from wakeline.pipeline.inbound.senders import SenderStatus
from wakeline.pipeline.outbox.cards import CardStatus
from wakeline.pipeline.outbox.records import OutboxStatus
from wakeline.server.console.config_forms import config_fields
from wakeline.server.console.languages import label
from wakeline.server.console.markup import guide
from wakeline.server.console.pages.bindings import POLICIES
from wakeline.server.console.rendering import THEMES, UNITS
from wakeline.wire.facts import ChannelKind, Fact, Status
from wakeline.workspace.bindings.plugins import ADAPTERS, adapter_class, declared
from wakeline.workspace.board.rules import STATUSES
from wakeline.workspace.identity.users import Role
from wakeline.workspace.notifications.kinds import ACTIONS
from wakeline.workspace.sessions.records import TurnStatus

SOURCE = Path(wakeline.__file__).parent
_LITERALS = (Operation, Role, CardStatus, OutboxStatus, TurnStatus, SenderStatus, ChannelKind, Status)
# Words that no type lists.
_WORDS = """online offline enabled disabled unavailable degraded connected passes refused request description content
    active paused spent one_shot standing reply notice progress"""


def texts():
    """What templates ask for with `_`, and every fixed word."""
    found = set(UNITS.values())
    for path in (SOURCE / "server" / "console").rglob("*.html"):
        for call in Environment().parse(path.read_text()).find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and call.node.name == "_":
                found.add(call.args[0].as_const())
    words = [word for literal in (*_LITERALS, Fact.__annotations__["kind"]) for word in get_args(literal)]
    words += [word for group in (*STATUSES.values(), *POLICIES.values(), ACTIONS, THEMES) for word in group if word]
    return found | {
        label("en", word) for word in (*words, *_WORDS.split(), *STATUSES, *(f"{kind}s" for kind in STATUSES))
    }


def adapter_messages():
    found = []

    def note(paragraph):
        found.append(paragraph)
        return paragraph

    for name in declared(ADAPTERS):
        adapter = adapter_class(name)
        found.extend([field.description for field in config_fields(name)])
        found.extend([way.label for way in adapter.ways if len(adapter.ways) > 1])
        guide(note, adapter.setup_guide("Agent"))
    return found


def sentences_in(*patterns):
    """The sentences in these source files, with `…` in each gap."""
    found = set()

    def visit(node):
        if isinstance(node, ast.JoinedStr):
            found.add("".join(part.value if isinstance(part, ast.Constant) else "…" for part in node.values))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.add(node.value)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            for child in ast.iter_child_nodes(node):
                visit(child)

    for path in (path for pattern in patterns for path in SOURCE.glob(pattern)):
        visit(ast.parse(path.read_text()))
    return {text for text in found if " " in text and (text[0].isupper() or text[0] == "`")}
