"""The steps of `neurocomp sweep`."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from neurocomp.commands.encode.result import EncodeResult
from neurocomp.commands.shared.cluster import Here, connect, stop_if_cancelled
from neurocomp.commands.shared.provenance import provenance
from neurocomp.commands.shared.running import open_out, run_command
from neurocomp.commands.sweep import SweepOptions
from neurocomp.commands.sweep.encoding import Encoding, merged
from neurocomp.commands.sweep.result import Leaderboard, SweepResult
from neurocomp.commands.sweep.scoring import Outcome, Scoring
from neurocomp.commands.sweep.study import PlannedRun, read_study
from neurocomp.commands.train import run_train
from neurocomp.commands.train.result import TrainResult
from neurocomp.errors import InputError
from neurocomp.labelled.subjects import distinct
from neurocomp.models.naming import caveats_of
from neurocomp.networks.checkpoints import MODEL_FILE
from neurocomp.options.declaring import declarations
from neurocomp.options.models import Settings
from neurocomp.options.running import CommandOptions
from neurocomp.options.specs import ModelSpec, split_prefix
from neurocomp.progress import Progress
from neurocomp.storage.cache import digest, results_dir
from neurocomp.storage.files import stamps
from neurocomp.storage.records import is_record, read_record, write_record
from neurocomp.storage.result_folder import JSON_FILE, RECORD_FILE, ResultFolder
from neurocomp.training.recipes import settings_of

RUNS = "runs"
_OF_SWEEP = (*declarations(CommandOptions), "cluster")  # Its tasks do not inherit these options.
_TRAIN = vars(run_train)["command"]


def run(options: SweepOptions, out: ResultFolder | None) -> SweepResult:
    """Train the study's runs, score its models, and rank them. Finished work is reused."""
    study, progress = Path(options.study).expanduser(), options.progress
    plan = read_study(study)
    grid, planned = plan.grid, plan.runs
    if planned and out is None:
        raise InputError("A sweep that trains needs --out, a folder for its runs.")
    scoring = grid and Scoring(replace(grid, options=_within(options, grid.options)), progress)
    encoding = Encoding([_within(options, x) for x in plan.encodings]) if plan.encodings else None
    with connect(options.cluster) as workers:
        folder = (out.path if out else Path()).resolve() / RUNS
        sweep = _Sweep(workers, progress, [folder, study.resolve().parent])
        runs = sweep.train(
            [replace(x, options=_within(options, x.options)) for x in planned], folder
        )
        outcomes, boards = dict[str, Outcome](), list[Leaderboard]()
        if grid and scoring:
            sources: dict[str, list[ModelSpec]] = {name: [] for name in scoring.ready_made}
            sources |= {name: [x] for name, x in sweep.named(grid.models, [*sources]).items()}
            for run in (x for x in planned if x.name in runs):
                sources.setdefault(run.model, []).append(ModelSpec(str(folder / run.name)))
            outcomes = sweep.score(scoring, sources)
        trained = [ModelSpec(str(folder / name), name=name) for name in runs]
        encodings = sweep.encode(encoding, trained) if encoding else []
    if not runs and not outcomes and not encodings:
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
        encodings=encodings,
        runs=runs,
        failures=sweep.failures,
        n_reused=sweep.n_reused,
        notes=[*dict.fromkeys(scoring.notes)] if scoring else [],
        caveats=[*dict.fromkeys(sweep.caveats + (scoring.caveats if scoring else []))],
        provenance=provenance(
            seed=grid and grid.options.seed,
            settings=scoring and scoring.options.part(Settings),
            hashes=scoring and scoring.hashes,
            networks={
                name: x for outcome in outcomes.values() for name, x in outcome.provenance.items()
            },
        ),
    )


def further_inputs(options: SweepOptions) -> list[Any]:
    """What the study's file names, which `out` must not alter."""
    plan = read_study(Path(options.study).expanduser())
    of_grid = vars(plan.grid).values() if plan.grid else ()
    return [*(run.options for run in plan.runs), *of_grid, *plan.encodings]


def _within[T: CommandOptions](sweep: SweepOptions, table: T) -> T:
    """A table's options, where the sweep's own --device and --no-cache have the last word."""
    shared = (name for name in declarations(SweepOptions) if hasattr(table, name))
    given = [
        x for x in shared if x not in _OF_SWEEP and getattr(sweep, x) != getattr(SweepOptions, x)
    ]
    return replace(table, **{name: getattr(sweep, name) for name in given})


