"""Moving an embedded gallery to the cluster that its folder operates."""

from contextlib import closing
from pathlib import Path

import numpy as np

from veilface.authority import register
from veilface.authority.desk import Desk
from veilface.authority.limits import Caller
from veilface.cluster.authority.upkeep import Upkeep
from veilface.cluster.edge.site import RemoteSite
from veilface.core.errors import (
    GalleryExistsError,
    GalleryNotFoundError,
    TamperedAuditError,
    UnreachableError,
    VeilfaceError,
)
from veilface.core.offers import Shares
from veilface.core.records import Person
from veilface.core.tickets import NO_PLACES
from veilface.embedded.layout import AUTHORITY, PARTIES, Layout, is_embedded, moving_marker
from veilface.embedded.nodes import LocalNodes
from veilface.embedded.site import LocalSite
from veilface.storage.files import explained, write_whole
from veilface.storage.lock import locked
from veilface.vaults.schemes import scheme_for


def move(folder: Path, *, despite_audit: bool = False) -> int:
    """Return how many people moved. If this is interrupted, running it again finishes it."""
    with closing(RemoteSite(folder)) as cluster:
        if not is_embedded(folder):
            _erase_embedded(cluster.layout)
            raise GalleryNotFoundError(f"{folder} holds no embedded gallery, or it has moved")
        with closing(LocalSite(folder, moving=True)) as local, local.turn:
            people = sorted(local.ask(Caller(), Desk.people, None), key=lambda person: person.keyed)
            if not cluster.ask(Caller(), Desk.find_people, None, 0, 0).total:
                _send(local, cluster, people, despite_audit)
            elif not moving_marker(folder).exists() or {
                *cluster.ask(Caller(), Desk.people, None)
            } != {*people}:
                raise GalleryExistsError("the cluster holds other people; move to a new one")
            if (policy := local.ask(Caller(), Desk.policy)) != cluster.settings.policy:
                cluster.ask(Caller(), Desk.set_policy, policy)
            with explained(f"remove the embedded gallery from {folder}"):
                local.layout.database(AUTHORITY).unlink()  # From here on the folder is an edge.
        _erase_embedded(cluster.layout)
    return len(people)


def _send(local: LocalSite, cluster: RemoteSite, people: list[Person], despite_audit: bool) -> None:
    """From when the cluster may have the people, the embedded gallery must not change."""
    trail, offer = local.ask(Caller(), Desk.audit, None), _offer(local, people)
    if trail.problems and not despite_audit:
        raise TamperedAuditError(
            f"the audit trail fails its check: {trail.problems}; --despite-audit moves it as it is"
        )
    write_whole(marker := moving_marker(local.layout.folder), b"")
    try:
        cluster.ask(Caller(), Upkeep.take_over, offer, people, trail)
    except VeilfaceError as error:
        if not isinstance(error, UnreachableError):
            marker.unlink()
        raise


def _offer(local: LocalSite, people: list[Person]) -> Shares:
    nodes, scheme = local.holders, scheme_for(local.settings)
    assert isinstance(nodes, LocalNodes)
    with local.ledger.database.transaction() as connection:
        lookups = [local.ledger.lookup(person.name) for person in people]
        members = register.find(connection, lookups)
        held = register.places_of(connection, members.values())
    places = np.concatenate([NO_PLACES, *(held[members[lookup].number] for lookup in lookups)])
    vectors = nodes.recover(places)
    return Shares(lambda rows, count: scheme.split(vectors[rows], count), len(places))


def _erase_embedded(layout: Layout) -> None:
    """Without their keys, whatever the disk keeps of the files is unreadable."""
    with locked(layout.folder), explained(f"remove the embedded gallery from {layout.folder}"):
        for party in PARTIES:
            for path in (layout.key(party), *layout.stores.glob(f"{party}.db*")):
                path.unlink(missing_ok=True)
        moving_marker(layout.folder).unlink(missing_ok=True)
