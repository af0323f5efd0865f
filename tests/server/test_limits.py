import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.cli.syntax.access import LIMIT_FLAGS
from protocol.admin import Scope
from protocol.limits import Limit, Restrictions
from server.account import Account
from server.errors import RequestError
from server.limits.limiter import Limiter, PoolLimits
from server.limits.meter import Moment
from server.limits.rule import duration

NOON_S = datetime(2028, 2, 28, 12, tzinfo=UTC).timestamp()
HOUR_S = 3600


def at(seconds):
    return Moment(seconds, NOON_S + seconds)


def limits(**by_name):
    return {Limit(name): most for name, most in by_name.items()}


def account(key="key", member="ana", **fields):
    restricted = {name: Restrictions(limits=value) for name, value in fields.items()}
    return Account(key, Scope.USE, member, member, None, "scope", **restricted)


def limiter_with(**by_name):
    return Limiter(PoolLimits(pool=limits(**by_name)))


def begin(limiter, now_s=0, prompt=10, who=None, model="Tiny"):
    passed = limiter.check(who or account(), model, prompt, at(now_s))
    return passed, passed.begin(at(now_s))


def serve(limiter, now_s=0, output=5, **request):
    passed, headers = begin(limiter, now_s, **request)
    passed.end(output, at(now_s))
    return headers


def refusal(limiter, now_s=0, **request):
    with pytest.raises(RequestError) as caught:
        begin(limiter, now_s, **request)
    return caught.value


def test_by_default_nothing_is_limited():
    limiter = Limiter()
    assert all(begin(limiter, prompt=64_000)[1] == {} for _ in range(10_000))


def test_a_rate_has_openais_headers_and_a_retry_after_that_is_just_enough():
    limiter = limiter_with(requests_per_minute=2, tokens_per_minute=600)
    assert serve(limiter) == {
        "x-ratelimit-limit-requests": "2",
        "x-ratelimit-remaining-requests": "1",
        "x-ratelimit-reset-requests": "30s",
        "x-ratelimit-limit-tokens": "600",
        "x-ratelimit-remaining-tokens": "590",
        "x-ratelimit-reset-tokens": "1s",
    }
    serve(limiter)
    error = refusal(limiter, 10)
    assert (error.status, error.code) == (429, "rate_limit_exceeded")
    assert error.headers["retry-after"] == "20"
    assert error.headers["x-ratelimit-remaining-requests"] == "0"
    assert "x-should-retry" not in error.headers
    refusal(limiter, 29.9)
    serve(limiter, 30)


@given(
    rates=st.tuples(st.integers(1, 5), st.integers(101, 999)),
    asks=st.lists(st.tuples(st.floats(0, 20), st.integers(1, 100), st.integers(0, 2000))),
)
def test_waiting_as_told_always_suffices(rates, asks):
    limiter, now_s = limiter_with(requests_per_minute=rates[0], tokens_per_minute=rates[1]), 0
    for pause_s, prompt, output in asks:
        now_s += pause_s
        try:
            serve(limiter, now_s, output, prompt=prompt)
        except RequestError as error:
            now_s += int(error.headers["retry-after-ms"]) / 1000
            serve(limiter, now_s, output, prompt=prompt)


def test_a_wait_that_sdks_would_ignore_tells_them_not_to_retry():
    limiter = limiter_with(tokens_per_minute=60)
    serve(limiter, output=200)
    headers = refusal(limiter).headers
    assert (headers["retry-after"], headers["x-should-retry"]) == ("161", "false")


def test_a_prompt_that_can_never_fit_is_refused_for_good_whatever_else_is_full():
    limiter = limiter_with(tokens_per_minute=100, requests_per_day=1)
    serve(limiter, prompt=99)
    error = refusal(limiter, prompt=100)
    assert (error.status, error.code) == (400, "prompt_exceeds_limit")
    assert "prompt is too long: 100 tokens > 99 maximum" in str(error)


