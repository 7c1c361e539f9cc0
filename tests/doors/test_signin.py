import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from tests.support.data import needs, people
from tests.support.pictures import saved
from tests.support.stores import all_bytes, sql
from tests.support.turns import Clock, Head, photo, play, portraits
from tests.test_docs import blocks
from veilface import Gallery, InvalidInputError, Key, NoFaceError, UnreadablePhotoError
from veilface.service.outcomes import PROMPTS
from veilface.service.signin import Instruction, SignIn, SpentChallengeError

pytestmark = needs("pointing04")
EMPTY = saved(Image.new("RGB", (320, 240), "grey"))


def test_a_head_that_turns_as_told_earns_a_grant(signin, clock, heads):
    outcome = play(signin, clock, Head(1).frame, resource="lab")
    grant = signin.grants.redeem(outcome.grant.token, "lab")
    assert (outcome.person, grant.person, grant.station) == ("Ada", "Ada", "kiosk")
    assert (grant.person_id, grant.factors) == (heads.person("Ada").id, ("face", "liveness"))
    trail = [(entry.event, entry.outcome, entry.person) for entry in heads.audit(last=3)]
    assert trail == [
        ("identify", "match", "Ada"),
        ("grant", "done", "Ada"),
        ("redeem", "done", "Ada"),
    ]


@pytest.mark.parametrize(
    ("person", "claim", "reason"),
    [
        (3, {}, "no_match"),
        (2, {"name": "Ada"}, "no_match"),
        (2, {"name": "Bob", "resource": "lab"}, "not_allowed"),
    ],
)
def test_being_live_is_not_enough(signin, clock, person, claim, reason):
    outcome = play(signin, clock, Head(person).frame, **claim)
    assert (outcome.reason, outcome.person, outcome.grant) == (reason, None, None)


def test_a_photo_is_not_live_and_is_never_matched(signin, clock, heads):
    outcome = play(signin, clock, lambda *_: photo(1), resource="lab")
    assert (outcome.reason, outcome.person, outcome.grant) == ("not_live", None, None)
    assert [(e.event, e.outcome) for e in heads.audit() if e.resource == "lab"][-1:] == [
        ("challenge", "not_live")
    ]
    assert "identify" not in {entry.event for entry in heads.audit()}


def test_a_photo_cannot_borrow_the_turns_of_whoever_holds_it(signin, clock):
    holder = Head(3)

    def frame(pose, now):
        return photo(1) if (pan := holder.pan(pose, now)) == 0 else photo(3, pan)

    outcome = play(signin, clock, frame)
    assert (outcome.reason, outcome.grant) == ("not_live", None)


def test_a_poor_capture_is_coached_and_is_not_called_an_attack(signin, clock):
    head, dark = Head(1), np.asarray(Image.open(people()[0][0]).resize((184, 224))) // 8
    assert "add light" in signin.advance("kiosk", signin.begin("kiosk").token, dark).coaching
    outcome = play(signin, clock, lambda p, now: head.frame(p, now) if p == "ahead" else EMPTY)
    assert (outcome.reason, outcome.refused, outcome.accepted) == ("no_face", False, False)


def test_a_token_serves_once_and_only_at_its_station(signin):
    first = signin.begin("kiosk").token
    with pytest.raises(SpentChallengeError):
        signin.advance("other", first, photo(1))
    with pytest.raises(UnreadablePhotoError):
        signin.advance("kiosk", first, b"no picture")

    def send(_):
        with suppress(SpentChallengeError):
            return signin.advance("kiosk", first, photo(1))

    with ThreadPoolExecutor(4) as pool:
        (second,) = (answer.token for answer in pool.map(send, range(4)) if answer)
    flipped = bytearray(base64.urlsafe_b64decode(second))
    flipped[40] ^= 1
    for bad in (
        "",
        "é",
        "\ud800",
        second[:-8],
        base64.urlsafe_b64encode(flipped).decode(),
        "A" * 10**6,
    ):
        with pytest.raises(SpentChallengeError):
            signin.advance("kiosk", bad, EMPTY)
    assert isinstance(signin.advance("kiosk", second, photo(1)), Instruction)


def test_processes_share_a_challenge_and_keep_nothing_of_it(signin, clock, folder, heads):
    heads.enroll("Cy Unusual", portraits(3), key=(key := Key()))
    head, tokens = Head(3), []
    with Gallery.open(folder) as again, SignIn(again, clock=clock) as other:
        answer = signin.begin("kiosk", name="Cy Unusual", key=key)
        while isinstance(answer, Instruction):
            clock.now += 0.2
            tokens.append(answer.token)
            worker = (signin, other)[len(tokens) % 2]
            answer = worker.advance("kiosk", answer.token, head.frame(answer.pose, clock.now))
    assert answer.grant.factors == ("face", "liveness", "key")
    for token in (tokens[0], tokens[-1]):
        with pytest.raises(SpentChallengeError):
            signin.advance("kiosk", token, photo(3))
    assert sql(folder, "challenges", "SELECT * FROM challenges") == []
    heads.forget("Cy Unusual")
    seen = all_bytes(folder) + b"".join(map(base64.urlsafe_b64decode, tokens))
    assert b"Unusual" not in seen
    assert key.secret not in seen


