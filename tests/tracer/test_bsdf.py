"""The BSDF by itself, on a surface that faces +Y."""

import functools

import numpy as np
import pytest

from denoise.compiler import kernel, ti
from denoise.device import Floats
from denoise.packing import vec3
from scenes.transforms import normalized
from tests.tracer import chi_square
from tracer.shading import bsdf, energy, microfacet
from tracer.shading.surface import ROUGH, Surface

pytestmark = pytest.mark.usefixtures("backend")

DEFAULTS = {
    "metallic": 0, "roughness": 0.5, "specular": 1, "transmission": 0, "coat": 0, "coat_roughness": 0.45,
    "eta": 1.5, "solid": 0, "tilt": 0, "green": 1,
}  # fmt: skip
MATERIALS = {
    "lambert": {"specular": 0},
    "plastic": {},
    "rough plastic": {"roughness": 1},
    "metal": {"metallic": 1, "roughness": 0.4},
    "rough metal": {"metallic": 1, "roughness": 1},
    "half metal": {"metallic": 0.5, "specular": 0.5, "roughness": 0.7},
    "coated": {"coat": 1},
    "thin glass": {"transmission": 1},
    "entering glass": {"transmission": 1, "solid": 1, "roughness": 0.7},
    "leaving glass": {"transmission": 1, "solid": 1, "roughness": 0.7, "eta": 1 / 1.5},
    "weak glass": {"transmission": 1, "solid": 1, "roughness": 0.9, "specular": 0.3},
    "everything": {"metallic": 0.2, "transmission": 0.6, "solid": 1, "roughness": 0.7, "coat": 0.5},
}


@kernel
def _probe(
    given: Floats, tables: energy.Energy, count: ti.i32, sampling: ti.i32, pairs: Floats, results: Floats
) -> None:
    """Each pair is `wo`, and `wi` or three random numbers. Each result is `wi`, the value and the density."""
    for k in range(count):
        surface = Surface()
        surface.kind, surface.geometric, surface.reflectance = ROUGH, vec3(0.0, 1.0, 0.0), vec3(0.04)
        surface.metallic, surface.roughness, surface.specular = given[0], given[1], given[2]
        surface.transmission, surface.coat, surface.coat_roughness = given[3], given[4], given[5]
        surface.eta, surface.solid, surface.table = given[6], ti.i32(given[7]), ti.i32(given[10])
        surface.normal = vec3(ti.sin(given[8]), ti.cos(given[8]), 0.0)
        surface.coat_normal = vec3(0.0, ti.cos(given[8]), ti.sin(given[8]))
        surface.color, surface.coverage = vec3(1.0, given[9], 1.0), 1.0
        surface.wo = vec3(pairs[6 * k], pairs[6 * k + 1], pairs[6 * k + 2])
        wi = vec3(pairs[6 * k + 3], pairs[6 * k + 4], pairs[6 * k + 5])
        lobes = bsdf.prepare(tables, surface)
        if sampling:
            direction, _ = bsdf.sample(surface, lobes, wi)
            wi = direction
        scattering = bsdf.evaluate(tables, surface, lobes, wi)
        for c in ti.static(range(3)):
            results[8 * k + c] = wi[c]
        results[8 * k + 3] = scattering.diffuse[1] + scattering.specular[1]
        results[8 * k + 4] = scattering.density
        results[8 * k + 5] = lobes.albedo[1] + lobes.specular_albedo[1]


@functools.cache
def tables():
    return energy.Tables()


def probe(material, wo, second, sampling=False):
    """Directions, values of green, densities and the albedo of green."""
    values = DEFAULTS | material
    table = tables().glass(1.5, bool(values["solid"])) + (values["eta"] < 1) if values["transmission"] else 0
    pairs = np.hstack(np.broadcast_arrays(wo, second)).astype(np.float32)
    results = np.zeros((len(pairs), 8), np.float32)
    given = np.float32([*values.values(), table])
    _probe(given, tables().values, len(pairs), int(sampling), pairs.ravel(), results.ravel())
    return results[:, :3], *results[:, 3:6].T.astype(np.float64)


def viewed_from(cosine):
    return np.array([0.8, 0, 0.6]) * np.sqrt(1 - cosine**2) + (0, cosine, 0)


def drawn(material, cosine, count):
    return probe(material, viewed_from(cosine), np.random.default_rng(1).random((count, 3)), sampling=True)


