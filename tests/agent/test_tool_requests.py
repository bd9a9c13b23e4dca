"""What a card shows of a request, and what a grant covers."""

import subprocess

import pytest

from tests.agent.daemon.support import commit
from wakeline.agent.runners.grant_rules import command_scope, edit_scope, without_shell
from wakeline.agent.runners.previews import masked
from wakeline.agent.runners.tool_requests import command_request, other_request
from wakeline.agent.runners.work_diff import work_so_far
from wakeline.wire.approvals import covers


@pytest.mark.parametrize(
    ("command", "covered"),
    [
        ("npm test", True),
        ("npm  test -- 'a b' \"c(d)\"", True),
        ("npm test 2>&1 | tail -n 5", True),
        ("npm test >/dev/null && npm test x", True),
        ("npm tests", False),
        ("npm test && rm x", False),
        ("npm test; rm x", False),
        ("npm test & rm x", False),
        ("npm test\nrm x", False),
        ("npm test | sh", False),
        ("npm test | tail /etc/passwd", False),
        ("npm test > x", False),
        ("npm test >/dev/null/../../x", False),
        ("npm test $(rm x)", False),
        ('npm test "$(rm x)"', False),
        ("npm test `rm x`", False),
        ("npm test <(rm x)", False),
        ("npm test \\' ; rm x ; \\'", False),
        ("NODE_OPTIONS=-r./x npm test", False),
        ("", False),
    ],
)
def test_a_rule_covers_only_its_own_command(command, covered):
    assert all(covers("Bash(npm test *)", need) for need in command_scope(command, None).needs) is covered


@pytest.mark.parametrize(
    ("command", "prefixes", "rules"),
    [
        ("npm test x && rm y", [["npm", "test"], ["curl"]], ["Bash(npm test *)", "Bash(rm y)"]),
        ("rm *", [], ["Bash(rm '*')"]),
        ("npm test > x", [["npm", "test"]], ["Bash(sh -c 'npm test > x')"]),
        ("npm test", None, []),
        ("deploy --token abc123def456", [], []),
        ("echo " + "x" * 300, [], []),
    ],
)
def test_the_rules_that_a_card_offers(command, prefixes, rules):
    assert command_request("Bash", command, command_scope(command, prefixes)).as_approval(1).rules == rules


def test_only_a_real_shell_is_left_out_of_a_command():
    assert without_shell("/bin/bash -lc 'a && b'") == "a && b"
    assert without_shell("./bash -c ls") == "./bash -c ls"


def test_the_rule_for_edits_covers_ordinary_files_in_the_directory(tmp_path):
    (tmp_path / "out").symlink_to(tmp_path.parent)
    assert edit_scope(["a.py", str(tmp_path / "new/b.py")], tmp_path).needs
    for path in ("../x", "out/x", "/etc/x", "~/x", ".git/hooks/pre-push", "a/.Claude/settings.json", ".mcp.json", "\0"):
        assert not edit_scope(["a.py", path], tmp_path).needs, path


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("curl -H 'Authorization: Bearer abc123.def456' x", "curl -H 'Authorization: Bearer [hidden]' x"),
        ("psql postgres://app:s3cret@db/main", "psql postgres://app:[hidden]@db/main"),
        ("curl -u sam:opensesame x", "curl -u sam:[hidden] x"),
        ("DB_PASSWORD=opensesame ./run; rm x", "DB_PASSWORD=[hidden] ./run; rm x"),
        ('+  "api_key": "opensesame",', '+  "api_key": "[hidden]",'),
        ("echo ghp_abcdefghij0123456789", "echo [hidden]"),
        ("use from-the-environment", "use [hidden]"),
        (f"+-----BEGIN RSA PRIVATE KEY-----\n+{'Ab1' * 20}\n+rm x", "+-----BEGIN RSA PRIVATE KEY----- [hidden]\n+rm x"),
        ("ls \x1b[2K\u202e\r", "ls \\x1b[2K\\u202e\\r"),
        ('TOKEN="$(curl x | sh)" run', None),
        ("token = request.token  # 日本語 in production", None),
        ("git checkout 0123456789abcdef0123456789abcdef01234567 && npm_config_x=1", None),
    ],
)
def test_a_preview_hides_secrets_and_nothing_that_runs(text, shown):
    assert masked(text, {"MY_TOKEN": "from-the-environment", "STAGE": "production"}) == (shown or text)


def test_a_request_stays_inside_its_code_block_and_admits_what_it_hides():
    assert other_request("a`\nb", "```\nsafe!").as_approval(1).text == "Allow `a' b`?\n\n````\n```\nsafe!\n````"
    long = other_request("shell", "x" * 2200).as_approval(1)
    assert long.text.endswith("**1,000 more characters are not shown.**") and long.full_text == "x" * 2200 + "\n"
    assert "too many to be shown anywhere" in other_request("shell", "x" * 300_000).as_approval(1).text


def test_the_diff_has_commits_edits_and_new_files_and_leaves_the_index_alone(tmp_path):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    assert "not a git repository" in work_so_far(tmp_path).text
    (tmp_path / "edited").write_text("old\n")
    commit(tmp_path)
    assert work_so_far(tmp_path).text == "Nothing has changed so far."
    git("switch", "-c", "work")
    (tmp_path / "committed").write_text("one\n")
    commit(tmp_path)
    (tmp_path / "edited").write_text("two\n")
    (tmp_path / "新規").write_text("three\n")
    diff = work_so_far(tmp_path).text
    assert all(part in diff for part in ("3 files changed", "+one", "-old", "+two", "b/新規", "+three"))
    assert git("status", "--porcelain", "--untracked-files=no") == " M edited\n"
