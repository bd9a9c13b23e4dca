"""What the docs name in the code exists.

A page writes a file as `folder/file.py`, a definition as `folder/file.py::Class.method`, and a folder as `folder/`.
A path starts at the repository's root or at `src/wakeline`.
"""

import ast
import pkgutil
import re
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, ROOT, prose
from wakeline.workspace.bindings.rules import Rules

SOURCE = ROOT / "src" / "wakeline"
PATH = re.compile(
    r"`(\w[\w./@-]*/|\w[\w./-]*/[\w.@-]+\.(?:py|html|js|toml|po|md|sh|txt)|scripts/\w+)(?:::([\w.]+))?[` ]"
)
# A file that the reader is to create follows "Save this as", or has a placeholder in capitals for its name.
TO_BE_CREATED = re.compile(r"Save this as `.*?`|`[\w/]+/[A-Z]+\.(?!md)\w+`")
IMPORTABLE = re.compile(r"`(wakeline\.(?:adapters|agent|errors|testing|wire)[\w.]*\w)`")


def defines(file, dotted_name):
    node = ast.parse(file.read_text(encoding="utf-8"))
    for name in dotted_name.split("."):
        node = next((child for child in node.body if name in names_bound_by(child)), None)
        if node is None:
            return False
    return True


def names_bound_by(statement):
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
    return [getattr(target, "name", None) or getattr(target, "id", None) for target in targets]


def missing_from_code(text):
    def exists(path, name):
        found = next(filter(Path.exists, (SOURCE / path, ROOT / path)), None)
        return found and (not name or defines(found, name))

    named = PATH.findall(TO_BE_CREATED.sub("", text))
    return [f"{path}::{name}" if name else path for path, name in named if not exists(path, name)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_paths_and_definitions_exist(page):
    assert missing_from_code(prose(page)) == []
    for name in IMPORTABLE.findall(prose(page)):
        pkgutil.resolve_name(name)


def test_a_stale_name_is_noticed():
    stale = ["store/gone.py", "store/gone/", "store/writer.py::Gone", "store/writer.py::Writer.gone", "scripts/gone"]
    assert missing_from_code(" ".join(f"`{name}`" for name in [*stale, "store/writer.py::Writer.run"])) == stale


def test_the_layout_lists_every_package():
    layout = prose(ROOT / "docs/architecture.md").partition("## Layout")[2]
    packages = [*SOURCE.glob("*/__init__.py"), *SOURCE.glob("pipeline/*/__init__.py")]
    assert [it for it in packages if f"`{it.parent.relative_to(SOURCE)}/`" not in layout] == []


def test_the_table_of_rules_lists_every_rule():
    table = prose(ROOT / "docs/reference/bindings.md").partition("### Rules")[2].partition("\n#")[0]
    assert set(re.findall(r"(?m)^\| `(\w+)", table)) == set(Rules.model_fields)
