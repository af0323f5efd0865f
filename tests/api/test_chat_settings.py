import openai
import pytest

from protocol.admin import Scope
from protocol.jobs import SamplingDefaults
from server.account import Account
from server.api.request import Generation, answers_to
from server.routing.wants import Wants
from tests.support.families import Family


def test_only_a_schema_that_says_it_is_not_strict_may_ask_for_what_is_not_enforced(scripted):
    def ask(**strict):
        named = {"name": "set", "schema": {"type": "array", "uniqueItems": True}, **strict}
        return scripted.openai.chat.completions.create(
            model="default",
            messages=[{"role": "user", "content": "Hi"}],
            response_format={"type": "json_schema", "json_schema": named},
        )

    scripted.will_say("[1]")
    with pytest.raises(openai.BadRequestError, match="uniqueItems"):
        ask()
    assert not scripted.jobs
    assert ask(strict=False).choices[0].message.content == "[1]"


def test_what_a_client_sets_goes_over_the_defaults_for_reasoning():
    qwen = Family("qwen-xml", reasoning_sampling=SamplingDefaults(temperature=0.6))
    asked = Generation(model="default", sampling={"top_k": 3})
    account = Account("key", Scope.USE, "member", "member", None, "scope", False)
    (answer,) = answers_to([qwen.prompt()], qwen.model, account, asked, Wants())
    assert (answer.sampling.temperature, answer.sampling.top_k) == (0.6, 3)
