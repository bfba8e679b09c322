"""A lab's files are matched by whose they are. All data here is simulated."""

import shutil
from contextlib import nullcontext
from pathlib import Path

import hdf5storage
import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from neurocomp import InputError, RDMs, load_rdms, run_glm, run_rsa, run_searchlight
from neurocomp.formats.bold.acquisitions import confounds_of_runs, for_each_run, open_runs
from neurocomp.labelled.identity import identity_of_path
from neurocomp.labelled.joining import join
from neurocomp.labelled.sources import Source
from notebooks.simulation import save_surface, save_volume
from tests.commands.test_glm import session
from tests.conftest import app

RNG = np.random.default_rng(3)
NAMES = [f"im{k}" for k in range(8)]
MODEL = RDMs(RNG.random((1, 28)), ("m",), tuple(NAMES))
VALUES = RNG.random((6, 28))
BETAS = np.float32(RNG.normal(size=(4, 8, 60)))
MASKS = RNG.random((2, 60)) < 0.5


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("model.npy", MODEL.values)


def rsa(**options):
    return run_rsa(**{"model_rdms": MODEL, "bootstrap": 0} | options)


def volume(path, values):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    return str(save_volume(path, values.T.reshape(3, 4, 5, *values.shape[:-1])))


def rdm(betas, inside=slice(None)):
    return pdist(betas[:, inside], "correlation")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("sub-01_ses-pre_task-view_run-02_bold.nii.gz", "1 pre view 2"),
        ("data/sub-ab/ses-1/func/run3.nii", "ab 1  3"),
        ("sub-01/derivatives/sub-02_mask.nii", "2   "),
        ("nsd/subj07/betas_session03.hdf5", "7 3  "),
        ("glm_subj01/responses.h5", "1   "),
        ("Subject 12 day 2.mat", "12 2  "),
        ("HarvardOxford-sub-maxprob-thr25.nii", "   "),
        ("sub-group_mask.nii", "   "),
        ("pruned/subtraction1.npy", "   "),
    ],
)
def test_what_a_path_states(path, expected):
    identity = identity_of_path(path)
    assert " ".join(map(identity.key, ["subject", "session", "task", "run"])) == expected


@given(st.permutations(range(1, 13)), st.sampled_from(["sub-{:02}", "subj{}", "s{}", "n{:03}/x"]))
def test_the_order_of_partners_never_matters(order, form):
    def sources(numbers, suffix):
        paths = [Path(f"{form.format(k)}_{suffix}") for k in numbers]
        return [
            Source(k, str(x), identity_of_path(x), x) for k, x in zip(numbers, paths, strict=True)
        ]

    partners = join(sources(range(1, 13), "betas.nii"), sources(order, "mask.nii"), "--mask")
    assert [x.value for x in partners] == [*range(1, 13)]


@pytest.mark.parametrize(
    "form",
    [
        "sub-0{}_ses-{}_rdm.npy",
        "sub-0{}/ses-{}/rdm.npy",
        "ses-{1}/subj{0}.npy",
        "p{}_session{}.npy",
    ],
)
def test_sessions_of_rdms_are_one_subject(cli, tmp_path, form):
    for k, (subject, visit) in enumerate(np.ndindex(3, 2)):
        (path := tmp_path / "rdms" / form.format(subject + 1, visit + 1)).parent.mkdir(
            parents=True, exist_ok=True
        )
        np.save(path, squareform(VALUES[k]))
    expected = rsa(brain=VALUES.reshape(3, 2, 28).mean(axis=1))
    result = rsa(brain=f"rdms/{form.format('*', '*')}")
    np.testing.assert_allclose(result.brain.values, expected.brain.values)
    files = sorted((tmp_path / "rdms").rglob("*.npy"))
    found = cli("rsa", "--model-rdms", "model.npy", "--brain", *files, "--bootstrap", 0, "--json")
    assert found["n_subjects"] == 3
    assert found["models"][0]["p_subjects"] == expected.models[0].p_subjects