class _Sweep:
    """Each result is stored as it arrives, so that a sweep that is killed loses little."""

    def __init__(self, workers: Here, progress: Progress, folders: list[Path]) -> None:
        self.workers, self.progress, self.folders = workers, progress, folders
        self.failures, self.caveats, self.n_reused = dict[str, str](), list[str](), 0

    def named(self, sources: list[ModelSpec], taken: list[str]) -> dict[str, ModelSpec]:
        """A model's path is cut to what lies within the study's folder, or else to its end."""
        paths = [Path(split_prefix(str(x))[1]) for s in sources for x in (s.model, s.weights or "")]
        self.folders += [path.parent.parent for path in paths if path.is_absolute()]
        titles = [x.name or self._shortened(str(x.model)) for x in sources]
        names = distinct([*taken, *titles])[len(taken) :]
        return dict(zip(names, sources, strict=True))

    def train(self, planned: list[PlannedRun], folder: Path) -> dict[str, TrainResult]:
        def is_finished(job: tuple[PlannedRun, str], result: TrainResult) -> bool:
            files = [folder / job[0].name / name for name in (MODEL_FILE, JSON_FILE)]
            return result.provenance.get("sweep") == job[1] and all(map(Path.is_file, files))

        data = {x: _data_key(x) for x in {run.keys.get("data") for run in planned}}
        jobs = {}
        for run in planned:
            running = (run.keys.get(name) for name in ("test_views", "precision"))
            identity = digest(settings_of(run.recipe), data[run.keys.get("data")], *running)
            jobs[run.name] = (run, identity), folder / run.name / RECORD_FILE
            if not is_record(folder / run.name / RECORD_FILE):
                with open_out(folder / run.name, _TRAIN):
                    pass  # This refuses a file in a run's way before any run is trained.
        return self._run("Training", partial(_train, folder), jobs, TrainResult, is_finished)

    def score(self, scoring: Scoring, sources: dict[str, list[ModelSpec]]) -> dict[str, Outcome]:
        jobs, scoring.has_pairs = {}, len(sources) > 1
        for name, seeds in sources.items():
            try:
                key = scoring.key(name, models := scoring.resolve(seeds))
            except Exception as error:
                self._fail(name, error)
                continue
            self.caveats += caveats_of(models.computed)
            jobs[name] = (
                (name, seeds),
                results_dir() / f"{key}.npz" if scoring.options.cache else None,
            )

        def is_finished(_: object, outcome: Outcome) -> bool:
            return outcome.is_comparable or not scoring.has_pairs

        return self._run("Scoring models", scoring, jobs, Outcome, is_finished, store=True)

    def encode(self, encoding: Encoding, trained: list[ModelSpec]) -> list[EncodeResult]:
        """Fit each model to each recording, and return one result for each recording."""
        models: dict[str, Any] = {name: name for name in encoding.files}
        networks = self.named([*encoding.networks, *trained], [*models])
        models |= {name: {"model": {name: x}} for name, x in networks.items()}
        names = distinct([*models, *(Path(x).name for x in encoding.maps)])[len(models) :]
        models |= {name: {"map": {name: x}} for name, x in zip(names, encoding.maps, strict=True)}
        jobs, titles = {}, list[list[str]]()
        for place, recording in enumerate(encoding.titles):
            suffix = f", {recording}" if encoding.titles[1:] else ""
            titles.append([f"{name} in [encode]{suffix}" for name in models])
            for title, job in zip(titles[-1], product([place], models.values()), strict=True):
                try:
                    path = results_dir() / f"{encoding.key(job)}.npz"
                    jobs[title] = job, path if encoding.uses_cache else None
                except Exception as error:
                    self._fail(title, error)
        done = self._run("Encoding", encoding, jobs, EncodeResult, lambda *_: True, store=True)
        return [merged(x) for names in titles if (x := [done[k] for k in names if k in done])]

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
        for k, (name, outcome) in enumerate(
            self.workers.attempt(function, todo) if todo else (), 1
        ):
            if isinstance(outcome, BaseException):
                self._fail(name, outcome)
            else:
                done[name] = outcome
                if store and (path := jobs[name][1]):
                    with suppress(OSError):  # it costs only time, should the sweep be run again
                        write_record(path, outcome)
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


def _train(folder: Path, job: tuple[PlannedRun, str]) -> TrainResult:
    """Train one run into a result folder of its own, which outlasts the sweep's other files."""
    run, identity = job
    options = replace(run.options, out=folder / run.name, progress=stop_if_cancelled)
    return run_command(_TRAIN, options, sweep=identity)


def _data_key(data: str | None) -> str:
    """Changes with the name, size or time of any file of the training data."""
    files = sorted(Path(data).glob("**/*.*")) if data and Path(data).is_absolute() else []
    return digest(data, stamps(files))
