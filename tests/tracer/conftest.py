import pytest


@pytest.fixture(scope="session")
def effort(backend):
    """The share of its samples that a statistical test takes. Its bounds widen by the square root."""
    from denoise import device

    return 0.25 if device.running().kind == "software" else 1.0
