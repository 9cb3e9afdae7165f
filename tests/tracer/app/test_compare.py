import csv
import io
import json
import os
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

import scenes
from denoise import ghosting, metrics
from tracer import Renderer
from tracer.app.compare.references import References
from tracer.app.compare.report import verdict

pytestmark = pytest.mark.whole_frames

DETUNED = Path(__file__).with_name("detuned.py")
NAME = "=1+1 </script><img src=x onerror='document.title=1'> [b]"
SMALL = ("--size", "48x32", "--warmup", 4, "--reference-spp", 16, "--cache", "cache")


@pytest.fixture(autouse=True)
def _named(monkeypatch):
    def named():
        scene = scenes.load("cornell")
        scene.name = NAME
        return scene

    monkeypatch.setitem(scenes.BUILTIN, "named", named)


def results(folder="report"):
    return json.loads(Path(folder, "metrics.json").read_text())


@pytest.mark.parametrize(
    ("scene", "detuned", "kind"),
    [
        ("ghost-history", "NeverRejects", "stale_history"),
        ("ghost-disocclusion", "BlursWhatIsNew", "disocclusion_blur"),
        ("ghost-noise-trail", "LeavesWhatIsNew", "noise_trail"),
    ],
)
def test_the_ghosting_scores_tell_the_kinds_apart(hushlight, scene, detuned, kind):
    denoisers = ("none", f"{DETUNED}:Tuned", f"{DETUNED}:{detuned}")
    clip = ("--size", "128x72", "--frames", "8:16", "--fps", 30, "--warmup", 8, "--bounces", 2, "--no-sweep")
    hushlight("compare", scene, *SMALL, *clip, "--denoisers", *denoisers, "-o", "report")
    raw, tuned, spoilt = results()["scenes"][0]["results"]
    rises = {one: spoilt[one] - tuned[one] for one in ghosting.CURES}
    assert rises[kind] > 2 * max(rise for one, rise in rises.items() if one != kind)
    assert (spoilt["dominant"], spoilt["cure"]) == (kind, ghosting.CURES[kind])
    assert raw["stale_history"] < 0.1 and raw["cure"] is None


def test_the_verdict_keeps_to_the_budget():
    def row(name, milliseconds, *points):
        curve = [dict(zip(("stability", "psnr", "temporal_psnr", "lag"), one, strict=True)) for one in points]
        return {"denoiser": name, "frame_ms": milliseconds, "fits_budget": milliseconds < 8, "curve": curve}

    rows = [row("slow", 9, (0.8, 40, 50, 1)), row("quick", 5, (0, 31, 33, 1), (1, 29, 38, 6))]
    closest, steadiest = verdict(rows, 8)
    assert "quick at stability 0," in closest and "quick at stability 1," in steadiest
    warning, both = verdict(rows[:1], 8)
    assert warning.startswith("Nothing fits 8 ms; slow takes 9.0")
    assert both.startswith("Closest and steadiest: slow,")


def test_scores_are_those_of_the_python_api_on_the_same_samples(hushlight):
    variants = ("none", "none:spp=4", "svgf")
    arguments = (
        "named",
        "light-switch",
        *SMALL,
        "--frames",
        "5:7",
        "--budget-ms",
        1e6,
        "--denoisers",
        *variants,
    )
    printed = hushlight("compare", *arguments, "-o", "report").out
    assert NAME in printed and " within 1e+06 ms: svgf at stability" in printed
    report = results()
    raw, more, svgf = report["scenes"][0]["results"]

    renderer = Renderer(scenes.load("cornell"), (48, 32), "none")
    halves = [renderer.reference(6 / 60, 8, seed=seed).to_numpy() for seed in (1, 2)]
    assert raw["per_frame"]["psnr"][1] == pytest.approx(
        metrics.psnr(renderer.step(6 / 60, index=6).to_numpy(), *halves), abs=0.01
    )
    assert raw["psnr"] + 3 < more["psnr"]
    assert raw["temporal_psnr"] + 5 < svgf["temporal_psnr"]
    assert [point["stability"] for point in svgf["curve"]] == [0, 0.5, 0.8, 1]
    assert report["mean"][0]["ssim"] == pytest.approx(
        np.mean([s["results"][0]["ssim"] for s in report["scenes"]])
    )

    rows = list(csv.DictReader(Path("report/metrics.csv").read_text().splitlines()))
    assert [(row["scene"], row["denoiser"]) for row in rows] == [
        (s, v) for s in (f"'{NAME}", "light-switch") for v in variants
    ]
    assert (float(rows[0]["flip"]), rows[0]["fits_budget"]) == (raw["flip"], "True")


