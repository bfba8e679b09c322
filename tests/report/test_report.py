"""Saved results, and the HTML report, in a real browser too."""

import json
import os
import shutil
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait

from benchmarks.simulation import new_images_and_subjects
from neurocomp import InputError, load_result, run_prf_identify, run_rsa
from neurocomp.labelled.images import load_images
from neurocomp.report import prf_figures, rsa_figures
from neurocomp.report.output import to_json
from neurocomp.storage import records
from tests.conftest import unavailable

HOSTILE = "<img src=x onerror=window.hit=1>$$x$$"


@pytest.fixture
def rsa(rng):
    models, brain = new_images_and_subjects(rng, 7, 3, 14)
    return lambda **options: run_rsa(
        brain=brain,
        model_rdms={HOSTILE: models["a"], "=b": models["b"]},
        **{"bootstrap": 30} | options,
    )


@pytest.fixture
def identified(rng, folder, tmp_path):
    """Two simulated subjects, two areas and two maps."""
    (folder / "item1.png").rename(folder / f"{HOSTILE}.png")
    prfs = pd.DataFrame({"x": rng.uniform(1, 3, 40), "y": rng.uniform(-3, 3, 40), "sigma": 1})
    return run_prf_identify(
        ["luminance", "gbvs"],
        images=folder,
        responses={name: rng.random((14, 40)) for name in ("</script><b>", "$$y$$")},
        prfs=[prfs.assign(roi=["V1", HOSTILE] * 20)] * 2,
        radius=5.5,
        permutations=10,
        out=tmp_path / "out",
    )


def test_a_result_opens_whole(rsa, tmp_path):
    (result := rsa(out=tmp_path / "out")).save(tmp_path / "mine")
    for again in load_result(tmp_path / "mine"), load_result(tmp_path / "out"):
        assert (to_json(again), repr(again.models)) == (to_json(result), repr(result.models))
        np.testing.assert_equal(again.combined_rdms().values, result.combined_rdms().values)
    layers = pd.read_csv(tmp_path / "out/layers.csv")
    np.testing.assert_allclose(result.to_frame("Layers").score, layers.score)
    assert [*result.to_frame().model] == [HOSTILE, "=b"] and HOSTILE in str(result)


