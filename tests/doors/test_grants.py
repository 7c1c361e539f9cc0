import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import jwt
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.doors.peers import PATIENCE, lines, running
from tests.support.command import veilface
from tests.support.data import ROOT
from tests.support.stores import all_bytes
from tests.test_docs import blocks
from veilface import Gallery, InvalidInputError
from veilface.service.grants import GrantRefusedError, Grants

NAME = "Åda <b>"


@pytest.fixture
def grants(vector_gallery):
    vector_gallery.enroll_vectors([NAME], np.eye(1, 128), allow=["lab", "roof"])
    return Grants(vector_gallery, 60)


@pytest.fixture
def issue(grants, vector_gallery, monkeypatch):
    def issued(resource="lab", ago=0):
        then = time.time() - ago
        with monkeypatch.context() as patched:
            patched.setattr(time, "time", lambda: then)
            id_ = vector_gallery.person(NAME).id
            return grants.issue(NAME, id_, resource, ["face", "liveness"], "kiosk").token

    return issued


def test_the_documented_check_works_with_the_public_keys_alone(grants, issue, tmp_path):
    (tmp_path / "keys.json").write_text(json.dumps(grants.jwks()))
    assert "d" not in grants.jwks()["keys"][0]
    script = f"grant = {issue()!r}\n{blocks('docs/grants.md', 'python')[0]}\nprint(claims)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert f"'name': '{NAME}', 'factors': ['face', 'liveness']" in done.stdout.decode(), done.stderr


def test_of_many_who_redeem_at_once_one_succeeds(issue, folder):
    token = issue()

    def redeem(_):
        with Gallery.open(folder) as own, suppress(GrantRefusedError):
            return Grants(own).redeem(token, "lab").person

    with ThreadPoolExecutor(6) as pool:
        assert [name for name in pool.map(redeem, range(6)) if name] == [NAME]


def test_a_grant_is_good_only_in_its_place_and_time(grants, issue, vector_gallery):
    token = issue()
    for wrong, where in ((token, "roof"), (token, None), (issue(None), "lab")):
        with pytest.raises(GrantRefusedError, match="another resource"):
            grants.redeem(wrong, where)
    with pytest.raises(GrantRefusedError, match="expired"):
        grants.redeem(issue(ago=61), "lab")
    assert vector_gallery.audit(last=1)[0].outcome == "refused"
    assert grants.redeem(token, "lab").resource == "lab"
    with pytest.raises(InvalidInputError, match="from 3 to 300"):
        Grants(vector_gallery, 301)


def test_a_grant_dies_with_its_permission_or_its_person(grants, issue, vector_gallery, folder):
    lab, roof = issue(), issue("roof")
    vector_gallery.deny(NAME, "lab")
    with pytest.raises(GrantRefusedError, match="erased or denied"):
        grants.redeem(lab, "lab")
    vector_gallery.forget(NAME)
    assert NAME.encode() not in all_bytes(folder)
    vector_gallery.enroll_vectors([NAME], np.eye(1, 128), allow=["roof"])
    with pytest.raises(GrantRefusedError, match="erased or denied"):
        grants.redeem(roof, "roof")


def forgeries(token):
    header, claims = (
        jwt.get_unverified_header(token),
        jwt.decode(token, options={"verify_signature": False}),
    )
    kid, (first, _, signature) = {"kid": header["kid"]}, token.split(".")
    unsigned = jwt.encode(claims | {"jti": "new"}, None, "none", kid)
    altered = f"{first}.{unsigned.split('.')[1]}.{signature}"
    no_kid = jwt.encode(claims, None, "none")
    return [unsigned, altered, no_kid, jwt.encode(claims, "k" * 32, "HS256", kid), "", "a" * 10**5]


def test_forgeries_are_refused(grants, issue):
    for forged in forgeries(issue()):
        with pytest.raises(GrantRefusedError, match="not a grant"):
            grants.redeem(forged, "lab")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(
        st.sampled_from(["kid", "alg", "crit", "b64"]),
        st.sampled_from([None, 1, [], {}, "", "ES256"]),
    )
)
def test_any_header_is_refused_cleanly(grants, header):
    header = {"kid": grants.jwks()["keys"][0]["kid"]} | header
    with pytest.raises(GrantRefusedError):
        grants.redeem(
            jwt.utils.base64url_encode(json.dumps(header).encode()).decode() + ".e30.", "lab"
        )


def test_rotation_keeps_old_grants_good_unless_it_revokes(grants, issue, folder, monkeypatch):
    first, second = issue(), issue()
    kid = veilface("grants", "rotate", "--gallery", folder, "--json").records[0]["kid"]
    third = issue()
    assert jwt.get_unverified_header(third)["kid"] == kid
    redeeming = ("grants", "redeem", "-", "--for", "lab", "--gallery", folder)
    assert veilface(*redeeming, stdin=first)[:2] == (0, f"accepted: {NAME}\n")
    assert veilface(*redeeming, stdin=first).status == 1
    assert len(veilface("grants", "keys", "--gallery", folder).records[0]["keys"]) == 2
    grants.rotate(revoke=True)
    for token in (second, third):
        with pytest.raises(GrantRefusedError, match="current keys"):
            grants.redeem(token, "lab")
    latest, later = grants.rotate(), time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    assert [key["kid"] for key in grants.jwks()["keys"]] == [latest]


def test_the_relay_opens_once_for_a_good_grant_and_for_nothing_else(grants, issue, tmp_path):
    (keys := tmp_path / "keys.json").write_text(json.dumps(grants.jwks()))
    relay = [sys.executable, ROOT / "examples" / "door_relay.py", "lab", keys]
    pulse, earlier = [sys.executable, "-c", "print('click')"], issue(ago=1)
    with running(*relay, *pulse, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as door:
        said = lines(door.stdout)
        said.get(timeout=PATIENCE)
        time.sleep(1)  # It refuses grants from the second in which it started.
        good = issue()
        bad = [earlier, issue("roof"), issue(None), issue(ago=61), "é", *forgeries(good)]
        door.stdin.write("\n".join([*bad, good, good, ""]).encode())
        door.stdin.flush()
        heard = [said.get(timeout=PATIENCE)[:5] for _ in range(len(bad) + 3)]
    assert heard == [b"stays"] * len(bad) + [b"opens", b"click", b"stays"]
