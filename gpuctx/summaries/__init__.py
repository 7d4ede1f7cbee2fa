"""The two summaries that rows reduce to, and that merge by addition: partition and moments."""
