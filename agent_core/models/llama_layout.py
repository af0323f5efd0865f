"""How a llama-architecture checkpoint's settings and tensors are named and laid out in GGUF."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from agent_core.models.problems import BadModel

_USE_GGUF = "so use a GGUF file of it"

_Size = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
_Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]


class Rope(msgspec.Struct, frozen=True):
    rope_type: str | None = None
    type: str | None = None  # the older name of `rope_type`
    rope_theta: _Positive | None = None
    factor: _Positive = 1.0
    low_freq_factor: _Positive = 1.0
    high_freq_factor: _Positive = 4.0
    original_max_position_embeddings: _Size = 8192

    @property
    def kind(self) -> str:
        return self.rope_type or self.type or "default"


class LlamaConfig(msgspec.Struct, frozen=True):
    vocab_size: _Size
    hidden_size: _Size
    intermediate_size: _Size
    num_hidden_layers: _Size
    num_attention_heads: _Size
    max_position_embeddings: _Size
    num_key_value_heads: _Size | None = None
    head_dim: _Size | None = None
    rms_norm_eps: _Positive = 1e-6
    rope_theta: _Positive = 10_000.0
    rope_scaling: Rope | None = None
    rope_parameters: Rope | None = None  # the newer home of the two above
    hidden_act: str = "silu"
    attention_bias: bool = False
    mlp_bias: bool = False
    tie_word_embeddings: bool = False
    sliding_window: _Size | None = None

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def rope(self) -> Rope:
        return self.rope_parameters or self.rope_scaling or Rope()

    @property
    def rope_base(self) -> float:
        return self.rope.rope_theta or self.rope_theta

    @property
    def context_tokens(self) -> int:
        """Within its window, a sliding-window model is a plain one."""
        return min(self.max_position_embeddings, self.sliding_window or 2**31)


@dataclass(frozen=True, slots=True)
class Tensor:
    source: str
    target: str
    shape: tuple[int, ...]
    rotary_heads: int | None = None


def read_config(raw: dict[str, Any]) -> LlamaConfig:
    if raw.get("model_type") not in ("llama", "mistral"):
        kind = raw.get("model_type")
        raise BadModel(f"it is a {kind!r} model and only llama ones can be converted, {_USE_GGUF}")
    if "quantization_config" in raw or "quantization" in raw:
        raise BadModel(f"its weights are already quantised for another runtime, {_USE_GGUF}")
    try:
        config = msgspec.convert(raw, LlamaConfig, strict=False)
    except msgspec.ValidationError as error:
        raise BadModel(f"its config.json is wrong ({error}), so correct that") from None
    if config.hidden_act != "silu" or config.rope.kind not in ("default", "linear", "llama3"):
        raise BadModel(f"it uses {config.hidden_act} with {config.rope.kind} RoPE, {_USE_GGUF}")
    return config


def tensors_of(config: LlamaConfig) -> Iterator[Tensor]:
    hidden, inner, heads = config.hidden_size, config.intermediate_size, config.num_attention_heads
    queries, keys = heads * config.head_size, config.kv_heads * config.head_size
    yield Tensor("model.embed_tokens.weight", "token_embd.weight", (config.vocab_size, hidden))
    yield Tensor("model.norm.weight", "output_norm.weight", (hidden,))
    if not config.tie_word_embeddings:
        yield Tensor("lm_head.weight", "output.weight", (config.vocab_size, hidden))
    layer_parts = [
        Tensor("input_layernorm", "attn_norm", (hidden,)),
        Tensor("self_attn.q_proj", "attn_q", (queries, hidden), heads),
        Tensor("self_attn.k_proj", "attn_k", (keys, hidden), config.kv_heads),
        Tensor("self_attn.v_proj", "attn_v", (keys, hidden)),
        Tensor("self_attn.o_proj", "attn_output", (hidden, queries)),
        Tensor("post_attention_layernorm", "ffn_norm", (hidden,)),
        Tensor("mlp.gate_proj", "ffn_gate", (inner, hidden)),
        Tensor("mlp.up_proj", "ffn_up", (inner, hidden)),
        Tensor("mlp.down_proj", "ffn_down", (hidden, inner)),
    ]
    biased = {"self_attn": config.attention_bias, "mlp": config.mlp_bias}
    for layer in range(config.num_hidden_layers):
        for part in layer_parts:
            source, target = f"model.layers.{layer}.{part.source}", f"blk.{layer}.{part.target}"
            yield Tensor(f"{source}.weight", f"{target}.weight", part.shape, part.rotary_heads)
            if biased.get(part.source.partition(".")[0]):
                yield Tensor(f"{source}.bias", f"{target}.bias", part.shape[:1], part.rotary_heads)


def rotary_row_order(rows: int, heads: int) -> NDArray[np.intp]:
    """Hugging Face rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    return np.arange(rows).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()


def llama3_rope_divisors(config: LlamaConfig) -> NDArray[np.float32]:
    """Llama 3 slows long wavelengths by `factor`, keeps short ones, and blends those between."""
    rope = config.rope
    wavelengths = (
        2 * math.pi * config.rope_base ** (np.arange(0, config.head_size, 2) / config.head_size)
    )
    turns = rope.original_max_position_embeddings / wavelengths
    kept = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope.factor), np.float32)
