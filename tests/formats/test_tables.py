"""Tables say what they hold, as a file, a workbook or a DataFrame. All data are simulated."""

import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.interfaces import fmriprep
from scipy.io import savemat
from scipy.spatial.distance import squareform

from neurocomp import InputError, load_rdms, run_glm, run_rsa
from neurocomp.formats.bold.confounds import load_confounds
from neurocomp.formats.bold.events import load_events
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.conditions import load_conditions
from neurocomp.formats.responses.reading import load_responses
from neurocomp.formats.trials import load_trials
from neurocomp.labelled.responses import Responses

NAMES = ("cat", "dog", "None", "red car", "run", "average")
VALUES = np.random.default_rng(0).normal(size=(12, 10)).round(6)
VOXELS = tuple(f"v{k}" for k in range(10))
RESPONSES = pd.DataFrame(VALUES, columns=VOXELS).assign(image=NAMES * 2)
RDMS = np.random.default_rng(1).random((3, 15)).round(6)
PAIRS = pd.DataFrame(combinations(NAMES, 2), columns=["first", "second"])
EVENTS = pd.DataFrame({"onset": np.arange(6) * 7.5, "duration": 1.5, "trial_type": NAMES})


def forms(frame, folder):
    """The table as a DataFrame, as two kinds of text file, and as a workbook."""
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_csv(folder / "b.tsv", index=False, sep="\t", na_rep="n/a")
    frame.to_excel(folder / "c.xlsx", index=False)
    return [frame, folder / "a.csv", folder / "b.tsv", folder / "c.xlsx"]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return tmp_path / "table.csv"

    return save


@settings(max_examples=10, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999), n_empty=st.integers(0, 4))
def test_a_file_a_workbook_and_a_data_frame_agree_on_empty_cells(seed, n_empty):
    rng = np.random.default_rng(seed)
    values, rows = VALUES.copy(), rng.choice(11, n_empty, replace=False)
    values[rows, rng.integers(0, 10, n_empty)] = np.nan
    shown = [None if k in rows else NAMES[k % 6] for k in range(12)]
    motion = np.where(np.isin(np.arange(12), rows), np.nan, VALUES[:, 0])
    areas = [None if k in rows else 1 + k % 2 for k in range(12)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = pd.DataFrame(values, columns=VOXELS).assign(image=NAMES * 2)
        for responses in map(load_responses, forms(table, folder)):
            np.testing.assert_equal(responses.values, values)
            assert (responses.images, responses.voxels) == (NAMES * 2, VOXELS)
        for source in forms(pd.DataFrame({"image": shown}), folder):
            responses = Responses(VALUES, None, None).described(load_conditions(source))
            np.testing.assert_equal(responses.values, np.delete(VALUES, rows, axis=0))
            assert responses.images == tuple(filter(None, shown))
        for source in forms(pd.DataFrame({"roll": motion}), folder):
            centred = np.nan_to_num(motion - np.nanmean(motion))
            np.testing.assert_allclose(load_confounds(source, [], 12)[0][:, 0], centred)
        table = pd.DataFrame({"onset": range(12), "duration": abs(motion), "trial_type": "cat"})
        for source in forms(table, folder):
            events = load_events(source, None, [])
            np.testing.assert_equal(events.durations, np.nan_to_num(abs(motion)))
            assert events.n_without_duration == n_empty
        table = pd.DataFrame({"x": motion, "y": 0.5, "sigma": 1.5, "roi": areas})
        for prfs in map(load_prfs, forms(table, folder)):
            np.testing.assert_equal(prfs.values[0], motion)
            assert prfs.rois == tuple(str(area or "") for area in areas)


def test_a_workbook_of_several_sheets_needs_one_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="blank")
        RESPONSES.to_excel(book, sheet_name="betas", startrow=2, startcol=1)
        pd.DataFrame(squareform(RDMS[0]), NAMES, NAMES).to_excel(book, sheet_name="IT")
    np.testing.assert_equal(load_responses(f"{path}:betas").values, VALUES)
    np.testing.assert_equal(load_rdms(f"{path}:IT").values, RDMS[:1])
    with pytest.raises(InputError, match="sheets betas, IT"):
        load_responses(path)
    path.write_text("not a workbook")
    with pytest.raises(InputError, match="damaged"):
        load_rdms(path)


