import itertools
from typing import get_args

import pytest

from wakeline.pipeline.inbound.decide import EntryContext, decide
from wakeline.workspace.mirror.records import BindingEntryState

TABLE = [
    ({"addressed": True}, "accepted", "accepted"),
    ({"addressed": True, "policy": "ignore"}, "accepted", "accepted"),
    ({"addressed": True, "standing": "untrusted"}, "held", "held"),
    ({"addressed": True, "standing": "blocked"}, "ignored", None),
    ({"addressed": True, "tombstoned": True}, "dropped_tombstoned", None),
    ({}, "recorded", "recorded"),
    ({"standing": "untrusted"}, "recorded", "recorded"),
    ({"policy": "ignore"}, "ignored", None),
    ({"policy": "may_intervene"}, "accepted", "ambient"),
    ({"policy": "may_intervene", "standing": "untrusted"}, "recorded", "recorded"),
    ({"policy": "may_intervene", "open_to_all": False}, "recorded", "recorded"),
    ({"policy": "may_intervene", "before": "ambient"}, "recorded", "ambient"),
    ({"before": "recorded", "same_text": True}, "duplicate", None),
    ({"before": "recorded", "same_text": True, "addressed": True}, "accepted", "accepted"),
    ({"before": "ambient", "addressed": True}, "accepted", "accepted"),
    ({"before": "recorded", "addressed": True, "outdated": True}, "duplicate", None),
    ({"before": "accepted", "addressed": True}, "recorded", "accepted"),
    ({"before": "held", "addressed": True, "standing": "untrusted"}, "recorded", "held"),
    ({"before": "command", "addressed": True, "same_text": True}, "duplicate", None),
    ({"before": "sent", "addressed": True}, "ignored", None),
]


@pytest.mark.parametrize(("situation", "status", "state"), TABLE)
def test_the_table(situation, status, state):
    assert decide(EntryContext(**situation))[:2] == (status, state)


def test_only_a_trusted_sender_wakes_and_only_once():
    flags = ("addressed", "open_to_all", "tombstoned", "same_text", "outdated")
    choices = {
        "policy": ("record_only", "ignore", "may_intervene"),
        "standing": ("trusted", "untrusted", "blocked"),
        "before": (None, *get_args(BindingEntryState)),
    } | dict.fromkeys(flags, (False, True))
    situations = [EntryContext(**dict(zip(choices, it, strict=True))) for it in itertools.product(*choices.values())]
    waking = [it for it in situations if decide(it).status == "accepted"]
    assert {it.standing for it in waking} == {"trusted"}
    assert {it.before for it in waking} == {None, "recorded", "ambient", "fetched"}
    assert {it.tombstoned for it in waking} == {False}
