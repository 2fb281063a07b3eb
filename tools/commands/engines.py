"""`unspeckle engines`."""

from ...engines.catalogue import DEFAULT_ENGINE, ENGINES


def engines() -> None:
    for engine in ENGINES.values():
        print(f"{engine.name:<12}{engine.summary}{' (default)' if engine.name == DEFAULT_ENGINE else ''}")
    print(f"{'FILE.onnx':<12}Your own network, for instance from `unspeckle train`")
