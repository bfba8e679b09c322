"""Sweeps on one machine. The brain data is simulated."""

import gc
import json
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import false_discovery_control

from neurocomp import InputError, load_result, run_regularization, run_rsa, run_sweep
from neurocomp.commands.sweep.scoring import Scoring
from neurocomp.commands.sweep.study import read_study
from neurocomp.report.output import to_json
from notebooks.simulation import save_volume

MODELS = ["pixels", "allcnn_light", "allcnn_heavier", "untrained:allcnn_light"]


@pytest.fixture
def study(tmp_path, folder, rng):
    """Writes a study of two regions, with more lines for [rsa] or after it."""
    np.savez(tmp_path / "brain.npz", IT=rng.random((7, 91)), V1=rng.random((7, 91)))

    def write(models=MODELS, rsa="bootstrap = 40", rest=""):
        (path := tmp_path / "study.toml").write_text(
            f'[rsa]\nmodel = {json.dumps(models)}\nimages = "images"\n{rsa}\n'
            f'[rsa.brain]\nIT = "brain.npz:IT"\nV1 = "brain.npz:V1"\n{rest}'
        )
        return path

    # A sweep collects garbage before each model. Freezing spares it the search of every library.
    gc.freeze()
    yield write
    gc.unfreeze()


def test_models_scored_apart_equal_one_rsa_of_them_all(cli, study, folder, tmp_path):
    found = cli("sweep", study(), "--json", "--out", tmp_path / "out")["leaderboards"][1]
    names = [x["name"] for x in found["models"]]
    together = run_rsa(names, images=folder, brain=f"{tmp_path}/brain.npz:V1", bootstrap=40)
    for ours, theirs in zip(found["models"], together.models, strict=True):
        expected = [theirs.score, *theirs.ci, theirs.q_bootstrap]
        assert [ours["score"], *ours["ci"], ours["q_bootstrap"]] == pytest.approx(expected)
    assert found["roi"] == "V1" and (np.diff([x["score"] for x in found["models"]]) <= 0).all()
    pairs = pd.read_csv(tmp_path / "out/comparisons.csv").query("roi == 'V1'")
    assert [*zip(pairs.a, pairs.b, strict=True)] == [(x.a, x.b) for x in together.comparisons]
    np.testing.assert_allclose(pairs.p_bootstrap, [x.p_bootstrap for x in together.comparisons])
    np.testing.assert_allclose(pairs.q_bootstrap, false_discovery_control(pairs.p_bootstrap))
    assert [x["q_against_best"] for x in found["models"][1:]] == pytest.approx(
        pairs.q_bootstrap[:3]
    )
    assert len(load_result(tmp_path / "out").to_frame()) == 8


def test_a_stopped_sweep_goes_on_and_a_changed_one_does_not(study, monkeypatch):
    scored, score = [], Scoring.__call__

    def counted(self, job):
        scored.append(job[0])
        if len(scored) == 3:
            raise KeyboardInterrupt
        return score(self, job)

    monkeypatch.setattr(Scoring, "__call__", counted)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(study())
    resumed = run_sweep(study())
    assert scored == [*MODELS[:3], *MODELS[2:]] and resumed.n_reused == 2
    assert resumed.to_frame().equals(run_sweep(study(), cache=False).to_frame())
    assert run_sweep(study(["pixels"], "bootstrap = 41")).n_reused == 0


def test_a_failing_model_is_reported_while_the_rest_finish(cli, study):
    path = study(
        ["pixels", "allcnn_lihgt", "allcnn_light", "untrained:wrn_light"], 'layers = "conv2"'
    )
    result = run_sweep(path)
    assert {x.name for x in result.leaderboards[0].models} == {"pixels", "allcnn_light"}
    assert "Did you mean allcnn_light" in result.failures["allcnn_lihgt"]
    assert "No layer matches" in result.failures["untrained:wrn_light"] and "FAILED" in str(result)
    assert "Everything failed" in cli("sweep", study(["nothing"]), status=2)


def test_paths_name_their_models_and_stay_private_and_whole(cli, study, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "best.safetensors").write_text("damaged")
    result = run_sweep(
        study(["pixels", "a/best.safetensors", str(tmp_path / "b/best.safetensors")])
    )
    assert [*result.failures] == ["a/best.safetensors", "b/best.safetensors"]
    assert str(tmp_path) not in to_json(result)
    (path := study()).write_text(path.read_text().replace("brain.npz", "result.npz"))
    (tmp_path / "brain.npz").rename(tmp_path / "result.npz")
    assert "would alter the input" in cli("sweep", path, "--out", tmp_path, status=2)


