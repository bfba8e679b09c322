"""The steps of `neurocomp fetch`."""

import shutil
from pathlib import Path

from neurocomp.brains.designs import SIMULATED
from neurocomp.commands.fetch import FetchOptions
from neurocomp.commands.fetch.result import Fetched
from neurocomp.datasets import catalogue
from neurocomp.datasets.downloads import WEIGHTS, fetch_file, fetch_weights
from neurocomp.datasets.image_sets import file_names, image_sets, names_with_images
from neurocomp.datasets.rdms import DEFAULT_DATASET
from neurocomp.errors import InputError, choose, listing
from neurocomp.labelled.images import Images, load_images
from neurocomp.labelled.sources import as_list
from neurocomp.models.controls import control_named
from neurocomp.networks.zoo import resolve
from neurocomp.salience.maps import PLAIN_MAPS
from neurocomp.stats.threads import thread_map
from neurocomp.storage.files import atomic, atomic_buffer, sha256
from neurocomp.storage.result_folder import ResultFolder

_WAY_OUT = "Move it away, or use another --out."


def run(options: FetchOptions, out: ResultFolder | None) -> Fetched:
    """Download and verify each file that is needed, and copy it to `out` if that is given."""
    progress = options.progress
    data = {name: catalogue.files_of(entry) for name, entry in catalogue.datasets().items()}
    data |= {name: [entry.file] for name, entry in catalogue.stimuli().items()}
    data |= {name: entry.files for name, entry in catalogue.recordings().items()}
    data |= {name: entry.files for name, entry in catalogue.crops().items()}
    data |= {name: entry.files for name, entry in catalogue.choices().items()}
    checkpoints = catalogue.checkpoints()
    weights = {name: [name] for name in checkpoints}
    weights |= {name: entry.needs for name, entry in catalogue.salience_models().items()}
    known = [*data, *weights, *catalogue.trained(), SIMULATED, *PLAIN_MAPS]
    asked = [*as_list(options.names), *as_list(options.dataset), *as_list(options.model)]
    asked = [x.dataset if (x := control_named(name)) else name for name in asked]
    asked = [name if ":" in name else choose("data set or model", name, known) for name in asked]
    others = {name: resolve(name, None, 0) for name in asked if ":" in name}

    asked = asked or [DEFAULT_DATASET, "wrn_heavier"]
    if options.export and not (out and set(asked) & {*names_with_images()}):
        raise InputError(
            f"--export images needs --out, and one of: {listing(names_with_images())}."
        )
    for name in asked:
        hashes = {file.path: file.sha256 for file in data.get(name, [])}
        hashes |= {f"{x}/{WEIGHTS}": checkpoints[x].sha256 for x in weights.get(name, [])}
        for target, expected in hashes.items():
            if out and expected:
                _require_absent_or_same(out.path / target, expected)

    files: dict[str, list[str]] = {}
    failures = []
    for name in asked:
        progress(task := f"Fetching {name}", 0, 1)
        paths: dict[str, Path] = {}
        try:
            if name in others:
                others[name].build()
            paths |= {file.path: fetch_file(file) for file in data.get(name, [])}
            for network in weights.get(name, []):
                paths[f"{network}/{WEIGHTS}"] = fetch_weights(network, checkpoints[network])
        except InputError as error:  # get all that can be had before giving up
            failures.append(str(error))
        files[name] = [
            str(_copy(path, out.path / to) if out else path) for to, path in paths.items()
        ]
        if options.export and out and name in names_with_images() and not failures:
            for folder, images in image_sets(name, progress):
                files[name].append(str(_export(images, out.path / name / folder)))
        progress(task, 1, 1)
    if failures:
        raise InputError("\n\n".join(failures))
    return Fetched(files, str(out.path.resolve()) if out else None)


def _export(images: Images, folder: Path) -> Path:
    """Write each image as a PNG file. A file that is there already must hold that image."""
    paths = [folder / name for name in file_names(images)]
    for k, path in enumerate(paths):
        if path.exists() and load_images(path).picture(0).tobytes() != images.picture(k).tobytes():
            raise InputError(f"{path} is another image, and would be overwritten. {_WAY_OUT}")

    def write(k: int) -> None:
        with atomic_buffer(paths[k]) as buffer:
            images.picture(k).save(buffer, "PNG")

    list(thread_map(write, [k for k, path in enumerate(paths) if not path.exists()]))
    return folder


def _copy(source: Path, target: Path) -> Path:
    if target.exists():
        _require_absent_or_same(target, sha256(source))
    else:
        with atomic(target) as partial:
            shutil.copyfile(source, partial)
    return target


def _require_absent_or_same(target: Path, expected_sha256: str) -> None:
    if target.exists() and not (target.is_file() and sha256(target) == expected_sha256):
        raise InputError(
            f"{target} is not the catalogue's file of that name, and would be overwritten. "
            + _WAY_OUT
        )
