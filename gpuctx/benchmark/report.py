"""A benchmark's results as text, as JSON and as a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuctx.benchmark import Comparison
from gpuctx.plot.style import COLOURS
from gpuctx.results.text import grid, plural, wrapped
from gpuctx.results.writers import replacing
from gpuctx.runtime import backend
from gpuctx.runtime.threads import cpu_threads

PLOTTED_AS = ".png", ".svg", ".pdf"


@dataclass(frozen=True, repr=False)
class Run:
    """The comparisons on tables of one width. It prints as a report."""

    attributes: int
    repeats: int
    gpu_problem: str | None
    comparisons: Sequence[Comparison]  # by rising size
    notes: Sequence[str] = ()

    def by_task(self) -> dict[str, list[Comparison]]:
        tasks = dict.fromkeys(found.task for found in self.comparisons)
        return {task: [found for found in self.comparisons if found.task == task] for task in tasks}

    def gpu_wins_from(self) -> dict[str, int | None]:
        """Return the size from which the GPU is faster at each task, transfer included."""
        found = {}
        for task, ladder in self.by_task().items():
            lost = max((c.rows for c in ladder if (c.speedup(c.gpu) or 0) <= 1), default=0)
            found[task] = min((c.rows for c in ladder if c.rows > lost), default=None)
        return found

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": max((found.rows for found in self.comparisons), default=0),
            "attributes": self.attributes,
            "repeats": self.repeats,
            "cpu_threads": cpu_threads(),
            "gpu": None if self.gpu_problem else backend.describe_gpu(),
            "gpu_problem": self.gpu_problem,
            "gpu_wins_from": self.gpu_wins_from(),
            "results": [
                {
                    "task": found.task,
                    "rows": found.rows,
                    "cpu_seconds": found.cpu.seconds,
                    "gpu_seconds": found.gpu and found.gpu.seconds,
                    "speedup": found.speedup(found.gpu),
                    "gpu_resident_seconds": found.resident and found.resident.seconds,
                    "resident_speedup": found.speedup(found.resident),
                    "start_up_seconds": {name: t.start_up for name, t in found.timings.items()},
                    "agree": found.agree,
                }
                for found in self.comparisons
            ],
            "notes": self.notes,
        }

    def save_plot(self, path: Path) -> None:
        """Draw time against rows for each task. A dotted line marks where the GPU starts to win."""
        from matplotlib.figure import Figure

        tasks, wins = self.by_task(), self.gpu_wins_from()
        figure = Figure((0.5 + 3 * len(tasks), 3.4), layout="constrained")
        for at, (task, ladder) in enumerate(tasks.items()):
            ax = figure.add_subplot(1, len(tasks), at + 1, title=task, xlabel="rows", ylabel="ms")
            for name, colour in zip(ladder[0].timings, COLOURS, strict=False):
                times = [1e3 * found.timings[name].seconds for found in ladder]
                ax.loglog([found.rows for found in ladder], times, "o-", color=colour, label=name)
            if rows := wins[task]:
                ax.axvline(rows, color="black", linestyle=":", label="GPU wins from here")
            ax.set_xticks([found.rows for found in ladder], [f"{f.rows:,}" for f in ladder])
            ax.set_xticks([], minor=True)
            ax.tick_params("x", labelsize="small")
            ax.legend(frameon=False)
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())

    def __repr__(self) -> str:
        rows = [_cells(found) for ladder in self.by_task().values() for found in ladder]
        start_up: dict[str, float] = {}
        for found in self.comparisons:
            for name, timing in found.timings.items():
                start_up[name] = start_up.get(name, 0) + timing.start_up
        spent = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in start_up.items())
        notes = [f"First runs took longer, to import and compile, which is left out: {spent}."]
        if not self.gpu_problem:
            notes.append("GPU times include the transfer; resident times start with data in place.")
            wins = (
                f"{task} from {size:,} rows" for task, size in self.gpu_wins_from().items() if size
            )
            notes.append(
                f"With the transfer, the GPU wins at: {'; '.join(wins) or 'none of these'}."
            )
        return "\n".join(
            [
                f"{plural(self.attributes, 'attribute')}; median of {plural(self.repeats, 'run')}",
                f"CPU: {plural(cpu_threads(), 'thread')}",
                wrapped(f"No GPU: {self.gpu_problem}", 80)
                if self.gpu_problem
                else f"GPU: {backend.describe_gpu()}",
                "",
                grid(
                    [name for name, _ in rows[0]],
                    [[value for _, value in row] for row in rows],
                    100,
                ),
                "",
                *(wrapped(note, 80) for note in (*notes, *self.notes)),
            ]
        )


def _cells(found: Comparison) -> list[tuple[str, object]]:
    cells: list[tuple[str, object]] = [("task", found.task), ("rows", found.rows)]
    for name, timing in found.timings.items():
        cells.append((f"{name} ms", 1e3 * timing.seconds))
        if timing is not found.cpu:
            cells.append(("speed-up", f"{found.speedup(timing):.1f}x"))
    if found.agree is not None:
        cells.append(("agree", "yes" if found.agree else "NO"))
    return cells
