"""The pytest plugin of `scripts/test --fast`. It keeps the tests that run in one process, on SQLite.

A test that starts a server is kept only under tests/pipeline, because the others would take too long.
"""

import re
from pathlib import Path

TESTS = Path(__file__).parents[1]
WHOLE_SYSTEM_FOLDERS = {TESTS / name for name in ("agent/daemon", "cli", "e2e", "faults", "released")}
STARTS_PROGRAMS = re.compile(r"subprocess|tests\.support\.(homeserver|mail_server|needs|processes|speech|terminal)")
PROGRAM_FIXTURES = {"new_browser", "postgres", "redis", "spawn"}


def pytest_ignore_collect(collection_path):
    starts_programs = collection_path.match("test_*.py") and STARTS_PROGRAMS.search(collection_path.read_text("utf-8"))
    # None, unlike False, lets pytest's own rules decide.
    return True if starts_programs or collection_path in WHOLE_SYSTEM_FOLDERS else None


def is_fast(item):
    on_postgres = hasattr(item, "callspec") and item.callspec.params.get("engine") == "postgres"
    if on_postgres or PROGRAM_FIXTURES.intersection(item.fixturenames):
        return False
    return "server" not in item.fixturenames or item.path.is_relative_to(TESTS / "pipeline")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_fast(item)])
    items[:] = filter(is_fast, items)