def test_what_is_no_result_is_refused_and_nothing_is_unpickled(rsa, tmp_path, monkeypatch):
    rsa().save(good := tmp_path / "good.npz")
    (tmp_path / "cut.npz").write_bytes(good.read_bytes()[:-99])
    np.save(tmp_path / "array.npy", [1])
    np.savez(tmp_path / "pickled.npz", record=np.array([Path()]))
    tree = json.dumps({"format_version": 1, "tree": {"RSAResult": {"roi": {"Popen": {}}}}})
    np.savez(tmp_path / "foreign.npz", record=np.frombuffer(tree.encode(), "u1"))
    for name in ("cut.npz", "array.npy", "pickled.npz", "foreign.npz"):
        with pytest.raises(InputError, match="damaged, or not a result"):
            load_result(tmp_path / name)
    monkeypatch.setattr(records, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade"):
        load_result(good)


def test_the_methods_follow_the_settings(rsa, tmp_path):
    def page(**options):
        rsa(out=tmp_path, **options)
        return (tmp_path / "report.html").read_text("utf-8")

    usual, other = page(), page(metric="spearman", bootstrap=0, seed=5)
    assert "Kendall τ_A" in usual and "30 draws" in usual and "Schütt, Kipnis" in usual
    assert "by Spearman" in other and "seed was 5" in other and "Schütt" not in other
    assert HOSTILE not in usual + rsa()._repr_html_() and str(tmp_path) not in usual


def test_a_failed_write_leaves_the_earlier_result_whole(rsa, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    rsa(out=tmp_path)
    before = {x.name: x.read_bytes() for x in tmp_path.iterdir()}
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="No space"):
        rsa(out=tmp_path, seed=1)
    assert {x.name: x.read_bytes() for x in tmp_path.iterdir()} == before


def test_an_earlier_results_figure_does_not_stay(cli, tmp_path, folder):
    for k in range(4):
        (tmp_path / "classes" / "ab"[k % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / f"item{k + 1}.png", tmp_path / "classes" / "ab"[k % 2])
    command = ["invariance", "--model", "pixels", "--input-size", 8, "--out", out := tmp_path / "o"]
    cli(*command, "--images", tmp_path / "classes")
    (out / "class_rdms.pdf").rename(out / "mine.pdf")
    cli(*command, "--images", folder)
    assert not (out / "class_rdms.png").exists() and (out / "mine.pdf").exists()


def test_a_folder_that_is_not_ours_keeps_its_files(cli, tmp_path, folder):
    for name in ("result.json", "class_rdms.png"):
        (tmp_path / name).write_text("mine")
    command = ["invariance", "--model", "pixels", "--input-size", 8, "--images", folder]
    assert "class_rdms.png, result.json" in cli(*command, "--out", tmp_path, status=2)
    assert (tmp_path / "class_rdms.png").read_text() == "mine"
    assert (tmp_path / "result.json").read_text() == "mine"


def test_figures_of_several_panels_go_into_the_callers_axes(rsa, identified):
    figure = Figure(layout="constrained", figsize=(10, 14))
    a, b, c = figure.subplots(3)
    rsa_figures.plot_rdms(rsa(), ax=a)
    prf_figures.plot_maps(identified, ax=b)
    assert prf_figures.plot_correlations(identified, ax=c) is figure
    figure.draw_without_rendering()
    assert [len(part.axes) for part in figure.subfigs] == [4, 9, 3]


@pytest.fixture
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        unavailable("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-background-networking disable-component-update"
    flags += " window-size=1300,2400" + " no-sandbox" * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        opened.set_network_conditions(offline=True, latency=0, throughput=0)
        yield opened


_PLACE = """
const plot = Bokeh.documents[0].get_model_by_name("plot0"), view = Bokeh.index.find_one(plot);
const {glyph, data_source} = plot.renderers[0], box = view.el.getBoundingClientRect();
const at = axis => view.frame[`${axis}_scale`].compute(data_source.get(glyph[axis].field)[0]);
return [box.left + at("x"), box.top + at("y")];
"""
_TOOLTIP = """
const all = node => [...node.querySelectorAll("*")].flatMap(
    x => [x, ...x.shadowRoot ? all(x.shadowRoot) : []]);
const image = all(document).find(x => x.tagName == "IMG" && x.src.startsWith("data:image/jpeg"));
return image?.naturalWidth && image.checkVisibility() && [image.src, image.parentNode.textContent];
"""
_SELECTED = """
return Bokeh.documents[0].get_model_by_name(arguments[0]).renderers.map(
    x => [...x.data_source.selected.indices]);
"""


@pytest.mark.usefixtures("full_figures")
def test_hover_shows_the_image_and_a_click_highlights_it_everywhere(identified, browser, tmp_path):
    browser.get((tmp_path / "out/report.html").as_uri())
    wait = WebDriverWait(browser, 30)
    wait.until(lambda x: x.execute_script("return window.Bokeh?.documents[0]?.is_idle"))
    pointer = webdriver.ActionChains(browser)
    pointer.w3c_actions.pointer_action.move_to_location(*map(round, browser.execute_script(_PLACE)))
    pointer.perform()
    picture, text = wait.until(lambda x: x.execute_script(_TOOLTIP))
    assert picture == identified.thumbnails[0] and HOSTILE == identified.images[0] in text
    webdriver.ActionChains(browser).click().perform()
    for plot in ("plot0", "plot1", "plot2"):
        wait.until(lambda x, plot=plot: x.execute_script(_SELECTED, plot) == [[0], [0]])
    assert browser.execute_script("return window.hit") is None
    assert [x for x in browser.get_log("browser") if x["level"] == "SEVERE"] == []


def test_a_thumbnail_is_small_and_keeps_no_metadata(tmp_path):
    Image.new("RGB", (900, 600)).save(tmp_path / "a.jpg", comment="Patient 7")
    data = b64decode(load_images(tmp_path).thumbnail(0).partition(",")[2])
    assert b"Patient" not in data and len(data) < 2000
