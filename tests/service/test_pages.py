import os
import socket
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import turns
from tests.support.browser import chromium, hold_up, needs_chromium
from tests.support.command import veilface
from tests.support.data import ROOT, needs, people, put
from tests.support.pictures import face
from tests.support.serving import running, served

pytestmark = needs_chromium
MARKUP = "<img src=x onerror=alert(1)>\"'</td>&amp;"
PHONE = {"viewport": {"width": 360, "height": 740}}


@pytest.fixture(scope="module")
def visit():
    with chromium() as visit:
        yield visit


@pytest.fixture
def server(folder):
    with served(folder) as server:
        yield server


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.press("Enter")


def go(console, section):
    console.get_by_role("navigation").get_by_role("link", name=section).press("Enter")
    expect(console.get_by_role("heading", level=1)).to_have_text(section)


def shown_once(console, label):
    link = console.get_by_role("textbox", name=label).input_value()
    press(console, "Done")
    return link


def invite(console, name, allow, *, personal_key=False):
    go(console, "Invitations")
    press(console, "Invite")
    console.get_by_role("textbox", name="Name").fill(name)
    console.get_by_label("Allowed at").fill(allow)
    console.get_by_label("personal key").set_checked(personal_key)
    press(console, "Make the link")
    return shown_once(console, "Invitation link")


def consenting(visit, link):
    page = visit(link, **PHONE)
    page.get_by_label("I agree").press("Space")
    press(page, "Continue")
    expect(page.get_by_role("button", name="Take three photos")).to_be_enabled()
    return page


def enrolled(visit, link, person):
    page = consenting(visit, link)
    hold_up(page, turns.photo(person, sitting=2))
    press(page, "Take three photos")
    expect(page.get_by_role("heading", name="You are enrolled")).to_be_visible()
    return page


def stand_at(kiosk, person, **more):
    left, ahead, right = (turns.photo(person, pan) for pan in (-45, 0, 45))
    hold_up(kiosk, ahead, left=left, right=right, **more)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@needs("pointing04")
def test_from_an_empty_gallery_to_sign_in_refusal_and_erasure(visit, server):
    console = visit(server.admin_link)
    expect(console.get_by_text("First steps")).to_be_visible()
    assert "vf_" not in console.url
    phone = enrolled(visit, invite(console, MARKUP, "lab"), 1)

    go(console, "Keys")
    press(console, "New kiosk")
    console.get_by_role("textbox", name="Name").fill("entrance")
    console.get_by_label("Resource").fill("lab")
    press(console, "Make the link")
    kiosk = visit(shown_once(console, "Kiosk link"), **PHONE)
    for person, heading, then in [
        (1, f"Welcome, {MARKUP}", "Done"),
        (2, "Not recognised", "Try again"),
    ]:
        stand_at(kiosk, person)
        press(kiosk, "Start")
        expect(kiosk.get_by_role("heading")).to_have_text(heading)
        press(kiosk, then)

    phone.goto(phone.get_by_label("Withdrawal link").input_value())
    expect(phone.get_by_text(MARKUP)).to_be_visible()
    press(phone, "Withdraw and erase me")
    press(phone, "Erase me")
    expect(phone.get_by_role("heading", name="You are erased")).to_be_visible()
    go(console, "People")
    expect(console.get_by_text("Nobody is enrolled yet")).to_be_visible()
    go(console, "Audit trail")
    expect(console.get_by_role("row").filter(has_text="grant")).to_contain_text("erased")

    go(console, "Keys")
    press(console, "Revoke: entrance")
    press(console, "Revoke")
    expect(console.get_by_role("row").filter(has_text="entrance")).to_have_count(0)
    press(kiosk, "Start")
    expect(kiosk.get_by_role("heading")).to_have_text("This kiosk is not set up")


@needs("pointing04")
def test_the_example_application_signs_in_with_a_face_and_a_personal_key(visit, server, folder):
    phone = enrolled(visit, invite(visit(server.admin_link), "Ada", "wiki", personal_key=True), 3)
    with phone.expect_download() as saving:
        phone.get_by_role("link", name="Save the key").click()
    key = veilface(
        "api-key", "add", "wiki", "--role", "authenticate", "--for", "wiki", "--gallery", folder
    )
    environment = os.environ | {"VEILFACE_KEY": key.out.strip(), "VEILFACE_URL": server.url}
    with socket.create_server(("127.0.0.1", 0)) as bound:
        app = [sys.executable, "-m", "uvicorn", "--app-dir", ROOT / "examples", "sign_in_app:app"]
        with running(
            [*app, "--fd", str(bound.fileno())], env=environment, pass_fds=[bound.fileno()]
        ):
            page = visit(f"http://127.0.0.1:{bound.getsockname()[1]}")
            page.get_by_role("link", name="Sign in with your face").click()
            expect(page.get_by_role("button", name="Start")).to_be_visible()
            stand_at(page, 3, key=Path(saving.value.path()).read_bytes())
            with page.expect_request("**/signed-in?*", timeout=60_000) as back:
                press(page, "Show a personal key first")
            expect(page.get_by_role("heading")).to_have_text("Signed in as Ada")
            state = back.value.url.partition("state=")[2].partition("&")[0]
            replayed = page.request.get(back.value.url, headers={"Cookie": f"expected={state}"})
            assert "used already" in replayed.text()
            assert "another browser" in page.request.get(back.value.url).text()


