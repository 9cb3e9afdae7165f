"""Arrays of weighted boxes, and the union of any run of them in a few steps.

Every subtree covers a run of its tree's items. With a pyramid of unions over the items, each node can
be fitted on its own, so a refit needs no order, no atomics and no launch for each level of the tree.
"""

from denoise import device
from denoise.compiler import DeviceArray, Static, Struct, func, kernel, ti
from denoise.device import Records
from denoise.packing import as_float, as_word, record_of, vec3, xyz
from tracer.vectors import FAR

_SHIFT = 3  # each box of the pyramid is the union of 8 below it
_SCANNED = 32  # a run this short is read item by item


@ti.dataclass
class Box(Struct):
    low: vec3
    high: vec3
    weight: ti.f32


@func
def empty() -> Box:
    return Box(vec3(FAR), vec3(-FAR), 0.0)


@func
def load(boxes: Static, item: ti.i32) -> Box:
    low, high = boxes[2 * item], boxes[2 * item + 1]
    return Box(xyz(low), xyz(high), as_float(low[3]))


@func
def store(boxes: Static, item: ti.i32, box: Static) -> None:
    """The spare word holds `item`, so that a box can be traced back after sorting."""
    boxes[2 * item] = record_of(box.low, as_word(box.weight))
    boxes[2 * item + 1] = record_of(box.high, ti.u32(item))


@func
def joined(a: Static, b: Static) -> Box:
    return Box(ti.min(a.low, b.low), ti.max(a.high, b.high), a.weight + b.weight)


@func
def union(boxes: Static, count: ti.i32, first: ti.i32, end: ti.i32) -> Box:
    """Of items `first` up to `end`, among the `count` that were summarised."""
    box = empty()
    level = 0
    while first < end:
        if (end - first > _SCANNED) & ((first | end) & ((1 << _SHIFT) - 1) == 0):
            level += count
            count, first, end = count >> _SHIFT, first >> _SHIFT, end >> _SHIFT
        else:
            item = first
            if first & ((1 << _SHIFT) - 1) == 0:
                end -= 1
                item = end
            else:
                first += 1
            box = joined(box, load(boxes, level + item))
    return box


def allocate(count: int) -> DeviceArray:
    """Room for `count` boxes and their pyramid."""
    return device.array(ti.math.uvec4, 2 * (count + count // ((1 << _SHIFT) - 1) + 1))


def summarize(boxes: DeviceArray, count: int) -> None:
    """Builds the pyramid over the first `count` boxes."""
    level = 0
    while count > _SCANNED:
        _summarize_level(level, level + count, count >> _SHIFT, boxes)
        level += count
        count >>= _SHIFT


@kernel
def _summarize_level(below: ti.i32, level: ti.i32, count: ti.i32, boxes: Records) -> None:
    for item in range(count):
        box = empty()
        for k in range(1 << _SHIFT):
            box = joined(box, load(boxes, below + (item << _SHIFT) + k))
        store(boxes, level + item, box)
