"""The simulated observers, the catalogue's recordings, and pRF models in RSA."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import neurocomp
from neurocomp import InputError
from neurocomp.datasets import catalogue, thesis_stimuli
from neurocomp.prf import predict
from neurocomp.prf.template import template_prfs
from neurocomp.progress import silent

AREAS = ("V1", "V2", "V3", "hV4", "LO12", "V3AB")


def test_the_default_is_simulated_and_says_so_everywhere(cli, tmp_path):
    command = ["prf-identify", "--map", "icf", "--roi", "V1"]
    result = cli(*command, "--out", tmp_path, "--json")
    assert result["simulated"] and (result["n_images"], result["chance"]) == (45, 1 / 45)
    assert len(result["results"]) == 2
    for row in result["results"]:
        assert row["accuracy"] > 0.1 and row["p"] < 0.01 and len(row["confidence"]) == 45
        assert row["n_voxels"] + sum(row["removed"].values()) == 1500
    assert all(pd.read_csv(path).simulated.all() for path in tmp_path.glob("*.csv"))
    assert len([*tmp_path.glob("*.png")]) == 4 and len([*tmp_path.glob("prepared_stimuli/*")]) == 45

    again = [sys.executable, "-X", "importtime", "-m", "neurocomp", *command]
    run = subprocess.run(again, capture_output=True, text=True, check=True)
    assert "SIMULATED" in run.stdout and "no evidence" in run.stdout and " torch" not in run.stderr


def test_every_figure_says_that_it_is_simulated():
    from neurocomp.report.prf_figures import figures

    result = neurocomp.run_prf_identify("luminance", permutations=10)
    assert result.rois == AREAS
    assert all("simulated" in figure.get_supxlabel() for figure in figures(result).values())


def test_the_sample_crops_do_not_overlap():
    for photograph in catalogue.crops()["samples45"].photographs:
        for a, b in combinations(photograph.boxes, 2):
            assert any(a[k] + a[k + 2] <= b[k] or b[k] + b[k + 2] <= a[k] for k in (0, 1))


def test_the_thesiss_stimuli_fade_into_grey(real_data):
    folder = real_data("bsds45")
    stimuli = thesis_stimuli.from_catalogue(catalogue.crops()["bsds45"], silent)
    crops = pd.read_csv(folder / "crops.csv")
    assert [f"{label}.jpg" for label in stimuli.labels] == [*crops.file]
    _, name, left, top, width, height = crops.to_numpy().tolist()[7]
    with Image.open(folder / name) as image:
        crop = image.convert("L").crop((left, top, left + width, top + height)).resize((538, 538))
    eccentricity = np.hypot(*(np.indices((538, 538)) - 268.5)) * 11 / 538
    found, plain = stimuli.sources[7] - 128.0, np.asarray(crop) - 128.0
    assert (found == plain)[eccentricity < 4.5].all() and not found[eccentricity > 5.5].any()
    np.testing.assert_allclose(
        *(x[abs(eccentricity - 5) < 0.002] for x in (found, plain / 2)), atol=1
    )


def test_miyawaki_is_identified_and_shuffled_responses_are_not(real_data):
    real_data("miyawaki")
    options = {"dataset": "miyawaki", "normalize": "voxel"}
    result = neurocomp.run_prf_identify("luminance", **options)
    [row] = result.results
    assert not result.simulated and result.chance == 0.1
    assert row.accuracy >= 0.75 and row.p < 0.001
    shuffled = [
        neurocomp.run_prf_identify("luminance", shuffle=True, seed=seed, **options).results[0]
        for seed in range(8)
    ]
    assert np.mean([row.accuracy for row in shuffled]) < 0.2
    with pytest.raises(InputError, match="Unknown ROI 'V2'"):
        neurocomp.run_prf_identify("luminance", roi="V2", **options)


def test_a_made_up_file_of_kays_layout_at_full_size(rng, cache):
    coarse = rng.uniform(-0.5, 0.5, (1870, 8, 8)).astype(np.float32)
    stimuli = coarse.repeat(16, 1).repeat(16, 2)
    signal = predict(stimuli + 0.5, *rng.uniform([[-7], [-7], [1]], [[7], [7], [3]], (3, 8428)), 10)
    roi = np.arange(8428) % 8
    responses = (signal - signal.mean(axis=0)) / signal.std(axis=0) * (roi != 7)
    responses = (responses + 2 * rng.normal(size=signal.shape)).astype(np.float32)
    responses[5, 1] = np.nan
    content = {
        "stimuli": stimuli[:1750],
        "stimuli_test": stimuli[1750:],
        "responses": responses[:1750],
        "responses_test": responses[1750:],
        "roi": roi,
        "roi_names": ["Other", "V1", "V2", "V3", "V3A", "V3B", "V4", "LatOcc"],
    }
    (path := cache / "kay2008/kay_images.npz").parent.mkdir()
    np.savez(path, **content)
    result = neurocomp.run_prf_identify("luminance", dataset="kay2008", permutations=100)
    assert result.n_images == 120 and result.rois == ("V1", "V2", "V3", "hV4", "V3AB")
    assert all(row.accuracy > 0.9 for row in result.results)
    assert result.results[0].removed["invalid"] == 1 and result.results[-1].n_voxels > 2000
    assert "LO12" in result.notes[-1]  # its voxels are noise

    np.savez(path, **content | {"responses": responses[:1750].T})
    with pytest.raises(InputError, match=r"responses is \(8428, 1750\)"):
        neurocomp.run_prf_identify("luminance", dataset="kay2008")


def test_prf_models_against_early_visual_cortex(real_data):
    real_data("cichy92", "kriegeskorte92")
    options = {"dataset": "cichy92", "roi": "EVC", "bootstrap": 0}
    plain = neurocomp.run_rsa(["prf:contrast", "prf:luminance"], **options)
    normalized = neurocomp.run_rsa("prf:contrast", normalize="voxel", **options)
    contrast, luminance, z_scored = (x.layers[0].score for x in [*plain.models, *normalized.models])
    # On SciPy, contrast scores 0.03 to 0.10, as the template's voxels crowd the fovea or do not.
    assert luminance < 0.03 < contrast < min(0.1, z_scored)
    assert "template" in plain.caveats[0]


def test_a_prf_model_of_own_images_needs_their_radius(rng, pictures):
    options = {"images": pictures, "brain": rng.random((3, 91)), "bootstrap": 0}
    with pytest.raises(InputError, match="--radius"):
        neurocomp.run_rsa("prf:luminance", **options)
    rdms = neurocomp.run_rsa("prf:luminance", radius=3, **options).model_rdms["prf:luminance"]
    grey = np.array([Image.fromarray(x).convert("F") for x in pictures])
    expected = 1 - np.corrcoef(predict(grey, *template_prfs("V2", 1000, 3), radius=3))
    np.testing.assert_allclose(rdms.square()[1], expected, atol=1e-5)
