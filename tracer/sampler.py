"""Random numbers as a pure function of seed, pixel, sample index and dimension.

At the first surface they are well spread in space and in time. Neighbouring pixels take consecutive
points of a scrambled Sobol' sequence along the Z curve (Ahmed and Wonka 2020), which makes the noise
blue. Each pixel then moves its point by a Kronecker sequence, so any run of consecutive frames is
evenly spread too, which is what an exponential history needs. Deeper surfaces get independent numbers.
"""

from denoise.compiler import func, ti
from denoise.packing import vec3

# The R2 sequence (Roberts 2018) for the pair, and the golden ratio for the choice, as 32-bit fractions.
_STEPS = (0xC13FA9A9, 0x91E10DA5, 0x9E3779B9)


def jitter(index: int, seed: int) -> tuple[float, float]:
    """Where frame `index` crosses each pixel, from its centre. Bases 3 and 5 ignore the checkerboard."""
    right, down = (seed * step % 2**32 / 2**32 for step in _STEPS[:2])
    x = (_radical_inverse(index, 3) + right + 0.5) % 1 - 0.5
    y = (_radical_inverse(index, 5) + down + 0.5) % 1 - 0.5
    return x, y


def _radical_inverse(index: int, base: int) -> float:
    result, scale = 0.0, 1.0
    while index:
        index, digit = divmod(index, base)
        scale /= base
        result += digit * scale
    return result


@func
def hashed(value: ti.u32) -> ti.u32:
    """A 32-bit mixer with low bias (Wellons 2018)."""
    bits = (value ^ value >> 16) * ti.u32(0x7FEB352D)
    bits = (bits ^ bits >> 15) * ti.u32(0x846CA68B)
    return bits ^ bits >> 16


def fraction(bits: ti.u32) -> ti.f32:
    """In [0, 1)."""
    return ti.cast(bits >> 8, ti.f32) * 2.0**-24


@func
def pixel_key(x: ti.i32, y: ti.i32, checkerboard: ti.i32) -> ti.u32:
    """The pixel's place on the Z curve, bits reversed. On a checkerboard, its place among those traced."""
    return (_spaced(ti.u32(x)) | _spaced(ti.u32(y)) >> 1) << ti.u32(checkerboard)


@func
def _spaced(bits: ti.u32) -> ti.u32:
    """Bit k of 16 goes to bit 31 - 2k."""
    x = (bits << 16 | bits >> 8) & 0x00FF00FF
    x = (x << 8 | x >> 4) & 0x0F0F0F0F
    x = (x << 4 | x >> 2) & 0x33333333
    return ((x << 2 | x >> 1) & 0x55555555) << 1


@func
def uniform(key: ti.u32, index: ti.u32, seed: ti.u32, dimension: ti.i32) -> ti.f32:
    """One independent number."""
    return fraction(hashed(hashed(key + hashed(seed)) + hashed(index * 1024 + ti.u32(dimension))))


@func
def triple(key: ti.u32, index: ti.u32, seed: ti.u32, dimension: ti.i32, spread: ti.i32) -> vec3:
    """A pair that is stratified together, and a third number for choices.

    Only triples whose terms are added, not multiplied, may both be `spread`: they move in step.
    """
    salt = hashed(hashed(seed) + ti.u32(dimension) * ti.u32(0x9E3779B9))
    x, y, z = ti.u32(0), ti.u32(0), ti.u32(0)
    if spread:
        x, z = _scrambled(key, salt), _scrambled(key, salt * ti.u32(0x2C1B3C6D) + 1)
        y = x ^ x << 16  # Pascal's matrix, which makes the second dimension of Sobol' from the first
        y ^= (y & 0x00FF00FF) << 8
        y ^= (y & 0x0F0F0F0F) << 4
        y ^= (y & 0x33333333) << 2
        y ^= (y & 0x55555555) << 1
        x += index * ti.u32(_STEPS[0]) + salt * ti.u32(0x297A2D39)
        y += index * ti.u32(_STEPS[1]) + hashed(salt)
        z += index * ti.u32(_STEPS[2])
    else:
        base = hashed(key ^ salt) + index * ti.u32(0x9E3779B9)
        x = hashed(base)
        y = hashed(x + key)
        z = hashed(y + index)
    return vec3(fraction(x), fraction(y), fraction(z))


@func
def _scrambled(bits: ti.u32, salt: ti.u32) -> ti.u32:
    """Flips each bit by a hash of those below it (Laine and Karras 2011; constants by Vegdahl 2021)."""
    x = bits ^ bits * ti.u32(0x3D20ADEA)
    x = (x + salt) * (salt >> 16 | 1)
    x ^= x * ti.u32(0x05526C56)
    return x ^ x * ti.u32(0x53A22864)
