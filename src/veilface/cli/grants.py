"""`grants`: their keys, and redeeming one."""

import sys
from typing import Annotated

import typer

import veilface
from veilface.cli.options import AsJson, GalleryFolder
from veilface.cli.output import Exit, emit, report

commands = typer.Typer(no_args_is_help=True, help="Show or rotate the keys of grants; redeem one.")


@commands.command()
def keys(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Print the public keys that check grants, as a JWK set."""
    from veilface.service.grants import Grants

    with veilface.Gallery.open(folder) as gallery:
        emit(Grants(gallery).jwks())


@commands.command()
def rotate(
    revoke: Annotated[
        bool, typer.Option("--revoke", help="Also void the old keys now, as after a leak.")
    ] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Sign grants with a new key from now on."""
    from veilface.service.grants import Grants

    with veilface.Gallery.open(folder) as gallery:
        id_ = Grants(gallery).rotate(revoke=revoke)
    text = f"grants are now signed with the key {id_}; renew each copy of `veilface grants keys`"
    report(as_json, {"kid": id_, "revoked": revoke}, text)


@commands.command()
def redeem(
    token: Annotated[str, typer.Argument(metavar="GRANT", help="The grant, or - to pipe it in.")],
    resource: Annotated[
        str | None, typer.Option("--for", metavar="RESOURCE", help="What it must be a grant for.")
    ] = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Check a grant and spend it. The exit status is 0 only the first time."""
    from veilface.service.grants import MAX_TOKEN_LENGTH, GrantRefusedError, Grants

    token = sys.stdin.readline(MAX_TOKEN_LENGTH + 2).strip() if token == "-" else token
    with veilface.Gallery.open(folder) as gallery:
        try:
            grant = Grants(gallery).redeem(token, resource)
        except GrantRefusedError as error:
            report(as_json, {"accepted": False, "message": str(error)}, f"refused: {error}")
            raise typer.Exit(Exit.REFUSED) from None
    named = ("person", "person_id", "resource", "factors", "station")
    record = {"accepted": True} | {name: getattr(grant, name) for name in named}
    report(as_json, record, f"accepted: {grant.person}")
