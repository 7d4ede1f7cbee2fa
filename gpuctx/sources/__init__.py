"""Arrays, frames, files and Dask collections, as typed batches of the columns asked for."""
