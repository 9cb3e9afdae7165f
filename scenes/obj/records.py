"""The statements of an OBJ file as arrays.

Vertices and faces, nearly all of a file, are parsed a block of lines at a time, without a Python loop.
"""

import codecs
import re
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenes import files, limits
from scenes.checks import Floats, Integers
from scenes.errors import SceneError

# Small enough for the temporary arrays to stay in cache, large enough to hide the cost of a NumPy call.
BLOCK_BYTES = 1 << 20
NEWLINE, SPACE, SLASH = b"\n /"
ABSENT = -1
NAMED_STATEMENT = re.compile(rb"\n(o|g|s|(?i:usemtl|mtllib)|l|p|curv|surf)(?: +([^\n]*))?(?=\n)")
CONTINUED_LINE = re.compile(rb"(?m)^ *[vf][^#\n]*\\\n(?:[^\n]*\\\n)*[^\n]*")

# Spaces that web pages and word processors leave: in UTF-8, and the non-breaking one in Latin-1 too.
ODD_SPACE = re.compile(rb"\xc2?\xa0|\xe2\x80[\x80-\x8b\xaf]|\xe3\x80\x80|\xef\xbb\xbf")
# All of a line of numbers, and any other up to its argument, which may be a name with such a space in it.
UNNAMED_PART = re.compile(
    rb"(?m)^%(gap)b*(?:(?:v[tn]?|f)%(gap)b.*|[a-z]*%(gap)b*)" % {b"gap": rb"(?: |%b)" % ODD_SPACE.pattern}
)


class Statement(NamedTuple):
    """A line that names something, and so applies from face `first_face` on."""

    first_face: int
    keyword: str
    argument: str


@dataclass(frozen=True)
class Records:
    vertices: Floats
    """(V, 6): a position, then a colour or NaN."""
    uvs: Floats
    """(U, 2), with v up."""
    normals: Floats
    """(N, 3)."""
    corners: Integers
    """(C, 3): the vertex, UV and normal of every corner of every face, from 0, or `ABSENT`."""
    face_sizes: Integers
    """(F,) corners in each face."""
    statements: list[Statement]


def parse(file: BinaryIO) -> Records:
    if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise SceneError("this is UTF-16 text; save it as UTF-8")
    file.seek(0)
    parser = _Parser()
    while block := bytearray(file.read(BLOCK_BYTES)):
        block += file.readline()
        while block.endswith((b"\\\n", b"\\\r\n")) and (continuation := file.readline()):
            block += continuation
        parser.feed(_tidied(bytes(block).removeprefix(codecs.BOM_UTF8)))
    return parser.finish()


def _tidied(block: bytes) -> bytes:
    """One statement to a line, not indented, with a line break before the first and after the last."""
    if b"\r" in block or b"\t" in block:
        block = block.replace(b"\r\n", b"\n").translate(bytes.maketrans(b"\r\t", b"\n "))
    if not block.isascii() and ODD_SPACE.search(block):
        block = UNNAMED_PART.sub(lambda m: ODD_SPACE.sub(b" ", m[0]), block)
    if b"\\" in block:
        # The line breaks move to the end, so that later lines keep their numbers.
        block = CONTINUED_LINE.sub(lambda m: m[0].replace(b"\\\n", b" ") + b"\n" * m[0].count(b"\n"), block)
    return re.sub(rb"\n +", b"\n", b"\n" + block.removesuffix(b"\n") + b"\n")


@dataclass
class _Lines:
    """Lines of one kind, without their keyword or comments."""

    text: bytes
    numbers: NDArray[np.intp]
    """Their line numbers in the file."""
    word_starts: NDArray[np.intp] = field(init=False)
    word_counts: NDArray[np.intp] = field(init=False)

    def __post_init__(self) -> None:
        if b"#" in self.text:
            self.text = re.sub(rb"#[^\n]*", b"", self.text)
        characters = np.frombuffer(self.text, np.uint8)
        blank = characters <= SPACE
        self.word_starts = np.flatnonzero(blank[:-1] & ~blank[1:]) + 1
        line_ends = np.flatnonzero(characters == NEWLINE)
        self.word_counts = np.diff(self.word_starts.searchsorted(line_ends), prepend=0)

    def refuse(self, wrong: Any, cause: str) -> None:
        """Raise for the first line that is `wrong`, if any is."""
        if wrong.any():
            row = int(wrong.argmax())
            quoted = self.text.split(b"\n")[row].strip().decode(errors="replace")
            raise SceneError(f"line {self.numbers[row]} {cause} ({quoted!r:.80}); correct it or export again")

    def values(self, text: bytes, dtype: type[np.generic], count: int) -> NDArray[Any]:
        """The `count` numbers in `text`, which has these lines."""
        values = _numbers(text, dtype, count)
        if values is None:
            wrong = np.array(
                [_numbers(line, dtype, len(line.split())) is None for line in text.split(b"\n")[:-1]]
            )
            self.refuse(wrong if wrong.any() else ~wrong, "has something that is not a valid number")
        assert values is not None
        return values

    def table(self, least: int, width: int, filler: float) -> Floats:
        """(lines, width): the first numbers of each line, which must have at least `least`."""
        self.refuse(self.word_counts < least, f"has fewer than {least} numbers")
        values = self.values(self.text, np.float64, len(self.word_starts))
        with np.errstate(over="ignore"):
            return _ragged(values.astype(np.float32), self.word_counts, width, filler)


