"""Finding a row and summing up values, beside DuckDB."""

import sys

from measure import HERE, Run, at_least, at_most, dunnage, lake, process, race, same, times


def duck(query: str) -> Run:
    return Run(**process([sys.executable, "-B", HERE / "duck.py", query]).answer)


def report(title: str, runs: dict[str, Run]) -> None:
    times(title, runs)
    at_least("ahead of DuckDB", runs["DuckDB"].seconds / runs["dunnage"].seconds, 1, "×")
    at_most("memory", runs["dunnage"].megabytes, 300, " MB")


def explore() -> None:
    folder = lake("feedback", 20, 500_000)
    files = f"read_parquet('{folder}/*.parquet')"
    columns = "email, comment, * REPLACE (created_at::text AS created_at)"
    runs = race({
        "dunnage": lambda: dunnage("rows", folder, "--where", "id = 7654321"),
        "DuckDB": lambda: duck(f"SELECT {columns} FROM {files} WHERE id = 7654321"),
    })
    ours = [[row["values"]["email"], row["values"]["comment"]] for row in runs["dunnage"].answer["rows"]]
    same("the rows", ours, [row[:2] for row in runs["DuckDB"].answer])
    report("rows by ID, 10M rows", runs)

    runs = race({
        "dunnage": lambda: dunnage("profile", folder, "--stats"),
        "DuckDB": lambda: duck(f"SELECT column_name, min, max FROM (SUMMARIZE FROM {files})"),
    }, 3)
    ends = [[column["name"], str(column["min"]), str(column["max"])] for column in runs["dunnage"].answer["columns"]]
    same("the extremes", ends[:-1], runs["DuckDB"].answer[:-1])
    report("profile --stats, 10M rows", runs)
