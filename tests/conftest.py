import gc
import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from matplotlib import rc_context
from PIL import Image
from typer.testing import CliRunner

from neurocomp import InputError, run_fetch
from neurocomp.cli import app_of
from neurocomp.commands.shared.declaring import all_commands
from neurocomp.report.style import Figure
from neurocomp.storage.cache import cache_dir

app = app_of(all_commands())
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # With torch imported, a full collection is slow, so make them rare.

USER_CACHE = cache_dir()
FETCHED = set()  # Fetching hashes a whole checkpoint, so each process fetches a name only once.


def unavailable(reason):
    """Missing data skips a test, unless NEUROCOMP_REQUIRE_DATA is set, as it is in CI."""
    (pytest.fail if os.environ.get("NEUROCOMP_REQUIRE_DATA") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """Every test starts with an empty cache of its own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("NEUROCOMP_CACHE", str(folder))
    return folder


@pytest.fixture(autouse=True)
def drafts(request, monkeypatch):
    """Figures are drawn in both formats, but as drafts, unless a test asks for `full_figures`.

    A draft has a low resolution, is laid out only once, and has PDF fonts that are quick to embed.
    """
    savefig = Figure.savefig

    def draft(figure, *arguments, **options):
        with rc_context({"pdf.fonttype": 3}):
            savefig(figure, *arguments, **options | {"dpi": 72})
        figure.set_layout_engine(None)

    if "full_figures" not in request.fixturenames:
        monkeypatch.setattr(Figure, "savefig", draft)


@pytest.fixture
def full_figures():
    """A test that asks for this fixture saves its figures exactly as a user gets them."""


@pytest.fixture
def real_data(monkeypatch):
    """real_data("cichy92") is that folder of $NEUROCOMP_DATA, or else of the user's cache."""
    root = Path(os.environ.get("NEUROCOMP_DATA") or USER_CACHE).absolute()
    monkeypatch.setenv("NEUROCOMP_DATA", str(root))

    def folder(*names):
        for name in names:
            if not (root / name).is_dir():
                unavailable(f"{name} is not in NEUROCOMP_DATA")
        return root / names[0]

    return folder


@pytest.fixture
def checkpoints(real_data, tmp_path_factory, monkeypatch):
    """Fetch weights. These tests share a cache, so that each network runs once."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has a folder within that of the run.
        shared = shared.parent
    monkeypatch.setenv("NEUROCOMP_CACHE", str(shared / "features"))

    def fetch(*names):
        try:
            if new := [name for name in names if name not in FETCHED]:
                run_fetch(new)
        except InputError as error:
            unavailable(str(error))
        FETCHED.update(names)

    return fetch


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def pictures(rng):
    """14 smooth, different 32 × 32 images."""
    coarse = rng.integers(256, size=(14, 4, 4, 3), dtype=np.uint8)
    return np.array([Image.fromarray(x).resize((32, 32)) for x in coarse])


@pytest.fixture
def folder(tmp_path, pictures):
    path = tmp_path / "images"
    path.mkdir()
    for k, picture in enumerate(pictures):
        Image.fromarray(picture).save(path / f"item{k + 1}.png")
    return path


@pytest.fixture
def cli():
    """Run a command that must end with `status`. With --json, its output is parsed strictly."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status:
            assert result.stdout == ""
            return result.stderr
        if "--json" in arguments:
            return json.loads(result.stdout, parse_constant=pytest.fail)
        return result.stdout

    return run
