"""One query in DuckDB: prints its seconds and its rows as JSON. Starting and connecting are not timed."""

import json
import sys
import time

import duckdb

connection = duckdb.connect(config={"autoinstall_known_extensions": False})
started = time.perf_counter()
rows = connection.execute(sys.argv[1]).fetchall()
print(json.dumps({"seconds": time.perf_counter() - started, "answer": rows}, default=str))
