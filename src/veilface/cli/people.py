"""`people`, `allow`, `deny`, `forget` and `unlock`."""

import typer

import veilface
from veilface.cli.options import AsJson, EnrolledName, GalleryFolder, Resource
from veilface.cli.output import emit_all, local_time, notice, report, table

commands = typer.Typer()


@commands.command(rich_help_panel="People")
def people(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """List who is enrolled, and where they are allowed."""
    with veilface.Gallery.open(folder) as gallery:
        everybody = gallery.people()
    if as_json:
        emit_all(everybody)
    elif everybody:
        rows = (
            (p.name, p.templates, p.keyed and "yes", local_time(p.enrolled), ", ".join(p.allow))
            for p in everybody
        )
        table(("name", "templates", "key", "enrolled", "allowed at"), rows)
    else:
        notice("nobody is enrolled yet; try `veilface enroll NAME PHOTO`")


@commands.command(rich_help_panel="People")
def allow(
    name: EnrolledName, resource: Resource, folder: GalleryFolder = None, as_json: AsJson = False
) -> None:
    """Allow a person at a resource."""
    with veilface.Gallery.open(folder) as gallery:
        changed = gallery.allow(name, resource)
    record = {"name": name, "resource": resource, "allowed": True, "changed": changed}
    report(as_json, record, f"{name} is {'now' if changed else 'already'} allowed at {resource}")


@commands.command(rich_help_panel="People")
def deny(
    name: EnrolledName, resource: Resource, folder: GalleryFolder = None, as_json: AsJson = False
) -> None:
    """Take a person's permission for a resource away."""
    with veilface.Gallery.open(folder) as gallery:
        changed = gallery.deny(name, resource)
    record = {"name": name, "resource": resource, "allowed": False, "changed": changed}
    unchanged = f"nothing changed: {name} was not allowed at {resource}; check its spelling"
    report(as_json, record, f"{name} is no longer allowed at {resource}" if changed else unchanged)


@commands.command(rich_help_panel="People")
def forget(name: EnrolledName, folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Erase a person's name, templates and permissions."""
    with veilface.Gallery.open(folder) as gallery:
        gallery.forget(name)
    text = f"forgot {name}; backups made before now still hold them"
    report(as_json, {"name": name, "forgotten": True}, text)


@commands.command(rich_help_panel="People")
def unlock(name: EnrolledName, folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Clear a person's failed attempts."""
    with veilface.Gallery.open(folder) as gallery:
        gallery.unlock(name)
    report(as_json, {"name": name, "locked": False}, f"unlocked {name}")
