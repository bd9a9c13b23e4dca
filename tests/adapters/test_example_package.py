"""The example of docs/how-to/write-an-adapter.md, installed as a third party would install it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "adapter"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "--target", target, EXAMPLE], check=True)
    return target


def run_suite(site):
    return subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider"],
        cwd=EXAMPLE,
        env={**os.environ, "PYTHONPATH": str(site), "COLUMNS": "200"},
        capture_output=True,
        text=True,
    )


def test_the_example_is_found_by_its_entry_points_and_conforms(installed):
    result = run_suite(installed)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_suite_catches_a_broken_adapter(installed, tmp_path):
    site = shutil.copytree(installed, tmp_path / "site")
    module = site / "wakeline_pager" / "__init__.py"
    source = module.read_text()
    for right, wrong in [
        ("if not same_secret(", "if False and same_secret("),
        ("text_limit=500", "text_limit=600"),
        ("source_event_id=page.id", "source_event_id=__import__('uuid').uuid4().hex"),
        ('"Idempotency-Key": send.key', '"Idempotency-Key": __import__("uuid").uuid4().hex'),
        ("response.failure()", "response.failure(self.config.token.get_secret_value())"),
        ("await adapter.context.ingest([fact])", "with suppress(OSError): await adapter.context.ingest([fact])"),
        ("import hmac", "import hmac; from contextlib import suppress"),
    ]:
        assert right in source
        source = source.replace(right, wrong)
    module.write_text(source)
    failed = "".join(line for line in run_suite(site).stdout.splitlines() if line.startswith("FAILED"))
    expected = ["forged", "long_text", "redelivery", "recovery", "no_secret", "acknowledged"]
    assert [name for name in expected if name in failed] == expected
