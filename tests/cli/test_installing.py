import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.data import ROOT, people


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(route, tmp_path):
    """It borrows this environment's dependencies, but not its editable veilface."""
    if route == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
        (source,) = tmp_path.glob("*.whl")
    elif shutil.which("git") and (ROOT / ".git").exists():
        source = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    alone = ["--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
    run(sys.executable, "-m", "pip", "install", *alone, source)

    paths = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    environment = os.environ | {"PYTHONPATH": paths, "VEILFACE_GALLERY": "gallery"}
    command = [sys.executable, "-S", tmp_path / "site" / "bin" / "veilface"]  # -S: no .pth files.
    run(*command, "enroll", "Ada", *people()[0][:3], env=environment, cwd=tmp_path)
    assert "accepted: Ada" in run(
        *command, "identify", people()[0][4], env=environment, cwd=tmp_path
    )