def test_sessions_of_responses_are_one_subject():
    files = [volume(f"sub-0{k // 2}_ses-{k % 2}_betas.nii", x) for k, x in enumerate(BETAS)]
    expected = np.reshape([*map(rdm, BETAS)], (2, 2, 28)).mean(axis=1)
    for responses in (files, "sub-*_betas.nii", "."):
        result = rsa(responses=responses)
        assert result.subjects == ("sub-00", "sub-01")
        np.testing.assert_allclose(result.brain.values, expected, atol=1e-6)


def test_runs_and_sessions_of_other_images_are_pooled():
    runs = [volume(f"sub-01_run-{k}_betas.nii", BETAS[k]) for k in (1, 2)]
    pooled = rsa(responses=runs, brain_distance="correlation").brain.values[0]
    np.testing.assert_allclose(pooled, rdm(BETAS[1] + BETAS[2]), 1e-5)
    assert rsa(responses=runs).brain.distance == "crossnobis"
    table = pd.DataFrame(BETAS[0]).add_prefix("v").assign(image=NAMES)
    table[:5].to_csv("sub-01_ses-1.csv", index=False)
    table[5:].iloc[:, ::-1].to_csv("sub-01_ses-2.csv", index=False)
    across = np.where(pdist(np.arange(8)[:, None] // 5) > 0, rdm(BETAS[0]), np.nan)
    np.testing.assert_allclose(rsa(responses="sub-01_*.csv").brain.values[0], across, 1e-5)


@pytest.mark.parametrize(
    ("betas", "mask", "people"),
    [
        ("sub-{}_betas.nii", "sub-{}_mask.nii", ["01", "02"]),
        ("sub-{}/betas.nii", "masks/subj{}_V1.nii", ["01", "02"]),
        ("{}_betas.nii", "{}_mask.nii", ["ann", "bob"]),
        ("{}/betas.nii", "masks/{}.nii", ["S1", "S2"]),
    ],
)
def test_masks_and_conditions_are_paired_by_subject(betas, mask, people):
    orders, tables = [RNG.permutation(8) for _ in people], []
    for who, order in zip(people, orders, strict=True):
        tables.append(mask.format(who).replace(".nii", "_trials.csv"))
        volume(mask.format(who), MASKS[people.index(who)])
        pd.DataFrame({"image": np.array(NAMES)[order]}).to_csv(tables[-1], index=False)
    files = [volume(betas.format(x), BETAS[k][orders[k]]) for k, x in enumerate(people)]
    masks = [mask.format(who) for who in people]
    choices = [masks, masks[::-1]] + [mask.format("*")] * (people[0] != "S1")
    for chosen in choices:
        brain = rsa(responses=files, mask=chosen, conditions=tables[::-1]).brain
        brain = brain.subset([*map(brain.labels.index, NAMES)])
        np.testing.assert_allclose(brain.values, [*map(rdm, BETAS, MASKS, strict=False)], atol=1e-6)


def test_each_subjects_areas_and_hemispheres_as_the_shell_gives_them(tmp_path):
    for k in (0, 1):
        for side, some in [("L", slice(25)), ("R", slice(25, None))]:
            save_surface(f"sub-{k}_hemi-{side}_betas.func.gii", BETAS[k][:, some])
            save_surface(f"sub-{k}_hemi-{side}_V1.shape.gii", MASKS[k][some])
            save_surface(f"sub-{k}_hemi-{side}_V2.shape.gii", ~MASKS[k][some])
    responses, masks = (sorted(tmp_path.glob(x)) for x in ("*.func.gii", "*.shape.gii"))
    result = rsa(responses=responses, mask=masks[::-1], roi="V1")
    np.testing.assert_allclose(
        result.brain.values, [*map(rdm, BETAS, MASKS, strict=False)], atol=1e-6
    )


def test_a_file_an_image_in_a_folder_a_subject():
    for subject, image in np.ndindex(2, 8):
        volume(f"b/sub-{subject}/sub-{subject}_{NAMES[image]}.nii", BETAS[subject, image])
    for responses in ("b/*/*.nii", ["b/sub-0", "b/sub-1"]):
        np.testing.assert_allclose(
            rsa(responses=responses).brain.values, [*map(rdm, BETAS[:2])], 1e-5
        )


def test_a_table_states_its_subject():
    for k, name in enumerate("ab"):
        table = pd.DataFrame(BETAS[k]).add_prefix("v")
        table.assign(image=NAMES, subject=7, session=k).to_csv(f"{name}.csv", index=False)
    assert rsa(responses=["a.csv", "b.csv"]).n_subjects == 1
    shutil.copy("a.csv", "sub-08.csv")
    with pytest.raises(InputError, match="named for sub-08, but holds the data of 7"):
        rsa(responses="sub-08.csv")


def test_responses_that_cannot_be_matched_are_refused():
    files = [volume(f"sub-0{k}_betas.nii", BETAS[k]) for k in (1, 2)]
    masks = [volume(f"sub-0{k}_mask.nii", MASKS[k % 2]) for k in (1, 2, 3)]
    others = [volume(f"{x}.nii", BETAS[k]) for k, x in enumerate(["olga", "eve", "sub-01_t"])]
    areas = [volume(f"{x}.nii", BETAS[k]) for k, x in enumerate(["V1", "IT"])]
    shutil.copy(files[0], "sub-09_betas.nii")
    cases = {
        "does not go with sub-02_betas": {"responses": files, "mask": masks[::2]},
        "sub-01_mask.nii of --mask does not go": {"responses": files[1], "mask": masks[0]},
        "Nothing goes with sub-03_mask": {"responses": files, "mask": masks},
        "is of one subject, and there are 2": {"responses": others[:2], "mask": masks[0]},
        "subjects, or the runs of one": {"responses": "[oe]*.nii"},
        "all of sub-01": {"responses": [files[0], others[2]]},
        "mixes V1, IT": {"responses": areas},
        "more than once": {"responses": [others[0], f"./{others[0]}"]},
        "are identical": {"responses": [files[0], "sub-09_betas.nii"]},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            rsa(**options)
    with pytest.raises(InputError, match=r"maps one subject.*sub-01, sub-02"):
        run_searchlight(files, model_rdms=MODEL)


def test_regions_and_times_are_never_subjects():
    squares = np.array([*map(squareform, VALUES)])
    savemat("f.mat", {"EVC_RDMs": squares[:3], "IT_RDMs": squares[3:]})
    savemat("g.mat", {"early": squares[0], "late": squares[1]})
    for name, some in [
        ("a", slice(3)),
        ("b", slice(3, 6)),
        ("sub-01", slice(3)),
        ("meg", slice(6)),
    ]:
        np.save(name, squares[some])
    np.savez("timed.npz", rdms=squares, times=np.arange(6) / 10)
    for k, name in enumerate(["rdm_V1", "rdm_FFA", "rdm_100ms", "rdm_200ms", "lh.rdm", "rh.rdm"]):
        np.save(f"{name}.npy", squares[k])

    def theirs(**descriptors):
        return rsatoolbox.rdm.RDMs(VALUES, rdm_descriptors=descriptors)

    cases = [
        ("mixes EVC, IT", ["f.mat:EVC_RDMs", "f.mat:IT_RDMs"]),
        ("mixes V1, FFA", ["rdm_V1.npy", "rdm_FFA.npy"]),
        ("mixes lh, rh", "?h.rdm.npy"),
        ("mixes EVC, IT", {"EVC": VALUES[0], "IT": VALUES[1]}),
        ("mixes V1, V4", RDMs(VALUES[:2], ("V1", "V4"))),
        ("which are times", "rdm_*ms.npy"),
        ("which are times", "timed.npz"),
        ("which are times", theirs(time=np.arange(6) / 10)),
        ("which are times", theirs(time=[0, 1] * 3, subj=[1, 1, 2, 2, 3, 3])),
        ("--brain-axis", theirs(frequency=[*range(4, 10)])),
        ("--brain-axis", ["a.npy", "b.npy"]),
        ("--brain-axis", ["g.mat:early", "g.mat:late"]),
        ("--brain-axis", "sub-01.npy"),
        ("--brain-axis", "meg.npy"),
    ]
    for message, brain in cases:
        with pytest.raises(InputError, match=message):
            rsa(brain=brain)
    for axis in ("times", "regions"):
        with pytest.raises(InputError, match=f"which are {axis}"):
            rsa(brain=["a.npy", "b.npy"], brain_axis=axis)
    assert rsa(brain=["a.npy", "b.npy"], brain_axis="subjects").n_subjects == 6
    by_session = rsa(brain=["a.npy", "b.npy"], brain_axis="sessions").brain
    np.testing.assert_allclose(by_session.values, VALUES.reshape(2, 3, 28).mean(axis=1))
    assert rsa(brain=["a.npy:2", "b.npy:2"]).subjects == ("a:2", "b:2")
    np.testing.assert_array_equal(rsa(brain="timed.npz:0.2").brain.values, VALUES[2:3])


def test_vectors_beside_the_rdms_say_whose_they_are():
    np.savez("x.npz", rdms=VALUES, subjects=[*"pqrpqr"], session=[1, 1, 1, 2, 2, 2])
    result = rsa(brain="x.npz")
    assert result.subjects == ("subject p", "subject q", "subject r")
    np.testing.assert_allclose(result.brain.values, (VALUES[:3] + VALUES[3:]) / 2)


def test_one_measurement_never_counts_twice(tmp_path):
    for name, values in zip("abc", VALUES[[0, 1, 0]], strict=True):
        np.save(name, values)
    (tmp_path / "link.npy").symlink_to("a.npy")
    for brain in (["a.npy", "b.npy", "a.npy"], ["a.npy", "link.npy"]):
        with pytest.raises(InputError, match=r"has a\.npy more than once"):
            rsa(brain=brain)
    for brain in ("[abc].npy", VALUES[[0, 1, 0]], [VALUES[0]] * 2):
        with pytest.raises(InputError, match="are identical"):
            rsa(brain=brain)


def test_the_glm_pools_no_people_and_passes_its_subject_on(cli, tmp_path, rng):
    files = session(tmp_path, rng, {name: rng.uniform(1, 5, 120) for name in NAMES})
    backwards = {**files, "events": files["events"][::-1], "confounds": files["confounds"][::-1]}
    np.testing.assert_array_equal(*(run_glm(**x).responses.values for x in (files, backwards)))
    first = files["bold"][0]
    (tmp_path / "sub-02").mkdir()
    cases = {
        "never pooled": first.replace("sub-01", "sub-02"),
        "sub-01, sub-02": "sub-02/bold.nii.gz",
        "two versions of one run": first.replace("_bold", "_desc-smooth_bold"),
        "hold the same run": first.replace("run-1", "run-3"),
    }
    for message, other in cases.items():
        shutil.copy(first, other)
        with pytest.raises(InputError, match=message):
            run_glm([first, other], events=pd.read_csv(files["events"][0], sep="\t"))

    cli("glm", "--bold", first, "--events", files["events"][0], "--out", "glm")
    mask = save_volume("sub-02_mask.nii", np.ones((5, 4, 6)))
    assert rsa(responses="glm/responses.h5", brain_distance="cosine").subjects == ("sub-01",)
    with pytest.raises(InputError, match="does not go with"):
        rsa(responses="glm/responses.h5", mask=mask)


@pytest.mark.parametrize("command", app.registered_commands, ids=lambda command: command.name)
def test_no_option_drops_a_value(cli, command):
    error = cli(command.name, "--out", "a", "--out=b", status=2)
    assert "--out a and --out b contradict" in error


def test_two_regions_or_two_settings_of_a_flag_are_refused(cli):
    assert "--roi EVC and --roi IT" in cli("rsa", "--roi", "EVC", "--roi", "IT", status=2)
    assert "--cache and --no-cache" in cli("rsa", "--cache", "--no-cache", status=2)
    with pytest.raises(InputError, match="roi takes one value"):
        run_rsa("pixels", dataset="cichy92", roi=["EVC", "IT"])


@pytest.mark.parametrize("version", ["v5", "v7.3"])
def test_cells_that_nest_a_struct_are_the_layers_of_one_model(version):
    cells = np.empty(3, object)
    for k in range(3):
        cells[k] = {"net": {"RDM": squareform(VALUES[k]), "name": f"conv{k}"}, "depth": float(k)}
    (savemat if version == "v5" else hdf5storage.savemat)("layers.mat", {"layers": cells})
    rdms = load_rdms("layers.mat")
    assert (rdms.names, rdms.values.tolist()) == (("conv0", "conv1", "conv2"), VALUES[:3].tolist())


@pytest.mark.parametrize(
    "patterns",
    [
        {"kind": [*"babababa"]},
        {"kind": [*"babababa"], "number": [*range(8)]},
        {"kind": [f"im{k}" for k in range(5, 13)]},
        {"kind": [*"babababa"], "number": [*range(8)], "stimulus": NAMES},
    ],
)
def test_rsatoolbox_rdms_that_were_sorted_are_never_matched_by_position(patterns):
    theirs = rsatoolbox.rdm.RDMs(VALUES, pattern_descriptors=dict(patterns))
    expected = rsa(brain=VALUES).models[0].score
    assert rsa(brain=theirs, model_rdms=MODEL.values).models[0].score == expected
    theirs.sort_by(kind="alpha")
    theirs.save("sorted.h5")
    with pytest.raises(InputError, match="seem to have been sorted"):
        rsa(brain="sorted.h5", model_rdms=MODEL.values)
    if "stimulus" in patterns:
        assert rsa(brain="sorted.h5").models[0].score == pytest.approx(expected)


def rdm_files(names):
    for name, values in zip(names.split(), VALUES, strict=False):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        np.save(name, values)
    return [f"{name}.npy" for name in names.split()]


@pytest.mark.parametrize(
    "names",
    [
        "ann_early ann_late bob_early bob_late cy_early",
        "EVC_maps/ann EVC_maps/bob IT_maps/ann IT_maps/bob",
        "S01_hippocampus S01_amygdala",
        "ann_half1 ann_half2",
        "t100 t200 t300",
    ],
)
def test_names_that_may_be_of_one_person_count_only_once_confirmed(names):
    files = rdm_files(names)
    with pytest.raises(InputError, match="may not each be another subject"):
        rsa(brain=files)
    assert rsa(brain=files, brain_axis="subjects").n_subjects == len(files)
    with pytest.raises(InputError, match="may not each be another subject"):
        rsa(brain=pd.DataFrame(dict(zip(names.split(), VALUES, strict=False))))
    for file, betas in zip(files, [*BETAS, -BETAS[0]], strict=False):
        np.save(file, betas)
    with pytest.raises(InputError, match="may not each be another subject"):
        rsa(responses=files)


@pytest.mark.parametrize(
    ("names", "subjects"),
    [
        ("C01 C02 P01 P02", "C01 C02 P01 P02"),
        ("ann_2020 bob_2020 cy_2021", "ann_2020 bob_2020 cy_2021"),
        ("s3/S1_mean s3/S10_mean", "S1_mean S10_mean"),
        ("data/ann/day1/rdm data/ann/day2/rdm data/bob/day1/rdm", "ann bob"),
    ],
)
def test_ordinary_names_of_people(names, subjects):
    assert rsa(brain=rdm_files(names)).subjects == tuple(subjects.split())


def test_the_groups_mean_is_no_subject():
    with pytest.raises(InputError, match="of the group"):
        rsa(brain=rdm_files("sub-01 sub-02 sub-avg"))
    with pytest.raises(InputError, match="RDM 7 is the mean of the others"):
        rsa(brain=np.vstack([VALUES, VALUES.mean(axis=0)]))
    with pytest.raises(InputError, match="identical"):
        rsa(brain=[VALUES[0], np.float32(VALUES[0]), VALUES[1]])
    with pytest.raises(InputError, match="identical"):
        rsa(responses=[volume(f"sub-01_run-{k}.nii", BETAS[0]) for k in (1, 2)])


def test_regions_and_times_under_other_names():
    np.savez("a.npz", rdms=VALUES[:3], names=["V1", "IT", "hippocampus"])
    np.savez("b.npz", rdms=VALUES[:3], t=[0, 0.1, 0.2])
    for brain in ("a.npz", "b.npz:rdms", rdm_files("EVCrdm ITrdm"), rdm_files("x_0.1s x_0.2s")):
        with pytest.raises(InputError, match=r"not subjects|--brain-axis"):
            rsa(brain=brain)
    with pytest.raises(InputError, match="--brain-axis"):
        rsa(brain=pd.DataFrame(VALUES[:3].T, columns=[0, 50, 100]))
    np.testing.assert_array_equal(load_rdms("a.npz:IT").values, VALUES[1:2])
    savemat("c.mat", {"hippocampus": BETAS[0], "amygdala": BETAS[1]})
    with pytest.raises(InputError, match="could be subjects, or regions"):
        rsa(responses=["c.mat:hippocampus", "c.mat:amygdala"])


@pytest.mark.parametrize("labels", [{"images": NAMES * 2}, {}])
def test_a_vector_of_subjects_beside_responses_is_never_pooled(labels):
    np.savez("both.npz", responses=np.vstack(BETAS[:2]), subject=[1] * 8 + [2] * 8, **labels)
    with pytest.raises(InputError, match="holds the subjects 1, 2"):
        rsa(responses="both.npz", conditions=NAMES * 2)


def named(names):
    return [Source(x, x, identity_of_path(x), Path(x)) for x in names.split()]


@pytest.mark.parametrize("masks", ["ann_mask bob_mask", "annV1 bobV1", "V1_ann_z3 V1_bob_z2"])
def test_a_name_finds_its_mask_among_other_differences(masks):
    assert join(named("s8wrbetas"), named("sub-01_mask"), "--mask")
    partners = join(named("ann_2020_betas bob_2021_betas"), named(masks)[::-1], "--mask")
    assert [x.name for x in partners] == masks.split()


@pytest.mark.parametrize(
    ("data", "masks"),
    [
        ("S1_betas S2_betas", "S3_mask S4_mask"),
        ("S1_betas S2_betas", "S1_mask"),
        ("ann_betas bob_betas", "ann_mask"),
        ("sub-01_betas", "S02/mask"),
        ("ann_1 bob_2 cy_3", "bob_mask ann_mask other_mask"),
    ],
)
def test_another_persons_mask_is_refused(data, masks):
    with pytest.raises(InputError, match="subject"):
        join(named(data), named(masks), "--mask")


@pytest.mark.parametrize(
    ("data", "partners"),
    [
        ("ann_betas bob_betas", "x_mask y_mask"),
        ("betas_1 betas_2", "mask_3 mask_4"),
        ("betas_1 betas_2", "mask_1 mask_3"),
        ("ann_betas bob_betas", "ann_mask cy_mask"),
        ("ann_1 bob_2", "cy_1 di_2"),
        ("sub-01_betas sub-02_betas", "ann_mask bob_mask"),
        ("ann_run-1 ann_run-2 bob_run-1 bob_run-2", "x_mask y_mask"),
    ],
)
@pytest.mark.parametrize("shared", [True, False])
def test_names_that_do_not_match_are_never_paired_by_order(data, partners, shared):
    with pytest.raises(InputError, match=r"names do not say which.*sub-01 and run-1.*dicts"):
        join(named(data), named(partners), "--mask", shared=shared)


def test_a_number_finds_its_mask_among_other_differences():
    partners = join(named("S1_2020_betas S2_2021_betas"), named("S2_mask S1_mask"), "--mask")
    assert [x.name for x in partners] == ["S1_mask", "S2_mask"]


def test_dicts_and_silent_names_pair_masks_whose_names_do_not_match():
    files = [volume(f"{x}_betas.nii", BETAS[k]) for k, x in enumerate(["ann", "bob"])]
    x, y = (volume(f"{name}_mask.nii", MASKS[k]) for k, name in enumerate("xy"))
    with pytest.raises(InputError, match="names do not say which"):
        rsa(responses=files, mask=[x, y])
    brain = rsa(responses={"ann": files[0], "bob": files[1]}, mask={"bob": y, "ann": x}).brain
    np.testing.assert_allclose(brain.values, [*map(rdm, BETAS, MASKS, strict=False)], atol=1e-6)
    brain = rsa(responses=files, mask=[x, x]).brain
    np.testing.assert_allclose(brain.values, [rdm(b, MASKS[0]) for b in BETAS[:2]], atol=1e-6)
    arrays, masks = [Source(k, f"array ({k})") for k in (1, 2)], named("y_mask x_mask")
    assert join(arrays, masks, "--mask") == masks
    assert join(masks, arrays, "--conditions") == arrays


def test_what_was_shown_in_one_persons_runs_may_go_by_order_and_confounds_may_not():
    files = [volume(f"bold_{k}.nii", BETAS[k]) for k in (1, 2)]
    runs, sources, *_ = open_runs(files, 2, None)
    for names in ["wedge ring", "order_4 order_3"]:
        shown = rdm_files(names)
        assert [*map(str, for_each_run(shown, sources, "--apertures"))] == shown
    with pytest.raises(InputError, match="names do not say which"):
        confounds_of_runs(runs, sources, rdm_files("motion_3 motion_4"), None)
    tables = named("order_b order_a")
    assert join(named("ann_run-1 ann_run-2"), tables, "--conditions") == tables


def test_a_lone_file_is_refused_only_if_it_states_another_subject():
    for data, partner in [("betas.npy", "my_prfs.csv"), ("trial_betas.nii", "benson_prfs.csv")]:
        assert join(named(data), named(partner), "--prfs", shared=False)[0].name == partner
    with pytest.raises(InputError, match="differ in subject"):
        join(named("sub-ann_betas.npy"), named("sub-bob_prfs.csv"), "--prfs", shared=False)


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        ("S01_bold S02_bold", "never pooled"),
        ("P01/run1 P02/run2", "never pooled"),
        ("ann_run-1 bob_run-1", "two people"),
        ("raw/sub-01_run-1_bold clean/sub-01_run-1_bold_smoothed", "two versions"),
        ("ann/func/bold bob/func/bold", "two people"),
        ("run1 swrun1", "two versions"),
        ("001/f 002/f", None),
        ("runA/f runB/f", None),
        ("bars_run-1 wedges_run-1", None),
        ("sub-01_dir-AP_run-1 sub-01_dir-PA_run-1", None),
        ("sub-01/pre/run1 sub-01/post/run1", None),
    ],
)
def test_runs_of_two_people_under_any_names(names, fault):
    files = [volume(f"{name}.nii", x) for name, x in zip(names.split(), BETAS, strict=False)]
    with pytest.raises(InputError, match=fault) if fault else nullcontext():
        assert len(open_runs(files, 2, None)[1]) == 2


def test_files_at_any_depth_and_from_an_iterator():
    rdm_files("all/sub-01 all/new/sub-02 all/new/more/sub-03")
    assert rsa(brain="all/**/*.npy").n_subjects == 3
    assert rsa(brain=Path("all").rglob("*.npy")).n_subjects == 3
