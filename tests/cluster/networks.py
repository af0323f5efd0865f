"""Several relays on one hand-worked network, which can lose packets and be cut."""

import asyncio
import itertools
import random

from protocol.audits import Verdict
from protocol.jobs import Cancel, End, Frame, Job, Outcome, Tokens
from server.cluster.hosting import Hosting
from server.cluster.loads import Loads
from server.cluster.mesh import EVERYONE, Mesh
from server.cluster.mirrors import Mirrors
from server.routing.relay import TICK_S, Relay
from tests.server.pools import EOS, MODEL, Pool


class Node(Pool):
    def __init__(self, name, first_attempt):
        super().__init__()
        self.name, self.mesh, self.closed, self.skew_ms = name, Mesh(), [], 0
        self.leads = True
        self.relay = Relay(first_attempt)
        self.relay.dispatcher.on_settled = self.settled.append
        self.mirrors = Mirrors(self.mesh, self.relay, lambda _: Verdict.CLEAR)
        self.hosting = Hosting(self.mesh, name, self.relay, self.mirrors)
        self.loads = Loads(self.mesh, self.relay, lambda: [MODEL])
        self.hosting.close = self._close

    def connect(self, name, **fields):
        """As the roster and a link would."""
        scratch = Pool()
        machine = scratch.machine(name, **fields)
        worker = Worker(self, machine, fields.get("slots", 4))
        machine.send = worker.hear
        self.hosting.arrive(machine)
        self.relay.add(machine, self.now_s)
        self.hosting.on_heartbeat(machine, machine.heartbeat, self.now_s)
        return worker

    def disconnect(self, machine, blame=True):
        self.hosting.depart(machine, blame, True)
        self.relay.remove(machine, self.now_s, blame)

    def _close(self, machine, violation):
        self.closed.append((machine.id, violation and str(violation)))
        self.disconnect(machine)


class Worker:
    """It runs as many jobs as it has slots, and queues the rest. Token n is `word_at(n)`."""

    def __init__(self, node, machine, slots):
        self.node, self.machine, self.slots = node, machine, slots
        self.jobs, self.heard, self.most_jobs, self.frozen = {}, [], 0, False
        self._numbers, self._cancelled = {}, []

    def hear(self, order):
        self.heard.append(order)
        if isinstance(order, Job):
            self.jobs[order.attempt] = len(order.generated), order.max_tokens
            self._numbers[order.attempt] = itertools.count()
            self.most_jobs = max(self.most_jobs, len(self.jobs))
        elif isinstance(order, Cancel) and self.jobs.pop(order.attempt, None):
            self._cancelled.append(order.attempt)

    @property
    def is_linked(self):
        return self.node.relay.machines.get(self.machine.id) is self.machine

    def step(self):
        events = [End(a, next(self._numbers[a]), Outcome.CANCELLED) for a in self._cancelled]
        self._cancelled = []
        for attempt, (done, most) in list(self.jobs.items())[: self.slots]:
            events.append(Tokens(attempt, next(self._numbers[attempt]), [word_at(done)]))
            self.jobs[attempt] = done + 1, most
            if done + 1 == most:
                events.append(End(attempt, next(self._numbers[attempt]), Outcome.FINISHED))
                del self.jobs[attempt]
        self.say(*events)

    def say(self, *events):
        self.node.hosting.on_frame(self.machine, Frame(list(events)), self.node.now_s)


def word_at(position):
    token = 40 + position % 50
    assert token != EOS
    return token


def is_whole(answer):
    return answer.error is None and answer.tokens == [*map(word_at, range(answer.max_tokens))]


class Network:
    def __init__(self, size=2, seed=0):
        self.nodes = [Node(f"node{n}", n * 10**6) for n in range(size)]
        self.workers, self.cut, self.loss = [], set(), 0.0
        self.rng, self._ticks = random.Random(seed), 0
        self.wait(1)

    def connect(self, node, name, **fields):
        self.workers.append(worker := node.connect(name, **fields))
        self.deliver()
        return worker

    def deliver(self):
        while packets := [(n, *each) for n in self.nodes for each in self._outgoing(n)]:
            for sender, to, packet in packets:
                for node in self.nodes:
                    heard = node is not sender and to in (node.name, EVERYONE)
                    if heard and not {node, sender} & self.cut and self.rng.random() >= self.loss:
                        node.mesh.receive(sender.name, packet)

    async def until(self, work):
        task = asyncio.ensure_future(work)
        while not task.done():
            self.deliver()
            await asyncio.sleep(0)
        return task.result()

    def wait(self, seconds):
        """Each worker takes one step in a tick."""
        for _ in range(round(seconds / TICK_S)):
            self._ticks += 1
            for node in self.nodes:
                node.now_s = node.mesh.now_s = self._ticks * TICK_S
                node.mesh.now_ms = 10**9 + round(node.now_s * 1000) + node.skew_ms
            for worker in self.workers:
                if worker.is_linked and not worker.frozen:
                    worker.step()
            self.deliver()
            for node in self.nodes:
                node.mesh.tick()
                node.mirrors.tick()
                node.relay.tick(node.now_s, node.leads)
                if self._ticks % 4 == 0:
                    node.loads.make_round()
            self.deliver()

    def _outgoing(self, node):
        node.loads.tell_changes()
        return node.mesh.outgoing()
