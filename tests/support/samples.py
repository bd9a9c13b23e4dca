"""Public provider payloads, kept beside the checkout because they are not ours to ship."""

from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"


def sample(provider, name):
    if not SAMPLES.is_dir():
        pytest.skip("../shared/samples is absent")
    return (SAMPLES / provider / name).read_bytes()
