"""Through the real compreface-sdk, and with the requests that Double Take and Viseron make."""

import base64
import re
import sys
import uuid
from dataclasses import replace
from types import ModuleType

import pytest

from tests.support.command import veilface
from tests.support.data import ROOT
from tests.support.pictures import face, saved, scene
from tests.support.serving import admin_of, files, in_process, new_key, photo, served

FACES, RECOGNIZE = "/api/v1/recognition/faces", "/api/v1/recognition/recognize"
SUBJECTS = "/api/v1/recognition/subjects"
UNKNOWN = [{"subject": "unknown", "similarity": 0.0}]


def jpeg(person, number):
    return saved(face(person, number), "JPEG")


def client_key(api, name="nvr"):
    return {"x-api-key": new_key(api, "compreface", name)["Authorization"].split()[1]}


@pytest.fixture
def api(staff, folder):
    with in_process(folder) as api:
        api.headers.update(client_key(api))
        yield api


def test_the_sdk_adds_recognises_lists_and_deletes(folder, tmp_path, monkeypatch, capsys):
    # The SDK pins a requests-toolbelt that imports this, which urllib3 2 dropped. It is not used.
    monkeypatch.setitem(sys.modules, "urllib3.contrib.appengine", ModuleType("appengine"))
    from compreface import CompreFace

    monkeypatch.chdir(tmp_path)
    with served(folder) as server, admin_of(server) as admin:
        key = veilface(
            "api-key", "add", "nvr", "--role", "compreface", "--gallery", folder
        ).out.strip()
        domain, port = server.url.rsplit(":", 1)
        options = {"limit": 0, "det_prob_threshold": 0.8, "prediction_count": 1, "status": False}
        sdk = CompreFace(domain, port, options)
        recognition = sdk.init_face_recognition(str(uuid.UUID(key)))
        faces, subjects = recognition.get_face_collection(), recognition.get_subjects()

        assert subjects.add("Zoë O'Neil") == {"subject": "Zoë O'Neil"}
        added = [faces.add(jpeg(2, number), "Zoë O'Neil") for number in range(3)]
        faces.add(jpeg(4, 0), "eve")
        assert faces.list()["faces"][1:] == added
        assert len({example["image_id"] for example in added}) == 3
        assert subjects.list() == {"subjects": ["Zoë O'Neil", "eve"]}
        [found] = recognition.recognize(jpeg(2, 3))["result"]
        assert found["subjects"] == [{"subject": "Zoë O'Neil", "similarity": 1.0}]
        assert recognition.recognize(jpeg(5, 3))["result"][0]["subjects"] == UNKNOWN
        assert sdk.init_face_detection(key).detect(jpeg(2, 3)) == {
            "result": [{"box": found["box"]}]
        }

        assert "refused" in subjects.delete_all()["message"]
        assert "refused" in faces.delete_all("")["message"]
        assert faces.delete_all("ZOË O'NEIL") == {"deleted": 3}
        assert faces.delete_all("nobody") == {"deleted": 0}
        assert recognition.recognize(jpeg(2, 3))["result"][0]["subjects"] == UNKNOWN
        assert subjects.delete("Zoë O'Neil") == {"subject": "Zoë O'Neil"}
        assert subjects.delete("eve") == {"subject": "eve"}
        assert subjects.list() == {"subjects": []}
        assert admin.get("/v1/people").json()["total"] == 0

        for number, name in enumerate(["ada-1.jpg", "ada-2.jpg", "door.jpg"]):
            face(0, number).save(tmp_path / name)
        [recipe] = re.findall(
            r"```python\n(.*?)```", (ROOT / "docs/compreface.md").read_text(), re.S
        )
        exec(recipe.replace("8000", port).replace("YOUR-KEY", key), {})
        assert capsys.readouterr().out == "Ada\n"


def test_every_face_is_answered_for_itself_largest_first(api):
    placed = [
        (face(1, 0, 1.2), (1500, 500)),
        (face(0, 0, 6), (400, 500)),
        (face(5, 0, 2.4), (1330, 500)),
    ]
    crowd = saved(scene((1920, 1080), *reversed(placed)), "JPEG")
    found = api.post(f"{RECOGNIZE}?&face_plugins=undefined&status=True", files={"file": crowd})
    results = found.json()["result"]
    assert [result["subjects"][0]["subject"] for result in results] == ["Ada", "unknown", "Bob"]
    for result, x in zip(results, (400, 1330, 1500), strict=True):
        box = result["box"]
        assert box["x_min"] < x < box["x_max"]
        assert box["y_min"] < 500 < box["y_max"]
    limited = api.post(f"{RECOGNIZE}?limit=1", json={"file": base64.b64encode(crowd).decode()})
    assert limited.json()["result"] == results[:1]
    assert not api.get("/v1/audit?event=grant").json()


def test_errors_have_comprefaces_codes(api):
    def failure(path, picture, **headers):
        reply = api.post(path, files={"file": saved(picture)}, headers=headers)
        return reply.status_code, reply.json()["code"]

    empty = api.post(RECOGNIZE, files={"file": saved(scene((200, 200)))})
    assert empty.json() == {"message": "No face is found in the given image", "code": 28}
    two = scene((600, 300), (face(4), (150, 150)), (face(4), (450, 150)))
    assert failure(f"{FACES}?subject=Eve", two) == (400, 31)
    assert failure(f"{FACES}?subject=Eve", scene((200, 200))) == (400, 28)
    assert failure(f"{FACES}?subject=Unknown", face(4)) == (400, 26)
    assert failure(f"{RECOGNIZE}?det_prob_threshold=1", face()) == (400, 28)
    assert failure(RECOGNIZE, face(), **{"x-api-key": str(uuid.uuid4())}) == (404, 10)
    assert api.get(f"{SUBJECTS}/").json() == {"subjects": []}
    del api.headers["x-api-key"]
    assert failure(RECOGNIZE, face()) == (400, 20)


def test_a_key_changes_only_its_own_subjects_and_they_hold_no_permissions(api, staff):
    other = client_key(api, "other")

    def add(subject, person, **headers):
        return api.post(
            FACES, params={"subject": subject}, files={"file": photo(person, 0)}, headers=headers
        )

    assert [add(*new).status_code for new in [("Eve", 4), ("EVE", 4), ("Bob", 6)]] == [
        201,
        201,
        403,
    ]
    assert add("Eve", 6, **other).status_code == 403
    page = api.get(f"{FACES}?size=1&page=1").json()
    assert (page["faces"][0]["subject"], page["total_pages"], page["total_elements"]) == (
        "Eve",
        2,
        2,
    )
    assert api.delete(f"{FACES}?subject=Bob").json() == {"deleted": 0}
    assert api.delete(f"{SUBJECTS}/Eve", headers=other).status_code == 404
    assert api.put("/v1/permissions?name=Eve&resource=lab").status_code == 409
    assert api.post("/v1/people?name=Eve&add=1&allow=lab", files=files(4)).status_code == 409
    staff.allow("Eve", "lab")
    assert add("Eve", 6).status_code == api.delete(f"{SUBJECTS}/Eve").status_code == 403
    assert [person.name for person in staff.people()] == ["Ada", "Bob", "Eve"]


def test_strangers_never_lock_the_key(api, staff):
    staff.set_policy(replace(staff.policy(), misses_per_minute=2))
    for _ in range(4):
        api.post(RECOGNIZE, files={"file": jpeg(5, 0)})
    assert (
        api.post(RECOGNIZE, files={"file": jpeg(0, 0)}).json()["result"][0]["subjects"] != UNKNOWN
    )
