"""The engine's cluster, on Dask."""
