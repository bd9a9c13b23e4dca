"""Each conversation has a current checkout of its own, which is removed only when that loses nothing."""

import asyncio
import json
import shutil

import pytest

from tests.agent.daemon.coder import only
from tests.agent.daemon.repositories import Hosted, commit_file, git
from tests.agent.daemon.support import WAKELINE
from tests.fakes.models import Say
from tests.fakes.slack import CHANNEL
from tests.support.waiting import until
from wakeline.agent.daemon.checkouts import worktrees
from wakeline.agent.daemon.checkouts.git import GitFailed
from wakeline.agent.daemon.checkouts.records import key_of
from wakeline.agent.daemon.checkouts.repository import Repository
from wakeline.agent.runners.pool import Limits, Pool
from wakeline.agent.runners.work_diff import work_so_far

pytestmark = pytest.mark.sqlite_only


def head(turn):
    return git(turn.directory, "rev-parse", "HEAD")


def branch(turn):
    return git(turn.directory, "branch", "--show-current")


async def clear_away(hosted):
    """What a daemon does with worktrees that have been idle."""
    repository = Repository(hosted.clone)
    keys = [it.key for it in worktrees.checkouts_of(repository)]
    await worktrees.Worktrees(None, None)._clear_away(repository, keys, idle_s=0)


async def test_threads_work_side_by_side_from_the_fetched_default_branch(team, widgets):
    git(widgets.clone, "switch", "-qc", "mine")
    commit_file(widgets.clone, "unrelated")
    await team.start(widgets.clone, concurrency=8)
    newest = widgets.push("new")
    team.runner.may_end.clear()
    for channel in ("direct-1", "direct-2"):
        await team.post(channel, kind="im_dm")
    for number in range(6):
        await team.post(f"group-{number}")
    await until(lambda: len(team.runner.turns) == 7)
    assert len(await team.desk.turns("pending")) == 1
    threads = [it for it in team.runner.turns if it.directory != widgets.clone]
    assert [head(it) for it in threads] == [newest] * 6
    assert len({branch(it) for it in threads}) == 6
    assert all(f"`{branch(it)}`" in it.prompt for it in threads)
    team.runner.may_end.set()
    await team.desk.has_turns("ended", 8)
    assert git(widgets.clone, "branch", "--show-current") == "mine"


async def test_a_task_gets_a_worktree(team, desk, widgets):
    await team.start(widgets.clone)
    project = await desk.admin.request("POST", "/api/projects", json={"name": "Plans"})
    task = {"title": "Fix it", "assignee": {"type": "agent", "uuid": desk.agent_uuid}}
    await desk.admin.request("POST", f"/api/projects/{project['uuid']}/tasks", json=task)
    [turn] = await until(lambda: team.runner.turns)
    assert turn.directory.parent.name == "widgets.worktrees"


@pytest.mark.parametrize(("worktree", "kind", "has_one"), [(False, "im_group", False), (True, "im_dm", True)])
async def test_the_option_gives_every_session_one_or_none(team, widgets, worktree, kind, has_one):
    await team.start(widgets.clone, worktree=worktree)
    assert ((await team.ask("chat", kind=kind)).directory != widgets.clone) == has_one


async def test_a_session_keeps_its_work_in_its_part_of_the_repository(team, widgets):
    widgets.push("web/index")
    git(widgets.clone, "pull", "-q")
    await team.start(widgets.clone / "web")
    first = await team.ask("one")
    made = commit_file(first.directory, "index", "changed")
    assert ((await team.ask("two")).directory / "index").read_text() == "text"
    shutil.rmtree(first.directory.parent)
    again = await team.ask("one")
    assert (again.directory, head(again)) == (first.directory, made)


