"""The last stage of a sample: adds up each pixel's light, as the frame's four signals."""

from denoise import channels
from denoise.compiler import Static, Struct, func, kernel, ti
from denoise.frame import Planes
from denoise.packing import as_float, as_word, pack_color, unpack_color, uvec4, vec3, xyz
from tracer.paths import gradient, state, tiles
from tracer.paths import wave as lists
from tracer.paths.plan import Plan, stages_of
from tracer.paths.wave import Wave


@ti.dataclass
class Signals(Struct):
    direct_diffuse: vec3
    indirect_diffuse: vec3
    direct_specular: vec3
    indirect_specular: vec3
    hit_distance: ti.f32


@kernel
def resolve(plan: Plan, sample: ti.i32, wave: Wave, memory: gradient.Memory, planes: Planes) -> None:
    """The signals hold the mean of the samples so far. Makes the wave ready for the next sample, if any."""
    for number in range(lists.capacity_of(wave)):
        slot = tiles.in_rows(number, plan.checkered)
        at = state.address_of(slot)
        more = sample + 1 < plan.samples
        if slot < wave.count:
            flags = state.load_path(wave.paths, at).flags
            signals = Signals()
            if flags & state.RESTS == 0:
                signals = _signals(wave.paths, at, flags)
            if (flags & (state.CHOSEN | state.REPLAY) != 0) & (sample == 0):
                diffuse = signals.direct_diffuse + signals.indirect_diffuse
                specular = signals.direct_specular + signals.indirect_specular
                gradient.settle(plan, memory, wave.first + slot, flags, diffuse, specular)
            x, y = tiles.pixel_of(wave.first + slot, plan.width, plan.checkered)
            if (x < plan.width) & (y < plan.height):
                _add_sample(planes, x, y, signals, sample)
            if more:
                for record in range(state.RESUMED_RECORDS):
                    kept = state.address_of(slot, state.RESUMED_RECORDS) + state.NEXT * record
                    wave.paths[at + state.NEXT * record] = wave.resumes[kept]
        if more:
            lists.restart(wave, stages_of(plan), lists.PLAIN_HITS, slot)


@func
def _signals(paths: Static, at: ti.i32, flags: ti.i32) -> Signals:
    direct, indirect = paths[at + state.GATHERED], paths[at + state.INDIRECT]
    share = state.unpack_share(direct[3])
    later = xyz(indirect) + state.later_light(paths, at, flags)
    result = Signals(xyz(direct) * (1.0 - share), later * (1.0 - share), xyz(direct) * share, later * share)
    result.hit_distance = as_float(indirect[3])
    for which in range(2):
        if flags >> which & 1:
            light, word = state.shadow_light(paths, state.shadow_entry(at, which))
            share = state.unpack_share(word)
            result.direct_diffuse += light * (1.0 - share)
            result.direct_specular += light * share
    return result


@func
def _add_sample(planes: Static, x: ti.i32, y: ti.i32, signals: Static, sample: ti.i32) -> None:
    """The hit distance is that of the nearest of the samples."""
    diffuse, specular = uvec4(0), uvec4(0)
    nearest = signals.hit_distance
    if sample:
        diffuse, specular = planes[channels.DIFFUSE, y, x], planes[channels.SPECULAR, y, x]
        known = as_float(planes[channels.MOTION, y, x][3])
        nearest = ti.select((known != 0.0) & (known < nearest), 0.0, nearest)
    planes[channels.DIFFUSE, y, x] = _mean(diffuse, signals.direct_diffuse, signals.indirect_diffuse, sample)
    planes[channels.SPECULAR, y, x] = _mean(
        specular, signals.direct_specular, signals.indirect_specular, sample
    )
    if nearest != 0.0:
        planes[channels.MOTION, y, x][3] = as_word(nearest)


@func
def _mean(record: uvec4, direct: vec3, indirect: vec3, before: ti.i32) -> uvec4:
    """Of the `before` samples in `record`, and one more."""
    old_direct, old_indirect = unpack_color(record[0], record[1]), unpack_color(record[2], record[3])
    weight = 1.0 / (before + 1)
    return uvec4(
        pack_color(old_direct + (direct - old_direct) * weight),
        pack_color(old_indirect + (indirect - old_indirect) * weight),
    )
