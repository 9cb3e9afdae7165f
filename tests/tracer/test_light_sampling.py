"""Choosing lights: each sampler against the density that multiple importance sampling is told."""

import numpy as np
import pytest

from denoise import device
from denoise.compiler import kernel, ti
from denoise.device import Floats, Records
from denoise.packing import vec3
from scenes import Environment, Light, Scene, load_environment, shapes, sky, transforms
from scenes.environment import directions
from tests.tracer import chi_square
from tests.tracer.props import FACING_UP, corner, glowing, uniform
from tracer.lights import sampling, tree
from tracer.lights.lighting import Lights
from tracer.shading.materials import Assets
from tracer.stage import Stage

pytestmark = pytest.mark.usefixtures("backend")

OTHERS, SUN, MISSED = range(3)
NORMALS = {"up": (0, 1, 0), "tilted": (0.6, 0, -0.8), "both sides": (0, 0, 0)}
POSITION = (0.1, 0.2, 0.3)


@kernel
def _probe(
    assets: Assets, lights: Lights, task: ti.i32, count: ti.i32, point: Floats, given: Floats, results: Floats
) -> None:
    for k in range(count):
        position, normal = vec3(point[0], point[1], point[2]), vec3(point[3], point[4], point[5])
        vector, found = vec3(given[3 * k], given[3 * k + 1], given[3 * k + 2]), sampling.LightSample()
        if task == MISSED:
            found.light = sampling.sky_light(lights, vector, point[6], position, normal)
        else:
            found = sampling.sample(lights, assets, position, normal, task == SUN, vector)
        for c in ti.static(range(3)):
            results[8 * k + c], results[8 * k + 3 + c] = found.direction[c], found.light[c]
        results[8 * k + 6], results[8 * k + 7] = found.density, found.distance


def on_device(values):
    array = device.array(ti.f32, np.size(values))
    array.from_numpy(np.float32(values).ravel())
    return array


def probe(stage, task, normal, given, rival=0.0):
    """Directions, light, densities and distances, for random numbers or for the directions of missed rays."""
    point, results = on_device([*POSITION, *normal, rival]), device.array(ti.f32, 8 * len(given))
    _probe(stage.assets, stage.lighting.bundle(True), task, len(given), point, on_device(given), results)
    results = results.to_numpy().reshape(-1, 8).astype(np.float64)
    return results[:, :3], results[:, 3:6], results[:, 6], results[:, 7]


def randoms(count=200_000):
    return np.random.default_rng(0).random((count, 3), np.float32)


def sky_density(stage, normal, toward):
    """Solved from the power heuristic's weights for two densities of the BSDF."""
    low, high = 0.02, 90.0
    weak, strong = (probe(stage, MISSED, normal, toward, rival)[1].sum(axis=1) for rival in (low, high))
    return np.sqrt(np.maximum(strong - weak, 0) / np.maximum(weak / low**2 - strong / high**2, 1e-30))


def sunny():
    view = directions(256, 128)
    disc = view @ transforms.normalized(np.array([0.3, 0.5, -0.4])) > np.cos(0.06)
    return Environment(sky().radiance + 2000 * disc[..., None], strength=2, rotation=45)


def assert_sky_sampling(environment, normal, suns, fineness=16):
    scene = corner()
    scene.environment = environment
    stage, (grid, areas) = Stage(scene), chi_square.sphere_grid(fineness)
    chances = sky_density(stage, normal, grid) * areas
    assert chances.sum() == pytest.approx(1 + suns, abs=0.003)
    samples = [probe(stage, task, normal, randoms()) for task in (OTHERS, SUN)[: 1 + suns]]
    toward, _, densities, _ = map(np.concatenate, zip(*samples, strict=True))
    chi_square.assert_directions(toward, grid, chances / (1 + suns))
    agrees = np.isclose(densities, sky_density(stage, normal, toward), rtol=0.01)
    assert agrees.mean() > 0.998  # the rest round into the next texel


@pytest.mark.parametrize("normal", NORMALS)
@pytest.mark.parametrize(("make", "suns"), [(uniform, 0), (sky, 0), (sunny, 1)])
def test_the_environment_is_sampled_with_its_density(make, suns, normal):
    assert_sky_sampling(make(), NORMALS[normal], suns)


@pytest.mark.parametrize("name", ["noon_grass_1k.hdr", "venice_sunset_1k.hdr"])
def test_samples_of_a_photographed_sky_add_up_to_its_power(name, assets):
    scene = Scene()
    scene.environment = load_environment(assets / "env" / name)
    radiance, stage = scene.environment.radiance, Stage(scene)
    view = directions(*radiance.shape[1::-1])
    areas = np.hypot(view[..., :1], view[..., 2:]) * 2 * np.pi**2 / radiance[..., 0].size
    found = sum(probe(stage, task, (0, 0, 0), randoms())[1].mean(axis=0) for task in (OTHERS, SUN))
    np.testing.assert_allclose(found, (radiance * areas).sum(axis=(0, 1)), rtol=0.01)


