"""What both kinds of sandbox do to the process that enters them."""

import ctypes
import os

_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38
_CAPABILITY_VERSION = 0x20080522


class SandboxUnavailable(Exception):
    """The message says why, and what would mend it."""


def capabilities() -> list[int]:
    """The effective, permitted and inheritable sets, as bit masks."""
    halves = (ctypes.c_uint32 * 6)()
    call_libc("capget", _header(), halves)
    return [low | high << 32 for low, high in zip(halves[:3], halves[3:], strict=True)]


def drop_privileges(held: list[int], kept: int) -> None:
    """Leaves this process those of the `held` capabilities that are in `kept`. No program can give it more."""
    sets = [each & kept for each in held]
    call_libc("capset", _header(), (ctypes.c_uint32 * 6)(*sets, *(each >> 32 for each in sets)))
    call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    # The process's own children share its sandbox. This keeps them out of its memory, which holds the agent's key.
    call_libc("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def call_libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _header() -> object:
    return (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
