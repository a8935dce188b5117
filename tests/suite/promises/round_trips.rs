//! Random values of every type, and their edges, are written out, loaded, and compared by the
//! server.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;

use crate::support::World;
use crate::support::dice::seeds;
use crate::support::files::parquet;

/// A column type, and how to get values of it.
struct Kind {
    ty: &'static str,
    random: &'static str,
    edges: &'static [&'static str],
    /// The expression in `v` that gives what Parquet stores, and the array that holds such values.
    stored: (&'static str, fn(Texts) -> ArrayRef),
}

type Texts = Vec<Option<String>>;

fn parsed<T: FromStr>(texts: Texts) -> Vec<Option<T>> {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("`{text}` is not of its type"))
    };
    texts.into_iter().map(|text| text.map(parse)).collect()
}

fn bytes(texts: Texts) -> ArrayRef {
    let decode = |hex: String| -> Vec<u8> {
        (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect()
    };
    Arc::new(
        texts
            .into_iter()
            .map(|hex| hex.map(decode))
            .collect::<BinaryArray>(),
    )
}

fn lists(texts: Texts) -> ArrayRef {
    let items = |json: String| serde_json::from_str::<Vec<Option<i32>>>(&json).unwrap();
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
        texts.into_iter().map(|json| json.map(items)),
    ))
}

const AS_TEXT: (&str, fn(Texts) -> ArrayRef) =
    ("v::text", |texts| Arc::new(StringArray::from(texts)));
const MICROSECONDS: &str = "CASE v WHEN 'infinity' THEN 9223372036854775807 WHEN '-infinity' \
    THEN -9223372036854775807
    ELSE (v::date - '1970-01-01')::bigint * 86400000000 + (extract(epoch \
        FROM v::time) * 1000000)::bigint END";
const TIME: &str = "'1700-01-01'::timestamp + random() * interval '200000 days'";
const TIME_EDGES: &[&str] = &[
    "infinity",
    "-infinity",
    "4713-01-01 00:00:00 BC",
    "0001-12-31 23:59:59.999999 BC",
    "0001-01-01",
    "1582-10-10",
    "1969-12-31 23:59:59.999999",
    "2262-04-12",
    "9999-12-31 23:59:59.999999",
    "200000-01-01",
];
const WORDS: &str = concat!(
    r#"random_text(ARRAY['a', 'é', '中', '🙂', ' ', ',', ';', '"', '''', '\', E'\n', E'\r', "#,
    r#"E'\t', '{', 'N'])"#,
);
const WORD_EDGES: &[&str] = &[
    "", " ", "NULL", "null", "\\N", "\\.", "\"\"", "007", "1e3", "true", "\u{feff}", "\\x00",
];

