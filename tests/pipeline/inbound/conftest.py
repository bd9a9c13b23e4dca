import pytest


@pytest.fixture
def mirrored(admin):
    """The entries of the only channel, oldest first."""

    async def read():
        channels = (await admin.get("/api/v1/channels"))["channels"]
        assert len(channels) <= 1
        found = await admin.get(f"/api/v1/channels/{channels[0]['uuid']}/entries") if channels else {"entries": []}
        return found["entries"][::-1]

    return read


@pytest.fixture
def status(admin, agent):
    """Posts a fact and returns its status."""

    async def post(fact, **where):
        return (await admin.signal(fact, **where))["status"]

    return post
