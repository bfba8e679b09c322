from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.spatial.distance import squareform

from neurocomp import InputError, RDMs, load_rdms
from neurocomp.formats.arrays.hdf5 import write_rdms
from neurocomp.labelled.subjects import one_per_subject

VALUES = np.random.default_rng(1).random((4, 10)).round(6)
SQUARES = np.array([squareform(row) for row in VALUES])
LABELS = ("c", "a", "é", "b 2", "d")
WRITERS = {"v5": savemat, "v7.3": lambda path, variables: hdf5storage.savemat(str(path), variables)}


@pytest.mark.parametrize("array", [VALUES, VALUES.T, SQUARES, SQUARES.transpose(1, 2, 0)])
@pytest.mark.parametrize("kind", ["v5", "v7.3", "npy", "npz", "h5"])
def test_every_layout_in_every_format(tmp_path, array, kind):
    path = tmp_path / ("x.mat" if kind in WRITERS else f"x.{kind}")
    if kind == "h5":
        with h5py.File(path, "w") as file:
            file["group/rdms"] = array
    elif kind in WRITERS:
        WRITERS[kind](path, {"rdms": array, "n": 5.0})
    else:
        {"npy": np.save, "npz": np.savez}[kind](path, array)
    np.testing.assert_array_equal(load_rdms(path).values, VALUES)


@pytest.mark.parametrize("version", WRITERS)
def test_struct_and_cell_arrays_keep_every_element(tmp_path, version):
    struct, cells = np.empty((1, 2, 2), [("RDM", "O"), ("name", "O")]), np.empty((2, 2), object)
    for k, (session, subject) in enumerate(np.ndindex(2, 2)):
        struct[0, subject, session] = SQUARES[k], f"IT | S{subject} | Session: {session}"
        cells[subject, session] = SQUARES[k]
    WRITERS[version](path := tmp_path / "x.mat", {"RDMs": struct, "cells": cells})
    for name in ("RDMs", "cells"):
        np.testing.assert_array_equal(load_rdms(f"{path}:{name}").values, VALUES)
    subjects = one_per_subject({"x": load_rdms(f"{path}:RDMs")})
    assert subjects.names == ("IT | S0", "IT | S1")
    np.testing.assert_allclose(subjects.values, (VALUES[:2] + VALUES[2:]) / 2)
    with pytest.raises(InputError, match=r"several variables: .*cells"):
        load_rdms(path)


@given(st.integers(3, 9), st.integers(1, 12), st.booleans(), st.booleans())
def test_axes_are_told_apart(n, k, square, last):
    values = np.random.default_rng(n * k).random((k, n * (n - 1) // 2))
    array = np.array([squareform(row) for row in values]) if square else values
    if square or k != values.shape[1]:
        found = load_rdms(np.moveaxis(array, 0, -1) if last else array, n_images=n)
        np.testing.assert_array_equal(found.values, values)


def test_real_rdms_are_accepted():
    crossnobis, rounded = SQUARES[0] - 0.9 * (1 - np.eye(5)), SQUARES[0] + 2e-16 * np.tri(5)
    np.testing.assert_allclose(load_rdms(crossnobis).values[0], VALUES[0] - 0.9)
    no_diagonal = SQUARES[0] + np.diag([np.nan] * 5)
    for square in (rounded, np.tril(SQUARES[0]), np.triu(SQUARES[0]), no_diagonal):
        np.testing.assert_array_equal(load_rdms(square).values[0], VALUES[0])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (1 - SQUARES, "as similarities do"),
        (np.arange(36).reshape(6, 6), "not symmetric"),
        (np.ones((4, 7)), r"Shape \(4, 7\)"),
        (np.ones((2, 2, 5, 5)), "Shape"),
        (np.where(VALUES[2, 3] == VALUES, np.inf, VALUES), "RDM 3 has infinite"),
        (np.array([{"a": 1}]), "never loaded"),
    ],
)
def test_what_is_no_rdm_is_refused(tmp_path, array, message):
    np.save(path := tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=rf"x\.npy: .*{message}"):
        load_rdms(path)


@pytest.mark.parametrize("name", ["x.mat", "x.npy", "x.npz", "x.h5", "x.csv", "x.pkl"])
@pytest.mark.parametrize("content", [b"", b"not what it claims to be " * 20])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load_rdms(tmp_path / name)


def test_labels_beside_the_array(tmp_path):
    np.savez(tmp_path / "x.npz", rdms=VALUES, stimulus_names=LABELS)
    savemat(tmp_path / "x.mat", {"rdms": SQUARES, "names": np.array(LABELS, object)})
    assert load_rdms(tmp_path / "x.npz").labels == load_rdms(tmp_path / "x.mat").labels == LABELS