@pytest.mark.parametrize("place", [0, 4, 11])
@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("onset", np.arange(12) * 2.5),
        ("Duration (ms)", 500),
        ("Trial No.", range(1, 13)),
        ("Unnamed: 0", range(5, 29, 2)),
        ("rt", abs(VALUES[:, 0])),
        ("block", [*"aabbccddeeff"]),
        ("repetition", [1] * 6 + [2] * 6),
    ],
)
def test_bookkeeping_is_no_voxel(saved, place, heading, cells):
    table = RESPONSES.copy()
    table.insert(place, heading, cells)
    for responses in map(load_responses, [table, saved(table.to_csv())]):
        np.testing.assert_equal(responses.values, VALUES)
        assert (responses.images, responses.voxels) == (NAMES * 2, VOXELS)


def test_descriptors_of_responses():
    responses = load_responses(RESPONSES.assign(Subject="s1", session=[1, 2] * 6, roi="IT"))
    assert responses.runs is None
    assert responses.descriptors == {
        "subject": ("s1",) * 12,
        "session": ("1", "2") * 6,
        "region": ("IT",) * 12,
    }


AREAS = pd.DataFrame(VALUES[:, :6], columns=["V1", "V2", "V3", "LOC", "SUB", "RT"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (RESPONSES.assign(pupil=VALUES[:, 0]), "'pupil' is unlike .* heading"),
        (AREAS.assign(shown_at=np.arange(12) ** 1.5), "'shown_at' is unlike .* rise"),
        (AREAS.assign(hit=[0, 1, 1] * 4), "'hit' is unlike .* whole"),
        (AREAS.assign(remark="fine"), "'remark' holds text"),
        (pd.DataFrame(np.column_stack([range(12), VALUES])), "'0' is unlike"),
        (RESPONSES.melt("image", var_name="voxel"), "pivot"),
        (RESPONSES.assign(subject=["a", None] * 6), "Row 2 names no subject"),
    ],
)
def test_a_column_unlike_the_voxels_is_named(table, message):
    with pytest.raises(InputError, match=message):
        load_responses(table)


def test_ordinary_tables_raise_no_alarm(saved):
    rng = np.random.default_rng(2)
    spikes = rng.poisson(rng.uniform(0.1, 4, 3000), (12, 3000))
    tables = [
        AREAS,
        AREAS.assign(FFA=0, PPA=np.nan),
        pd.DataFrame(spikes),
        pd.DataFrame(spikes[:, :3]),
        pd.DataFrame((spikes[:6] + spikes[6:]) / 2),
        pd.DataFrame(rng.normal(size=(8, 3000))),
    ]
    for table in tables:
        for source in (table, saved(table.to_csv(index=False))):
            np.testing.assert_equal(load_responses(source).values, table.to_numpy(float))


@pytest.mark.parametrize("summary", ["sum", "mean"])
def test_a_row_of_units_is_skipped_and_one_of_totals_refused(saved, summary):
    header, body = RESPONSES.to_csv(index=False).split("\n", 1)
    with_units = saved(f"{header}\n{'a.u.,' * 10}\n{body}")
    np.testing.assert_equal(load_responses(with_units).values, VALUES)
    last = ",".join(f"{x:.3f}" for x in getattr(VALUES, summary)(axis=0))
    with pytest.raises(InputError, match="sums up"):
        load_responses(saved(f"{header}\n{body}{last},{summary}\n"))
    with pytest.raises(InputError, match="sums up"):
        load_responses(pd.DataFrame([*VALUES, VALUES.sum(axis=0)]))


def test_a_row_that_was_cut_short_is_refused(saved):
    with pytest.raises(InputError, match="has 8 cells"):
        load_responses(saved(RESPONSES.set_index("image").to_csv().rsplit(",", 3)[0]))


