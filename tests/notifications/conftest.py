import pytest

from tests.board.support import Team


@pytest.fixture
async def team(store):
    return await Team.create(store)
