"""`python -P -m backends.worker` serves one model; with `devices` it lists the hardware."""

import signal
import sys
import time

import msgspec

from backends.worker.messages import Broken, Device, Load, Ready
from backends.worker.pipe import Pipe
from protocol.fields import one_line
from protocol.jobs import Cancel, Frame, Job


def serve(pipe: Pipe) -> None:
    from backends.batcher import Batcher
    from backends.llama.loading import load_engine

    load = pipe.inbox.get()
    assert isinstance(load, Load)
    engine, device = load_engine(load)
    limits = engine.limits
    pipe.send(Ready(context_tokens=limits.context_tokens, slots=limits.sequences, device=device))

    batcher = Batcher(engine, load.vocab_size, time.perf_counter)
    while True:
        while batcher.idle or not pipe.inbox.empty():
            message = pipe.inbox.get()
            if isinstance(message, Job):
                batcher.submit(message)
            elif isinstance(message, Cancel):
                batcher.cancel(message.attempt)
        if events := batcher.step():
            pipe.send(Frame(events))


def main() -> int:
    # Ctrl-C reaches the whole process group, and the agent decides what happens next.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.argv[1:2] == ["devices"]:
        from backends.llama.library import usable_gpus

        devices = [*usable_gpus(barred=sys.argv[2:]).values(), Device.cpu()]
        sys.stdout.buffer.write(msgspec.json.encode(devices))
        return 0
    pipe = Pipe()
    try:
        serve(pipe)
    except Exception as error:
        pipe.send(Broken(one_line(str(error), 300) or type(error).__name__))
    return 1


if __name__ == "__main__":
    sys.exit(main())
