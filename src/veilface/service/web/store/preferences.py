"""What the administrator has chosen, and where the service was last reached."""

from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from veilface.service.web.store.tables import Store, preferences


@dataclass(frozen=True, slots=True)
class Chosen:
    retention_days: int | None = None
    notice: str = ""


class Preferences:
    def __init__(self, store: Store) -> None:
        self._store = store

    def chosen(self) -> Chosen:
        return Chosen(**self._read("chosen") or {})

    def choose(self, chosen: Chosen) -> None:
        self._write("chosen", asdict(chosen))

    def address(self) -> str | None:
        address: str | None = self._read("address")
        return address

    def set_address(self, address: str) -> None:
        self._write("address", address)

    def _read(self, name: str) -> Any:
        with self._store.transaction() as connection:
            value = sa.select(preferences.c.value).where(preferences.c.name == name)
            return connection.scalar(value)

    def _write(self, name: str, value: object) -> None:
        with self._store.transaction(durable=True) as connection:
            connection.execute(sa.delete(preferences).where(preferences.c.name == name))
            connection.execute(preferences.insert().values(name=name, value=value))
