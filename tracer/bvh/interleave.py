"""Traces the rays of a stage on a CPU, many at a time on each core.

One ray alone is a chain of cache misses and of branches that cannot be foreseen, so a core mostly waits.
Here rays take turns, a step each, in short loops with few branches: the core works on several at once.
Each ray has a lane of `memory`, and is known by `top`, the place above its stack there. It waits in one
queue if its next link is a node, and in another if not.
"""

from denoise.compiler import Static, evaluated, func, inline, local_words, ti, vector_kernel
from denoise.packing import as_float
from tracer.bvh import steps
from tracer.bvh.nodes import END, INSTANCE, STACK
from tracer.bvh.steps import DONE, LEAVE_INSTANCE, Hierarchy, Ray
from tracer.geometry import records
from tracer.paths import state
from tracer.paths import wave as lists
from tracer.paths.wave import Wave
from tracer.shading.materials import Assets
from tracer.shading.surface import Hit
from tracer.vectors import signed

_LANES = 32
_BATCH = 10  # rays that gather in the second queue before it is served
_LANE = 128  # words: a stack, and then the fields below
# Vectors of eight: for each child of a node x, y, z and the ray's own interval. Leaving is negated.
_INVERSE, _SIZE, _ENTERS, _LEAVES, _VERDICT = range(STACK, STACK + 40, 8)
_ORIGIN, _DIRECTION, _WEIGHTS = range(STACK + 40, STACK + 49, 3)
_LINK, _OPTIONS, _ENTRY, _INSTANCE, _ACTIVE, _TRIANGLE, _OWNER = range(STACK + 48, STACK + 55)
_CHOICES = STACK + 55  # three links: from the stack, to the left and to the right
_NODES, _OTHERS, _WORDS = range(_LANES * _LANE, _LANES * (_LANE + 6), 2 * _LANES)


@vector_kernel
def interleave(bvh: Hierarchy, assets: Assets, stage: ti.i32, wave: Wave) -> None:
    lists.configure_loop()
    for shard in range(lists.SHARDS):
        thread = lists.thread_of(shard)
        count = lists.rays_for(wave, stage, thread)
        if count:
            memory = local_words(_WORDS)
            for k in range(_WORDS):
                memory[k] = 0
            taken, nodes, others = 0, 0, 0
            for lane in range(ti.min(count, _LANES)):
                memory[lane * _LANE + _ENTRY] = -1
                _enqueue(memory, DONE, lane * _LANE, nodes, others)
            while nodes + others:
                waiting, others = others, 0
                _prefetch_triangles(bvh, wave, thread, memory, waiting)
                for k in range(waiting):
                    top = _waiting(memory, _OTHERS, k)
                    link = memory[_lane_of(top) + _LINK]
                    if link >= -INSTANCE:
                        link, top = _test_triangle(bvh, assets, wave, memory, link, top)
                    elif link == DONE:
                        _deliver(wave, stage, thread, memory, _lane_of(top))
                        if taken == count:
                            continue
                        if taken & _LANES - 1 == 0:
                            _prefetch_rays(wave, stage, thread, taken, count)
                        link = bvh.root
                        top = _begin(wave, stage, thread, taken, memory, _lane_of(top))
                        taken += 1
                    elif ti.static(bvh.instanced):
                        link, top = _cross_over(assets, wave, memory, link, top)
                    _enqueue(memory, link, top, nodes, others)
                while (nodes > 0) & (others < _BATCH):
                    waiting, nodes = nodes, 0
                    for k in range(waiting):
                        _test_boxes(bvh, memory, _waiting(memory, _NODES, k))
                    for k in range(waiting):
                        link, top = _descend(memory, _waiting(memory, _NODES, k))
                        _enqueue(memory, link, top, nodes, others)


def _place(index: ti.i32) -> ti.i32:
    """Lets the compiler know that sums with an index of `memory` cannot wrap."""
    return index & 0xFFFF


def _lane_of(top: ti.i32) -> ti.i32:
    return _place(top) & -_LANE


def _waiting(memory: Static, queue: int, k: ti.i32) -> ti.i32:
    return _place(memory[queue + _place(k)])


