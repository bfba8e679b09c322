"""Run tasks here, or on a Dask cluster, which does all the scheduling."""

import os
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from threadpoolctl import threadpool_limits

from neurocomp.errors import InputError
from neurocomp.version import __version__

_SLOT = {"neurocomp": 1}  # torch's settings are a whole process's, so it runs one task at a time
_QUEUED = 4  # tasks for each worker, where their arguments are large


class Here:
    """One task after another, each on all cores."""

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """The results in order. An error ends it."""
        return map(function, items)

    def attempt(
        self, function: Callable[[Any], Any], items: dict[Any, Any]
    ) -> Iterator[tuple[Any, Any]]:
        """Each key with its item's result, or with its error, as they finish."""
        for key, item in items.items():
            try:
                outcome = function(item)
            except Exception as error:
                outcome = error
            yield key, outcome


class Cluster(Here):
    def __init__(self, client: Any) -> None:
        self.client = client

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        waiting = deque[Any]()
        with self._sharing(function) as submit:
            for item in items:
                waiting.append(submit(item))
                if len(waiting) > _QUEUED * max(1, len(self.client.nthreads())):
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def attempt(
        self, function: Callable[[Any], Any], items: dict[Any, Any]
    ) -> Iterator[tuple[Any, Any]]:
        from distributed import as_completed

        with self._sharing(function) as submit:
            keys = {submit(item): key for key, item in items.items()}
            for future in as_completed(keys, loop=self.client.loop):
                yield keys.pop(future), future.exception() or future.result()

    @contextmanager
    def _sharing(self, function: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
        """Every worker, also one that joins later, gets the function and its data once.

        As an argument of the tasks, it would draw them all to the worker that held it.
        """
        import cloudpickle
        from distributed import WorkerPlugin

        class Shared(WorkerPlugin):
            pickled = cloudpickle.dumps(function)

            async def setup(self, worker: Any) -> None:
                await worker.set_resources(**_SLOT)

        self.client.register_plugin(Shared(), name := f"neurocomp-{uuid.uuid4()}")
        try:
            yield lambda item: self.client.submit(
                _on_worker, name, cloudpickle.dumps(item), __version__, resources=_SLOT, pure=False
            )
        finally:
            if self.client.status == "running":
                with suppress(OSError):  # the scheduler has gone
                    self.client.unregister_worker_plugin(name)


@contextmanager
def connect(cluster: Any) -> Iterator[Here]:
    """To a scheduler's address, or to a cluster object such as dask-jobqueue's. None is here."""
    if cluster is None:
        yield Here()
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise InputError('--cluster needs the extra `cluster`: pip install ".[cluster]"') from error

    try:
        client = Client(
            getattr(cluster, "scheduler_address", cluster),
            security=getattr(cluster, "security", None),  # a TLS cluster's certificates
            timeout=10,
            set_as_default=False,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {cluster}: {error}") from error
    with client:
        try:
            yield Cluster(client)
        except (CancelledError, CommClosedError, KilledWorker) as error:
            raise InputError(f"The cluster failed: {error!r}") from error


def stop_if_cancelled(task: str, done: int, total: int) -> None:
    """A task's progress. Dask cannot interrupt a task that is no longer wanted, so it stops."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # this is no worker
            worker = distributed.get_worker()
            if worker.state.tasks[worker.get_current_task()].state == "cancelled":
                raise CancelledError


def _on_worker(name: str, item: bytes, version: str) -> Any:
    """Run on as many cores as the worker has threads, which is its share of its machine."""
    import cloudpickle
    from distributed import get_worker

    if version != __version__:
        raise InputError(f"A worker has neurocomp {__version__}, and this is {version}.")
    worker: Any = get_worker()
    n = worker.state.nthreads
    os.environ.update({f"{x}_NUM_THREADS": str(n) for x in ("OMP", "MKL", "OPENBLAS", "NUMBA")})
    function, argument = map(cloudpickle.loads, (worker.plugins[name].pickled, item))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(n)
    with threadpool_limits(n):
        return function(argument)
