"""`python -m unspeckle`, which is also how `live` starts its stages."""

from .tools.cli import main

if __name__ == "__main__":
    main()
