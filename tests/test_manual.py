"""The examples in the README and in the pages on the commands work."""

import json
import re
import shlex
from pathlib import Path

import pytest

from denoise import catalog
from tracer.app import cameras, cli, options

pytestmark = pytest.mark.whole_frames

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/other-renderers.md"])
def test_python_examples_run(backend, page):
    examples = blocks(page, "python")
    assert examples
    if "to_torch()  #" in "".join(examples):
        pytest.importorskip("torch")
    exec("\n".join(examples), {})


def test_the_example_denoiser_works_as_a_file(hushlight):
    (example,) = (block for block in blocks("docs/python.md", "python") if "class Blend" in block)
    Path("blend.py").write_text(example)
    small = "--size 48x32 --frames 4:6 --warmup 4 --reference-spp 8 --cache cache"
    hushlight("compare", "cornell", *small.split(), "--denoisers", "none", "blend.py:Blend", "-o", "report")
    raw, blended = json.loads(Path("report/metrics.json").read_text())["mean"]
    assert blended["psnr"] > raw["psnr"] + 3


def test_commands_parse(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gallery-001.toml").touch()
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line.partition(" # ")[0])[1:] for line in lines if line.startswith("hushlight")]
    assert {cli._parse(command)[0] for command in commands} >= {
        "view",
        "record",
        "render",
        "compare",
        "denoise",
    }


def test_settings_and_camera_examples_load(tmp_path):
    path = tmp_path / "example.toml"
    path.write_text("\n".join(blocks("docs/command-line.md", "toml")))
    assert options.from_file(path)["camera"] == str(path)
    assert cameras.read_path(path)(2).world_from_camera[:3, 3] == pytest.approx((1.5, 1.2, 2.5))


def test_the_digit_keys_are_listed_in_order():
    assert ", ".join(f"`{name}`" for name in catalog.NAMES) in (ROOT / "docs/viewer.md").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
