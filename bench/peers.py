"""One run of another tool: prints its seconds and its answer as JSON. Usage: peers.py NAME ARGUMENT.

Only the work is timed. Starting Python, importing and connecting are not, which favours the peer.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

TEXT = ["customer_id", "country", "channel", "campaign", "email", "comment"]
Work = Callable[[], object]


def duckdb_lengths(folder: str) -> Work:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    query = f"SELECT {', '.join(f'histogram(strlen({column}))' for column in TEXT)} FROM read_parquet($1)"
    return lambda: dict(zip(TEXT, connection.execute(query, [f"{folder}/*.parquet"]).fetchone()))


def polars_lengths(folder: str) -> Work:
    import polars

    rows = polars.scan_parquet(f"{folder}/*.parquet")

    def lengths(column: str) -> dict[int, int]:
        counted = rows.group_by(polars.col(column).str.len_bytes()).len().collect(engine="streaming")
        return dict(counted.drop_nulls().rows())

    return lambda: {column: lengths(column) for column in TEXT}


def adbc_load(folder: str) -> Work:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.dataset
    from adbc_driver_postgresql import dbapi

    connection = dbapi.connect("postgresql://")

    def trimmed(batch: pa.RecordBatch) -> pa.RecordBatch:
        comment = pc.utf8_slice_codeunits(batch.column("comment"), 0, 200)
        return batch.set_column(batch.schema.names.index("comment"), "comment", comment)

    def load() -> None:
        files = pyarrow.dataset.dataset(folder)
        with connection.cursor() as cursor:
            batches = pa.RecordBatchReader.from_batches(files.schema, map(trimmed, files.to_batches()))
            cursor.adbc_ingest("feedback", batches, mode="append")
        connection.commit()

    return load


def encoded_copy(dump: str) -> Work:
    import psycopg

    cursor, rows = psycopg.connect(autocommit=True).cursor(), memoryview(Path(dump).read_bytes())

    def load() -> None:
        with cursor.copy("COPY feedback FROM STDIN (FORMAT binary)") as copy:
            for start in range(0, len(rows), 1 << 17):
                copy.write(rows[start : start + (1 << 17)])

    return load


def lag(table: str) -> Work:
    import psycopg

    connection = psycopg.connect(autocommit=True)
    pairs = f"SELECT lag(id) OVER (ORDER BY id) AS before, id FROM {table}"
    return lambda: connection.execute(f"SELECT before + 1, id - 1 FROM ({pairs}) p WHERE id > before + 1").fetchall()


def count(table: str) -> Work:
    import psycopg

    connection = psycopg.connect(autocommit=True)
    return lambda: connection.execute(f"SELECT count(id) FROM {table}").fetchall()


def text_bytes(folder: str) -> Work:
    """What a reader of the text columns cannot avoid fetching."""
    import pyarrow.parquet as pq

    def of_file(path: Path) -> int:
        footer = pq.read_metadata(path)
        groups = [footer.row_group(group) for group in range(footer.num_row_groups)]
        chunks = [group.column(column) for group in groups for column in range(group.num_columns)]
        return footer.serialized_size + 8 + sum(c.total_compressed_size for c in chunks if c.path_in_schema in TEXT)

    return lambda: sum(map(of_file, Path(folder).iterdir()))


def upload(folder: str) -> Work:
    """To the bucket `bench`, under the folder's own name."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow.fs

    s3 = pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True, region="us-east-1")
    s3.create_dir("bench")

    def put(path: Path) -> None:
        with s3.open_output_stream(f"bench/{path.parent.name}/{path.name}") as stream:
            stream.write(path.read_bytes())

    return lambda: len(list(ThreadPoolExecutor(4).map(put, Path(folder).iterdir())))


if __name__ == "__main__":
    work: Work = globals()[sys.argv[1]](sys.argv[2])
    started = time.perf_counter()
    answer = work()
    print(json.dumps({"seconds": time.perf_counter() - started, "answer": answer}))
