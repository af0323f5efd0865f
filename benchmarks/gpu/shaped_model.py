"""A model as large and as costly as Llama 3.1 8B at 4 bits, with random weights."""

from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray
from tokenizers.pre_tokenizers import ByteLevel

_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_Q4_K = gguf.GGMLQuantizationType.Q4_K
_NIBBLE_MEAN, _NIBBLE_DEVIATION = 7.5, 4.61
_UNIT_SCALES = [1] * 8 + [0x11] * 4  # a block's eight scales and eight minimums, as they are packed
# Each layer adds little, so that the next token still depends on the last and answers do not loop.
_GAINS = {"attn_output": 0.1, "ffn_down": 0.1}


@dataclass(frozen=True, slots=True)
class Shape:
    layers: int = 32
    width: int = 4096
    inner: int = 14_336
    heads: int = 32
    kv_heads: int = 8
    vocabulary: int = 128_256
    context: int = 131_072


def write_model(path: Path, shape: Shape) -> Path:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_S)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_context_length(shape.context)
    writer.add_rope_freq_base(500_000.0)
    writer.add_layer_norm_rms_eps(1e-5)
    _add_tokenizer(writer, shape.vocabulary)
    _add_weights(writer, shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_tokenizer(writer: gguf.GGUFWriter, size: int) -> None:
    """Text is read a byte at a time, but for the one merge that llama.cpp insists on."""
    tokens = ["<|im_start|>", "<|im_end|>", *sorted(ByteLevel.alphabet()), "zz"]
    tokens += [f"Ġw{number}" for number in range(size - len(tokens))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL] * 2 + [gguf.TokenType.NORMAL] * (size - 2))
    writer.add_token_merges(["z z"])
    writer.add_eos_token_id(1)
    writer.add_chat_template(_TEMPLATE)


def _add_weights(writer: gguf.GGUFWriter, shape: Shape) -> None:
    rng, width, inner = np.random.default_rng(0), shape.width, shape.inner
    norm, kv_width = np.ones(width, np.float32), width // shape.heads * shape.kv_heads

    def add(name: str, rows: int, columns: int, gain: float) -> None:
        blocks = _random_blocks(rng, rows, columns, gain / columns**0.5)
        writer.add_tensor(f"{name}.weight", blocks, raw_dtype=_Q4_K)

    add("token_embd", shape.vocabulary, width, width**0.5)
    add("output", shape.vocabulary, width, 2.0)
    writer.add_tensor("output_norm.weight", norm)
    matrices = {
        **dict.fromkeys(("attn_q", "attn_output"), (width, width)),
        **dict.fromkeys(("attn_k", "attn_v"), (kv_width, width)),
        **dict.fromkeys(("ffn_gate", "ffn_up"), (inner, width)),
        "ffn_down": (width, inner),
    }
    for layer in range(shape.layers):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", norm)
        for name, (rows, columns) in matrices.items():
            add(f"blk.{layer}.{name}", rows, columns, _GAINS.get(name, 1.0))


def _random_blocks(
    rng: np.random.Generator, rows: int, columns: int, deviation: float
) -> NDArray[np.uint8]:
    """Random nibbles under fixed scales, which is far quicker than quantising numbers."""
    numbers, size = gguf.GGML_QUANT_SIZES[_Q4_K]
    words = rng.bit_generator.random_raw(rows * columns // numbers * size // 8)
    blocks = words.view(np.uint8).reshape(-1, size)
    step = deviation / _NIBBLE_DEVIATION
    blocks[:, :4] = np.array([step, step * _NIBBLE_MEAN], np.float16).view(np.uint8)
    blocks[:, 4:16] = _UNIT_SCALES
    return blocks.reshape(rows, -1)
