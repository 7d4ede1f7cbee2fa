"""Where work runs: the array library and device, threads, a cluster, and memory."""
