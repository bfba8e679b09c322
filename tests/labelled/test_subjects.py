import numpy as np
import pytest
import rsatoolbox

from neurocomp import InputError, RDMs, run_rsa

VALUES = np.random.default_rng(1).random((4, 10))
MEANS = (VALUES[::2] + VALUES[1::2]) / 2


def described(rows=slice(None), scalars=None, **about):
    return rsatoolbox.rdm.RDMs(VALUES[rows], descriptors=scalars, rdm_descriptors=about)


def named(*names):
    return RDMs(VALUES[: len(names)], names)


def run(brain):
    return run_rsa(brain=brain, model_rdms=VALUES[0], bootstrap=0)


@pytest.mark.parametrize(
    "brain",
    [
        named("IT | p | Run: 1", "IT | p | Run: 2", "IT | q | Session: 1", "IT | q"),
        described(participant=[1, 1, 2, 2], ses=[1, 2, 1, 2], name=list("abcd")),
        [described(k, {"subj": k // 2, "session": k % 2}) for k in range(4)],
        [described(slice(k, k + 2), session=[1, 2]) for k in (0, 2)],
        [RDMs(VALUES[k : k + 2], ("Session: 1", "Session: 2")) for k in (0, 2)],
    ],
)
def test_sessions_are_averaged_and_reported(brain):
    result = run(brain)
    np.testing.assert_allclose(result.brain.values, MEANS)
    assert "Sessions were averaged: 4 RDMs gave 2 subjects." in result.notes


@pytest.mark.parametrize(
    "brain",
    [
        named("RDM", "RDM", "RDM", "RDM"),
        described(roi=["IT"] * 4),
        [RDMs(row[None], ("hIT",)) for row in VALUES],
    ],
)
def test_rdms_that_name_no_subject_are_one_each(brain):
    result = run(brain)
    np.testing.assert_array_equal(result.brain.values, VALUES)
    assert len(set(result.subjects)) == 4


@pytest.mark.parametrize(
    ("brain", "message"),
    [
        (named("V1 | p", "V1 | q", "IT | p", "IT | q"), "mixes V1, IT"),
        (named("V1 | p", "IT | p"), "mixes V1, IT"),
        (described(slice(2), roi=["V1", "IT"]), "mixes V1, IT"),
        (described(subj=[1, 1, 2, 2], time=[0, 1, 0, 1]), "which are times"),
        ([described(k, {"subj": 1}) for k in (0, 1)], "named subject 1"),
    ],
)
def test_no_subject_counts_twice(brain, message):
    with pytest.raises(InputError, match=message):
        run(brain)


def test_an_unlabelled_subject_is_reported():
    result = run({"p": RDMs(VALUES[:1], ("1",), tuple("abcde")), "q": VALUES[1]})
    assert result.subjects == ("p", "q") and "the brain data q" in result.notes[-1]
