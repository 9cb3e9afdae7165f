"""SVGF, spoilt in three ways. Each is also a denoiser of a user's own, named as detuned.py:Class."""

import numpy as np
from scipy import ndimage

from denoise import catalog


class Plain:
    def __call__(self, frame):
        return frame.noisy.to_numpy()


class Tuned:
    def __init__(self):
        self.svgf = catalog.create("svgf")
        self.requires = self.svgf.requires

    def __call__(self, frame):
        self.image = self.spoil(self.svgf(frame).to_numpy(), frame)
        return self.image

    def spoil(self, image, frame):
        return image

    def short_history(self):
        return self.svgf.views()["history length"].to_numpy()[..., :1] < 4.5 / 60


class NeverRejects(Tuned):
    def spoil(self, image, frame):
        return image if frame.cut else 0.8 * self.image + 0.2 * image


class BlursWhatIsNew(Tuned):
    def spoil(self, image, frame):
        albedo = np.maximum(frame.albedo.to_numpy(), 0.01)
        return np.where(
            self.short_history(), albedo * ndimage.gaussian_filter(image / albedo, (3, 3, 0)), image
        )


class LeavesWhatIsNew(Tuned):
    def spoil(self, image, frame):
        return np.where(self.short_history(), frame.noisy.to_numpy(), image)
