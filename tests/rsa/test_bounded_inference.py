"""FDR with tests that could not be made, and intervals of bounded scores."""

import numpy as np
from statsmodels.stats.multitest import multipletests

from neurocomp import run_rsa
from neurocomp.stats.significance import fdr_adjust


def test_fdr_corrects_over_the_tests_that_could_be_made():
    q = fdr_adjust(np.array([0.01, np.nan, 0.04, 0.03]))
    np.testing.assert_allclose(q[[0, 2, 3]], multipletests([0.01, 0.04, 0.03], method="fdr_bh")[1])
    assert np.isnan(q[1]) and np.isnan(fdr_adjust(np.full(3, np.nan))).all()
    assert fdr_adjust(np.empty(0)).shape == (0,)


def test_intervals_stay_in_range_and_agree_with_p(rng):
    model = rng.random(91)
    brain = model + rng.normal(size=(2, 91)) * [[0.01], [0.2]]
    result = run_rsa(brain=brain, model_rdms={"a": model, "b": 1 - model}, bootstrap=100)
    first, second, pair = *result.models, *result.comparisons
    assert (first.ci[1], second.ci[0], pair.ci[1]) == (1, -1, 2)
    assert first.ci[0] < first.score < 1
    assert (pair.ci[0] > 0) == (pair.p_bootstrap < 0.05)
