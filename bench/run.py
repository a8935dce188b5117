"""The benchmark's parts. scripts/bench starts the servers and runs this; docs/speed.md has the method."""

import os
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psycopg
from console import Console
from exploring import explore
from growth import grow, table_beside_its_files
from measure import HERE, HOME, TARGET, Run, at_least, at_most, dunnage, lake, peer, process, race, same, times
from relay import Relay
from texts import profile_and_load
from way_back import compare_and_keep

ROWS_EACH = 500_000
DATABASE = psycopg.connect(autocommit=True)


def fresh_feedback() -> None:
    DATABASE.execute("""DROP TABLE IF EXISTS feedback; CREATE TABLE feedback (
        id bigint, customer_id varchar(12), country varchar(2), channel varchar(16), campaign varchar(2000),
        email varchar(64), comment varchar(200), score integer, amount double precision, created_at timestamptz)""")
    DATABASE.execute("CHECKPOINT")


def holed_ids(table: str, ids: int) -> None:
    """Runs of 5,000 IDs in no order, as files arrive, with a hole of 251 in every 100,000."""
    DATABASE.execute(f"""DROP TABLE IF EXISTS {table}; CREATE TABLE {table} AS
        SELECT id, now() AS created_at FROM generate_series(1::bigint, {ids}) id
        WHERE id % 100000 NOT BETWEEN 40000 AND 40250 ORDER BY hashint8(id / 5000)""")
    DATABASE.execute(f"VACUUM ANALYZE {table}")
    DATABASE.execute("CHECKPOINT")


def agree_on_lengths(ours: Run, theirs: Run) -> None:
    columns = {column["name"]: column for column in ours.answer["columns"]}
    for name, counts in theirs.answer.items():
        column, lengths = columns[name], {int(length): count for length, count in counts.items()}
        buckets = [
            sum(count for length, count in lengths.items() if bucket["from"] <= length <= bucket["to"])
            for bucket in column["histogram"]
        ]
        total = sum(length * count for length, count in lengths.items())
        same(
            f"the lengths of {name}",
            [column["max_bytes"], column["total_bytes"], [bucket["count"] for bucket in column["histogram"]]],
            [max(lengths), total, buckets],
        )


def profile() -> None:
    for codec in ("snappy", "zstd"):
        folder = lake("feedback", 20, ROWS_EACH, codec)
        runs = race({
            "dunnage": lambda: dunnage("profile", folder),
            "DuckDB": lambda: peer("duckdb_lengths", folder),
            "Polars": lambda: peer("polars_lengths", folder),
            "decompression": lambda: process([TARGET / "release/examples/decompress", *folder.iterdir()]),
        })
        ours, peers = runs["dunnage"], [runs["DuckDB"], runs["Polars"]]
        for theirs in peers:
            agree_on_lengths(ours, theirs)
        times(f"profile, 10M rows, {codec}", runs)
        at_least("ahead of the faster peer", min(run.seconds for run in peers) / ours.seconds, 2, "×")
        at_most("behind decompression alone", ours.seconds / runs["decompression"].seconds, 1.15, "×")
        at_most("memory", ours.megabytes, 200, " MB")


def into_feedback(load: Callable[[], Run]) -> Run:
    """Its answer is a digest of what the table holds afterwards."""
    fresh_feedback()
    run = load()
    digest = DATABASE.execute("SELECT count(*), sum(hashtextextended(feedback::text, 0)) FROM feedback").fetchone()
    return Run(run.seconds, digest, run.megabytes)


def load() -> None:
    folder, dump = lake("feedback", 4, ROWS_EACH), Path(HOME.name, "rows.copy")
    into_feedback(lambda: peer("adbc_load", folder))
    with DATABASE.cursor().copy("COPY feedback TO STDOUT (FORMAT binary)") as rows, dump.open("wb") as file:
        file.writelines(rows)
    runs = race({
        "dunnage": lambda: into_feedback(lambda: dunnage("load", "feedback", "--from", folder, "--yes")),
        "ADBC": lambda: into_feedback(lambda: peer("adbc_load", folder)),
        "COPY of encoded rows": lambda: into_feedback(lambda: peer("encoded_copy", dump)),
    })
    ours = runs["dunnage"]
    same("the loaded rows", ours.answer, runs["ADBC"].answer)
    times("load, 2M rows, trimming", runs)
    at_most("behind the server's own COPY", ours.seconds / runs["COPY of encoded rows"].seconds, 1.15, "×")
    at_least("ahead of ADBC", runs["ADBC"].seconds / ours.seconds, 1, "×")
    at_most("memory", ours.megabytes, 300, " MB")


def text() -> None:
    profile_and_load(agree_on_lengths, into_feedback)


def delta() -> None:
    table_beside_its_files()


def growth() -> None:
    grow(DATABASE)


def diff() -> None:
    compare_and_keep(DATABASE, fresh_feedback)


def gaps() -> None:
    holed_ids("ids", 10_000_000)
    runs = race({
        "dunnage": lambda: dunnage("gaps", "ids"),
        "LAG": lambda: peer("lag", "ids"),
        "a bare count": lambda: peer("count", "ids"),
    })
    same("the ranges", [[gap["first"], gap["last"]] for gap in runs["dunnage"].answer["ranges"]], runs["LAG"].answer)
    times("gaps, 10M IDs", runs)
    for target in (2, 4):
        at_least("ahead of LAG", runs["LAG"].seconds / runs["dunnage"].seconds, target, "×")


def in_s3(folder: Path) -> str:
    peer("upload", folder)
    return f"s3://bench/{folder.name}/"


