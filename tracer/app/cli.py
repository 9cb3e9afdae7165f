"""The `hushlight` command. A command's module, and Taichi with it, is imported only once it is chosen."""

import argparse
import importlib
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from denoise.catalog import QUALITIES, DenoiserSettings
from denoise.errors import UsageError
from denoise.kpcn.training.settings import TrainingSettings
from denoise.settings import Settings
from tracer import __version__
from tracer.app import options, settings
from tracer.display_settings import DisplaySettings
from tracer.settings import TraceSettings

SUMMARY = "A real-time path tracer whose denoisers run in the same frame loop."
DEFAULT_SCENE = "gallery"
MISTAKE, INTERRUPTED = 2, 130  # exit statuses


@dataclass(frozen=True)
class Command:
    module: str  # under tracer.app, with `run(options, **arguments)`
    help: str
    groups: tuple[type[Settings], ...] = ()
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # those that are not settings
    defaults: Mapping[str, Any] = field(default_factory=dict)


def _switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


def _output(text: str) -> dict[str, dict[str, Any]]:
    return {
        "-o --output": {"dest": "output_name", "required": True, "metavar": "OUT", "help": text},
        "--overwrite": _switch("Replace files that exist."),
    }


_SCENE = {
    "scene": {
        "nargs": "?",
        "metavar": "SCENE",
        "help": "A built-in scene, random:N, or a glTF, GLB or OBJ file.",
    }
}
_JSON = {"--json": _switch("Print JSON instead of a table.")}
_TRACING = (
    settings.SceneSettings,
    settings.SizeSettings,
    DisplaySettings,
    TraceSettings,
    settings.DeviceSettings,
)
_DENOISING = (settings.DenoiserChoice, DenoiserSettings)