def test_a_reference_is_rendered_again_only_if_its_picture_changes(backend, tmp_path):
    renderer, references, rendered = (
        Renderer(scenes.load("cornell"), (16, 16), "none"),
        References(str(tmp_path), 4),
        [],
    )

    def fresh():
        rendered.clear()
        return references.get(renderer, 0, None, rendered.append), bool(rendered)

    first, _ = fresh()
    again, was_rendered = fresh()
    assert np.array_equal(first, again) and not was_rendered
    assert not np.array_equal(first[0], first[1])
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:200])
    assert fresh()[1]
    renderer.scene.nodes[0].meshes[0].material.base_color = (0.7, 0.71, 0.68)
    assert fresh()[1]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--frames 1", "two frames"),
        ("--size 8x8", "11"),
        ("--denoisers svgf oops", "oops"),
        ("absent.glb", "absent"),
    ],
)
def test_mistakes_are_found_before_any_work(hushlight, flags, named):
    (message,) = hushlight(
        "compare", "cornell", *flags.split(), "--cache", "cache", "-o", "report", status=2
    ).err.splitlines()
    assert named in message
    assert not list(Path().iterdir())


@pytest.fixture
def browser(program, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in (
        *("--headless", "--window-size=1000,1400", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    ):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


def test_the_report_wipes_and_plays_in_a_browser(hushlight, browser, tmp_path):
    hushlight(
        "compare",
        "named",
        *SMALL,
        "--size",
        "48x48",
        "--frames",
        "4:7",
        "--denoisers",
        "none",
        "svgf",
        "--no-sweep",
        "-o",
        "report",
    )
    browser.get(Path("report/index.html").rename(tmp_path / "alone.html").as_uri())
    find, wait = (
        lambda selector: browser.find_element(By.CSS_SELECTOR, selector),
        WebDriverWait(browser, 60, 0.05),
    )
    assert find("section h2").text == NAME
    assert not browser.find_elements(By.TAG_NAME, "img")
    assert len(browser.find_elements(By.CSS_SELECTOR, ".over-time polyline")) == 2

    def shown():
        browser.execute_async_script("setTimeout(() => requestAnimationFrame(arguments[0]), 100)")
        picture = PIL.Image.open(io.BytesIO(find("canvas").screenshot_as_png)).convert("RGB")
        return np.asarray(picture.resize((48, 48), PIL.Image.Resampling.NEAREST), int)

    def drag_to(fraction):
        offset = round((fraction - 0.5) * (find(".divider").size["width"] - 4))
        webdriver.ActionChains(browser, 0).click_and_hold(find(".divider")).move_by_offset(
            offset, 0
        ).release().perform()

    browser.execute_script("document.querySelector('.wipe').style.width = '480px'")
    wait.until(lambda _: find("output").text == "Frame 4")
    drag_to(1)
    raw = shown()
    drag_to(0)
    denoised = shown()
    assert np.abs(np.diff(raw, axis=1)).mean() > 2 * np.abs(np.diff(denoised, axis=1)).mean()
    drag_to(0.25)
    wait.until(lambda _: np.array_equal(shown()[1:-1, 1:10], raw[1:-1, 1:10]))
    assert np.array_equal(shown()[1:-1, 14:-1], denoised[1:-1, 14:-1])

    Select(find(".right")).select_by_visible_text("none")
    wait.until(lambda _: np.array_equal(shown()[1:-1, 14:-1], raw[1:-1, 14:-1]))
    find(".errors").click()
    wait.until(lambda _: np.abs(shown() - raw).mean() > 20)
    find(".play").click()
    wait.until(lambda _: find("output").text == "Frame 6")
    assert browser.get_log("browser") == []
