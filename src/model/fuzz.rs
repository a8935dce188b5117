//! The parsers of what people type and of what paths spell, on text made of their own punctuation.

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use super::checks::sequence::StreamRange;
use super::checks::window::Window;
use super::error::copy_error::CopyError;
use super::load::load_id::LoadId;
use super::schema::names::{TableName, TableRef};
use super::schema::types::ColumnType;
use super::source::location::Location;
use super::source::selection::{Days, Exclusion, PartitionFilter, dated_span};
use crate::pieced;
use crate::seeded;

const PATH: &[&str] = &[
    "/",
    "/",
    "=",
    "k",
    "é",
    "%",
    "%2F",
    "%ff",
    "%25",
    "%00",
    "..",
    " ",
    "__HIVE_DEFAULT_PARTITION__",
];
const TYPE: &[&str] = &[
    "varchar",
    "numeric",
    "char",
    "timestamp",
    "text",
    "int",
    " with time zone",
    "(",
    ")",
    ",",
    "[]",
    " ",
    "0",
    "7",
    "4294967295",
    "İ",
];
const TYPED: &[&str] = &[
    "..",
    ".",
    "-",
    ":",
    "=",
    "/",
    "\"",
    "*",
    "[",
    "%Y",
    "%m",
    "%d",
    "%H",
    "%",
    "T",
    "Z",
    "h",
    "d",
    "é",
    " ",
    "0",
    "24",
    "9999",
    "2024-02-29",
    "9999-12-31",
    "170141183460469231731687303715884105727",
    "9223372036854775807",
    "yesterday",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_path_has_partitions_that_lie_on_it(key in pieced(PATH)) {
        let location = Location::s3("b", &key);
        for partition in location.partitions() {
            prop_assert!(location.below(&partition.folder).is_some() && !partition.key.is_empty());
        }
        let upward: Vec<Location> =
            std::iter::successors(Some(location.clone()), Location::parent).collect();
        prop_assert_eq!(
            upward.iter().rev().map(Location::name).collect::<String>(), location.as_str()
        );
    }

    #[test]
    fn an_escaped_partition_value_reads_back(value in pieced(PATH)) {
        let location =
            Location::s3("b", &format!("k={}/f", utf8_percent_encode(&value, NON_ALPHANUMERIC)));
        prop_assert_eq!(location.partitions().pop().unwrap().value, Some(value));
    }

    #[test]
    fn a_type_reads_back_from_its_own_spelling(
        name in "varchar|numeric|char|time|bpchar|varbyte|", rest in pieced(TYPE)
    ) {
        let ty = ColumnType::parse(&(name + &rest));
        prop_assert_eq!(ColumnType::parse(&ty.to_string()), ty);
    }

    #[test]
    fn a_table_reads_back_from_its_own_spelling(schema in pieced(TYPED), name in pieced(TYPED)) {
        let table = TableName { schema: schema + "s", name: name + "t" };
        prop_assert_eq!(table.to_string().parse(), Ok(TableRef::from(&table)));
    }

    #[test]
    fn a_flag_is_understood_or_explained(text in pieced(TYPED), pattern in pieced(TYPED)) {
        let today = jiff::civil::date(2024, 2, 29);
        let outcomes = [
            text.parse::<TableRef>().map(drop),
            text.parse::<LoadId>().map(drop),
            text.parse::<PartitionFilter>().map(drop),
            text.parse::<Exclusion>().map(drop),
            text.parse::<StreamRange>().map(drop),
            Window::parse(&text, Timestamp::UNIX_EPOCH).map(drop),
            Days::parse(&text, today).and_then(|days| days.paths(&pattern)).map(drop),
        ];
        for failure in outcomes.into_iter().filter_map(Result::err) {
            prop_assert_eq!(failure.kind(), super::error::ErrorKind::Usage, "{}", failure);
        }
        _ = (dated_span(&pattern, &text), CopyError::parse(&text).sentence());
    }
}

#[test]
fn a_type_of_endless_dimensions_is_unsupported() {
    let spelling = format!("integer{}", "[]".repeat(400_000));
    assert!(matches!(
        ColumnType::parse(&spelling),
        ColumnType::Unsupported(_)
    ));
}
