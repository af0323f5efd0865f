"""How each family cuts text into words before BPE.

A GGUF file records only a family's name (`tokenizer.ggml.pre`). The rules are those of the
models' own `tokenizer.json` files.
"""

from dataclasses import dataclass

from tokenizers import Regex, pre_tokenizers

_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_DIGIT, _DIGITS = r"\p{N}", r"\p{N}{1,3}"


def _by_letters(letters: str, number: str) -> str:
    return rf"{_SUFFIX}|{_LEAD}[{letters}]+|{number}| ?[^\s{letters}\p{{N}}]+[\r\n]*|{_SPACES}"


def _by_case(suffix: str, number: str) -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{suffix}|{_LEAD}{_UPPER}+{_LOWER}*{suffix}"
    return rf"{words}|{number}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


@dataclass(frozen=True, slots=True)
class Splitting:
    patterns: tuple[str, ...]
    whole_words: bool = False  # a word that is in the vocabulary skips the merges
    nfc: bool = False

    def pre_tokenizer(self) -> pre_tokenizers.PreTokenizer:
        splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in self.patterns]
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        return pre_tokenizers.Sequence([*splits, to_bytes])


_DEEPSEEK = (
    _DIGITS,
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|"
    + _SPACES,
)
_FAMILIES = {
    "gpt-2 phi-2": Splitting((_GPT2,)),
    "mpt olmo": Splitting((_GPT2,), nfc=True),
    "smollm starcoder refact command-r": Splitting((_DIGIT, _GPT2)),
    "llama-bpe llama3 llama-v3 falcon3 lfm2 glm4 glm5": Splitting(
        (_by_letters(r"\p{L}", _DIGITS),), whole_words=True
    ),
    "dbrx smaug-bpe": Splitting((_by_letters(r"\p{L}", _DIGITS),)),
    "qwen2 deepseek-r1-qwen": Splitting((_by_letters(r"\p{L}", _DIGIT),), nfc=True),
    "qwen35": Splitting((_by_letters(r"\p{L}\p{M}", _DIGIT),), nfc=True),
    "gpt-4o llama4": Splitting((_by_case(_SUFFIX + "?", _DIGITS),), whole_words=True),
    "tekken pixtral": Splitting((_by_case("", _DIGIT),), whole_words=True),
    "deepseek-v3": Splitting(_DEEPSEEK),
}
SPLITTINGS = {name: rule for names, rule in _FAMILIES.items() for name in names.split()}

_PROBE = "It's McDonald'S 1234567 cafe\u0301!\n\n/a/b  \t(x) ...\r\n \u4e2d\u6587abc   end  "


def family_of(pre_tokenizer: pre_tokenizers.PreTokenizer) -> str | None:
    """The name of a family that cuts text as this pre-tokenizer does."""
    words = pre_tokenizer.pre_tokenize_str(_PROBE)
    for name, rule in SPLITTINGS.items():
        if rule.pre_tokenizer().pre_tokenize_str(_PROBE) == words:
            return name
    return None
