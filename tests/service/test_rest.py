import base64
import csv
import io
import tempfile
import time
from datetime import UTC, datetime, timedelta

import jwt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from tests.support.data import people
from tests.support.pictures import face, saved, scene
from tests.support.serving import files, in_process, new_key, photo
from tests.support.stores import all_bytes, sql
from veilface import Gallery, Key, save_key
from veilface.edge.keyfiles import qr_png
from veilface.service.web import uploads
from veilface.service.web.routes.audit import cell
from veilface.service.web.store import tallies

ADA, STRANGER = saved(face(0, 3), "JPEG"), saved(face(5, 3), "JPEG")
BASE64 = base64.b64encode(ADA).decode()


@pytest.fixture
def api(staff, folder):
    with in_process(folder) as api:
        yield api


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    """For tests that enrol and erase nobody."""
    folder = tmp_path_factory.mktemp("gallery")
    with Gallery.create(folder) as gallery:
        gallery.enroll("Ada", people()[0][:3], allow=["lab"])
    with in_process(folder) as api:
        yield api


def test_a_person_from_enrolment_to_erasure(api, folder):
    name = "Zoë/../<b>O'Neil</b> & 李?"
    who = {"name": name}
    enrolled = api.post("/v1/people", data=who | {"allow": ["lab", "roof"]}, files=files(2))
    assert (enrolled.status_code, enrolled.json()["photos"]) == (201, 3)
    found = api.get("/v1/people", params={"search": "ROOF"}).json()
    assert [(p["name"], p["allow"]) for p in found["people"]] == [(name, ["lab", "roof"])]

    def reason(resource):
        asked = who | {"resource": resource}
        return api.post("/v1/verify", params=asked, content=photo(2, 0)).json()["reason"]

    assert (reason("roof"), reason("vault")) == ("match", "not_allowed")
    assert api.put("/v1/permissions", params=who | {"resource": "vault"}).json()["changed"]
    assert api.delete("/v1/permissions", params=who | {"resource": "roof"}).json()["changed"]
    assert (reason("roof"), reason("vault")) == ("not_allowed", "match")
    assert api.delete("/v1/people", params=who).status_code == 204
    assert api.delete("/v1/people", params=who).json()["reason"] == "unknown_person"
    assert reason("vault") == "no_match"
    assert b"O'Neil" not in all_bytes(folder)


def test_refused_enrolments_name_the_option_that_lets_them_through(api):
    taken = api.post("/v1/people?name=Ada", files=files(0))
    assert (taken.status_code, taken.json()["reason"]) == (409, "already_enrolled")
    assert "twin=true" in api.post("/v1/people?name=Twin", files=files(0)).json()["message"]
    assert api.post("/v1/people?name=Twin&twin=true", files=files(0)).status_code == 201
    mixed = api.post("/v1/people?name=Eve", files=[*files(4), ("photo", ("notes.jpg", b"\0"))])
    assert [(s["photo"], s["reason"]) for s in mixed.json()["skipped"]] == [
        ("notes.jpg", "unreadable")
    ]


