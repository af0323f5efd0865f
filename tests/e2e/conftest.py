import pytest

from tests.support.computers import computers
from tests.support.tiny_models import write_hybrid_gguf


@pytest.fixture
def computer(tmp_path, shared_store, smollm):
    """Makes computers. They share a store that holds the real model, unless given `models=None`."""
    with computers(tmp_path, shared_store.root) as make:
        yield make


@pytest.fixture(scope="module")
def host(tmp_path_factory, shared_store, smollm):
    """A computer on which `lendwatt up` runs for the whole module, as `host.pool`."""
    with computers(tmp_path_factory.mktemp("pool"), shared_store.root) as make:
        host = make("host")
        host.pool = host.host("up", "--threads", 1)
        yield host
        assert "Traceback" not in host.pool.stderr


@pytest.fixture
def tiny_gguf(tmp_path):
    return write_hybrid_gguf(tmp_path / "tiny.gguf")