async def test_a_worktree_of_the_first_release_goes_on_and_keeps_its_work(team, widgets):
    await team.start(widgets.clone, worktree=False)
    key = key_of((await team.ask("one")).session_id)
    await team.stop()
    tree = widgets.clone.with_name("widgets.worktrees") / key
    git(widgets.clone, "worktree", "add", tree, "-b", f"wakeline/{key}")
    (tree / "draft").touch()
    await clear_away(widgets)
    await team.start(widgets.clone)
    assert (await team.ask("one")).directory == tree
    assert (tree / "draft").exists()


async def test_the_set_up_runs_once_and_its_failure_is_reported(team, desk, widgets):
    await team.start(widgets.clone, setup='echo "$WORKTREE_SOURCE" >> ran; echo no such package; exit 3')
    await desk.slack.mention("Work")
    [notice] = await until(lambda: [it for it in desk.slack.delivered if "sets up my checkout failed" in it.text])
    await desk.slack.mention("More", thread=notice.thread_id)
    await desk.has_turns("ended", 2)
    first, _ = team.runner.turns
    assert "status 3. no such package" in first.prompt
    assert "no such package" not in notice.text
    assert (first.directory / "ran").read_text() == f"{widgets.clone}\n"


async def test_a_set_up_that_was_cut_short_runs_again(team, widgets, tmp_path):
    await team.start(widgets.clone, setup=f"touch {tmp_path}/began; sleep 600")
    await team.post("one")
    await until((tmp_path / "began").exists)
    await team.stop()
    await team.start(widgets.clone, setup="touch done")
    [turn] = await until(lambda: team.runner.turns)
    assert (turn.directory / "done").exists()


async def test_a_remote_that_cannot_be_reached_is_reported(team, desk, widgets):
    git(widgets.clone, "remote", "set-url", "origin", "/absent/example/widgets.git")
    await team.start(widgets.clone)
    await desk.slack.mention("Work")
    await until(lambda: any("could not fetch" in text for text in desk.heard))
    [turn] = await until(lambda: team.runner.turns)
    assert "may be out of date" in turn.prompt


@pytest.mark.parametrize("moved", [False, True])
async def test_the_next_thread_takes_a_spare_that_is_set_up_and_current(team, widgets, moved):
    team.runner.keeps_spare = True
    await team.start(widgets.clone, setup="git rev-parse HEAD >> ran.env")
    heads = [head(await team.ask("one"))]
    [spare] = await until(lambda: team.runner.spares)
    heads += [widgets.push("new")] if moved else []
    second = await team.ask("two")
    assert (second.directory, head(second)) == (spare, heads[-1])
    assert (spare / "ran.env").read_text().split() == heads
    made = commit_file(spare, "work")
    assert head(await team.ask("two")) == made
    assert (await team.ask("three")).directory != spare


@only("claude")
async def test_a_program_waits_in_the_spare(coder, desk, team, widgets, monkeypatch):
    launched, lend = [], Pool._take

    async def take(pool, *arguments):
        spare = pool._spare
        program = await lend(pool, *arguments)
        launched.append(spare is None or spare.program is not program)
        pools.append(pool)
        return program

    pools = []
    monkeypatch.setattr(Pool, "_take", take)
    coder.model.script.extend([Say("One"), Say("Two")])
    async with coder.serving(Limits(2), cwd=[f"widgets={widgets.clone}"]):
        await desk.slack.mention("First")
        await desk.hears("One")
        await until(lambda: pools[0]._spare and pools[0]._spare.program.setup.directory != widgets.clone)
        await desk.slack.mention("Second")
        await desk.hears("Two")
    assert launched == [True, False]


