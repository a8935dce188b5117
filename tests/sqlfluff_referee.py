"""Has sqlfluff's Redshift dialect parse one statement of each shape in the stand-in's log."""

import hashlib
import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sqlfluff.core import FluffConfig, Linter

# What Redshift's guide allows and sqlfluff does not know: a pattern, what stands in for it, and the guide's page.
EXCEPTIONS = [
    (r" SERIALIZETOJSON\b", "", "Loading semistructured data into Amazon Redshift"),
]

# Statements that differ only in these have one shape.
MASKS = [
    (r"'(?:[^'\\]|\\.|'')*'", "'x'"),
    (r'"(?:[^"]|"")*"', '"x"'),
    (r"(dunnage_[a-z]+)_[0-9a-f]{8}", r"\1"),
    (r"\d+", "1"),
    (r"\s+", " "),
    (r"(\((?:[^()]|\([^()]*\))*\))(, \1)+", r"\1"),
    (r"(, [^,()]+(?:\([^()]*\))?)\1+", r"\1"),
]

LINTER = Linter(config=FluffConfig(overrides={"dialect": "redshift", "templater": "raw"}))
# Parsing is slow, so the shapes that have passed are remembered beside this version of sqlfluff.
PASSED = Path(sys.prefix, "passed-shapes")


def shape(statement):
    for pattern, mask in MASKS:
        statement = re.sub(pattern, mask, statement, flags=re.DOTALL)
    return hashlib.sha256(repr((statement, EXCEPTIONS)).encode()).hexdigest()


def fault(statement):
    for pattern, replacement, _ in EXCEPTIONS:
        statement = re.sub(pattern, replacement, statement)
    violations = LINTER.parse_string(statement + "\n").violations
    return f"{violations[0].desc()}\n{statement}" if violations else None


def main(log):
    with open(log, encoding="utf-8") as lines:
        statements = sorted({json.loads(line) for line in lines}, key=len, reverse=True)
    # The fault matrix spoils statements on purpose, and a cursor holds whatever a test has typed.
    own = [statement for statement in statements if not statement.startswith(("refused ", "DECLARE "))]
    own.append("DECLARE dunnage_query CURSOR FOR\nSELECT 1\nLIMIT 2")
    shortest = {shape(statement): statement for statement in own}
    passed = set(PASSED.read_text().split()) if PASSED.exists() else set()
    new = sorted(shortest.keys() - passed)
    with ProcessPoolExecutor() as pool:
        found = dict(zip(new, pool.map(fault, [shortest[key] for key in new], chunksize=8)))
    PASSED.write_text("\n".join(passed | {key for key in new if not found[key]}))
    faults = [text for text in found.values() if text]
    for pattern, _, _ in EXCEPTIONS:
        if not any(re.search(pattern, statement) for statement in own):
            faults.append(f"No statement needs the exception for {pattern}")
    print(*faults, f"sqlfluff has parsed {len(shortest)} shapes of statement, with {len(faults)} faults", sep="\n\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
