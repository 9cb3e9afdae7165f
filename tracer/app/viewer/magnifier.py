"""The pixels around the cursor, the values of the one under it, and the kernel that filtered it."""

from typing import Any

import numpy as np
from imgui_bundle import imgui
from numpy.typing import NDArray

from denoise.image import Image
from tracer.app.encoding import Rgba
from tracer.app.viewer.drawing import ACCENT, DIM, em, packed, plate, rows, text
from tracer.app.viewer.inspection import RESULT
from tracer.app.viewer.session import Session
from tracer.app.viewer.views import GAMMA, Probe
from tracer.app.viewer.window import Texture

MAGNIFIED = 19  # pixels along a side
PROBED = ("albedo", "normal", "roughness", "depth", "motion", "object_id", "samples")
SIGNALS = {"direct": (1.0, 0.45, 0.35), "indirect": (0.45, 1.0, 0.5), "specular": (0.45, 0.7, 1.0)}


class Magnifier:
    def __init__(self) -> None:
        self._probe, self._size = Probe(), imgui.ImVec2()
        self._enlarged, self._kernels = Texture(), [Texture() for _ in SIGNALS]

    def draw(self, session: Session, picture: Rgba) -> None:
        io, denoiser, image = imgui.get_io(), session.denoiser, session.image
        across, down = (io.mouse_pos.x + 0.5) / io.display_size.x, (io.mouse_pos.y + 0.5) / io.display_size.y
        if session.right and session.inspection.name == RESULT and across >= session.divider:
            denoiser, image = session.right, session.right_image
        if image is None or not (0 <= across < 1 and 0 <= down < 1):
            return
        column, row = int(across * image.size[0]), int(down * image.size[1])
        with plate("magnifier", self._place(), (0, 0)):
            imgui.internal.bring_window_to_display_front(imgui.internal.get_current_window())
            self._size = imgui.get_window_size()
            margin = MAGNIFIED // 2
            ys, xs = np.ogrid[row - margin : row + margin + 1, column - margin : column + margin + 1]
            around = picture[ys.clip(0, image.size[1] - 1), xs.clip(0, image.size[0] - 1)]
            around[(ys < 0) | (ys >= image.size[1]) | (xs < 0) | (xs >= image.size[0])] = 0
            _blocks(self._enlarged, around, MAGNIFIED * round(em(0.65)), marked=True)
            imgui.same_line()
            values = self._values(session, image, column, row).items()
            rows("values", [(name, *map(_number, value.ravel())) for name, value in values], 3, em(3.7))
            # A denoiser that was chosen in this frame has not seen one yet.
            if hasattr(denoiser, "kernel_at") and session.has_run(denoiser):
                with session.deferring():
                    self._kernel(np.asarray(denoiser.kernel_at(column, row), np.float32))

    def _place(self) -> tuple[float, float]:
        """Beside the cursor, and inside the window."""
        cursor, screen = imgui.get_io().mouse_pos, imgui.get_io().display_size
        left = cursor.x + em(1.5) if cursor.x < 0.55 * screen.x else cursor.x - em(1.5) - self._size.x
        left = max(min(left, screen.x - self._size.x), 0)
        return left, max(min(cursor.y - self._size.y / 2, screen.y - self._size.y - em(3.4)), em(2.1))

    def _values(self, session: Session, image: Image, column: int, row: int) -> dict[str, NDArray[Any]]:
        values = {"pixel": np.array([column, row]), "radiance": self._probe.color(image, column, row)}
        pixel, viewed = self._probe.frame(session.renderer.frame, column, row), session.inspection.name
        values |= {name: pixel[name].to_numpy() for name in (*PROBED, viewed) if name in pixel.channels}
        if "motion" in values:  # or the rounding error of a still camera would read as movement
            values["motion"] = values["motion"].round(3) + 0
        if isinstance(source := session.inspection.source, Image):
            place = column * source.size[0] // image.size[0], row * source.size[1] // image.size[1]
            values[viewed] = self._probe.color(source, *place)
        return values

    def _kernel(self, weights: NDArray[np.float32]) -> None:
        imgui.separator()
        side = (imgui.get_item_rect_size().x - 2 * imgui.get_style().item_spacing.x) // 3
        text("Kernel over {} x {} pixels, and its spread".format(*weights.shape), DIM)
        middle = len(weights) // 2
        for k, (name, color) in enumerate(SIGNALS.items()):
            imgui.begin_group()
            _blocks(self._kernels[k], tinted(weights[..., k], color), min(side, em(10.4)))
            text(f"{name}  {spread(weights[..., k]):.1f} px", color)
            text(f"{weights[middle, middle, k]:.0%} from itself", DIM)
            imgui.end_group()
            imgui.same_line()


def tinted(weights: NDArray[np.float32], color: tuple[float, float, float]) -> Rgba:
    """(n, n) weights as light of one colour. The middle one may far outweigh the rest, so it is clipped."""
    sizes = np.abs(weights)
    brightest = np.delete(sizes, sizes.size // 2).max(initial=0) or sizes.max() or 1
    brightness = np.minimum(sizes / brightest, 1) ** (1 / GAMMA)
    levels = np.dstack([*(brightness * part for part in color), np.ones_like(brightness)])
    return np.asarray(255 * levels + 0.5, np.uint8)


def spread(weights: NDArray[np.float32]) -> float:
    """The root-mean-square distance of (n, n) weights from their middle, in pixels."""
    squares = (np.arange(len(weights)) - len(weights) // 2) ** 2
    return float(
        np.sqrt((np.abs(weights) * np.add.outer(squares, squares)).sum() / (np.abs(weights).sum() or 1))
    )


def _number(value: Any) -> str:
    if isinstance(value, np.integer):
        return str(value)
    return f"{value:.3f}" if abs(value) < 100 and not 0 < abs(value) < 1e-3 else f"{value:.3g}"


def _blocks(texture: Texture, pixels: Rgba, side: float, marked: bool = False) -> None:
    """A square picture with each pixel as a block. `marked` puts a frame around the middle one."""
    count, corner = len(pixels), imgui.get_cursor_screen_pos()
    nearest = np.arange(round(side)) * count // round(side)
    texture.fill(pixels[np.ix_(nearest, nearest)])
    imgui.image(texture.reference, (round(side), round(side)))
    if marked:
        low, high = ((corner.x + at, corner.y + at) for at in side / count * (count // 2 + np.arange(2)))
        imgui.get_window_draw_list().add_rect(low, high, packed(ACCENT))
