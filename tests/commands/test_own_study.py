"""A user's images, responses and pRFs. All are simulated."""

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats
from scipy.io import savemat
from scipy.spatial.distance import pdist

import neurocomp
from neurocomp import InputError
from neurocomp.formats.responses.reading import load_responses
from tests.prf.test_prediction import dense

N_VOXELS = 60


@pytest.fixture
def prfs(rng):
    eccentricity, angle = rng.uniform(1, 4, N_VOXELS), rng.uniform(0, 7, N_VOXELS)
    columns = {
        "voxel": [f"v{k}" for k in range(N_VOXELS)],
        "x": eccentricity * np.cos(angle),
        "y": eccentricity * np.sin(angle),
        "sigma": 0.3 + 0.2 * eccentricity,
        "r2": rng.uniform(0.5, 0.9, N_VOXELS),
        "roi": ["V1"] * 40 + ["V2"] * 20,
    }
    return pd.DataFrame(columns).round(5)


@pytest.fixture
def predicted(pictures, prfs):
    grey = np.array([Image.fromarray(x).convert("F") for x in pictures], dtype=float)
    return 1000 * dense(grey, prfs.x, prfs.y, prfs.sigma, 5.5)


@pytest.fixture
def responses(rng, predicted, prfs):
    values = predicted + 0.5 * rng.normal(size=predicted.shape)
    labels = pd.Index([f"item{k + 1}" for k in range(len(values))], name="image")
    return pd.DataFrame(values.round(5), labels, [*prfs.voxel]).reset_index()


@pytest.fixture
def run(folder, responses, prfs):
    def identify(**options):
        usual = {"images": folder, "responses": responses, "prfs": prfs, "radius": 5.5}
        return neurocomp.run_prf_identify(
            **{"map": "luminance", "permutations": 20} | usual | options
        )

    return identify


def same(a, b):
    assert [(x.roi, x.n_voxels) for x in a.results] == [(x.roi, x.n_voxels) for x in b.results]
    for x, y in zip(a.results, b.results, strict=True):
        np.testing.assert_allclose(x.correlations, y.correlations, atol=1e-6)


@pytest.mark.parametrize("normalize", ["none", "voxel"])
def test_the_whole_analysis_equals_its_slow_twin(run, responses, prfs, predicted, normalize):
    [found] = run(roi="v1", normalize=normalize).results
    kept = ((prfs.roi == "V1") & (prfs.r2 > 0.55)).to_numpy()
    a, b = responses.iloc[:, 1:].to_numpy()[:, kept], predicted[:, kept]
    a, b = (stats.zscore(a), stats.zscore(b)) if normalize == "voxel" else (a, b)
    r = np.corrcoef(a, b)[:14, 14:]
    assert found.n_voxels == kept.sum() == 40 - found.removed["r2"]
    assert 0.2 < found.accuracy == np.mean(r.argmax(axis=1) == np.arange(14))
    np.testing.assert_allclose(found.confidence, r.diagonal() - r.mean(axis=1), atol=1e-5)
    tau = stats.kendalltau(pdist(a, "correlation"), pdist(b, "correlation")).statistic
    assert found.rsa_tau_a == pytest.approx(tau, abs=1e-3)


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t.to_csv(index=False),
        lambda t: t.to_csv(),
        lambda t: t.to_csv(sep=";", decimal=",", index=False),
        lambda t: t.to_csv(sep="\t", index=False).upper(),
        lambda t: t.to_csv(sep=" ", index=False, quoting=2),
        lambda t: "\ufeffSubject 1, run 2, 2024\n\n" + t.to_csv(index=False) + ",,\nSaved by us\n",
        lambda t: t.to_csv(index=False).replace("\n", ",\r\n"),
        lambda t: t.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(index=False),
    ],
)
def test_tables_as_people_save_them(run, responses, prfs, tmp_path, save):
    (tmp_path / "r.csv").write_text(save(responses), "utf-8", newline="")
    (tmp_path / "p.csv").write_text(save(prfs), "utf-8", newline="")
    same(run(), run(responses=tmp_path / "r.csv", prfs=tmp_path / "p.csv"))


