"""A cluster, behind the same errands as an embedded gallery. Only shares leave the edge."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from veilface.authority.desk import Desk
from veilface.authority.limits import Caller
from veilface.authority.roster import Mode
from veilface.cluster.authority.upkeep import Upkeep
from veilface.cluster.edge.operating import Operator
from veilface.cluster.membership.cards import EdgeCard
from veilface.cluster.membership.party import Party
from veilface.cluster.network import Gossip, Network
from veilface.cluster.node.desk import NodeDesk
from veilface.cluster.node.parcels import Parcel
from veilface.core.errors import (
    ForbiddenError,
    GalleryNotFoundError,
    OvertakenError,
    RateLimitedError,
    StorageError,
    UnavailableError,
    UnreachableError,
    VeilfaceError,
)
from veilface.core.offers import Receipt, Shares
from veilface.core.policy import Purpose
from veilface.core.tickets import random_id
from veilface.node.store import BLOCK
from veilface.wire.codec import Call, Station

P = ParamSpec("P")
T = TypeVar("T")

_ATTEMPTS: dict[Call, Purpose] = {Desk.verify: Purpose.VERIFY, Desk.identify: Purpose.IDENTIFY}
_ENROLMENTS: tuple[Call, ...] = (Desk.enrol, Desk.enrol_face, Upkeep.take_over)
_CHANGES = (*_ENROLMENTS, Desk.forget, Desk.forget_unused, Desk.permit, Desk.note, Upkeep.refresh)
_TRIES = 12
_LONGEST_PAUSE_SECONDS = 65  # An enrolment waits out the nodes' limit on answers.


class RemoteSite:
    def __init__(self, folder: Path) -> None:
        party = Party.open(folder)
        if not isinstance(card := party.profile.card, EdgeCard):
            raise GalleryNotFoundError(
                f"{folder} is the folder of {card.label}; use an edge's, or the operator's"
            )
        self.layout, self.network = party.layout, Network(party)
        self.settings = self.network.charter.settings
        self._process: int | None = os.getpid()
        self._welcomed = False

    @property
    def nodes(self) -> str:
        charter = self.network.charter
        return f"{len(charter.nodes)} nodes, of which any {charter.quorum} answer"

    def ask(
        self,
        caller: Caller,
        errand: Callable[Concatenate[Any, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        if self._process != os.getpid():
            raise StorageError("this gallery was closed, or opened before a fork; open it again")
        if errand is Desk.set_policy:
            return Operator(self.network).set_policy(*args)  # type: ignore[arg-type,return-value]
        result: T = self._persist(None if caller == Caller() else caller, errand, args)
        return result

    def quorum(self, stores: int) -> int:
        return self.network.charter.quorum

    def back_up(self, file: Path, passphrase: str) -> None:
        from veilface.cluster.backup import back_up_party

        back_up_party(self.network.party, file, passphrase)

    def close(self) -> None:
        self._process = None
        self.network.close()

    def _persist(self, station: Station, errand: Call, args: tuple[Any, ...]) -> Any:
        """Go round whatever has failed, with fresh shares each time."""
        network, failures = self.network, dict[int, VeilfaceError]()
        patient_until, tries, silences = time.monotonic() + _LONGEST_PAUSE_SECONDS, 0, 0
        while True:
            quorum: tuple[int, ...] = ()
            signed = network.signed
            try:
                self._say_hello()
                quorum = network.preferred(network.charter.quorum, failures)
                return self._try(station, errand, args, quorum)
            except ForbiddenError:
                network.reload()  # Another process may have given this folder a new key.
                if network.signed == signed:
                    raise
            except RateLimitedError:
                if errand in _ATTEMPTS or time.monotonic() > patient_until:
                    raise
                time.sleep(1)
            except UnavailableError as error:
                tries += 1
                network.suspect(error.node)
                if isinstance(error, OvertakenError) and tries < _TRIES:
                    continue
                if error.node is not None:
                    self._welcomed = False  # The cluster file may have changed.
                    failures[error.node] = error
                    if len(network.nodes(failures)) < network.charter.quorum:
                        if not network.learn(quickly=True):
                            raise network.too_few(failures) from None
                        failures.clear()
                    continue
                if not isinstance(error, UnreachableError):
                    raise
                if error.asked and quorum and errand in _CHANGES:
                    raise UnreachableError(f"{error}, so this may or may not be done") from None
                silences += 1
                another = error.asked and silences < len(network.charter.authority.addresses)
                if not (another or network.learn(quickly=True)):
                    raise

    def _try(
        self, station: Station, errand: Call, args: tuple[Any, ...], quorum: tuple[int, ...]
    ) -> Any:
        if args and isinstance(offer := args[0], Shares):
            parcels = _parcels(offer, errand, args, quorum)
            takers = quorum if offer.count else ()  # An empty gallery moves without them.
            self.network.all_of(takers, lambda link: link.call(NodeDesk.leave, parcels[link.node]))
            args = (Receipt(parcels[quorum[0]].id, quorum, offer.keyed), *args[1:])
        return self.network.ask_authority_for(station, errand, args)

    def _say_hello(self) -> None:
        """The authority knows which nodes to avoid, which saves a new process finding out."""
        if not self._welcomed:
            network = self.network
            network.reload()
            serial, troubled = network.ask_authority(Upkeep.hello)
            if serial < network.charter.serial:
                network.ask_authority(Gossip.receive, network.signed)
            elif serial > network.charter.serial:
                network.accept(network.ask_authority(Gossip.later_than, 0) or network.signed)
            for node in troubled:
                self.network.suspect(node)
            self._welcomed = True


def _parcels(
    offer: Shares, errand: Call, args: Sequence[Any], quorum: tuple[int, ...]
) -> dict[int | None, Parcel]:
    """Every use of the vectors that the errand may make, each shared anew, for each node."""
    purposes, resource = [], None
    if errand in _ATTEMPTS:
        purposes, resource = [_ATTEMPTS[errand]], args[-1]
    elif errand in (Desk.screen, Desk.enrol_face):
        purposes = [Purpose.SCREEN, *[Purpose.ADD] * (args[2] is Mode.ADD)]
    starts = range(0, offer.count if errand in _ENROLMENTS else 0, BLOCK)
    probes = {purpose: offer.split(slice(1), len(quorum)) for purpose in purposes}
    batches = [offer.split(slice(start, start + BLOCK), len(quorum)) for start in starts]
    parcel = random_id()
    return {
        node: Parcel(
            parcel,
            quorum,
            resource,
            {purpose: shares[position] for purpose, shares in probes.items()},
            {number: shares[position] for number, shares in enumerate(batches)},
        )
        for position, node in enumerate(quorum)
    }
