"""The real command: addresses, TLS, workers, overload, fuzzing and the manual's recipes."""

import datetime
import http.client
import ipaddress
import re
import shlex
import socket
import ssl
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import cluster as clusters
from tests.support import turns
from tests.support.command import COMMAND, veilface
from tests.support.data import ROOT, needs
from tests.support.pictures import face
from tests.support.serving import admin_of, bearer, files, in_process, new_key, photo, served
from veilface import InvalidInputError
from veilface.service.web import guard
from veilface.service.web.routes import audit
from veilface.service.web.server import Listener

FRESH = {"Connection": "close"}  # So that any worker may get the request.


def certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    here = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = datetime.timedelta(1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(here, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    (folder / "tls.pem").write_bytes(signed.public_bytes(pem) + private)
    return folder / "tls.pem"


@pytest.mark.parametrize(
    ("host", "files", "proxy", "words"),
    [
        ("0.0.0.0", (None, None), None, "--tls-cert"),
        ("", (None, None), None, "--tls-cert"),
        ("0.0.0.0", (None, None), "http://faces.example", "https"),
        ("127.0.0.1", (__file__, None), None, "go together"),
        ("127.0.0.1", (__file__, __file__), None, "PEM"),
    ],
)
def test_unsafe_ways_to_listen_are_refused_before_binding(host, files, proxy, words):
    with pytest.raises(InvalidInputError, match=words):
        Listener(host, 0, *files, proxy)


def test_tls_and_the_first_starts_link(folder, tmp_path):
    pem = certificate(tmp_path)
    trusting = ssl.create_default_context(cafile=pem)
    trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with served(folder, "--tls-cert", pem, "--tls-key", pem) as server:
        with admin_of(server, verify=trusting) as admin:
            link = admin.post("/v1/invitations", json={"name": "Ada"}).json()["link"]
        assert link.startswith(f"{server.url}/enrol#")
        assert link.startswith("https://127.0.0.1:")
        taken = veilface("serve", "--gallery", folder, "--port", server.url.rsplit(":", 1)[1])
        assert (taken.status, "cannot listen" in taken.err) == (2, True)
    with served(folder, "--proxy", "https://faces.example/") as server:
        assert (server.url, server.admin_link) == ("https://faces.example", None)


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """An admin's client of two worker processes, with three people enrolled."""
    folder = tmp_path_factory.mktemp("gallery")
    with served(folder, "--workers", "2") as server, admin_of(server) as admin:
        admin.headers.update(FRESH)
        admin.folder = folder
        for person in range(3):
            admin.post(f"/v1/people?name=p{person}", files=files(person)).raise_for_status()
        yield admin


def side_by_side(work, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


def test_parallel_answers_equal_serial_ones(workers):
    probes = [photo(person, number) for number in range(10) for person in range(4)]

    def identify(key, probe):
        return workers.post("/v1/identify", content=probe, headers=key).json()

    one, other = (new_key(workers, "authenticate", name) for name in ("serial", "parallel"))
    serial = [identify(one, probe) for probe in probes]
    assert side_by_side(partial(identify, other), probes) == serial
    assert {answer["person"] for answer in serial} == {"p0", "p1", "p2", None}


def test_workers_share_limits_and_revocations(workers):
    [made] = veilface(
        "api-key", "add", "k", "--role", "authenticate", "--json", "--gallery", workers.folder
    ).records
    key = bearer(made["secret"])

    def guess(_):
        return workers.post("/v1/verify?name=p0", content=photo(5, 0), headers=key).json()["reason"]

    assert Counter(side_by_side(guess, range(16))) == {"no_match": 5, "locked": 11}
    assert made["key"] in veilface("api-key", "list", "--json", "--gallery", workers.folder).records
    assert veilface("api-key", "revoke", made["key"]["id"], "--gallery", workers.folder).status == 0
    assert set(side_by_side(guess, range(8))) == {"unauthenticated"}


@needs("pointing04")
def test_workers_share_a_challenge_and_spend_each_token_once(workers):
    portraits = [("photo", jpeg) for jpeg in turns.portraits(1)]
    workers.post("/v1/people?name=Ada&allow=lab", files=portraits).raise_for_status()
    head, progress = turns.Head(1), workers.post("/v1/challenges", json={"resource": "lab"}).json()
    while step := progress["step"]:
        frame = {"photo": head.frame(step["pose"], time.time()), "token": (None, step["token"])}
        twice = side_by_side(
            lambda sent: workers.post("/v1/challenges/frames", files=sent), [frame] * 2
        )
        [progress] = [reply.json() for reply in twice if reply.status_code != 409]
        time.sleep(0.1)
    grant = {"grant": progress["answer"]["grant"], "resource": "lab"}
    spent = side_by_side(lambda _: workers.post("/v1/grants/redeem", json=grant), range(8))
    assert Counter(reply.status_code for reply in spent) == {200: 1, 403: 7}


def test_a_full_queue_answers_429_then_503_and_recovers(staff, folder):
    with served(folder, "--queue", "2") as server, admin_of(server) as admin:
        first, second, third = (new_key(admin, "authenticate", name) for name in "abc")
        with ExitStack() as slow_uploads:
            for key in (first, second):
                upload = http.client.HTTPConnection(server.url.removeprefix("http://"))
                slow_uploads.enter_context(closing(upload))
                headers = key | {"Content-Length": "9", "Expect": "100-continue"}
                upload.request("POST", "/v1/identify", headers=headers)
                assert b"100 Continue" in upload.sock.recv(100)  # It has its place.
                assert admin.post("/v1/identify", headers=key).status_code == 429
            overloaded = admin.post("/v1/identify", headers=third)
            assert (overloaded.status_code, overloaded.headers["retry-after"]) == (503, "1")
            assert admin.get("/healthz").status_code == 204
        statuses = (admin.post("/v1/identify", headers=first).status_code for _ in range(1000))
        assert 422 in statuses
        assert admin.post("/v1/identify", content=photo(0, 0), headers=first).json()["accepted"]


def test_a_cluster_is_served_while_a_quorum_is_left(staff, tmp_path):
    with clusters.running(tmp_path / "cluster", settings=staff.settings) as cluster:
        door = cluster.add_edge("door", resources=("lab",))
        assert veilface("serve", "--port", "0", "--gallery", door).status == 2
        with in_process(cluster.folder) as api:
            api.post("/v1/people?name=Ada&allow=lab", files=files(0)).raise_for_status()
            desk = new_key(api, "authenticate", resources=["lab"], attended=True)
            cluster.stop("node-1")
            assert api.post("/v1/identify", content=photo(0, 3), headers=desk).json()["grant"]
            assert api.get("/v1/status").json()["people"] == 1
            api.service.check()
            assert api.get("/readyz").status_code == 204
            cluster.stop("node-2")
            assert api.post("/v1/identify", content=photo(0, 3), headers=desk).status_code == 503
            clusters.eventually(lambda: api.get("/readyz").status_code == 503)


def test_schemathesis_finds_no_server_error(staff, folder, tmp_path):
    with served(folder) as server, admin_of(server) as admin:
        compreface = new_key(admin, "compreface")["Authorization"].split()[1]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["-H", f"Authorization: {admin.headers['Authorization']}"]
        command += ["-H", f"x-api-key: {compreface}", "--seed", "1", "--phases", "fuzzing"]
        checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
        command += ["--checks", checks]
        command += ["--max-examples", "8", "--exclude-operation-id", "revoke_key"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert admin.get("/v1/audit?event=settings").json(), "it never got past the key"


def test_the_manuals_recipe(folder, tmp_path):
    for number, name in enumerate(["ada-1.jpg", "ada-2.jpg", "door.jpg"]):
        face(0, number).save(tmp_path / name)
    [recipe] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/service.md").read_text(), re.DOTALL)
    with served(folder) as server:
        script = (
            f'veilface() {{ {shlex.join(COMMAND)} "$@" --gallery {shlex.quote(str(folder))}; }}\n'
        )
        script += recipe.replace("http://127.0.0.1:8000", server.url)
        printed = subprocess.check_output(["sh", "-e", "-c", script], cwd=tmp_path, text=True)
    assert '"accepted":true,"reason":"match"' in printed


def test_silent_connections_are_limited_and_closed(folder):
    with served(folder) as server, admin_of(server) as api, ExitStack() as stack:
        address = ("127.0.0.1", int(server.url.rpartition(":")[2]))
        silent = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(210)]
        silent[0].sendall(b"GET /healthz HTTP/1.1\r\nHost")
        for connection in silent:
            with suppress(ConnectionResetError):
                assert connection.recv(99) == b""
        assert api.get("/healthz").status_code == 204


def test_an_export_may_take_longer_than_a_request_may_to_arrive(staff, folder, monkeypatch):
    def slow(*arguments, pages=audit._csv_pages):
        for page in pages(*arguments):
            time.sleep(0.2)
            yield page

    monkeypatch.setattr(guard, "BODY_SECONDS", 0.1)
    monkeypatch.setattr(audit, "_csv_pages", slow)
    with in_process(folder) as api:
        assert ',"init",' in api.get("/v1/audit.csv").text