def test_arrays_in_either_orientation(run, responses, prfs, tmp_path):
    values, columns = responses.iloc[:, 1:].to_numpy(), {k: np.array([*prfs[k]]) for k in prfs}
    np.save(tmp_path / "r.npy", values.T)
    np.savez(tmp_path / "r.npz", betas=values[::-1], images=[*responses.image[::-1]])
    np.savez(tmp_path / "p.npz", **columns)
    savemat(tmp_path / "all.mat", {"t": values, "other": values.T * 0, "fit": columns})
    np.savetxt(tmp_path / "r.txt", values)
    same(run(), run(responses=tmp_path / "r.npy", prfs=tmp_path / "p.npz"))
    same(run(), run(responses=tmp_path / "r.npz", prfs=[columns]))
    same(run(), run(responses=tmp_path / "r.txt", prfs=columns))
    same(run(), run(responses=f"{tmp_path}/all.mat:t", prfs=f"{tmp_path}/all.mat:fit"))
    same(run(), run(responses=responses.set_index("image").T))
    bare = run(responses=values, prfs=prfs[["x", "y", "sigma", "r2"]].to_numpy())
    assert bare.rois == ("all",) and len(bare.notes) == 3


def test_policies_that_keep_the_result(run, responses, prfs):
    percent = run(prfs=prfs.assign(r2=100 * prfs.r2))
    same(run(), percent)
    assert "percent" in percent.notes[0]
    same(run(), run(prfs=prfs.assign(roi=["lh.V1d", "V1v_rh"] * 20 + ["v2"] * 20)))
    same(run(), run(responses=pd.concat([responses, responses[:3]])))
    same(run(), run(prfs=pd.concat([prfs, prfs[:1].assign(voxel="extra")])))
    scaled = prfs.assign(x=2 * prfs.x, y=2 * prfs.y, sigma=2 * prfs.sigma)
    same(run(), run(prfs=scaled, radius=11))


def test_z_scored_responses_are_not_selected_by_the_sign_of_rounding(run, responses):
    responses.iloc[:, 1:] = stats.zscore(responses.iloc[:, 1:]).round(4)
    assert [row.removed["response"] for row in run().results] == [0, 0]


def test_invalid_voxels_are_removed_and_counted(run, responses, prfs):
    clean = run(responses=responses.drop(columns=["v0", "v1", "v2", "v3"]))
    prfs.loc[0, "sigma"], prfs.loc[1, "x"] = -1, np.nan
    responses.loc[3, "v2"], responses["v3"] = np.inf, np.nan
    same(clean, faulty := run())
    assert faulty.results[0].removed["invalid"] == 4


@pytest.mark.parametrize("name", ["contrast", "icf"])
def test_blank_and_twin_images_count_as_wrong(run, folder, name):
    Image.new("L", (32, 32), 128).save(folder / "item1.png")
    (folder / "item2.png").write_bytes((folder / "item3.png").read_bytes())
    result = run(map=name)
    assert result.results[0].correct[:3] == [0, 0, 0] and "item1" in " ".join(result.notes)
    assert all(np.isfinite([x.accuracy, x.rsa_tau_a, *x.confidence]).all() for x in result.results)


def test_an_empty_area_is_left_out_unless_it_was_asked_for(run, prfs):
    prfs.loc[prfs.roi == "V2", "r2"] = 0.1
    result = run()
    assert result.rois == ("V1",) and "20 have an R² of 0.55 or less" in result.notes[-1]
    with pytest.raises(InputError, match=r"V2 .* 0 of 20 voxels"):
        run(roi=["V1", "V2"])


