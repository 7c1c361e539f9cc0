"""Keys, links, invitations and consent."""

import base64
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.data import people
from tests.support.serving import bearer, files, in_process, new_key, photo, secret_of
from tests.support.stores import all_bytes, sql
from veilface import UnknownPersonError

OPEN = {"GET /healthz", "GET /readyz", "GET /.well-known/jwks.json"}
BY_LINK = {"POST /v1/key", "GET /v1/invitation", "POST /v1/invitation"}
BY_LINK |= {"GET /v1/consent", "DELETE /v1/consent"}
CHALLENGE = {"POST /v1/challenges", "POST /v1/challenges/frames", "POST /v1/scans"}
MAY = {
    "enrol": {"GET /v1/people", "POST /v1/people", "GET /v1/invitations", "POST /v1/invitations"}
    | {"DELETE /v1/invitations/x"},
    "authenticate": {"POST /v1/verify", "POST /v1/identify", "POST /v1/sign-ins", *CHALLENGE}
    | {"POST /v1/grants/redeem"},
    "visitor": CHALLENGE,
    "monitor": {"GET /metrics", "GET /v1/health", "GET /v1/activity"},
    "compreface": set(),
}
VISIT = {"resource": "lab", "return_to": "https://app.example/in"}


@pytest.fixture
def api(staff, folder):
    with in_process(folder) as api:
        yield api


def routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    return {f"{m.upper()} {re.sub('{.*}', 'x', path)}" for path in paths for m in paths[path]}


def passed(api, headers):
    """The routes that get beyond checking the key."""
    secret = headers.get("Authorization", "").removeprefix("Bearer ")
    sent = {"Authorization": "", **headers} | ({"x-api-key": secret} if secret else {})

    def passes(route):
        reply = api.request(*route.split(), headers=sent)
        if "/api/v1" in route:
            return reply.json().get("code") not in (10, 20)
        return reply.status_code not in (401, 403)

    return set(filter(passes, routes(api)))


def test_every_route_refuses_a_missing_revoked_or_weak_key(api):
    everything = routes(api)
    compreface = {route for route in everything if "/api/v1" in route}
    assert passed(api, {}) == passed(api, bearer("vf_guess")) == OPEN
    assert (
        passed(api, {"Authorization": api.headers["Authorization"]})
        == everything - BY_LINK - compreface
    )
    for role, own in MAY.items():
        if role == "visitor":
            key = bearer(secret_of(api.post("/v1/sign-ins", json=VISIT).json()["url"]))
        else:
            key = new_key(api, role)
        assert passed(api, key) == OPEN | {"GET /v1/key"} | (own or compreface), role
        api.delete(f"/v1/keys/{api.get('/v1/key', headers=key).json()['id']}").raise_for_status()
        assert passed(api, key) == OPEN


def test_a_key_serves_only_its_resources(api):
    lab = new_key(api, "authenticate", resources=["lab"])
    both = new_key(api, "authenticate", resources=["lab", "roof"])
    desk = new_key(api, "enrol", resources=["lab"])

    def reason(path, key, person=1):
        return api.post(path, headers=key, files=files(person, [0])).json().get("reason")

    assert reason("/v1/verify?name=Bob", lab) == "not_allowed"
    assert reason("/v1/identify?resource=roof", lab) == "forbidden"
    assert reason("/v1/identify", both) == "invalid"
    assert reason("/v1/people?name=Eve&allow=roof", desk, 4) == "forbidden"
    assert reason("/v1/people?name=Ada&replace=true", desk, 4) == "forbidden"
    assert reason("/v1/people?name=Ada&add=true", desk, 0) == "forbidden"
    assert reason("/v1/people?name=Bob&allow=lab", desk) == "already_enrolled"
    assert "Bob" not in api.post("/v1/people?name=Who", headers=desk, files=files(1)).text
    assert reason("/v1/people?name=Eve&allow=lab", desk, 4) is None
    invitation = {"name": "Joe", "allow": ["roof"]}
    assert api.post("/v1/invitations", json=invitation, headers=desk).status_code == 403


