import os

import pytest


def require(found, what):
    """Skips a test whose program is missing, except in CI, where every test must run."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")
    return found
