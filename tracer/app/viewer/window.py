"""The operating system's window, with Dear ImGui in it and the picture as its backdrop."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any

# imgui_bundle goes first: it points the glfw package at the copy of the library that it is linked to.
from imgui_bundle import imgui  # isort: skip

import glfw
import numpy as np

from denoise.errors import UsageError
from tracer.app.encoding import Rgba
from tracer.app.viewer.drawing import ACCENT, DIM, plate, text

FONT_SIZE = 15
DOUBLE_CLICK = 0.3  # seconds


class Texture:
    """A picture that ImGui can draw. It lasts as long as the `Window`, which must be open."""

    def __init__(self) -> None:
        from OpenGL import (
            GL,
        )  # not before there is a window: a machine without a display may lack the library

        self._gl, self._name, self._shape = GL, int(GL.glGenTextures(1)), (0, 0)
        self.reference = imgui.ImTextureRef(self._name)
        self.fill(np.zeros((1, 1, 4), np.uint8))

    def fill(self, picture: Rgba) -> None:
        gl, (height, width) = self._gl, picture.shape[:2]
        gl.glBindTexture(gl.GL_TEXTURE_2D, self._name)
        if self._shape != (height, width):
            self._shape = height, width
            gl.glTexImage2D(
                gl.GL_TEXTURE_2D, 0, gl.GL_RGBA8, width, height, 0, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, None
            )
            for name in (gl.GL_TEXTURE_MIN_FILTER, gl.GL_TEXTURE_MAG_FILTER):
                gl.glTexParameteri(gl.GL_TEXTURE_2D, name, gl.GL_LINEAR)
            for name in (gl.GL_TEXTURE_WRAP_S, gl.GL_TEXTURE_WRAP_T):
                gl.glTexParameteri(gl.GL_TEXTURE_2D, name, gl.GL_CLAMP_TO_EDGE)
        pixels = np.ascontiguousarray(picture)
        gl.glTexSubImage2D(gl.GL_TEXTURE_2D, 0, 0, 0, width, height, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, pixels)


class Window:
    """Use it in a `with` block, and draw each frame inside `frame()`."""

    def __init__(self, size: tuple[int, int], title: str) -> None:
        try:
            self._handle = _open(size, title)
        except glfw.GLFWError:
            glfw.terminate()
            raise UsageError(
                "No window can be opened: there is no display, or it lacks OpenGL 3.2. "
                "`hushlight record SCENE -o clip.mp4` needs neither."
            ) from None
        from OpenGL import GL

        self._gl, self._title = GL, title
        self.backdrop = Texture()
        """It is stretched over the window."""
        self.dropped: list[list[str]] = []
        """The files of each drop on the window. The reader empties it."""
        on_drop: Any = lambda _, paths: self.dropped.append(paths)  # noqa: E731 (glfw mistypes it)
        glfw.set_drop_callback(self._handle, on_drop)
        # `waiting` has a context of its own, so that it disturbs no open menu and takes no event.
        self._aside, self._main = _context(), _context()
        imgui.backends.glfw_init_for_opengl(ctypes.cast(self._handle, ctypes.c_void_p).value or 0, True)
        self._drawn = False  # whether the main context holds a whole frame

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *_: object) -> None:
        imgui.backends.glfw_shutdown()
        for context in (self._main, self._aside):
            imgui.set_current_context(context)
            imgui.backends.opengl3_shutdown()
            imgui.destroy_context(context)
        glfw.terminate()

    @property
    def pixels(self) -> tuple[int, int]:
        width, height = glfw.get_framebuffer_size(self._handle)
        return width, height

    def fit_screen(self) -> None:
        """Shrinks the window, in proportion, if it is larger than the desktop's free area."""
        if not (monitor := glfw.get_primary_monitor()):
            return
        x, y, *room = glfw.get_monitor_workarea(monitor)
        left, top, right, bottom = glfw.get_window_frame_size(self._handle)
        width, height = glfw.get_window_size(self._handle)
        share = min((room[0] - left - right) / max(width, 1), (room[1] - top - bottom) / max(height, 1))
        if 0 < share < 1:
            glfw.set_window_size(self._handle, int(share * width), int(share * height))
            glfw.set_window_pos(self._handle, x + left, y + top)

    def is_open(self) -> bool:
        """Takes in events, and waits for as long as the window is minimised."""
        glfw.poll_events()
        while not glfw.window_should_close(self._handle):
            if all(self.pixels) and not glfw.get_window_attrib(self._handle, glfw.ICONIFIED):
                return True
            glfw.wait_events_timeout(0.2)
        return False

    def close(self) -> None:
        glfw.set_window_should_close(self._handle, True)

    def set_title(self, title: str) -> None:
        if title != self._title:
            self._title = title
            glfw.set_window_title(self._handle, title)

    @contextmanager
    def frame(self) -> Iterator[None]:
        self._drawn = False
        imgui.backends.glfw_new_frame()
        io = imgui.get_io()  # it takes one press or release a frame, which spreads out a double click
        io.mouse_double_click_time = max(DOUBLE_CLICK, 4 * io.delta_time)
        io.mouse_single_click_delay = 2 * io.mouse_double_click_time  # ImGui insists that it be longer
        self._begin()
        yield
        imgui.render()
        self._drawn = True
        self._present(imgui.get_draw_data())

    def waiting(self, words: str, detail: str = "") -> None:
        """Shows a notice over the last frame at once. For long work that holds the interpreter."""
        glfw.poll_events()  # or the desktop would say that the program does not respond
        below = [imgui.get_draw_data()] if self._drawn else []
        width, height = glfw.get_window_size(self._handle)
        imgui.set_current_context(self._aside)
        io = imgui.get_io()
        io.display_size = imgui.ImVec2(width, height)
        io.display_framebuffer_scale = imgui.ImVec2(*[self.pixels[0] / max(width, 1)] * 2)
        for _ in range(2):  # the first finds the notice's size
            self._begin(backdrop=not below)
            with plate("waiting", (width / 2, height / 8), (0.5, 0.5)):
                text(words)
                if detail:
                    text(detail, DIM)
            imgui.render()
        self._present(*below, imgui.get_draw_data())
        imgui.set_current_context(self._main)

    def _begin(self, backdrop: bool = True) -> None:
        # Windows and X11 measure windows in pixels; macOS and Wayland scale them for us.
        points = glfw.get_window_size(self._handle)[0] / max(self.pixels[0], 1)
        scale, style = glfw.get_window_content_scale(self._handle)[0] * points, imgui.get_style()
        if scale and abs(scale / style.font_scale_dpi - 1) > 0.1:  # at the start, and on another monitor
            style.scale_all_sizes(scale / style.font_scale_dpi)
            style.font_scale_dpi = scale
        imgui.backends.opengl3_new_frame()
        imgui.new_frame()
        if backdrop:
            whole = (0, 0), imgui.get_io().display_size
            imgui.get_background_draw_list().add_image(self.backdrop.reference, *whole)

    def _present(self, *layers: imgui.ImDrawData) -> None:
        self._gl.glViewport(0, 0, *self.pixels)
        self._gl.glClearColor(0.12, 0.125, 0.14, 1)
        self._gl.glClear(self._gl.GL_COLOR_BUFFER_BIT)
        for layer in layers:
            imgui.backends.opengl3_render_draw_data(layer)
        glfw.swap_buffers(self._handle)


