"""`hushlight info`: what this machine and this installation offer."""

import json as json_format
from dataclasses import asdict

import scenes
from denoise import catalog, device, hardware
from tracer import __version__
from tracer.app import console
from tracer.app.options import Options


def run(options: Options, json: bool) -> None:
    found = {backend: hardware.devices(backend) for backend in hardware.BACKENDS}
    automatic = device.running()
    described = {name: (build.__doc__ or "").partition("\n")[0] for name, build in scenes.BUILTIN.items()}
    if json:
        report = {
            "version": __version__,
            "backend": automatic.backend,
            "devices": [asdict(one) for listed in found.values() for one in listed],
            "scenes": described,
            "denoisers": catalog.NAMES,
        }
        print(json_format.dumps(report, indent=2))
        return
    rows: list[tuple[object, ...]] = []
    for backend, listed in found.items():
        rows += [
            (backend, one.index, one.name, f"{one.kind}, chosen by auto" if one == automatic else one.kind)
            for one in listed
        ] or [(backend, "", "not available", "")]
    print(f"Hushlight {__version__}\n")
    console.table(("Back end", "Device", "Name", "Kind"), rows, text_columns=4)
    print()
    console.table(("Scene", ""), described.items(), text_columns=2)
    print()
    marked = [(name + " (default)" * (name == catalog.DEFAULT), text) for name, text in catalog.NAMES.items()]
    console.table(("Denoiser", ""), marked, text_columns=2)