def test_the_first_turn_cannot_be_foreseen(heads):
    clock, turns = Clock(), set()
    with SignIn(heads, clock=clock) as signin:
        ahead = signin.look(photo(1))
        for station in map(str, range(30)):
            answer = signin.begin(station)
            while answer.step == 1:
                clock.now += 0.5
                answer = signin.advance(station, answer.token, ahead)
            turns.add(answer.pose)
    assert turns == {"left", "right"}


def test_a_challenge_expires(signin, clock):
    late, swept = (signin.begin("kiosk").token for _ in range(2))
    clock.now += 60
    assert not signin.advance("kiosk", late, photo(1)).accepted
    signin.begin("kiosk")
    with pytest.raises(SpentChallengeError):
        signin.advance("kiosk", swept, photo(1))


def test_guessing_at_the_order_is_slowed_down(signin, clock):
    still = signin.look(photo(1))
    assert [play(signin, clock, lambda *_: still).reason for _ in range(4)] == ["not_live"] * 4
    assert play(signin, clock, Head(3).frame).reason == "no_match"
    signin.begin("kiosk")  # Dropped before its first turn is known, so it does not count.
    peek = signin.begin("kiosk")
    while peek.step == 1:
        clock.now += 0.5
        peek = signin.advance("kiosk", peek.token, still)
    clock.now += 16
    assert signin.begin("kiosk").message.endswith("try again in 14 s")
    assert isinstance(signin.begin("another"), Instruction)
    clock.now += 30
    assert play(signin, clock, Head(1).frame)
    assert play(signin, clock, lambda *_: still).reason == "not_live"
    assert isinstance(signin.begin("kiosk"), Instruction)


def test_challenges_opened_side_by_side_get_no_more_guesses(signin, clock):
    still, opened = signin.look(photo(1)), [signin.begin("kiosk") for _ in range(20)]
    while waiting := [n for n, told in enumerate(opened) if getattr(told, "step", 0) == 1]:
        clock.now += 0.5
        for number in waiting:
            opened[number] = signin.advance("kiosk", opened[number].token, still)
    assert sum(isinstance(told, Instruction) for told in opened) == 5


def test_a_still_earns_a_grant_only_where_attended(signin):
    unattended = signin.still("desk", photo(1), resource="lab")
    assert (unattended.person, unattended.grant) == ("Ada", None)
    assert signin.still("desk", photo(1), attended=True).grant.factors == ("face", "attended")
    assert signin.still("desk", photo(3), attended=True).grant is None
    with pytest.raises(NoFaceError):
        signin.still("desk", EMPTY, attended=True)
    with pytest.raises(InvalidInputError, match="must be a Key"):
        signin.still("desk", photo(1), key="ada.key")


def test_naming_passers_by_never_grants_or_locks(signin):
    stranger = signin.look(photo(3))
    assert {signin.recognise("yard", stranger).reason for _ in range(35)} == {"no_match"}
    named = signin.recognise("yard", photo(1))
    assert (named.person, named.grant) == ("Ada", None)


def test_a_weaker_method_is_challenged_but_earns_no_grant(tmp_path, clock):
    with Gallery.create(tmp_path / "weaker", method="arbbpnn") as gallery:
        gallery.enroll("Ada", photo(1))
        with SignIn(gallery, clock=clock) as signin:
            outcomes = [
                play(signin, clock, Head(1).frame, name="Ada"),
                signin.still("desk", photo(1), attended=True),
            ]
    assert [(outcome.person, outcome.grant) for outcome in outcomes] == [("Ada", None)] * 2


def test_the_documented_loop(heads, clock, capsys, monkeypatch):
    head, poses, shown = Head(1), {text: pose for pose, text in PROMPTS.items()}, []
    monkeypatch.setitem(SignIn.__init__.__kwdefaults__, "clock", clock)

    def camera():
        clock.now += 0.2
        return head.frame(poses[shown[-1]], clock.now)

    given = {"gallery": heads, "camera": camera, "show": lambda prompt, _: shown.append(prompt)}
    exec(blocks("docs/liveness.md", "python")[0], given)
    assert capsys.readouterr().out == "Ada\n"
