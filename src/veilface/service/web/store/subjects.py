"""Which people a CompreFace client has made. One without a face yet is only a sealed name."""

import sqlalchemy as sa

from veilface.service.web.store.tables import Store, new_id, subjects


class Subjects:
    def __init__(self, store: Store) -> None:
        self._store = store

    def people(self, owner: str | None = None) -> set[str]:
        """The ids of one owner's enrolled subjects, or of everybody's."""
        ids = sa.select(subjects.c.person).where(subjects.c.person.is_not(None))
        with self._store.transaction() as connection:
            return set(connection.scalars(ids.where(subjects.c.owner == owner) if owner else ids))

    def faceless(self, owner: str) -> dict[str, str]:
        """Row ids by name."""
        rows = sa.select(subjects).where(subjects.c.owner == owner, subjects.c.person.is_(None))
        with self._store.transaction() as connection:
            found = connection.execute(rows).all()
        return {self._store.unseal(row.sealed, row.id): row.id for row in found}

    def add_name(self, owner: str, name: str) -> None:
        row = new_id()
        self._write(
            subjects.insert().values(
                id=row,
                owner=owner,
                about=self._store.about(name),
                sealed=self._store.seal(name, row),
            )
        )

    def remove_name(self, owner: str, name: str) -> None:
        if row := self.faceless(owner).get(name):
            self._write(sa.delete(subjects).where(subjects.c.id == row))

    def add_person(self, owner: str, person_id: str) -> None:
        self._write(subjects.insert().values(id=new_id(), owner=owner, person=person_id))

    def remove_person(self, person_id: str) -> None:
        self._write(sa.delete(subjects).where(subjects.c.person == person_id))

    def _write(self, statement: sa.Executable) -> None:
        with self._store.transaction(durable=True) as connection:
            connection.execute(statement)
