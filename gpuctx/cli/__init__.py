"""The command line."""

import dataclasses
import os
import platform
import shlex
import sys
import warnings
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

import gpuctx as gx
from gpuctx import benchmark
from gpuctx.benchmark.report import PLOTTED_AS, Run
from gpuctx.cli.options import (
    Attributes,
    Files,
    InputOptions,
    Json,
    Outcome,
    check_output,
    names_in,
    option,
    warn,
    with_reading,
)
from gpuctx.context import saving
from gpuctx.errors import InputError
from gpuctx.report.inference import inference_as_json, inference_as_text
from gpuctx.results.table import SAVED_AS, Table
from gpuctx.results.text import plural, printable
from gpuctx.results.writers import dumps, write_csv
from gpuctx.runtime import backend
from gpuctx.runtime.threads import cpu_threads

app = typer.Typer(
    help="Which attributes of a table bear on a decision, and how strongly?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"gpuctx {gx.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    """Take the options that come before a command."""


@app.command()
@with_reading
def analyze(
    files: Files,
    reading: InputOptions,
    outcome: Outcome = None,
    attributes: Attributes = None,
    split_by: Annotated[
        str | None,
        option(help="Hold out this column's last values, not random rows.", metavar="NAME"),
    ] = None,
    json: Json = False,
    html: Annotated[Path | None, option(help="Also write the full report, as one page.")] = None,
) -> None:
    """Report which attributes matter, the strongest evidence and what is redundant.

    For example: gpuctx analyze passengers.csv --decision survived --html report.html
    """
    check_output(html, None, files)
    asked = names_in(attributes)
    context = reading.read(files, asked and [*asked, *filter(None, [split_by])])
    analysis = gx.analyze(context, outcome, attributes=asked, split_by=split_by)
    if html is not None:
        dataclasses.replace(analysis, call=shlex.join(["gpuctx", *sys.argv[1:]])).to_html(html)
    print(analysis.to_json() if json else analysis)


@app.command()
@with_reading
def evidence(
    files: Files,
    reading: InputOptions,
    outcome: Outcome = None,
    attributes: Attributes = None,
    prior: Annotated[float | None, option(help="A prior, in place of the data's.")] = None,
    match: Annotated[
        str, typer.Option(help="exact, or extent: all that have a class's 1s.")
    ] = "exact",
    confidence: Annotated[float, typer.Option(help="The level of the intervals.")] = 0.95,
    output: Annotated[Path | None, option(help="A .csv, .parquet or .json file.")] = None,
) -> None:
    """Write every class with its LS and LN, as CSV on standard output by default."""
    if not reading.decision:
        raise InputError("evidence needs a decision; name its column with --decision")
    check_output(output, SAVED_AS, files)
    context = reading.read(files, names_in(attributes))
    table = gx.evidence(context, outcome, match=match, prior=prior, confidence=confidence)
    if output is None:
        write_csv(
            map(Table.to_arrow, table.chunks()), sys.stdout.buffer, terminal=sys.stdout.isatty()
        )
    else:
        table.save(output)
    for note in (*context.notes, *table.notes):
        warn(note)


@app.command()
@with_reading
def simplify(
    files: Files,
    reading: InputOptions,
    variance: Annotated[float, typer.Option(help="The share of the variance to keep.")] = 0.95,
    output: Annotated[Path | None, option(help="A .csv, .parquet or .cxt file.")] = None,
) -> None:
    """List the attributes worth keeping, and write the table without the others."""
    check_output(output, saving.SAVED_AS, files)
    context = reading.read(files)
    found = gx.simplify(context, variance)
    if output is not None:
        found.context.save(output)
    print(*map(printable, found.kept), sep="\n")
    for note in (*context.notes, *found.notes):
        warn(note)


def _assignments(given: list[str] | None, option: str) -> dict[str, float]:
    found = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if name in found:
            raise InputError(f"{name!r} is observed twice; give it one value")
        try:
            found[name] = float(value if name else "")
        except ValueError:
            raise InputError(
                f"{option} takes NAME=NUMBER, such as {text}=1, not {text!r}"
            ) from None
    return found


@app.command()
def infer(
    network: Annotated[Path, typer.Argument(help="A TOML file of priors and rules.")],
    observe: Annotated[
        list[str] | None,
        option(help="A probability, from 0 to 1. Repeat for more.", metavar="NAME=P"),
    ] = None,
    certainty: Annotated[
        list[str] | None, option(help="A certainty factor, from -5 to 5.", metavar="NAME=C")
    ] = None,
    json: Json = False,
) -> None:
    """Update an inference network's probabilities, and show what each rule contributed."""
    observed = _assignments(observe, "--observe")
    certainties = _assignments(certainty, "--certainty")
    loaded = gx.InferenceNetwork.load(network)
    beliefs = loaded.infer(observed, certainties=certainties)
    steps = loaded.explain(observed, certainties=certainties)
    print((inference_as_json if json else inference_as_text)(loaded.priors, beliefs, steps))


@app.command()
def info(json: Json = False) -> None:
    """Show the backends, and why one is missing."""
    problem, requested = backend.gpu_problem(), backend.requested_backend("auto")
    automatic = "cpu" if problem else "cuda for device data and very large tables, otherwise cpu"
    facts = {
        "gpuctx": gx.__version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("numpy", "numba", "pyarrow")},
        "cpu": f"available, {plural(cpu_threads(), 'thread')}",
        "cuda": (
            f"unavailable: {problem}; {backend.INSTALL_CUDA}"
            if problem
            else f"available, {backend.describe_gpu()}"
        ),
        "auto": automatic if requested == "auto" else f"{requested}, set by GPUCTX_BACKEND",
    }
    print(dumps(facts, indent=2) if json else "\n".join(f"{k:8}{v}" for k, v in facts.items()))


@app.command()
@with_reading
def bench(
    reading: InputOptions,
    files: Annotated[list[Path] | None, typer.Argument(help="By default, random bools.")] = None,
    rows: Annotated[
        list[int] | None,
        typer.Option(min=2, help="Rows to generate. Repeat for more sizes; by default, a ladder."),
    ] = None,
    attributes: Annotated[
        int | None, typer.Option(min=1, help="Attributes to generate; by default, 64.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each task.")] = 5,
    json: Json = False,
    plot: Annotated[Path | None, option(help="Also draw the times, as .png, .svg or .pdf.")] = None,
) -> None:
    """Time the CPU against the GPU, and check that their results agree."""
    wanted = backend.requested_backend(reading.backend)
    problem = "the backend is set to cpu" if wanted == "cpu" else backend.gpu_problem()
    device = backend.gpu() if wanted == "cuda" or not problem else None
    check_output(plot, PLOTTED_AS, files or [])
    tables: Iterable[benchmark.Contexts]
    if files and (rows or attributes):
        raise InputError("--rows and --attributes size a generated table, so give them no file")
    attributes = attributes or 64
    if files:
        reading = dataclasses.replace(reading, stream=bool(reading.stream))  # reading is not timed
        on_cpu = dataclasses.replace(reading, backend="cpu").read(files)
        tables, attributes = [benchmark.contexts_of(on_cpu, device)], on_cpu.shape[1]
    elif dataclasses.replace(reading, backend="auto") != InputOptions():
        raise InputError("the reading options, such as --decision, need a file")
    else:
        sizes = sorted(set(rows or benchmark.LADDER))
        tables = (benchmark.generated_contexts(size, attributes, device) for size in sizes)
    found = [one for contexts in tables for one in benchmark.compare(contexts, repeats)]
    comparisons = [c for c in found if not isinstance(c, str)]
    notes = [n for n in found if isinstance(n, str)]
    if not comparisons:
        raise InputError(notes[0])
    run = Run(attributes, repeats, problem, comparisons, notes)
    print(dumps(run.as_dict(), indent=2) if json else run)
    if plot is not None:
        run.save_plot(plot)
    if any(comparison.agree is False for comparison in comparisons):
        raise typer.Exit(1)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            app(prog_name="gpuctx")
        finally:
            sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            warn(f"cannot write the result: {error.strerror or error}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting would try again
        sys.exit(2)
    except InputError as error:
        warn(str(error))
        sys.exit(2)
    except MemoryError as error:
        warn(f"out of memory ({error}); use fewer rows or attributes")
        sys.exit(2)
