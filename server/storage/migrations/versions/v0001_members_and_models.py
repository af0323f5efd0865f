"""Members, machines, keys, invites, models and history."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "members",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("handle", Text, unique=True),
        Column("operator", Boolean, nullable=False),
        Column("cache_scope", Text, nullable=False),
        Column("joined_at", BigInteger, nullable=False),
        Column("removed_at", BigInteger),
    )
    op.create_table(
        "machines",
        Column("id", Text, primary_key=True),
        Column("member_id", Text, ForeignKey("members.id"), nullable=False, index=True),
        Column("public_key", LargeBinary, unique=True),
        Column("name", Text, nullable=False),
        Column("lends", Boolean, nullable=False),
        Column("trusted", Boolean, nullable=False),
        Column("joined_at", BigInteger, nullable=False),
        Column("last_seen_at", BigInteger, nullable=False),
        Column("removed_at", BigInteger),
    )
    op.create_table(
        "machine_events",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("machine_id", Text, ForeignKey("machines.id"), nullable=False, index=True),
        Column("at", BigInteger, nullable=False),
        Column("kind", Text, nullable=False),
        Column("detail", Text, nullable=False),
    )
    op.create_table(
        "api_keys",
        Column("id", Text, primary_key=True),
        Column("member_id", Text, ForeignKey("members.id"), nullable=False, index=True),
        Column("machine_id", Text, ForeignKey("machines.id")),
        Column("name", Text, nullable=False),
        Column("scope", Text, nullable=False),
        Column("sha256", Text, nullable=False, unique=True),
        Column("hint", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("revoked_at", BigInteger),
    )
    op.create_table(
        "invites",
        Column("id", Text, primary_key=True),
        Column("sha256", Text, nullable=False, unique=True),
        Column("member_id", Text, ForeignKey("members.id")),
        Column("machine_id", Text, ForeignKey("machines.id")),
        Column("trusted", Boolean, nullable=False),
        Column("uses_left", Integer, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger),
        Column("revoked_at", BigInteger),
    )
    op.create_table(
        "models",
        Column("handle", Text, primary_key=True),
        Column("source", Text, nullable=False),
        Column("manifest", LargeBinary, nullable=False),
        Column("tokenizer", LargeBinary, nullable=False),
        Column("position", Integer, nullable=False),
        Column("added_at", BigInteger, nullable=False),
    )
    op.create_table(
        "answers",
        Column("id", Text, primary_key=True),
        Column("member_id", Text, ForeignKey("members.id"), nullable=False, index=True),
        Column("key_id", Text, ForeignKey("api_keys.id"), nullable=False),
        Column("model", Text, nullable=False),
        Column("started_at", BigInteger, nullable=False),
        Column("prompt_tokens", Integer, nullable=False),
        Column("output_tokens", Integer, nullable=False),
        Column("finish", Text, nullable=False),
    )
    op.create_table(
        "segments",
        Column("answer_id", Text, ForeignKey("answers.id"), primary_key=True),
        Column("first_token", Integer, primary_key=True),
        Column("machine_id", Text, ForeignKey("machines.id"), nullable=False, index=True),
        Column("variant", Text, nullable=False),
        Column("tokens", Integer, nullable=False),
    )
