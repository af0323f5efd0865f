"""A relay whose machines and clock are worked by hand."""

from collections import Counter

from msgspec.structs import replace

from protocol.admin import Scope, Strategy
from protocol.heartbeat import Heartbeat, Holding, ModelState, Speed
from protocol.jobs import End, Frame, Job, Outcome, Sampling, Tokens
from protocol.money import Price
from server.account import Account
from server.language.model import Prompt
from server.routing.answer import Answer
from server.routing.machine import Machine
from server.routing.record import Reliability, TrackRecord
from server.routing.relay import TICK_S, Relay
from server.routing.wants import Wants
from tests.support.fakes import VARIANT, served_model
from tests.support.tiny_models import tiny_tokenizer

MODEL = served_model(context_tokens=100_000)
(EOS,) = MODEL.manifest.end_tokens


def ids(text):
    return tiny_tokenizer().encode(text).ids


def speed(times):
    """Of a GPU that many times as fast as an ordinary one."""
    return Speed(prefill_tokens_per_s=500 * times, tokens_per_s=30 * times)


class Pool:
    def __init__(self, strategy=Strategy.SOONEST):
        self.now_s, self.settled, self.sent = 0.0, [], {}
        self.pay = Price()  # for the requests to come
        self.relay = Relay(strategy=strategy)
        self.relay.dispatcher.on_settled = self.settled.append

    def machine(self, name, holding=Holding.LOADED, member="other", trusted=False, **fields):
        """Other fields are its heartbeat's or its model's. It has a good record unless `new`."""
        record = TrackRecord(Reliability() if fields.pop("new", False) else Reliability(98, 98))
        send = self.sent.setdefault(name, []).append
        machine = Machine(name, member, ("generate",), send, trusted, record)
        self.relay.add(machine, self.now_s)
        state = {key: fields.pop(key) for key in ModelState.__struct_fields__ if key in fields}
        state = {"name": "tiny", "variant": VARIANT, "holding": holding, "on_gpu": True} | state
        state.setdefault("cache_tokens", MODEL.manifest.context_tokens)
        beat = {"state": "-", "takes_jobs": True, "models": (ModelState(**state),)} | fields
        self.relay.on_heartbeat(machine, Heartbeat(**beat), self.now_s)
        return machine

    def beat(self, machine, **changes):
        self.relay.on_heartbeat(machine, replace(machine.heartbeat, **changes), self.now_s)

    def ask(
        self,
        max_tokens=50,
        stops=(),
        member="member",
        prompt=None,
        model=MODEL,
        rivals=None,
        **wants,
    ):
        prompt = prompt or Prompt([1] * 20, [0, 17])
        scope = f"scope of {member}"
        account = Account("key", Scope.USE, member, member, None, scope, member == "operator")
        sampling = Sampling(seed=3)
        answer = Answer(
            "id", account, model, prompt, sampling, max_tokens, stops, 0, Wants(**wants), rivals
        )
        answer.pay = self.pay
        self.relay.submit(answer, self.now_s)
        return answer

    def report(self, machine, *events):
        self.relay.on_frame(machine, Frame(list(events)), self.now_s)

    def where(self, answer):
        placed = self.relay.dispatcher.placed.get(answer)
        return placed and placed[0].machine.id

    def say(self, answer, tokens):
        lane, attempt = self.relay.dispatcher.placed[answer]
        self.report(lane.machine, Tokens(attempt.id, attempt.next_event, tokens))

    def finish(self, answer):
        """Return the machine that had it."""
        lane, attempt = self.relay.dispatcher.placed[answer]
        last = Tokens(attempt.id, attempt.next_event, [EOS])
        self.report(lane.machine, last, End(attempt.id, last.number + 1, Outcome.FINISHED))
        return lane.machine.id

    def end_all(self, machine, outcome=Outcome.FAILED):
        ends = [End(a.id, a.next_event, outcome) for a in machine.attempts.values()]
        self.report(machine, *ends)

    def serve(self, requests, **asking):
        """One after another, with no opening in common. Return how many each machine had."""
        prompts = (Prompt([n % 200, n // 200, 1, 1], [0, 3]) for n in range(requests))
        return Counter(self.finish(self.ask(prompt=prompt, **asking)) for prompt in prompts)

    def wait(self, seconds, silent=()):
        """Agents go on sending pulses, but for the silent."""
        for _ in range(round(seconds / TICK_S)):
            self.now_s += TICK_S
            for machine in self.relay.machines.values():
                if machine not in silent:
                    self.report(machine)
            self.relay.tick(self.now_s)

    def jobs(self):
        return {name: sum(isinstance(m, Job) for m in sent) for name, sent in self.sent.items()}


def long_prompt(*turn_ends, word=1):
    return Prompt([word] * turn_ends[-1], [0, *(end - 3 for end in turn_ends)])