async def test_a_pull_request_starts_at_its_head_and_follows_pushes(team, widgets):
    widgets.set_pull_request(7, first := widgets.push("feature", to="refs/heads/feature"))
    widgets.push("later")
    await team.start(widgets.clone)
    turn = await team.ask("widgets#7", route=widgets.route(7))
    assert head(turn) == first
    assert "git push origin HEAD:refs/heads/feature" in turn.prompt

    widgets.set_pull_request(7, second := widgets.push("more", to="refs/heads/feature"))
    assert head(await team.ask("widgets#7", route=widgets.route(7))) == second

    git(widgets.colleague, "commit", "-q", "--amend", "-m", "Reworded")
    git(widgets.colleague, "push", "-qf", "origin", "HEAD:feature")
    widgets.set_pull_request(7, forced := git(widgets.colleague, "rev-parse", "HEAD"))
    assert head(await team.ask("widgets#7", route=widgets.route(7))) == forced

    own = commit_file(turn.directory, "own")
    widgets.set_pull_request(7, widgets.push("theirs", to="refs/heads/feature"))
    turn = await team.ask("widgets#7", route=widgets.route(7))
    assert head(turn) == own
    assert "Merge it or rebase" in turn.resume_prompt


async def test_a_thread_follows_what_others_push_to_its_branch(team, widgets):
    await team.start(widgets.clone)
    turn = await team.ask("one")
    commit_file(turn.directory, "work")
    git(turn.directory, "push", "-q", "origin", "HEAD")
    suggested = widgets.push("work", "suggested", to=f"refs/heads/{branch(turn)}")
    (turn.directory / "work").write_text("unsaved")
    assert "has work that it lacks" in (await team.ask("one")).prompt
    assert (turn.directory / "work").read_text() == "unsaved"
    git(turn.directory, "restore", "work")
    assert head(await team.ask("one")) == suggested


async def test_following_overwrites_no_ignored_file_and_no_commit_that_a_forced_push_dropped(team, widgets):
    await team.start(widgets.clone)
    turn = await team.ask("one")
    made, theirs = commit_file(turn.directory, "work"), f"refs/heads/{branch(turn)}"
    git(turn.directory, "push", "-q", "origin", "HEAD")
    (turn.directory / "keys.env").write_text("only here")
    widgets.push(".gitignore", "", to=theirs)
    widgets.push("keys.env", to=theirs)
    assert head(await team.ask("one")) == made
    assert (turn.directory / "keys.env").read_text() == "only here"

    git(widgets.url, "update-ref", theirs, widgets.push("other"))
    assert "has work that it lacks" in (await team.ask("one")).prompt
    assert head(turn) == made
    git(widgets.url, "update-ref", theirs, rebased := widgets.push("work"))
    assert head(await team.ask("one")) == rebased


async def test_a_shallow_clone_follows_its_branch_and_is_cleared_away(team, widgets):
    shutil.rmtree(widgets.clone)
    git(widgets.colleague, "clone", "-q", "--depth=1", f"file://{widgets.url}", widgets.clone)
    await team.start(widgets.clone)
    turn = await team.ask("one")
    commit_file(turn.directory, "work")
    git(turn.directory, "push", "-q", "origin", "HEAD")
    suggested = widgets.push("more", to=f"refs/heads/{branch(turn)}")
    assert head(await team.ask("one")) == suggested
    await clear_away(widgets)
    assert not turn.directory.exists()


async def test_without_a_remote_work_is_shown_and_kept_until_it_is_merged(team, widgets):
    git(widgets.clone, "remote", "remove", "origin")
    await team.start(widgets.clone)
    turn = await team.ask("one")
    made = commit_file(turn.directory, "work")
    assert "1 file changed" in work_so_far(turn.directory, turn.default_branch).text
    again = await team.ask("one")
    assert "## Your checkout" in again.prompt and "## Your checkout" not in again.resume_prompt
    git(widgets.clone, "switch", "-q", "--detach", made)
    await clear_away(widgets)
    assert turn.directory.exists()
    git(widgets.clone, "switch", "-qC", "trunk")
    await clear_away(widgets)
    assert not turn.directory.exists()


async def test_nobody_is_told_to_push_a_merged_pull_request_to_the_default_branch(team, widgets):
    widgets.set_pull_request(7, widgets.push("merged"))
    await team.start(widgets.clone)
    assert "git push" not in (await team.ask("widgets#7", route=widgets.route(7))).prompt


