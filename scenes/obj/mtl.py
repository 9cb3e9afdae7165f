"""The statements of an MTL file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from scenes import checks, files
from scenes.checks import Color
from scenes.errors import SceneError, warn

# A texture's option: its name, then one word or up to three numbers.
OPTION = re.compile(
    r"-(blendu|blendv|cc|clamp|imfchan|type|colorspace)\s+(\S+)\s+"
    r"|-(bm|boost|mm|o|s|t|texres)\s+((?:[-+]?[\d.]+(?:[eE][-+]?\d+)?\s+){1,3})"
)

BRIGHTEST_PAINT = 2  # exporters overshoot 1 a little; more is another scale
GAP = re.compile(r"(?:\s|\\xa0)+")  # `files.text_of` spells out Latin-1's non-breaking space


@dataclass(frozen=True)
class Map:
    """A texture statement."""

    path: Path
    scale: tuple[float, float] = (1, 1)
    offset: tuple[float, float] = (0, 0)
    clamp: bool = False
    bump_strength: float = 1


@dataclass
class Definition:
    """What follows one `newmtl`: each statement's text by its keyword, in lower case."""

    name: str
    path: Path
    from_blender: bool = False
    statements: dict[str, str] = field(default_factory=dict)

    def __contains__(self, keyword: str) -> bool:
        return keyword in self.statements

    def number(self, keyword: str, default: float, high: float = checks.LARGEST_FLOAT) -> float:
        """The statement's number, brought into the range from 0 to `high`."""
        return min(self._numbers(keyword, default)[0], high)

    def color(self, keyword: str, default: float, high: float = 1) -> Color:
        """The statement's three numbers. One stands for a grey."""
        numbers, place = self._numbers(keyword, default), f"{self.path}: material {self.name!r}: {keyword}"
        if len(numbers) == 2:
            warn(f"{place} has two numbers, and is taken as a grey; give red, green and blue")
        if keyword == "kd" and max(numbers) > BRIGHTEST_PAINT:
            warn(f"{place} is far above 1, and is clipped; if it runs to 255, divide it by that")
        red, green, blue = (min(one, high) for one in (numbers if len(numbers) == 3 else numbers[:1] * 3))
        return red, green, blue

    def _numbers(self, keyword: str, default: float) -> list[float]:
        """One to three, none of them negative."""
        words = self.statements.get(keyword, str(default)).partition("#")[0].split()
        words = [word for word in words if word not in ("xyz", "-halo")] or [""]
        return [max(checks.number(keyword, word), 0) for word in words[:3]]

    def map(self, *keywords: str) -> Map | None:
        """The first of these texture statements that is there."""
        text = next((self.statements[keyword] for keyword in keywords if keyword in self), None)
        if text is None:
            return None
        options = {}
        while match := OPTION.match(text):
            options[match[1] or match[3]] = (match[2] or match[4]).split()
            text = text[match.end() :]

        def pair(option: str, default: float) -> tuple[float, float]:
            words = [*options.get(option, ()), default, default]
            u, v, *_ = (checks.number(f"-{option}", word) for word in words)
            return u, v

        path = files.locate(self.path.parent, re.sub(r"\s#\s.*", "", text).strip().strip('"'))
        return Map(path, pair("s", 1), pair("o", 0), options.get("clamp") == ["on"], pair("bm", 1)[0])


def read_mtl(path: Path) -> dict[str, Definition]:
    text = files.text_of(files.read(path))
    if "\0" in text.rstrip("\0"):
        raise SceneError("this is not UTF-8 text; save it as UTF-8")
    definitions: dict[str, Definition] = {}
    current = Definition("", path)
    for line in text.replace("\t", " ").splitlines():
        keyword, argument, *_ = *GAP.split(line.strip(), maxsplit=1), ""
        if keyword.lower() == "newmtl":
            current = definitions[argument] = Definition(argument, path, text.startswith("# Blender"))
        elif argument:
            current.statements[keyword.lower()] = argument
    return definitions
