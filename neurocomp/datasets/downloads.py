"""Find a catalogue file: in $NEUROCOMP_DATA, the cache, at its URL, or on the package index.

A file whose SHA-256 is known is used, or kept, only if that matches. Files appear by an atomic
rename, so any number of processes may fetch at once.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurocomp.datasets import catalogue
from neurocomp.datasets.catalogue import Archive, Checkpoint, File
from neurocomp.errors import InputError
from neurocomp.progress import Progress, silent
from neurocomp.storage.cache import cache_dir
from neurocomp.storage.files import atomic, sha256

WEIGHTS = "model.safetensors"


class _SourceError(Exception):
    """One source of a file failed to deliver it, so the next source should be tried."""


def fetch_file(file: File, progress: Progress = silent) -> Path:
    """Return the path of a verified copy of `file`, downloading it if there is none yet."""
    failures: list[str] = []
    if local := _find_local(file.path, file.sha256, failures):
        return local
    task = f"Downloading {file.path}"
    progress(task, 0, 1)
    for source in (_from_url, _from_archive):
        try:
            source(file)
        except _SourceError as error:
            failures += error.args
        else:
            progress(task, 1, 1)
            return cache_dir() / file.path
    raise _unavailable(file.path, file.url, failures)


def fetch_weights(name: str, checkpoint: Checkpoint) -> Path:
    """The path of a checkpoint's verified weights. Downloads go to Hugging Face's own cache."""
    path = f"{name}/{WEIGHTS}"
    failures: list[str] = []
    if weights := _find_local(path, checkpoint.sha256, failures):
        return weights

    from huggingface_hub import hf_hub_download, hf_hub_url

    limit_hub_timeout()
    repository, revision = checkpoint.repository, checkpoint.revision
    for again in (False, True):  # a damaged copy in that cache is downloaded anew
        try:
            file = hf_hub_download(repository, WEIGHTS, revision=revision, force_download=again)
        except Exception as error:  # the Hub's client raises its HTTP library's errors too
            failures.append(f"the download failed ({type(error).__name__})")
            break
        if sha256(weights := Path(file)) == checkpoint.sha256:
            return weights
        failures.append(f"{weights} has the wrong SHA-256")
    raise _unavailable(path, hf_hub_url(repository, WEIGHTS, revision=revision), failures)


def limit_hub_timeout() -> None:
    """Let the Hub's client wait a day at most. It crashes if it is asked to wait for months."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)


def _find_local(path: str, expected: str, failures: list[str]) -> Path | None:
    """Find an intact copy in $NEUROCOMP_DATA or the cache. A damaged one is noted in `failures`."""
    share = os.environ.get("NEUROCOMP_DATA")
    for folder in [Path(share).expanduser(), cache_dir()] if share else [cache_dir()]:
        if (candidate := folder / path).is_file():
            if not expected or sha256(candidate) == expected:
                return candidate
            failures.append(f"{candidate} has the wrong SHA-256")
    return None


def _unavailable(path: str, url: str, failures: list[str]) -> InputError:
    return InputError(
        f"Could not get {path}: {'; '.join(failures)}.\n"
        f"Download {url}\nand put it in {(cache_dir() / path).parent}"
    )


@contextmanager
def _verified(file: File, source: str) -> Iterator[Path]:
    """Yield a path to write, which enters the cache only if its hash is right."""
    with atomic(cache_dir() / file.path) as partial:
        yield partial
        if file.sha256 and sha256(partial) != file.sha256:
            raise _SourceError(f"{source} has the wrong SHA-256")


def _from_url(file: File) -> None:
    import pooch
    import requests

    # Where there is a second source, do not wait long on a network that drops connections.
    download = pooch.HTTPDownloader(timeout=(1.5, 5) if file.archive else (10, 60))
    try:
        with _verified(file, "the download") as partial:
            download(file.url, str(partial), None)
    except requests.RequestException as error:
        reason = type(error).__name__ if error.response is None else error.response.status_code
        raise _SourceError(f"the download failed ({reason})") from error


def _from_archive(file: File) -> None:
    """Unpack `file` from its archive, with all other catalogue files in it, to download once."""
    if (archive := file.archive) is None:
        raise _SourceError
    known = [x for entry in catalogue.datasets().values() for x in catalogue.files_of(entry)]
    wanted = {
        f"{archive.folder}/{Path(other.path).name}": other
        for other in [*known, file]
        if other.archive == archive
    }
    with tempfile.TemporaryDirectory() as temp, tarfile.open(_pip_download(archive, temp)) as tar:
        for member in tar:
            if member.name in wanted and (content := tar.extractfile(member)):
                with _verified(wanted.pop(member.name), archive.requirement) as partial:
                    partial.write_bytes(content.read())
            if not wanted:
                return
    raise _SourceError(f"{archive.requirement} lacks {', '.join(wanted)}")


def _pip_download(archive: Archive, folder: str) -> Path:
    requirements = Path(folder) / "requirements.txt"
    requirements.write_text(f"{archive.requirement} --hash=sha256:{archive.sha256}\n")
    project = archive.requirement.partition("==")[0]
    command = [sys.executable, "-m", "pip", "download", "--no-input", "--no-deps", "--retries", "1"]
    command += ["--no-binary", project, "--require-hashes", "-r", str(requirements)]
    run = subprocess.run([*command, "-d", folder], capture_output=True, text=True, cwd=folder)
    if run.returncode:
        reason = run.stderr.strip().rpartition("\n")[2].strip()
        raise _SourceError(f"pip could not download {archive.requirement} ({reason})")
    return next(Path(folder).glob("*.tar.gz"))
