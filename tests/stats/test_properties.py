"""What must not matter: how a table was saved; and the order, labels and scale of the data."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.global_salience import simulated
from benchmarks.simulation import new_images_and_subjects
from neurocomp import load_rdms, run_global_salience
from neurocomp.formats.prfs.reading import load_prfs
from neurocomp.formats.responses.reading import load_responses
from neurocomp.formats.trials import load_trials
from neurocomp.prf import identify
from neurocomp.rsa import evaluate

SEEDS = st.integers(0, 999)


@st.composite
def ways_to_save(draw):
    """A function that saves a DataFrame in one way, and reads it back."""
    separator, decimal = draw(st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]))
    top = draw(st.sampled_from(["", "\ufeff", "My study\n", "My study, of 2024\n\n"]))
    foot = draw(st.sampled_from(["", "\n", f"{separator * 2}\n"]))
    newline, case = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from([str, str.upper]))

    def round_trip(frame, load):
        text = frame.to_csv(sep=separator, decimal=decimal, index=False, lineterminator="\n")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            path.write_text(top + case(text) + foot, "utf-8", newline=newline)
            return load(path)

    return round_trip


@given(round_trip=ways_to_save(), n=st.integers(4, 9), seed=SEEDS)
def test_every_reader_of_tables_gives_the_values_that_were_saved(round_trip, n, seed):
    values, names = np.random.default_rng(seed).random((n, n)), [f"im{k}" for k in range(n)]
    labelled = pd.DataFrame(values, names, names).rename_axis("image")
    np.testing.assert_equal(round_trip(labelled.reset_index(), load_responses).values, values)
    symmetric = (labelled + labelled.T) * (1 - np.eye(n))
    found = round_trip(symmetric.rename_axis("image").reset_index(), load_rdms)
    np.testing.assert_equal(found.square()[0], symmetric.to_numpy())
    prfs = pd.DataFrame(values[:, :4], columns=["x", "y", "sigma", "r2"])
    np.testing.assert_equal(round_trip(prfs, load_prfs).values, values[:, :4].T)
    table = simulated(n, 3, 2, seed)[0].assign(dwell_left=values[0], dwell_right=values[1])
    trials = round_trip(table, load_trials)
    assert [*trials.choice] == [*table.choice.map({"L": -1, "R": 1})]
    np.testing.assert_allclose(trials.dwell, values[1] / values[:2].sum(axis=0))


@settings(max_examples=15)
@given(metric=st.sampled_from(["tau-a", "spearman", "pearson"]), seed=SEEDS)
def test_rsa_ignores_the_order_and_scale_of_subjects_and_layers(metric, seed):
    rng = np.random.default_rng(seed)
    models, brain = new_images_and_subjects(rng, 4, 3, 14)
    order, layers = rng.permutation(4), rng.permutation(models["a"]) * rng.uniform(0.1, 9, (3, 1))
    scaled = brain[order] * rng.uniform(0.1, 9, (4, 1)) + 5
    a = evaluate({"a": models["a"]}, brain, metric=metric, bootstrap=0)
    b = evaluate({"b": layers}, scaled, metric=metric, bootstrap=0)
    assert b.models[0].subject_scores == pytest.approx(np.take(a.models[0].subject_scores, order))
    assert vars(b.noise_ceiling_cv) == pytest.approx(vars(a.noise_ceiling_cv))


@given(seed=SEEDS)
def test_identification_ignores_the_order_of_voxels_and_images_and_each_patterns_scale(seed):
    rng = np.random.default_rng(seed)
    measured = rng.normal(predicted := rng.random((6, 20)))
    images, voxels = rng.permutation(6), rng.permutation(20)
    changed = (
        x[images][:, voxels] * rng.uniform(0.1, 9, (6, 1)) + 3 for x in (measured, predicted)
    )
    a, b = identify(measured, predicted), identify(*changed)
    assert (b.accuracy, b.p) == pytest.approx((a.accuracy, a.p))
    assert b.confidence == pytest.approx(np.take(a.confidence, images), abs=1e-6)


@settings(max_examples=15)
@given(seed=SEEDS)
def test_global_salience_ignores_labels_and_a_mirror(seed):
    table, names = (
        simulated(150, 6, 3, seed)[0],
        np.random.default_rng(seed).permutation([*"abcdef"]),
    )
    mirrored = table.assign(
        left=names[table.right], right=names[table.left], choice=table.choice == "L"
    )
    a, b = (run_global_salience(x, c=1) for x in (table, mirrored))
    assert [b.scores[name] for name in names] == pytest.approx([*a.scores.values()], abs=1e-4)
    assert [x.bias for x in b.subjects] == pytest.approx([-x.bias for x in a.subjects], abs=1e-4)
