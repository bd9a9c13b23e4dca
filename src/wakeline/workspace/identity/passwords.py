"""Passwords: Argon2 hashes, made and checked off the event loop, and a limit on guesses."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from cachetools import TLRUCache

from wakeline.common.clock import MINUTE
from wakeline.errors import BadRequest, TooMany
from wakeline.i18n import msg
from wakeline.workspace.identity.credentials import digest
from wakeline.workspace.identity.names import fold, normalised

MIN_LENGTH = 10
MAX_LENGTH = 1024

_WINDOW = 15 * MINUTE
_GUESSES_PER_ACCOUNT = 10
# The limit for an IP address is generous, because behind a proxy everyone shares one.
_GUESSES_PER_ADDRESS = 100
_MAX_TRACKED = 50_000

_HASHER = PasswordHasher()
# Each hash takes 64 MiB, so few run at once.
_HASHING = ThreadPoolExecutor(2, "passwords")


async def hash_password(password: str) -> str:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise BadRequest(
            msg(
                "The password must have {min_length} to {max_length} characters",
                min_length=MIN_LENGTH,
                max_length=MAX_LENGTH,
            )
        )
    return await asyncio.get_running_loop().run_in_executor(_HASHING, _HASHER.hash, _normal(password))


async def matches(stored: str | None, password: str) -> bool:
    return await asyncio.get_running_loop().run_in_executor(_HASHING, _matches, stored, _normal(password))


def _matches(stored: str | None, password: bytes) -> bool:
    if stored is None:
        # An unknown account costs a hash too, so that the timing does not reveal which accounts exist.
        _HASHER.hash(password)
        return False
    try:
        return _HASHER.verify(stored, password)
    except VerificationError:
        return False


def _normal(password: str) -> bytes:
    return normalised(password).encode(errors="replace")


class Throttle:
    """Limits password guesses. Each is counted before it is checked, so concurrent guesses cannot exceed the limit."""

    def __init__(self, now: Callable[[], int]) -> None:
        self._now = now
        self._windows: TLRUCache[str, tuple[int, int], int] = TLRUCache(
            _MAX_TRACKED, lambda _key, window, _now: window[0], timer=now
        )
        """The end of each key's window, and its guesses so far. An entry expires with its window."""

    def admit(self, account: str, address: str) -> None:
        now = self._now()
        limits = {_account_key(account): _GUESSES_PER_ACCOUNT, address: _GUESSES_PER_ADDRESS}
        windows = {key: self._windows.get(key, (now + _WINDOW, 0)) for key in limits}
        for key, (ends_at, guesses) in windows.items():
            if guesses >= limits[key]:
                minutes = math.ceil((ends_at - now) / MINUTE)
                raise TooMany(
                    msg(
                        "Too many wrong passwords. Try again in {minutes} min, or use `wakeline sign-in-link`",
                        minutes=minutes,
                    )
                )
        self._windows.update({key: (ends_at, guesses + 1) for key, (ends_at, guesses) in windows.items()})

    def forgive(self, account: str, address: str) -> None:
        """Uncounts a correct guess.

        Earlier wrong guesses still count, since another workspace may have the same email.
        """
        for key in {_account_key(account), address}:
            if window := self._windows.get(key):
                ends_at, guesses = window
                self._windows[key] = ends_at, guesses - 1


def _account_key(account: str) -> str:
    return digest(fold(account))