const KINDS: &[Kind] = &[
    Kind {
        ty: "boolean",
        random: "random() < 0.5",
        edges: &[],
        stored: ("v::text", |texts| {
            Arc::new(BooleanArray::from(parsed::<bool>(texts)))
        }),
    },
    Kind {
        ty: "smallint",
        random: "(random() - 0.5) * 65000",
        edges: &["-32768", "32767"],
        stored: ("v", |texts| {
            Arc::new(Int16Array::from(parsed::<i16>(texts)))
        }),
    },
    Kind {
        ty: "integer",
        random: "(random() - 0.5) * 4e9",
        edges: &["-2147483648", "2147483647"],
        stored: ("v", |texts| {
            Arc::new(Int32Array::from(parsed::<i32>(texts)))
        }),
    },
    Kind {
        ty: "bigint",
        random: "(random() - 0.5) * 1.8e19",
        edges: &[
            "-9223372036854775808",
            "9223372036854775807",
            "9007199254740993",
        ],
        stored: ("v", |texts| {
            Arc::new(Int64Array::from(parsed::<i64>(texts)))
        }),
    },
    Kind {
        ty: "real",
        random: "(random() - 0.5) * 10 ^ (random() * 60 - 30)",
        edges: &[
            "NaN",
            "Infinity",
            "-Infinity",
            "-0",
            "1e-45",
            "3.4028235e38",
            "16777216",
        ],
        stored: ("v", |texts| {
            Arc::new(Float32Array::from(parsed::<f32>(texts)))
        }),
    },
    Kind {
        ty: "double precision",
        random: "(random() - 0.5) * 10 ^ (random() * 600 - 300)",
        edges: &[
            "NaN",
            "Infinity",
            "-Infinity",
            "-0",
            "5e-324",
            "1.7976931348623157e308",
            "1e23",
        ],
        stored: ("v", |texts| {
            Arc::new(Float64Array::from(parsed::<f64>(texts)))
        }),
    },
    Kind {
        ty: "numeric(38,9)",
        random: "(random() - 0.5)::numeric * 10::numeric ^ (random() * 28)::integer",
        edges: &[
            "0",
            "-0.000000001",
            "99999999999999999999999999999.999999999",
        ],
        stored: ("replace(v::text, '.', '')", |texts| {
            Arc::new(
                Decimal128Array::from(parsed::<i128>(texts))
                    .with_precision_and_scale(38, 9)
                    .unwrap(),
            )
        }),
    },
    Kind {
        ty: "numeric",
        random: "(random() - 0.5)::numeric * 10::numeric ^ (random() * 80 - 20)::integer",
        edges: &["0.00", "1.50", "1e100", "-1e-100"],
        stored: AS_TEXT,
    },
    Kind {
        ty: "text",
        random: WORDS,
        edges: WORD_EDGES,
        stored: AS_TEXT,
    },
    Kind {
        ty: "varchar(12)",
        random: WORDS,
        edges: WORD_EDGES,
        stored: AS_TEXT,
    },
    Kind {
        ty: "char(12)",
        random: WORDS,
        edges: WORD_EDGES,
        stored: AS_TEXT,
    },
    Kind {
        ty: "bytea",
        random: "decode(md5(random()::text), 'hex')",
        edges: &["", "\\x00", "\\x5c78", "abcd"],
        stored: ("encode(v, 'hex')", bytes),
    },
    Kind {
        ty: "date",
        random: TIME,
        edges: TIME_EDGES,
        stored: (
            "CASE v WHEN 'infinity' THEN 2147483647 WHEN '-infinity' THEN -2147483647 ELSE v - \
             '1970-01-01' END",
            |texts| Arc::new(Date32Array::from(parsed::<i32>(texts))),
        ),
    },
    Kind {
        ty: "timestamp",
        random: TIME,
        edges: TIME_EDGES,
        stored: (MICROSECONDS, |texts| {
            Arc::new(TimestampMicrosecondArray::from(parsed::<i64>(texts)))
        }),
    },
    Kind {
        ty: "timestamptz",
        random: TIME,
        edges: TIME_EDGES,
        stored: (MICROSECONDS, |texts| {
            Arc::new(TimestampMicrosecondArray::from(parsed::<i64>(texts)).with_timezone("UTC"))
        }),
    },
    Kind {
        ty: "time",
        random: TIME,
        edges: &["00:00", "23:59:59.999999", "24:00:00"],
        stored: ("(extract(epoch FROM v) * 1000000)::bigint", |texts| {
            Arc::new(Time64MicrosecondArray::from(parsed::<i64>(texts)))
        }),
    },
    Kind {
        ty: "interval",
        random: "make_interval(0, (random() * 60 - 30)::int, 0, (random() * 90 - 45)::int, 0, 0, \
             random() * 4e5 - 2e5)",
        edges: &[
            "0",
            "1 mon",
            "-1 days +00:00:00.000001",
            "178000000 years",
            "100000:00:00",
        ],
        stored: AS_TEXT,
    },
    Kind {
        ty: "uuid",
        random: "md5(random()::text)",
        edges: &["00000000-0000-0000-0000-000000000000"],
        stored: AS_TEXT,
    },
    Kind {
        ty: "json",
        random: "json_build_object('a', random(), 'b', ARRAY[E'\\n\"é'])",
        edges: &["\"123\"", "1.0", "1e400", "[]", "{\"a\": 1,  \"a\": 2}"],
        stored: AS_TEXT,
    },
    Kind {
        ty: "jsonb",
        random: "jsonb_build_array(random(), NULL, jsonb_build_object('🙂', random() < 0.5))",
        edges: &[
            "\"\"",
            "\"null\"",
            "\"{}\"",
            "true",
            "1.10",
            "123456789012345678901234567890123456789012",
        ],
        stored: AS_TEXT,
    },
    Kind {
        ty: "integer[]",
        random: "ARRAY[random() * 9, random() * -9e8]",
        edges: &["{}", "{NULL}"],
        stored: ("to_json(v)", lists),
    },
    Kind {
        ty: "text[]",
        random: r#"ARRAY[random_text(ARRAY['a', ' ', ',', '"', '\', '}', E'\n']), NULL]"#,
        edges: &["{}", "{\"\"}", "{\"NULL\"}", "{1,true}"],
        stored: AS_TEXT,
    },
    Kind {
        ty: "inet",
        random: "'10.0.0.0'::inet + (random() * 1e6)::integer",
        edges: &["::1", "10.1.0.0/16"],
        stored: AS_TEXT,
    },
    Kind {
        ty: "macaddr",
        random: "left(md5(random()::text), 12)",
        edges: &[],
        stored: AS_TEXT,
    },
    Kind {
        ty: "mood",
        random: "(ARRAY['calm', 'not so'])[1 + (random() < 0.5)::integer]",
        edges: &[],
        stored: AS_TEXT,
    },
];

