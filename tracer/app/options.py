"""Flags, settings files and denoiser variants: three spellings of the fields of the settings dataclasses."""

import argparse
import difflib
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args

from denoise.catalog import DenoiserSettings
from denoise.errors import UsageError
from denoise.kpcn.training.settings import TrainingSettings
from denoise.settings import Description, Settings
from tracer.app import files, settings
from tracer.display_settings import DisplaySettings
from tracer.settings import TraceSettings

GROUPS: dict[type[Settings], str] = {
    settings.DatasetSettings: "clips",  # first, so that in `FIELDS` the shared names keep their usual meaning
    TrainingSettings: "training",
    settings.SceneSettings: "scene",
    settings.SizeSettings: "picture",
    DisplaySettings: "picture",
    settings.BackdropSettings: "picture",
    settings.ClipSettings: "time",
    settings.StillSettings: "time",
    TraceSettings: "tracing",
    settings.DenoiserChoice: "denoising",
    DenoiserSettings: "denoising",
    settings.CompareSettings: "scoring",
    settings.ViewerSettings: "window",
    settings.DeviceSettings: "device",
}
"""Every group of settings, and the heading of its flags."""

FIELDS = {declared.name: declared for group in GROUPS for declared in fields(group)}
LARGEST_TOML = 16 << 20  # bytes: room for the camera keys of the longest recording in the viewer
_BACKSLASHES = " Write a path with / in place of each backslash."
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Options:
    """The settings that differ from their defaults, by field name. `options[Group]` gives a whole group."""

    values: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for group in GROUPS:
            self[group]  # each group refuses what it cannot use

    def __getitem__[Group: Settings](self, group: type[Group]) -> Group:
        return group(**{f.name: self.values[f.name] for f in fields(group) if f.name in self.values})

    def replaced(self, **values: Any) -> "Options":
        return Options({**self.values, **values})

    def variant(self, spec: str) -> "Options":
        """These options with a denoiser such as `svgf` or `asvgf:spp=0.5,quality=fast`."""
        name, colon, changes = spec.rpartition(":")
        if not colon or "=" not in changes:
            return self.replaced(denoiser=spec)
        known = [f.name for group in (TraceSettings, DenoiserSettings) for f in fields(group)]
        pairs = (change.partition("=") for change in changes.split(","))
        values = {_known(key.strip(), known, spec): text.strip() for key, _, text in pairs}
        return self.replaced(denoiser=name, **{key: _parsed(key, text) for key, text in values.items()})


def kind(declared: Field[Any]) -> Any:
    """bool, int, float or str, whether or not the field may also be None."""
    return next(iter(get_args(declared.type)), declared.type)


def add_flags(
    parser: argparse.ArgumentParser, groups: Iterable[type[Settings]], defaults: Mapping[str, Any]
) -> None:
    """One flag for each field. Only flags that are given appear in the parsed namespace."""
    headings: dict[str, Any] = {}
    for group in sorted(groups, key=list(GROUPS).index):
        if GROUPS[group] not in headings:
            headings[GROUPS[group]] = parser.add_argument_group(GROUPS[group])
        for declared in fields(group):
            about: Description = declared.metadata["setting"]
            default = defaults.get(declared.name, declared.default)
            shown = f"{default:g}" if isinstance(default, float) else "on" if default is True else default
            text = about.help if default is None or default is False else f"{about.help} Default: {shown}."
            value = "|".join(map(str, about.choices or ())) or about.unit.upper().replace("WXH", "WxH") or "N"
            form: dict[str, Any] = {"metavar": value}
            if kind(declared) is bool:
                form = {"action": argparse.BooleanOptionalAction if default else "store_true"}
            headings[GROUPS[group]].add_argument(
                f"--{declared.name.replace('_', '-')}",
                default=argparse.SUPPRESS,
                help=text.replace("%", "%%"),
                **form,
            )


def from_flags(namespace: argparse.Namespace) -> dict[str, Any]:
    given = {name: value for name, value in vars(namespace).items() if name in FIELDS}
    return {name: _parsed(name, value) if isinstance(value, str) else value for name, value in given.items()}


def from_file(path: Path) -> dict[str, Any]:
    """The settings in a TOML file, and `scene` if it names one. Paths in it count from its own folder.

    A file with camera `keys` is its own camera path.
    """
    document = read_toml(path)
    values: dict[str, Any] = {"camera": str(path)} if document.pop("keys", None) else {}
    for key, value in document.items():
        name = _known(key, [*FIELDS, "scene"], path)
        expected = _expected(name)
        if type(value) is int:  # a whole number may stand for any number, and for a name
            value = _parsed(name, str(value), path)
        if type(value) != expected:  # noqa: E721 (a bool is an int)
            raise UsageError(f"{path}: {key} cannot be {value!r}. Give {_KINDS[expected]}.")
        if names_a_path(name, value) and re.search(r"[\b\t\n\f\r]", value):
            raise UsageError(f"{path}: {key} cannot be {value!r}.{_BACKSLASHES}")
        if name == "denoiser" and ".py:" in value:
            raise UsageError(f"{path}: a settings file may not run code. Give --denoiser {value} yourself.")
        values[name] = str(path.parent / files.path_of(value)) if names_a_path(name, value) else value
    try:
        Options(values)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return values


def names_a_path(name: str, value: Any) -> bool:
    """Whether a setting's value is a file or a folder, and not a name such as `sky` or `Camera.001`."""
    if name in ("scene", "env"):
        return Path(value).suffix[1:].isalpha()  # a colour such as 1,1,0.5 ends in digits
    return name in ("weights", "cache") or (name == "camera" and value.lower().endswith(".toml"))


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Check the name and the folder.")
    if path.stat().st_size > LARGEST_TOML:
        raise UsageError(f"{path} is larger than {LARGEST_TOML >> 20} MB. Give it fewer camera keys.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        escape = re.match(r"Unescaped|Invalid hex|Escaped character", str(error))
        raise UsageError(f"{path} is not TOML in UTF-8: {error}.{_BACKSLASHES * bool(escape)}") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or nothing."""
    return "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(word, list(known), 1))


def _known(key: str, known: list[str], place: object) -> str:
    name = key.replace("-", "_")
    if name not in known:
        remedy = suggestion(name, known) or f" It may hold {', '.join(known)}."
        raise UsageError(f"{place}: there is no setting '{key}'.{remedy}")
    return name


def _expected(name: str) -> Any:
    return str if name == "scene" else kind(FIELDS[name])


def _parsed(name: str, text: str, place: object = "") -> Any:
    expected = _expected(name)
    try:
        if expected is int and not math.isfinite(float(text)):
            raise ValueError
        return {"true": True, "false": False}[text.lower()] if expected is bool else expected(text)
    except (KeyError, ValueError):
        raise UsageError(
            f"{place}{': ' * bool(place)}{name} cannot be '{text}'. Give {_KINDS[expected]}."
        ) from None
