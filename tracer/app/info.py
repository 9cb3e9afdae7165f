"""`hushlight info`: what this machine and this installation offer."""

import json as json_format
from dataclasses import asdict

import scenes
from denoise import catalog, device, hardware
from denoise.kpcn.network import ARCHITECTURES
from scenes.generator import PREFIX
from tracer import __version__
from tracer.app import console
from tracer.app.options import Options


def run(options: Options, json: bool) -> None:
    found = {backend: hardware.devices(backend) for backend in hardware.BACKENDS}
    automatic = device.running()
    described = {name: (build.__doc__ or "").partition("\n")[0] for name, build in scenes.BUILTIN.items()}
    networks = {
        name: {"parameters": one.parameters, "multiply_adds_per_pixel": one.multiply_adds}
        for name, one in ARCHITECTURES.items()
    }
    if json:
        report = {
            "version": __version__,
            "backend": automatic.backend,
            "devices": [asdict(one) for listed in found.values() for one in listed],
            "scenes": described,
            "denoisers": catalog.NAMES,
            "networks": networks,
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
    generated = f"{PREFIX}N", "A generated room, stair hall, courtyard or street, from the seed N."
    console.table(("Scene", ""), [*described.items(), generated], text_columns=2)
    print()
    marked = [
        (name + " (default)" * (name == catalog.automatic()), text) for name, text in catalog.NAMES.items()
    ]
    console.table(("Denoiser", ""), marked, text_columns=2)
    print()
    sizes = [(name, *(f"{count:,.0f}" for count in counts.values())) for name, counts in networks.items()]
    console.table(("Network of kpcn", "Parameters", "Multiply-adds a pixel"), sizes)
