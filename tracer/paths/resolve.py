"""The last stage of a sample: adds up each pixel's light, as the frame's four signals."""

from denoise import channels
from denoise.compiler import Static, func, kernel, ti
from denoise.device import Records, Words
from denoise.frame import Planes
from denoise.packing import as_float, as_word, pack_color, record_of, unpack_color, uvec4, vec3, xyz
from tracer.paths import camera, state
from tracer.paths import queues as lists
from tracer.paths.launch import EVERY_PIXEL


@ti.dataclass
class Signals:
    direct_diffuse: vec3
    indirect_diffuse: vec3
    direct_specular: vec3
    indirect_specular: vec3
    hit_distance: ti.f32


@func
def signals_at(paths: Static, at: ti.i32) -> Signals:
    flags, direct, indirect = (
        state.load_path(paths, at + state.PATH).flags,
        paths[at + state.GATHERED],
        paths[at + state.INDIRECT],
    )
    share, later = state.unpack_share(direct[3]), xyz(indirect) + state.later_light(paths, at, flags)
    result = Signals(
        xyz(direct) * (1.0 - share),
        later * (1.0 - share),
        xyz(direct) * share,
        later * share,
        as_float(indirect[3]),
    )
    for which in range(2):
        if flags >> which & 1:
            light, word = state.shadow_light(paths, at, which)
            share = state.unpack_share(word)
            result.direct_diffuse += light * (1.0 - share)
            result.direct_specular += light * share
    return result


@func
def _averaged(record: uvec4, direct: vec3, indirect: vec3, weight: ti.f32) -> uvec4:
    old_direct, old_indirect = unpack_color(record[0], record[1]), unpack_color(record[2], record[3])
    direct, indirect = (
        old_direct + (direct - old_direct) * weight,
        old_indirect + (indirect - old_indirect) * weight,
    )
    return uvec4(pack_color(direct), pack_color(indirect))


@kernel
def resolve(
    first: ti.i32, count: ti.i32, color: ti.i32, sample: ti.i32, queues: Words, paths: Records, planes: Planes
) -> None:
    """The signals hold the mean of the samples so far. Empties the lists for the next sample."""
    for slot in range(ti.max(count, lists.STAGES)):
        if (slot > lists.START) & (slot < lists.STAGES):
            lists.reset(queues, slot, 0)
        x, y = camera.pixel_of(first + slot, planes.shape[2])
        if (slot < count) & (x < planes.shape[2]) & (y < planes.shape[1]):
            at, traced = state.address_of(slot), (color == EVERY_PIXEL) | (slot >> 5 & 1 == color)
            signals, diffuse, specular = Signals(), uvec4(0), uvec4(0)
            emission, weight = xyz(paths[at + state.EMISSION]), 1.0 / (sample + 1)
            if traced:
                signals = signals_at(paths, at)
            if sample:
                diffuse, specular = planes[channels.DIFFUSE, y, x], planes[channels.SPECULAR, y, x]
            planes[channels.DIFFUSE, y, x] = _averaged(
                diffuse, signals.direct_diffuse, signals.indirect_diffuse, weight
            )
            planes[channels.SPECULAR, y, x] = _averaged(
                specular, signals.direct_specular, signals.indirect_specular, weight
            )
            planes[channels.EMISSION, y, x] = record_of(emission, ti.u32(ti.select(traced, sample + 1, 0)))
            if signals.hit_distance > 0.0:  # the nearest of the samples
                known = as_float(planes[channels.MOTION, y, x][3])
                nearest = ti.select(known > 0.0, ti.min(known, signals.hit_distance), signals.hit_distance)
                planes[channels.MOTION, y, x][3] = as_word(nearest)
