"""Every request here goes to a server on loopback that the test starts."""

import hashlib
import io
import multiprocessing
import os
import tarfile
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from neurocomp import InputError, run_fetch
from neurocomp.datasets import catalogue
from neurocomp.datasets.catalogue import Archive, File
from neurocomp.datasets.downloads import fetch_file, fetch_weights

CONTENT = bytes(range(256)) * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()
BACKEND = b"""
import pathlib
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    (info := pathlib.Path(folder, "owners-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\\nName: owners\\nVersion: 1.0\\n")
    return info.name
"""


def source_release():
    members = {
        "pyproject.toml": b'[build-system]\nrequires=[]\nbuild-backend="b"\nbackend-path=["."]',
        "b.py": BACKEND,
        "demos/x.bin": CONTENT,
    }
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(f"owners-1.0/{name}")
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


RELEASE = source_release()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/silent":
            self.server.closing.wait(20)
            return
        pages = {"/good": CONTENT, "/cut": CONTENT, "/slow": CONTENT, "/wrong": b"something else"}
        pages |= {"/simple/owners/": b'<a href="/owners-1.0.tar.gz">owners-1.0.tar.gz</a>'}
        pages |= {"/owners-1.0.tar.gz": RELEASE}
        if (body := pages.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if "simple" in self.path else "application/x")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000])
        if self.path == "/slow":
            self.server.both_started.wait(20)
        if self.path != "/cut":
            self.wfile.write(body[1000:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("NEUROCOMP_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.closing, server.both_started = (
            [],
            threading.Event(),
            threading.Barrier(2),
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.file = lambda page: File("set/x.bin", SHA256, f"{server.url}/{page}")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def archive(server, monkeypatch):
    """pip sees no index but the test's."""
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    return Archive("owners==1.0", hashlib.sha256(RELEASE).hexdigest(), "owners-1.0/demos")


def files_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def test_a_file_is_downloaded_once_and_again_if_it_is_damaged(server, cache):
    for _ in range(2):
        assert fetch_file(server.file("good")).read_bytes() == CONTENT
    assert server.requests == ["/good"]
    (cache / "set/x.bin").write_bytes(b"damaged")
    assert fetch_file(server.file("good")).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("page", "reason"), [("cut", "failed"), ("wrong", "SHA-256"), ("x", "404")]
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, cache, page, reason):
    with pytest.raises(InputError, match=reason) as error:
        fetch_file(file := server.file(page))
    assert file.url in str(error.value) and str(cache / "set") in str(error.value)
    assert files_in(cache) == []


def test_two_processes_at_once(server, cache):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        paths = list(pool.map(fetch_file, [server.file("slow")] * 2))
    assert server.requests == ["/slow"] * 2
    assert [path.read_bytes() for path in paths] == [CONTENT] * 2
    assert files_in(cache) == ["x.bin"]


def test_the_share_comes_first_and_is_never_written(server, tmp_path, monkeypatch, cache):
    monkeypatch.setenv("NEUROCOMP_DATA", str(tmp_path))
    (shared := tmp_path / "set/x.bin").parent.mkdir()
    shared.write_bytes(CONTENT)
    assert fetch_file(server.file("good")) == shared and server.requests == []
    shared.write_bytes(b"another version")
    assert fetch_file(server.file("good")) == cache / "set/x.bin"
    assert shared.read_bytes() == b"another version"


@pytest.mark.parametrize("page", ["missing", "silent"])
def test_the_second_source(server, archive, page):
    assert fetch_file(replace(server.file(page), archive=archive)).read_bytes() == CONTENT
    assert server.requests[0] == f"/{page}" and server.requests[-1] == "/owners-1.0.tar.gz"


def test_the_second_source_needs_its_hash(server, archive, cache):
    with pytest.raises(InputError, match="pip could not download owners"):
        fetch_file(replace(server.file("missing"), archive=replace(archive, sha256="0" * 64)))
    assert files_in(cache) == []


def test_weights_are_found_in_the_share(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROCOMP_DATA", str(tmp_path))
    (path := tmp_path / "net/model.safetensors").parent.mkdir()
    path.write_bytes(CONTENT)
    assert (
        fetch_weights("net", replace(catalogue.checkpoints()["wrn_light"], sha256=SHA256)) == path
    )


def test_fetch_lays_out_a_folder_for_an_offline_machine(real_data, tmp_path, cli, monkeypatch):
    real_data("cichy92", "kriegeskorte92")
    assert len(run_fetch("cichy92", out=tmp_path).files["cichy92"]) == 3
    monkeypatch.setenv("NEUROCOMP_DATA", str(tmp_path))
    found = cli("fetch", "--dataset", "cichy92", "--json")["files"]["cichy92"]
    assert all(path.startswith(str(tmp_path)) for path in found)