def test_links_work_once_and_expire_and_no_secret_is_stored(api, folder, monkeypatch):
    asked = {"name": "console", "role": "admin", "link": True}
    used, unused = (secret_of(api.post("/v1/keys", json=asked).json()["link"]) for _ in range(2))
    assert api.get("/v1/key", headers=bearer(used)).status_code == 401
    session = api.post("/v1/key", headers=bearer(used)).json()["secret"]
    assert api.post("/v1/key", headers=bearer(used)).status_code == 401
    assert not any(secret.encode() in all_bytes(folder) for secret in (used, unused, session))
    now = time.time()
    for hours, status in ((2, 200), (13, 401)):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
        assert api.post("/v1/key", headers=bearer(unused)).status_code == 401
        assert api.get("/v1/key", headers=bearer(session)).status_code == status


def test_a_visitor_goes_with_the_applications_key_and_never_to_plain_http(api):
    app = new_key(api, "authenticate")
    plain = VISIT | {"return_to": "http://app.example/in"}
    assert "https" in api.post("/v1/sign-ins", json=plain, headers=app).json()["message"]
    visitor = bearer(secret_of(api.post("/v1/sign-ins", json=VISIT, headers=app).json()["url"]))
    assert api.post("/v1/challenges", json={"resource": "roof"}, headers=visitor).status_code == 403
    api.delete(f"/v1/keys/{api.get('/v1/key', headers=app).json()['id']}")
    assert api.post("/v1/challenges", json={}, headers=visitor).status_code == 401


def test_pages_are_strict_and_other_sites_cannot_write(api):
    for page in ("/", "/admin", "/kiosk", "/enrol", "/consent", "/docs", "/static/js/api.js"):
        headers = api.get(page).raise_for_status().headers
        assert headers["content-security-policy"].startswith(
            "default-src 'none'; script-src 'self';"
        )
        assert "set-cookie" not in headers
    for sent, status in [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://testserver"}, 204),
    ]:
        assert api.post("/v1/people/unlock?name=Ada", headers=sent).status_code == status


def invited(api, name, **options):
    return bearer(
        secret_of(api.post("/v1/invitations", json={"name": name, **options}).json()["link"])
    )


def accept(api, link, person, consent=None):
    consent = consent or api.get("/v1/invitation", headers=link).json().get("fingerprint")
    return api.post("/v1/invitation", headers=link, data={"consent": consent}, files=files(person))


def test_consent_is_recorded_and_withdrawn(api, folder):
    link = invited(api, "Evelyn", allow=["lab"], personal_key=True)
    assert b"Evelyn" not in all_bytes(folder)
    stale = api.get("/v1/invitation", headers=link).json()["fingerprint"]
    api.put("/v1/settings", json={"retention_days": 90, "notice": "Ask reception."})
    assert accept(api, link, 4, stale).json()["reason"] == "no_consent"
    receipt = accept(api, link, 4).json()
    assert accept(api, link, 4).status_code == 401

    presented = [*files(4, [0]), ("key", ("key.png", base64.b64decode(receipt["key_png"])))]
    assert api.post("/v1/identify?resource=lab", files=presented).json()["person"] == "Evelyn"
    wording = api.get("/v1/people/consent?name=Evelyn").json()["wording"]
    assert "90 days" in wording
    assert wording.endswith("Ask reception.")
    own = bearer(secret_of(receipt["withdrawal_link"]))
    assert api.get("/v1/consent", headers=own).json()["wording"] == wording
    assert api.delete("/v1/consent", headers=own).status_code == 204
    assert api.get("/v1/people?search=Evelyn").json()["total"] == 0
    assert [e["outcome"] for e in api.get("/v1/audit?event=consent").json()] == [
        "withdrawn",
        "given",
    ]
    assert b"Evelyn" not in all_bytes(folder)


