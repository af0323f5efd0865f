"""Why a model cannot be used."""


class BadModel(Exception):
    """The message is a clause with a remedy, to follow "X cannot be used, as"."""


def damaged(clause: str) -> BadModel:
    return BadModel(f"{clause}, so download or copy it again")
