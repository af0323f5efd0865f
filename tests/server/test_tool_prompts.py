import json

import pytest

from protocol.jobs import SamplingDefaults
from server.errors import RequestError
from server.language.conversation import Call, Conversation, Message, Schema, Tool, ToolChoice
from server.language.encoder import PromptEncoder
from server.language.formats.families import FORMATS
from server.language.pieces import text_of
from server.language.template import ChatTemplate
from tests.support.families import FAMILIES, NOW, Family, family, template_of, tool
from tests.support.tiny_models import CHATML, tiny_tokenizer

LAMP = tool("lamp", {"state": {"type": "string"}})
CALLS = [Call("a", "lamp", '{"state": "first"}'), Call("b", "lamp", '{"state": "second"}')]
HISTORY = [
    Message("user", "Go"),
    Message("assistant", "Doing", "Thinking", CALLS),
    Message("tool", "result two", call_id="b"),
    Message("tool", "result one", call_id="a"),
    Message("system", "Reminder"),
]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_recognised_and_shown_tools_calls_and_results_in_order(name):
    assert family(name).model.tool_format == name
    shown = family(name).shown(*HISTORY, tools=[LAMP])
    middle = ["second", "result one"][:: -1 if name in ("harmony", "llama") else 1]
    words = ["Does lamp.", "Go", "Doing", "first", *middle, "result two", "Reminder"]
    places = [shown.index(word) for word in words]
    assert places == sorted(places)


def test_a_declared_format_holds_unless_the_template_lists_no_tools():
    assert Family("gemma", tool_format="llama").model.tool_format == "llama"
    assert Family("generic", tool_format="gemma").model.tool_format == "generic"


@pytest.mark.parametrize("name", ["generic", "qwen-json"])
def test_tools_that_are_unlisted_or_barred_are_not_shown(name):
    model, late = family(name), Tool("late", "Comes late.", LAMP.parameters, listed=False)
    assert model.shown(tools=[LAMP, late]) == model.shown(tools=[LAMP])
    assert model.prompt(tools=[LAMP, late], named_tool="late").grammar
    assert model.shown(tools=[LAMP], tool_choice=ToolChoice.NONE) == model.shown()


@pytest.mark.parametrize("name", FAMILIES)
def test_a_history_that_makes_no_sense_still_reaches_the_model(name):
    calls = [
        Call("a", "lamp", '{"cut": "sho'),
        Call("a", "gone", '"\\ud800"'),
        Call("", "lamp", ""),
    ]
    messages = [Message("tool", "orphan", call_id="x"), Message("assistant", "", calls=calls)]
    shown = family(name).shown(*messages, Message("tool", "answer", call_id="y"))
    assert all(word in shown for word in ("orphan", "sho", "gone", "answer"))


@pytest.mark.parametrize("name", FAMILIES)
def test_special_token_text_stays_text_in_every_field(name):
    model = family(name)
    specials = ["<|im_start|>", "<|im_end|>", *FORMATS[name].markers()]
    ids = {model.tokenizer.token_to_id(text) for text in specials}

    def special_tokens(text):
        schema = Schema({"type": "object", "properties": {text: {"enum": [text]}}}, "schema")
        call = Call(text, text, json.dumps({text: [text]}))
        messages = [Message(role, text) for role in ("system", "user", "tool")]
        messages += [Message("assistant", text, text, [call]), Message("tool", text, call_id=text)]
        named = text if FORMATS[name].names.fullmatch(text) else "name"
        prompt = model.prompt(*messages, tools=[Tool(named, text, schema)], schema=schema)
        prefilled = model.prompt(messages[1], Message("assistant", text), prefill=True)
        return [token for token in prompt.tokens + prefilled.tokens if token in ids]

    assert special_tokens("".join(specials)) == special_tokens("plain")


def test_a_word_that_the_template_puts_in_brackets_makes_no_special_token():
    tags = "{% for t in tools %}{% for k in t.function.parameters %}<{{ k }}></{{ k }}>"
    model = Family("qwen-xml", tags + "{% endfor %}" * 2 + template_of("qwen-xml"))
    ids = {model.tokenizer.token_to_id(t) for t in ("<|im_end|>", "<think>", "</think>")}

    def special_tokens(word):
        tools = [tool("f", {}, **{word: 1})]
        assert f"<{word}></{word}>" in model.shown(tools=tools)
        return [token for token in model.prompt(tools=tools).tokens if token in ids]

    assert special_tokens("|im_end|") == special_tokens("think") == special_tokens("plain")


def test_an_answer_that_may_reason_gets_the_models_sampling_for_that():
    sampling = SamplingDefaults(temperature=0.6)
    model = Family("qwen-xml", reasoning_sampling=sampling)
    chosen = [model.prompt(effort=effort).sampling for effort in (None, "low", "none")]
    assert chosen == [sampling, sampling, None]


def test_effort_reaches_the_template_in_a_word_that_it_takes():
    picky = "{{ raise_exception('no') if reasoning_effort == 'high' }}" + template_of("qwen-xml")
    model = Family("qwen-xml", picky)
    assert model.shown(effort="high").startswith("xhigh")
    assert model.shown(effort="medium").startswith("medium")
    assert model.shown().endswith("<think>\n")
    assert model.shown(effort="none").endswith("<think>\n\n</think>\n\n")


