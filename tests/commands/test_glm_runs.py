"""The betas of each run and the noise stay with the responses of `glm`, wherever those go."""

import h5py
import numpy as np
import pandas as pd
import pytest

from neurocomp import load_result, run_glm
from neurocomp.formats.responses.conditions import load_conditions
from neurocomp.formats.responses.participants import find_participants
from neurocomp.formats.responses.reading import load_responses
from notebooks.simulation import save_volume

EVENTS = pd.DataFrame({"onset": 10 + 20 * np.arange(12), "duration": 2, "trial_type": [*"abc"] * 4})
NOISE_SD = np.linspace(1, 3, 24)  # in percent


def fitted(folder, rng, session=1, n_runs=2):
    paths = [folder / f"sub-01_ses-{session}_run-{k}_bold.nii.gz" for k in range(1, n_runs + 1)]
    for path in paths:
        bold = 100 + NOISE_SD * rng.normal(size=(140, 24))
        save_volume(path, bold.T.reshape(2, 3, 4, -1), tr=2)
    return run_glm(paths, events=EVENTS, out=folder / f"glm{session}")


def test_the_files_hold_the_runs_and_the_noise_once(tmp_path, rng):
    result = fitted(tmp_path, rng, n_runs=4)
    assert result.by_run is result.responses.by_run
    assert (result.by_run.noise.shape, result.by_run.noise.dtype) == ((500, 24), np.float32)
    np.testing.assert_allclose(result.by_run.noise.std(axis=0), NOISE_SD, rtol=0.15)

    out = tmp_path / "glm1"
    with h5py.File(out / "responses.h5") as file:
        np.testing.assert_array_equal(file["responses"], result.responses.values)
    for by_run in [
        load_responses(out / "responses.h5").by_run,
        load_responses(out / "responses_by_run.h5"),
        load_result(out).responses.by_run,
    ]:
        assert (by_run.images, by_run.runs) == (tuple("abc" * 4), tuple("111222333444"))
        assert by_run.place.labels() == result.responses.place.labels()
        np.testing.assert_array_equal(by_run.values, result.by_run.values)
        np.testing.assert_array_equal(by_run.noise, result.by_run.noise)
    with np.load(out / "result.npz") as file:
        assert [file[name].shape for name in file].count((500, 24)) == 1


def test_new_labels_carry_over_to_the_runs(tmp_path, rng):
    result = fitted(tmp_path, rng)
    by_run = result.responses.described(
        load_conditions(pd.DataFrame({"image": ["b", "n/a", "a"]}))
    ).by_run
    assert (by_run.images, by_run.runs) == (tuple("baba"), tuple("1122"))
    np.testing.assert_array_equal(by_run.values, result.by_run.values[[0, 2, 3, 5]])
    np.testing.assert_array_equal(by_run.noise, result.by_run.noise)


@pytest.mark.parametrize("name", ["responses.h5", "responses_by_run.h5"])
def test_sessions_are_pooled_within_a_mask_with_distinct_runs(tmp_path, rng, name):
    results = [fitted(tmp_path, rng, session) for session in (1, 2)]
    [person] = find_participants([tmp_path / f"glm{k}" / name for k in (1, 2)], None, None)
    responses = person.responses(None, results[0].responses.place[np.array([3, 7])], "the mask")
    by_run = responses.by_run or responses
    assert len(set(by_run.runs)) == 4
    for field in ("values", "noise"):
        expected = np.vstack([getattr(result.by_run, field) for result in results])
        np.testing.assert_array_equal(getattr(by_run, field), expected[:, [3, 7]])
