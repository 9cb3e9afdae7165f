import os
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--backend", default="cpu", help="the Taichi back end that kernels are tested on")


@pytest.fixture(scope="session")
def backend(request):
    """Starts the back end under test. Every test that launches a kernel uses this."""
    from denoise import device

    return device.start(request.config.getoption("--backend"))


@pytest.fixture(scope="session")
def assets():
    if "HUSHLIGHT_ASSETS" not in os.environ:
        pytest.skip("HUSHLIGHT_ASSETS does not name a folder of public test data")
    return Path(os.environ["HUSHLIGHT_ASSETS"])
