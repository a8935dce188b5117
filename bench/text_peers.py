"""DuckDB on the benchmark's text. Usage: text_peers.py write PARQUET_FOLDER FOLDER KIND, or lengths FOLDER."""

import json
import sys
import time
from pathlib import Path

import duckdb

TEXT = ["customer_id", "country", "channel", "campaign", "email", "comment"]
# The ending of each kind's files, and how many there are.
KINDS = {"csv": ("csv", 1), "json": ("jsonl", 1), "gzip-20": ("jsonl.gz", 20), "gzip-1": ("jsonl.gz", 1)}
CONNECTION = duckdb.connect(config={"autoinstall_known_extensions": False})


def write(parquet: str, folder: str, kind: str) -> None:
    """Comments are cut to fit the table, since psql cannot trim them."""
    ending, files = KINDS[kind]
    Path(folder).mkdir()
    options = "FORMAT csv" if kind == "csv" else "FORMAT json"
    for nth in range(files):
        CONNECTION.execute(f"""COPY (
            SELECT * REPLACE (left(comment, 200) AS comment, created_at::timestamp AS created_at)
            FROM '{parquet}/*.parquet' WHERE id % {files} = {nth}) TO '{folder}/part-{nth:02}.{ending}' ({options})""")


def lengths(folder: str) -> None:
    reader = "read_csv" if any(Path(folder).glob("*.csv")) else "read_json"
    histograms = ", ".join(f"histogram(strlen({column}))" for column in TEXT)
    started = time.perf_counter()
    answer = CONNECTION.execute(f"SELECT {histograms} FROM {reader}($1)", [f"{folder}/*"]).fetchall()[0]
    print(json.dumps({"seconds": time.perf_counter() - started, "answer": dict(zip(TEXT, answer, strict=True))}))


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(*sys.argv[2:])
    else:
        lengths(sys.argv[2])
