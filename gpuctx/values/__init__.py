"""Cells and their kinds. This is the only place that decides what text means."""
