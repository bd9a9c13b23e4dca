import re
from pathlib import Path

import pytest
from typer.main import get_command

from wakeline.cli.main import build_app
from wakeline.common.settings import Settings, load_settings
from wakeline.errors import BadRequest

ROOT = Path(__file__).parents[3]
DEFAULTS = dict(
    re.findall(r"^\| `(WAKELINE_\w+)` \|(.*?)\|", (ROOT / "docs/reference/settings.md").read_text(), re.MULTILINE)
)


def variables(*files):
    return {name for file in files for name in re.findall(r"WAKELINE_[A-Z_]*[A-Z]\b", file.read_text())}


def test_the_page_lists_every_setting_and_no_other():
    fields = {f"WAKELINE_{name.upper()}" for name in Settings.model_fields}
    commands = get_command(build_app()).commands
    options = {option.envvar for name in ("serve", "daemon") for option in commands[name].params} - {None}
    read_by_name = variables(*ROOT.glob("src/wakeline/**/*.py")) - {"WAKELINE_NAME"}
    assert set(DEFAULTS) == fields | options | read_by_name


def test_the_page_gives_the_real_defaults():
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, int | float | str):
            assert DEFAULTS[f"WAKELINE_{name.upper()}"].strip() == str(field.default), name


def test_deployment_files_and_pages_name_only_real_settings():
    how_to = ("deploy", "back-up-and-restore", "rotate-the-secret-key", "upgrade", "move-to-postgresql")
    names = ("reference/operations", "security", *(f"how-to/{name}" for name in how_to))
    pages = [ROOT / "docs" / f"{name}.md" for name in names]
    assert variables(*ROOT.glob("deploy/*"), *pages) <= set(DEFAULTS)


@pytest.mark.parametrize(
    ("name", "value"),
    [("LEASE_S", "0"), ("POLL_S", "nan"), ("PORT", "70000"), ("PUBLIC_URL", "example.com"), ("TRUSTED_PROXIES", "*")],
)
def test_a_bad_value_is_refused_by_name(monkeypatch, name, value):
    monkeypatch.setenv(f"WAKELINE_{name}", value)
    with pytest.raises(BadRequest, match=f"^WAKELINE_{name}: "):
        load_settings()


def test_values_may_carry_the_spaces_and_line_ends_of_an_env_file(monkeypatch):
    given = {"PORT": " 80\r", "HOST": "::1\r", "PUBLIC_URL": " https://example.com\r\n", "DATA": "/srv/data\r"}
    for name, value in (given | {"DATABASE_URL": "\r", "TRUSTED_PROXIES": " 127.0.0.1,::1\r"}).items():
        monkeypatch.setenv(f"WAKELINE_{name}", value)
    found = load_settings()
    assert (found.port, found.host, found.public_url) == (80, "::1", "https://example.com")
    assert (found.data, found.database_url, len(found.trusted_proxies)) == (Path("/srv/data"), None, 2)
