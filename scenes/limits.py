"""The largest scene that is accepted. Readers check these before they allocate."""

from dataclasses import dataclass

from scenes.errors import SceneError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise SceneError(f"{count:,} {self.unit} are more than the limit of {self.most:,}; {self.remedy}")


TRIANGLES = Limit(16_000_000, "triangles", "decimate the meshes, or instance the ones that repeat")
VERTICES = Limit(3 * TRIANGLES.most, "vertices", "decimate the meshes")
INSTANCES = Limit(1_000_000, "instances", "merge small meshes")
NODES = Limit(2 * INSTANCES.most, "nodes", "flatten the hierarchy")
CONCAVE_CORNERS = Limit(10_000, "corners in one concave polygon", "triangulate on export")
IMAGE_SIDE = Limit(16_384, "pixels on one side of an image", "scale the image down")
TEXELS = Limit(512_000_000, "texels", "scale the textures down")
FILE_BYTES = Limit(2**31, "bytes in one file", "split or simplify the scene")
ACCESSOR_VALUES = Limit(2**29, "numbers in accessors", "simplify the meshes, morph targets or animations")

# The squared length of a triangle's cross product, a fourth power, has to fit in 32-bit floating point.
LARGEST_COORDINATE = 1e9
