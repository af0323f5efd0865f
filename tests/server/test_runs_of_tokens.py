from hypothesis import given
from hypothesis import strategies as st

from tests.server.pools import EOS, Pool, ids

TOKENS = [*ids("the pool é中"), EOS]


def state_after(runs, max_tokens, funded_tokens, stops, member):
    pool, firsts = Pool(), []
    pool.machine("one")
    answer = pool.ask(max_tokens, stops, member)
    answer.funded_tokens, answer.on_first_billed = funded_tokens, lambda: firsts.append(1)
    for run in runs:
        if answer.finish is None:
            answer.extend(run)
    counts = answer.billed_tokens, answer.spelt_tokens, answer.unread_chars
    return answer.tokens, answer.segments, answer.finish, counts, answer.take(), firsts


@given(
    runs=st.lists(st.lists(st.sampled_from(TOKENS), min_size=1, max_size=8), max_size=4),
    max_tokens=st.integers(1, 30),
    funded_tokens=st.integers(0, 30),
    stops=st.sampled_from([(), (), ("pool",)]),
    member=st.sampled_from(["member", "other"]),
)
def test_tokens_that_come_together_count_as_they_would_one_by_one(
    runs, max_tokens, funded_tokens, stops, member
):
    singly = [[token] for run in runs for token in run]
    terms = max_tokens, funded_tokens, stops, member
    assert state_after(runs, *terms) == state_after(singly, *terms)
