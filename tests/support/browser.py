"""Headless Chromium, with a camera that shows whatever a test holds up to it."""

import base64
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
expect.set_options(timeout=40_000)

# It shows the first picture whose key is in the page's heading, as a person follows a prompt.
_CAMERA = """
window.pictures = [];
navigator.mediaDevices.getUserMedia = async () => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 768, height: 576 });
  const context = canvas.getContext("2d");
  setInterval(() => {
    const prompt = document.querySelector("h1").textContent;
    const picture = window.pictures.find(([words]) => prompt.includes(words))?.[1];
    context.fillStyle = "grey";
    context.fillRect(0, 0, 768, 576);
    const width = picture && (picture.width * 576) / picture.height;
    if (picture) context.drawImage(picture, 384 - width / 2, 0, width, 576);
  }, 100);
  return canvas.captureStream();
};
"""
_HOLD_UP = """async (given) => {
  const bytes = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  const load = async ([words, text]) => [words, await createImageBitmap(new Blob([bytes(text)]))];
  window.pictures = await Promise.all(given.map(load));
}"""


def hold_up(page, usually, **when_asked):
    pictures = [*when_asked.items(), ("", usually)]
    page.evaluate(_HOLD_UP, [(words, base64.b64encode(data).decode()) for words, data in pictures])


@contextmanager
def chromium():
    """Yields `visit(url)`, which gives a page in a browser of its own.

    It fails on a script's error, a breach of the content policy, or a request to anywhere else.
    """
    faults = []

    def heard(message):
        if message.type == "error" and "the server responded with" not in message.text:
            faults.append(message.text)

    def asked(request):
        if not request.url.removeprefix("blob:").startswith("http://127.0.0.1:"):
            faults.append(request.url)

    def visit(url, **options):
        page = browser.new_page(**options)
        page.add_init_script(_CAMERA)
        page.on("pageerror", faults.append)
        page.on("console", heard)
        page.on("request", asked)
        page.goto(url)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield visit
        browser.close()
    assert faults == []
