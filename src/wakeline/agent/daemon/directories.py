"""The directories that a daemon has, and which of them serves a session's workplace."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from wakeline.agent.daemon.checkouts.git import GitFailed
from wakeline.agent.daemon.checkouts.repository import Repository, clone, root_of
from wakeline.agent.daemon.settings import Settings
from wakeline.agent.runner import Runner, TurnFailed
from wakeline.errors import BadRequest
from wakeline.wire.workplace import ANY_REPOSITORY, Workplace

_NAME = re.compile(r"[^\s,=]{1,64}")
_REPOSITORY = re.compile(r"[\w-][\w.-]*/(?!\.\.?$|.*\.worktrees$)[\w.-]+", re.ASCII)


class NoDirectory(TurnFailed):
    """The daemon has nowhere to run this session's turns."""


@dataclass(frozen=True)
class Directory:
    path: Path
    repository: Repository | None = None
    """The git repository that it is in."""
    has_commit: bool = False

    @property
    def clone_of(self) -> list[str]:
        """The repositories that its remotes name, that of `origin` first."""
        return list(self.repository.remotes.values()) if self.repository else []


class Directories:
    def __init__(self, settings: Settings, runner: type[Runner]) -> None:
        self._settings, self._runner = settings, runner
        self._repositories: dict[Path, Repository] = {}
        self._clones: dict[Path, Directory] = {}
        self._cloning: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.clone_folder = _clone_folder(settings.clone_into) if settings.clone_into else None
        self.named: dict[str, Directory] = {}
        for spec in settings.cwd:
            name, path = _parse(spec)
            if self._find(name):
                raise BadRequest(f"--cwd names {name} twice")
            self.named[name] = self._survey(path)
        # Most handlers have no use for the directory in which they were started, so git is not asked about it.
        uses_git = runner.works_on_code or settings.worktree
        self.default = next(iter(self.named.values()), None) or (self._survey if uses_git else Directory)(Path.cwd())
        self.given = list(self.named.values()) or [self.default]
        for directory in self.given if settings.worktree else ():
            if not directory.has_commit:
                raise BadRequest(f"--worktree needs a git repository with a commit in {directory.path}")
        if settings.setup and not self.makes_worktrees:
            raise BadRequest("--setup prepares worktrees, and this daemon makes none. Add --worktree, in a repository")
        self._by_repository = {name: it for it in reversed(self.given) for name in it.clone_of}
        self._by_repository |= {it.clone_of[0]: it for it in reversed(self.given) if it.clone_of}
        for path in self.clone_folder.glob("[!.]*/*/.git") if self.clone_folder else ():
            self._clones[path.parent] = self._survey(path.parent)

    @property
    def repository_names(self) -> list[str]:
        """What the daemon tells the gateway, so that it is given the sessions of these repositories."""
        return [*self._by_repository, *([ANY_REPOSITORY] if self.clone_folder else [])]

    @property
    def makes_worktrees(self) -> bool:
        has_repository = bool(self.clone_folder) or any(it.has_commit for it in self.given)
        return has_repository and self._wants_worktree(Workplace(own_checkout=True))

    @property
    def depends_on_workplace(self) -> bool:
        """Whether the daemon must know a turn's workplace to tell if the turn can start beside another."""
        has_choice = self.makes_worktrees or len(self.given) > 1 or bool(self.clone_folder)
        return self._runner.needs_directory_alone and has_choice and not self._settings.worktree

    def repositories(self) -> list[Repository]:
        return list(self._repositories.values())

    def gets_worktree(self, directory: Directory, workplace: Workplace) -> bool:
        return directory.has_commit and self._wants_worktree(workplace)

    def exclusive_path(self, workplace: Workplace) -> Path | None:
        """The directory that a turn at this workplace needs to itself, if it needs one."""
        if not self._runner.needs_directory_alone:
            return None
        try:
            directory = self._choose(workplace)
        except NoDirectory:
            return None
        return None if self.gets_worktree(directory, workplace) else directory.path

    async def open(self, workplace: Workplace) -> Directory:
        """The directory for the workplace, which is cloned first if need be."""
        directory = self._choose(workplace)
        path = directory.path
        if directory in self.given or path in self._clones:
            return directory
        async with self._cloning[path]:
            if path not in self._clones:
                try:
                    if not path.exists():
                        await clone(workplace.clone_url or "", path)
                except (GitFailed, OSError) as error:
                    raise NoDirectory(f"{workplace.repository} could not be cloned: {error}") from None
                self._clones[path] = self._survey(path)
        return self._clones[path]

    def _choose(self, workplace: Workplace) -> Directory:
        if name := workplace.cwd_name(self._by_repository):
            if found := self._find(name):
                return found
            raise NoDirectory(f"This daemon has no directory named {name}. Add --cwd {name}=DIR, or pick one with /cwd")
        if not (repository := workplace.repository):
            return self.default
        if found := self._by_repository.get(repository):
            return found
        if self.clone_folder and workplace.clone_url and _REPOSITORY.fullmatch(repository):
            path = self.clone_folder / repository
            return self._clones.get(path) or Directory(path, has_commit=True)
        if self._runner.works_on_code and self.default.clone_of:
            raise NoDirectory(
                f"This daemon has no clone of {repository}. Add --cwd NAME=DIR for one, or --clone-into DIR, or map it"
                " in the binding's `directories`"
            )
        return self.default

    def _wants_worktree(self, workplace: Workplace) -> bool:
        if self._settings.worktree is None:
            return self._runner.needs_directory_alone and workplace.own_checkout
        return self._settings.worktree

    def _find(self, name: str) -> Directory | None:
        return next((it for known, it in self.named.items() if known.casefold() == name.casefold()), None)

    def _survey(self, path: Path) -> Directory:
        if not (root := root_of(path)):
            return Directory(path)
        if root not in self._repositories:
            self._repositories[root] = Repository(root)
        return Directory(path, self._repositories[root], self._repositories[root].has_commit())


def _parse(spec: str) -> tuple[str, Path]:
    name, separator, directory = (part.strip() for part in spec.partition("="))
    if not (separator and directory and _NAME.fullmatch(name)):
        raise BadRequest(f"--cwd takes NAME=DIR, with no space or comma in NAME, but got {spec!r}")
    path = Path(directory).expanduser().resolve()
    if not path.is_dir():
        raise BadRequest(f"--cwd {name}: {path} is not a directory")
    return name, path


def _clone_folder(given: str) -> Path:
    path = Path(given.strip()).expanduser().resolve()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadRequest(f"--clone-into: {path} cannot be made: {error.strerror}") from None
    return path