async def test_a_second_set_up_does_not_take_the_agents_files_for_its_own(team, widgets):
    await team.start(widgets.clone, setup="touch local.env")
    tree = (await team.ask("widgets#7", route=widgets.route(7))).directory
    (tree / "notes").touch()
    widgets.set_pull_request(7, late := widgets.push("feature", to="refs/heads/feature"))
    assert head(await team.ask("widgets#7", route=widgets.route(7))) == late
    await clear_away(widgets)
    (tree / "notes").unlink()
    await clear_away(widgets)
    assert not tree.exists()


async def test_what_was_put_in_a_removed_worktrees_place_is_left_alone(team, widgets):
    await team.start(widgets.clone)
    tree = (await team.ask("one")).directory
    await clear_away(widgets)
    tree.mkdir()
    (tree / "notes").touch()
    for _ in range(2):
        with pytest.raises(GitFailed, match="is in the way"):
            await worktrees.checkouts_of(Repository(widgets.clone))[0].create("trunk")
    assert (tree / "notes").exists()


async def test_a_forks_code_is_checked_out_only_with_an_allow_for_that_commit(team, desk, widgets, tmp_path):
    async def ask(answer=None):
        shown, ended, before = len(desk.slack.delivered), len(await desk.turns("ended")), ran.read_text()
        await team.post(CHANNEL, route=widgets.route(8), reply_mode="channel")
        if answer:
            [card] = await until(lambda: [it for it in desk.slack.delivered[shown:] if "from a fork" in it.text])
            assert ran.read_text() == before
            await desk.slack.press(card.id, answer)
        await desk.has_turns("ended", ended + 1)
        return team.runner.turns[-1]

    (ran := tmp_path / "ran").touch()
    # A common setting, with which a fork's commits look like the remote's own branches.
    git(widgets.clone, "config", "--add", "remote.origin.fetch", "+refs/pull/*/head:refs/remotes/origin/pr/*")
    await team.start(widgets.clone, setup="test ! -e setup.sh || sh setup.sh")
    first = widgets.push("setup.sh", f"echo first >> {ran}", to="refs/pull/8/head")
    assert [head(await ask("Allow")), head(await ask())] == [first, first]

    second = widgets.push("setup.sh", f"echo second >> {ran}", to="refs/pull/8/head")
    for turn in (await ask("Deny"), await ask()):
        assert head(turn) == first
        assert f"no approver has allowed its commit {second}" in turn.prompt
    assert ran.read_text() == "first\n"


def edit(tree, _):
    (tree / "README").write_text("edited")


def add_file(tree, _):
    (tree / "notes").touch()


def add_ignored_file(tree, _):
    (tree / "keys.env").touch()


def edit_what_the_set_up_made(tree, _):
    (tree / "local.env").write_text("edited")


def commit(tree, _):
    commit_file(tree, "work")


def add_ignored_file_to_source_named_build(tree, _):
    commit_file(tree, "build/script")
    git(tree, "push", "-q", "origin", "HEAD")
    (tree / "build/keys.env").touch()


def edit_what_git_does_not_watch(tree, _):
    git(tree, "update-index", "--skip-worktree", "README")
    (tree / "README").write_text("edited")


def commit_and_revert(tree, _):
    git(tree, "revert", "--no-edit", commit_file(tree, "work"))


def commit_without_a_branch(tree, _):
    git(tree, "switch", "-q", "--detach")
    commit_file(tree, "work")


def push_a_branch_that_is_then_deleted(tree, hosted):
    commit_file(tree, "work")
    git(tree, "push", "-q", "origin", "HEAD:refs/heads/gone")
    git(hosted.url, "branch", "-D", "gone")


def commit_in_a_submodule(tree, hosted):
    git(tree, "submodule", "add", "-q", Hosted(hosted.url.parent, "example/library").url, "library")
    git(tree, "commit", "-qm", "Add a library")
    git(tree, "push", "-q", "origin", "HEAD")
    git(tree / "library", "switch", "-qc", "side")
    commit_file(tree / "library", "work")
    git(tree / "library", "switch", "-q", "-")


