"""How many tokens a chat template adds to a conversation's words, by the soak's own count."""

from jinja2.sandbox import SandboxedEnvironment
from tokenizers import Tokenizer

from protocol.manifest import Manifest

OPENING = "Q:"  # of each question, so that no template can strip its first word's space


def framing_tokens(manifest: Manifest, tokenizer: Tokenizer, word: str, turns: int) -> int:
    """`word` is one token, and stands for each question and each earlier answer."""
    question = {"role": "user", "content": OPENING + word}
    messages = [question, *[{"role": "assistant", "content": word}, question] * (turns - 1)]
    template = SandboxedEnvironment().from_string(manifest.chat_template)
    text = template.render(manifest.template_tokens, messages=messages, add_generation_prompt=True)
    return len(tokenizer.encode(text, add_special_tokens=False)) - len(messages)
