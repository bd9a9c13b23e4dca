import pytest

from wakeline.workspace.identity import credentials


async def owner_of(store, link):
    return (await store.read(credentials.find, "link", link.strip().rpartition("/")[2])).owner_id


@pytest.mark.settings(public_url="https://wake.example/")
async def test_a_running_server_makes_the_link_with_its_public_url(wakeline, server, admin, new_workspace):
    other, store = await new_workspace(), server.services.store
    link = await wakeline.out("sign-in-link")
    assert link.startswith("https://wake.example/sign-in/")
    assert await owner_of(store, link) == admin.uuid
    assert await owner_of(store, await wakeline.out("sign-in-link", "--user", other.uuid)) == other.uuid
    assert "User not found" in await wakeline.refusal("sign-in-link", "--user", other.uuid, api_key=admin.key)


@pytest.mark.sqlite_only
async def test_only_an_admin_gets_a_link(admin):
    member = await admin.add_user()
    assert (await member.call("POST", "/api/v1/sign-in-links", {"user_uuid": admin.uuid})).status == 403


async def test_without_a_server_the_link_is_written_to_the_database(wakeline, store, database_url):
    made = await wakeline.json("workspace", "create", "Test", database_url=database_url)
    link = await wakeline.out("sign-in-link", database_url=database_url, public_url="https://wake.example")
    assert link.startswith("https://wake.example/sign-in/")
    assert await owner_of(store, link) == made["userUuid"]
