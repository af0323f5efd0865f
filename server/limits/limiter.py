"""Decides whether a request is within every limit that applies to it, and counts what it uses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct

from protocol.limits import Limits, Restrictions
from server.account import Account
from server.errors import RequestError
from server.limits.meter import MINUTE_S, Meter, Moment
from server.limits.rule import Rule, headers_for, retry_headers

COUNTS_PER_MINUTE = 600


class PoolLimits(Struct, frozen=True, kw_only=True):
    pool: Limits = {}
    models: dict[str, Limits] = {}  # by case-folded name
    each_member: Limits = {}
    each_key: Limits = {}

    def of_member(self, restrictions: Restrictions) -> Limits:
        return self.each_member | restrictions.limits

    def of_key(self, account: Account) -> Limits:
        """Only the operator can put a key above the default."""
        ceilings, own = self.each_key | account.imposed.limits, account.restrictions.limits
        return ceilings | {limit: min(n, ceilings.get(limit, n)) for limit, n in own.items()}


_NO_LIMITS = PoolLimits()


@dataclass(slots=True)
class Pass:
    """One request's place on its meters. They run with no limit too, so a new one starts right."""

    meters: tuple[Meter, ...]
    rules: list[Rule]
    prompt_tokens: int
    most_output_tokens: int | None = None  # what its quotas had room for
    is_line: bool = False  # of a batch
    _tokens: int = 0  # counted so far

    def begin(self, now: Moment) -> dict[str, str]:
        """Return the headers for its response."""
        self._count(1, self.prompt_tokens)
        if not self.rules:
            return {}
        self._pour(1, self.prompt_tokens, now)
        return headers_for(self.rules, now)

    def advance(self, output_tokens: int, now: Moment) -> bool:
        """Return whether its quotas have room for another token."""
        more = self.prompt_tokens + output_tokens - self._tokens
        self._tokens += more
        for meter in self.meters:
            meter.open_tokens += more
        has_room = True
        for rule in self.rules:
            if not rule.counts_tokens:
                continue
            if rule.bucket:
                rule.bucket.pour(more, rule.most, now.steady_s)
            elif rule.used(now) >= rule.most:
                has_room = False
        return has_room

    def end(self, output_tokens: int | None, now: Moment) -> None:
        """None means that nothing was served. Only the rate of requests then remembers it."""
        tokens = 0 if output_tokens is None else self.prompt_tokens + output_tokens
        if self.rules:
            self._pour(0, tokens - self._tokens, now)
        self._count(-1, -self._tokens)
        self._tokens = tokens
        if output_tokens is not None:
            day = now.day
            for meter in self.meters:
                meter.add(day, 1, tokens)

    def refund(self, ended: Moment) -> None:
        for meter in self.meters:
            if meter.day == ended.day:
                meter.add(ended.day, -1, -self._tokens)

    def _count(self, requests: int, tokens: int) -> None:
        self._tokens += tokens
        for meter in self.meters:
            meter.open_requests += requests
            meter.open_lines += requests * self.is_line
            meter.open_tokens += tokens

    def _pour(self, requests: int, tokens: int, now: Moment) -> None:
        for rule in self.rules:
            if bucket := rule.bucket:
                bucket.pour(tokens if rule.counts_tokens else requests, rule.most, now.steady_s)


class _Applying(Struct, frozen=True):
    """It holds while neither the account nor the pool's limits have been replaced."""

    account: Account
    limits: PoolLimits
    meters: tuple[Meter, ...]
    rules: list[Rule]


class Limiter:
    def __init__(self, limits: PoolLimits | None = None) -> None:
        self.limits = limits or _NO_LIMITS
        self.pool = Meter()
        self.models: defaultdict[str, Meter] = defaultdict(Meter)  # by case-folded name
        self.members: defaultdict[str, Meter] = defaultdict(Meter)
        self.keys: defaultdict[str, Meter] = defaultdict(Meter)
        self._applying: dict[tuple[str, str, bool], _Applying] = {}  # by key, model and `is_line`

    def meters(self, key_id: str, member_id: str, model: str) -> tuple[Meter, ...]:
        return self.keys[key_id], self.members[member_id], self.models[model.casefold()], self.pool

    def forget_accounts(self) -> None:
        """Or those of revoked keys and erased members would stay in memory."""
        self._applying.clear()

    def has_any_for(self, account: Account) -> bool:
        own = account.restrictions.limits or account.of_member.limits
        return bool(own) or self.limits != _NO_LIMITS

    def spend_count(self, account: Account, now_s: float) -> None:
        """Raises a refusal."""
        bucket = self.members[account.member_id].recent_counts
        if (over := bucket.drain(COUNTS_PER_MINUTE, now_s) + 1 - COUNTS_PER_MINUTE) > 0:
            message = f"A member may count tokens {COUNTS_PER_MINUTE} times a minute, so slow down."
            headers = retry_headers(over * MINUTE_S / COUNTS_PER_MINUTE)
            raise RequestError(429, message, code="rate_limit_exceeded", headers=headers)
        bucket.level += 1

    def check(
        self,
        account: Account,
        model: str,
        prompt_tokens: int,
        now: Moment,
        others_tokens: Sequence[int] = (),  # the prompts of its other choices, which must fit too
        is_line: bool = False,
    ) -> Pass:
        """Raises a refusal. Nothing is used up until the pass begins."""
        applying = self._applying.get(name := (account.key_id, model, is_line))
        if not (applying and applying.account is account and applying.limits is self.limits):
            applying = self._applying[name] = self._apply(account, model, is_line)
        rules, prompts_tokens = applying.rules, [prompt_tokens, *others_tokens]
        broken, rooms = [], []
        for rule in rules:
            if (left := rule.left(now)) < rule.needed(prompts_tokens):
                broken.append(rule)
            elif rule.counts_tokens and rule.is_quota:
                rooms.append(left - prompt_tokens)
        if broken:
            # The one that lasts longest, so that the advice holds for all of them.
            def lasting(rule: Rule) -> tuple[bool, float]:
                needed = rule.needed(prompts_tokens)
                return needed > rule.most, rule.wait_s(needed, now)

            raise max(broken, key=lasting).refusal(prompts_tokens, now, headers_for(rules, now))
        return Pass(applying.meters, rules, prompt_tokens, min(rooms, default=None), is_line)

    def _apply(self, account: Account, model: str, is_line: bool) -> _Applying:
        meters, limits = self.meters(account.key_id, account.member_id, model), self.limits
        subjects = (
            ("This key", limits.of_key(account)),
            (f"The member {account.member_name}", limits.of_member(account.of_member)),
            (f"The model {model}", limits.models.get(model.casefold(), {})),
            ("The pool", limits.pool),
        )
        rules = [
            Rule(whose, meter, limit, most, is_line)
            for meter, (whose, of_subject) in zip(meters, subjects, strict=True)
            for limit, most in of_subject.items()
        ]
        return _Applying(account, limits, meters, rules)