def test_each_variable_gets_its_own_labels(tmp_path):
    cells, other = np.array(LABELS, object), np.array(LABELS[::-1], object)
    structs = {"v1": {"rdm": SQUARES, "labels": other}, "it": {"rdm": SQUARES, "labels": cells}}
    savemat(tmp_path / "x.mat", structs | {"one": {"RDM": SQUARES[0], "labels": cells}})
    np.savez(
        tmp_path / "x.npz",
        v1_rdm=VALUES,
        v1_names=other.astype(str),
        it_rdm=VALUES,
        it_names=LABELS,
    )
    for name in ("x.mat:it.rdm", "x.mat:one", "x.npz:it_rdm"):
        assert load_rdms(tmp_path / name).labels == LABELS
    np.savez(tmp_path / "y.npz", rdm=VALUES, shown=LABELS, sorted=sorted(LABELS))
    with pytest.raises(InputError, match="shown, sorted order the images differently"):
        load_rdms(tmp_path / "y.npz")


def test_each_struct_of_an_array_has_its_own_order(tmp_path):
    struct = np.empty(2, [("RDM", "O"), ("labels", "O")])
    struct[0] = SQUARES[0], np.array(LABELS, object)
    struct[1] = SQUARES[1, ::-1, ::-1], np.array(LABELS[::-1], object)
    savemat(tmp_path / "x.mat", {"RDMs": struct})
    rdms = load_rdms(tmp_path / "x.mat")
    assert (rdms.labels, rdms.values.tolist()) == (LABELS, VALUES[:2].tolist())


def test_a_data_frame_keeps_its_labels():
    square = pd.DataFrame(SQUARES[0], LABELS, LABELS)
    for frame in (square, square.stack(), square.stack().reset_index()):
        rdms = load_rdms(frame)
        assert (rdms.labels, rdms.values.tolist()) == (LABELS, VALUES[:1].tolist())
    rdms = load_rdms(pd.DataFrame(VALUES.T, columns=[101, 102, 105, 110]))
    assert (rdms.names, rdms.values.tolist()) == (("101", "102", "105", "110"), VALUES.tolist())


def test_rsatoolbox_labels_beat_numbers_and_a_shuffled_index_is_refused():
    patterns = {"trial": list(range(5)), "stimulus": list(LABELS)}
    assert load_rdms(rsatoolbox.rdm.RDMs(VALUES, pattern_descriptors=patterns)).labels == LABELS
    shuffled = rsatoolbox.rdm.RDMs(VALUES)
    shuffled.reorder([4, 3, 2, 1, 0])
    with pytest.raises(InputError, match="reordered"):
        load_rdms(shuffled)


def test_rsatoolbox_files_and_objects(tmp_path):
    about = {"subj": ["p", "p", "q", "q"], "session": [1, 2, 1, 2]}
    patterns = {"animate": [0, 0, 1, 1, 1], "conds": list("cabed")}
    theirs = rsatoolbox.rdm.RDMs(VALUES, rdm_descriptors=about, pattern_descriptors=patterns)
    theirs.save(str(tmp_path / "x.h5"))
    for rdms in map(load_rdms, [theirs, tmp_path / "x.h5"]):
        assert rdms.labels == tuple("cabed")
        assert one_per_subject({"x": rdms}).names == ("subject p", "subject q")
        np.testing.assert_array_equal(rdms.values, VALUES)


def test_labels_survive_subset_save_and_load(tmp_path):
    rdms = RDMs(VALUES, ("顔", "ü", "3", "4"), LABELS, "cosine").subset([4, 2, 0])
    write_rdms(path := tmp_path / "x.h5", rdms, {})
    again = load_rdms(path)
    assert (again.names, again.labels, again.distance) == (rdms.names, ("d", "é", "c"), "cosine")
    np.testing.assert_array_equal(again.square(), SQUARES[:, [4, 2, 0]][:, :, [4, 2, 0]])
    assert load_rdms(f"{path}:ü").names == ("ü",)