@pytest.mark.parametrize(
    "extra", [{}, {"n_trials": 12}, {"sem": RDMS[1], "p": RDMS[2]}, {"pair": range(15)}]
)
@pytest.mark.parametrize("numbered", [False, True])
def test_a_list_of_pairs_has_one_subject(saved, extra, numbered):
    pairs = pd.DataFrame(combinations(range(6), 2), columns=["i", "j"]) if numbered else PAIRS
    table = pairs.assign(distance=RDMS[0], **extra).set_axis(range(3, 33, 2))
    for source in (table, table.reset_index(), saved(table.reset_index(drop=True).to_csv())):
        np.testing.assert_equal(load_rdms(source).values, RDMS[:1])


def test_pairs_of_several_subjects():
    subjects = ("sub-01", "sub-02", "sub-03")
    wide = PAIRS.assign(**dict(zip(subjects, RDMS, strict=True)))
    long = wide.melt(["first", "second"], var_name="subject").assign(n=8)
    for rdms in map(load_rdms, [wide, long]):
        assert (rdms.names, rdms.labels, rdms.values.tolist()) == (subjects, NAMES, RDMS.tolist())
    assert load_rdms(PAIRS.assign(BE=RDMS[0], SE=RDMS[1])).names == ("BE", "SE")
    refused = {
        "distance may not be a subject": PAIRS.assign(distance=RDMS[0], confidence=RDMS[1]),
        "mean may not be a subject": wide.assign(mean=RDMS.mean(axis=0)),
        "14 rows of sub-03": long[:-1],
        "twice": long.rename(columns={"subject": "who"}),
        "Keep one column": long.rename(columns={"value": "early"}).assign(late=0.5),
        "name the images": long[["subject", "value"]],
    }
    for message, table in refused.items():
        with pytest.raises(InputError, match=message):
            load_rdms(table)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("joint", [" ", ",", ", ", "\t", "\n"])
def test_the_header_of_savetxt_labels_an_rdm(tmp_path, delimiter, joint):
    labels = ("run", "cat", "dog", "face", "7", "shoe")
    path = tmp_path / "rdm.txt"
    np.savetxt(path, squareform(RDMS[0]), delimiter=delimiter, header=joint.join(labels))
    rdms = load_rdms(path)
    assert (rdms.labels, rdms.values.tolist()) == (labels, RDMS[:1].tolist())


def test_labels_that_cannot_be_matched_with_columns_are_refused(tmp_path):
    np.savetxt(tmp_path / "rdm.txt", squareform(RDMS[0]), header=" ".join(NAMES))
    with pytest.raises(InputError, match="7 words for 6 columns"):
        load_rdms(tmp_path / "rdm.txt")


def test_an_index_of_numbers_labels_images_but_is_no_rdm():
    responses = load_responses(AREAS[:4].set_axis([9, 4, 7, 11]).assign(run=1))
    assert responses.images == ("9", "4", "7", "11")
    rdms = load_rdms(pd.DataFrame({"distance": RDMS[0]}, index=range(2, 32, 2)))
    np.testing.assert_equal(rdms.values, RDMS[:1])


@pytest.mark.parametrize("volumes", [range(12), range(1, 13), [*range(6)] * 2])
def test_the_column_volume_orders_conditions(volumes):
    table = pd.DataFrame({"image": NAMES * 2, "run": [2] * 6 + [10] * 6, "volume": volumes})
    conditions = load_conditions(table.sort_values(["image", "run"], ascending=False))
    assert (conditions.images, conditions.runs) == (NAMES * 2, ("2",) * 6 + ("10",) * 6)
    with pytest.raises(InputError, match="gaps or duplicates"):
        load_conditions(table.drop(index=3))
    with pytest.raises(InputError, match="head it `volume`"):
        load_conditions(table.rename(columns={"volume": "trial"}).sort_values("image"))


