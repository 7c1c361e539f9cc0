"""Looking at, and meddling with, a gallery's files."""

import sqlite3
from contextlib import closing


def sql(folder, party, statement, *values):
    with closing(sqlite3.connect(folder / "stores" / f"{party}.db")) as database, database:
        return database.execute(statement, values).fetchall()


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
