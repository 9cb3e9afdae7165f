"""Where results go, and how they get there without ever harming a file."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from denoise.errors import UsageError

_NUMBER = re.compile(r"#+(?=[^#]*$)")
_OTHER_FORMATS = {
    ".jpeg",
    ".jpg",
    ".tif",
    ".tiff",
    ".bmp",
    ".webp",
    ".hdr",
    ".gif",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
}


@dataclass(frozen=True)
class Pattern:
    """A file name in which the last run of # stands for a frame number, padded to at least that width."""

    path: Path

    @property
    def format(self) -> str:
        return self.path.suffix.lower().lstrip(".")

    @property
    def numbered(self) -> bool:
        return "#" in self.path.name

    def __getitem__(self, number: int) -> Path:
        return self.path.with_name(_NUMBER.sub(lambda run: str(number).zfill(len(run[0])), self.path.name))

    def existing(self) -> list[int]:
        """The numbers of the frames that are on disk, in order."""
        before, after = _NUMBER.split(self.path.name)
        shape = re.compile(f"{re.escape(before)}([0-9]+){re.escape(after)}")
        found = (shape.fullmatch(path.name) for path in self.path.parent.glob("*"))
        return sorted(int(match[1]) for match in found if match and self[int(match[1])].name == match[0])


def path_of(text: str) -> Path:
    """With ~ expanded, since a pattern with # is often quoted. An unknown user's name stays as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def output_pattern(text: str, formats: tuple[str, ...], several: bool) -> Pattern:
    """What `-o` names: a file in one of `formats`, a numbered sequence, or a folder for the first format."""
    pattern = Pattern(path_of(text))
    folder = text.endswith(("/", os.sep)) or pattern.path.is_dir()
    if not folder and pattern.format in formats:
        if several and pattern.format != "mp4" and not pattern.numbered:
            example = pattern.path.with_stem(f"{pattern.path.stem}_####")
            raise UsageError(f"{text} can hold only one frame. Mark the frame number, as in {example}.")
        return pattern
    if not text or (
        not folder and (pattern.numbered or pattern.path.suffix.lower() in _OTHER_FORMATS | {".mp4"})
    ):
        endings = ", ".join(f".{name}" for name in formats)
        raise UsageError(f"Cannot write '{text}'. Name a folder, or a file that ends in one of {endings}.")
    return Pattern(pattern.path / f"frame_####.{formats[0]}")


def claim(paths: Iterable[Path], overwrite: bool, remedy: str = "--overwrite to replace it") -> None:
    """Refuses, before any work is done, if one of these files could not or may not be written."""
    folders = set()
    for path in paths:
        folders.add(path.parent)
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file. Choose another name.")
        if os.path.lexists(path) and not overwrite:
            raise UsageError(f"{path} already exists. Choose another name, or add {remedy}.")
    for folder in folders:
        nearest = next(parent for parent in (folder, *folder.absolute().parents) if os.path.lexists(parent))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise UsageError(f"{nearest} is not a folder that can be written to. Choose another place.")


def partial_name(path: Path) -> Path:
    """Where `path` is written until it is whole. Always the same, so a rerun clears what a kill left."""
    return path.with_name(f".{path.stem}.partial{path.suffix}")


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yields a name to write to. It becomes `path` if the block succeeds, and is removed if not."""
    partial = partial_name(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror or error}. Make room, or choose another place."
        ) from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    """In UTF-8. Bytes of a file name that are not text are spelled out."""
    with writing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def unused(stem: str, *suffixes: str) -> Path:
    """The first of stem-001, stem-002, … in the working folder that is free with all the suffixes."""
    safe = re.sub(r"[^\w-]+", "-", stem)[:80].strip("-") or "scene"
    number = 1
    while True:
        paths = [Path(f"{safe}-{number:03}{suffix}") for suffix in suffixes]
        if not any(map(os.path.lexists, [*paths, *map(partial_name, paths)])):  # another may be writing it
            return paths[0]
        number += 1
