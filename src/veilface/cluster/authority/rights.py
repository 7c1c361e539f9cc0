"""Which edge may ask the authority for what, and under which name it is limited and audited."""

from dataclasses import replace

from veilface.authority.desk import Desk, Turns
from veilface.authority.holders import Holders
from veilface.authority.ledger import Ledger
from veilface.authority.limits import Caller
from veilface.cluster.authority.upkeep import Upkeep
from veilface.cluster.membership.cards import Card, EdgeCard
from veilface.cluster.serving import check_admin, check_resource, only
from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name
from veilface.core.records import Person
from veilface.wire.codec import Call, Station

ATTEMPTS: list[Call] = [Desk.verify, Desk.identify]
_OPEN: list[Call] = [Desk.policy, Desk.health, Desk.note, Desk.person]
_ADMINISTRATION: list[Call] = [
    *(Desk.screen, Desk.enrol, Desk.enrol_face, Desk.check_room, Desk.enrolled),
    *(Desk.forget, Desk.forget_unused, Desk.permit, Desk.unlock),
    *(
        Desk.people,
        Desk.find_people,
        Desk.resources,
        Desk.permissions,
        Desk.audit,
        Desk.find_audit,
        Desk.census,
    ),
]
DESK_CALLS = [*ATTEMPTS, *_OPEN, *_ADMINISTRATION]
UPKEEP_CALLS: list[Call] = [Upkeep.hello, Upkeep.inspect, Upkeep.refresh, Upkeep.take_over]


def check(peer: Card, call: Call, arguments: tuple[object, ...]) -> None:
    only(EdgeCard)(peer, call, arguments)
    if call in ATTEMPTS:
        check_resource(peer, arguments[-1])
    elif call not in (*_OPEN, Upkeep.hello):
        check_admin(peer)
    for argument in arguments:
        for text in argument if isinstance(argument, list) else [argument]:
            if isinstance(text, str) and clean_name(text) != text:
                raise InvalidInputError(f"{text!r} is not in the one spelling that names have")


def caller(edge: EdgeCard, station: Station) -> Caller:
    """Only an administrator's stations are told apart: it could unlock them anyway."""
    if edge.admin and station:
        return Caller(f"{edge.name}/{clean_name(station[0], 'station')}", metered=station[1])
    return Caller(edge.name, metered=True)


class DoorDesk(Desk):
    """For an edge that cannot administer: it may look up only those whom it could accept."""

    def __init__(
        self, ledger: Ledger, holders: Holders, turns: Turns, caller: Caller, card: EdgeCard
    ) -> None:
        super().__init__(ledger, holders, turns, caller)
        self._card = card

    def person(self, name: str) -> Person | None:
        found = super().person(name)
        here = tuple(filter(self._card.may_authenticate, found.allow if found else ()))
        return replace(found, allow=here) if found and (here or self._card.anywhere) else None
