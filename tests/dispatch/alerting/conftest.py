import pytest

from .clocked import Store


@pytest.fixture
def store(db, monkeypatch):
    return Store(db, monkeypatch)
