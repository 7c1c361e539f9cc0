"""The authority's tables."""

import sqlalchemy as sa

schema = sa.MetaData()
_Number = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # SQLite's row id.

# Rows are only ever appended, or overwritten at the same length, and no index holds a name.
# So SQLite never moves a name, which could leave a copy where an erasure does not reach.
people = sa.Table(
    "people",
    schema,
    sa.Column("number", _Number, primary_key=True, autoincrement=False),
    sa.Column("id", sa.String, nullable=False, unique=True),
    sa.Column("lookup", sa.LargeBinary, nullable=False, unique=True),  # The name's keyed hash.
    sa.Column("name", sa.LargeBinary, nullable=False),  # UTF-8; zeros once forgotten.
    sa.Column("voucher", sa.LargeBinary, nullable=False),  # A MAC of the id and the name.
    sa.Column("enrolled", sa.BigInteger, nullable=False),  # Unix seconds.
    sa.Column("forgotten", sa.Boolean, nullable=False),
)

templates = sa.Table(
    "templates",
    schema,
    sa.Column("slot", _Number, primary_key=True, autoincrement=False),
    sa.Column("record", sa.LargeBinary, nullable=False),
    sa.Column("person", sa.ForeignKey(people.c.number), index=True),  # NULL: the slot is free.
    sa.Column("keyed", sa.Boolean, nullable=False),  # Turned by a personal key.
)

permissions = sa.Table(
    "permissions",
    schema,
    sa.Column("resource", sa.String, primary_key=True),
    sa.Column("person", sa.ForeignKey(people.c.number), primary_key=True, index=True),
)

# The history that nodes follow. Its `erased` column is the authority's tombstone.
changes = sa.Table(
    "changes",
    schema,
    sa.Column("number", _Number, primary_key=True, autoincrement=False),
    sa.Column("before", sa.LargeBinary, nullable=False),
    sa.Column("after", sa.LargeBinary, nullable=False),
    sa.Column("added", sa.LargeBinary, nullable=False),
    sa.Column("erased", sa.LargeBinary, nullable=False),
)

failures = sa.Table(
    "failures",
    schema,
    sa.Column("lookup", sa.LargeBinary, primary_key=True),
    sa.Column("edge", sa.String, primary_key=True),
    sa.Column("in_a_row", sa.Integer, nullable=False),
    sa.Column("latest", sa.Double, nullable=False),  # Unix seconds.
)

audit = sa.Table(
    "audit",
    schema,
    sa.Column("number", _Number, primary_key=True, autoincrement=False),
    sa.Column("time", sa.BigInteger, nullable=False),  # Unix milliseconds.
    sa.Column("event", sa.String, nullable=False),
    sa.Column("outcome", sa.String, nullable=False),
    sa.Column("person", sa.String),  # An id, never a name.
    sa.Column("resource", sa.String),
    sa.Column("edge", sa.String, nullable=False),
    sa.Column("previous", sa.LargeBinary, nullable=False),
    sa.Column("mac", sa.LargeBinary, nullable=False),
)
