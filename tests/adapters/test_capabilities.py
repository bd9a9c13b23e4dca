from pathlib import Path
from typing import get_args

import pytest

from wakeline.adapters.api import Operation
from wakeline.adapters.api.adapter import Inbound
from wakeline.workspace.bindings.plugins import ADAPTERS, adapter_class, declared

DOCS = Path(__file__).parents[2] / "docs" / "reference" / "providers"
RECOVERIES = {"idempotency_key": "same key", "read_back": "read back", "label": "label"}


def documented():
    """Each cell of the capability table, by adapter and row."""
    section = (DOCS / "README.md").read_text().partition("## Capabilities")[2].partition("\n## ")[0]
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if "|" in line)
    return {name: {row[0]: row[column] for row in rows} for column, name in enumerate(head) if column}


def test_the_table_has_a_column_for_each_adapter_and_each_has_a_page():
    assert set(documented()) == set(declared(ADAPTERS)) == {page.stem for page in DOCS.glob("[a-z]*.md")} - {"presets"}


@pytest.mark.parametrize("name", sorted(declared(ADAPTERS)))
def test_the_table_says_what_the_adapter_declares(name):
    can = adapter_class(name).capabilities
    assert documented()[name] == {
        **{f"In: {kind}": "yes" * (kind in can.inbound) for kind in get_args(Inbound)},
        **{f"Out: {kind}": "yes" * (kind in can.outbound) for kind in get_args(Operation)},
        "Drafts": "yes" * can.drafts,
        **{f"Reads back: {kind}": "yes" * (kind in can.reads) for kind in ("thread", "entry")},
        "Size of a message": f"{can.text_limit:,}",
        "A send in doubt": RECOVERIES[can.recovery],
    }


@pytest.mark.parametrize("name", sorted(set(declared(ADAPTERS)) - {"web"}))
def test_a_page_names_every_field_of_its_config(name):
    page = (DOCS / f"{name}.md").read_text()
    fields = set(adapter_class(name).config_model.model_fields) - {"api_url"}
    assert [field for field in fields if f"`{field}`" not in page] == []
