from pathlib import Path

import pytest

from denoise import hardware

# A software Vulkan driver takes many times as long as the CPU back end for a path. It gets these tests of
# this folder, which between them run every kernel.
ON_SOFTWARE_VULKAN = (
    "test_display.py",
    "test_samples_follow_the_density[everything",
    "test_reflection_is_reciprocal",
    "test_extremes_stay_finite",
    "test_the_numbers_of_a_surface_are_jointly_uniform",
    "test_the_environment_is_sampled_with_its_density[sunny-1-tilted]",
    "test_emissive_triangles_are_sampled_evenly_and_with_their_density[tilted]",
    "test_the_tree_chooses_each_light_with_the_chance_that_it_reports[tilted]",
    "test_each_light_on_lambert[add_everything]",
    "test_a_light_one_metre_over_a_lambert_plane_follows_the_specification[spot]",
    "test_every_channel_of_every_pixel_is_written_every_frame[size1-0.5]",
    "test_a_mirror_shows_guides_at_their_virtual_place",
    "test_clear_glass_shows_the_guides_behind_it_and_its_reflection_is_specular[True]",
    "test_empty_scenes[size0]",
    "test_still_triangles[small and large]",
    "test_still_triangles[slivers]",
    "test_instances_that_mingle_turn_stretch_and_mirror",
    "test_skinned_and_morphed_meshes_beside_instances",
    "test_no_ray_leaks_out_of_a_closed_mesh[center1",
    "test_a_coin_on_a_ten_kilometre_plane_casts_its_shadow",
    "test_a_mesh_under_a_moving_camera[skinned-1000]",
    "test_wrapping_filtering_and_transforms[('mirror', 'repeat')-False]",
    "test_a_distant_cut_out_keeps_its_coverage_and_its_colour[False]",
    "test_shadow_rays_pass_thin_glass_with_its_transmittance",
    "test_what_lies_inside_tinted_glass_is_dimmed_on_every_leg[settings1]",
    "test_doubling_the_light_doubles_every_path[1]",
    "test_geometry_without_volume_can_be_surveyed[triangle]",
)


def on_software_vulkan(config):
    drivers = hardware.devices("vulkan") if config.getoption("--backend") == "vulkan" else []
    return bool(drivers) and drivers[0].kind == "software"


def pytest_collection_modifyitems(config, items):
    """Selecting tests with -k runs any of them."""
    if on_software_vulkan(config) and not config.option.keyword:
        here = [item for item in items if item.path.parent == Path(__file__).parent]
        dropped = [item for item in here if not any(name in item.nodeid for name in ON_SOFTWARE_VULKAN)]
        config.hook.pytest_deselected(items=dropped)
        items[:] = [item for item in items if item not in dropped]


@pytest.fixture(scope="session")
def effort(backend, pytestconfig):
    """The share of its samples that a statistical test takes. Its bounds widen by the square root."""
    return 0.25 if on_software_vulkan(pytestconfig) else 1.0


@pytest.fixture(autouse=True)
def general_kernels(monkeypatch):
    """A GPU would compile its shading anew for nearly every test."""
    monkeypatch.setattr("tracer.integrator.SPECIALISE", False)
