"""Makes time-ordered and derived UUIDs, as text. None of them is a secret."""

from hashlib import blake2b
from random import getrandbits

STAMPS_PER_MILLISECOND = 4096


def ordered_id(stamp: int) -> str:
    """A version 7 UUID that sorts by `stamp`."""
    digits = f"{stamp:015x}{getrandbits(62) | 1 << 63:016x}"
    return f"{digits[:8]}-{digits[8:12]}-7{digits[12:15]}-{digits[15:19]}-{digits[19:]}"


def stamp_of(ordered: str) -> int:
    """The stamp that `ordered_id` was given."""
    return int(ordered[:8] + ordered[9:13] + ordered[15:18], 16)


def first_id_at(moment: int) -> str:
    """Sorts after every ordered id made before `moment`, and before the rest."""
    return ordered_id(moment * STAMPS_PER_MILLISECOND)[:13]


def derived_id(*parts: str) -> str:
    """A version 8 UUID that is the same for the same parts, so that a row can be addressed without a look-up."""
    digits = blake2b("\x00".join(parts).encode(errors="replace"), digest_size=15).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"
