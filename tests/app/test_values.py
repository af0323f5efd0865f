from argparse import ArgumentTypeError

import pytest

from app.cli import values


@pytest.mark.parametrize("text", ["", " ", "0", "0x0", "0.0", "*", "<broadcast>", "pool:8470"])
def test_nothing_but_a_clear_address_or_name_can_be_listened_on(text):
    with pytest.raises(ArgumentTypeError):
        values.host(text)


def test_addresses_are_written_one_way():
    given = ["[::0]", " 0.0.0.0", "attic.local"]
    assert list(map(values.host, given)) == ["::", "0.0.0.0", "attic.local"]


def test_lifetimes():
    assert list(map(values.lifetime_s, ["90s", "7D", "never"])) == [90, 604_800, None]
