import pytest

from tests.support.turns import begin, travel

__all__ = ["begin", "travel"]


@pytest.fixture
async def ann(admin, agent):
    """A member. The agent has the bindings `chat` and `forge`, which stand for two providers."""
    await admin.bind("web", "forge")
    return await admin.add_user("Ann")
