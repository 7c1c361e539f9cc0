"""The sealed vault of an embedded gallery, matched in the clear."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from veilface.authority import register
from veilface.authority.ledger import Ledger
from veilface.core.errors import EnrolmentRefusedError, NotReadyError, UnavailableError
from veilface.core.face import Floats
from veilface.core.methods import METHODS
from veilface.core.offers import Features, Learner, Matcher
from veilface.core.policy import Purpose
from veilface.core.records import StoreHealth
from veilface.core.tickets import Change, Slots, Ticket, Version
from veilface.embedded.layout import VAULT, Layout
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey
from veilface.vaults.sealed import Entry, SealedVault

# Checking a newcomer may use a model this much out of date, or an import would retrain for each.
_SCREENING_SLACK = 1.25


def create_vault(layout: Layout) -> None:
    key = SealingKey.generate()
    key.save(layout.key(VAULT))
    SealedVault.create(layout.database(VAULT), key).database.close()


class _Held(NamedTuple):
    record: bytes
    person: int


class LocalVault:
    def __init__(self, layout: Layout, ledger: Ledger) -> None:
        self._layout = layout
        self._ledger = ledger
        self._method = METHODS[ledger.settings.method]
        self._key = SealingKey.load(layout.key(VAULT))
        self._opened: SealedVault | None = None
        self._version: Version | None = None
        self._slots: dict[int, _Held] = {}
        self._entries: dict[bytes, Entry] = {}
        self._matcher: Matcher | None = None
        self._learnt_from: set[_Held] = set()
        self._templates: dict[_Held, Floats] = {}
        self._everyone: Floats | None = None

    def match(self, ticket: Ticket, offer: Features) -> Slots:
        self._follow()
        enrolling = ticket.purpose in (Purpose.SCREEN, Purpose.ADD)
        everyone = ticket.candidates is None
        slots = (
            np.fromiter(self._slots, np.int64) if ticket.candidates is None else ticket.candidates
        )
        if enrolling:
            self._check_key(offer)
        if lacking := self.lacking():
            if not enrolling:
                raise NotReadyError(lacking)
            return slots[:0]
        if not len(slots) or offer.key_id != self._key_id():
            return slots[:0]

        matcher = self._learn(offer.learner, _SCREENING_SLACK if enrolling else 1)
        templates = self._everyone if everyone else None
        if templates is None:
            templates = self._stacked(matcher, slots)
        if everyone:
            self._everyone = templates
        scores = matcher.scores(offer.rows, templates)
        threshold = self._ledger.settings.policy.threshold(ticket.purpose, len(slots))
        return slots.compress(scores.mean(axis=0) >= threshold)

    def stage(self, change: Change, offer: Features) -> None:
        self._follow()
        replaced = set(change.erased["record"].tolist())
        staying = [held.record for held in self._slots.values() if held.record not in replaced]
        self._check_key(offer)
        limit = self._method.max_photos
        if limit and len(offer.rows) + sum(len(self._entry(r).rows) for r in staying) > limit:
            raise EnrolmentRefusedError(
                f"this method's gallery holds at most {limit:,} photos; use the default method"
            )
        self._vault.put(change.added["record"].item(), Entry(offer.rows, offer.key_id))

    def settle(self, *, scrub: bool) -> None:
        self._version = None  # A killed process may have left an entry that was never committed.
        self._follow()
        if scrub:
            self._vault.database.scrub()

    def health(self, templates: int | None) -> tuple[StoreHealth, ...]:
        try:
            self._follow()
            for held in self._slots.values() if templates else ():
                self._vault.get(held.record)
        except UnavailableError as error:
            return (StoreHealth(VAULT, str(error)),)
        return (StoreHealth(VAULT, None),)

    def lacking(self) -> str | None:
        if not self._method.min_people:
            return None
        self._follow()
        photos: Counter[int] = Counter()
        for record, person in self._slots.values():
            photos[person] += len(self._entry(record).rows)
        return self._method.lacking(photos.values())

    def databases(self) -> dict[str, Database]:
        return {VAULT: self._vault.database}

    def close(self) -> None:
        if self._opened:
            self._opened.database.close()

    @property
    def _vault(self) -> SealedVault:
        if self._opened is None:
            self._opened = SealedVault(Database.open(self._layout.database(VAULT)), self._key)
        return self._opened

    def _follow(self) -> None:
        """The authority says which records count, and whose they are."""
        with self._ledger.database.transaction() as connection:
            version = self._ledger.version()
            if version == self._version:
                return
            slots = {row[0]: _Held(*row[1:]) for row in register.occupied(connection)}
        current = set(slots.values())
        records = {held.record for held in current}
        self._vault.keep_only(records, version, self._ledger.has_passed)
        self._slots, self._version, self._everyone = slots, version, None
        self._entries = {r: entry for r, entry in self._entries.items() if r in records}
        self._templates = {held: row for held, row in self._templates.items() if held in current}
        if not self._learnt_from <= current:  # It remembers somebody who was erased.
            self._matcher = None

    def _entry(self, record: bytes) -> Entry:
        if record not in self._entries:
            self._entries[record] = self._vault.get(record)
        return self._entries[record]

    def _check_key(self, offer: Features) -> None:
        """Under a key of one's own, the key alone would be recognised, whatever the face."""
        if self._slots and offer.key_id != self._key_id():
            raise EnrolmentRefusedError("this gallery's people were enrolled with another key")

    def _key_id(self) -> bytes:
        return self._entry(next(iter(self._slots.values())).record).key_id

    def _learn(self, learner: Learner, slack: float) -> Matcher:
        outdated = learner.learns and len(self._slots) > slack * len(self._learnt_from)
        if self._matcher is None or outdated:
            taught = list(self._slots.values()) if learner.learns else []
            rows = [self._entry(held.record).rows for held in taught]
            people = [held.person for held, some in zip(taught, rows, strict=True) for _ in some]
            features = np.concatenate(rows) if rows else np.empty((0, 0))
            self._matcher, self._learnt_from = learner.learn(features, people), set(taught)
            self._templates, self._everyone = {}, None
        return self._matcher

    def _stacked(self, matcher: Matcher, slots: Slots) -> Floats:
        wanted = [self._slots[slot] for slot in slots.tolist()]
        for held in wanted:
            if held not in self._templates:
                self._templates[held] = matcher.template(self._entry(held.record).rows, held.person)
        return np.array([self._templates[held] for held in wanted])
