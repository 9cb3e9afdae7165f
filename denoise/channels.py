"""The one table of channels: what each means, where a frame keeps it and what a file calls it."""

from dataclasses import dataclass

# The four words of each plane. A colour takes two (`pack_color`); a normal one (`pack_direction`, or 0).
SURFACE = 0  # depth, normal, object_id, roughness
MOTION = 1  # motion U, motion V, previous_depth, hit_distance
ALBEDO = 2  # albedo, specular_albedo
DIFFUSE = 3  # direct_diffuse, indirect_diffuse
SPECULAR = 4  # direct_specular, indirect_specular
EMISSION = 5  # emission as three floats, samples as an integer
FIRST_SURFACE = 6  # of the first hit: depth, normal, object_id, coverage
FIRST_MOTION = 7  # of the first hit: motion U, motion V


@dataclass(frozen=True)
class Channel:
    """One quantity per pixel."""

    plane: int
    word: int  # the first of its words in the plane's element
    encoding: str  # "float", "integer", "color", "direction", or "sum" of emission and the four signals
    components: str  # one letter each, as in an EXR channel's name
    help: str
    default: float | tuple[float, ...] = 0.0  # for a frame that is built without it


CHANNELS = {
    "noisy": Channel(EMISSION, 0, "sum", "RGB", "Emission plus the four signals"),
    "emission": Channel(EMISSION, 0, "float", "RGB", "Emitters and sky, also behind mirrors and clear glass"),
    "direct_diffuse": Channel(DIFFUSE, 0, "color", "RGB", "Diffuse radiance straight from lights"),
    "indirect_diffuse": Channel(DIFFUSE, 2, "color", "RGB", "Diffuse radiance after further bounces"),
    "direct_specular": Channel(SPECULAR, 0, "color", "RGB", "Specular radiance straight from lights"),
    "indirect_specular": Channel(SPECULAR, 2, "color", "RGB", "Other specular and transmitted radiance"),
    "albedo": Channel(ALBEDO, 0, "color", "RGB", "Diffuse reflectance", 1.0),
    "specular_albedo": Channel(ALBEDO, 2, "color", "RGB", "Specular reflectance"),
    "normal": Channel(SURFACE, 1, "direction", "XYZ", "World-space shading normal", (0.0, 0.0, 1.0)),
    "roughness": Channel(SURFACE, 3, "float", "Y", "Perceptual roughness", 1.0),
    "depth": Channel(SURFACE, 0, "float", "Z", "Linear view depth; 0 where nothing was hit", 1.0),
    "motion": Channel(MOTION, 0, "float", "UV", "Previous minus current position in pixels, right and down"),
    "previous_depth": Channel(MOTION, 2, "float", "Z", "This surface point's view depth one frame ago"),
    "hit_distance": Channel(MOTION, 3, "float", "Y", "Length of the first specular bounce"),
    "object_id": Channel(SURFACE, 2, "integer", "Y", "Stable over time; -1 where nothing was hit"),
    "samples": Channel(EMISSION, 3, "integer", "Y", "Paths traced in this pixel", 1),
    "first_hit.depth": Channel(FIRST_SURFACE, 0, "float", "Z", "Depth of the first surface, even a mirror"),
    "first_hit.normal": Channel(FIRST_SURFACE, 1, "direction", "XYZ", "Normal of the first surface"),
    "first_hit.object_id": Channel(FIRST_SURFACE, 2, "integer", "Y", "Object of the first surface", -1),
    "first_hit.coverage": Channel(FIRST_SURFACE, 3, "float", "Y", "1 on a surface, 0 on the sky"),
    "first_hit.motion": Channel(FIRST_MOTION, 0, "float", "UV", "Motion of the first surface"),
}

SIGNALS = ("direct_diffuse", "indirect_diffuse", "direct_specular", "indirect_specular")
STRATUM = 3
"""The gradient has one sample in each square of this many pixels a side."""