def _numbers(text: bytes, dtype: type[np.generic], count: int) -> NDArray[Any] | None:
    try:
        values = np.fromstring(text, dtype, sep=" ") if count else np.empty(0, dtype)
    except ValueError:
        return None
    return values if len(values) == count else None


def _ragged(values: NDArray[Any], counts: NDArray[np.intp], width: int, filler: float) -> NDArray[Any]:
    """Runs of `counts` values as the rows of a table, cut or filled to `width`."""
    table = np.full((len(counts), width), filler, values.dtype)
    starts = np.cumsum(counts) - counts
    for column in range(min(width, int(counts.max(initial=0)))):
        table[:, column] = np.where(counts > column, values.take(starts + column, mode="clip"), filler)
    return table


class _Parser:
    def __init__(self) -> None:
        self._tables: dict[bytes, list[Floats]] = {b"v": [], b"vt": [], b"vn": []}
        self._table_rows = dict.fromkeys(self._tables, 0)
        self._corners: list[Integers] = []
        self._face_sizes: list[Integers] = []
        self._statements: list[Statement] = []
        self._lines = self._faces = self._triangles = 0

    def feed(self, block: bytes) -> None:
        characters = np.frombuffer(block, np.uint8).copy()
        breaks = np.flatnonzero(characters == NEWLINE)
        starts = breaks[:-1] + 1
        lengths = np.diff(breaks)
        opening = [characters.take(starts + offset, mode="clip") for offset in range(3)]

        def lines_of(keyword: bytes) -> _Lines:
            chosen = opening[len(keyword)] <= SPACE
            for offset, letter in enumerate(keyword):
                chosen &= opening[offset] == letter
            for offset in range(len(keyword)):
                characters[starts[chosen] + offset] = SPACE
            text = characters[1:][np.repeat(chosen, lengths)].tobytes() if chosen.any() else b""
            return _Lines(text, np.flatnonzero(chosen) + self._lines + 1)

        vertices, uvs, normals, faces = map(lines_of, (*self._tables, b"f"))
        self._read_faces(faces, (vertices, uvs, normals))
        self._add(b"v", self._vertices(vertices))
        self._add(b"vt", uvs.table(1, 2, 0))
        self._add(b"vn", normals.table(3, 3, 0))
        for match in NAMED_STATEMENT.finditer(block):
            line = self._lines + 1 + breaks.searchsorted(match.start())
            keyword, argument = (files.text_of(part).strip() for part in match.groups(b""))
            self._statements.append(
                Statement(self._faces + int(faces.numbers.searchsorted(line)), keyword.lower(), argument)
            )
        self._lines += len(starts)
        self._faces += len(faces.numbers)

    def finish(self) -> Records:
        if not self._faces:
            raise SceneError(
                "there are no faces, so it is empty, truncated or not OBJ; export it with polygons"
            )
        corners = np.concatenate(self._corners)
        for column, (keyword, rows) in enumerate(self._table_rows.items()):
            if not rows and column:  # Some exporters number UVs and normals that they do not write.
                corners[:, column] = ABSENT
            if (greatest := int(corners[:, column].max()) + 1) > rows:
                raise SceneError(
                    f"a face has the index {greatest:,}, which is out of range for {rows:,} "
                    f"`{keyword.decode()}` lines; export the file again"
                )
        vertices, uvs, normals = map(np.concatenate, self._tables.values())
        return Records(vertices, uvs, normals, corners, np.concatenate(self._face_sizes), self._statements)

    def _add(self, keyword: bytes, table: Floats) -> None:
        self._tables[keyword].append(table)
        self._table_rows[keyword] += len(table)
        limits.VERTICES.check(self._table_rows[keyword])

    def _vertices(self, lines: _Lines) -> Floats:
        table = lines.table(3, 6, np.nan)
        lines.refuse(~np.isfinite(table[:, :3]).all(axis=1), "has a position that is NaN or infinite")
        table[lines.word_counts < 6, 3:] = np.nan  # A fourth number alone is a weight, for curves.
        return table

    def _read_faces(self, faces: _Lines, tables: tuple[_Lines, ...]) -> None:
        sizes = faces.word_counts
        faces.refuse(sizes < 3, "has a face of fewer than three corners, so the file may be truncated")
        self._triangles += int((sizes - 2).sum())
        limits.TRIANGLES.check(self._triangles)

        characters = np.frombuffer(faces.text, np.uint8)
        slashes = np.flatnonzero(characters == SLASH)
        fields = 1 + np.diff(slashes.searchsorted(faces.word_starts), append=len(slashes))
        # An index that is left out becomes 0, which OBJ does not use.
        omitted = slashes[(characters[slashes + 1] == SLASH) | (characters[slashes + 1] <= SPACE)]
        text = np.insert(characters, omitted + 1, ord("0")).tobytes().replace(b"/", b" ")
        corners = _ragged(faces.values(text, np.int64, int(fields.sum())), fields, 3, 0)

        wrong: Any = (corners[:, 0] == 0) | (np.maximum.reduce([*corners.T]) > limits.VERTICES.most)
        if (relative := corners < 0).any():
            earlier = [
                n + t.numbers.searchsorted(faces.numbers)
                for n, t in zip(self._table_rows.values(), tables, strict=True)
            ]
            corners += relative * np.repeat(np.column_stack(earlier) + 1, sizes, axis=0)
            wrong |= (relative & (corners < 1)).any(axis=1)
        faces.refuse(np.logical_or.reduceat(wrong, np.cumsum(sizes) - sizes), "has an index out of range")
        self._corners.append((corners - 1).astype(np.int32))
        self._face_sizes.append(sizes.astype(np.int32))
