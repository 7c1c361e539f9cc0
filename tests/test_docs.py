import re
import subprocess
import sys

import pytest

from tests.support.data import ROOT
from tests.support.pictures import face
from veilface.vision.models.manifest import parse_manifest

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


def test_the_example_manifest_is_sound():
    assert parse_manifest(blocks("docs/models.md", "toml")[0].encode(), "docs").dimensions == 512


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
