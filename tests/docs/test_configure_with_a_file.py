"""Follows docs/how-to/configure-with-a-file.md. Only Slack's address and the channel differ."""

import json
import re
import textwrap
import tomllib

import jsonschema_rs
import pytest

from tests.docs.pages import ROOT
from tests.fakes.slack import CHANNEL, FakeSlack
from tests.support.processes import cli

PAGE = (ROOT / "docs/how-to/configure-with-a-file.md").read_text(encoding="utf-8")
[FILE] = map(textwrap.dedent, re.findall(r"(?ms)^ *```toml\n(.*?)^ *```", PAGE))
START, APPLY, EXPORT = map(textwrap.dedent, re.findall(r"(?ms)^ *```sh\n(.*?)^ *```", PAGE))


@pytest.mark.sqlite_only
async def test_one_file_runs_two_agents_and_follows_edits(spawn, options, tmp_path):
    async def shell(block):
        done = await cli(f"cd {tmp_path}\n{block}", program=("bash", "-ec"), data=options["data"])
        assert done.status == 0, done.err
        return done.out

    async with FakeSlack() as slack:
        config, file = slack.config(), tmp_path / "wakeline.toml"
        text = FILE.replace("C0123456789", CHANNEL).replace("bot_token", f'api_url = "{config["api_url"]}"\nbot_token')
        file.write_text(text)
        (tmp_path / "secrets").mkdir()
        (tmp_path / "secrets/slack-signing").write_text(config["signing_secret"] + "\n")
        up = await spawn(*START.split()[1:], SLACK_BOT_TOKEN=config["bot_token"], **options)
        await up.wait_for("listening on")
        slack.webhook_urls = dict(re.findall(r"URL for (\w+): (\S+)", up.log))
        await slack.say("hello")
        assert (await slack.wait_for_delivered(1))[0].text == "hello"
        assert int(await shell("wakeline send counter hello")) > len("hello")

        file.write_text(text.replace("= 20", "= 30"))
        shown = await shell(APPLY)
        assert shown.count('budget: {"usd_per_day": 20.0} → {"usd_per_day": 30.0}') == 2
        assert await shell(APPLY) == "Nothing to change.\n" * 2

        await shell(EXPORT)
        exported = (tmp_path / "exported.toml").read_text()
        assert not any(config[secret] in exported + up.log for secret in ("bot_token", "signing_secret"))
        assert await shell("wakeline apply exported.toml --prune") == "Nothing to change.\n"

    schema = jsonschema_rs.validator_for(json.loads(await shell("wakeline schema")))
    for document in (FILE, exported):
        schema.validate(tomllib.loads(document))
    for mistake in (("bot_token", "token"), ("runner", "runer"), ("cron", "crown"), ("env =", "variable =")):
        assert not schema.is_valid(tomllib.loads(FILE.replace(*mistake)))
