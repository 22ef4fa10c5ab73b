"""Models, their immutable versions and their aliases."""