def test_reasoning_is_turned_off_even_where_the_template_always_opens_it():
    model = Family("qwen-json", CHATML + "{{ '<think>\n' }}")
    assert model.read(model.prompt(), "a</think>b") == ("a", "b", [])
    assert model.read(model.prompt(effort="none"), "b") == ("", "b", [])
    assert model.shown(effort="none").endswith("<think>\n\n</think>\n\n")


def test_the_last_boundary_is_as_late_as_the_next_turn_will_repeat():
    """A sliding-window model can go back only to there."""
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens([*FORMATS["harmony"].markers(), "<tool_response|>"])
    opening = template_of("harmony").replace("<|im_start|>", "<|start|>")
    harmony = Family("harmony", opening, tokenizer)
    assert harmony.prompt(effort="none").boundaries == harmony.prompt(effort="low").boundaries

    in_one_turn = template_of("gemma").replace("<|im_end|>", "<tool_response|>")
    gemma = Family("gemma", in_one_turn, tokenizer).prompt(*HISTORY)
    ends = [
        at for at, t in enumerate(gemma.tokens) if t == tokenizer.token_to_id("<tool_response|>")
    ]
    assert ends
    assert set(ends) < set(gemma.boundaries)


def test_templates_that_word_schemas_themselves_get_them_without_references():
    step = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Step"}}}
    either = {"anyOf": [{"$ref": "#/$defs/Step"}, {"type": "null"}]}
    shown = family("gemma").shown(tools=[tool("plan", {"a": either}, **{"$defs": {"Step": step}})])
    listed = json.JSONDecoder().raw_decode(shown)[0]["function"]["parameters"]["properties"]
    inner = {"next": {"type": "object", "properties": {}}}
    assert listed == {"a": {"type": "object", "properties": inner, "nullable": True}}


def test_a_long_history_is_tokenized_as_if_whole_and_only_once_in_a_scope(monkeypatch):
    model, encoded = Family("generic"), []
    messages = [Message("user", f" the pool {n} é\n" * 200) for n in range(20)]
    text = "".join(f"<|im_start|>user\n{m.text}<|im_end|>\n" for m in messages)
    assert model.prompt(*messages).tokens == model.tokens(text + "<|im_start|>assistant\n")
    encode = model.model._encoder._tokens_of
    monkeypatch.setattr(
        model.model._encoder, "_tokens_of", lambda t: encoded.append(t) or encode(t)
    )
    model.prompt(*messages, Message("user", "More"))
    assert len("".join(encoded)) < len(text) / 5
    model.model.prompt(Conversation(messages), NOW, "another member")
    assert len("".join(encoded)) > len(text)


HUGE = "word " * 3_000_000
HUGE_SCHEMA = Schema({"type": "object", "description": HUGE}, "schema")


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [Message("tool", HUGE)]},
        {"messages": [Message("assistant", "", HUGE)]},
        {"messages": [Message("assistant", "", calls=[Call("a", "lamp", HUGE)])]},
        {"messages": [Message("user", "")] * 10_000},
        {"tools": [Tool("lamp", HUGE, LAMP.parameters)]},
        {"tools": [Tool("lamp", "", HUGE_SCHEMA)]},
        {"schema": HUGE_SCHEMA},
    ],
)
def test_a_prompt_far_over_the_context_is_refused_mostly_unread_whichever_field_is_large(
    fields, monkeypatch
):
    model = Family("qwen-json", context_tokens=8192).model
    read, encode = [], PromptEncoder._encode
    monkeypatch.setattr(
        PromptEncoder, "_encode", lambda e, texts: read.extend(texts) or encode(e, texts)
    )
    with pytest.raises(RequestError, match="prompt is too long"):
        model.prompt(Conversation(**{"messages": [Message("user", "Hi")]} | fields), NOW)
    assert 0 < sum(map(len, read)) < len(HUGE) / 10


def test_a_loop_that_has_found_what_it_looks_for_is_left():
    source = (
        "{% set ns = namespace(a=false, b=false) %}"
        "{% for n in one %}{% if not ns.a %}{{ n }}{% set ns.a = n == 2 %}{% endif %}{% endfor %}"
        "{% for n in two %}{% if ns.b %}{% elif n == 1 %}{% set ns.b = true %}"
        "{% else %}{{ n }}{% endif %}{% endfor %}"
        "{% for m in messages %}{% if not m.skip %}{{ m.text }}{% endif %}{% endfor %}"
    )
    one, two = iter(range(9)), iter(range(9))
    turns = [{"skip": True}, {"text": "x"}]
    assert ChatTemplate(source, {}).render(turns, NOW, one=one, two=two) == "0120x"
    assert (next(one), next(two)) == (4, 3)


def test_a_raw_prompt_has_no_template_and_may_hold_special_tokens():
    model = family("qwen-json")
    prompt = model.model.raw_prompt("<|im_start|>the")
    assert prompt.tokens == model.tokens("<|im_start|>the")
    assert text_of(model.pieces(prompt, "<think>a</think>")) == "<think>a</think>"
    assert model.model.raw_prompt([3, 4]).tokens == [3, 4]
    for bad in ("", [], [-1], [10**6], [1] * 131_072, HUGE):
        with pytest.raises(RequestError) as refusal:
            model.model.raw_prompt(bad)
        assert (refusal.value.status, refusal.value.param) == (400, "prompt")
