"""Which answers a machine's model may be given: by its context, its owner's terms, and trust."""

from protocol.heartbeat import ModelState
from protocol.money import Price
from server.routing.answer import Answer
from server.routing.machine import Machine


class Offer:
    def __init__(self, machine: Machine, state: ModelState) -> None:
        self.machine = machine
        self.restate(state)

    def restate(self, state: ModelState) -> None:
        self.state = state
        # So its terms allow every answer, and it honours every one.
        is_open = state.floor is None and state.max_prompt_tokens is None
        self.sets_no_terms = is_open and self.is_replayable

    def fits(self, tokens: int) -> bool:
        return self.state.context_tokens is None or tokens < self.state.context_tokens

    def is_paid_enough(self, pay: Price) -> bool:
        return self.state.floor is None or pay.meets(self.state.floor)

    def is_within_cap(self, prompt_tokens: int) -> bool:
        cap = self.state.max_prompt_tokens
        return cap is None or prompt_tokens <= cap

    def context_for(self, own: bool, model_context: int) -> int:
        """One more than the longest prompt that it takes."""
        cap = None if own else self.state.max_prompt_tokens
        context = min(self.state.context_tokens or model_context, model_context)
        return context if cap is None else min(context, cap + 1)

    def is_own(self, answer: Answer) -> bool:
        return self.machine.member_id == answer.account.member_id

    def terms_allow(self, answer: Answer) -> bool:
        """An owner's terms bind only other members."""
        return (
            self.is_paid_enough(answer.pay) and self.is_within_cap(answer.prompt_span)
        ) or self.is_own(answer)

    @property
    def is_replayable(self) -> bool:
        """Whether it can be audited, and can audit."""
        return self.state.auditable and not self.state.coarse_cache

    @property
    def serves_others(self) -> bool:
        """What cannot be audited must be taken on trust."""
        return self.is_replayable or self.machine.trusted

    def honours(self, answer: Answer) -> bool:
        """Whether it may be given this answer, and would do all that it asks."""
        if self.state.auditable:
            return self.serves_others or self.is_own(answer)
        prompt = answer.prompt
        plain = (prompt.grammar is None or prompt.grammar_helps_only) and answer.rivals is None
        return plain and (self.machine.trusted or self.is_own(answer))

    def suits(self, answer: Answer) -> bool:
        """By context, terms and trust, however its machine is doing."""
        return (
            self.fits(answer.span)
            and self.honours(answer)
            and self.terms_allow(answer)
            and answer.wants.trust.allows(self.is_own(answer), self.machine.trusted)
        )
