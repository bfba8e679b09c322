"""Files that released versions wrote, from simulated scans. They must open for ever."""

import inspect
import json
from pathlib import Path

import numpy as np

from neurocomp import load_result
from neurocomp.data.prfs import load_prfs
from neurocomp.data.records import classes_within
from neurocomp.data.response_files import load_responses
from neurocomp.workflows.result import Result
from notebooks.simulation import AFFINE

STORED = Path(__file__).parent / "stored"


def test_prfs_of_format_1():
    prfs = load_prfs(STORED / "prfs-format-1.csv")
    np.testing.assert_allclose(
        prfs.values, [[1, -2, 0.5], [2, 0, -1], [1, 0.5, 2], [1] * 3], atol=1e-3
    )
    assert prfs.place.index.tolist() == [0, 1, 2] and (prfs.place.grid.matrix == AFFINE).all()


def test_responses_of_format_1():
    responses = load_responses(STORED / "responses-format-1.h5")
    np.testing.assert_allclose(responses.values, [[1, 2, 3], [4, 5, 6]], rtol=0.03)
    assert (responses.images, responses.runs) == (("a", "é"), ("1", "1"))
    assert responses.place.labels() == ("0_0_0", "0_1_0", "0_2_0")


def test_a_result_of_format_1():
    result = load_result(STORED / "result-format-1.npz")
    assert result.to_frame()[["model", "score"]].round(6).to_numpy().tolist() == [["é", 0.042571]]
    assert result.brain.values.shape == (3, 66) and "é" in str(result)


def test_saved_results_of_every_kind_still_fit_their_classes():
    released = json.loads((STORED / "result-fields-format-1.json").read_text())
    kinds = {kind.__name__: kind for kind in Result.__subclasses__()}
    for root, classes in released.items():
        present = {kind.__name__: kind for kind in classes_within(kinds[root])}
        for name, fields in classes.items():
            assert inspect.signature(present[name]).bind(**dict.fromkeys(fields.split()))
