"""A text's words depend on that text alone."""

from itertools import pairwise

import pytest

from privopt.data import words

CASES = {
    "Lost CARD, lost!": ["lost", "card", "lost"],
    "": [],
    " ?! ''": [],
    "What\u2019s 'this'\u00a0e-mail\n404": ["what's", "this", "e", "mail", "404"],
    "Straße STRASSE \ufb01n": ["strasse", "strasse", "fin"],
    "Cafe\u0301 CAFÉ ca\u00adfé": ["café"] * 3,
    "ΟΔΟΣ οδος": ["οδοσ"] * 2,
    "हिन्दी भाषा": ["हिन्दी", "भाषा"],
    "退款refund": ["退", "款", "refund"],
    f"key {'a' * 41} \0 \u2764\ufe0f": ["key"],
}


def split(texts):
    found = words.split_words(texts)
    return [[found.spellings[at] for at in found.numbers[a:b]] for a, b in pairwise(found.starts)]


@pytest.mark.parametrize("text", CASES)
def test_a_text_alone(text):
    assert split([text]) == [CASES[text]]


@pytest.mark.parametrize("batch", [3, 100])
def test_texts_together_in_any_batches(batch, monkeypatch):
    monkeypatch.setattr(words, "BATCH", batch)
    assert split([*CASES] * 2) == [*CASES.values()] * 2
    spellings = words.split_words([*CASES] * 2).spellings
    assert len(spellings) == len(set(spellings))


def test_typed_accents_and_soft_hyphens_make_no_words_of_their_own():
    assert words.split_words(["don\xb4t don't \xb4 \u0301 cafe\xad\u0301 caf\xe9"]).spellings == [
        "don't",
        "caf\xe9",
    ]
