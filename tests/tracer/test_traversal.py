"""The hierarchy against brute force, ray by ray, and geometry that is hard on it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import generated
from scenes import Animation, Camera, Light, Mesh, Scene, Track, shapes, transforms
from tests.tracer import estimates
from tests.tracer.props import (
    FACING_UP,
    add_panel,
    corner,
    facing,
    glowing,
    lambert,
    picture,
    points,
    rays,
    texture,
    tracing,
    uniform,
)

pytestmark = pytest.mark.usefixtures("backend")

EDGE = 1e-3  # in barycentrics: a ray this near an edge may go either way
DEPTH = 3e-4  # metres: single precision, for a ray that grazes a sliver 3 m away
LAMP = np.array([0.3, 3.0, 2.5])


def world_triangles(scene, time):
    pose = scene.pose(time)
    parts = [(n.index, pose.positions(n, mesh)[mesh.triangles]) for n in scene.nodes for mesh in n.meshes]
    owners = np.concatenate([np.full(len(corners), index) for index, corners in parts])
    return np.concatenate([corners for _, corners in parts]), owners


def nearest(corners, origin, directions, start=0.0):
    """From one origin, in double precision: distances and triangles, for triangles grown and shrunk."""
    a, b, c = np.moveaxis(corners - origin, 1, 0)
    volumes = [directions @ np.cross(*edge).T for edge in ((b, c), (c, a), (a, b))]
    with np.errstate(all="ignore"):
        inverse = 1 / sum(volumes)
        distance = (a * np.cross(b, c)).sum(axis=1) * inverse
        inset = np.minimum.reduce([volume * inverse for volume in volumes])
    found = [np.where((inset > margin) & (distance > start), distance, np.inf) for margin in (-EDGE, EDGE)]
    return [(distances.min(axis=1), distances.argmin(axis=1)) for distances in found]


def assert_as_brute_force(renderer, time=0.0, camera=None):
    """Camera rays by depth and object, and shadow rays by whether the lamp lights what they hit."""
    frame = renderer.trace(time, camera)
    corners, owners = world_triangles(renderer.scene, time)
    origins, directions = (values.reshape(-1, 3) for values in rays(frame))
    (least, first), (most, second) = nearest(corners, origins[0], directions)
    depth, identity = frame.depth.to_numpy().ravel(), frame.object_id.to_numpy().ravel()
    depth = np.where(depth > 0, depth, np.inf)
    assert (depth >= least - DEPTH).all() and (depth <= most + DEPTH).all()
    sure = np.isfinite(most) & (least == most) & (first == second)
    assert sure.sum() > 50
    assert (identity[sure] == owners[first[sure]]).all() and (identity[np.isinf(least)] == -1).all()

    from_lamp = (origins + directions * np.where(sure, most, 0)[:, None] - LAMP)[sure]
    (least, _), (most, _) = nearest(corners, LAMP, from_lamp)
    a, b, c = np.moveaxis(corners[first[sure]], 1, 0)
    cosines = [
        (transforms.normalized(np.cross(b - a, c - a)) * transforms.normalized(vector)).sum(axis=1)
        for vector in (from_lamp, directions[sure])
    ]
    cosine, lit = cosines[0] * np.sign(cosines[1]), frame.direct_diffuse.to_numpy()[..., 0].ravel()[sure] > 0
    shaded = (frame.normal.to_numpy().reshape(-1, 3)[sure] * from_lamp).sum(axis=1) < -0.02
    clear, hidden = (least > 1 - 1e-9) & (cosine > 0.02) & shaded, (most < 0.999) | (cosine < -0.02)
    assert clear.any() and hidden.any()
    # A shadow ray's direction is rounded to 16 bits an axis, which thin triangles can notice.
    assert (~lit[clear]).sum() + lit[hidden].sum() <= 1


def soup(count, size, seed=0, stretch=1):
    random = np.random.default_rng(seed)
    spread = random.normal(0, size, (count, 3, 3))
    spread[:, 0] *= stretch
    positions = random.uniform(-1, 1, (count, 1, 3)) + spread
    return Mesh(positions.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), lambert())


def lit(scene, size=(40, 30)):
    scene.add(light=Light(), translation=LAMP)
    return tracing(scene, size, bounces=1)


@pytest.mark.parametrize(
    "meshes",
    [
        [soup(5, 1.0)],
        [soup(33, 0.4)],
        [soup(1500, 0.07), soup(10, 0.5, 1)],
        [soup(600, 0.03, stretch=30)],
    ],
    ids=["5", "33", "small and large", "slivers"],
)
def test_still_triangles(meshes):
    renderer = lit(facing(*meshes))
    assert_as_brute_force(renderer)
    assert_as_brute_force(renderer, camera=Camera.look_at((0.1, 0.2, 0.3), (1, 0, -1), fov_y=2))


def test_rays_along_an_axis_meet_boxes_on_a_grid():
    scene, cube = facing(), replace(shapes.box((0.25, 0.25, 0.25), lambert()), normals=None)
    for place in np.indices((4, 4, 3)).reshape(3, -1).T:
        scene.add(cube, translation=place / 2 - (1, 0.5, 1))
    assert_as_brute_force(lit(scene, (41, 31)))


def test_instances_that_mingle_turn_stretch_and_mirror():
    scene, random, tracks = facing(soup(20, 0.3)), np.random.default_rng(1), []
    kinds = soup(9, 0.6, 2), soup(1, 1, 3), soup(20, 0.4, 4)
    for number in range(90):
        node = scene.add(kinds[number % 3], scale=random.uniform(0.05, 0.3, 3) * random.choice([-1, 1], 3))
        tracks.append(Track(node, "translation", [0, 1], random.uniform(-1.2, 1.2, (2, 3))))
        tracks.append(Track(node, "rotation", [0, 1], random.normal(size=(2, 4))))
    scene.animations.append(Animation("mingle", tracks))
    renderer = lit(scene)
    for time in (0, 0.03, 0.6, 1, 0.2):
        assert_as_brute_force(renderer, time)


def test_skinned_and_morphed_meshes_beside_instances():
    scene, random = facing(soup(20, 0.3)), np.random.default_rng(2)
    generated.add_skinned(scene, 300)
    cloud = soup(200, 0.1, 5)
    cloud = replace(cloud, morph_positions=np.repeat(random.normal(0, 0.5, (2, 200, 3)), 3, axis=1))
    morphing, rigid = scene.add(cloud, scale=(0.8, -0.7, 1)), scene.add(soup(10, 0.3, 6))
    renderer = lit(scene)
    for time in (0, 0.4, 1.3):
        morphing.morph_weights, rigid.translation = (time, 1 - time), (time / 2, 0, 0)
        assert_as_brute_force(renderer, time)


def test_still_copies_past_the_budget_become_instances(monkeypatch):
    monkeypatch.setattr("tracer.geometry.layout._MERGED_COPIES", 100)
    scene, random = facing(), np.random.default_rng(3)
    matrices = transforms.compose(
        random.uniform(-1, 1, (40, 3)),
        transforms.normalized(random.normal(size=(40, 4))),
        np.full((40, 3), 0.3),
    )
    scene.add_instances([soup(10, 0.4), soup(5, 0.4, 1)], matrices)
    assert_as_brute_force(lit(scene))


@pytest.mark.parametrize("moving", [False, True])
@pytest.mark.parametrize("center", [(0, 0, 0), (1000, -300, 500)])
def test_no_ray_leaks_out_of_a_closed_mesh(center, moving, effort):
    scene = Scene()
    shell = scene.add(shapes.sphere(2, lambert((1, 1, 1)), 64, 32), translation=center, rotation=(1, 2, 3, 4))
    scene.add(camera=Camera(fov_y=2), translation=center)
    scene.add(light=Light("directional"))
    scene.environment = uniform()
    if moving:
        scene.animations.append(Animation("hold", [Track(shell, "translation", [0], [center])]))
    assert not picture(scene, (128, 128), spp=round(4 * effort), roulette=False).any()


def placed_room(scale, offset, moving=False):
    """With a cut-out card 2 mm before the back wall, at scale 1."""
    scene = Scene()
    root = scene.add(translation=offset, scale=scale)
    add_panel(corner(None, scene, root), root)
    scene.add(light=Light(intensity=4 * scale**2), parent=root, translation=(1, 1.5, 1))
    holes = texture([[(255, 255, 0, 255), (0, 0, 0, 0)], [(0, 0, 0, 0), (255, 255, 0, 255)]], nearest=True)
    card = shapes.quad((2, 1.2), lambert(base_color_texture=holes, alpha_mode="mask"))
    scene.add(card, parent=root, translation=(0, 1.3, -1.998))
    if moving:
        scene.animations.append(Animation("hold", [Track(root, "translation", [0], [offset])]))
    return scene


@pytest.fixture(scope="module")
def room_at_the_origin(effort):
    return estimates.references(placed_room(1, (0, 0, 0)), estimates.side(effort, 49))


@pytest.mark.parametrize(
    ("scale", "offset", "moving"),
    [(1e-3, 0, False), (1e3, 0, False), (1, 1000, False), (1e-3, 0, True), (1e3, 0, True), (1, 1000, True)],
)
def test_a_room_looks_the_same_at_any_scale_and_far_from_the_origin(
    scale, offset, moving, room_at_the_origin, effort
):
    """Case T2."""
    scene = placed_room(scale, np.array([0.6, 0.48, -0.64]) * offset, moving)
    estimates.assert_same(estimates.references(scene, estimates.side(effort, 49)), room_at_the_origin, effort)
    found, expected = (
        tracing(room, (64, 64), bounces=1).trace().object_id.to_numpy()
        for room in (scene, placed_room(1, (0, 0, 0)))
    )
    assert (found != expected).mean() < 0.002


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("offset", [0, 1000])
def test_a_tilted_plane_does_not_shadow_itself(scale, offset):
    scene = Scene()
    root = scene.add(translation=(offset * scale,) * 3, rotation=(1, 2, 3, 4), scale=scale)
    scene.add(shapes.quad((50, 50), lambert((1, 1, 1))), parent=root)
    scene.add(camera=Camera.look_at((0, 0, 3), (0, 0, 0)), parent=root)
    scene.add(
        light=Light("directional", intensity=np.pi),
        parent=root,
        matrix=transforms.look_at((9, 0, 1), (0, 0, 0)),
    )
    np.testing.assert_allclose(picture(scene, (48, 48)), 1 / np.sqrt(82), rtol=0.01)


def test_degenerate_triangles_and_normals_change_nothing():
    """Case T9."""
    wall, emitter = shapes.quad((4, 4), lambert()), glowing((5, 5, 5), double_sided=True)
    broken = [(0, 0, 1)] * 3 + [(0, 0, 1), (0.5, 0.5, 1), (1, 1, 1)] + [(-1, 0, 1), (1, 0, 1), (1, 0, 1)]
    opposed = replace(wall, normals=[(0, 0, 1), (0, 0, -1), (0, 0, -1), (0, 0, 1)])
    meshes = [Mesh(broken, np.arange(9).reshape(3, 3), material) for material in (lambert(), emitter)]
    scene = facing(replace(wall, normals=np.zeros((4, 3))), *meshes, environment=uniform())
    scene.add(shapes.box(material=emitter), scale=0)
    for image in (
        picture(scene, (33, 33), spp=16),
        picture(facing(opposed, environment=uniform()), (33, 33), spp=16),
    ):
        assert image.mean() == pytest.approx(0.5, rel=0.02)
        assert image.min() > 0.1 and image.max() < 1.5


def test_ten_thousand_coincident_triangles_look_like_one():
    """Case T9."""
    corners = [(-1, -1, 0), (1, -1, 0), (0, 1, 0)]
    one, many = (facing(Mesh(corners, [(0, 1, 2)] * count, lambert())) for count in (1, 10_000))
    for scene in (one, many):
        scene.add(light=Light(), translation=(0, 0, 1))
    assert picture(one).any()
    np.testing.assert_allclose(picture(many), picture(one), rtol=1e-4)


def test_triangles_of_ever_smaller_size_do_not_overflow_the_stack():
    """Case T9: the heuristic would split one off at each level."""
    sizes = 0.8 ** np.arange(-20, 130)[:, None, None]
    corners = sizes * np.array([(-1, -1, -1), (1, -1, -1), (0, 1, -1)])
    scene = Scene()
    scene.add(Mesh(corners.reshape(-1, 3), np.arange(3 * len(sizes)).reshape(-1, 3), lambert()))
    depth = tracing(scene).trace(camera=Camera.look_at((0, 0, -200), (0, 0, 0), fov_y=0.1)).depth.to_numpy()
    np.testing.assert_allclose(depth, 200 - 0.8**-20, rtol=1e-5)


def test_a_coin_on_a_ten_kilometre_plane_casts_its_shadow():
    """Case T9."""
    images = []
    for extent in (1, 10_000):
        scene = Scene()
        scene.add(shapes.quad((extent, extent), lambert()), rotation=FACING_UP)
        scene.add(shapes.cylinder(0.02, 0.01, lambert()), translation=(0, 0.005, 0))
        scene.add(light=Light("directional"), matrix=transforms.look_at((2, 1, 0), (0, 0, 0)))
        scene.add(camera=Camera.look_at((0, 0.1, 0.08), (0, 0, 0)))
        frame = tracing(scene, (48, 48), bounces=1).trace()
        images.append(frame.noisy.to_numpy()[..., 0])
    assert np.abs(points(frame)[frame.object_id.to_numpy() == 0, 1]).max() < 1e-4
    assert (images[0] == 0).sum() > 50
    # A point on a triangle this large is known to about a millimetre, which is half a pixel.
    edge = ndimage.morphological_gradient(images[0], size=3) > 0.01 * images[0]
    np.testing.assert_allclose(images[1][~edge], images[0][~edge], rtol=0.01)
    assert (images[1] == 0).sum() == pytest.approx((images[0] == 0).sum(), rel=0.1)
