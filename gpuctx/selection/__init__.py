"""Finding cuts, and scoring and choosing attributes."""
