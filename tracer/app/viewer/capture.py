"""The record button: a video of the picture, and a settings file that replays it at any quality."""

from contextlib import ExitStack
from dataclasses import fields
from typing import Any

import tomli_w

from tracer.app import cameras, encoding, files
from tracer.app.encoding import Rgba
from tracer.app.options import names_a_path
from tracer.app.settings import ClipSettings, DeviceSettings, ViewerSettings
from tracer.app.viewer.session import Session, is_own

FPS = ClipSettings().fps
MOST_SECONDS = 1800  # a longer path would make a settings file that is too large to read back
KEY_SPACING = 2  # frames
_NOT_REPLAYED = {
    "camera",
    *(
        declared.name
        for group in (DeviceSettings, ViewerSettings, ClipSettings)
        for declared in fields(group)
    ),
}


class Capture:
    """Frame k of the video is at time k / `FPS`, as in `record`. A slow frame is repeated to keep time."""

    def __init__(self, session: Session, window_size: tuple[int, int]) -> None:
        self.path = files.unused(session.scene.name, ".mp4", ".toml")
        files.claim([self.path], overwrite=False)
        self.size = session.renderer.size
        self.frames = 0
        self._session, self._window_size = session, window_size
        self._first = round(session.time * FPS) + 1 if session.playing else 0
        if session.playing:
            session.time = (self._first - 1) / FPS
        self._keys: list[dict[str, Any]] = []
        self._owed = 0.0
        self._stack = ExitStack()
        self._append = self._stack.enter_context(encoding.video(self.path, self.size, FPS))
        session.held = True

    def advance(self, seconds: float) -> Rgba:
        """Records what is due after `seconds`: one frame at least, and a second's worth at most."""
        self._owed = min(self._owed + seconds * FPS, FPS)
        count = max(1, int(self._owed))
        self._owed = max(self._owed - count, 0)
        picture = self._session.advance(count / FPS, self.size)
        for _ in range(count):
            self._append(picture)
        spaced = (self.frames + count) // KEY_SPACING > self.frames // KEY_SPACING
        self.frames += count
        if spaced or not self._keys:
            self._keys.append(cameras.key_of((self._first + self.frames - 1) / FPS, self._session.camera))
        return picture

    def finish(self) -> str:
        """Completes both files, and says so. If one of them fails, the other is still saved."""
        self._session.held = False
        try:
            self._stack.close()
        finally:
            files.write_text(self.path.with_suffix(".toml"), self._settings())
        return f"Saved {self.path}. Replay it with: hushlight record --config {self.path.stem}.toml -o OUT"

    def _settings(self) -> str:
        """What the user asked for: a replay has no frame rate to hold, so the savings are left out."""
        session = self._session
        asked = {**session.options.values, "exposure": session.display.exposure}
        values: dict[str, Any] = {"scene": session.shot.source}
        values |= {
            name: value for name, value in asked.items() if value is not None and name not in _NOT_REPLAYED
        }
        for name, value in values.items():
            if names_a_path(name, value):
                values[name] = str(files.path_of(value).absolute())
        if is_own(values.get("denoiser", "")):  # a settings file may not run code
            del values["denoiser"]
        values["size"] = "{}x{}".format(*self._window_size)
        values["frames"] = f"{self._first}:{self._first + max(self.frames, 1)}"
        if not session.playing:
            values["freeze"] = session.time
        return tomli_w.dumps(values) + "".join(f"\n[[keys]]\n{_lines(key)}" for key in self._keys)


def _lines(key: dict[str, Any]) -> str:
    """Numbers and lists of them read the same in Python and TOML."""
    return "".join(f"{name} = {value!r}\n" for name, value in key.items())
