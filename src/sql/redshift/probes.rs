//! What only a live cluster can settle. Some of it loads rely on, and the rest is noted for a
//! report.

use super::{Redshift, stage, text};
use crate::model::load::copy_plan::SampleValue;
use crate::model::schema::types::ColumnType;
use crate::sql::fragment::{Fragment, Joined};
use crate::sql::probe::{self, DO_NOT_LOAD, ONE_TEXT, Probe, ProbeFile, ProbePlace};

const NO_TRIMS: &str =
    "Trimming relies on this. Set `overflow: fail` in the schema files, and please report it.";
const NO_SUPER: &str = "SUPER columns rely on this. Do not load one here, and please report it.";
const NO_TEXT: &str = "Text that the cluster reads itself relies on this. \
    Let dunnage read the rows, and \
     please report it.";
const RECORD: &str = "dunnage_record super";

pub fn all(place: &ProbePlace) -> Vec<Probe> {
    let mut probes = probe::common(&Redshift, place);
    probes.extend(of_sql(place));
    if let Some(folder) = &place.folder {
        let copier = Copier { place, folder };
        probes.extend(copier.of_parquet());
        probes.extend(copier.of_text());
    }
    probes
}

fn of_sql(place: &ProbePlace) -> Vec<Probe> {
    let table = &place.table;
    let select = |value: Fragment| sql!("SELECT {value} FROM {table}", value, table);
    let of_text = |claim: &'static str, query: Fragment| {
        Probe::new(claim, place, ONE_TEXT, query)
            .after([sql!("INSERT INTO {table} VALUES ('a中🙂 ')", table)])
    };
    let casts = (2..=7).map(|width: u32| sql!("octet_length(v::varchar({width}))::varchar", width));
    let moment = ColumnType::Timestamp(6);
    let has_offset = Fragment::from("'2024-02-29T23:30:00.5-01:00'::varchar");
    vec![
        of_text(
            "Lengths count bytes and characters as expected, trailing blanks included",
            select("octet_length(v) * 100 + length(v)".into()),
        )
        .expecting("904", DO_NOT_LOAD),
        of_text(
            "Trimming keeps the longest prefix of whole characters",
            select("v".into()),
        )
        .after(std::iter::repeat_n(
            stage::shorten(table, &"v".into(), 7),
            3,
        ))
        .expecting("a中", NO_TRIMS),
        of_text(
            "JSON text becomes SUPER with its names' case kept",
            select(r#"json_serialize(json_parse('{"Ab":[1]}'))"#.into()),
        )
        .expecting(r#"{"Ab":[1]}"#, NO_SUPER),
        of_text(
            "A time with an offset passes its strict test, and is cast to UTC",
            select(sql!(
                "CASE WHEN {} THEN NULL ELSE {} END",
                text::is_inexact(&has_offset, &moment),
                text::cast(&has_offset, &moment)
            )),
        )
        .expecting("2024-03-01 00:30:00.5", NO_TEXT),
        Probe::new(
            "A column's collation shows in the catalog",
            place,
            "v varchar(8) COLLATE case_insensitive",
            sql!(
                "SELECT max(CASE WHEN lower(collation_name) IN ('ci', 'case_insensitive') \
                 THEN 'yes' ELSE collation_name END) FROM svv_columns WHERE table_name = '{table}'",
                table
            ),
        )
        .expecting(
            "yes",
            "A load by a key with a collation of its own may fail, and change nothing. \
             Please report it.",
        ),
        of_text(
            "The bytes that a cast of 'a中🙂' keeps, at widths 2 to 7",
            select(casts.joined(" || ' ' || ")),
        ),
        of_text(
            "A VARCHAR's width after ALTER to 99",
            sql!(
                "SELECT max(character_maximum_length) FROM svv_columns WHERE table_name = \
             '{table}'",
                table
            ),
        )
        .after([sql!(
            "ALTER TABLE {table} ALTER COLUMN v TYPE varchar(99)",
            table
        )]),
        Probe::new(
            "The default of an IDENTITY column",
            place,
            "v bigint IDENTITY(1, 1)",
            sql!(
                "SELECT max(left(column_default, 11)) FROM svv_columns WHERE table_name = \
                 '{table}'",
                table
            ),
        )
        .expecting(
            "\"identity\"(",
            "A file that has an IDENTITY column may be refused only in Publish. Please \
             report it.",
        ),
        of_text(
            "The plan for numbering rows",
            sql!("EXPLAIN SELECT row_number() OVER () FROM {table}", table),
        ),
        of_text("The database's collation", "SELECT db_collation()".into()),
        of_text(
            "This user's case setting",
            "SHOW enable_case_sensitive_identifier".into(),
        ),
        of_text(
            "The database's isolation level",
            "SELECT max(database_isolation_level) FROM svv_redshift_databases WHERE database_name \
             = current_database()"
                .into(),
        ),
    ]
}

/// Makes the probes that COPY a file.
struct Copier<'a> {
    place: &'a ProbePlace,
    folder: &'a str,
}