def test_bad_input_is_named(run, responses, prfs, folder):
    cases = {
        "eccentricity outside": {"prfs": prfs.assign(x=100 * prfs.x, y=100 * prfs.y)},
        "sigma ≤ 0": {"prfs": prfs.assign(sigma=0)},
        "no column sigma": {"prfs": prfs.rename(columns={"sigma": "rfsize"})},
        "fraction or percent": {"prfs": prfs.assign(r2=[3.0, *prfs.r2[1:]])},
        "voxel labels .* lacks v0": {"prfs": prfs[1:]},
        "same label: v0": {"prfs": pd.concat([prfs, prfs[:1]])},
        "has dog, and lacks item1": {"responses": responses.replace("item1", "dog")},
        "responses to item2 are missing": {
            "responses": responses.set_index("image").drop("item2").reindex(responses.image)
        },
        "13 rows": {"responses": np.ones((13, N_VOXELS))},
        "Unknown ROI 'V3'.*V1, V2": {"roi": "V3"},
        "needs --radius": {"radius": None},
        "radius must be above 0": {"radius": -1},
        "fraction under 1": {"min_r2": 55},
        "brings its own data": {"dataset": "miyawaki"},
        "once for each": {"responses": [responses, responses]},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            run(**options)
    Image.new("L", (32, 20)).save(folder / "item1.png")
    with pytest.raises(InputError, match="differ in shape"):
        run()


def test_two_subjects_and_own_maps_on_the_command_line(cli, folder, responses, prfs, tmp_path):
    prfs.to_csv(tmp_path / "prfs.csv")
    options = ["--images", folder, "--radius", 5.5, "--map", "contrast", "--map", tmp_path / "mine"]
    for name in ("=a", "b"):
        responses.to_csv(tmp_path / f"{name}.csv")
        options += ["--responses", tmp_path / f"{name}.csv", "--prfs", tmp_path / "prfs.csv"]
    scale = ["--pixels-per-degree", 32 / 11]
    cli("salience", folder, "--map", "contrast", *scale, "--out", tmp_path / "mine")
    result = cli("prf-identify", *options, "--out", out := tmp_path / "out", "--json")
    assert not result["simulated"] and result["subjects"] == ["=a", "b"]
    ours, theirs = np.reshape([row["confidence"] for row in result["results"]], (2, -1))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    table = pd.read_csv(out / "results.csv")
    assert [*table.accuracy] == pytest.approx([row["accuracy"] for row in result["results"]])
    assert table.subject[0] == "'=a"
    with h5py.File(out / "correlations.h5") as file:
        assert file["correlations"].shape == (8, 14, 14)
    assert "alter the input" in cli("prf-identify", *options, "--out", folder, status=2)


def test_labels_count_under_any_heading(run, responses, prfs, tmp_path):
    shuffled = prfs.sample(frac=1, random_state=0)
    same(run(), run(prfs=shuffled.set_index("voxel").rename_axis(None)))
    same(run(), run(prfs=shuffled.rename(columns={"voxel": "Vox No", "roi": "ROI name"})))
    filtered = responses.set_axis(range(2, 30, 2)).assign(subject="s1")
    same(run(), run(responses=filtered))

    numbers = np.arange(1, N_VOXELS + 1)
    responses.set_index("image").rename_axis(None).set_axis(numbers, axis=1).T.to_csv(
        tmp_path / "r.csv"
    )
    by_fit = prfs.assign(voxel=numbers).sort_values("r2")
    same(run(), run(responses=tmp_path / "r.csv", prfs=by_fit))


def test_each_struct_has_its_own_labels(run, responses, tmp_path):
    values, names = responses.iloc[:, 1:].to_numpy(), responses.image.to_numpy(object)
    structs = {
        "s1": {"resp": values[::-1], "images": names[::-1]},
        "s2": {"resp": values},
        "s3": {"resp": np.roll(values, 3, 0), "shown": np.roll(names, 3)},
    }
    savemat(tmp_path / "a.mat", structs)
    for name in structs:
        same(run(), run(responses=f"{tmp_path}/a.mat:{name}.resp"))


def test_a_square_table_is_turned_by_its_header(run, responses, prfs):
    square = responses.set_index("image").rename_axis(None).iloc[:, :14]
    same(run(responses=square), run(responses=square.T))
    assert "square" in run(responses=square.to_numpy(), prfs=prfs[:14]).notes[0]


def test_one_subjects_z_scores_leave_the_others_selection_alone(run, responses, prfs):
    centred = responses.set_index("image").apply(stats.zscore)
    responses[["v1", "v2", "v3"]] *= -1
    both = run(responses=[responses, centred], prfs=[prfs, prfs], roi="V1", min_r2=0)
    assert [row.removed["response"] for row in both.results] == [3, 0]


def test_a_missing_repeat_is_left_out(run, responses):
    same(run(), run(responses=pd.concat([responses, responses[["image"]][:2]])))


def test_a_part_of_an_area_is_picked_whatever_its_hemisphere(run, prfs):
    parts = prfs.assign(roi=["lh.V3A", "rh.V3A"] * 20 + ["rh.V3b"] * 20)
    assert run(prfs=parts, roi="v3a").results[0].n_voxels == run().results[0].n_voxels


def test_what_might_be_misread_is_refused(run, responses, prfs):
    cases = {
        "could be the column x": {"prfs": prfs.assign(x0=prfs.x)},
        "must be in degrees": {"prfs": prfs.rename(columns={"sigma": "sigma (px)"})},
        "just numbered": {
            "responses": responses.set_index("image").iloc[:, 40:].set_axis(range(20), axis=1),
            "prfs": prfs.assign(voxel=range(N_VOXELS)),
        },
        "a file for each": {"responses": responses.assign(subject=["a", "b"] * 7)},
        "one length, above 0": {"prfs": [{"x": [], "y": [], "sigma": []}]},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            run(**options)


def test_a_table_with_very_long_lines(rng, tmp_path):
    values = rng.random((3, 20_000))
    pd.DataFrame(values).rename_axis("image").to_csv(tmp_path / "wide.csv")
    np.testing.assert_array_equal(load_responses(tmp_path / "wide.csv").values, values)
