"""CSV and JSON: their profile beside DuckDB's, and a load beside psql's."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import HERE, TARGET, Run, at_least, at_most, dunnage, lake, process, race, same, times

PEERS: list[str | Path] = [sys.executable, "-B", HERE / "text_peers.py"]
TITLES = {
    "csv": "one CSV file",
    "json": "one JSON lines file",
    "gzip-20": "twenty gzipped JSON files",
    "gzip-1": "one gzipped JSON file",
}


def text(kind: str, millions: int = 1) -> Path:
    """Written once, and kept in the target folder."""
    folder = TARGET / "bench" / f"text-{millions}M-{kind}"
    if not folder.exists():
        parquet = lake("feedback", 2 * millions, 500_000)
        with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
            subprocess.run([*PEERS, "write", parquet, Path(drafts, "lake"), kind], check=True)
            Path(drafts, "lake").rename(folder)
    return folder


def duckdb_lengths(folder: Path) -> Run:
    return Run(**process([*PEERS, "lengths", folder]).answer)


def psql_copy(folder: Path) -> Run:
    copy = f"\\copy feedback FROM '{next(folder.iterdir())}' (FORMAT csv, HEADER)"
    started = time.perf_counter()
    subprocess.run(["psql", "-Xqc", copy], check=True, env=os.environ | {"PGTZ": "UTC"})
    return Run(time.perf_counter() - started, None)


def profile_and_load(agree: Callable[[Run, Run], None], into_feedback: Callable[[Callable[[], Run]], Run]) -> None:
    for kind, title in TITLES.items():
        folder = text(kind)
        runs = race({"dunnage": partial(dunnage, "profile", folder), "DuckDB": partial(duckdb_lengths, folder)})
        agree(runs["dunnage"], runs["DuckDB"])
        times(f"profile, 1M rows in {title}", runs)
        at_least("ahead of DuckDB", runs["DuckDB"].seconds / runs["dunnage"].seconds, 1.2, "×")
        at_most("memory", runs["dunnage"].megabytes, 300, " MB")

    def load(millions: int) -> Run:
        return dunnage("load", "feedback", "--from", text("csv", millions), "--yes")

    runs = race({
        "dunnage": lambda: into_feedback(lambda: load(1)),
        "psql": lambda: into_feedback(lambda: psql_copy(text("csv"))),
    })
    same("the loaded rows", runs["dunnage"].answer, runs["psql"].answer)
    times("load, 1M rows of CSV", runs)
    at_most("behind psql's \\copy", runs["dunnage"].seconds / runs["psql"].seconds, 1.2, "×")
    at_most("memory", runs["dunnage"].megabytes, 300, " MB")

    larger = {"profile": dunnage("profile", text("csv", 10)), "load": into_feedback(lambda: load(10))}
    times("10M rows in one CSV file", larger)
    for name, run in larger.items():
        at_most(f"memory of {name}", run.megabytes, 300, " MB")
