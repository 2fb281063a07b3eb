"""`unspeckle engines`."""

from ...engines.catalogue import DEFAULT_ENGINE, ENGINES


def engines() -> None:
    for engine in ENGINES.values():
        print(f"{engine.name:<16}{engine.summary}{' (default)' if engine.name == DEFAULT_ENGINE else ''}")
    print(f"{'FILE.onnx':<16}Your own network, for instance from `unspeckle train`")
    print(f"{'FILE.json':<16}A filter with your own settings, for instance from `unspeckle tune`")
