"""Public instruction cases, most of them confirmed on real cards. They live outside the project."""
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CHECK = ROOT.parent / "shared/vectors/check"


@pytest.mark.skipif(not CHECK.exists(), reason="../shared/vectors is absent")
@pytest.mark.parametrize("engine", ["interpreter", "jit"])
def test_public_vectors(engine):
    done = subprocess.run([CHECK, ROOT / "build/bin/lanewise", "--engine", engine], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
