"""The tables by which coordinators share a PostgreSQL database. On SQLite they stay empty."""

from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Table, Text

from server.storage.schema import metadata

coordinators = Table(
    "coordinators",
    metadata,
    Column("id", Text, primary_key=True),
    Column("renewed_s", Double, nullable=False),  # by the database's clock
    Column("leads", Boolean, nullable=False),
)

# Apart from those, so that a long commit locks no row that a renewal needs. A sole one has one too.
commit_marks = Table(
    "commit_marks",
    metadata,
    Column("coordinator_id", Text, primary_key=True),
    Column("mark", BigInteger, nullable=False),
    Column("fenced_s", Double),  # since when it may commit nothing
)

pool_key = Table("pool_key", metadata, Column("pem", LargeBinary, nullable=False))

# The use of each key, member and model, and of the pool, with what each coordinator claims.
gauges = Table(
    "gauges",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("turn", BigInteger, nullable=False, index=True),  # in which it last changed
    Column("gauge", LargeBinary, nullable=False),
)
