"""The first stage: a camera ray for every pixel of a wave."""

from denoise.channels import STRATUM
from denoise.compiler import func, kernel, ti
from denoise.packing import vec2, vec3
from tracer import sampler
from tracer.paths import camera, state, tiles
from tracer.paths import wave as lists
from tracer.paths.plan import EVERY_PIXEL, Exposure, Plan, stages_of
from tracer.paths.wave import Wave


@kernel
def launch(plan: Plan, exposure: Exposure, rows: ti.i32, remembers: ti.i32, wave: Wave) -> None:
    """A layer has `rows`. With `remembers`, one path of each stratum is marked, to be replayed."""
    for slot in range(lists.capacity_of(wave)):
        lists.restart(wave, stages_of(plan), lists.PATH_RAYS, slot)
        if (slot < wave.count) & (wave.first + slot < plan.pixel_slots):
            x, y = tiles.pixel_of(wave.first + slot, plan.width, plan.checkered)
            traced = (exposure.color == EVERY_PIXEL) | (slot >> 5 & 1 == exposure.color)
            flags = ti.select(traced & (x < plan.width) & (y < plan.height), 0, state.RESTS)
            if (remembers != 0) & (x < plan.width):  # a tile's spare pixels may have no stratum
                column, row = chosen_pixel(plan, exposure, stratum_of(x), stratum_of(y))
                flags |= ti.select((column == x) & (row == y), state.CHOSEN, 0)
            layer = ti.i32(ti.u32(ti.min(y, plan.height - 1)) // ti.u32(rows))
            y -= layer * rows
            shift = camera.layer_shift(plan.views, layer)
            origin, direction, cone = camera.camera_ray(plan.views, camera.NOW, x + shift[0], y + shift[1])
            begin(wave, exposure, layer, slot, x, y, origin, direction, cone, flags)


def stratum_of(coordinate: ti.i32) -> ti.i32:
    return ti.cast(ti.cast(coordinate, ti.u32) // STRATUM, ti.i32)


@func
def chosen_pixel(plan: Plan, exposure: Exposure, column: ti.i32, row: ti.i32) -> tuple[ti.i32, ti.i32]:
    """A traced pixel of a stratum, at random. At the image's edge it may lie outside."""
    bits = sampler.hashed(sampler.hashed(exposure.index) + ti.u32(row << 16 | column))
    across, down = ti.i32((bits & 0xFFFF) * STRATUM >> 16), ti.i32((bits >> 16) * STRATUM >> 16)
    x, y = ti.min(STRATUM * column + across, plan.width - 1), ti.min(STRATUM * row + down, plan.height - 1)
    if (exposure.color != EVERY_PIXEL) & ((x ^ y) & 1 != exposure.color):
        x += ti.select(x > STRATUM * column, -1, 1)
    return x, y


@func
def begin(
    wave: Wave,
    exposure: Exposure,
    layer: ti.i32,
    slot: ti.i32,
    x: ti.i32,
    y: ti.i32,
    origin: vec3,
    direction: vec3,
    cone: vec2,
    flags: ti.i32,
) -> None:
    at = state.address_of(slot)
    key = sampler.pixel_key(x, y, exposure.color != EVERY_PIXEL)
    options = exposure.options | ti.u32(ti.select(flags & state.RESTS, state.APART, 0))
    state.store_ray(wave.paths, at, origin, direction, options)
    path = state.Path(vec3(1.0), 0.0, key, layer, 0, 0, 0, flags | state.GUIDING, cone * exposure.footprint)
    state.store_path(wave.paths, at, path)
