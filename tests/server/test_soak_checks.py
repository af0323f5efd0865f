"""The soak's zeros mean something only if its checks find what is wrong."""

from dataclasses import replace

import pytest

from benchmarks.soak.books import Row, differences
from benchmarks.soak.clients import DELETION
from benchmarks.soak.dialects import CHAT, Reading
from benchmarks.soak.exchange import Ending, Exchange, Usage
from benchmarks.soak.memory import Sample, growth_of
from benchmarks.soak.model import Model
from benchmarks.soak.question import Question
from benchmarks.soak.restarts import KILL, NATS, STOP, Restart
from benchmarks.soak.verdict import failures_in

WORDS = {token: f" w{token}" for token in range(1, 500)}
MODEL = Model(WORDS, halt=1, endless=2, end=0, framing=(27, 40))
QUESTION = Question(MODEL, CHAT, [2, 7, 8], max_tokens=10)
ANSWER = QUESTION.answer
RIGHT = Reading("chatcmpl-a", MODEL.spell(ANSWER), Usage(30, 16, 10), cut_short=True, ended=True)
ROW = Row("a", "key", "model", 14 * 100 + 16 * 10 + 10 * 400, 30, 16, 10)
VICTIM, SURVIVOR = 8470, 8471
PASSING = {
    "broken_by_agent_loss": 0,
    "silent_failures": 0,
    "ledger_difference": 0,
    "faults": [],
    "agents_back_s": 10,
    "file_handles_at_rest": {"before": {"a": 9, "b": 5}, "after": {"a": 5, "b": 9}},
    "memory_growth": {"mib": 6.0, "allowed_mib": 6.0},
}


def judged(reading, ending=Ending.WHOLE):
    exchange = Exchange(
        "chat", "key", "model", began_s=10, ended_s=12, ending=ending, sent_to=(VICTIM,)
    )
    QUESTION.judge(reading, exchange)
    return exchange


def difference(log, rows):
    return sum(found.nanos for found in differences(log, rows))


def test_a_moved_answer_goes_on_the_same_only_from_the_right_tokens():
    assert MODEL.answer(QUESTION.words, 10, ANSWER[:4]) == ANSWER[4:]
    assert MODEL.answer(QUESTION.words, 10, ANSWER[1:5])[0] not in ANSWER
    assert MODEL.gaps(QUESTION.words, ANSWER[:4], ANSWER[4:]) == [0] * 6
    assert MODEL.gaps(QUESTION.words, ANSWER[:3], ANSWER[4:]) == [1] * 6


@pytest.mark.parametrize(
    "change",
    [
        {"text": MODEL.spell(ANSWER[:-1])},
        {"text": MODEL.spell([ANSWER[0], *ANSWER[:-1]])},
        {"text": MODEL.spell(ANSWER[1:]), "error": "An error excuses no wrong text."},
        {"ended": False},
        {"usage": Usage(30, 16, 11)},
        {"usage": Usage(31, 16, 10)},
        {"usage": Usage(30, 28, 10)},
        {"cut_short": False},
    ],
)
def test_an_answer_that_is_wrong_in_any_way_is_a_silent_failure(change):
    assert judged(RIGHT).ending is Ending.WHOLE
    assert judged(replace(RIGHT, **change)).ending is Ending.SILENT


def test_a_bill_that_is_missing_doubled_or_for_a_cut_request_is_a_difference():
    whole, nanos = judged(RIGHT), ROW.charged_nanos
    assert difference([whole], [ROW]) == 0
    assert difference([whole], []) == nanos
    assert difference([whole], [ROW, replace(ROW, id="b")]) == nanos
    assert difference([judged(Reading("chatcmpl-a"), Ending.CUT)], [ROW]) == nanos
    left = judged(Reading("chatcmpl-a", MODEL.spell(ANSWER[:9])), Ending.LEFT)
    assert difference([left], [ROW]) == 400
    longer = replace(ROW, input_tokens=34, output_tokens=9)  # at the same price
    assert difference([left], [longer]) == 400


def test_a_restart_explains_only_its_own_kind_of_error_at_its_own_time():
    cut = judged(Reading(), Ending.CUT)
    refused = replace(cut, ending=Ending.REFUSED, status=503)

    def explained(kind, began_s):
        restart = Restart(kind, began_s, VICTIM, began_s + 1)
        return [restart.explains(e) for e in (cut, refused, replace(refused, status=500))]

    assert explained(KILL, 11) == [True, False, False]
    assert explained(NATS, 11) == [False, True, False]
    assert not any(explained(STOP, 11) + explained(KILL, 5) + explained(NATS, 5))


def test_a_kill_explains_nothing_that_the_survivor_held():
    kill, cut = Restart(KILL, 11, VICTIM), judged(Reading(), Ending.CUT)
    assert not kill.explains(replace(cut, sent_to=(VICTIM, SURVIVOR)))
    assert not kill.explains(replace(cut, sent_to=()))
    lost = replace(cut, ending=Ending.REFUSED, status=404, follows_s=9, sent_to=(SURVIVOR,))
    assert kill.explains(replace(lost, kept_by={VICTIM}))
    assert not kill.explains(replace(lost, kept_by={VICTIM, SURVIVOR}))
    assert kill.explains(replace(lost, kind=DELETION, sent_to=(VICTIM, SURVIVOR)))
    assert not kill.explains(replace(lost, kind=DELETION))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"broken_by_agent_loss": 1}, "broken_by_agent_loss"),
        ({"silent_failures": 1}, "silent_failures"),
        ({"ledger_difference": 1}, "ledger_difference"),
        ({"faults": ["a hold was never released"]}, "a hold"),
        ({"agents_back_s": 10.1}, "agents_back_s"),
        ({"agents_back_s": None}, "agents_back_s"),
        ({"file_handles_at_rest": {"before": {"a": 9}, "after": {"a": 10}}}, "File handles"),
        ({"memory_growth": {"mib": 6.1, "allowed_mib": 6.0}}, "Memory"),
    ],
)
def test_a_soak_fails_for_each_figure_that_is_off_and_names_it(change, named):
    assert not list(failures_in(PASSING))
    (failure,) = failures_in(PASSING | change)
    assert named in failure


def test_memory_may_grow_only_while_it_warms_up_or_as_its_caches_fill():
    def is_flat(mib_at, prompts=0, seconds=360):
        log = [Exchange("chat", "key", "model", s, prompt_tokens=3000) for s in range(seconds)]
        samples = [Sample(at_s, 200 + mib_at(at_s), 50) for at_s in range(seconds)]
        growth = growth_of(samples, log * prompts)
        return growth and growth.mib <= growth.allowed_mib

    assert is_flat(lambda at_s: min(at_s, 120))
    assert is_flat(lambda at_s: at_s / 20) is False
    assert is_flat(lambda at_s: at_s / 20, prompts=1)
    assert is_flat(lambda at_s: at_s / 200, prompts=1, seconds=9000) is False  # they are full
    assert is_flat(lambda at_s: at_s, seconds=200) is None