impl Copier<'_> {
    fn copy(&self, format: Fragment) -> Fragment {
        stage::copy(
            &self.place.table,
            &format!("{}data", self.folder),
            &self.place.iam_role,
            &format,
        )
    }

    /// `value` is selected from the table, as `r`, once the file is in it.
    fn probe(
        &self,
        claim: &'static str,
        file: ProbeFile,
        columns: &'static str,
        format: Fragment,
        value: Fragment,
    ) -> Probe {
        let query = sql!("SELECT {value} FROM {} r", self.place.table, value);
        Probe {
            files: vec![("data", file)],
            ..Probe::new(claim, self.place, columns, query).after([self.copy(format)])
        }
    }

    fn of_parquet(&self) -> Vec<Probe> {
        use SampleValue as F;
        let parquet =
            |claim: &'static str, sample: F, columns: &'static str, value: &'static str| {
                self.probe(
                    claim,
                    ProbeFile::Parquet(sample),
                    columns,
                    "PARQUET".into(),
                    value.into(),
                )
            };
        let logged =
            "SELECT count(*) > 0 FROM sys_load_error_detail WHERE session_id = pg_backend_pid()";
        let mut overflow = Probe::new(
            "A failed COPY can be found in the load log",
            self.place,
            "v varchar(2)",
            logged.into(),
        );
        overflow
            .files
            .push(("data", ProbeFile::Parquet(F::String("abc"))));
        overflow.failing = Some(self.copy("PARQUET".into()));
        let mut with_marker = parquet(
            "The rows of a prefix that has a _SUCCESS with text in it",
            F::Int32,
            "v integer",
            "count(*)",
        );
        with_marker.files = vec![
            ("data/part", ProbeFile::Parquet(F::Int32)),
            ("data/_SUCCESS", ProbeFile::Text("done")),
        ];
        let mut counted = parquet(
            "The count that the server keeps of a COPY of one row",
            F::Int32,
            "v integer",
            "v",
        );
        counted.query = Fragment::from("SELECT pg_last_copy_count()").into();
        vec![
            self.probe(
                "A struct becomes SUPER with its names' case kept",
                ProbeFile::Parquet(F::StructWithCapital),
                "v super",
                "PARQUET SERIALIZETOJSON".into(),
                "json_serialize(v)".into(),
            )
            .expecting(r#"{"Ab":7}"#, NO_SUPER),
            overflow.expecting(
                "t",
                "The history's list of failed COPYs may lack some. Loads are not affected.",
            ),
            parquet(
                "Parquet's milliseconds for 1970-01-02",
                F::TimestampMillis,
                "v timestamp",
                "v",
            ),
            parquet(
                "Parquet's nanoseconds for 1970-01-02",
                F::TimestampNanos,
                "v timestamp",
                "v",
            ),
            parquet("Parquet's time for noon", F::Time, "v time", "v"),
            parquet(
                "Parquet's largest unsigned 32 bits",
                F::LargestUint32,
                "v bigint",
                "v",
            ),
            parquet("Parquet's 32-bit 7 in a BIGINT", F::Int32, "v bigint", "v"),
            parquet("Parquet's list [7] in a VARCHAR", F::List, ONE_TEXT, "v"),
            parquet(
                "The bytes kept of Parquet's a, NUL, b",
                F::String("a\0b"),
                ONE_TEXT,
                "octet_length(v)",
            ),
            parquet(
                "The bytes kept of ab and two blanks in a VARCHAR(2)",
                F::String("ab  "),
                "v varchar(2)",
                "octet_length(v)",
            ),
            self.probe(
                "The rows after NOLOAD of Parquet",
                ProbeFile::Parquet(F::Int32),
                "v integer",
                "PARQUET NOLOAD".into(),
                "count(*)".into(),
            ),
            with_marker,
            counted,
        ]
    }

    fn of_text(&self) -> Vec<Probe> {
        use ProbeFile as F;
        let json = |claim: &'static str, record: &'static str, value: Fragment| {
            self.probe(
                claim,
                F::Text(record),
                RECORD,
                text::JSON_FORMAT.into(),
                value,
            )
        };
        let member = || text::member_text("Ab");
        let mut names = json(
            "A record's names can be listed",
            r#"{"Ab":null}"#,
            "1".into(),
        );
        names.query = sql!(
            "SELECT member_name FROM {}",
            text::members_of(&self.place.table)
        )
        .into();
        let csv = |claim: &'static str, line: &'static str| {
            let fields =
                ["a", "b", "c"].map(|name| sql!("coalesce('<' || {name} || '>', 'NULL')", name));
            self.probe(
                claim,
                F::Text(line),
                "a varchar(9), b varchar(9), c varchar(9)",
                text::csv_format(',', '"'),
                fields.joined(" || "),
            )
        };
        vec![
            self.probe(
                "Joined records in joined gzip members are all read",
                F::Gzip(&[r#"{"a":1}{"a":2}"#, r#"{"a":3}"#]),
                RECORD,
                sql!("{} GZIP", text::JSON_FORMAT),
                "count(*)".into(),
            )
            .expecting("3", NO_TEXT),
            json(
                "A number of JSON keeps 38 digits",
                r#"{"Ab":1234567890123456789.0123456789012345678}"#,
                member(),
            )
            .expecting("1234567890123456789.0123456789012345678", NO_TEXT),
            json("JSON's true is spelled so", r#"{"Ab":true}"#, member())
                .expecting("true", NO_TEXT),
            names.expecting("Ab", NO_TEXT),
            json(
                "The bytes kept of JSON's a, NUL, b",
                r#"{"Ab":"a\u0000b"}"#,
                sql!("octet_length({})", member()),
            ),
            json(
                "What is kept of a name that JSON has twice, as 1 and as 2",
                r#"{"Ab":1,"Ab":2}"#,
                member(),
            ),
            csv(
                "CSV keeps quoted blanks and backslashes, and an empty field is NULL",
                "\" a\"\" \",,\\N\r\n",
            )
            .expecting("< a\" >NULL<\\N>", NO_TEXT),
            self.probe(
                "A line is read as it is",
                F::Text(" \"a\", \\b \n"),
                ONE_TEXT,
                text::lines_format(),
                "'<' || v || '>'".into(),
            )
            .expecting("< \"a\", \\b >", NO_TEXT),
            csv(
                "CSV's a, empty quotes and b after a byte-order mark",
                "\u{feff}a,\"\",b\n",
            ),
        ]
    }
}