def test_recipes_by_seeds_are_trained_once_and_scored_as_models(study, pictures, tmp_path):
    for k, picture in enumerate(pictures):
        (tmp_path / "data" / "ab"[k % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).resize((8, 8)).save(tmp_path / "data" / "ab"[k % 2] / f"{k}.png")
    train = '[train]\nrecipe = "allcnn_study"\ndata = "data"\nfraction = 1\n'
    train += "epochs = 1\nbatch_size = 4\n"
    path = study(
        [], rest=train + 'seed = [0, 1]\nwithout = [[], ["flip", "shear"]]\ntest_views = 0'
    )
    result = run_sweep(path, out=(out := tmp_path / "out"))
    names = {"allcnn_study,without=nothing", "allcnn_study,without=flip+shear"}
    assert {(x.name, len(x.seed_scores)) for x in result.leaderboards[0].models} == {
        (x, 2) for x in names
    }
    assert [*result.to_frame("runs").without] == ["", "flip shear"] * 2
    run = out / "runs/allcnn_study,without=nothing/seed1"
    assert load_result(run).recipe.seed == 1
    with pytest.raises(InputError, match="No comparison"):  # but it reads the run
        run_regularization(run)
    again = run_sweep(path, out=out)
    Image.new("RGB", (8, 8)).save(tmp_path / "data/a/1.png")
    with pytest.raises(InputError, match="holds another run, with data"):
        run_sweep(path, out=out)
    assert again.n_reused == 6 and to_json(again.leaderboards[0]) == to_json(result.leaderboards[0])


def test_the_catalogues_regions(real_data, tmp_path):
    real_data("kriegeskorte92", "cichy92")
    (path := tmp_path / "study.toml").write_text(
        '[rsa]\nmodel = "pixels"\ninput-size = 16\nbootstrap = 0\n'
        'dataset = ["cichy92", "kriegeskorte92"]\nroi = ["it", "EVC"]'
    )
    result = run_sweep(path)
    assert [(x.roi, x.n_subjects) for x in result.leaderboards] == [
        ("IT", 15),
        ("EVC", 15),
        ("IT", 4),
    ]
    assert "kriegeskorte92 has no EVC." in result.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a table"),
        ("[rsa", "study.toml"),
        ('[rsa]\nmodels = ["pixels"]', "Did you mean model"),
        ('[rsa]\nmodel = "pixels"\nbootstrap = "many"', "Expected `int`"),
        ('[rsa]\nmodel = "pixels"\nroi = "V9"', "Unknown ROI"),
        ("[rsa]", "takes 1 to"),
        ("[train]\nseed = []", "leaves no run"),
        ("[train]\nseed = [1, 1]", "each value once"),
        ('[train]\naugmentation = ["light", "heavy"]', "Did you mean heavier"),
        ('[train]\ndata = "nowhere"', "no folder"),
        ("[train]", "needs --out"),
    ],
)
def test_mistakes_in_the_file_are_named_at_once(cli, tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    assert message in cli("sweep", tmp_path / "study.toml", status=2)


def test_a_sweep_takes_responses_areas_and_ready_made_rdms_as_rsa_does(rng, folder, tmp_path):
    for k in (1, 2, 3):
        save_volume(tmp_path / f"sub-{k}_betas.nii", rng.normal(size=(4, 4, 2, 14)))
    (tmp_path / "rois").mkdir()
    for k, roi in enumerate(["V1", "V2"]):
        save_volume(tmp_path / f"rois/{roi}.nii", np.indices((4, 4, 2))[2] == k)
    np.save(tmp_path / "given.npy", np.where(np.arange(91) < 4, np.nan, rng.random((2, 91))))
    options = {"model": "pixels", "images": "images", "model_rdms": "given.npy", "mask": "rois"}
    options |= {"responses": "sub-*_betas.nii", "brain_distance": "euclidean", "bootstrap": 20}
    lines = [f"{key} = {json.dumps(x)}" for key, x in (options | {"roi": ["V1", "V2"]}).items()]
    (tmp_path / "study.toml").write_text("\n".join(["[rsa]", *lines]))
    boards = run_sweep(tmp_path / "study.toml").leaderboards
    assert [board.roi for board in boards] == ["V1", "V2"]
    with chdir(tmp_path):
        together = {x.name: (x.score, *x.ci) for x in run_rsa(**options, roi="V2").models}
    for model in boards[1].models:
        assert (model.score, *model.ci) == pytest.approx(together[model.name])
        assert np.isnan(model.score_centered) == (model.name == "given")


def test_paths_after_a_prefix_count_from_the_file_and_labels_are_no_paths(tmp_path):
    (study := tmp_path / "study.toml").write_text(
        '[rsa]\nmodel = ["prf:./maps", "untrained:./run", "timm:a/b"]\nconditions = ["a", "b", 3]'
    )
    grid = read_study(study).grid
    assert [x.model for x in grid.models] == [
        f"prf:{tmp_path}/maps",
        f"untrained:{tmp_path}/run",
        "timm:a/b",
    ]
    assert grid.options.conditions == ["a", "b", 3]
    study.write_text('[rsa]\nmodel = {mine = "pixels"}')
    with pytest.raises(InputError, match="not a table"):
        read_study(study)
