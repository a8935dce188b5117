"""Ten times the partitions, columns, files, tables, history and commits, for each command that they bear on."""

import json
import random
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import psycopg
from measure import HOME, Run, at_most, dunnage, lake, race, same, times

ROOT = Path(HOME.name)
FEED = ROOT / "feed"
SCHEMAS = ROOT / "schemas"
# Makes a case of one size, and returns its commands by name.
Case = Callable[[psycopg.Connection, int], dict[str, list[str]]]


def write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def describe(table: str, source: Path, *settings: str) -> None:
    write(SCHEMAS / f"{table}.yaml", [f"table: {table}", f"source: {source}", *settings])


def clear(database: psycopg.Connection) -> None:
    for folder in (FEED, SCHEMAS):
        shutil.rmtree(folder, ignore_errors=True)
    database.execute("DROP SCHEMA IF EXISTS dunnage, public CASCADE; CREATE SCHEMA public")


def on_one_table(mode: str) -> dict[str, list[str]]:
    readers = {name: [name, str(FEED)] for name in ("ls", "profile", "schema", "ddl")}
    return {
        f"load, {mode}": ["load", "t", "--mode", mode, "--yes"],
        **readers,
        "rows": ["rows", str(FEED), "--where", "id=7"],
        "diff": ["diff", "t"],
        "gaps": ["gaps", "t"],
        "check": ["check", "t"],
    }


def partitions(database: psycopg.Connection, size: int) -> dict[str, list[str]]:
    database.execute("CREATE TABLE t (id bigint, note varchar(20), shop integer)")
    for shop in range(100 * size):
        write(FEED / f"shop={shop}/a.csv", ["id,note", *(f"{shop * 200 + row},a note" for row in range(200))])
    describe("t", FEED, "sequence: {id: id}")
    return on_one_table("replace-partition")


def columns(database: psycopg.Connection, size: int) -> dict[str, list[str]]:
    names = [f"c{nth}" for nth in range(100 * size)]
    database.execute(f"CREATE TABLE t (id bigint PRIMARY KEY, {', '.join(f'{name} varchar(2)' for name in names)})")
    write(FEED / "a.csv", [",".join(["id", *names]), *(f"{row}{',abc' * len(names)}" for row in range(200))])
    describe("t", FEED, "key: [id]", "sequence: {id: id}")
    return on_one_table("merge")


def optional_fields(database: psycopg.Connection, files: int, differ: bool) -> None:
    names = [f"c{nth}" for nth in range(12)]
    database.execute(f"CREATE TABLE t (id bigint PRIMARY KEY, {', '.join(f'{name} text' for name in names)})")
    dice = random.Random(1)
    for file in range(files):
        fields = dict.fromkeys(dice.sample(names, 6) if differ else names[:6], "a value")
        write(FEED / f"{file}.json", (json.dumps({"id": file * 200 + row, **fields}) for row in range(200)))
    describe("t", FEED, "key: [id]", "sequence: {id: id}")


def files(database: psycopg.Connection, size: int) -> dict[str, list[str]]:
    optional_fields(database, 100 * size, differ=True)
    return on_one_table("merge")


def tables(database: psycopg.Connection, size: int) -> dict[str, list[str]]:
    for nth in range(50 * size):
        database.execute(f"CREATE TABLE t{nth} (id bigint, note varchar(20))")
        write(FEED / f"t{nth}/a.csv", ["id,note", "1,a", "2,b"])
        describe(f"t{nth}", FEED / f"t{nth}", "mode: replace", "sequence: {id: id}")
    return {
        "load --all": ["load", "--all", "--yes"],
        "check": ["check"],
        "tables": ["tables"],
        "handover": ["handover"],
    }