def s3() -> None:
    large, relay = lake("feedback", 4, ROWS_EACH), Relay()
    run = dunnage("profile", in_s3(large), AWS_ENDPOINT_URL=relay.url)
    agree_on_lengths(run, peer("duckdb_lengths", large))
    times("profile from S3, 2M rows", {"dunnage": run})
    at_most("fetched, of the text and the footers", sum(relay.downloads) / peer("text_bytes", large).answer, 1.05, "×")

    small, relay = lake("feedback", 1_000, 500), Relay(delay=0.03)
    source = in_s3(small)
    runs = race({"dunnage": lambda: dunnage("profile", source, AWS_ENDPOINT_URL=relay.url)})
    agree_on_lengths(runs["dunnage"], peer("duckdb_lengths", small))
    times("profile from S3, 1,000 files of 500 rows, 30 ms added to each request", runs)
    at_most("time", runs["dunnage"].seconds, 3, " s")


def lacking_one_file(files: int) -> None:
    DATABASE.execute(f"""DROP TABLE IF EXISTS events; CREATE TABLE events AS
        SELECT id FROM generate_series(1::bigint, {files * 100}) id WHERE id NOT BETWEEN 70001 AND 70100""")


def search() -> None:
    source = in_s3(lake("ids", 10_000, 100))
    lacking_one_file(10_000)
    for attempt in ("first", "repeat"):
        relay = Relay()
        run = dunnage("gaps", "events", "--from", source, cache=True, AWS_ENDPOINT_URL=relay.url)
        same("the files", [gap["files"] for gap in run.answer["ranges"]], [[f"{source}part-000700.parquet"]])
        fetched = Counter(path for path in relay.paths if path.endswith(".parquet"))
        times(f"a gap's file among 10,000 objects, {attempt} search", {"dunnage": run})
        at_most("objects whose IDs were read", run.answer["files_read"], 1, "")
        at_most("requests for objects", fetched.total(), 10_001 if attempt == "first" else 1, "")


def keys(title: str, waits: list[float]) -> None:
    print(f"\n{title}: {len(waits)} keys, median {statistics.median(waits):.1f} ms", flush=True)
    at_most("key to frame, 99th percentile", statistics.quantiles(waits, n=100, method="inclusive")[98], 16, " ms")
    at_most("key to frame, slowest", max(waits), 16, " ms")


def console() -> None:
    starts: list[float] = []
    for _ in range(20):
        with Console() as screen:
            starts.append((screen.until(lambda: screen.shows("Overview")) - screen.started) * 1_000)
    print(f"\nconsole, 20 starts: median {statistics.median(starts):.1f} ms")
    at_most("first frame, slowest", max(starts), 50, " ms")

    listing = subprocess.Popen([sys.executable, "-B", HERE / "relay.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with Console("s3://million/", AWS_ENDPOINT_URL=listing.stdout.readline().strip()) as screen:
        screen.until(lambda: screen.shows("so far"))
        keys("console, while a million objects are listed", screen.flick_help(lambda: not screen.shows("1,000,000")))
    listing.kill()

    fresh_feedback()
    schema = Path(HOME.name, "schemas/feedback.yaml")
    schema.parent.mkdir()
    schema.write_text(f"table: feedback\nsource: {lake('feedback', 4, ROWS_EACH)}\n")
    with Console() as screen:
        screen.until(lambda: screen.shows("1 table checked"))
        screen.press("\r", lambda: screen.shows("● Inspect"))
        waits = screen.flick_help(lambda: screen.shows("● Inspect"))
        screen.press("\r", lambda: screen.shows("● Stage"))
        keys("console, while 2M rows are inspected and staged", waits + screen.flick_help(lambda: screen.shows("● Stage")))
    schema.unlink()


def scale() -> None:
    def compare(title: str, of_size: Callable[[int], Run], rounds: int) -> None:
        runs = race({"once": lambda: of_size(1), "ten times as much": lambda: of_size(10)}, rounds)
        small, large = runs.values()
        times(title, runs)
        at_most("time grows", large.seconds / small.seconds, 10, "×")
        print(f"         memory: {small.megabytes:.0f} MB, then {large.megabytes:.0f} MB", flush=True)

    def load_files(files: int) -> Run:
        fresh_feedback()
        return dunnage("load", "feedback", "--from", lake("feedback", files, ROWS_EACH), "--yes")

    def find_file(files: int) -> Run:
        lacking_one_file(files)
        return dunnage("gaps", "events", "--from", lake("ids", files, 100))

    compare("profile, 2M and 20M rows", lambda size: dunnage("profile", lake("feedback", 4 * size, ROWS_EACH)), 3)
    compare("load, 2M and 20M rows", lambda size: load_files(4 * size), 1)
    DATABASE.execute("DROP TABLE feedback")
    for size in (1, 10):
        holed_ids(f"ids_{size}", 2_000_000 * size)
    compare("gaps, 2M and 20M IDs", lambda size: dunnage("gaps", f"ids_{size}"), 3)
    compare("a gap's file among 1,000 and 10,000 local files", lambda size: find_file(1_000 * size), 3)


PARTS: dict[str, Callable[[], None]] = {part.__name__: part for part in (profile, text, delta, explore, load, diff, gaps, s3, search, console, scale, growth)}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(PARTS)
    if not set(chosen) <= set(PARTS):
        sys.exit(f"the parts are: {', '.join(PARTS)}")
    if len(chosen) == 1:
        PARTS[chosen[0]]()
    else:
        print(f"{os.cpu_count()} cores, PostgreSQL {DATABASE.execute('SHOW server_version').fetchone()[0]}", flush=True)
        # A process for each, since what one part leaves in memory would count towards the next one's children.
        for name in chosen:
            subprocess.run([sys.executable, "-B", __file__, name], check=True)
