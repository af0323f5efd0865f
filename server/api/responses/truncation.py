"""Leaves out a conversation's oldest exchanges, for a client that asks for `truncation: auto`."""

from msgspec.structs import replace

from server.account import Account
from server.api.lookup import contexts_for, model_for
from server.api.request import ChatRequest, prompt_for
from server.coordinator import Coordinator
from server.errors import RequestError
from server.language.conversation import Conversation

_ROOM_SHARE = 8  # up to this fraction of the context is kept free for the answer


async def fitted(coordinator: Coordinator, account: Account, request: ChatRequest) -> ChatRequest:
    """Without as few as leave room to answer in the context that is served now, or else all.

    System messages and the last question stay, and no result is parted from its call.
    """
    model, messages = model_for(coordinator, account, request.model), request.conversation.messages
    context = max(contexts_for(coordinator, account, model), default=model.manifest.context_tokens)
    room = min(request.max_tokens or context, context // _ROOM_SHARE)
    questions = [at for at, message in enumerate(messages) if message.role == "user"]
    last = questions[-1] if questions else -1
    steps = [at for at, m in enumerate(messages) if m.role == "assistant" and at > last]
    cuts = [0, *questions, *steps]

    def from_cut(cut: int) -> Conversation:
        kept = [m for at, m in enumerate(messages) if at >= cut or at == last or m.role == "system"]
        return replace(request.conversation, messages=kept)

    async def fits(cut: int) -> bool:
        try:
            prompt = await prompt_for(coordinator, account, model, from_cut(cut))
        except RequestError as error:
            if error.prompt_tokens is None:
                raise
            return False
        return len(prompt.tokens) + room <= context

    low, high, tried = 0, len(cuts) - 1, 0  # most conversations fit whole, so that is tried first
    while low < high:
        if await fits(cuts[tried]):
            high = tried
        else:
            low = tried + 1
        tried = (low + high) // 2
    return replace(request, conversation=from_cut(cuts[low]))