const ROWS: usize = 200;
const HELPERS: &str = "CREATE TYPE mood AS ENUM ('calm', 'not so');
    CREATE FUNCTION random_text(pieces text[]) RETURNS text LANGUAGE sql AS $$
      SELECT string_agg(pieces[1 + floor(random() * cardinality(pieces))], '')
      FROM generate_series(0, (random() * 11)::integer) $$";

/// The edges come first, and every tenth of the other rows is NULL.
fn column(nth: usize, kind: &Kind) -> String {
    let ty = kind.ty;
    let edges = kind
        .edges
        .iter()
        .enumerate()
        .map(|(row, edge)| format!("WHEN id = {row} THEN $e${edge}$e$::{ty} "));
    let edges: String = edges.collect();
    format!(
        "CASE {edges} WHEN random() < 0.1 THEN NULL ELSE ({})::{ty} END AS c{nth}",
        kind.random
    )
}

fn as_parquet(world: &World) -> Vec<u8> {
    let stored = |name: String, (expression, build): (&str, fn(Texts) -> ArrayRef)| {
        let query = format!(
            "SELECT json_agg(({expression})::text ORDER BY id) FROM (SELECT id, {name} AS v FROM \
             original) o"
        );
        (
            name,
            build(serde_json::from_str(&world.sql(&query)[0]).unwrap()),
        )
    };
    let columns = KINDS
        .iter()
        .enumerate()
        .map(|(nth, kind)| stored(format!("c{nth}"), kind.stored));
    let columns: Vec<(String, ArrayRef)> = columns.chain([stored("id".into(), AS_TEXT)]).collect();
    parquet(
        columns
            .iter()
            .map(|(name, array)| (name.as_str(), array.clone())),
    )
}

#[test]
fn every_type_comes_back_as_it_was_from_csv_json_copy_text_and_parquet() {
    let world = World::new(HELPERS);
    let columns: Vec<String> = KINDS
        .iter()
        .enumerate()
        .map(|(nth, kind)| column(nth, kind))
        .collect();
    for seed in seeds(1, 200) {
        world.sql(&format!(
            "DROP TABLE IF EXISTS original, t; SELECT setseed(1.0 / ({seed} + 1));
             CREATE TABLE original AS SELECT id, {} FROM generate_series(0, {ROWS} - 1) id;
             CREATE TABLE t (LIKE original)",
            columns.join(", ")
        ));
        // This zone's old offsets have seconds.
        let writer = world.bystander();
        writer.sql("SET timezone = 'Europe/Amsterdam'");
        let header: String = (0..KINDS.len()).map(|nth| format!("\tc{nth}")).collect();
        let files = [
            (
                "csv",
                writer.copy_out("COPY original TO STDOUT (FORMAT csv, HEADER)"),
            ),
            (
                "json",
                writer
                    .sql("SELECT row_to_json(original) FROM original")
                    .join("\n")
                    .into(),
            ),
            (
                "pg-text",
                [
                    format!("id{header}\n").into(),
                    writer.copy_out("COPY original TO STDOUT"),
                ]
                .concat(),
            ),
            ("parquet", as_parquet(&world)),
        ];
        for (format, contents) in files {
            world.write("in/file", contents);
            // In CSV, the text `\N` is taken for itself only once that is stated.
            let settings = match format {
                "csv" => "escape: ''",
                "pg-text" => "format: pg-text",
                _ => "",
            };
            world.write("schemas/t.yaml", format!("table: t\n{settings}"));
            world
                .load("--from in --mode replace")
                .commits([ROWS as u64, 0, 0]);
            for (nth, kind) in KINDS.iter().enumerate() {
                let differing = world.sql(&format!(
                    "SELECT o.c{nth}, t.c{nth} FROM original o JOIN t USING (id) WHERE \
                     o.c{nth}::text IS DISTINCT FROM t.c{nth}::text"
                ));
                assert_eq!(
                    differing, [""; 0],
                    "{} through {format}, seed {seed}",
                    kind.ty
                );
            }
        }
    }
}