def test_the_console_on_a_phone_by_keyboard(visit, server, folder, tmp_path):
    console = visit(server.admin_link, **PHONE)
    put(tmp_path / "staff" / "Ada", people()[0][:3])
    put(tmp_path / "staff" / "Ada again", people()[0][:2])
    (tmp_path / "staff" / "Ada" / ".DS_Store").write_bytes(b"\0")
    go(console, "Bulk upload")
    console.get_by_label("Folder").set_input_files(tmp_path / "staff")
    press(console, "Upload")
    expect(console.get_by_text("Enrolled 1 person.")).to_be_visible()
    expect(console.get_by_text("this face is already enrolled")).to_be_visible()
    expect(console.get_by_text("DS_Store")).to_have_count(0)

    link = invite(console, MARKUP, "")
    phone = consenting(visit, link)
    press(phone, "Take three photos")
    expect(phone.get_by_role("alert")).to_contain_text("no face was found")
    face(4).save(tmp_path / "me.jpg")
    phone.locator("#files").set_input_files(tmp_path / "me.jpg")
    expect(phone.get_by_role("heading", name="You are enrolled")).to_be_visible()
    phone.reload()
    expect(phone.get_by_role("alert")).to_contain_text("used already")

    go(console, "People")
    press(console, f"Allow: {MARKUP}")
    console.get_by_role("textbox", name="Resource").fill(MARKUP * 4)
    press(console, "Allow")
    expect(console.get_by_role("button", name="Deny")).to_be_visible()
    for section in ("Overview", "Keys", "Settings", "People", "Audit trail"):
        go(console, section)
        assert fits(console), section
        expect(console.locator("img")).to_have_count(0)
    console.get_by_label("Event").fill("consent")
    press(console, "Filter")
    expect(console.locator("tbody tr")).to_have_count(1)
    with console.expect_download() as saving:
        press(console, "Export CSV")
    assert Path(saving.value.path()).read_text().count("\n") == 2

    press(console, "Check the chain")
    expect(console.get_by_text("The trail is intact")).to_be_visible()
    go(console, "Overview")
    press(console, "Check every share")
    expect(console.get_by_text("Sound")).to_have_count(3)
    go(console, "Settings")
    console.get_by_label("days unused").fill("30")
    press(console, "Save")
    press(console, "Save and erase")
    expect(console.get_by_text("Erased 0 people")).to_be_visible()
    go(console, "Keys")
    press(console, "New key")
    console.get_by_role("textbox", name="Name").fill("me")
    console.get_by_label("Role").select_option("admin")
    press(console, "Make the key")
    key = shown_once(console, "API key")

    go(console, "People")
    press(console, f"Deny {MARKUP} at {MARKUP * 4}")
    expect(console.get_by_role("button", name="Deny")).to_have_count(0)
    press(console, f"Add a look: {MARKUP}")
    console.get_by_label("Photos").set_input_files(tmp_path / "me.jpg")
    press(console, "Enrol")
    expect(console.get_by_text("2 looks")).to_be_visible()
    press(console, f"Consent: {MARKUP}")
    expect(console.get_by_role("blockquote")).to_contain_text("I agree")
    press(console, "Done")
    press(console, f"Erase: {MARKUP}")
    press(console, "Erase")
    expect(console.locator("tbody tr")).to_have_count(1)
    press(console, "Sign out")
    console.get_by_label("admin key").fill(key)
    press(console, "Sign in")
    expect(console.locator("tbody tr")).to_have_count(1)
    press(console, "Sign out")
    expect(console.get_by_label("admin key")).to_be_visible()
    console.goto(server.admin_link)
    expect(console.get_by_role("alert")).to_contain_text("used already")
    console.goto(veilface("admin-link", "--gallery", folder).out.strip())
    expect(console.get_by_role("heading", name="Overview")).to_be_visible()

    console.goto(f"{server.url}/docs")
    console.get_by_text("/v1/verify", exact=True).click()
    expect(console.get_by_text("/v1/verify?name=NAME")).to_contain_text("-F photo=@face.jpg")
    assert fits(console)
