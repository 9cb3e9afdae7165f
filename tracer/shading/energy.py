"""How much light GGX scatters in one event, by angle and roughness. The BSDF gives the rest back.

Table 0 is for opaque surfaces: the energy that is weighted by the reflectance at 0° and at 90°.
The others are for glass of one index each: the energy reflected and transmitted.
"""

from typing import Any

import numpy as np

from denoise import device
from denoise.compiler import Static, func, inline, kernel, ti
from denoise.packing import vec2, vec3
from tracer.shading import microfacet
from tracer.vectors import dot, reflected, root, saturate

Energy: Any = ti.types.ndarray(vec2, 1)

LEAST_IOR = 1.001  # at 1, rough refraction has no half vector
_GREATEST_IOR = 3.0
_IOR_STEP = 0.05
_ROWS = 128
_ANGLES = 32  # evenly spaced in the square root of the cosine; one more entry holds their mean
_SAMPLES = 256


class Tables:
    def __init__(self) -> None:
        self._keys = [(0.0, False)]  # eta, solid
        self._integrate()

    def glass(self, ior: float, solid: bool) -> int:
        """The table for entering glass. For a solid, the next one is for leaving it."""
        eta = float(np.clip(round(ior / _IOR_STEP) * _IOR_STEP, 1 + _IOR_STEP / 2, _GREATEST_IOR))
        if (eta, solid) not in self._keys:
            self._keys += [(eta, True), (1 / eta, True)] if solid else [(eta, False)]
            self._integrate()
        return self._keys.index((eta, solid))

    def _integrate(self) -> None:
        self.values = device.array(vec2, len(self._keys) * _ROWS * (_ANGLES + 1))
        for table, (eta, solid) in enumerate(self._keys):
            _integrate(table, eta, int(solid), self.values)


def row_of(table: ti.i32, roughness: ti.f32) -> ti.i32:
    return (table * _ROWS + ti.cast(roughness * (_ROWS - 1) + 0.5, ti.i32)) * (_ANGLES + 1)


@func
def directional(energy: Static, row: ti.i32, cosine: ti.f32) -> vec2:
    position = root(saturate(cosine)) * (_ANGLES - 1)
    below = ti.min(ti.i32(position), _ANGLES - 2)
    return energy[row + below] + (energy[row + below + 1] - energy[row + below]) * (position - below)


@inline
def hemispherical(energy: Static, row: ti.i32) -> vec2:
    return energy[row + _ANGLES]


@kernel
def _integrate(table: ti.i32, eta: ti.f32, solid: ti.i32, energy: Energy) -> None:
    for row, angle in ti.ndrange(_ROWS, _ANGLES):
        alpha = microfacet.alpha_of(row / (_ROWS - 1))
        normal = vec3(0.0, 0.0, 1.0)
        cos_o = ti.max((angle / (_ANGLES - 1)) ** 2, 1e-4)
        wo = vec3(root(1.0 - cos_o * cos_o), 0.0, cos_o)
        total = vec2(0.0)
        for k in range(_SAMPLES):
            # Denser towards the lobe's tail, where the energy is lost.
            tail = (k + 0.5) / _SAMPLES
            facet = microfacet.visible_facet(normal, wo, alpha, vec2(1.0 - tail * tail, k * 0.618034 % 1.0))
            reach = vec2(reflected(wo, facet)[2])
            share = microfacet.grazing(dot(wo, facet))
            shares = vec2(1.0 - share, share)
            if table:
                share = microfacet.fresnel(dot(wo, facet), eta, 1.0)
                shares = vec2(share, 1.0 - share)
                reach[1] = -microfacet.transmitted(wo, facet, normal, eta, solid)[2]
            for side in ti.static(range(2)):
                terms = microfacet.masking(cos_o, ti.max(reach[side], 0.0), alpha)
                total[side] += shares[side] * ti.max(reach[side], 0.0) * terms[0] / terms[1] * 2.0 * tail
        energy[(table * _ROWS + row) * (_ANGLES + 1) + angle] = total / _SAMPLES
    for row in range(_ROWS):
        start = (table * _ROWS + row) * (_ANGLES + 1)
        total = vec2(0.0)
        for k in range(_SAMPLES):
            cosine = (k + 0.5) / _SAMPLES
            total += directional(energy, start, cosine) * (2.0 * cosine)
        energy[start + _ANGLES] = total / _SAMPLES