def test_one_column_of_conditions(saved):
    column = pd.Series(NAMES, name="image")
    texts = [column.to_csv(), column.rename(None).to_csv(), column.to_csv(index=False)]
    texts += [title + texts[-1] for title in ("Stimuli\n", "My study, of 2024\n\n", "# ")]
    for text in texts:
        assert load_conditions(saved(text)).images == NAMES
    for source in (column, column.rename("scene"), column.set_axis(range(6, 0, -1)), [*NAMES]):
        assert load_conditions(source).images == NAMES
    assert load_conditions(["cat", None, np.nan, "n/a"]).images == ("cat", "", "", "")


def test_times_are_converted_or_refused(saved):
    in_ms = EVENTS.assign(onset=1000 * EVENTS.onset, duration=1500)
    sources = [
        in_ms.set_axis(["onset_ms", "Duration (ms)", "trial_type"], axis=1),
        EVENTS.assign(onset=EVENTS.onset / 60).rename(columns={"onset": "onset [min]"}),
        saved(in_ms.to_csv(index=False).replace("\n", "\nms,ms,\n", 1)),
    ]
    for source in sources:
        events = load_events(source, None, [])
        np.testing.assert_allclose([events.onsets, events.durations], EVENTS.iloc[:, :2].T)
        assert events.conditions == NAMES
    trials = PAIRS.set_axis(["left", "right"], axis=1).assign(subject=1, choice="L")
    trials["latency (s)"] = [0.02] + [0.2] * 14
    assert load_trials(trials).choice.tolist() == [0] + [-1] * 14


def test_events_that_cannot_be_modelled_are_refused():
    refused = {
        "no unit of time": EVENTS.rename(columns={"onset": "onset (TR)"}),
        "all n/a": EVENTS.assign(trial_type="n/a"),
        "would be pooled": EVENTS.assign(run=[1, 2] * 3),
        "may be one name": EVENTS.replace("dog", "cat."),
    }
    for message, table in refused.items():
        with pytest.raises(InputError, match=message):
            load_events(table, None, [])
    events = load_events(EVENTS.assign(trial_type="n/a", stim_file="cat.png"), None, [])
    assert events.conditions == ("cat.png",) * 6


def test_an_event_without_a_duration_is_an_impulse():
    bold = np.random.default_rng(3).normal(size=(60, 4))
    unknown, impulses = (run_glm(bold, events=EVENTS.assign(duration=x), tr=2) for x in ("n/a", 0))
    np.testing.assert_equal(unknown.responses.values, impulses.responses.values)
    assert "None" in unknown.images and "6 events have no duration" in " ".join(unknown.notes)


@pytest.mark.parametrize("heading", ["order", "beta_index", "row", "onset (s)", "index", "trial"])
def test_conditions_that_were_sorted_by_image_are_never_taken_as_they_stand(heading):
    table = pd.DataFrame({"image": NAMES * 2, heading: np.arange(12) * 3})
    assert load_conditions(table).images == NAMES * 2
    with pytest.raises(InputError, match="head it `volume`"):
        load_conditions(table.sort_values("image"))
    # Numbers that start again, with each image or each run, say nothing of the order.
    assert load_conditions(table.sort_values("image").assign(**{heading: [1, 2] * 6})).images
    assert load_conditions(table.assign(**{heading: [*range(6)] * 2})).images == NAMES * 2


def test_conditions_as_a_bare_list_or_a_vector(saved, tmp_path):
    def labelled(conditions):
        return Responses(VALUES[:6], None, None).described(load_conditions(conditions)).images

    assert labelled(saved("\n".join(NAMES))) == labelled(saved("\n".join(["Shown", *NAMES])))
    assert labelled(saved("\n".join(NAMES))) == NAMES
    assert load_conditions(saved("a.jpg\nb.jpg\n")).images == ("a.jpg", "b.jpg")
    np.save(tmp_path / "shown.npy", NAMES)
    savemat(tmp_path / "design.mat", {"stim": [[3.0], [1], [2]], "run": [1, 1, 2], "tr": 2.0})
    assert labelled(tmp_path / "shown.npy") == labelled(np.array(NAMES)[:, None]) == NAMES
    design = load_conditions(tmp_path / "design.mat")
    assert (design.images, design.runs) == (("3", "1", "2"), ("1", "1", "2"))


