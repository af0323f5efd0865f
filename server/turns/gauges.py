"""Each meter as all coordinators agree on it, and how that is merged with the one in memory.

Whoever has the turn has read all earlier ones, so it writes totals and levels whole. What is under
way is kept by coordinator, so that a buried one's part falls away.
"""

import functools
from collections.abc import Collection, Iterable, Mapping

from msgspec import structs

from protocol.limits import Subject
from server.account import Account
from server.limits.limiter import Limiter
from server.limits.meter import Bucket, Meter
from server.turns.claim import Claim
from server.turns.gauge import Counts, Gauge, Level, Name, Part

_NO_PART = Part()


def names_for(account: Account, model: str) -> tuple[Name, ...]:
    key, member = (Subject.KEY, account.key_id), (Subject.MEMBER, account.member_id)
    return key, member, (Subject.MODEL, model.casefold()), (Subject.POOL, "")


class Gauges:
    def __init__(self, coordinator_id: str, limiter: Limiter) -> None:
        self._id = coordinator_id
        self._limiter = limiter
        self._agreed: dict[Name, Gauge] = {}
        self._seated: Collection[str] = ()
        self._touched: set[Name] = set()
        self._offered: dict[Name, Gauge] = {}
        self._poured: list[tuple[Bucket, int]] = []  # in those

    def touch(self, names: Iterable[Name]) -> None:
        """The first time, do so before its meter changes."""
        for name in names:
            self._touched.add(name)
            self._last_agreed(name)

    def hear(
        self, news: Mapping[Name, Gauge], seated: Collection[str], ahead_s: float, now_s: float
    ) -> dict[str, Claim]:
        """Return the others' claims, by holder. The database's clock is `ahead_s` of ours."""
        if any(who not in seated for who in self._seated):
            bereft = {
                n: g for n, g in self._agreed.items() if any(w not in seated for w in g.parts)
            }
            news = bereft | dict(news)
        self._seated, claims = seated, {}
        for name, told in news.items():
            parts = {who: part for who, part in told.parts.items() if who in seated}
            new = structs.replace(told, parts=parts)
            meter, old = self._meter(name), self._last_agreed(name)
            before, theirs = self._theirs(old), self._theirs(new)
            meter.open_requests += theirs.requests - before.requests
            meter.open_lines += theirs.lines - before.lines
            meter.open_tokens += theirs.tokens - before.tokens
            _add_counts(meter, old.counts, new.counts)
            for bucket, was, level in zip(_buckets(meter), old.levels, new.levels, strict=True):
                if level and level != was:
                    bucket.level, bucket.at_s = level.level, min(level.at_s - ahead_s, now_s)
                    bucket.level = max(bucket.drain(level.per_minute, now_s) + bucket.poured, 0.0)
            self._agreed[name] = new
            if theirs.claim != before.claim:
                claims[name[1]] = theirs.claim
        return claims

    def offer(self, claims: Mapping[Name, Claim], ahead_s: float) -> dict[Name, Gauge]:
        """Those that have changed here. `confirm` or `roll_back` follows."""
        touched, self._touched = self._touched, set()
        for name in touched.union(claims):
            meter, old = self._meter(name), self._last_agreed(name)
            theirs, parts = self._theirs(old), dict(old.parts)
            claimed = parts.pop(self._id, _NO_PART).claim
            own = Part(
                meter.open_requests - theirs.requests,
                meter.open_lines - theirs.lines,
                meter.open_tokens - theirs.tokens,
                claims.get(name, claimed),
            )
            if own != _NO_PART:
                parts[self._id] = own
            levels = tuple(
                Level(b.level, b.at_s + ahead_s, b.per_minute) if b.poured else was
                for b, was in zip(_buckets(meter), old.levels, strict=True)
            )
            self._poured += [(b, b.poured) for b in _buckets(meter) if b.poured]
            if (new := Gauge(Counts.on(meter), levels, parts)) != old:
                self._offered[name] = new
        return self._offered

    def confirm(self) -> None:
        self._agreed |= self._offered
        for bucket, poured in self._poured:
            bucket.poured -= poured
        self._offered, self._poured = {}, []

    def roll_back(self) -> None:
        self._touched.update(self._offered)
        self._offered, self._poured = {}, []

    def _last_agreed(self, name: Name) -> Gauge:
        """One that nobody has written is what each coordinator read at its start."""
        if name not in self._agreed:
            self._agreed[name] = Gauge(Counts.on(self._meter(name)))
        return self._agreed[name]

    def _theirs(self, gauge: Gauge) -> Part:
        parts = [part for who, part in gauge.parts.items() if who != self._id]
        return functools.reduce(Part.plus, parts) if parts else _NO_PART

    def _meter(self, name: Name) -> Meter:
        (subject, which), limiter = name, self._limiter
        if subject == Subject.POOL:
            return limiter.pool
        if subject == Subject.MODEL:
            return limiter.models[which]
        return (limiter.keys if subject == Subject.KEY else limiter.members)[which]


def _buckets(meter: Meter) -> tuple[Bucket, Bucket]:
    return meter.recent_requests, meter.recent_tokens


def _add_counts(meter: Meter, old: Counts, new: Counts) -> None:
    meter.turn_to(new.day)
    old, new = old.as_of(meter.day), new.as_of(meter.day)
    meter.day_requests += new.day_requests - old.day_requests
    meter.day_tokens += new.day_tokens - old.day_tokens
    meter.month_requests += new.month_requests - old.month_requests
    meter.month_tokens += new.month_tokens - old.month_tokens
