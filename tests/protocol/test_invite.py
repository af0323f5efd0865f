import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol import invite as invite_module
from protocol.address import Address
from protocol.errors import LendwattError
from protocol.invite import Invite

INVITE = Invite(
    (Address("192.0.2.7", 8470, tls=True), Address("2001:db8::1", 443, tls=True)),
    bytes(range(32)),
    b"s" * 16,
)
LINK = INVITE.link()


@pytest.mark.parametrize(
    "pasted",
    [LINK, f'  "{LINK}"\r\n', f"<{LINK}>.", LINK.upper(), f"\ufeff{LINK[:70]}\n  {LINK[70:]}/"],
)
def test_a_link_reads_back_however_it_was_pasted(pasted):
    assert Invite.parse(pasted) == INVITE


def test_any_mistyped_character_or_lost_ending_is_noticed():
    for at in range(len("lendwatt://join/"), len(LINK) - 1):
        for spoiled in (LINK[:at] + ("a" if LINK[at] != "a" else "b") + LINK[at + 1 :], LINK[:at]):
            with pytest.raises(LendwattError, match="whole link"):
                Invite.parse(spoiled)


@given(st.text())
def test_other_text_is_refused_in_words(text):
    for candidate in (text, f"lendwatt://join/{text}"):
        with pytest.raises(LendwattError):
            Invite.parse(candidate)


def test_a_newer_format_asks_for_an_update(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(invite_module, "_VERSION", 2)
        link = INVITE.link()
    with pytest.raises(LendwattError, match="newer Lendwatt"):
        Invite.parse(link)


def test_an_invite_cannot_ask_for_plain_http_across_a_network():
    link = Invite((Address("192.0.2.7", 80, tls=False),), bytes(32), bytes(16)).link()
    with pytest.raises(LendwattError):
        Invite.parse(link)


def test_the_secret_stays_out_of_its_repr():
    assert "ssss" not in repr(INVITE)
