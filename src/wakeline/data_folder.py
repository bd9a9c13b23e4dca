"""The data folder. Whoever can read it is an admin, so only its owner can."""

import json
import os
import secrets
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from wakeline.errors import BadRequest


def default_data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "wakeline"


def sync(path: Path) -> None:
    """Puts a file's content, or a folder's list of names, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class LocalAccess:
    """How a command beside a running server reaches it."""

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
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
        except OSError as error:
            raise BadRequest(f"Cannot use {self.path} as the data folder: {error.strerror}") from None

    def read_secret_key(self) -> str:
        """Makes the key on first use. Processes that start together get the same one."""
        if not self.secret_key.exists():
            draft = self._draft(secrets.token_urlsafe(32) + "\n")
            try:
                os.link(draft, self.secret_key)
            except FileExistsError:
                pass
            finally:
                draft.unlink()
            sync(self.path)
        return self.secret_key.read_text(encoding="utf-8-sig").strip()

    def write_local_access(self, access: LocalAccess) -> None:
        self.write_private(self.local_access, json.dumps(asdict(access)))

    def write_private(self, file: Path, text: str) -> None:
        """After a crash the file has its old content or the new, never a part."""
        self._draft(text).replace(file)
        sync(self.path)

    def remove_local_access(self, access: LocalAccess) -> None:
        """Unless another instance that shares the folder has replaced it."""
        if self.read_local_access() == access:
            self.local_access.unlink(missing_ok=True)

    def read_local_access(self) -> LocalAccess | None:
        try:
            return LocalAccess(**json.loads(self.local_access.read_bytes()))
        except OSError:
            return None

    def _draft(self, text: str) -> Path:
        with tempfile.NamedTemporaryFile("w", dir=self.path, delete=False) as draft:
            draft.write(text)
            draft.flush()
            os.fsync(draft.fileno())
        return Path(draft.name)
