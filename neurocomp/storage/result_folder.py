"""Replace a folder's result as a whole, without touching a file that is not ours.

A command locks the folder, reserves the names that it may write, and writes its files to a hidden
subfolder, the stage. Writing the new manifest to the stage commits the result. The earlier
result's files are then removed, and the staged ones moved in. A process that is killed before the
commit leaves the earlier result whole. If it is killed after it, the next one finishes the move.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from neurocomp.errors import InputError, listing
from neurocomp.storage.files import writing_to
from neurocomp.storage.manifest import MANIFEST_FILE, Manifest, is_within, read_manifest

JSON_FILE, RECORD_FILE, REPORT_FILE = "result.json", "result.npz", "report.html"
_STAGE = ".partial-neurocomp"
_LOCK = ".partial-neurocomp.lock"
_MOVE_SECONDS = 60  # how long a reader waits for another process to move its result in


@dataclass
class ResultFolder:
    """A command's `out`, while the command runs. Get one from `open_result_folder`."""

    path: Path
    command: str
    inputs: Collection[Path] = ()  # files and folders that the command reads
    earlier: Manifest | None = None  # the manifest of the result that the folder already holds
    replaceable: set[str] = field(default_factory=set)  # that result's files, if still unedited

    @property
    def stage(self) -> Path:
        """Where the new result's files are written, under the names that they will have."""
        return self.path / _STAGE

    def reserve(self, names: Iterable[str]) -> None:
        """Refuse now, before the work, if these files could not be moved in after it."""
        names = [*names]
        _require_unaltered(self.inputs, self.path, names)
        _require_free(self.path, names, self.replaceable)

    def commit(self) -> None:
        """Replace the earlier result with the staged files."""
        staged = _files_below(self.stage)
        manifest = Manifest.of(self.command, self.stage, staged)
        self.check_earlier_files()  # The user may have changed some while the command ran.
        self.reserve(staged)
        if self.earlier and not (self.path / MANIFEST_FILE).exists():
            # The move goes by the manifests on disk alone, so an inferred one is written first.
            self.earlier.write(scratch := self.stage / ".earlier")
            (scratch / MANIFEST_FILE).replace(self.path / MANIFEST_FILE)
        manifest.write(self.stage)
        _finish_move(self.path)

    def check_earlier_files(self) -> None:
        """Find the files that the new result will replace or remove. None may be an input."""
        self.replaceable = self.earlier.intact_files(self.path) if self.earlier else set()
        _require_unaltered(self.inputs, self.path, self.replaceable)


@contextmanager
def open_result_folder(
    path: Path,
    command: str,
    inputs: Collection[Path],
    infer_manifest: Callable[[Path], Manifest | None],
) -> Iterator[ResultFolder]:
    """Hold `path` for one command. Unless the block commits, the folder's result stays as it was.

    `infer_manifest` recognises the result of a release that wrote no manifest.
    """
    with _created(path), _locked(path, seconds=0), writing_to(path):
        _finish_move(path)
        earlier = read_manifest(path) or infer_manifest(path)
        folder = ResultFolder(path, command, inputs, earlier)
        folder.check_earlier_files()
        if earlier and earlier.command != command and folder.replaceable:
            raise InputError(
                f"{path} holds a result of `neurocomp {earlier.command}`, which must stay whole. "
                "Use another --out, or delete that folder."
            )
        folder.stage.mkdir()
        try:
            yield folder
        finally:
            _finish_move(path)


def finish_interrupted_move(path: Path) -> None:
    """Before a folder is read, move in a result that was committed but is not yet in place."""
    if (path / _STAGE / MANIFEST_FILE).exists():
        with _locked(path, _MOVE_SECONDS):
            _finish_move(path)


def _finish_move(folder: Path) -> None:
    """Move a committed result in, and remove the stage. It is safe to stop this and run it again.

    All the earlier files go before a new one comes, so two results never mix. The files that mark
    a finished result, result.json and result.npz, go first and come last.
    """

    def marks_last(name: str) -> tuple[bool, bool]:
        return name == JSON_FILE, name == RECORD_FILE

    stage = folder / _STAGE
    if not os.path.lexists(stage):
        return
    if stage.is_symlink() or not stage.is_dir():
        raise InputError(f"{stage} is in the way. Remove it, or use another --out.")
    if manifest := read_manifest(stage):
        waiting = manifest.files.keys() & _files_below(stage)
        moved = manifest.files.keys() - waiting
        earlier = read_manifest(folder)
        outdated = earlier.intact_files(folder) - moved if earlier else set()
        _require_free(folder, waiting, outdated)
        for name in sorted(outdated, key=marks_last, reverse=True):
            (folder / name).unlink()
            _remove_if_empty(folder / parent for parent in Path(name).parents[:-1])
        for name in [*sorted(waiting, key=marks_last), MANIFEST_FILE]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)
    shutil.rmtree(stage)


def _require_free(folder: Path, names: Iterable[str], replaceable: Collection[str]) -> None:
    """Refuse if writing `names` would overwrite a foreign file, or follow a link."""
    obstacles = set()
    for name in names:
        for parent in Path(name).parents[:-1]:
            path = folder / parent
            is_usable = path.is_dir() and not path.is_symlink() and os.access(path, os.W_OK)
            if os.path.lexists(path) and not is_usable:
                obstacles.add(parent.as_posix())
        if name not in replaceable and os.path.lexists(folder / name):
            obstacles.add(name)
        if not obstacles and not is_within(folder, name):
            raise InputError(f"The file {name} would lie outside {folder}. Rename its input.")
    if obstacles:
        raise InputError(
            f"{folder} holds files that this command would overwrite, and that neurocomp did not "
            f"write or that were changed since: {listing(sorted(obstacles), 6)}. "
            "Move them away, or use another --out."
        )


def _require_unaltered(inputs: Collection[Path], folder: Path, names: Iterable[str]) -> None:
    """Refuse if an input is one of these files, or a subfolder that holds one."""
    root = folder.resolve()
    files = [Path(name) for name in names]
    altered = {root / part for file in files for part in [file, *file.parents[:-1]]}
    for source in inputs:
        if source.resolve() in altered:
            raise InputError(
                f"Writing to {folder} would alter the input {source}. Use another --out."
            )


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Make the folder, and remove it again if it stays empty."""
    ancestry = [folder, *folder.absolute().parents]
    missing = [path for path in ancestry if not os.path.lexists(path)]
    nearest = next(path for path in ancestry if path not in missing)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is not a writable folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        _remove_if_empty(missing)


@contextmanager
def _locked(folder: Path, seconds: float) -> Iterator[None]:
    """Keep other processes out. The system frees the lock if its holder is killed."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=seconds)
    except Timeout as error:
        raise InputError(
            f"Another neurocomp command is writing to {folder}. Wait for it, or use another --out."
        ) from error
    try:
        yield
    finally:
        # The file is deleted while we hold it. filelock then rejects a lock on the deleted file.
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()


def _files_below(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
