import os
import shutil
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # PyTorch's threads spin, and crawl on a busy machine


def pytest_addoption(parser):
    parser.addoption("--backend", default="cpu", help="the Taichi back end that kernels are tested on")
    parser.addoption("--check-bounds", action="store_true", help="check every index in kernels, on the CPU")
    parser.addoption(
        "--forbid-skips", action="store_true", help="fail what is skipped, unless it needs a GPU"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "whole_frames: adds no kernel; too slow for a software Vulkan driver")


def pytest_collection_modifyitems(config, items):
    """Tests that launch no kernel run with the default back end only."""
    if (name := config.getoption("--backend")) != "cpu":
        from denoise import hardware

        slow = [found.kind for found in hardware.devices(name)][:1] == ["software"]
        kept = [item for item in items if "backend" in item.fixturenames]
        kept = [item for item in kept if not (slow and item.get_closest_marker("whole_frames"))]
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = kept


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    if session.config.getoption("--forbid-skips") and any("GPU" not in one.longrepr[2] for one in skipped):
        print("\nA test was skipped for a reason other than the lack of a GPU.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def backend(request):
    """Starts the back end under test. Every test that launches a kernel uses this."""
    from denoise import device

    name = device.start(request.config.getoption("--backend"))
    if request.config.getoption("--check-bounds"):
        check_bounds()
    return name


def check_bounds():
    """Only debug mode reports a failed check, but compiling in it would also report every hash's overflow."""
    from denoise.compiler import Launcher, replaced, ti

    config, compile_variant = ti.lang.impl.current_cfg(), Launcher._compile
    config.debug = config.check_out_of_bound = True

    def checked(*arguments):
        with replaced(config, debug=False):
            return compile_variant(*arguments)

    Launcher._compile = checked


@pytest.fixture(scope="session")
def assets():
    if "HUSHLIGHT_ASSETS" not in os.environ:
        pytest.skip("HUSHLIGHT_ASSETS does not name a folder of public test data")
    return Path(os.environ["HUSHLIGHT_ASSETS"])


@pytest.fixture(scope="session")
def program():
    """Finds a program that a test drives, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def hushlight(backend, tmp_path, monkeypatch, capfd):
    """Runs a command in this process, in an empty folder. Checks its status; returns `out` and `err`."""
    from tracer.app import cli

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capfd.readouterr()
        returned = cli.main([str(argument) for argument in arguments])
        printed = capfd.readouterr()
        assert returned == status, printed.err
        return printed

    return run
