"""The two kinds of failure that every package shares."""


class LendwattError(Exception):
    """A failure for a person to read: one sentence with the cause and what to do."""


class ProtocolViolation(Exception):
    """The other end sent something that no correct peer would."""
