"""Changes one value somewhere in a JSON document."""

import copy
import json
from random import Random

_AWKWARD = [
    *(None, True, False, [], {}, [None], [{}], [[]]),
    *(0, -1, 1.5, 2**31, 2**63, -(2**63) - 1, 10**30, 10**400, 1e308, float("inf"), float("nan")),
    *("", " ", "0", "-1", "²", "９", "9" * 20, "9" * 5000, "a" * 600, "\x00", "\ud83d", "a\r\nb", "😀"),
    *("..", "../a", "/", "?", "#", "%", "{", "{}", "[]", "null", "http://[", "<", "@", ":"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2030-01-01T00:00:00"),
]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def mutated(data, seed, mutate_bytes):
    random = Random(seed)
    try:
        document = json.loads(data)
        places = list(_places(document))
    except (ValueError, RecursionError):
        places = []
    if not places:
        return mutate_bytes(data)
    parent, key = random.choice(places)
    old, choice = parent[key], random.random()
    if choice < 0.1:
        del parent[key]
    elif choice < 0.2:
        other, other_key = random.choice(places)
        parent[key] = copy.deepcopy(other[other_key])
    elif choice < 0.65 or not isinstance(old, str):
        parent[key] = random.choice(_AWKWARD)
    elif old.startswith("{"):  # Lark sends JSON inside a string.
        parent[key] = mutated(old.encode(errors="replace"), seed + 1, mutate_bytes).decode(errors="replace")
    else:
        parent[key] = mutate_bytes(old.encode(errors="replace")).decode(errors="surrogateescape")
    return json.dumps(document).encode()
