import re
import subprocess
import sys

import pytest
import typer

from tests.support.data import ROOT, people, put
from tests.support.pictures import face
from veilface import Gallery
from veilface.cli.app import app
from veilface.vision.models.manifest import parse_manifest

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
PRINTED = {
    "README.md": "Ada\n",
    "docs/usage.md": "match\n['Ada']\nBob\nno_match\n",
    "docs/personal-keys.md": "match\nno_match\n",
    "docs/cipher-lda.md": "True\n",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PRINTED)
def test_the_examples_run(page, tmp_path):
    for number, name in enumerate(["ada-1.jpg", "ada-2.jpg", "door.jpg"]):
        face(0, number).save(tmp_path / name)
    script = "\n".join(blocks(page, "python"))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == PRINTED[page], done.stderr


def test_the_evaluation_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, photos in enumerate(people()):
        put(tmp_path / "photos" / str(number), photos[:6])
    Gallery.create("staff").close()
    names = {}
    exec(blocks("docs/evaluation.md", "python")[-1].replace("1e-4", "1e-2"), names)
    assert [result.method for result in names["results"]] == ["shared", "cipher-lda"]
    assert (tmp_path / "report.html").exists()


def test_every_command_and_option_in_the_docs_exists():
    root, seen = typer.main.get_command(app), 0
    for page in PAGES:
        for line in re.findall(
            r"(?:^ +|\$ |`|\$\()veilface ([a-z][^`#|)\n]*)", page.read_text(), re.M
        ):
            command, words = root, line.split()
            while hasattr(command, "commands") and words and words[0] != "...":
                command = command.commands[words.pop(0)]
            known = {name for parameter in command.params for name in parameter.opts}
            assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= known, (page.name, line)
            seen += 1
    assert seen > 60


def test_the_example_manifest_is_sound():
    assert parse_manifest(blocks("docs/models.md", "toml")[0].encode(), "docs").dimensions == 512


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
