"""`wakeline login` reaches the real programs, which are not on the PATH."""

import asyncio
import json

from tests.support.processes import WAKELINE, cli


async def login(home, *arguments, stdin=b""):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *WAKELINE, "login", *arguments, stdin=pipe, stdout=pipe, stderr=pipe, env={"HOME": str(home)}
    )
    out, err = await process.communicate(stdin)
    assert process.returncode == 0, err
    return out.decode()


async def test_codex_takes_a_key_on_stdin(tmp_path):
    await login(tmp_path, " Codex", "--with-api-key", stdin=b"sk-made-up\n")
    assert json.loads((tmp_path / ".codex" / "auth.json").read_text())["OPENAI_API_KEY"] == "sk-made-up"


async def test_claude_code_gets_the_arguments(tmp_path):
    assert "claude auth login" in await login(tmp_path, "claude", "--help")


async def test_another_runner_has_no_login():
    refused = await cli("login", "echo")
    assert (refused.status, refused.err) == (1, "wakeline: Name claude or codex, not 'echo'\n")
