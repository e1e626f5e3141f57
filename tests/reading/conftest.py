import pytest


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("bayeslin.data.arrow.BATCH_BYTES", 8_000)
