import pytest

from ...support.spans import READER_LOG, reraise


@pytest.fixture(autouse=True)
def _faults_are_raised(monkeypatch):
    monkeypatch.setattr(READER_LOG, "filters", [reraise])