COMMANDS = {
    "view": Command(
        "viewer.main",
        "Open a scene in a window. This is what runs if no command is named.",
        (*_TRACING, *_DENOISING, settings.ViewerSettings),
        _SCENE,
    ),
    "record": Command(
        "record",
        "Record frames at a fixed time step, to MP4, PNG or EXR.",
        (*_TRACING, *_DENOISING, settings.ClipSettings, settings.BackdropSettings),
        {
            **_SCENE,
            **_output("clip.mp4, dir/frame_####.png, dir/frame_####.exr, or a folder for PNG."),
            "--resume": _switch("Render only the frames that an image sequence still lacks."),
            "--passes": _switch("Add the noisy signals and the guides to each EXR."),
            "--denoisers": {"nargs": "+", "metavar": "NAME", "help": "Show several side by side, labelled."},
        },
    ),
    "render": Command(
        "render",
        "Render one converged, unbiased still, with no denoiser.",
        (*_TRACING, settings.StillSettings),
        {**_SCENE, **_output("A PNG or EXR file.")},
        {"spp": 1024.0, "bounces": 8, "specular_bounces": 16},
    ),
    "denoise": Command(
        "denoise_files",
        "Denoise frames from disk, ours or another renderer's.",
        (*_DENOISING, DisplaySettings, settings.DeviceSettings),
        {
            "source": {
                "nargs": "+",  # so that what a shell makes of a wildcard gets advice
                "metavar": "FRAMES",
                "help": "A still, or a sequence such as in/frame_####.exr.",
            },
            **_output("dir/frame_####.exr, dir/frame_####.png, clip.mp4, or a folder for EXR."),
            "--frames": {
                "dest": "numbers",
                "metavar": "A:B",
                "help": "Only from A up to but not including B.",
            },
            "--fps": {
                "dest": "frame_rate",
                "type": float,
                "default": 60,
                "metavar": "N",
                "help": "Of an MP4. Default: 60.",
            },
            "--channels": {
                "nargs": "+",
                "default": [],
                "metavar": "OURS=THEIRS",
                "help": "Where the files keep a channel, as in albedo=diffuse_color motion=mv.X,-mv.Y.",
            },
            "--albedo": {"metavar": "FILE", "help": "Albedo in a file or sequence of its own."},
            "--normal": {"metavar": "FILE", "help": "Normals in a file or sequence of their own."},
            "--assume-still": _switch("Use history even though the frames have no motion vectors."),
        },
    ),
    "compare": Command(
        "compare.main",
        "Score denoisers against a converged reference, and write a report.",
        (*_TRACING, DenoiserSettings, settings.ClipSettings, settings.CompareSettings),
        {
            "scene": {"nargs": "*", "metavar": "SCENE...", "help": "Built-in scenes, or files."},
            **_output("A folder for index.html, metrics.json and metrics.csv."),
            "--denoisers": {
                "nargs": "+",
                "default": ["none", "spatial", "svgf", "asvgf", "kpcn"],
                "metavar": "NAME",
                "help": "Names, or variants like asvgf:spp=0.5. Default: none spatial svgf asvgf kpcn.",
            },
        },
        {"size": "640x360", "frames": "32:56"},
    ),
    "dataset": Command(
        "dataset",
        "Render noisy clips with references, to train a network on.",
        (settings.DatasetSettings, settings.SceneSettings, settings.SizeSettings, settings.DeviceSettings),
        {
            "sources": {
                "nargs": "*",
                "metavar": "SCENE...",
                "help": "Taken in turn. Random ones by default.",
            },
            "-o --output": _output("A folder. The clips that it already holds are kept.")["-o --output"],
            "--cluster": {"metavar": "ADDRESS", "help": "A Dask scheduler whose workers render the clips."},
        },
        {"size": "384x216"},
    ),
    "train": Command(
        "train",
        "Train the network of the kpcn denoiser on a data set.",
        (TrainingSettings, settings.DeviceSettings),
        {
            "folder": {"metavar": "DATASET", "help": "A folder that `hushlight dataset` filled."},
            **_output("NAME.safetensors. NAME.checkpoint and a plot, NAME.png, are kept beside it."),
            "--resume": _switch("Go on from the checkpoint. Give the same options as before."),
            "--quality": {
                "dest": "network",
                "choices": QUALITIES,
                "default": "balanced",
                "help": "Which network to train from scratch. Default: balanced.",
            },
            "--weights": {"dest": "start", "metavar": "FILE", "help": "Begin with these, and their network."},
        },
    ),
    "bench": Command(
        "bench",
        "Time each stage of the frame, and count device memory.",
        (*_TRACING, *_DENOISING, settings.ClipSettings),
        {**_SCENE, **_JSON},
        {"frames": "60", "warmup": 8},
    ),
    "info": Command("info", "List back ends, devices, built-in scenes and denoisers.", (), _JSON),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        flags = re.findall(r"--[\w-]+", self.format_help())
        stray = re.match(r"unrecognized arguments:.*?(--[\w-]+)", message)
        remedy = (stray and options.suggestion(stray[1], flags)) or f" See {self.prog} --help."
        raise UsageError(f"{message[0].upper()}{message[1:]}.{remedy}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    try:
        name, chosen, rest = _parse(list(sys.argv[1:] if arguments is None else arguments))
        with warnings.catch_warnings(), _termination_as_interrupt():
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            importlib.import_module(f"tracer.app.{COMMANDS[name].module}").run(chosen, **rest)
    except KeyboardInterrupt:
        _say("Interrupted.")
        return INTERRUPTED
    except MemoryError:
        _say("Error: Out of memory. Try a smaller size or scene.")
        return MISTAKE
    except (ValueError, OSError) as error:
        from scenes import SceneError

        if not isinstance(error, UsageError | SceneError | OSError):
            raise
        _say(f"Error: {error}")
        return MISTAKE
    return 0


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """So that `kill` and job schedulers leave the same whole files as Ctrl-C."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(
                signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
            )
        yield


def _parse(arguments: list[str]) -> tuple[str, options.Options, dict[str, Any]]:
    """The command's name, its settings, and its other arguments."""
    first = next(iter(arguments), "")
    if first in ("-h", "--help", "--version"):
        _overview().parse_args([first])
    name = arguments.pop(0) if first in COMMANDS else "view"
    if first not in COMMANDS and first.isalpha() and (close := options.suggestion(first, COMMANDS)):
        raise UsageError(f"There is no command or scene named '{first}'.{close}")
    command = COMMANDS[name]
    namespace = _parser(name).parse_args(arguments)
    rest = {key: value for key, value in vars(namespace).items() if key not in options.FIELDS}
    config = rest.pop("config", None)
    saved = options.from_file(config) if config else {}
    scene = saved.pop("scene", DEFAULT_SCENE)
    if "scene" in rest and rest["scene"] in (None, []):
        rest["scene"] = scene if rest["scene"] is None else [scene]
    return name, options.Options({**command.defaults, **saved, **options.from_flags(namespace)}), rest


def _parser(name: str) -> _Parser:
    command = COMMANDS[name]
    parser = _Parser(f"hushlight {name}", description=command.help, allow_abbrev=False)
    required = [
        f"{flags.split()[0]} {form['metavar']}"
        for flags, form in command.arguments.items()
        if form.get("required")
    ]
    named = [form["metavar"] for flags, form in command.arguments.items() if not flags.startswith("-")]
    parser.usage = " ".join([parser.prog, *named, *required, "[options]"])
    for flags, form in command.arguments.items():
        parser.add_argument(*flags.split(), **form)
    if command.groups:
        parser.add_argument(
            "--config", type=Path, metavar="FILE", help="Settings in TOML. Flags override it."
        )
    options.add_flags(parser, command.groups, command.defaults)
    return parser


def _overview() -> _Parser:
    commands = "".join(f"\n  {name:9}{command.help}" for name, command in COMMANDS.items())
    parser = _Parser(
        "hushlight",
        usage="hushlight [COMMAND] [SCENE] [options]",
        description=f"{SUMMARY}\n\ncommands:{commands}",
        epilog="hushlight COMMAND --help lists the options of a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hushlight {__version__}")
    return parser


def _say(message: str) -> None:
    from tracer.app import console

    console.say(message)
