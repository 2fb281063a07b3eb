"""Runs a batch's files on a Ray cluster."""

import logging
import os
import secrets
import site
import socket
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from ...engines.catalogue import ENGINES
from ...engines.errors import UnspeckleError
from ...engines.runtimes import CPU_RUNTIMES
from ...engines.storage.cache import cache_folder
from ...stream.endpoints.addresses import host_and_port
from .job import ReplaySettings
from .manifest import Entry
from .workers import FileRunner, FileWorker

RETRIES = 2
RAY_PORT = 6379
CONNECT_TIMEOUT_S = 5


class _RayRunner:
    def __init__(self, ray: Any, actor: Any) -> None:
        self._ray = ray
        self._actor = actor

    def submit(self, source: Path, partial: Path) -> Future[Entry]:
        future: Future[Entry] = self._actor.process.remote(source.absolute(), partial.absolute()).future()
        return future

    def entry(self, source: Path, finished: Future[Entry]) -> Entry:
        try:
            return finished.result()
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            return Entry.failed(
                f"{source}: its Ray worker failed ({type(cause).__name__}); check the nodes and run again"
            )


@contextmanager
def cluster_runners(order: ReplaySettings, address: str, count: int) -> Iterator[Sequence[FileRunner]]:
    """Up to `count` runners: one for each GPU, or for each core if there are none.

    Every node must see the same folders.
    """
    with _connected(address) as ray:
        resources = ray.cluster_resources()
        gpus = 0 if order.settings.runtime in CPU_RUNTIMES else int(resources.get("GPU", 0))
        threads = order.settings.threads or 1
        count = min(count, int(resources.get("CPU", 0)) // threads)
        if not count:
            raise UnspeckleError(f"the cluster has fewer than {threads} cores; add nodes or lower --threads")
        if gpus:
            count = min(count, gpus)
        order = _with_absolute_paths(replace(order, settings=replace(order.settings, threads=threads)))
        as_actor = ray.remote(num_cpus=threads, num_gpus=min(gpus, 1), max_restarts=-1, max_task_retries=RETRIES)
        worker = as_actor(FileWorker)
        yield [_RayRunner(ray, worker.remote(order)) for _ in range(count)]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """Gives the `ray` module."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with ExitStack() as stack:
        if address == "local":
            _keep_local_ray_private(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        elif address != "auto":
            _check_reachable(address)
        ray = import_module("ray")
        try:
            options = {"include_dashboard": False} if address == "local" else {}
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, ValueError) as error:
            raise _no_cluster(address) from error
        stack.callback(ray.shutdown)
        yield ray


def _no_cluster(address: str) -> UnspeckleError:
    return UnspeckleError(f"no Ray cluster at {address}; start one with `ray start --head`")


def _with_absolute_paths(order: ReplaySettings) -> ReplaySettings:
    """A node works in another folder than ours."""

    def engine(name: str) -> str:
        return name if name in ENGINES else os.path.abspath(name)

    given = order.settings
    settings = replace(
        given,
        engine=engine(given.engine),
        scanner=os.path.abspath(given.scanner) if given.scanner else None,
        mask=os.path.abspath(given.mask) if given.mask else None,
    )
    return replace(order, settings=settings, other_engines=tuple(map(engine, order.other_engines)))


def _keep_local_ray_private(home: Path) -> None:
    """Ray would listen on every interface, and, even with statistics off, ask cloud metadata servers where it is.

    It leaves that out only when it finds a cluster's description in the home folder, so it gets a home with one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(UNSPECKLE_CACHE=str(cache_folder()), PYTHONUSERBASE=site.getuserbase(), HOME=str(home))
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32)
    )


def _check_reachable(address: str) -> None:
    """Ray itself would retry for minutes."""
    url = address if "://" in address else f"ray://{address}"
    try:
        socket.create_connection(host_and_port(url, RAY_PORT), CONNECT_TIMEOUT_S).close()
    except OSError as error:
        raise _no_cluster(address) from error