def history(database: psycopg.Connection, size: int) -> dict[str, list[str]]:
    """One real load, and copies of its record, each with a file of its own."""
    database.execute("CREATE TABLE t (id bigint PRIMARY KEY, note text)")
    write(FEED / "a.csv", ["id,note", "1,a"])
    describe("t", FEED, "key: [id]", "sequence: {id: id}")
    dunnage("load", "t", "--yes")
    for table, changes in (("objects", "uri = uri || n"), ("loads", "ordinal = n + 1")):
        database.execute(f"""CREATE TEMP TABLE copies AS SELECT *
            FROM dunnage.{table}, generate_series(1, {2_000 * size}) n;
            UPDATE copies SET load_id = left(load_id, -8) || lpad(n::text, 8, '0'), {changes};
            ALTER TABLE copies DROP n; INSERT INTO dunnage.{table} SELECT * FROM copies; DROP TABLE copies; ANALYZE""")
    return {
        "load": ["load", "t", "--reload", "--yes"],
        **{name: [name] for name in ("history", "runs", "handover", "check")},
    }


def delta_log(folder: Path, fields: dict[str, str], commits: list[list[str]]) -> None:
    schema = json.dumps({"type": "struct", "fields": [{"name": name, "type": ty} for name, ty in fields.items()]})
    start = [
        {"protocol": {"minReaderVersion": 1}},
        {"metaData": {"id": "bench", "schemaString": schema, "partitionColumns": []}},
    ]
    write(folder / f"_delta_log/{0:020}.json", map(json.dumps, start))
    for version, names in enumerate(commits, 1):
        write(folder / f"_delta_log/{version:020}.json", (json.dumps({"add": {"path": name}}) for name in names))


def commits(_: psycopg.Connection, size: int) -> dict[str, list[str]]:
    shutil.copytree(lake("ids", 1_000 * size, 100), FEED)
    delta_log(FEED, {"id": "long"}, [[file.name] for file in sorted(FEED.iterdir())])
    return {"ls": ["ls", str(FEED)], "profile": ["profile", str(FEED)]}


CASES: dict[str, Case] = {
    "100 to 1,000 partitions": partitions,
    "100 to 1,000 columns, all trimmed": columns,
    "100 to 1,000 JSON files whose fields differ": files,
    "50 to 500 tables": tables,
    "2,000 to 20,000 loads in the ledger": history,
    "1,000 to 10,000 commits of a Delta table": commits,
}


def best_of_each(database: psycopg.Connection, case: Case, size: int) -> dict[str, Run]:
    clear(database)
    return race({name: partial(dunnage, *words) for name, words in case(database, size).items()}, 3)


def grow(database: psycopg.Connection) -> None:
    for title, case in CASES.items():
        small = best_of_each(database, case, 1)
        large = best_of_each(database, case, 10)
        print(f"\n{title}", flush=True)
        for name, run in large.items():
            what = f"{name}, {small[name].seconds:.2f} s to {run.seconds:.2f} s and {run.megabytes:.0f} MB"
            at_most(what, run.seconds / small[name].seconds, 12, "×")

    merges: dict[str, Run] = {}
    for title, differ in (("equal fields", False), ("differing fields", True)):
        clear(database)
        optional_fields(database, 500, differ)
        merges |= race({title: lambda: dunnage("load", "t", "--mode", "merge", "--yes")}, 3)
    times("merge of 500 JSON files", merges)
    at_most("behind equal fields", merges["differing fields"].seconds / merges["equal fields"].seconds, 2, "×")
    clear(database)


def table_beside_its_files() -> None:
    plain = lake("feedback", 20, 500_000)
    shutil.copytree(plain, FEED)
    texts = dict.fromkeys(["customer_id", "country", "channel", "campaign", "email", "comment"], "string")
    fields = {"id": "long", **texts, "score": "integer", "amount": "double", "created_at": "timestamp"}
    delta_log(FEED, fields, [[file.name for file in plain.iterdir()]])
    runs = race({"Delta": lambda: dunnage("profile", FEED), "plain": lambda: dunnage("profile", plain)})
    same("the columns", runs["Delta"].answer["columns"], runs["plain"].answer["columns"])
    times("profile, 10M rows as a Delta table", runs)
    at_most("behind its plain files", runs["Delta"].seconds / runs["plain"].seconds, 1.2, "×")
    shutil.rmtree(FEED)
