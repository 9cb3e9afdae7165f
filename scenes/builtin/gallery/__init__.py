"""The default scene: a small museum, made of nothing but code."""

import numpy as np

from scenes.animation import Animation
from scenes.builtin.gallery import kinetics
from scenes.builtin.gallery.exhibits import place_exhibits
from scenes.builtin.gallery.finishes import Finishes
from scenes.builtin.gallery.room import build_room
from scenes.scene import Scene

SEED = 7


def gallery() -> Scene:
    """A vaulted hall in the afternoon sun, with paintings, sculptures, a mobile and an orbiting lamp."""
    random = np.random.default_rng(SEED)
    scene = Scene("gallery")
    finishes = Finishes(random)
    build_room(scene, finishes)
    place_exhibits(scene, finishes, random)
    tracks = kinetics.mobile(scene, finishes) + kinetics.orrery(scene, finishes) + kinetics.camera(scene)
    scene.animations.append(Animation("afternoon", tracks))
    return scene
