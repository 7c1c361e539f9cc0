"""Every operation through every interface, small and large: time, and the process's peak memory."""

import itertools
import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from benchmarks.harness import crowded_gallery, megabytes, random_vectors, seconds
from tests.support.command import COMMAND
from tests.support.data import people
from tests.support.serving import admin_of, new_key, secret_of, served
from veilface import Gallery, PhotoError
from veilface.authority.audit import Event

ALL_CORES = True
PASSPHRASE = "a long passphrase"
SIZES = {  # People, audit entries, and the photos' size.
    "100 people, 1,000 audit entries, 640x480 photos": (100, 1000, (640, 480)),
    "100,000 people, 1,000,000 audit entries, 12-megapixel photos": (100_000, 10**6, (4000, 3000)),
}


class Operation(NamedTuple):
    """The same thing through the library, as a command, and as (method, path, options)."""

    name: str
    library: Any = None
    command: list | None = None
    rest: tuple | None = None
    before: Any = None  # Makes it possible once more.


def pictures(scratch, size):
    """Real faces on a grainy backdrop, which gives a JPEG of a phone photo's weight."""
    random, (width, height) = np.random.default_rng(0), size

    def photo(name, *placed):
        coarse = Image.fromarray(random.integers(60, 200, (6, 8, 3), np.uint8))
        canvas = coarse.resize(size, Image.BICUBIC)
        for person, share, x, y in placed:
            face = Image.open(people()[person][len(name) % 10]).convert("RGB")
            face = face.resize((int(share * height * 92 / 112), int(share * height)), Image.LANCZOS)
            canvas.paste(
                face, (int(x * width) - face.width // 2, int(y * height) - face.height // 2)
            )
        grainy = np.asarray(canvas) + random.normal(0, 4, (height, width, 1))
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(
            scratch / f"{name}.jpg", quality=92
        )
        return scratch / f"{name}.jpg"

    crowd = [(n, 0.2, (n % 6 + 0.5) / 6, 0.3 + n // 6 * 0.4) for n in range(12)]
    return (
        photo("ada", (0, 0.5, 0.5, 0.5)),
        photo("bob", (1, 0.5, 0.4, 0.5)),
        photo("far", (0, 0.17, 0.3, 0.4)),
        photo("group", *crowd),
        photo("empty"),
    )


def operations(gallery, scratch, photos, api):
    ada, bob, far, group, empty = photos
    vector, numbers, backup = random_vectors(1)[0], itertools.count(), scratch / "backup"
    compreface = {"x-api-key": new_key(api, "compreface")["Authorization"].split()[1]}

    def upload(path, photo, **params):
        return "POST", path, {"content": photo.read_bytes(), "params": params}

    def identify(name, photo):
        command, rest = ["identify", photo], upload("/v1/identify", photo)
        return Operation(name, lambda: gallery.identify(photo), command, rest)

    def rest(method, path, before=None, **options):
        return Operation(f"{method} {path}", rest=(method, path, options), before=before)

    def command(*words):
        return Operation(" ".join(words), command=list(words))

    def without_bob():
        if gallery.person("Bob"):
            gallery.forget("Bob")

    def with_bob():
        if not gallery.person("Bob"):
            gallery.enroll_vectors(["Bob"], -vector[None])

    def elsewhere():
        return scratch / f"new {next(numbers)}"

    def subject_photo(photo):
        return {"headers": compreface, "files": {"file": photo.read_bytes()}}

    invited = api.post("/v1/invitations", json={"name": "Eve"}).json()["link"]
    invitee, lab = (
        {"Authorization": f"Bearer {secret_of(invited)}"},
        {"name": "Ada", "resource": "lab"},
    )
    agreed = {"consent": api.get("/v1/invitation", headers=invitee).json()["fingerprint"]}
    eve = people()[2][0].read_bytes()
    receipt = api.post("/v1/invitation", params=agreed, content=eve, headers=invitee).json()
    consenter = {"Authorization": f"Bearer {secret_of(receipt['withdrawal_link'])}"}
    return [
        Operation(
            "verify",
            lambda: gallery.verify("Ada", ada),
            ["verify", "Ada", ada],
            upload("/v1/verify", ada, name="Ada"),
        ),
        identify("identify", ada),
        Operation(
            "identify --for, all allowed",
            lambda: gallery.identify(ada, resource="all"),
            ["identify", ada, "--for", "all"],
            upload("/v1/identify", ada, resource="all"),
        ),
        identify("identify, a small face", far),
        identify("identify, a group of 12", group),
        identify("identify, no face", empty),
        Operation("identify_vector", lambda: gallery.identify_vector(vector)),
        Operation(
            "enroll",
            lambda: gallery.enroll("Bob", bob),
            ["enroll", "Bob", bob],
            upload("/v1/people", bob, name="Bob"),
            without_bob,
        ),
        Operation(
            "forget",
            lambda: gallery.forget("Bob"),
            ["forget", "Bob"],
            ("DELETE", "/v1/people", {"params": {"name": "Bob"}}),
            with_bob,
        ),
        Operation(
            "allow",
            lambda: gallery.allow("Ada", "lab"),
            ["allow", "Ada", "lab"],
            ("PUT", "/v1/permissions", {"params": lab}),
            lambda: gallery.deny("Ada", "lab"),
        ),
        Operation(
            "deny",
            lambda: gallery.deny("Ada", "lab"),
            ["deny", "Ada", "lab"],
            ("DELETE", "/v1/permissions", {"params": lab}),
            lambda: gallery.allow("Ada", "lab"),
        ),
        Operation(
            "unlock",
            lambda: gallery.unlock("Ada"),
            ["unlock", "Ada"],
            ("POST", "/v1/people/unlock", {"params": {"name": "Ada"}}),
        ),
        Operation("people, all", gallery.people, ["people"]),
        Operation("people, one page", gallery.find_people, None, ("GET", "/v1/people", {})),
        Operation(
            "audit, checking all",
            lambda: gallery.audit(last=50),
            ["audit"],
            ("POST", "/v1/audit/check", {}),
        ),
        Operation(
            "audit, exporting all", gallery.audit, ["audit", "--json"], ("GET", "/v1/audit.csv", {})
        ),
        Operation(
            "audit, one person's page",
            lambda: gallery.find_audit(name="person 7"),
            None,
            ("GET", "/v1/audit", {"params": {"name": "person 7"}}),
        ),
        Operation(
            "forget_unused",
            lambda: gallery.forget_unused(30),
            None,
            ("PUT", "/v1/settings", {"json": {"retention_days": 30, "notice": ""}}),
        ),
        Operation("status", gallery.status, ["status"], ("GET", "/v1/status", {})),
        Operation("health", gallery.health, None, ("GET", "/v1/health", {})),
        Operation(
            "backup",
            lambda: gallery.backup(backup, passphrase=PASSPHRASE, overwrite=True),
            ["backup", backup, "--overwrite"],
        ),
        Operation(
            "restore",
            lambda: Gallery.restore(backup, elsewhere(), passphrase=PASSPHRASE).close(),
            ["restore", backup, "--gallery", elsewhere],
        ),
        Operation(
            "init", lambda: Gallery.create(elsewhere()).close(), ["init", "--gallery", elsewhere]
        ),
        Operation("keygen", command=["keygen", elsewhere]),
        Operation(
            "api-key add",
            None,
            ["api-key", "add", "door", "--role", "authenticate"],
            ("POST", "/v1/keys", {"json": {"name": "door", "role": "authenticate"}}),
        ),
        Operation("api-key list", None, ["api-key", "list"], ("GET", "/v1/keys", {})),
        Operation("grants keys", None, ["grants", "keys"], ("GET", "/.well-known/jwks.json", {})),
        Operation(
            "grants rotate", None, ["grants", "rotate"], ("POST", "/v1/grants/rotate", {"json": {}})
        ),
        command("admin-link"),
        command("events", "list"),
        rest("POST", "/v1/scans", content=empty.read_bytes()),
        rest(
            "POST", "/v1/sign-ins", json={"return_to": "https://app.example.org", "resource": "lab"}
        ),
        rest("POST", "/v1/challenges", json={"resource": "lab"}),
        rest("POST", "/v1/invitations", json={"name": "Joe"}),
        rest("GET", "/v1/invitations"),
        rest("GET", "/v1/consent", headers=consenter),
        rest("GET", "/v1/people/consent", params={"name": "Eve"}),
        *(
            rest("GET", path)
            for path in (
                "/v1/key",
                "/v1/settings",
                "/v1/activity",
                "/metrics",
                "/healthz",
                "/readyz",
            )
        ),
        rest("POST", "/api/v1/recognition/recognize", **subject_photo(group)),
        rest("POST", "/api/v1/detection/detect", **subject_photo(group)),
        rest("POST", "/api/v1/recognition/faces", params={"subject": "Bob"}, **subject_photo(bob)),
        rest("GET", "/api/v1/recognition/faces", headers=compreface),
        rest("GET", "/api/v1/recognition/subjects", headers=compreface),
        rest("DELETE", "/api/v1/recognition/faces", headers=compreface, params={"subject": "Bob"}),
    ]


def in_process(pid, work):
    """Seconds, and that process's peak megabytes meanwhile."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    taken = seconds(work)
    return taken, megabytes("VmHWM", pid)


def as_command(words, expected=(0,)):
    """The same for a whole process. Its own peak is watched, since a child inherits ours."""
    words = [word() if callable(word) else word for word in words]
    with tempfile.TemporaryFile() as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen([*COMMAND, *words], stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(TypeError):  # One that has just ended has no size.
                peak = megabytes("VmHWM", process.pid)
            time.sleep(0.005)
        errors.seek(0)
        assert process.returncode in expected, (words, errors.read())
    return time.perf_counter() - start, peak


def cell(operation, measure):
    """The median of up to five runs, or one if it is slow."""
    runs = []
    while len(runs) < 5 and sum(taken for taken, _ in runs) < 1:
        if operation.before:
            operation.before()
        runs.append(measure())
    taken = statistics.median(taken for taken, _ in runs)
    shown = f"{taken:.1f} s" if taken >= 1 else f"{taken * 1e3:.{int(taken < 0.01)}f} ms"
    return f"{shown}, {max(peak for _, peak in runs):.0f} MB"


def row(operation, server, api):
    refused = re.search("group|no face|scans|small", operation.name)

    def call():
        try:
            operation.library()
        except PhotoError:
            assert refused

    def request():
        method, path, options = operation.rest
        answer = api.request(method, path, **options)
        assert answer.is_success or (refused and answer.status_code == 422), answer.text

    measures = [
        operation.library and (lambda: in_process(os.getpid(), call)),
        operation.command and (lambda: as_command(operation.command, (0, 2) if refused else (0,))),
        operation.rest and (lambda: in_process(server.pid, request)),
    ]
    cells = [cell(operation, measure) if measure else "" for measure in measures]
    print(f"  {operation.name:<38}{''.join(f'{text:>19}' for text in cells)}".rstrip(), flush=True)


def run(scratch):
    for number, (title, (count, entries, size)) in enumerate(SIZES.items()):
        (here := scratch / str(number)).mkdir()
        os.environ.update(VEILFACE_GALLERY=str(here / "gallery"), VEILFACE_PASSPHRASE=PASSPHRASE)
        photos = pictures(here, size)
        with crowded_gallery(here / "gallery", count, allow="all") as gallery:
            gallery.enroll("Ada", photos[0], allow="all")
            ids = itertools.cycle([person.id for person in gallery.people()])
            with gallery._site.ledger.audited("door", durable=False) as (_, events):
                events += (
                    Event("identify", "match", next(ids), "all") for _ in range(entries - 2 * count)
                )
            del ids, events
            with served(here / "gallery") as server, admin_of(server, timeout=600) as api:
                print(f"\n  {title}\n  {'':<38}{'library':>19}{'command':>19}{'REST':>19}")
                for operation in operations(gallery, here, photos, api):
                    if re.search(os.environ.get("ROWS", ""), operation.name):
                        row(operation, server, api)
