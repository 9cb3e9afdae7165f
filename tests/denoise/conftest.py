import pytest


@pytest.fixture(scope="session")
def cpu():
    """For clips of many frames, which software Vulkan is too slow for. Shorter tests run the same kernels."""
    from denoise import device

    return device.start("cpu")
