"""A node's tables."""

import sqlalchemy as sa

schema = sa.MetaData()

# `records` comes before `sealed`, which puts all shares on SQLite's overflow pages. Those are
# zeroed when freed, whereas moving a row can leave a copy of its first bytes behind.
blocks = sa.Table(
    "blocks",
    schema,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("version", sa.BigInteger, nullable=False, index=True),
    sa.Column("records", sa.LargeBinary, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

# Shares that do not count: the authority has yet to commit them, or has lost track of them.
staged = sa.Table(
    "staged",
    schema,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("change", sa.LargeBinary, nullable=False),  # The version that they wait for.
    sa.Column("places", sa.LargeBinary, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

tombstones = sa.Table("tombstones", schema, sa.Column("record", sa.LargeBinary, primary_key=True))
