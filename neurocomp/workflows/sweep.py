"""`neurocomp sweep`: a grid of models or of training runs, here or on a cluster."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from neurocomp.data.cache import digest, results_dir
from neurocomp.data.files import stamps
from neurocomp.data.records import is_record, read_record, write_record
from neurocomp.data.result_folder import JSON_FILE, RECORD_FILE, ResultFolder
from neurocomp.data.sources import as_list
from neurocomp.data.subjects import distinct
from neurocomp.errors import InputError
from neurocomp.networks.checkpoints import MODEL_FILE
from neurocomp.networks.settings import device_name
from neurocomp.progress import Progress, silent
from neurocomp.training.recipes import settings_of
from neurocomp.workflows import inputs
from neurocomp.workflows.cluster import Here, connect, stop_if_cancelled
from neurocomp.workflows.out import open_out
from neurocomp.workflows.provenance import provenance
from neurocomp.workflows.result import Result
from neurocomp.workflows.sweep_file import PlannedRun, read_study
from neurocomp.workflows.sweep_rsa import Leaderboard, Outcome, Scoring
from neurocomp.workflows.train import TrainResult, run_train

RUNS = "runs"


@dataclass(frozen=True, kw_only=True)
class SweepResult(Result):
    metric: str | None
    leaderboards: list[Leaderboard]  # one a data set and region
    runs: dict[str, TrainResult]  # by their folder in `runs`
    failures: dict[str, str]  # why each of these models or runs has no result
    n_reused: int  # models and runs that had been finished before
    notes: list[str]
    caveats: list[str]
    provenance: dict[str, Any] = field(repr=False)


def run_sweep(
    study: str | os.PathLike[str],
    *,
    cluster: Any = None,
    device: str = "auto",
    cache: bool = True,
    progress: Progress = silent,
    out: ResultFolder | None = None,
) -> SweepResult:
    """Run the grid of a TOML file, skipping what has been done. See docs/sweeps.md.

    `cluster` is a Dask scheduler's address, or a cluster object.
    """
    grid, planned = read_study(Path(study).expanduser())
    device = device_name(device)
    if planned and out is None:
        raise InputError("A sweep that trains needs --out, a folder for its runs.")
    scoring = grid and Scoring(grid, device, cache, progress)
    with connect(cluster) as workers:
        folder = (out.path if out else Path()).resolve() / RUNS
        sweep = _Sweep(workers, progress, [folder, Path(study).expanduser().resolve().parent])
        runs = sweep.train(planned, folder, device)
        outcomes, boards = dict[str, Outcome](), list[Leaderboard]()
        if grid and scoring:
            sources: dict[str, list[str]] = {
                name: [x] for name, x in sweep.named(as_list(grid.model)).items()
            }
            for run in (x for x in planned if x.name in runs):
                sources.setdefault(run.model, []).append(str(folder / run.name))
            outcomes = sweep.score(scoring, sources)
    if not runs and not outcomes:
        raise InputError(
            "\n".join(["Everything failed.", *map(": ".join, [*sweep.failures.items()][:5])])
        )
    if scoring and outcomes:
        progress(task := "Comparing the models", 0, 1)
        boards = [*scoring.leaderboards([*outcomes.values()])]
        progress(task, 1, 1)
    return SweepResult(
        metric=scoring.metric if scoring else None,
        leaderboards=boards,
        runs=runs,
        failures=sweep.failures,
        n_reused=sweep.n_reused,
        notes=[*dict.fromkeys(scoring.notes)] if scoring else [],
        caveats=[*dict.fromkeys(sweep.caveats)],
        provenance=provenance(
            seed=grid and grid.seed,
            settings=scoring and scoring.settings,
            hashes=scoring and scoring.hashes,
            networks={name: x for own in outcomes.values() for name, x in own.provenance.items()},
        ),
    )


def study_inputs(options: dict[str, Any]) -> list[Any]:
    """The paths that the file `options["study"]` names."""
    grid, runs = read_study(Path(options["study"]).expanduser())
    return [[run.options for run in runs], grid and msgspec.to_builtins(grid)]


class _Sweep:
    """Each result is stored as it arrives, so that a sweep that is killed loses little."""

    def __init__(self, workers: Here, progress: Progress, folders: list[Path]) -> None:
        self.workers, self.progress, self.folders = workers, progress, folders
        self.failures, self.caveats, self.n_reused = dict[str, str](), list[str](), 0

    def named(self, sources: list[str]) -> dict[str, str]:
        """A model's path is cut to what lies within the study's folder, or else to its end."""
        self.folders += [Path(x).parent.parent for x in sources if Path(x).is_absolute()]
        return dict(zip(distinct([*map(self._shortened, sources)]), sources, strict=True))

    def train(self, planned: list[PlannedRun], folder: Path, device: str) -> dict[str, TrainResult]:
        def is_finished(job: tuple[PlannedRun, str], result: TrainResult) -> bool:
            files = [folder / job[0].name / name for name in (MODEL_FILE, JSON_FILE)]
            return result.provenance.get("sweep") == job[1] and all(map(Path.is_file, files))

        data = {x: _data_key(x) for x in {run.options.get("data") for run in planned}}
        jobs = {}
        for run in planned:
            running = (run.options.get(name) for name in ("test_views", "precision"))
            identity = digest(settings_of(run.recipe), data[run.options.get("data")], *running)
            jobs[run.name] = (run, identity), folder / run.name / RECORD_FILE
            if not is_record(folder / run.name / RECORD_FILE):
                with open_out(folder / run.name, "train", TrainResult):
                    pass  # This refuses a file in a run's way before any run is trained.
        train = partial(_train, folder, device, TrainResult.write_files)
        return self._run("Training", train, jobs, TrainResult, is_finished)

    def score(self, scoring: Scoring, sources: dict[str, list[str]]) -> dict[str, Outcome]:
        jobs, scoring.has_pairs = {}, len(sources) > 1
        for name, own in sources.items():
            try:
                key = scoring.key(name, models := scoring.resolve(own))
            except Exception as error:
                self._fail(name, error)
                continue
            self.caveats += inputs.caveats(models.computed)
            jobs[name] = (
                (name, own),
                results_dir() / f"{key}.npz" if scoring.settings.cache else None,
            )

        def is_finished(_: object, outcome: Outcome) -> bool:
            return outcome.is_comparable or not scoring.has_pairs

        return self._run("Scoring models", scoring, jobs, Outcome, is_finished, store=True)

    def _run(
        self,
        task: str,
        function: Any,
        jobs: dict[str, Any],
        kind: type,
        is_finished: Any,
        store: bool = False,
    ) -> dict[str, Any]:
        """`jobs` gives each name's argument, and the file that may hold its result already.

        With `store`, new results are written there. Without it, `function` does that itself.
        """
        done = {}
        for name, (item, path) in jobs.items():
            with suppress(InputError, OSError):
                if path and is_finished(item, stored := read_record(path, [kind])):
                    done[name] = stored
        self.n_reused += len(done)
        if todo := {name: item for name, (item, _) in jobs.items() if name not in done}:
            self.progress(task, 0, len(todo))
        for k, (name, found) in enumerate(self.workers.attempt(function, todo) if todo else (), 1):
            if isinstance(found, BaseException):
                self._fail(name, found)
            else:
                done[name] = found
                if store and (path := jobs[name][1]):
                    with suppress(OSError):  # it costs only time, should the sweep be run again
                        write_record(path, found)
            self.progress(task, k, len(todo))
        return {name: done[name] for name in jobs if name in done}

    def _fail(self, name: str, error: BaseException) -> None:
        self.failures[name] = self._shortened(
            str(error) if isinstance(error, InputError) else repr(error)
        )
        self.progress(f"Failed: {name}", 1, 1)

    def _shortened(self, text: str) -> str:
        """Results are shared, so they hold no path of this machine."""
        for folder in [*self.folders, Path.home()]:
            text = text.replace(f"{folder}{os.sep}", "") if folder.name else text
        return text


def _train(
    folder: Path,
    device: str,
    write_files: Callable[[TrainResult, Path], None],
    job: tuple[PlannedRun, str],
) -> TrainResult:
    """Train one run into a result folder of its own, which outlasts the sweep's other files."""
    run, identity = job
    with open_out(folder / run.name, "train", TrainResult) as out:
        result = run_train(**run.options, device=device, progress=stop_if_cancelled, out=out)
        result.provenance["sweep"] = identity
        write_files(result, out.stage)
        out.commit()
    return result


def _data_key(data: str | None) -> str:
    """Changes with the name, size or time of any file of the training data."""
    files = sorted(Path(data).glob("**/*.*")) if data and Path(data).is_absolute() else []
    return digest(data, stamps(files))
