import asyncio
from types import SimpleNamespace

import pytest

from server.api.request import prompt_for
from server.language.conversation import Call, Conversation, Message

LONG = "x" * 5000


@pytest.mark.parametrize(
    ("message", "on_a_thread"),
    [
        (Message("user", "Hi"), False),
        (Message("user", LONG), True),
        (Message("assistant", "", LONG), True),
        (Message("assistant", "", calls=[Call("id", "name", LONG)]), True),
        (Message("assistant", "", calls=[Call("id", LONG, "{}")]), True),
    ],
)
def test_a_prompt_is_made_on_a_thread_whichever_of_its_texts_is_long(message, on_a_thread):
    async def run(account, work, is_long):
        return is_long

    coordinator = SimpleNamespace(workshop=SimpleNamespace(run=run))
    assert asyncio.run(prompt_for(coordinator, None, None, Conversation([message]))) is on_a_thread
