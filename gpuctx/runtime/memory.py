"""How much more memory this process may take."""

import contextlib
from pathlib import Path

CGROUPS = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    (
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
        "/sys/fs/cgroup/memory/memory.stat",
        "total_rss",
    ),
)


def free_host_memory() -> int:
    """Return the least of what the system, a container and `ulimit -v` leave."""
    import psutil

    free = [psutil.virtual_memory().available]
    for limit, usage, key in CGROUPS:
        with contextlib.suppress(OSError, ValueError, KeyError):  # such as a limit of "max"
            used = dict(line.split() for line in Path(usage).read_text().splitlines())[key]
            free.append(int(Path(limit).read_text()) - int(used))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (allowed := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(allowed - process.memory_info().vms)
    return max(0, min(free))
