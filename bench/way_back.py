"""What a diff costs beside a load of the same rows, and what keeping rows for an undo adds."""

from collections.abc import Callable
from pathlib import Path

import psycopg
from measure import Run, at_most, dunnage, lake, race, same, times

ROWS_EACH = 500_000
KEPT_BYTES = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relnamespace = 'dunnage_undo'::regnamespace AND relkind = 'r'"""


class Feedback:
    """The benchmark's table, and 1M rows for it."""

    def __init__(self, database: psycopg.Connection, create: Callable[[], None]) -> None:
        self.database = database
        self.create = create
        self.folder = lake("feedback", 2, ROWS_EACH)

    def run(self, verb: str, *flags: str, folder: Path | None = None) -> Run:
        return dunnage(verb, "feedback", "--from", folder or self.folder, *flags)

    def fill(self, *flags: str, folder: Path | None = None) -> Run:
        self.database.execute("DROP SCHEMA IF EXISTS dunnage_undo CASCADE")
        self.create()
        return self.run("load", "--yes", *flags, folder=folder)

    def settle(self) -> None:
        self.database.execute("VACUUM ANALYZE feedback")

    def number(self, query: str) -> float:
        return float((self.database.execute(query).fetchone() or (0,))[0])


def diffs(table: Feedback) -> None:
    def diff(damage: str, counts: list[int], *flags: str) -> Run:
        table.fill()
        table.database.execute(damage)
        table.settle()
        run = table.run("diff", *flags)
        same("the counts", [run.answer[f"rows_{kind}"] for kind in ("missing", "changed", "extra")], counts)
        return run

    damage = """DELETE FROM feedback WHERE id % 1000 = 1; UPDATE feedback SET score = -1 WHERE id % 1000 = 2;
        INSERT INTO feedback (id) SELECT -n FROM generate_series(1, 1000) n"""
    runs = race({
        "load": table.fill,
        "diff by key": lambda: diff("SELECT", [0, 0, 0], "--key", "id"),
        "by key, 3,000 differences": lambda: diff(damage, [1000, 1000, 1000], "--key", "id"),
        "without a key": lambda: diff("SELECT", [0, 0, 0]),
        "without a key, 3,000 differences": lambda: diff(damage, [2000, 0, 2000]),
    }, 3)
    times("diff, 1M rows", runs)
    for name in list(runs)[1:]:
        at_most(f"{name}, of the load's time", runs[name].seconds / runs["load"].seconds, 2, "×")
        at_most("memory", runs[name].megabytes, 300, " MB")

    larger = lake("feedback", 8, ROWS_EACH)
    table.fill(folder=larger)
    run = table.run("diff", "--key", "id", folder=larger)
    times("diff, 4M rows", {"by key": run})
    at_most("memory", run.megabytes, 300, " MB")


def keeping(table: Feedback) -> None:
    keep = ("--keep-undo", "7d")

    def again(*flags: str) -> Run:
        table.fill()
        table.database.execute("UPDATE feedback SET score = -1")
        table.settle()
        return table.run("load", "--yes", *flags)

    def measure(title: str, load: Callable[..., Run], *flags: str) -> None:
        runs = race({"plain": lambda: load(*flags), "keeping": lambda: load(*flags, *keep)}, 1)
        megabytes = table.number(KEPT_BYTES) / 1e6
        latest = dunnage("history").answer["loads"][0]["load_id"]
        times(f"{title}, 1M rows, {megabytes:.0f} MB kept", runs | {"undo": dunnage("undo", latest, "--yes")})

    measure("append", table.fill)
    measure("append by key", table.fill, "--key", "id")
    measure("merge", again, "--mode", "merge", "--key", "id")
    measure("replace", again, "--mode", "replace")


def compare_and_keep(database: psycopg.Connection, create: Callable[[], None]) -> None:
    table = Feedback(database, create)
    diffs(table)
    keeping(table)
