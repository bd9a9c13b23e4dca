"""Folding text that anyone can send. Python takes quadratic time to put a run of combining marks in order."""

import unicodedata

import pytest

from wakeline.workspace.identity import passwords
from wakeline.workspace.identity.names import fold

MARKS = "a" + "\u0301" * 2000 + "\u0316" * 2000


@pytest.fixture
def normalised_lengths(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))
    return lengths


async def test_a_run_of_marks_is_never_normalised_at_once(normalised_lengths):
    assert len(fold(MARKS)) == len(MARKS) - 1
    assert not await passwords.matches(None, MARKS)
    assert max(normalised_lengths) < 200


@pytest.mark.parametrize("indent", range(0, 140, 7))
def test_a_long_text_folds_as_its_words_do(indent):
    assert fold(" " * indent + "Cafe\u0301 ｶﾞｲﾄﾞ\n" * 100) == ("café ガイド\n" * 100).strip()
