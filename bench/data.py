"""Writes the benchmark's Parquet, the same on every run. Usage: data.py KIND FOLDER FILES ROWS_EACH CODEC."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ACCENTED = ["déjà", "süß", "ありがとう", "спасибо", "🙂"]


def sentences(random: np.random.Generator, count: int) -> pa.Array:
    """A few words each, common words far more often than rare ones; one in twenty is not ASCII."""
    alphabet = np.frombuffer(b"eeeeettttaaaooiinnsshhrrdlcumwfgypbvk", dtype=np.uint8)
    words = [random.choice(alphabet, size).tobytes().decode() for size in random.integers(2, 10, 5_000)]
    sizes = np.maximum(random.lognormal(1.25, 0.85, count).astype(int), 1)
    ends = np.cumsum(sizes)
    chosen = random.zipf(1.3, ends[-1]) % len(words)
    accented = ends[random.random(count) < 0.05] - 1
    chosen[accented] = len(words) + random.integers(0, len(ACCENTED), len(accented))
    lists = pa.ListArray.from_arrays(np.append(0, ends).astype("int32"), pa.array(words + ACCENTED).take(chosen))
    return pc.binary_join(lists, " ")


def feedback(random: np.random.Generator, said: pa.Array, ids: np.ndarray) -> pa.Table:
    """Ten columns, six of them text. About one comment in forty is over 200 bytes."""

    def any_of(choices: pa.Array | list[str], absent: float = 0) -> pa.Array:
        indices = np.ma.array(random.integers(len(choices), size=len(ids)), mask=random.random(len(ids)) < absent)
        return pc.take(choices, pa.array(indices))

    def numbered(before: str, digits: int, after: str = "") -> pa.Array:
        return pc.binary_join_element_wise(before, pc.cast(random.integers(10**digits, size=len(ids)), "string"), after, "")

    columns = {
        "id": ids,
        "customer_id": numbered("C", 9),
        "country": any_of(["AU", "CA", "ES", "IT", "KE", "MX", "NL", "PL"]),
        "channel": any_of(["app", "web", "kiosk", "telephone", "marketplace"]),
        "campaign": any_of(said[:2_000], absent=0.3),
        "email": numbered("user", 7, "@example.org"),
        "comment": pc.binary_join_element_wise(any_of(said, absent=0.05), any_of(said), " "),
        "score": random.integers(1, 6, len(ids), dtype="int32"),
        "amount": random.uniform(0, 500, len(ids)),
        "created_at": pc.cast(ids * 250_000 + 1_700_000_000 * 10**6, pa.timestamp("us", "UTC")),
    }
    return pa.table(columns)


def write(kind: str, folder: Path, files: int, rows: int, codec: str) -> None:
    random = np.random.default_rng(1)
    said = sentences(random, 100_000)
    folder.mkdir(parents=True)
    for nth in range(files):
        ids = np.arange(rows) + nth * rows + 1
        table = feedback(random, said, ids) if kind == "feedback" else pa.table({"id": ids})
        pq.write_table(table, folder / f"part-{nth:06}.parquet", compression=codec)


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
