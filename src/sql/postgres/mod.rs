//! PostgreSQL 12 and later.

mod catalog;
mod load;
mod session;

use super::shared::common_probes;
use super::{Dialect, Probe, Syntax};
use crate::model::lengths::Unit;
use crate::model::load::restore::Widened;
use crate::model::schema::engine::Engine;
use crate::model::schema::types::ColumnType;

#[derive(Debug, Clone, Copy)]
pub struct Postgres;

impl Dialect for Postgres {}

/// Means the same whatever `standard_conforming_strings` is.
fn literal(text: &str) -> String {
    postgres_protocol::escape::escape_literal(text)
        .trim_start()
        .to_owned()
}

impl Syntax for Postgres {
    fn engine(&self) -> Engine {
        Engine::Postgres
    }

    fn literal(&self, text: &str) -> String {
        literal(text)
    }

    fn length(&self, value: &str) -> String {
        format!("char_length({value})")
    }

    fn as_text(&self, value: &str, _: &ColumnType) -> String {
        format!("{value}::text")
    }

    /// The cast never has a width, since a cast to a width cuts silently where an assignment would
    /// fail.
    fn staged(&self, value: String, ty: &ColumnType) -> String {
        if ty.is_cast_by_server() || matches!(ty, ColumnType::Char(_)) {
            format!("{value}::{}", ty.without_width())
        } else {
            value
        }
    }

    /// `IS NOT DISTINCT FROM` cannot be hashed. Arrays compare NULLs as equal, and can.
    fn null_safe_equals(&self, left: &str, right: &str, ty: &ColumnType) -> String {
        format!(
            "ARRAY[{left}::{ty}] = ARRAY[{right}::{ty}]",
            ty = ty.without_width()
        )
    }

    fn exact(&self, text: &str) -> String {
        format!("{text}::text COLLATE \"C\"")
    }

    fn is_trimmed_from(&self, held: &str, whole: &str, widened: &Widened, unit: Unit) -> String {
        let cut = load::shortened(whole, widened.was, unit);
        format!(
            "{} = {}",
            self.exact(held),
            if widened.padded {
                format!("rtrim({cut})")
            } else {
                cut
            }
        )
    }

    fn now(&self) -> &'static str {
        "clock_timestamp()"
    }

    /// Before version 13 a hash table cannot spill to disk, and sparse IDs could take all of the
    /// server's memory.
    fn gathering(&self) -> Option<&'static str> {
        Some("SET LOCAL work_mem = '64MB';
SELECT WHERE set_config('enable_hashagg', (current_setting('server_version_num')::integer >= 130000)::text, true) IS NULL")
    }

    fn probes(&self, table: &str) -> Vec<Probe> {
        common_probes(self, table)
    }
}
