import functools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers

from agent_core.models.splitting import SPLITTINGS, Splitting
from server.language import words
from server.language.encoder import PromptEncoder

BITS = [
    *("the", "The", "POOL", "'s", "'", "7", "123", ".", "/", "_", "<", "(", "\0", "\x1c", "<b>"),
    *(" ", " ", "  ", "\n", "\r\n", "\t", "\xa0", "\x85", "é", "e\u0301", "\u0338", "中", "да"),
]
RULES = {rule: name for name, rule in SPLITTINGS.items()}


def trained(splitter, nfc=False):
    """Its merges know no word's edge, so only the splitter keeps words apart."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=2000, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([a + b for a in BITS for b in BITS], trainer)
    tokenizer.pre_tokenizer = splitter
    if nfc:
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<|end|>"])
    tokenizer.add_tokens([AddedToken("<b>", normalized=False)])
    return tokenizer


def goes_by_words(tokenizer):
    return words.goes_by_words(json.loads(tokenizer.to_str()), tokenizer)


@functools.cache
def family(name):
    tokenizer = trained(SPLITTINGS[name].pre_tokenizer(), SPLITTINGS[name].nfc)
    assert goes_by_words(tokenizer)
    return tokenizer, PromptEncoder(tokenizer.to_str().encode(), "", ())


@pytest.mark.parametrize("name", RULES.values())
@given(st.lists(st.sampled_from([*BITS, "<|end|>"]), max_size=40))
def test_a_text_has_the_same_tokens_word_by_word_as_whole(name, bits):
    (tokenizer, encoder), text = family(name), "".join(bits) + " the" * 10
    assert encoder.encode(text) == tokenizer.encode(text).ids
    assert encoder.encode("".join(bits)) == tokenizer.encode("".join(bits)).ids


@pytest.mark.parametrize(
    "splitter",
    [
        pre_tokenizers.ByteLevel(add_prefix_space=True),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        pre_tokenizers.Metaspace(),
        Splitting((r"\S+ ?|\s+",)).pre_tokenizer(),
        Splitting((r" ?[\p{L}_]+|.",)).pre_tokenizer(),
    ],
)
def test_a_tokenizer_that_cuts_elsewhere_reads_texts_whole(splitter):
    tokenizer, text = trained(splitter), "the POOL's 7 the. (The)"
    assert not goes_by_words(tokenizer)
    encoder = PromptEncoder(tokenizer.to_str().encode(), "", ())
    assert encoder.encode(text) == tokenizer.encode(text).ids


def test_only_short_words_are_kept_and_only_so_many(monkeypatch):
    monkeypatch.setattr(words, "MOST_WORDS", 2)
    asked = []
    table = words.Words(lambda texts: asked.extend(texts) or [t.encode() for t in texts], ())
    for text in ("one secret", "one secret", "two", "six", "one"):
        assert bytes(table.tokens_of(text)) == text.encode()
    assert sorted(asked) == [" secret", " secret", "one", "one", "six", "two"]


def test_a_long_word_is_not_kept_however_few_tokens_it_has():
    asked, word = [], "\x04" * 1000  # SmolLM2 has no token for this, and drops it
    table = words.Words(lambda texts: asked.extend(texts) or [[7] for _ in texts], ())
    assert table.tokens_of(word) == table.tokens_of(word) == [7]
    assert asked == [word, word]


def test_one_text_cannot_overfill_the_table(monkeypatch):
    monkeypatch.setattr(words, "MOST_WORDS", 2)
    asked, text = [], " a b c d e f"
    table = words.Words(lambda texts: asked.extend(texts) or [t.encode() for t in texts], ())
    assert bytes(table.tokens_of(text)) == bytes(table.tokens_of(text)) == text.encode()
    assert len(asked) >= 6 + 4
