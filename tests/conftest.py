import os
from pathlib import Path

import pytest
from hypothesis import settings

from backends.toolchains.offline import OFFLINE_JAX

os.environ.update(OFFLINE_JAX)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cases():
    return Path(__file__).parent / "cases"
