"""A path's random numbers. Each surface on it has four dimensions."""

from denoise.compiler import Static, ti
from denoise.packing import vec3
from tracer import sampler
from tracer.paths.plan import Plan


def dimension_of(path: Static) -> ti.i32:
    """The first of those for the surface that `path` has reached."""
    return 4 * (path.bounces + path.specular_bounces)


def uniform(plan: Plan, path: Static, dimension: ti.i32) -> ti.f32:
    return sampler.uniform(path.key, path.index, plan.seed, dimension)


def triple(plan: Plan, path: Static, dimension: ti.i32, spread: ti.i32) -> vec3:
    return sampler.triple(path.key, path.index, plan.seed, dimension, spread)
