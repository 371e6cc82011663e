"""Running work in child processes and on a Dask cluster, and remembering what is done. It knows nothing of the work."""
