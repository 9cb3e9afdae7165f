"""Finding and reading the files that a scene consists of."""

import posixpath
import re
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scenes import limits
from scenes.errors import SceneError


class MissingFileError(SceneError):
    """A file does not exist. A scene can do without its textures, so readers tell this case apart."""


def check_regular(path: Path) -> None:
    """Refuse what is missing or too large, and folders, pipes and devices, which could block or never end."""
    if not _exists(path):
        raise MissingFileError("the file does not exist; check the path")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise SceneError("this is not a regular file; name a file on disk")
    limits.FILE_BYTES.check(status.st_size)


def read(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    check_regular(path)
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise SceneError(f"the file cannot be read ({error.strerror}); check its permissions") from None


def locate(folder: Path, reference: str) -> Path:
    """The file that a scene in `folder` means by `reference`, which may have been written on another system.

    Backslashes separate folders, and neither letter case nor the encoding of accents has to match. If the
    path leads nowhere, a file of that name in `folder` is taken. If there is none, the result does not exist.
    """
    portable = reference.replace("\\", "/")
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://|//", portable):
        raise SceneError(f"{reference!r:.200} is not a local path; put the file beside the scene and name it")
    parts, shortened = Path(portable).parts, Path(posixpath.normpath(portable)).parts
    return _find(folder, parts) or _find(folder, shortened) or _find(folder, parts[-1:]) or folder / portable


def _find(place: Path, parts: tuple[str, ...]) -> Path | None:
    for part in parts:
        match = place / part if _exists(place / part) else _namesake(place, part)
        if match is None:
            return None
        place = match
    return place


def _namesake(folder: Path, name: str) -> Path | None:
    with suppress(OSError):
        return min((path for path in folder.iterdir() if _folded(path.name) == _folded(name)), default=None)
    return None


def text_of(data: bytes) -> str:
    """UTF-8, with accents in one form. Other bytes are spelled out, so that names stay distinct."""
    return unicodedata.normalize("NFC", data.decode("utf-8-sig", "backslashreplace"))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, false for a name that is too long to exist."""
    with suppress(OSError):
        return path.exists()
    return False
