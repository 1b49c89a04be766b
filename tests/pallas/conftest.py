import sys

import pytest


@pytest.fixture
def without_libtpu(monkeypatch):
    """For jobs that run in this process."""
    monkeypatch.setitem(sys.modules, "libtpu", None)
    monkeypatch.delenv("TPU_LIBRARY_PATH", raising=False)
