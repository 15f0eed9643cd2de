import pytest

from support.command import ROOT


@pytest.fixture(autouse=True)
def package_for_child_processes(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
