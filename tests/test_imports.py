"""Imports go one way: main, tracer.app, tracer, then denoise and scenes, which do not know each other."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = sorted(
    path for package in ("scenes", "denoise", "tracer") for path in (ROOT / package).rglob("*.py")
)

# What is imported, and the only places that may import it.
ALLOWED = {
    "main": (),
    "tracer.app": ("tracer.app",),
    "tracer": ("tracer",),
    "denoise": ("denoise", "tracer"),
    "scenes": ("scenes", "tracer"),
    "taichi": ("denoise.compiler",),
    "torch": ("denoise.kpcn.training", "denoise.transfer"),
    "imgui_bundle": ("tracer.app.viewer",),
    "glfw": ("tracer.app.viewer",),
    "OpenGL": ("tracer.app.viewer",),
}


def inside(module, package):
    return f"{module}.".startswith(f"{package}.")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", ALLOWED)
def test_imports_go_one_way(package):
    importers = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for path in SOURCES
        if any(inside(name, package) for name in imported(path))
    }
    assert importers or not ALLOWED[package]
    assert [name for name in importers if not any(inside(name, place) for place in ALLOWED[package])] == []


def loaded_by(code):
    script = f"import sys\ntry:\n {code}\nfinally:\n print(*sys.modules)"
    return subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.mark.parametrize(
    "arguments", [["--help"], ["record", "--help"], ["record", "--size", "0x0", "-o", "x"]]
)
def test_the_command_line_answers_without_taichi(arguments):
    assert "taichi" not in loaded_by(f"from tracer.app.cli import main; main({arguments})")


def test_importing_starts_nothing():
    code = "import tracer.app.record, denoise.device as d; tracer.Renderer; assert d._running is None"
    assert not {"torch", "imgui_bundle", "glfw"} & set(loaded_by(code))
