"""`status`, `audit`, `backup` and `restore`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import veilface
from veilface.cli.options import AsJson, DatabaseUrl, GalleryFolder
from veilface.cli.output import (
    Exit,
    counted,
    emit,
    emit_all,
    local_time,
    notice,
    report,
    say,
    table,
)
from veilface.core.errors import InvalidInputError, TamperedAuditError
from veilface.core.folders import gallery_folder
from veilface.core.policy import Purpose
from veilface.core.records import AuditEntry, Status
from veilface.storage.files import check_free

commands = typer.Typer()
_ENTRIES_SHOWN = 50
BackupFile = Annotated[Path, typer.Argument(metavar="FILE", help="The backup file.")]


@commands.command(rich_help_panel="Upkeep")
def status(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Describe the gallery, and check every stored share."""
    with veilface.Gallery.open(folder) as gallery:
        found = gallery.status()
    show_status(found, as_json)
    raise typer.Exit(Exit.FAILED if any(store.problem for store in found.stores) else Exit.DONE)


def show_status(found: Status, as_json: bool) -> None:
    if as_json:
        return emit(found)
    model = f"{found.model} ({found.model_licence})" if found.model else "none: vectors only"
    profile = f" ({found.profile})" if found.profile else ""
    identify = found.policy.threshold(Purpose.IDENTIFY, found.templates)
    lines = {
        "gallery": found.gallery,
        "keys": found.keys,
        "method": f"{found.method}{profile}: {found.summary}",
        "model": f"{model}, {found.dimensions} dimensions",
        "enrolled": f"{counted(found.people, 'person', 'people')}, "
        f"{counted(found.templates, 'template')}",
        "thresholds": f"verify {found.policy.verify:.3f}, identify {identify:.3f}",
    }
    for label, value in lines.items():
        say(f"{label:<12}{value}")
    for store in found.stores:
        say(f"{store.name:<12}{store.problem or 'sound'}", "red" if store.problem else None)
    if found.lacking:
        say(f"{'not ready':<12}{found.lacking}", "yellow")
    return None


@commands.command(rich_help_panel="Upkeep")
def audit(
    last: Annotated[
        int | None,
        typer.Option(
            min=0, help=f"Entries to show. Default: {_ENTRIES_SHOWN}, or all with --json."
        ),
    ] = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show the audit trail, and check that none of it was changed or removed."""
    with veilface.Gallery.open(folder) as gallery:
        try:
            entries = gallery.audit(last=_ENTRIES_SHOWN if last is None and not as_json else last)
        except TamperedAuditError as error:
            _show_entries(error.entries, as_json)
            raise
    _show_entries(entries, as_json)
    notice("the audit trail is intact")


def _show_entries(entries: Sequence[AuditEntry], as_json: bool) -> None:
    if as_json:
        return emit_all(entries)
    rows = (
        (e.number, local_time(e.time), e.event, e.outcome, _who(e), e.resource, e.edge)
        for e in entries
    )
    return table(("entry", "time", "event", "outcome", "person", "resource", "edge"), rows)


def _who(entry: AuditEntry) -> str | None:
    return entry.person or (entry.person_id and f"(forgotten: {entry.person_id})")


@commands.command(rich_help_panel="Upkeep")
def backup(
    file: BackupFile,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Save the gallery and its keys under a passphrase, typed or from VEILFACE_PASSPHRASE.

    In a cluster, each party backs up only itself.
    """
    from veilface.embedded.layout import is_embedded

    if not is_embedded(gallery_folder(folder)):
        from veilface.cluster.backup import back_up_party
        from veilface.cluster.membership.party import Party

        party = Party.open(gallery_folder(folder))
        check_free(file, overwrite=overwrite)
        back_up_party(party, file, _passphrase(confirm=True))
        text = (
            f"wrote {file}, of {party.profile.card.label}; never keep two nodes' backups together"
        )
        return report(as_json, {"file": file}, text)
    with veilface.Gallery.open(folder) as gallery:
        gallery.backup(file, passphrase=_passphrase(confirm=True), overwrite=overwrite)
    text = f"wrote {file}; whoever has it and the passphrase can read every template"
    return report(as_json, {"file": file}, text)


@commands.command(rich_help_panel="Upkeep")
def restore(
    file: BackupFile,
    database: DatabaseUrl = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Bring a backup back to a new folder, or its keys back to a gallery that lost them."""
    from veilface.cluster import backup
    from veilface.cluster.membership.party import Party
    from veilface.embedded.layout import holds_gallery, is_embedded

    folder = gallery_folder(folder)
    keys_only = holds_gallery(folder)
    backup.restore(file, folder, _passphrase(confirm=False), database)
    if not is_embedded(folder):
        party = Party.open(folder).profile.card.label
        return report(as_json, {"gallery": folder, "party": party}, f"restored {party} to {folder}")
    with veilface.Gallery.open(folder) as gallery:
        found = gallery.status()
    people = counted(found.people, "person", "people")
    text = (
        f"restored the keys of {found.gallery}, which still has {people}"
        if keys_only
        else f"restored {people} to {found.gallery}; repeat any forget or deny since the backup"
    )
    return report(
        as_json, {"gallery": found.gallery, "people": found.people, "keys_only": keys_only}, text
    )


def _passphrase(*, confirm: bool) -> str:
    if given := os.environ.get("VEILFACE_PASSPHRASE"):
        return given
    if sys.stdin.isatty():
        return str(
            typer.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True)
        )
    if piped := sys.stdin.readline().rstrip("\r\n"):
        return piped
    raise InvalidInputError("no passphrase: type it, pipe it in, or set VEILFACE_PASSPHRASE")