@pytest.mark.parametrize(
    ("work", "holds"),
    [
        (edit, "uncommitted changes to README"),
        (add_file, "the untracked file notes"),
        (add_ignored_file, "the ignored file keys.env"),
        (edit_what_the_set_up_made, "the ignored file local.env"),
        (commit, "commits that are not pushed"),
        (add_ignored_file_to_source_named_build, "the ignored file build/keys.env"),
        (edit_what_git_does_not_watch, "the ignored file README"),
        (commit_and_revert, "commits that are not pushed"),
        (commit_without_a_branch, "commits that are not pushed"),
        (push_a_branch_that_is_then_deleted, "commits that are not pushed"),
        (commit_in_a_submodule, "work in the submodule library"),
    ],
)
async def test_a_worktree_with_the_only_copy_of_something_is_kept(team, widgets, work, holds):
    await team.start(widgets.clone, setup="touch local.env")
    tree = (await team.ask("one")).directory
    work(tree, widgets)
    await clear_away(widgets)
    [checkout] = worktrees.checkouts_of(Repository(widgets.clone))
    assert tree.exists()
    assert await checkout.why_kept() == holds


async def test_an_idle_worktree_is_removed_and_a_busy_or_recent_one_is_not(team, widgets, monkeypatch):
    monkeypatch.setattr(worktrees, "_CHECK_EVERY_S", 0.05)
    await team.start(widgets.clone, setup="mkdir node_modules; touch node_modules/a local.env generated")
    idle = (await team.ask("idle")).directory
    (idle / "node_modules/b").touch()
    team.runner.may_end.clear()
    await team.post("busy")
    await until(lambda: len(team.runner.turns) == 2)
    assert idle.exists()
    monkeypatch.setattr(worktrees, "IDLE_S", 0)
    await until(lambda: not idle.exists())
    await clear_away(widgets)
    assert team.runner.turns[1].directory.exists()
    assert idle.name not in git(widgets.clone, "branch")


async def test_pushed_work_goes_on_after_a_removal_and_merged_work_starts_anew(team, widgets):
    await team.start(widgets.clone)
    turn = await team.ask("one")
    name, made = branch(turn), commit_file(turn.directory, "work", "done")
    git(turn.directory, "push", "-q", "origin", "HEAD")
    await clear_away(widgets)
    assert not turn.directory.exists()
    again = await team.ask("one")
    assert (again.directory, branch(again), head(again)) == (turn.directory, name, made)

    squashed = widgets.push("work", "done")
    await clear_away(widgets)
    assert name not in git(widgets.clone, "branch")
    anew = await team.ask("one")
    assert (anew.directory, branch(anew), head(anew)) == (turn.directory, f"{name}-2", squashed)


async def test_a_branch_that_a_person_has_checked_out_does_not_move_under_them(team, widgets):
    await team.start(widgets.clone)
    turn = await team.ask("one")
    name, made = branch(turn), commit_file(turn.directory, "work")
    git(turn.directory, "push", "-q", "origin", "HEAD")
    await clear_away(widgets)
    git(widgets.clone, "switch", "-q", name)
    again = await team.ask("one")
    assert (branch(again), head(again)) == (f"{name}-2", made)


async def test_the_command_lists_worktrees_and_what_keeps_them(team, widgets):
    await team.start(widgets.clone)
    saved, kept = await team.ask("one"), await team.ask("two")
    (kept.directory / "notes").touch()

    async def run(*arguments):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            WAKELINE, "worktrees", *arguments, cwd=widgets.clone, stdout=pipe
        )
        return (await process.communicate())[0].decode()

    listed = {it["path"]: (it["state"], it["session_id"]) for it in json.loads(await run("--json"))}
    assert listed == {str(saved.directory): ("saved", saved.session_id), str(kept.directory): ("kept", kept.session_id)}
    assert "kept for the untracked file notes" in await run()
