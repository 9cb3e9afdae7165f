"""`hushlight render`: one converged still."""

from denoise import exr
from denoise.errors import UsageError
from tracer.app import console, encoding, files, output, staging
from tracer.app.options import Options
from tracer.app.settings import StillSettings
from tracer.display import Display, DisplaySettings
from tracer.settings import TraceSettings


def run(options: Options, scene: str, output_name: str, overwrite: bool) -> None:
    path, time, spp = (
        files.path_of(output_name),
        options[StillSettings].time,
        int(options[TraceSettings].spp),
    )
    if path.suffix.lower() not in (".png", ".exr"):
        raise UsageError(f"Cannot write '{output_name}'. Name a file that ends in .png or .exr.")
    if not spp:
        raise UsageError("A still with 0.5 spp would have holes. Give a whole number, or use `record`.")
    files.claim([path], overwrite)
    staging.start_device(options)
    shot = staging.open_shot(scene, options)
    renderer = staging.create_renderer(shot, options.replaced(spp=1.0), "none")
    staging.announce()
    with console.progress_bar("Rendering", spp) as advance:
        image = renderer.reference(time, spp, shot.path(time) if shot.path else None, progress=advance)
    picture = Display(options[DisplaySettings])(image).to_numpy()
    if hint := staging.black_hint(picture, options):
        console.say(hint)
    if path.suffix.lower() == ".exr":
        output.write_exr(path, exr.download(image))
    else:
        encoding.write_png(path, picture)
    print(console.plain(f"Wrote {path}."))
