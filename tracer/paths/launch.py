"""The first stage: a camera ray for every pixel of a wave."""

from denoise.compiler import kernel, ti
from denoise.device import Records, Words
from denoise.packing import vec3
from tracer import sampler
from tracer.paths import camera, state
from tracer.paths import queues as lists

FIRST_STAGE = 1
EVERY_PIXEL = -1
"""In place of the checkerboard's colour."""


@kernel
def launch(
    views: Records,
    first: ti.i32,
    count: ti.i32,
    width: ti.i32,
    color: ti.i32,
    index: ti.u32,
    footprint: ti.f32,
    options: ti.u32,
    queues: Words,
    paths: Records,
) -> None:
    """`count` slots from `first`. `footprint` is the width, in pixels, over which textures are filtered."""
    for slot in range(ti.max(count, lists.STAGES)):
        halved = ti.select(color == EVERY_PIXEL, 0, 1)
        if slot < lists.STAGES:
            lists.reset(
                queues,
                slot,
                ti.select(slot == lists.START, count >> halved, ti.select(slot == FIRST_STAGE, count, 0)),
            )
        if slot < count:
            at = state.address_of(slot)
            x, y = camera.pixel_of(first + slot, width)
            origin, direction, cone = camera.camera_ray(views, camera.NOW, x, y)
            path = state.Path(
                vec3(1.0), 0.0, sampler.pixel_key(x, y, halved), index, 0, 0, 0, cone * footprint
            )
            state.store_ray(paths, at, origin, direction, options)
            state.store_path(paths, at + state.GUIDE, path)
            lists.put(queues, FIRST_STAGE, slot, at)
            if (color == EVERY_PIXEL) | (slot >> 5 & 1 == color):
                lists.put(queues, lists.START, ti.select(halved, slot >> 6 << 5 | slot & 31, slot), at)
