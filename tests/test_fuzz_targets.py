"""Runs the fuzzer's targets without atheris: on their seeds, on a few mutations, and on what they once found."""

import pytest

from fuzz.mutation import mutated
from fuzz.payloads import PROVIDERS
from fuzz.targets import NAMES, open_target


@pytest.mark.parametrize("name", NAMES)
def test_a_target_passes_its_seeds_and_their_mutations(name):
    with open_target(name) as target:
        results = [target.check(seed) for seed in target.seeds]
        if name in PROVIDERS:
            assert results.count(0) <= 1 < len(results), "The seeds no longer become facts"
        for seed in target.seeds if target.takes_json else ():
            for number in range(10):
                target.check(mutated(seed, number, lambda data: data[::-1]))


def test_a_lone_surrogate_in_an_id_that_is_looked_up_still_gives_a_fact():
    with open_target("slack") as target:
        press = next(seed for seed in target.seeds if b"block_actions" in seed)
        assert target.check(press.replace(b'"user": {"id": "', rb'"user": {"id": "\ud83d')) == 1
