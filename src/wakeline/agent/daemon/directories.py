"""Where turns run: the directories named by `--cwd`, and each session's git worktree."""

import asyncio
import hashlib
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from wakeline.agent.daemon.processes import child_environment
from wakeline.agent.runner import TurnFailed
from wakeline.errors import BadRequest

_NAME = re.compile(r"[^\s,=]{1,64}")


class Directories:
    def __init__(self, specs: Sequence[str], *, worktree: bool) -> None:
        self.named: dict[str, Path] = {}
        for spec in specs:
            name, path = _parse(spec)
            if self.find(name):
                raise BadRequest(f"--cwd names {name} twice")
            self.named[name] = path
        self.default = next(iter(self.named.values()), Path.cwd())
        self.worktree = worktree
        self.locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        for path in {self.default, *self.named.values()} if worktree else ():
            try:
                _git(path, "rev-parse", "--verify", "HEAD")
            except TurnFailed as error:
                raise BadRequest(f"--worktree needs a git repository with a commit in {path}: {error}") from None

    def find(self, name: str | None) -> Path | None:
        if name is None:
            return self.default
        return next((path for known, path in self.named.items() if known.casefold() == name.casefold()), None)

    def worktree_folders(self) -> list[Path]:
        directories = {self.default, *self.named.values()} if self.worktree else ()
        return [_worktree_folder(_repository_root(directory)) for directory in directories]

    async def enter(self, name: str | None, session_id: str) -> Path:
        """The directory in which this session works."""
        path = self.find(name)
        if path is None:
            raise TurnFailed(f"This daemon has no directory named {name}. Add --cwd {name}=DIR, or pick one with /cwd")
        if not self.worktree:
            return path
        async with self.locks[path]:
            return await asyncio.to_thread(_worktree, path, session_id)


def _parse(spec: str) -> tuple[str, Path]:
    name, separator, directory = (part.strip() for part in spec.partition("="))
    if not (separator and directory and _NAME.fullmatch(name)):
        raise BadRequest(f"--cwd takes NAME=DIR, with no space or comma in NAME, but got {spec!r}")
    path = Path(directory).expanduser().resolve()
    if not path.is_dir():
        raise BadRequest(f"--cwd {name}: {path} is not a directory")
    return name, path


def _repository_root(directory: Path) -> Path:
    return Path(_git(directory, "rev-parse", "--show-toplevel"))


def _worktree_folder(root: Path) -> Path:
    return root.with_name(f"{root.name}.worktrees")


def _worktree(directory: Path, session_id: str) -> Path:
    """Makes the session's worktree on first use, beside the repository, on a branch of its own."""
    root = _repository_root(directory)
    name = hashlib.sha256(session_id.encode()).hexdigest()[:12]
    tree, branch = _worktree_folder(root) / name, f"wakeline/{name}"
    if not tree.exists():
        # A worktree that was deleted by hand leaves its branch, and with it the session's commits.
        start = [branch] if _git(root, "branch", "--list", branch) else ["-b", branch]
        _git(root, "worktree", "add", "--force", str(tree), *start)
    inside = tree / directory.relative_to(root)
    inside.mkdir(parents=True, exist_ok=True)
    return inside


def _git(directory: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=directory, env=child_environment(), capture_output=True, errors="replace"
        )
    except OSError as error:
        raise TurnFailed(f"git could not be run: {error}") from None
    if done.returncode:
        raise TurnFailed(done.stderr.strip())
    return done.stdout.strip()
