"""The GPU benchmark's model, whose quantised blocks are written directly."""

from contextlib import closing

import gguf
import numpy as np
import pytest

from agent_core.models.prepare import prepare
from backends.engine import Feed
from benchmarks.gpu.shaped_model import Shape, write_model
from tests.support.helpers import Notes
from tests.support.tiny_models import open_engine

SMALL = Shape(layers=2, width=256, inner=512, heads=4, kv_heads=2, vocabulary=600, context=2048)


def test_its_weights_are_centred_and_its_next_token_depends_on_the_last(tmp_path, store):
    path = write_model(tmp_path / "small.gguf", SMALL)
    tensor = next(t for t in gguf.GGUFReader(path).tensors if t.name == "blk.1.ffn_up.weight")
    weights = gguf.dequantize(tensor.data, tensor.tensor_type)
    assert (weights.mean(), weights.std()) == pytest.approx((0, SMALL.width**-0.5), abs=0.002)

    with closing(open_engine(prepare(str(path), store, Notes()).manifest, store)) as engine:
        one, other = engine.forward([Feed(0, [10, 20, 30], (1, 2))])
        assert abs(np.corrcoef(one, other)[0, 1]) < 0.3
