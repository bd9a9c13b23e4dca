"""A turn runs in the right repository, on the daemon that has it, or not at all."""

import pytest

from tests.agent.daemon.repositories import Hosted, Noting, git
from tests.fakes.github import FakeGitHub
from tests.fakes.slack import CHANNEL
from tests.support.waiting import until
from wakeline.agent.daemon.checkouts.repository import repository_name
from wakeline.agent.daemon.directories import Directories
from wakeline.agent.daemon.settings import Settings
from wakeline.errors import BadRequest, Refusal


@pytest.fixture
def gadgets(tmp_path):
    return Hosted(tmp_path, "example/gadgets")


def readme(turn):
    return (turn.directory / "README").read_text()


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/Example/Widgets",
        "https://x-access-token:secret@github.example.com:8443/example/widgets.git/",
        "git@github.com:example/widgets.git",
        "ssh://git@ssh.github.com:443/example/widgets.GIT",
        "work-alias:example/widgets",
        "/srv/git/example/widgets/.git",
    ],
)
def test_a_remote_names_its_repository_however_it_is_written(url):
    assert repository_name(url) == "example/widgets"


@pytest.mark.parametrize(
    ("specs", "more", "message"),
    [
        (["{}"], {}, "NAME=DIR"),
        (["a,b={}"], {}, "NAME=DIR"),
        (["a={}/missing"], {}, "not a directory"),
        (["a={}", "A={}"], {}, "twice"),
        (["a={}"], {"worktree": True}, "needs a git repository"),
        (["a={}"], {"setup": "make"}, "makes none"),
        (["a={}"], {"clone_into": "/dev/null/clones"}, "cannot be made"),
    ],
)
def test_bad_directories_are_named(specs, more, message, tmp_path):
    with pytest.raises(BadRequest, match=message):
        Directories(Settings(cwd=[spec.format(tmp_path) for spec in specs], **more), Noting)


async def test_an_issue_runs_in_the_clone_of_its_repository(team, widgets, gadgets):
    await team.start(widgets.clone, gadgets.clone)
    assert (
        readme(await team.ask("gadgets#1", route=gadgets.route() | {"repository": "Example/Gadgets"})) == gadgets.name
    )
    assert readme(await team.ask("widgets#1", route=widgets.route())) == widgets.name


@pytest.mark.sqlite_only
async def test_a_clone_of_a_fork_serves_its_upstream(team, widgets, gadgets):
    git(gadgets.clone, "remote", "add", "upstream", widgets.url)
    await team.start(gadgets.clone)
    assert readme(await team.ask("widgets#1", route=widgets.route())) == widgets.name


async def test_each_repository_goes_to_the_daemon_that_has_it(team, widgets, gadgets):
    other = Noting()
    await team.start(widgets.clone)
    await team.start(gadgets.clone, runner=other)
    for number in range(4):
        await team.post(f"widgets#{number}", route=widgets.route())
        await team.post(f"gadgets#{number}", route=gadgets.route())
    await team.desk.has_turns("ended", 8)
    assert [readme(it) for it in (*team.runner.turns, *other.turns)] == [widgets.name] * 4 + [gadgets.name] * 4


@pytest.mark.sqlite_only
async def test_a_turn_waits_for_the_right_daemon_while_that_restarts(team, widgets, gadgets):
    await team.start(gadgets.clone)
    await team.stop()
    await team.start(widgets.clone)
    await team.post("gadgets#1", route=gadgets.route())
    await team.ask("widgets#1", route=widgets.route())
    assert len(await team.desk.turns("pending")) == 1
    await team.start(gadgets.clone)
    await team.desk.has_turns("ended", 2)
    assert readme(team.runner.turns[-1]) == gadgets.name


async def test_without_a_clone_nothing_runs_and_the_asker_is_told_the_mend(team, desk, widgets, gadgets):
    async with FakeGitHub() as github:
        path = "/api/v1/agents/agent/signal-bindings/github/code"
        made = await desk.admin.request("PUT", path, json={"config": github.config()})
        github.webhook_urls = made["signal_binding"]["webhook_urls"]
        await team.start(gadgets.clone)
        await github.say("Fix the wobble")
        [notice] = await until(lambda: github.delivered)
        assert all(part in notice.text for part in ("`example/widgets`", "--cwd", "--clone-into", "`directories`"))
        assert str(gadgets.clone) not in notice.text
        assert team.runner.turns == []
        assert any("no clone of example/widgets" in it for it in await desk.notices())

        await team.start(widgets.clone)
        await github.say("!retry")
        assert readme((await until(lambda: team.runner.turns))[0]) == widgets.name


@pytest.mark.sqlite_only
async def test_a_directory_that_is_no_clone_serves_any_repository(team, widgets, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    await team.start(notes)
    assert (await team.ask("widgets#1", route=widgets.route())).directory == notes


@pytest.mark.sqlite_only
async def test_a_missing_repository_is_cloned_once(team, widgets, gadgets, tmp_path):
    await team.start(widgets.clone, clone_into=str(tmp_path / "clones"))
    for number in range(3):
        await team.post(f"gadgets#{number}", route=gadgets.route())
    await team.desk.has_turns("ended", 3)
    assert {it.directory.parent for it in team.runner.turns} == {tmp_path / "clones/example/gadgets.worktrees"}
    assert len({it.directory for it in team.runner.turns}) == 3


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("route", "cause"),
    [
        ({"clone_url": "/absent/example/gadgets.git"}, "could not be cloned"),
        ({"clone_url": "--upload-pack=touch made"}, "could not be cloned"),
        ({"repository": "../outside"}, "no clone of"),
        ({"repository": "example/.."}, "no clone of"),
    ],
)
async def test_a_clone_that_cannot_be_made_leaves_nothing(team, desk, widgets, gadgets, tmp_path, route, cause):
    await team.start(widgets.clone, clone_into=str(tmp_path / "clones"))
    await team.post("gadgets#1", route=gadgets.route() | route)
    await desk.has_turns("dead", 1)
    assert any(cause in it for it in await desk.notices())
    assert list((tmp_path / "clones").glob("*/*")) == []
    assert not (tmp_path / "outside").exists()


async def test_directories_map_channels_repositories_and_the_rest(team, widgets, gadgets):
    await team.set_rules(directories={"sales": "Widgets", "Example/Docs": "widgets", "*": "gadgets"})
    await team.start(widgets.clone, gadgets.clone)
    assert readme(await team.ask("sales")) == widgets.name
    assert readme(await team.ask("support")) == gadgets.name
    assert readme(await team.ask("docs#1", route={"repository": "example/docs"})) == widgets.name
    assert readme(await team.ask("site#1", route={"repository": "example/site"})) == gadgets.name
    assert readme(await team.ask("widgets#1", route=widgets.route())) == widgets.name
    with pytest.raises(Refusal, match="directories"):
        await team.set_rules(directories={"*": "/a/path"})


@pytest.mark.sqlite_only
async def test_cwd_overrides_a_directory_that_no_daemon_has(team, desk, widgets):
    await team.set_rules(directories={CHANNEL: "gone"})
    await team.start(widgets.clone)
    await desk.slack.mention("Work")
    [notice] = await until(lambda: [it for it in desk.slack.delivered if "no directory named `gone`" in it.text])
    await desk.slack.mention("!cwd widgets Work", thread=notice.thread_id)
    assert readme((await until(lambda: team.runner.turns))[0]) == widgets.name
