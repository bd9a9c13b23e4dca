"""The data folder. Whoever can read it is an admin, so only its owner can read Wakeline's files in it."""

import json
import os
import secrets
import stat
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from wakeline.errors import BadRequest
from wakeline.wire.text import decode_utf8

MIN_KEY_LENGTH = 32


def default_data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "wakeline"


def private_folder(folder: Path) -> Path:
    """Makes a folder with a known name in a shared place, where another user may have made it first."""
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not a private folder of this user")
    return folder


def sync(path: Path) -> None:
    """Puts a file's content, or a folder's list of names, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_key(file: Path) -> str:
    try:
        key = decode_utf8(file.read_bytes()).strip()
    except UnicodeDecodeError:
        key = ""
    except OSError as error:
        raise BadRequest(f"{file} cannot be read: {error.strerror}") from None
    if len(key) < MIN_KEY_LENGTH:
        raise BadRequest(f"{file} is damaged: a key is text of at least {MIN_KEY_LENGTH} characters. Put back a copy")
    return key


@dataclass(frozen=True)
class LocalAccess:
    """The URL and token with which a command on the same machine reaches the running server."""

    url: str
    token: str


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.database = self.path / "wakeline.db"
        self.secret_key = self.path / "secret.key"
        self.server_lock = self.path / "server.lock"
        self.local_access = self.path / "server.json"

    def create(self) -> None:
        """A folder that exists keeps its mode, since it may hold other people's files."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for file in self.files():
                with suppress(FileNotFoundError):
                    self._make_private(file)
        except OSError as error:
            raise BadRequest(f"Cannot use {self.path} as the data folder: {error.strerror}") from None

    def files(self) -> list[Path]:
        """Those of the folder's files that are Wakeline's."""
        patterns = ("wakeline.db*", "secret.key*", self.server_lock.name, self.local_access.name)
        return [file for pattern in patterns for file in self.path.glob(pattern)]

    def read_secret_key(self) -> str:
        """Makes the key on first use. Processes that start together get the same one."""
        if not self.secret_key.exists():
            draft = self._write_temporary(secrets.token_urlsafe(32) + "\n")
            try:
                os.link(draft, self.secret_key)
            except FileExistsError:
                pass
            finally:
                draft.unlink()
            sync(self.path)
        return read_key(self.secret_key)

    def write_local_access(self, access: LocalAccess) -> None:
        self.write_private(self.local_access, json.dumps(asdict(access)))

    def write_private(self, file: Path, text: str) -> None:
        """After a crash the file has its old content or the new, never a part."""
        self._write_temporary(text).replace(file)
        sync(self.path)

    def remove_local_access(self, access: LocalAccess) -> None:
        """Removes `server.json`, unless another instance that shares the folder has replaced it."""
        if self.read_local_access() == access:
            self.local_access.unlink(missing_ok=True)

    def read_local_access(self) -> LocalAccess | None:
        """A damaged file counts as none. The next server writes a new one."""
        with suppress(OSError, ValueError):
            match json.loads(self.local_access.read_bytes()):
                case {"url": str(url), "token": str(token)}:
                    return LocalAccess(url, token)
        return None

    def _make_private(self, file: Path) -> None:
        folder = self.path.stat()
        if folder.st_mode & stat.S_IWOTH and file.lstat().st_uid not in (os.geteuid(), folder.st_uid):
            raise BadRequest(
                f"{file} belongs to another user, in a folder that anyone can write. Choose another folder"
            )
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadRequest(f"{file} is not a file. Move it away")
        # A key that is mounted read-only, or belongs to root, keeps the mode that its owner chose.
        if status.st_mode & 0o077 and status.st_uid == os.geteuid():
            with suppress(OSError):
                file.chmod(0o600)

    def _write_temporary(self, text: str) -> Path:
        with tempfile.NamedTemporaryFile("w", dir=self.path, delete=False) as draft:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
        return Path(draft.name)