def test_thousands_of_labels_can_be_saved(tmp_path):
    labels = tuple(f"image {k}" for k in range(4200))
    write_rdms(tmp_path / "x.h5", RDMs(np.zeros((1, 4200 * 4199 // 2)), ("a",), labels), {})
    assert load_rdms(tmp_path / "x.h5").labels == labels


def test_format_1_still_opens_and_a_later_one_is_refused(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "rdms-format-1.h5"
    rdms = load_rdms(stored)
    assert (rdms.names, rdms.labels) == (("early", "late"), ("cat", "bär", "car"))
    assert rdms.values.tolist() == [[0.1, 0.2, 0.3], [0.6, 0.5, 0.4]]
    (path := tmp_path / "x.h5").write_bytes(stored.read_bytes())
    with h5py.File(path, "r+") as file:
        file.attrs["neurocomp_format_version"] = 99
    with pytest.raises(InputError, match="newer release"):
        load_rdms(path)


def read_text(tmp_path, text):
    (path := tmp_path / "x.CSV").write_text(text, encoding="utf-8", newline="")
    return load_rdms(path)


@pytest.mark.parametrize("headings", [(True, True), (True, False), (False, True), (False, False)])
@pytest.mark.parametrize("labels", [LABELS, None, (101, 7, 55, 12, 3)])
@pytest.mark.parametrize("marks", [",.", ";,", "\t.", "\t,", " ."])
@pytest.mark.parametrize("around", ["{}", "\ufeffMy RDM, 2024\r\n\r\n{}\r\n\r\nEnd of report\r\n"])
def test_a_matrix_as_people_save_it(tmp_path, headings, labels, marks, around):
    frame = pd.DataFrame(SQUARES[0], labels, labels)
    text = frame.to_csv(header=headings[0], index=headings[1], sep=marks[0], decimal=marks[1])
    rdms = read_text(tmp_path, around.format(text))
    np.testing.assert_array_equal(rdms.values, VALUES[:1])
    assert rdms.labels == (tuple(map(str, frame.index)) if any(headings) else None)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("headings", [False, True])
def test_condensed_rows_or_columns(tmp_path, transposed, headings):
    frame = pd.DataFrame(VALUES, index=list("pqrs"))
    rdms = read_text(
        tmp_path, (frame.T if transposed else frame).to_csv(header=headings, index=headings)
    )
    np.testing.assert_array_equal(rdms.values, VALUES)
    assert rdms.names == tuple("pqrs" if headings else "1234")


@pytest.mark.parametrize(
    ("text", "labels", "values"),
    [
        ("0,1,2\n1,0,1\n2,1,0", None, [1, 2, 1]),
        ("0\n1,0\n2,3,0", None, [1, 2, 3]),
        (",a,b,c\na,0,,\nb,1,0,\nc,2,3,0", "abc", [1, 2, 3]),
        (",a,b,c\na,0,1,2\nb,,0,3\nc,,,0", "abc", [1, 2, 3]),
        (",1,2\n1,,3\n2,3,\n".replace("1", "1.5"), None, [1.5, 2, 3]),
        (",c,a,b\na,2,0,1\nb,3,1,0\nc,0,2,3", "abc", [1, 2, 3]),
        ('"a" "b" "c"\n"a" 0 1 2\n"b" 1 0 3\n"c" 2 3 0', "abc", [1, 2, 3]),
        ("d,x,y\n0,a,a\n1,a,b\n2,a,c\n1,b,a\n3,b,c\n2,c,a\n3,c,b", "abc", [1, 2, 3]),
        (",,\n1,,\n2,3,", None, [1, 2, 3]),
        (",1,2\n,,3\n,,", None, [1, 2, 3]),
        (",a,b,c\na,,,\nb,1,,\nc,2,3,", "abc", [1, 2, 3]),
        (",a,b,c\na,,1,2\nb,,,3\nc,,,", "abc", [1, 2, 3]),
        (",a,b\nb,1,\nc,2,3", "abc", [1, 2, 3]),
        (",x,y,d\n0,a,b,1\n1,a,c,2\n2,b,c,3", "abc", [1, 2, 3]),
        (",,0\na,b,1\na,c,2\nb,c,3", "abc", [1, 2, 3]),
        ("distance\n0.5\n0.25\n1e-3", None, [0.5, 0.25, 0.001]),
        ("0;1.234,5;2\n1.234,5;0;3\n2;3;0", None, [1234.5, 2, 3]),
        ("i,j,d\n2,1,.1\n1,3,.2\n1,4,.3\n3,4,.6\n2,4,.5\n2,3,.4", "1234", np.arange(1, 7) / 10),
    ],
)
def test_other_tables(tmp_path, text, labels, values):
    rdms = read_text(tmp_path, text)
    assert rdms.labels == (labels and tuple(labels))
    np.testing.assert_array_equal(rdms.values, [values])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,5\n0,25\n0,75\n1,5\n0,1\n0,2", "one number or two"),
        ("p,q\n#DIV/0!,.1\n.2,.3\n.4,.5", "'#DIV/0!' is not a number"),
        ("a,b,1\na,c,2\nb,cc,3", "not all the pairs of 4"),
        ("0;1,234;2\n1,234;0;3\n2;3;0", "decimals or thousands"),
        ("0,1,2\n1,0,oops\n2,3,0", "'oops' is not a number"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)
