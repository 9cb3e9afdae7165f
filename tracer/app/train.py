"""`hushlight train`: weights for `kpcn`, from a data set."""

from denoise.errors import UsageError
from denoise.kpcn import weights
from denoise.kpcn.clips import Dataset
from denoise.kpcn.network import ARCHITECTURES
from denoise.kpcn.training.settings import TrainingSettings
from tracer.app import console, files, staging
from tracer.app.options import Options


def run(
    options: Options,
    folder: str,
    output_name: str,
    overwrite: bool,
    resume: bool,
    network: str,
    start: str | None,
) -> None:
    path = files.path_of(output_name)
    if path.suffix.lower() != ".safetensors":
        raise UsageError(f"Cannot write '{output_name}'. Name a file that ends in .safetensors.")
    checkpoint, picture = path.with_suffix(".checkpoint"), path.with_suffix(".png")
    if resume and not checkpoint.is_file():
        raise UsageError(f"There is no {checkpoint} to resume from. Leave out --resume to begin.")
    files.claim([checkpoint], overwrite or resume, "--resume to go on from it, or --overwrite to begin again")
    files.claim([path, picture], overwrite or resume)
    data = Dataset(files.path_of(folder))
    architecture = ARCHITECTURES["fast" if network == "fast" else "balanced"]
    beginning = weights.load(files.path_of(start)) if start else architecture
    try:
        from denoise.kpcn.training import plot
        from denoise.kpcn.training.run import Run
    except ModuleNotFoundError as error:
        raise UsageError(f"Training needs {error.name}. Run: pip install torch matplotlib") from None
    staging.start_device(options)
    staging.announce()
    training = Run(data, beginning, options[TrainingSettings], checkpoint if resume else None)
    with console.progress_bar("Training, in percent", 100) as advance:
        for validated in training:
            advance(100 * training.progress)
            if validated:
                for target, content in (
                    (checkpoint, training.checkpoint()),
                    (picture, plot.to_png(training.record)),
                ):
                    with files.writing(target) as unfinished:
                        unfinished.write_bytes(content)
                step, loss, psnr = training.record.validations[-1]
                console.say(f"Step {step:,}: loss {loss:.5f} and {psnr:.2f} dB on unseen scenes.")
    with files.writing(path) as unfinished:
        unfinished.write_bytes(training.weights().to_bytes())
    print(console.plain(f"Wrote {path}, and the losses to {picture}."))
