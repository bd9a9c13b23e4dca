"""The options that choose a runner and configure its daemon, for `wakeline daemon` and `wakeline up`."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wakeline.agent.daemon.settings import Settings
from wakeline.cli.options import option
from wakeline.errors import BadRequest
from wakeline.wire.text import without_bom

if TYPE_CHECKING:
    from wakeline.agent.runner import Runner

DAEMON = "Daemon"


def _option(name: str, help: str, panel: str = DAEMON, **more: Any) -> Any:
    return option(name, help, panel, **more)


def _whole_rules(context: typer.Context, given: list[str] | None) -> list[str] | None:
    """Typer cuts a variable at every space, even within `Bash(git status:*)`, so the variable is read again."""
    source = context.get_parameter_source("allow_tool")
    if source is None or source.name != "ENVIRONMENT":
        return given
    from wakeline.agent.runners.permissions import split_rules

    return split_rules(os.environ["WAKELINE_ALLOW_TOOL"])


def _whole_checks(context: typer.Context, given: list[str] | None) -> list[str] | None:
    """A command has spaces, so the variable holds one check on each line."""
    source = context.get_parameter_source("check")
    if source is None or source.name != "ENVIRONMENT":
        return given
    return [line for line in without_bom(os.environ["WAKELINE_CHECK"]).splitlines() if line.strip()]


@dataclass
class RunnerOptions:
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- CMD ARG…]", help="A program that reads the prompt and prints the reply."),
    ] = None
    runner: Annotated[str | None, _option("runner", "A built-in runner.", "Runner", metavar="claude|codex|echo")] = None
    acp: Annotated[str | None, _option("acp", "An Agent Client Protocol agent.", "Runner", metavar="'CMD'")] = None
    handler: Annotated[str | None, _option("handler", "A Python function.", "Runner", metavar="MODULE:FUNCTION")] = None
    model: Annotated[str | None, _option("model", "The model for claude or codex.", "Runner")] = None
    allow_tool: Annotated[
        list[str] | None,
        _option(
            "allow-tool", "A tool that needs no approval. Repeatable.", "Runner", metavar="NAME", callback=_whole_rules
        ),
    ] = None
    codex_external_sandbox: Annotated[
        bool, _option("codex-external-sandbox", "A container confines Codex, in place of its own sandbox.", "Runner")
    ] = False
    approval_timeout_s: Annotated[
        float, _option("approval-timeout-s", "A tool request is denied after this long.", "Runner")
    ] = 600
    keep_warm: Annotated[
        int, _option("keep-warm", "How many conversations keep their program between turns.", "Runner")
    ] = 8
    concurrency: Annotated[int, _option("concurrency", "How many turns run at once.")] = Settings.concurrency
    cwd: Annotated[
        list[str] | None,
        _option("cwd", "A directory to work in. Repeatable; the first is the default.", metavar="NAME=DIR"),
    ] = None
    worktree: Annotated[
        bool | None,
        _option(
            "worktree",
            "A git worktree for every session, or for none. By default a coding agent has one for each thread.",
            off="no-worktree",
        ),
    ] = None
    setup: Annotated[str | None, _option("setup", "Prepares each new worktree.", metavar="'CMD'")] = None
    clone_into: Annotated[
        str | None, _option("clone-into", "Clone the repositories that --cwd lacks into here.", metavar="DIR")
    ] = None
    check: Annotated[
        list[str] | None,
        _option(
            "check", "A command that a schedule can name. Repeatable.", metavar="NAME=COMMAND", callback=_whole_checks
        ),
    ] = None
    no_containment: Annotated[
        bool, _option("no-containment", "Let the agent reach the data folder, its key and Wakeline's code.")
    ] = False
    max_turns_per_hour: Annotated[
        int | None, _option("max-turns-per-hour", "By default 120 for claude, codex and ACP. 0 is no limit.")
    ] = None
    pause_s: Annotated[float, _option("pause-s", "The pause after a quota or login failure.")] = Settings.pause_s
    sweep_s: Annotated[float, _option("sweep-s", "How often to look for missed turns.")] = Settings.sweep_s
    silence_s: Annotated[float, _option("silence-s", "Reconnect after this long without a byte.")] = Settings.silence_s
    voice_model: Annotated[
        str | None,
        _option("voice-model", "Transcribes voice notes: a name, a folder or off.", "Voice", metavar="MODEL"),
    ] = None
    voice_url: Annotated[
        str | None,
        _option("voice-url", "An OpenAI-compatible API. Its key is WAKELINE_VOICE_API_KEY.", "Voice", metavar="URL"),
    ] = None

    @cached_property
    def voice_api_key(self) -> str | None:
        """Taken out of the environment, so that no process that a handler starts inherits it."""
        return without_bom(os.environ.pop("WAKELINE_VOICE_API_KEY", "")).strip() or None

    @property
    def chosen(self) -> bool:
        return any(self._choices)

    @property
    def echoes(self) -> bool:
        return not self.chosen or (self.runner or "").strip().lower() == "echo"

    @property
    def needs_containment(self) -> bool:
        """The echo runner runs nothing but Wakeline's own code, unless it has checks or a set-up command."""
        return not self.no_containment and (bool(self.check or self.setup) or not self.echoes)

    @property
    def _choices(self) -> list[bool]:
        return [bool(choice) for choice in (self.runner, self.acp, self.handler, self.command)]

    def settings(self) -> Settings:
        given = {field.name: getattr(self, field.name, None) for field in dataclasses.fields(Settings)}
        # WAKELINE_LEASE_S is the gateway's setting, so it has no option here. A daemon uses it only to renew more
        # often.
        try:
            given["lease_s"] = float(os.environ.get("WAKELINE_LEASE_S") or Settings.lease_s)
        except ValueError:
            raise BadRequest("WAKELINE_LEASE_S must be a number of seconds") from None
        return Settings(**{name: value for name, value in given.items() if value is not None})

    def contained_runner(self, data_folders: Sequence[Path], secret_files: Sequence[Path]) -> "Runner":
        """Contains this process and makes its runner. Call it before any thread or event loop has started."""
        from wakeline.agent.containment.daemon import contain
        from wakeline.agent.daemon.check_commands import parse_checks
        from wakeline.agent.daemon.directories import Directories
        from wakeline.agent.runners.handler import HandlerRunner

        self.settings()  # Reads the voice key before any of the agent's code runs.
        parse_checks(self.check or (), Path.cwd())  # A mistake is reported before `wakeline up` says that it is ready.
        # A handler's module is the agent's code, so it is imported inside. An SDK is imported first, while Python can
        # still save its bytecode.
        runner = None if self.handler else self.make_runner()
        directories = Directories(self.settings(), type(runner) if runner else HandlerRunner)
        if self.needs_containment:
            own_folders = [it.worktree_folder for it in directories.repositories() if directories.makes_worktrees]
            if self.runner and not self.echoes:  # Claude Code keeps its state in ~/.claude, and Codex in ~/.codex.
                own_folders.append(Path.home() / f".{self.runner.strip().lower()}")
            working = [*(it.path for it in directories.given), *filter(None, [directories.clone_folder])]
            contain(data_folders, secret_files, working, own_folders)
        return runner or self.make_runner()

    def make_runner(self) -> "Runner":
        from wakeline.agent.runners.command import CommandRunner
        from wakeline.agent.runners.echo import EchoRunner
        from wakeline.agent.runners.handler import HandlerRunner

        if sum(self._choices) > 1:
            raise BadRequest("Choose only one of --runner, --acp, --handler and -- CMD")
        name = "acp" if self.acp else (self.runner or "echo").strip().lower()
        if self.model and name not in ("claude", "codex"):
            raise BadRequest("--model is for --runner claude and --runner codex")
        if self.command:
            return CommandRunner(self.command)
        if self.handler:
            return HandlerRunner.named(self.handler)
        if name == "echo":
            return EchoRunner()
        if not self.acp and name not in ("claude", "codex"):
            raise BadRequest(f"--runner is claude, codex or echo, not {self.runner!r}")
        return self._coding_runner(name)

    def _coding_runner(self, name: str) -> "Runner":
        from wakeline.agent.runners.permissions import Permissions
        from wakeline.agent.runners.pool import Limits

        if self.keep_warm < 0:
            raise BadRequest("--keep-warm must be 0 (start a program for each turn) or more")
        permissions, limits = Permissions(self.allow_tool or (), self.approval_timeout_s), Limits(self.keep_warm)
        try:
            if name == "claude":
                from wakeline.agent.runners.claude import ClaudeRunner

                return ClaudeRunner(permissions, limits, self.model)
            if name == "codex":
                from wakeline.agent.runners.codex import CodexRunner

                return CodexRunner(permissions, limits, self.model, external_sandbox=self.codex_external_sandbox)
            from wakeline.agent.runners.acp import AcpRunner

            return AcpRunner(permissions, limits, self.acp or "")
        except ModuleNotFoundError as error:
            raise BadRequest(
                f"The {name} runner needs {error.name}. In Wakeline's checkout, run: pip install '.[{name}]'"
            ) from None
