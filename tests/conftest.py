import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=20)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets and outside answers, which the project does not ship."""
    folder = os.environ.get("BAYESLIN_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BAYESLIN_REFERENCE_DATA does not name a folder")
    return Path(folder)