@pytest.mark.parametrize("normal", NORMALS)
def test_emissive_triangles_are_sampled_evenly_and_with_their_density(normal):
    """The triangles enclose the point, so every direction meets exactly one."""
    scene = Scene()
    for number, face in enumerate(transforms.look_at(np.vstack([np.eye(3), -np.eye(3)]), (0, 0, 0))):
        scene.add(shapes.quad((2, 2), glowing((1 + number, 1, 1), double_sided=True)), matrix=face)
    corners = np.concatenate(
        [scene.pose().positions(n, n.meshes[0])[n.meshes[0].triangles] for n in scene.nodes]
    )
    toward, light, densities, distances = probe(Stage(scene), OTHERS, NORMALS[normal], randoms())
    lit = light.any(axis=1)
    shares = np.einsum("tvc,nc->ntv", np.linalg.inv((corners - POSITION).swapaxes(1, 2)), toward[lit])
    triangle = shares.min(axis=2).argmax(axis=1)
    shares = shares[np.arange(len(triangle)), triangle]
    reach = 1 / shares.sum(axis=1)
    assert (distances[lit] < reach).all() and (distances[lit] > 0.998 * reach).all()
    np.testing.assert_allclose(light[lit, 1] * densities[lit], 1, rtol=1e-4)

    spanned = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[triangle]
    claimed = densities[lit] * np.abs((spanned * toward[lit]).sum(axis=1)) / 2 / reach**2
    chances = np.bincount(triangle, claimed, 12) / np.maximum(np.bincount(triangle, minlength=12), 1)
    assert np.isclose(claimed, chances[triangle], rtol=1e-3).mean() > 0.9999
    # Two coordinates that are uniform and independent on a triangle.
    weights = (shares * reach[:, None]).clip(1e-9, 1 - 1e-9)
    square = np.stack([(1 - weights[:, 0]) ** 2, weights[:, 1] / weights[:, 1:].sum(axis=1)])
    cells = np.full(len(lit), -1)
    cells[lit] = 16 * triangle + (4, 1) @ np.minimum(4 * square, 3).astype(int)
    chi_square.assert_counts(cells, np.repeat(chances / 16, 16))


@kernel
def _descend(nodes: Records, count: ti.i32, aimed: ti.i32, point: Floats, values: Floats) -> None:
    for k in range(count):
        position, normal = vec3(point[0], point[1], point[2]), vec3(point[3], point[4], point[5])
        place, chance = tree.descend(nodes, position, normal, values[2 * k], ti.select(aimed, k, -1))
        values[2 * k], values[2 * k + 1] = ti.f32(place), chance


def lamps_and_panels(count):
    scene, random = Scene(), np.random.default_rng(4)
    for number in range(count):
        place = {"translation": random.uniform(-3, 3, 3), "rotation": random.normal(size=4)}
        power = random.uniform(0.2, 5)
        if number % 3:
            kind = ("point", "spot")[number % 2]
            scene.add(light=Light(kind, intensity=power, inner_angle=1.4, outer_angle=1.5), **place)
        else:
            scene.add(shapes.quad((0.5, 0.5), glowing((8 * power,) * 3, number % 2 == 0)), **place)
    return scene


@pytest.mark.parametrize("normal", NORMALS)
def test_the_tree_chooses_each_light_with_the_chance_that_it_reports(normal):
    nodes = Stage(lamps_and_panels(150)).lighting.bundle(True).tree
    point = np.float32([*POSITION, *NORMALS[normal]])
    aimed, drawn = np.zeros((200, 2), np.float32), randoms()[:, :2].copy()
    _descend(nodes, len(aimed), 1, point, aimed.ravel())
    _descend(nodes, len(drawn), 0, point, drawn.ravel())
    places = np.where(drawn[:, 1] > 0, drawn[:, 0], -1).astype(int)
    np.testing.assert_allclose(drawn[places >= 0, 1], aimed[places[places >= 0], 1], rtol=1e-5)
    chi_square.assert_counts(places, aimed[:, 1].astype(np.float64))


@pytest.mark.parametrize("count", [2, 3, 40, 1000])
def test_the_tree_leaves_out_no_light_that_reaches_a_point(count):
    scene, normal, expected = lamps_and_panels(count), np.array(NORMALS["tilted"]), 0
    scene.add(light=Light(), translation=(1, 0, -1))
    scene.add(shapes.quad((1, 1), glowing()), translation=(0, -1, 0), rotation=FACING_UP)
    steps = np.pad((np.indices((40, 40)).reshape(2, -1).T + 0.5) / 40 - 0.5, ((0, 0), (0, 1)))
    for node, matrix in zip(scene.nodes, scene.pose().world_from_node, strict=True):
        size = np.ptp(node.meshes[0].positions, axis=0) if node.meshes else np.zeros(3)
        offsets = transforms.transform_points(matrix, steps * size) - POSITION
        toward = transforms.normalized(offsets)
        cosines = toward @ matrix[:3, 2]
        if node.meshes:
            material = node.meshes[0].material
            cosines = np.abs(cosines) if material.double_sided else np.maximum(-cosines, 0)
            intensity = material.emission[0] * size[0] * size[1] * cosines
        else:
            fade = np.interp(cosines, np.cos([1.5, 1.4]), [0, 1]) ** 2 if node.light.kind == "spot" else 1
            intensity = node.light.intensity * fade
        expected += np.mean(intensity * np.maximum(toward @ normal, 0) / np.square(offsets).sum(axis=1))
    toward, light, _, _ = probe(Stage(scene), OTHERS, normal, randoms(600_000))
    found = light[:, 0] * np.maximum(toward @ normal, 0)
    error = found.std() / np.sqrt(len(found))
    assert error < 0.01 * expected and abs(found.mean() - expected) < 4 * error + 1e-3 * expected