@func
def _enqueue(memory: Static, link: ti.i32, top: ti.i32, nodes: Static, others: Static) -> None:
    memory[_lane_of(top) + _LINK] = link
    memory[_NODES + _place(nodes)], memory[_OTHERS + _place(others)] = top, top
    nodes, others = nodes + 1 + (link >> 31), others - (link >> 31)


@func
def _prefetch_triangles(bvh: Hierarchy, wave: Wave, thread: ti.i32, memory: Static, waiting: ti.i32) -> None:
    read = ti.u32(0)
    for k in range(waiting):
        link = memory[_lane_of(_waiting(memory, _OTHERS, k)) + _LINK]
        first, _, last = steps.three_records(bvh, ~link & link << 1 >> 31)  # or the root, if not a triangle
        read += first[0] + last[3]
    lists.discard(wave, thread, read)


@func
def _prefetch_rays(wave: Wave, stage: ti.i32, thread: ti.i32, first: ti.i32, count: ti.i32) -> None:
    read = ti.u32(0)
    for number in range(first, ti.min(first + _LANES, count)):
        entry, _ = lists.ray_entry(wave, stage, thread, number)
        read += wave.paths[entry][0] + wave.paths[entry + state.NEXT][0]
    lists.discard(wave, thread, read)


@inline
def _floats(words: Static, at: ti.i32, count: int) -> Static:
    return evaluated(ti.Vector([as_float(words[at + k]) for k in range(count)]))


@inline
def _shuffled(first: Static, second: Static, order: tuple[int, ...]) -> Static:
    return evaluated(ti.Vector([(first, second)[k >> 3][k & 7] for k in order]))


@inline
def _greater(a: Static, b: Static) -> Static:
    return ti.select(a > b, a, b)


@inline
def _at_most(a: Static, b: Static) -> Static:
    """-1 or 0."""
    return ti.select(a <= b, evaluated(ti.Vector([-1] * 8)), evaluated(ti.Vector([0] * 8)))


@inline
def _store(memory: Static, at: ti.i32, value: ti.f32, copies: int = 1) -> None:
    for copy in range(copies):
        memory[at + 4 * copy] = ti.bit_cast(value, ti.i32)


@func
def _aim(memory: Static, lane: ti.i32, ray: Static, instance: ti.i32) -> None:
    for c in ti.static(range(3)):
        _store(memory, lane + _INVERSE + c, ray.inverse[c], 2)
        _store(memory, lane + _SIZE + c, abs(ray.inverse[c]), 2)
        _store(memory, lane + _ENTERS + c, ray.shift[c], 2)
        _store(memory, lane + _LEAVES + c, -ray.shift[c], 2)
        _store(memory, lane + _ORIGIN + c, ray.origin[c])
        _store(memory, lane + _DIRECTION + c, ray.direction[c])
    memory[lane + _INSTANCE] = instance


@func
def _begin(wave: Wave, stage: ti.i32, thread: ti.i32, number: ti.i32, memory: Static, lane: ti.i32) -> ti.i32:
    entry, shadow = lists.ray_entry(wave, stage, thread, number)
    origin, direction, reach, options = state.load_ray(wave.paths, entry, shadow)
    start, end = steps.interval(reach, options)
    _aim(memory, lane, steps.ray_from(origin, direction, options), 0)
    _store(memory, lane + _ENTERS + 3, start, 2)
    _store(memory, lane + _LEAVES + 3, -end, 2)
    memory[lane + _ENTRY] = entry
    memory[lane + _OPTIONS] = signed(options)
    memory[lane + _TRIANGLE] = -1
    memory[lane + _ACTIVE] = records.ACTIVE
    memory[lane] = DONE
    return lane + 1


@func
def _deliver(wave: Wave, stage: ti.i32, thread: ti.i32, memory: Static, lane: ti.i32) -> None:
    entry, options, active = memory[lane + _ENTRY], memory[lane + _OPTIONS], memory[lane + _ACTIVE]
    if entry >= 0:
        weights = _floats(memory, lane + _WEIGHTS, 2)
        distance = -as_float(memory[lane + _LEAVES + 3])
        hit = Hit(memory[lane + _TRIANGLE], memory[lane + _OWNER], weights, distance)
        steps.deliver(wave, stage, thread, entry, ti.u32(options), hit, ti.u32(active))


