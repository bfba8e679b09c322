from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocomp import InputError, RDMs
from neurocomp.labelled.alignment import align
from neurocomp.labelled.images import Images

ABCD = RDMs(np.arange(6.0)[None], ("x",), tuple("abcd"))
UNLABELLED = replace(ABCD, labels=None)


def images(*labels):
    return Images(labels, (None,) * len(labels))


@given(st.permutations(range(4)), st.permutations(range(4)), st.sampled_from(["abcd", "1234"]))
def test_sources_are_matched_by_label(first, second, labels):
    base = replace(ABCD, labels=tuple(labels))
    sources = {"brain": base.subset(first), "model": base.subset(second)}
    aligned, by_position = align(sources, None)
    assert by_position == []
    np.testing.assert_array_equal(aligned["model"].values, aligned["brain"].values)
    for rdms in align(sources, images(*labels))[0].values():
        np.testing.assert_array_equal(rdms.values, base.values)


def test_labels_match_whatever_their_case_suffix_or_zeros():
    brain = replace(ABCD, labels=("img/Cat.PNG", "007", "b", "e\u0301"))
    aligned, _ = align({"brain": brain}, images("7", "cat", "é", "B"))
    np.testing.assert_array_equal(aligned["brain"].values, brain.subset([1, 0, 3, 2]).values)


@pytest.mark.parametrize("labels", [None, ("0", "1", "2", "3"), ("V1", "V2", "V3", "V4")])
def test_a_source_without_real_labels_follows_the_images_and_is_reported(labels):
    sources = {"brain": replace(ABCD, labels=labels), "model": ABCD.subset([3, 2, 1, 0])}
    aligned, by_position = align(sources, images(*"abcd"))
    assert by_position == ["brain"]
    np.testing.assert_array_equal(aligned["brain"].values, aligned["model"].values)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"p": ABCD, "q": replace(ABCD, labels=tuple("abcz"))}, "it has z, and lacks d"),
        ({"p": ABCD, "q": ABCD.subset([0, 1, 2])}, "4 in p, 3 in q"),
        ({"p": replace(ABCD, labels=tuple("abca"))}, "same label: a"),
        ({"p": UNLABELLED, "q": ABCD, "r": ABCD.subset([1, 0, 2, 3])}, "order the images differ"),
    ],
)
def test_what_cannot_be_matched_is_an_error(sources, message):
    with pytest.raises(InputError, match=message):
        align(sources, None)