@pytest.mark.parametrize(
    "sent",
    [
        {"content": ADA},
        {"content": photo(0, 0)},
        {"content": ADA, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": base64.encodebytes(ADA)},
        {"content": base64.urlsafe_b64encode(ADA).rstrip(b"=")},
        {"content": f"data:image/jpeg;base64,{BASE64}"},
        {"json": {"photo": BASE64, "resource": "lab"}},
        {"json": {"photo": [f"data:image/jpeg;base64,{BASE64}"], "resource": None}},
        {"files": {"photo": ("../../etc/x.jpg", ADA)}, "data": {"resource": "lab"}},
        {"files": {"photo": (None, BASE64)}},
    ],
)
def test_every_way_to_send_a_photo(unchanged, sent):
    answer = unchanged.post("/v1/identify", **sent).json()
    assert (answer["accepted"], answer["person"], answer["grant"]) == (True, "Ada", None)


@pytest.mark.parametrize(
    ("sent", "reason", "words"),
    [
        ({}, "invalid", "send a photo"),
        ({"json": {"photo": str(people()[0][0])}}, "unreadable", ""),
        ({"json": {"photo": BASE64[:3001]}}, "unreadable", "cut short"),
        ({"json": {"photo": [0.1] * 128}}, "invalid", "JSON"),
        ({"json": {"photo": [BASE64] * 2}}, "invalid", "one photo"),
        ({"json": {"photo": BASE64, "for": "vault"}}, "invalid", "for: Extra"),
        ({"json": {"photo": BASE64, "resource": ""}}, "invalid", "empty"),
        ({"json": {"photo": BASE64, "resource": [BASE64]}}, "invalid", "at most"),
        (
            {"json": {"photo": BASE64, "resource": "a"}, "params": {"resource": "b"}},
            "invalid",
            "twice",
        ),
        ({"content": b'{"photo":' + b"[" * 100_000}, "invalid", "JSON"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, "invalid", "form"),
        ({"files": [("photo", ("a", b"x"))] * 22}, "invalid", "Too many files"),
        ({"content": saved(scene((64, 64)))}, "no_face", "no face"),
    ],
)
def test_bad_input_is_named_and_never_echoed(unchanged, sent, reason, words):
    refused = unchanged.post("/v1/identify", **sent)
    assert (refused.status_code, refused.json()["reason"]) == (422, reason)
    assert words in refused.json()["message"]
    assert len(refused.content) < 300


@given(st.binary(max_size=200), st.sampled_from(["multipart/form-data; boundary=b", "", "a/json"]))
def test_any_body_is_refused_cleanly(unchanged, tail, kind):
    part = b'--b\r\nContent-Disposition: form-data; name="photo"'
    for head in (b"", b'{"photo": "', b"data:;base64,", part):
        sent = {"content": head + tail, "headers": {"Content-Type": kind}}
        assert unchanged.post("/v1/identify", **sent).status_code == 422


def test_oversized_requests_are_refused_with_their_limit(unchanged, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BYTES", 100_000)
    for body in (bytes(100_001), iter([bytes(60_000)] * 2)):
        refused = unchanged.post("/v1/identify", content=body)
        assert refused.status_code == 413
        assert "100,000 bytes" in refused.json()["message"]
    assert unchanged.post("/v1/keys", json={"name": "x" * 64_000}).status_code == 413
    assert "Content-Type" in unchanged.post("/v1/keys", content=b"{}").json()["message"]


def test_frames_have_tighter_limits(unchanged):
    token = unchanged.post("/v1/challenges").json()["step"]["token"]
    huge = saved(Image.new("RGBA", (3100, 3000)))
    refused = unchanged.post("/v1/challenges/frames", params={"token": token}, content=huge)
    assert "over 9 megapixels" in refused.json()["message"]
    assert unchanged.post("/v1/scans", content=bytes(4_000_001)).status_code == 413
    mark = np.pad(
        np.pad(np.pad(np.zeros((3, 3), np.uint8), 1, constant_values=255), 1),
        2,
        constant_values=255,
    )
    marks = Image.fromarray(np.tile(mark.repeat(4, 0).repeat(4, 1), (60, 60)))
    assert unchanged.post("/v1/scans", content=saved(marks)).json() == {"key": None}


def test_an_empty_list_is_not_taken_for_no_resource(unchanged):
    sent = {"photo": base64.b64encode(photo(0, 5)).decode(), "resource": []}
    assert unchanged.post("/v1/identify", json=sent).status_code == 422


@pytest.mark.parametrize(("text", "safe"), [("x;=1+1;", "x;'=1+1;"), ("-1", "'-1"), ("a-b", "a-b")])
def test_no_formula_starts_after_any_separator(text, safe):
    assert cell(text) == safe


def test_a_large_upload_never_reaches_the_disk(unchanged, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: pytest.fail("it was spooled"))
    large = saved(scene((1200, 1200), (face(0, 3, 5), (600, 600))), "BMP")
    assert len(large) > 4_000_000
    assert unchanged.post("/v1/identify", files={"photo": large}).json()["person"] == "Ada"


def test_an_unknown_name_looks_like_a_failed_match(api):
    def tries(name):
        answers = [api.post(f"/v1/verify?name={name}", content=STRANGER) for _ in range(6)]
        return [(a.status_code, a.json() | {"message": a.json()["message"][:24]}) for a in answers]

    known = tries("Ada")
    assert known == tries("Nobody")
    assert [answer["reason"] for _, answer in known] == ["no_match"] * 5 + ["locked"]
    api.post("/v1/people/unlock?name=Ada").raise_for_status()
    assert api.post("/v1/verify?name=Ada", content=ADA).json()["accepted"]


def test_a_personal_key_is_text_a_file_or_a_picture_and_never_a_path(api, tmp_path):
    key = Key()
    save_key(key, tmp_path / "eve.key")
    api.post("/v1/people?name=Eve", data={"key": key.encode()}, files=files(4)).raise_for_status()

    def verify(presented):
        return api.post("/v1/verify?name=Eve", files=[*files(4, [0]), *presented]).json()["reason"]

    assert verify([("key", ("eve.key", key.encode()))]) == "match"
    assert verify([("key", ("eve.png", qr_png(key)))]) == "match"
    assert verify([]) == "no_match"
    assert verify([("key", (None, str(tmp_path / "eve.key")))]) == "invalid"
    code = Image.open(io.BytesIO(qr_png(key))).rotate(8, Image.BILINEAR, True, fillcolor=255)
    shown = scene((960, 720), (code, (480, 360)))
    assert api.post("/v1/scans", content=saved(shown, "JPEG")).json() == {"key": key.encode()}
    assert api.post("/v1/scans", content=ADA).json() == {"key": None}


def test_only_an_attended_key_earns_a_grant_with_a_still(unchanged):
    desk = new_key(unchanged, "authenticate", "desk", resources=["lab"], attended=True)
    door = new_key(unchanged, "authenticate", "door", resources=["lab"])
    assert unchanged.post("/v1/identify", content=ADA, headers=door).json()["grant"] is None
    grant = unchanged.post("/v1/identify", content=ADA, headers=desk).json()["grant"]

    unchanged.post("/v1/grants/rotate", json={}).raise_for_status()
    keys = jwt.PyJWKSet.from_dict(unchanged.get("/.well-known/jwks.json").json())
    claims = jwt.decode(grant, keys[jwt.get_unverified_header(grant)["kid"]], audience="lab")
    assert (claims["name"], claims["factors"], len(keys.keys)) == ("Ada", ["face", "attended"], 2)
    first, second = (
        unchanged.post("/v1/grants/redeem", json={"grant": grant}, headers=door) for _ in range(2)
    )
    assert (first.json()["person"], second.status_code) == ("Ada", 403)


def test_a_frames_token_is_good_once_and_only_for_its_key(unchanged):
    door, other = (new_key(unchanged, "authenticate", name) for name in ("a", "b"))
    token = unchanged.post("/v1/challenges", json={}, headers=door).json()["step"]["token"]
    frame = {"data": {"token": token}, "files": {"photo": ADA}}
    statuses = [
        unchanged.post("/v1/challenges/frames", headers=key, **frame).status_code
        for key in (other, door, door)
    ]
    assert statuses == [409, 200, 409]


def test_the_audit_trail_is_filtered_paged_exported_and_checked(api, staff, folder):
    formula = '=HYPERLINK("x"),\u00e9'
    api.post("/v1/people", params={"name": formula}, files=files(2)).raise_for_status()
    door = new_key(api, "authenticate", "@door")
    for probe in (photo(2, 0), STRANGER, ADA):
        api.post("/v1/identify", content=probe, headers=door)

    def found(**filters):
        return api.get("/v1/audit", params=filters).raise_for_status().json()

    newest, older = found(event="identify", outcome="match")
    assert (newest["person"], older["person"], older["edge"]) == ("Ada", formula, "@door")
    assert found(event="identify", before=newest["number"], limit=1)[0]["outcome"] == "no_match"
    assert found(since=(datetime.now(UTC) + timedelta(hours=1)).isoformat()) == []

    staff.enroll_vectors(map(str, range(1200)), np.random.default_rng(0).normal(size=(1200, 128)))
    rows = list(csv.DictReader(io.StringIO(api.get("/v1/audit.csv").content.decode("utf-8-sig"))))
    entries = api.post("/v1/audit/check").json()["entries"]
    assert [int(row["number"]) for row in rows] == list(range(entries, 0, -1))
    assert entries > 1200
    exported = rows[entries - older["number"]]
    assert (exported["person"], exported["edge"]) == (f"'{formula}", "'@door")
    sql(folder, "authority", "UPDATE audit SET outcome = 'match' WHERE outcome = 'no_match'")
    assert api.post("/v1/audit/check").json()["reason"] == "tampered"


def test_metrics_and_activity_count_attempts_and_name_nobody(api, monkeypatch):
    for probe in (ADA, ADA, STRANGER, b"\0"):
        api.post("/v1/identify", content=probe)
    now = api.get("/v1/activity?periods=1&hours=2").json()[0]
    assert (now["accepted"], now["refused"], now["undecided"]) == (2, 1, 1)
    assert min(now["mean_ms"], now["p95_ms"]) > 0

    later = tallies.this_hour() + tallies.KEPT_HOURS + 1
    monkeypatch.setattr(tallies, "this_hour", lambda: later)
    api.service.tidy()
    assert all(tally.route != "identify" for tally in api.service.tallies.since(1))
    text = api.get("/metrics", headers=new_key(api, "monitor")).text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["veilface_attempts_total", "match", "identify"] == 2
    assert samples["veilface_requests_total", "identify", "422"] == 1
    assert samples["veilface_request_seconds_count", "identify"] == 4
    assert samples["veilface_store_up", "node 2"] == 1
    assert "Ada" not in text


def test_a_lost_node_refuses_and_shows_in_the_health_checks(staff, folder, caplog):
    staff.close()
    (folder / "stores" / "node-2.db").unlink()
    with in_process(folder) as api:
        assert (api.get("/healthz").status_code, api.get("/readyz").status_code) == (204, 503)
        assert [s["name"] for s in api.get("/v1/health").json() if s["problem"]] == ["node 2"]
        refused = api.post("/v1/identify", content=ADA)
    assert (refused.status_code, refused.json()["reason"]) == (503, "unavailable")
    assert "node-2.db" in caplog.text
    assert str(folder) not in refused.text


def test_retention_erases_only_the_unused(api, folder, monkeypatch):
    assert api.get("/readyz").status_code == 204
    chosen = {"retention_days": 30, "notice": ""}
    assert api.put("/v1/settings", json=chosen).json()["erased"] == []

    def skip(days):
        then = time.time() + days * 86400
        monkeypatch.setattr(time, "time", lambda: then)
        monkeypatch.setattr(time, "time_ns", lambda: int(then * 1e9))

    skip(20)
    assert api.post("/v1/identify", content=ADA).json()["accepted"]
    skip(20)
    with in_process(folder) as restarted:
        assert restarted.get("/v1/settings").json() == chosen
        assert [p["name"] for p in restarted.get("/v1/people").json()["people"]] == ["Ada"]


@pytest.mark.parametrize("method", ["secure-knn", "cipher-lda", "arbbpnn"])
def test_the_papers_methods_are_served_and_earn_no_grant(method, folder, tmp_path):
    Gallery.create(folder, method=method).close()
    key = tmp_path / "gallery.key" if method == "cipher-lda" else None
    if key:
        save_key(Key(bytes(32)), key)
    with in_process(folder, key=key) as api:
        for person in range(10 if key else 1):
            api.post(f"/v1/people?name=p{person}", files=files(person, range(2)))
        desk = new_key(api, "authenticate", attended=True)
        answer = api.post("/v1/verify?name=p0", content=photo(0, 0), headers=desk).json()
    assert (answer["reason"], answer["grant"]) == ("match", None)
