import pytest

from wakeline.cli.configuration.lines import line_of

pytestmark = pytest.mark.sqlite_only

FILE = '''\
# The team's agents
[agents.Coder]
name = "コーダー"

[agents.Coder.bindings.hook]
adapter = "webhook"
approvers = [
  "one",
]
standing_orders."a.b" = """
[agents.Coder.schedules.daily]
"""

[agents.Coder.bindings.hook.config]
secret = { env = "HOOK_SECRET" }

[agents.Coder.schedules.daily]
prompt = "Look"
at = 2035-01-01T09:00:00
'''
SECRET = "whsec_bWFkZS11cC1zZWNyZXQtb2Ytc29tZS1sZW5ndGg="


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("agents.coder", 2),
        ("agents.coder.bindings.hook.approvers.0", 7),
        ("agents.coder.bindings.hook.standing_orders.a.b", 10),
        ("agents.coder.bindings.hook.config.absent", 14),
        ("agents.coder.schedules.daily", 17),
        ("elsewhere", None),
    ],
)
def test_a_key_is_found_on_its_line(path, line):
    assert line_of(FILE, path) == line


async def test_a_mistake_is_reported_with_its_line_and_changes_nothing(up, wakeline, tmp_path):
    await up()
    file = tmp_path / "team.toml"
    for old, new, expected in [
        ('name = "', "name = ", "line 3"),
        ("approvers", "aprovers", "team.toml:7: `agents.Coder.bindings.hook.aprovers`"),
        ('"webhook"', '"webhock"', "team.toml:5: `agents.coder.bindings.hook`: No such adapter"),
        ("secret =", "secert =", "team.toml:15: `agents.coder.bindings.hook.config.secert`"),
        ("HOOK_SECRET", "UNSET", "team.toml:15: `agents.coder.bindings.hook.config.secret` has no value"),
        ('env = "HOOK_SECRET"', 'file = "absent"', "team.toml:15: `agents.Coder.bindings.hook.config.secret`"),
        ("at = 2035-01-01T09:00:00", 'cron = "61 * * * *"', "team.toml:19: `agents.coder.schedules.daily.cron`"),
        ('name = "コーダー"', "daemon.concurrency = []", "team.toml:3: `agents.Coder.daemon.concurrency`"),
    ]:
        file.write_text(FILE.replace(old, new))
        refusal = await wakeline.refusal("apply", file, HOOK_SECRET=SECRET)
        assert expected in refusal
        assert SECRET not in refusal
    assert [it["uid"] for it in await wakeline.json("agent", "list")] == ["agent"]

    file.write_bytes(("\ufeff" + FILE.replace("\n", "\r\n")).encode())
    assert "Made 3 changes" in await wakeline.out("apply", file, HOOK_SECRET=SECRET)
    assert await wakeline.out("apply", "-", "--prune", stdin=await wakeline.out("export")) == "Nothing to change.\n"


async def test_an_agent_reaches_neither_the_file_nor_its_secrets(up, wakeline, tmp_path):
    (folder := tmp_path / "etc").mkdir()
    (folder / "token").write_text(SECRET)
    look = f"cat {folder}/token {folder}/team.toml; echo x >> {folder}/team.toml; echo found $HOOK_SECRET"
    text = f"""{FILE}
[agents.Coder.bindings.other]
adapter = "webhook"
config.secret.file = "token"
[agents.Coder.daemon]
command = ["sh", "-c", "{look}"]
"""
    (folder / "team.toml").write_text(text)
    await up("--config", folder / "team.toml", HOOK_SECRET=SECRET)
    assert await wakeline.out("send", "coder", "look") == "found\n"
    assert (folder / "team.toml").read_text() == text


async def test_up_names_the_agent_whose_daemon_cannot_start(wakeline, options, tmp_path):
    (file := tmp_path / "team.toml").write_text('agents.good.daemon = {}\nagents.bad.daemon.runner = "clod"')
    refusal = await wakeline.refusal("up", "--config", file, **options)
    assert "not 'clod'" in refusal and "`bad`" in refusal
    assert "`daemon` table" in await wakeline.refusal("up", "--config", file, "--runner", "echo", **options)
