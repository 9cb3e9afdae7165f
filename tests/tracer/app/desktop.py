"""A viewer on a virtual screen, and a user's hands and eyes."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import PIL.ImageGrab
import Xlib.display
from Xlib import X, Xatom
from Xlib.protocol import event

from denoise import catalog

MAIN = Path(__file__).parents[3] / "main.py"
PATIENCE = 240  # seconds; only a failure waits this long
WIDTH, HEIGHT = 640, 400


@contextmanager
def opened(folder, program, arguments, dpi=96):
    """A viewer that has shown its first picture. It must still quit cleanly afterwards."""
    program("xdotool")
    screen = ("-screen", "0", f"{WIDTH}x{HEIGHT}x24")
    command = [program("Xvfb"), "-displayfd", "1", *screen, "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        name = f":{server.stdout.readline().strip()}"
        with closing(Xlib.display.Display(name)) as display:
            resources = f"Xft.dpi:\t{dpi}\n".encode()
            display.screen().root.change_property(Xatom.RESOURCE_MANAGER, Xatom.STRING, 8, resources)
            display.sync()
        viewer = Viewer(folder, name, arguments)
        try:
            viewer.until(lambda: viewer.title.count(" - ") == 2)
            yield viewer
            viewer.send("keydown", "ctrl")
            viewer.settle()
            viewer.send("keydown", "--delay", 0, "q", "keyup", "--delay", 0, "ctrl", "q")  # within one frame
            assert viewer.process.wait(PATIENCE) == 0, viewer.log
        finally:
            viewer.process.kill()
            server.terminate()


class Viewer:
    def __init__(self, folder, display, arguments):
        self.folder, self.display = folder, display
        self.environment = os.environ | {
            "DISPLAY": display,
            "WAYLAND_DISPLAY": "none",
            "XDG_SESSION_TYPE": "x11",
        }
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, MAIN, *arguments.split()], cwd=folder, env=self.environment, stderr=log
            )

    def send(self, *words):
        command = ["xdotool", *map(str, words)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout.strip()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(0.03)
        return result

    def settle(self):
        """Waits until the viewer has drawn a few frames, and so has taken in the events before them."""
        for _ in range(3):
            before = self.screen()[HEIGHT // 2 :]  # below the notices of a compile
            self.until(lambda before=before: not np.array_equal(self.screen()[HEIGHT // 2 :], before))

    def do(self, *steps):
        for step in steps:
            self.send(*step.split())
            self.settle()

    def click(self, x, y, button=1):
        self.do(f"mousemove {x} {y}", f"click {button}")

    def drag(self, button, start, end):
        moves = [f"mousemove {x} {y}" for x, y in (start, end)]
        self.do(moves[0], f"mousedown {button}", moves[1], f"mouseup {button}")

    def fill_in(self, x, y, words):
        """Types into a field or a slider."""
        self.do(
            f"mousemove {x} {y} keydown ctrl",
            "click 1",
            "key a",
            "keyup ctrl",
            f"type -- {words}",
            "key Return",
        )

    def choose(self, name):
        self.send("key", list(catalog.NAMES).index(name) + 1)
        self.until(lambda: self.title.endswith(f" - {name} - Hushlight"))

    def drop(self, *paths):
        """As a file manager does, by version 5 of the XDND protocol."""
        with closing(Xlib.display.Display(self.display)) as display:
            atom, source = display.intern_atom, display.screen().root.create_window(0, 0, 1, 1, 0, 0)
            target = display.create_resource_object("window", int(self.window))
            source.set_selection_owner(atom("XdndSelection"), X.CurrentTime)
            for message, *data in (
                ("XdndEnter", 5 << 24, atom("text/uri-list"), 0, 0),
                ("XdndPosition", 0, 500 << 16 | 200, 0, atom("XdndActionCopy")),
                ("XdndDrop", 0, 0, 0, 0),
            ):
                words = 32, [source.id, *data]
                target.send_event(event.ClientMessage(window=target, client_type=atom(message), data=words))
            asked = self.until(
                lambda: (
                    display.pending_events()
                    and (got := display.next_event()).type == X.SelectionRequest
                    and got
                )
            )
            links = "".join(f"{path.as_uri()}\r\n" for path in paths)
            asked.requestor.change_property(asked.property, asked.target, 8, links.encode())
            answer = {
                name: getattr(asked, name)
                for name in ("time", "requestor", "selection", "target", "property")
            }
            asked.requestor.send_event(event.SelectionNotify(**answer))
            self.until(display.pending_events)  # XdndFinished

    def screen(self):
        return np.asarray(PIL.ImageGrab.grab((0, 0, WIDTH, HEIGHT), xdisplay=self.display), np.float32)

    @property
    def window(self):
        return self.send("search", "--name", "Hushlight")

    @property
    def title(self):
        return self.send("search", "--name", "Hushlight", "getwindowname")

    @property
    def log(self):
        return (self.folder / "log").read_text(encoding="utf-8")
