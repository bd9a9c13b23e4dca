"""A data folder that Wakeline did not make, and damaged files in one."""

import os
import stat

import pytest

from wakeline.common.data_folder import DataFolder
from wakeline.errors import BadRequest

pytestmark = pytest.mark.sqlite_only


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("given", [0o1777, 0o755])
async def test_an_existing_folder_keeps_its_mode_and_wakelines_files_are_private(wakeline, spawn_server, given):
    wakeline.data.mkdir()
    wakeline.data.chmod(given)
    for name in ("notes.txt", "secret.key"):
        (wakeline.data / name).write_text("k" * 32)
        (wakeline.data / name).chmod(0o644)
    await spawn_server()
    modes = {path.name: mode(path) for path in wakeline.data.iterdir()}
    assert (mode(wakeline.data), modes.pop("notes.txt")) == (given, 0o644)
    assert {"secret.key", "server.json", "wakeline.db", "wakeline.db-wal"} <= set(modes)
    assert set(modes.values()) == {0o600}


def test_a_new_folder_is_private(tmp_path):
    DataFolder(tmp_path / "new").create()
    assert mode(tmp_path / "new") == 0o700


def test_a_key_that_another_user_left_in_a_shared_folder_is_refused(tmp_path, monkeypatch):
    tmp_path.chmod(0o1777)
    if os.geteuid() == 0:
        (tmp_path / "secret.key").touch()
        os.chown(tmp_path / "secret.key", 12345, -1)
    else:  # Only root can give a file away, so the file reports another owner.
        (tmp_path / "secret.key").touch()
        monkeypatch.setattr("pathlib.Path.lstat", lambda _: os.stat("/"))
    with pytest.raises(BadRequest, match=r"secret\.key belongs to another user"):
        DataFolder(tmp_path).create()


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\xa5", b"[]", b"{}", b'{"url": 1, "token": null}'])
def test_a_damaged_key_is_named_and_a_damaged_server_json_counts_as_none(tmp_path, content):
    folder = DataFolder(tmp_path)
    for file in (folder.local_access, folder.secret_key):
        file.write_bytes(content)
    assert folder.read_local_access() is None
    with pytest.raises(BadRequest, match=f"{folder.secret_key} is damaged"):
        folder.read_secret_key()


async def test_an_empty_server_json_gives_one_line_and_a_start_mends_it(wakeline, up):
    wakeline.data.mkdir(mode=0o700)
    (wakeline.data / "server.json").touch()
    [line] = (await wakeline.refusal("send", "agent", "hi")).splitlines()
    assert "No server is running" in line
    examined = await wakeline.run("doctor")
    assert (examined.status, examined.err) == (1, "")
    assert examined.out.count("No server is running") == 1
    await up()
    assert await wakeline.out("send", "agent", "hi") == "hi\n"


@pytest.mark.parametrize("name", ["wakeline.db", "secret.key", "server.lock", "server.json"])
def test_a_folder_in_a_files_place_is_named(tmp_path, name):
    (tmp_path / name).mkdir()
    with pytest.raises(BadRequest, match=f"{name} is not a file"):
        DataFolder(tmp_path).create()