def _open(size: tuple[int, int], title: str) -> Any:
    glfw.ERROR_REPORTING = "raise"
    glfw.init()
    for hint, value in (
        (glfw.CONTEXT_VERSION_MAJOR, 3),
        (glfw.CONTEXT_VERSION_MINOR, 2),
        (glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE),
        (glfw.OPENGL_FORWARD_COMPAT, True),
        (glfw.SCALE_TO_MONITOR, True),
        (glfw.DEPTH_BITS, 0),
        (glfw.STENCIL_BITS, 0),
    ):
        glfw.window_hint(hint, value)
    handle = glfw.create_window(*size, title, None, None)
    glfw.make_context_current(handle)
    glfw.ERROR_REPORTING = (
        "ignore"  # what is left are features that a platform lacks, such as window positions
    )
    glfw.swap_interval(1)
    return handle


def _context() -> Any:
    """A new, styled ImGui context, which becomes the current one."""
    context = imgui.create_context()
    imgui.set_current_context(context)
    imgui.get_io().set_ini_filename("")
    imgui.backends.opengl3_init("#version 150")
    _style()
    return context


def _style() -> None:
    font = resources.files("imgui_bundle") / "assets" / "fonts" / "Roboto" / "Roboto-Regular.ttf"
    imgui.get_io().fonts.add_font_from_file_ttf(str(font), FONT_SIZE)
    style, part = imgui.get_style(), imgui.Col_
    style.window_rounding = style.popup_rounding = 6
    style.frame_rounding = style.grab_rounding = 3
    style.window_border_size = 0
    style.window_padding, style.item_spacing = imgui.ImVec2(10, 8), imgui.ImVec2(8, 5)
    style.scrollbar_size = 10
    for color, parts in (
        ((0.075, 0.08, 0.095, 0.94), (part.window_bg, part.menu_bar_bg)),
        ((0.09, 0.095, 0.11, 0.98), (part.popup_bg,)),
        (
            (1, 1, 1, 0.08),
            (part.frame_bg, part.checkbox_selected_bg, part.button, part.header, part.separator),
        ),
        ((1, 1, 1, 0.16), (part.frame_bg_hovered, part.button_hovered, part.header_hovered)),
        (
            (*ACCENT, 0.3),
            (part.frame_bg_active, part.button_active, part.header_active, part.text_selected_bg),
        ),
        ((0, 0, 0, 0), (part.slider_grab, part.slider_grab_active, part.scrollbar_bg)),
        ((*ACCENT, 1), (part.check_mark,)),
        ((*DIM, 1), (part.text_disabled,)),
    ):
        for one in parts:
            style.set_color_(one, imgui.ImVec4(*color))