@pytest.mark.parametrize("heading", ["label", "image_file", "stim_id", "cond"])
def test_other_headings_of_images(heading):
    table = RESPONSES.rename(columns={"image": heading}).assign(run=1)
    assert load_responses(table).images == load_conditions(table[["run", heading]]).images
    assert load_responses(table).images == NAMES * 2
    assert load_conditions(table[[heading]].assign(stimulus="a")).images == ("a",) * 12


@pytest.mark.parametrize("statistics", [["mean", "std"], ["min", "max"], ["sum"]])
def test_several_summaries_above_or_below_are_refused(statistics):
    table = pd.DataFrame(VALUES[:6], NAMES, VOXELS)
    for parts in ([table, table.agg(statistics)], [table.agg(statistics), table]):
        with pytest.raises(InputError, match="sums up"):
            load_responses(pd.concat(parts))
    with pytest.raises(InputError, match="sums up"):
        load_responses(pd.DataFrame([*VALUES, VALUES.mean(axis=0)]))


@pytest.mark.parametrize(
    ("extra", "fault"),
    [
        ({"pupil_size": VALUES[:, 0] ** 2}, "pupil_size"),
        ({"age": 25}, "age"),
        ({"total": VALUES.sum(axis=1)}, "total"),
        ({"time": [100] * 6 + [200] * 6}, "every image for each time"),
        ({"hemi": ["lh"] * 6 + ["rh"] * 6}, "every image for each hemi"),
    ],
)
def test_what_is_no_area_and_no_repeat(extra, fault):
    table = RESPONSES.set_axis([*(f"area_{x}" for x in "abcdefghij"), "image"], axis=1)
    with pytest.raises(InputError, match=fault):
        load_responses(table.assign(**extra))


def test_similarities_and_amplitudes_are_never_misread():
    with pytest.raises(InputError, match="Give dissimilarities"):
        load_rdms(PAIRS.assign(similarity=RDMS[0]))
    assert len(load_rdms(PAIRS.assign(hIT=RDMS[0], reliability=RDMS[1]))) == 1
    with pytest.raises(InputError, match="modulation"):
        load_events(EVENTS.assign(modulation=range(6)), None, [])
    assert load_events(EVENTS.assign(modulation=1.0), None, []).conditions == NAMES


def test_fmripreps_confounds_in_any_spelling():
    names = ["csf", *(f"{kind} {axis}" for kind in ("Trans", "Rot") for axis in "XYZ")]
    assert load_confounds(pd.DataFrame(VALUES[:, :7], columns=names), [])[1] == names[1:]


def test_fmripreps_motion_parameters_equal_nilearns(tmp_path):
    names = [f"{kind}_{axis}" for kind in ("rot", "trans") for axis in "xyz"]
    path = tmp_path / "sub-01_task-faces_desc-confounds_timeseries.tsv"
    table = pd.DataFrame(VALUES[:, :8], columns=["csf", *names, "trans_x_power2"])
    table.to_csv(path, sep="\t", index=False)
    bold = str(tmp_path / "sub-01_task-faces_desc-preproc_bold.nii.gz")
    expected, _ = fmriprep.load_confounds(bold, ["motion"], motion="basic")
    values, chosen = load_confounds(path, [])
    assert chosen == list(expected)
    np.testing.assert_allclose(values, expected, atol=1e-12)


def test_a_damaged_archive_is_named_once(tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(b"\x1f\x8b\x08" + bytes(7) + b"x" * 11)
    with pytest.raises(InputError, match="damaged") as error:
        run_rsa(responses=path, model_rdms=RDMS[0])
    assert str(error.value).count("a.csv.gz") == 1
    with pytest.raises(InputError, match="damaged"):
        load_rdms(path)
