"""Makes and fits engines. The only part of unspeckle that imports torch."""
