"""The steps of `neurocomp regularization`."""

from neurocomp.commands.regularization import RegularizationOptions
from neurocomp.commands.regularization.result import RegularizationResult
from neurocomp.commands.shared.provenance import provenance
from neurocomp.errors import InputError, listing
from neurocomp.storage.result_folder import ResultFolder
from neurocomp.training.finished_runs import load_accuracies
from neurocomp.training.study import MIN_PAIRS, analyse


def run(options: RegularizationOptions, out: ResultFolder | None) -> RegularizationResult:
    """Read the runs' accuracies, and compare each pair that differs only in regularisation."""
    accuracies = load_accuracies(options.runs, options.accuracy)
    if not (analyses := analyse(accuracies, options.seed)):
        raise InputError(
            "No comparison can be made. It needs a pair of runs that differ only in regularize, "
            "and their baseline: the run with no augmentation or regularisation, or with all data."
        )
    notes = [
        f"{x.name} has {len(x.differences)} pairs, and a bootstrap needs {MIN_PAIRS}."
        for x in analyses
        if len(x.differences) < MIN_PAIRS
    ]
    used = {run for x in analyses for point in x.points for run in (point.run, point.baseline_run)}
    if unused := sorted(accuracies.keys() - used):
        notes.append(f"These runs have no baseline, and were not used: {listing(unused, 6)}.")
    return RegularizationResult(
        accuracy=options.accuracy,
        n_runs=len(used),
        analyses=analyses,
        notes=notes,
        provenance=provenance(seed=options.seed),
    )
