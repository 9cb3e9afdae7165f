"""A run's losses as a picture."""

import io

from matplotlib.figure import Figure

from denoise.kpcn.training.checkpoint import Record


def to_png(record: Record) -> bytes:
    figure = Figure(figsize=(10, 4), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    steps, held_out, psnr = zip(*record.validations, strict=True)
    losses.plot(*zip(*record.losses, strict=True), linewidth=0.8, label="training scenes")
    losses.plot(steps, held_out, marker=".", label="unseen scenes")
    losses.set(xlabel="step", title="Loss")
    losses.legend()
    scores.plot(steps, psnr, marker=".", color="C1")
    scores.set(xlabel="step", ylabel="dB", title="PSNR on unseen scenes")
    scores.grid(alpha=0.3)
    figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()
