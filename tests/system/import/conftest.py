import pytest


@pytest.fixture
def package(tmp_path):
    """Where an import writes."""
    return tmp_path / "package"
