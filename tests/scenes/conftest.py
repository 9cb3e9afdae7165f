import io
import json
import struct
from collections import defaultdict

import numpy as np
import PIL.Image
import pytest

import scenes

COMPONENT_TYPES = {
    "int8": 5120,
    "uint8": 5121,
    "int16": 5122,
    "uint16": 5123,
    "uint32": 5125,
    "float32": 5126,
}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def encode_image(pixels, format="PNG", **options):
    file = io.BytesIO()
    PIL.Image.fromarray(np.asarray(pixels, getattr(pixels, "dtype", np.uint8))).save(file, format, **options)
    return file.getvalue()


class Gltf:
    """Writes small glTF files. `json` is the document, and every `add` returns an index."""

    def __init__(self, folder):
        self.folder = folder
        self.json = defaultdict(list, asset={"version": "2.0"})
        self.binary = b""

    def add(self, collection, **entry):
        self.json[collection].append(entry)
        return len(self.json[collection]) - 1

    def view(self, data, **more):
        data, offset = bytes(data), len(self.binary)
        self.binary += data + b"\0" * (-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=offset, byteLength=len(data), **more)

    def accessor(self, values, dtype="float32", **more):
        values = np.array(values, dtype).reshape(len(values), -1)
        entry = {
            "componentType": COMPONENT_TYPES[dtype],
            "count": len(values),
            "type": TYPES[values.shape[1]],
        }
        return self.add("accessors", **{"bufferView": self.view(values.tobytes())} | entry | more)

    def mesh(self, attributes=(), **primitive):
        """A mesh of one primitive: by default the triangle (0, 0, 0), (1, 0, 0), (0, 1, 0)."""
        attributes = dict(attributes)
        if "POSITION" not in attributes:
            attributes["POSITION"] = self.accessor([(0, 0, 0), (1, 0, 0), (0, 1, 0)])
        return self.add("meshes", primitives=[{"attributes": attributes, **primitive}])

    def texture(self, pixels, **more):
        return self.add(
            "textures", source=self.add("images", bufferView=self.view(encode_image(pixels))), **more
        )

    def animate(self, node, path, times, values, **sampler):
        sampler |= {"input": self.accessor(times), "output": self.accessor(values)}
        channel = {"sampler": 0, "target": {"node": node, "path": path}}
        return self.add("animations", samplers=[sampler], channels=[channel])

    def save(self, name="scene.gltf"):
        path, buffer = self.folder / name, {"byteLength": len(self.binary)}
        if name.lower().endswith(".glb"):
            text = json.dumps({"buffers": [buffer]} | self.json).encode()
            chunks = ((text + b" " * (-len(text) % 4), b"JSON"), (self.binary, b"BIN\0"))
            body = b"".join(struct.pack("<I4s", len(data), kind) + data for data, kind in chunks)
            path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)
        else:
            (self.folder / "scene.bin").write_bytes(self.binary)
            path.write_text(json.dumps({"buffers": [buffer | {"uri": "scene.bin"}]} | self.json))
        return path

    def load(self, name="scene.gltf"):
        return scenes.load(self.save(name))

    def load_mesh(self, attributes=(), **primitive):
        self.add("nodes", mesh=self.mesh(attributes, **primitive))
        return self.load().nodes[-1].meshes[0]

    def load_material(self, **material):
        return self.load_mesh(material=self.add("materials", **material)).material


@pytest.fixture
def gltf(tmp_path):
    return Gltf(tmp_path)


@pytest.fixture
def encode():
    """The bytes of an image file with the given pixels."""
    return encode_image