@pytest.mark.parametrize(
    ("subject", "sharing", "apart"),
    [
        ("each_key", {}, {"who": account("other")}),
        ("each_member", {"who": account("other")}, {"who": account("other", "bo")}),
        ("models", {"who": account("other", "bo"), "model": "TINY"}, {"model": "other"}),
        ("pool", {"who": account("other", "bo"), "model": "other"}, None),
    ],
)
def test_concurrency_is_shared_by_exactly_its_subject(subject, sharing, apart):
    one = limits(concurrency=1)
    limiter = Limiter(PoolLimits(**{subject: {"tiny": one} if subject == "models" else one}))
    first, _ = begin(limiter)
    assert refusal(limiter, **sharing).status == 429
    if apart:
        serve(limiter, **apart)
    first.end(None, at(0))
    serve(limiter, **sharing)


def test_only_the_operator_puts_a_key_above_the_default():
    pool, more = PoolLimits(each_key=limits(concurrency=2)), limits(concurrency=9)
    assert pool.of_key(account(restrictions=more)) == limits(concurrency=2)
    assert pool.of_key(account(restrictions=more, imposed=more)) == more


def test_quotas_say_when_they_reset_and_do_so_at_midnight_utc():
    limiter = limiter_with(requests_per_day=1, requests_per_month=2)
    serve(limiter)
    error = refusal(limiter)
    assert (error.code, error.headers["x-should-retry"]) == ("insufficient_quota", "false")
    assert error.headers["retry-after"] == str(12 * HOUR_S)
    assert "2028-02-29 00:00 UTC" in str(error)
    serve(limiter, 12 * HOUR_S)
    limiter.limits = PoolLimits(pool=limits(requests_per_month=2))
    assert "2028-03-01 00:00 UTC" in str(refusal(limiter, 36 * HOUR_S - 1))
    serve(limiter, 36 * HOUR_S)


def test_open_requests_count_against_a_quota_and_refunded_ones_do_not():
    limiter = limiter_with(requests_per_day=1, tokens_per_month=11)
    failing, _ = begin(limiter)
    refusal(limiter)
    failing.end(None, at(0))
    unwritten, _ = begin(limiter)
    unwritten.end(1, at(0))
    refusal(limiter)
    unwritten.refund(at(0))
    serve(limiter)


def test_a_new_limit_counts_what_came_before_it():
    limiter = Limiter()
    serve(limiter, prompt=70, output=20)
    begin(limiter, prompt=5)
    limiter.limits = PoolLimits(each_member=limits(tokens_per_day=100))
    assert "ana has 5 left of its 100 tokens per day" in str(refusal(limiter))


def test_durations_are_written_as_openai_writes_them():
    seconds = (0, 0.012, 1, 17.25, 360, 7205)
    assert [*map(duration, seconds)] == ["0s", "12ms", "1s", "17.25s", "6m0s", "2h0m5s"]


def test_every_limit_has_a_flag():
    assert [flag[2:].replace("-", "_") for flag in LIMIT_FLAGS] == list(Limit)


def test_a_changed_key_or_pool_is_held_to_its_new_limits():
    limiter, free = Limiter(), account()
    limiter.check(free, "model", 5, at(0)).begin(at(0))
    with pytest.raises(RequestError, match="This key"):
        limiter.check(account(restrictions=limits(concurrency=1)), "model", 5, at(0))
    assert not limiter.check(free, "model", 5, at(0)).rules
    limiter.limits = PoolLimits(pool=limits(concurrency=1))
    with pytest.raises(RequestError, match="The pool"):
        limiter.check(free, "model", 5, at(0))


def test_a_limiter_can_let_go_of_the_accounts_that_it_has_checked():
    limiter, gone = Limiter(), account()
    holders = sys.getrefcount(gone)
    serve(limiter, who=gone)
    limiter.forget_accounts()
    assert sys.getrefcount(gone) == holders
