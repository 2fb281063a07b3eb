"""Work that a frame should not wait for."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def in_background(task: Callable[[], T], name: str) -> Future[T]:
    pool = ThreadPoolExecutor(1, name)
    try:
        return pool.submit(task)
    finally:
        pool.shutdown(wait=False)


def finished(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future
