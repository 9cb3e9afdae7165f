"""The container: JSON or GLB, its extensions, and the buffers it points to."""

import base64
import json
import struct
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

from scenes import files
from scenes.errors import SceneError, warn, within
from scenes.gltf.entry import REMEDY, Entry

SUPPORTED_EXTENSIONS = {
    "EXT_mesh_gpu_instancing",
    "EXT_texture_webp",
    "KHR_draco_mesh_compression",
    "KHR_lights_punctual",
    "KHR_materials_clearcoat",
    "KHR_materials_emissive_strength",
    "KHR_materials_ior",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_unlit",
    "KHR_materials_volume",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
    "KHR_xmp",  # Metadata, like the next: nothing to render.
    "KHR_xmp_json_ld",
}
# What the specification recommends dropping from the ends of a URI, and from anywhere in it.
URI_PADDING = "".join(map(chr, range(0x21)))
URI_BREAKS = str.maketrans("", "", "\t\n\r")
GLB_HEADER = struct.Struct("<4sII")
CHUNK_HEADER = struct.Struct("<I4s")


class Document:
    """A glTF file's top-level lists, and its binary data, which is read when first asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        data = files.read(path)
        text, self._binary_chunk = _split_glb(data) if data.startswith(b"glTF") else (data, None)
        self.root = _parse(text)
        self._check_version()
        self._check_extensions()
        self._lists: dict[str, list[Entry]] = {}
        self._buffers: dict[Entry, memoryview] = {}
        self._files: dict[Path, bytes] = {}

    def __getitem__(self, name: str) -> list[Entry]:
        """A top-level list, such as "nodes". Its entries keep their identity, so they serve as keys."""
        if name not in self._lists:
            self._lists[name] = self.root.children(name)
        return self._lists[name]

    def warn(self, message: str) -> None:
        warn(f"{self.path}: {message}")

    def view(self, entry: Entry) -> tuple[memoryview, int]:
        """The bytes of the entry's `bufferView`, and their stride (0 if packed)."""
        view = entry.follow("bufferView", self["bufferViews"])
        buffer = view.follow("buffer", self["buffers"])
        if buffer not in self._buffers:
            self._buffers[buffer] = self._read_buffer(buffer)
        start, length = view.whole("byteOffset", 0), view.whole("byteLength")
        if start + length > len(self._buffers[buffer]):
            raise view.error("reaches past the end of its buffer")
        return self._buffers[buffer][start : start + length], view.whole("byteStride", 0)

    def resolve(self, entry: Entry) -> Path | bytes:
        """What the entry's `uri` stands for: a local file, or the data that it holds itself."""
        uri = entry.typed("uri", str).strip(URI_PADDING).translate(URI_BREAKS)
        if uri[:5].lower() != "data:":
            with within(entry.place):
                return files.locate(self.path.parent, unquote(uri))
        header, _, payload = uri.partition(",")
        try:
            data = unquote_to_bytes(payload)
            return base64.b64decode(data) if header.lower().endswith(";base64") else data
        except ValueError:
            raise entry.error("has a damaged data URI") from None

    def _read_buffer(self, buffer: Entry) -> memoryview:
        chunk = self._binary_chunk if buffer is self["buffers"][0] else None
        source = self.resolve(buffer) if "uri" in buffer else chunk
        if source is None:
            raise buffer.error("has no data")
        name = f"buffer {source}" if isinstance(source, Path) else buffer.place
        with within(name):
            if isinstance(source, Path):
                if source not in self._files:
                    self._files[source] = files.read(source)
                source = self._files[source]
            _check_complete(len(source), buffer.whole("byteLength"))
        return memoryview(source)

    def _check_version(self) -> None:
        version = self.root.child("asset").get("version")
        if version is None:
            raise SceneError(
                "this is JSON, but not glTF: it has no asset.version; export the scene as glTF 2.0"
            )
        if str(version).partition(".")[0] != "2":
            raise SceneError(f"this is glTF {version!s:.20}; export the scene as glTF 2.0")
        if (least := self.root.child("asset").text("minVersion", "2.0")) != "2.0":
            raise SceneError(f"it needs a reader of glTF {least:.20}; export the scene as glTF 2.0")

    def _check_extensions(self) -> None:
        required, used = (
            sorted(set(map(str, self.root.typed(key, list, []))) - SUPPORTED_EXTENSIONS)
            for key in ("extensionsRequired", "extensionsUsed")
        )
        if required:
            raise SceneError(
                f"it requires {', '.join(required)}, which is not supported; export without that"
            )
        for name in used:
            self.warn(f"the extension {name} is not supported and is ignored")


def _parse(text: bytes) -> Entry:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SceneError(
            f"the file is truncated or is not glTF: its JSON is invalid ({error}); {REMEDY}"
        ) from None
    return Entry(values if isinstance(values, dict) else {})


def _split_glb(data: bytes) -> tuple[bytes, memoryview | None]:
    """The JSON chunk, and the binary chunk if there is one."""
    _check_complete(len(data), GLB_HEADER.size)
    _, version, length = GLB_HEADER.unpack_from(data)
    if version != 2:
        raise SceneError(f"this is version {version} of GLB; export the scene as glTF 2.0")
    _check_complete(len(data), length)
    chunks: dict[bytes, memoryview] = {}
    position = GLB_HEADER.size
    for _ in range(2):  # Any further chunk belongs to an extension.
        if position + CHUNK_HEADER.size <= length:
            size, kind = CHUNK_HEADER.unpack_from(data, position)
            position += CHUNK_HEADER.size + size
            _check_complete(len(data), position)
            chunks[kind] = memoryview(data)[position - size : position]
    return bytes(chunks.get(b"JSON", b"")).rstrip(b"\0"), chunks.get(b"BIN\0")


def _check_complete(present: int, expected: int) -> None:
    if present < expected:
        raise SceneError(
            f"the data is truncated, with {present:,} of {expected:,} bytes; copy or export it again"
        )