@pytest.mark.parametrize(("cosine", "tilt"), [(0.95, 0), (0.35, 0), (0.6, 0.3)])
@pytest.mark.parametrize("name", MATERIALS)
def test_samples_follow_the_density(name, cosine, tilt):
    material = MATERIALS[name] | {"tilt": tilt, "green": 0.3}
    grid, areas = chi_square.sphere_grid(16)
    densities = probe(material, viewed_from(cosine), grid)[2]
    chi_square.assert_directions(drawn(material, cosine, 100_000)[0], grid, densities * areas)


def test_the_harness_tells_two_roughnesses_apart():
    grid, areas = chi_square.sphere_grid(16)
    densities = probe({"metallic": 1, "roughness": 0.52}, viewed_from(0.7), grid)[2]
    with pytest.raises(AssertionError):
        chi_square.assert_directions(drawn({"metallic": 1}, 0.7, 100_000)[0], grid, densities * areas)


@pytest.mark.parametrize("name", MATERIALS)
def test_a_white_surface_neither_gains_nor_loses_energy(name):
    found = {}
    for roughness in (0.06, 0.3, 0.6, 1):
        for cosine in (1, 0.5, 0.15):
            material = DEFAULTS | MATERIALS[name] | {"roughness": roughness}
            wi, values, densities, albedo = drawn(material, cosine, 30_000)
            denser = np.where((wi[:, 1] < 0) & bool(material["solid"]), material["eta"] ** 2, 1)
            weights = values * np.abs(wi[:, 1]) * denser / np.where(densities > 0, densities, np.inf)
            found[roughness, cosine] = round(float(weights.mean()), 3)
            assert weights.mean() == pytest.approx(albedo[0], abs=0.15)  # only a guide
    # A lobe that is not diffuse gets the less of what the coat lets through in its two directions.
    least = 0.96 if material["coat"] else 0.98
    assert all(least < energy < 1.02 for energy in found.values()), found


@pytest.mark.parametrize("name", MATERIALS)
def test_reflection_is_reciprocal(name):
    first, second = normalized(np.random.default_rng(2).uniform((-1, 0.02, -1), 1, (2, 2000, 3)))
    material = MATERIALS[name] | {"green": 0.4}
    forward, backward = probe(material, first, second)[1], probe(material, second, first)[1]
    assert forward.min() > 0
    np.testing.assert_allclose(forward, backward, rtol=1e-3)


def test_white_metal_of_low_roughness_is_the_ggx_of_the_specification():
    wo, alpha = viewed_from(0.7), 0.2**2
    wi = normalized(wo * (-1, 1, -1) + np.random.default_rng(3).normal(0, 0.05, (500, 3)))
    facet = normalized(wo + wi)
    distribution = alpha**2 / (np.pi * (facet[:, 1] ** 2 * (alpha**2 - 1) + 1) ** 2)
    along_o, along_i = (np.sqrt(alpha**2 + (1 - alpha**2) * cosine**2) for cosine in (wo[1], wi[:, 1]))
    expected = distribution * 0.5 / (wi[:, 1] * along_o + wo[1] * along_i)
    np.testing.assert_allclose(probe({"metallic": 1, "roughness": 0.2}, wo, wi)[1], expected, rtol=5e-3)


@pytest.mark.parametrize("name", MATERIALS)
def test_extremes_stay_finite(name):
    corners = np.array(np.meshgrid(*[[0, 1e-7, 0.5, 1 - 2**-24]] * 3)).reshape(3, -1).T
    for roughness in (0, 1):
        for cosine in (1, 1e-3, 1e-7, 0):
            material = MATERIALS[name] | {"roughness": roughness, "coat_roughness": roughness}
            wi, values, densities, albedo = probe(material, viewed_from(cosine), corners, sampling=True)
            assert np.isfinite(wi).all()
            for result in (values[wi.any(axis=1)], densities[wi.any(axis=1)], albedo):
                assert np.isfinite(result).all() and (result >= 0).all()


@kernel
def _fresnel(eta: ti.f32, count: ti.i32, values: Floats) -> None:
    for k in range(count):
        values[k] = microfacet.fresnel(values[k], eta, 1.0)


@pytest.mark.parametrize("eta", [1.5, 1 / 1.5, 2.4])
def test_reflectance_follows_fresnels_equations(eta):
    incident = np.linspace(0.01, 1.56, 100)
    bent = np.arcsin(np.minimum(np.sin(incident) / eta, 1))
    expected = sum((f(incident - bent) / f(incident + bent)) ** 2 for f in (np.sin, np.tan)) / 2
    values = np.cos(incident).astype(np.float32)
    _fresnel(eta, len(values), values)
    np.testing.assert_allclose(values, expected, rtol=1e-3)
