"""The manual's page on scenes is true."""

import re
from pathlib import Path

import scenes
from scenes.gltf.document import SUPPORTED_EXTENSIONS

PAGE = (Path(__file__).parents[2] / "docs" / "scenes.md").read_text(encoding="utf-8")


def test_its_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(example, {})


def test_it_names_every_built_in_scene_and_extension():
    extensions = {name.removeprefix("KHR_materials_") for name in SUPPORTED_EXTENSIONS if "xmp" not in name}
    assert [name for name in (*scenes.BUILTIN, *extensions) if f"{name}`" not in PAGE] == []