def test_a_withdrawal_link_never_erases_a_namesake(api, staff, folder):
    own = bearer(secret_of(accept(api, invited(api, "Eve"), 4).json()["withdrawal_link"]))
    staff.forget("Eve")
    staff.enroll("Eve", photo(6, 0))
    assert api.delete("/v1/consent", headers=own).status_code == 401
    api.service.tidy()
    assert sql(folder, "web", "SELECT * FROM consents") == []


def test_invitations_end_when_replaced_cancelled_expired_or_misused(api, monkeypatch):
    replaced, link = invited(api, "Eve"), invited(api, "Eve")
    refused = accept(api, link, 0)
    assert refused.json()["reason"] == "duplicate_face"
    assert "Ada" not in refused.text
    cancelled = invited(api, "Joe")
    [listed] = api.get("/v1/invitations").json()
    api.delete(f"/v1/invitations/{listed['id']}").raise_for_status()
    expired, later = invited(api, "Kim", days=1), time.time() + 86401
    assert api.get("/v1/invitation", headers=expired).status_code == 200
    for dead in (replaced, link, cancelled):
        assert api.get("/v1/invitation", headers=dead).status_code == 401
    monkeypatch.setattr(time, "time", lambda: later)
    assert api.get("/v1/invitation", headers=expired).status_code == 401
    assert api.post("/v1/invitations", json={"name": "Ada"}).status_code == 409


def invite(api, name, **options):
    made = api.post("/v1/invitations", json={"name": name}, **options).raise_for_status()
    return bearer(secret_of(made.json()["link"]))


def test_an_enrol_key_has_only_its_own_invitations_and_they_end_with_it(api):
    desk = new_key(api, "enrol")
    admins, own = invite(api, "Eve"), invite(api, "Joe", headers=desk)
    assert [found["name"] for found in api.get("/v1/invitations", headers=desk).json()] == ["Joe"]
    eve = api.get("/v1/invitation", headers=admins).json()["invitation"]["id"]
    assert api.delete(f"/v1/invitations/{eve}", headers=desk).status_code == 404
    assert api.post("/v1/invitations", json={"name": "Eve"}, headers=desk).status_code == 409
    api.delete(f"/v1/keys/{api.get('/v1/key', headers=desk).json()['id']}").raise_for_status()
    assert [api.get("/v1/invitation", headers=k).status_code for k in (admins, own)] == [200, 401]


def test_forgetting_through_the_library_clears_the_service_too(api, staff):
    link = invite(api, "Eve")
    staff.enroll("Eve", people()[4][:2])
    page = api.post("/v1/sign-ins", json=VISIT | {"name": "Eve"}).json()["url"]
    api.service.subjects.add_name("camera", "Joe")
    staff.forget("Eve")
    with pytest.raises(UnknownPersonError):
        staff.forget("Joe")
    assert api.get("/v1/invitation", headers=link).status_code == 401
    assert api.get("/v1/key", headers=bearer(secret_of(page))).status_code == 401
    assert api.service.subjects.faceless("camera") == {}


def test_one_invitation_tests_one_face(api):
    link = invite(api, "Eve")
    agreed = {"consent": api.get("/v1/invitation", headers=link).json()["fingerprint"]}

    def post(person):
        return api.post("/v1/invitation", params=agreed, headers=link, files=files(person % 2))

    with ThreadPoolExecutor(6) as pool:
        assert sorted(answer.status_code for answer in pool.map(post, range(6))) == [401] * 5 + [
            409
        ]


def test_a_challenge_belongs_to_the_page_that_began_it(api):
    pages = (api.post("/v1/sign-ins", json=VISIT | {"name": name}) for name in ("Ada", "Bob"))
    ada, bob = (bearer(secret_of(page.json()["url"])) for page in pages)
    token = {"token": api.post("/v1/challenges", headers=bob).json()["step"]["token"]}
    sent = {"params": token, "content": photo(1, 0)}
    assert api.post("/v1/challenges/frames", headers=ada, **sent).json()["reason"] == "spent"
    assert api.post("/v1/challenges/frames", headers=bob, **sent).json()["step"]
