"""The part of the proof that is about payouts."""

from collections import Counter, defaultdict

from sqlalchemy import Connection, select

from server.ledger.posting import AVAILABLE, PAID, Kind, Purse
from server.storage.ledger_schema import balances, entries, payouts, postings
from server.storage.payouts import PAYOUT, RETURN


def problems(db: Connection) -> list[str]:
    """Where the payouts and the ledger disagree."""
    posted: defaultdict[tuple[str, str], dict[Purse, int]] = defaultdict(dict)
    lines = select(postings.c.id, postings.c.kind, entries).join_from(postings, entries)
    for row in db.execute(lines.where(postings.c.kind.in_([Kind.PAYOUT, Kind.RETURN]))):
        posted[row.id, row.kind][Purse(row.owner, row.purse)] = row.nanos
    found: list[str] = []
    paid: Counter[str] = Counter()
    for row in db.execute(select(payouts)):
        out = {Purse(row.member_id, AVAILABLE): -row.nanos, Purse(row.member_id, PAID): row.nanos}
        if posted.pop((PAYOUT + row.id, Kind.PAYOUT), None) != out:
            found.append(f"The payout {row.id} has no posting of its amount and member.")
        back = posted.pop((RETURN + row.id, Kind.RETURN), None)
        if back not in (None, {purse: -nanos for purse, nanos in out.items()}):
            found.append(f"The payout {row.id} was put back with another amount or member.")
        paid[row.member_id] += 0 if back else row.nanos
    found += [f"The posting {posting_id} belongs to no payout." for posting_id, _ in posted]
    for owner, purse, nanos in db.execute(
        select(balances).where(balances.c.purse.in_([AVAILABLE, PAID]))
    ):
        if purse == PAID:
            paid[owner] -= nanos
        elif nanos < 0:
            found.append(f"{owner} was paid more than was available.")
    return found + [
        f"What {who} was paid is not the sum of its payouts." for who in paid if paid[who]
    ]
