"""The peer: llama-server from the xllamacpp wheel. It runs until its standard input closes."""

import json
import sys

import xllamacpp

CONTEXT_TOKENS_PER_SLOT = 1024


def main(path: str, threads: int, slots: int) -> None:
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.n_parallel = slots
    params.n_ctx = CONTEXT_TOKENS_PER_SLOT * slots
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    params.verbosity = 0
    server = xllamacpp.Server(params)
    print(json.dumps({"base_url": f"{server.listening_address}/v1", "api_key": "none"}), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