@func
def _cross_over(
    assets: Assets, wave: Wave, memory: Static, link: ti.i32, top: ti.i32
) -> tuple[ti.i32, ti.i32]:
    lane = _lane_of(top)
    options = ti.u32(memory[lane + _OPTIONS])
    origin, direction, _, _ = state.load_ray(wave.paths, memory[lane + _ENTRY], options & state.SHADOW)
    instance, root, ray = steps.cross_over(assets, link, origin, direction, options)
    _aim(memory, lane, ray, instance)
    memory[top] = LEAVE_INSTANCE
    return ti.select(instance, root, memory[top - 1]), top + ti.select(instance, 1, -1)


@func
def _test_boxes(bvh: Hierarchy, memory: Static, top: ti.i32) -> None:
    """Both at once. Verdicts 0, 2 and 4: the left is met, it is the nearer, the right is met."""
    lane = _lane_of(top)
    aside = memory[top - 1]
    left, right, halves = steps.three_records(bvh, memory[lane + _LINK])
    centers = _floats(ti.Vector([left[0], left[1], left[2], 0, right[0], right[1], right[2], 0]), 0, 8)
    sizes = _shuffled(halves, halves, (0, 1, 2, 3) * 2) << ti.Vector([0] * 4 + [16] * 4)
    middle = centers * _floats(memory, lane + _INVERSE, 8)
    radius = _floats(sizes, 0, 8) * _floats(memory, lane + _SIZE, 8)
    enters = _floats(memory, lane + _ENTERS, 8) + middle - radius
    leaves = _floats(memory, lane + _LEAVES, 8) - middle - radius
    spans = _greater(
        _shuffled(enters, leaves, (0, 8, 1, 9, 4, 12, 5, 13)),
        _shuffled(enters, leaves, (2, 10, 3, 11, 6, 14, 7, 15)),
    )
    spans = _greater(spans, _shuffled(spans, spans, (2, 3, 0, 1, 6, 7, 4, 5)))
    rivals = _shuffled(spans, spans, (1, 0, 4, 3, 5, 5, 6, 7)) * ti.Vector([-1.0, -1.0, 1.0] + [-1.0] * 5)
    verdict = _at_most(spans, rivals)
    for k in ti.static(range(8)):
        memory[lane + _VERDICT + k] = verdict[k]
    memory[lane + _CHOICES] = aside
    memory[lane + _CHOICES + 1], memory[lane + _CHOICES + 2] = signed(left[3]), signed(right[3])


@func
def _descend(memory: Static, top: ti.i32) -> tuple[ti.i32, ti.i32]:
    """Chooses by indexing, since the compiler would turn a selection into a branch."""
    lane = _lane_of(top)
    in_left, in_right = memory[lane + _VERDICT], memory[lane + _VERDICT + 4]
    swap = in_right & ~(in_left & memory[lane + _VERDICT + 2])
    link = memory[lane + _CHOICES - (in_left | in_right) - swap]
    memory[top] = memory[lane + _CHOICES + 2 + swap]
    return link, top - in_left - in_right - 1


@func
def _test_triangle(
    bvh: Hierarchy, assets: Assets, wave: Wave, memory: Static, link: ti.i32, top: ti.i32
) -> tuple[ti.i32, ti.i32]:
    lane = _lane_of(top)
    aside = memory[top - 1]
    ray = Ray(_floats(memory, lane + _ORIGIN, 3), _floats(memory, lane + _DIRECTION, 3))
    reach = -as_float(memory[lane + _LEAVES + 3]) - as_float(memory[lane + _ENTERS + 3])
    options = ti.u32(memory[lane + _OPTIONS])
    entry = memory[lane + _ENTRY]
    stopped, hit, active, link = steps.meet(bvh, assets, link, ray, reach, options, wave.paths, entry)
    link, top = ti.select(link == END, aside, link), top - ti.i32(link == END)
    if stopped:
        memory[lane + _TRIANGLE], memory[lane + _OWNER] = hit.triangle, memory[lane + _INSTANCE]
        memory[lane + _ACTIVE] = signed(active)
        for k in ti.static(range(2)):
            _store(memory, lane + _WEIGHTS + k, hit.weights[k])
        _store(memory, lane + _LEAVES + 3, -hit.distance, 2)
        link = ti.select(options & state.SHADOW, DONE, link)
    return link, top
