//! PostgreSQL 12 and later.

mod catalog;
mod constraints;
mod facts;
mod load;
mod session;
mod views;

use super::{Dialect, Probe, Syntax};
use crate::model::lengths::Unit;
use crate::model::load::restore::Widened;
use crate::model::load::undo::Keeping;
use crate::model::schema::engine::Engine;
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::sql::Fragment;
use crate::sql::ProbePlace;
use crate::sql::fragment::{grantee, list, quoted_table};

/// PostgreSQL's dialect.
#[derive(Debug, Clone, Copy)]
pub struct Postgres;

impl Dialect for Postgres {}

/// Means the same whatever `standard_conforming_strings` is.
fn literal(text: &str) -> Fragment {
    Fragment::trusted(
        postgres_protocol::escape::escape_literal(text)
            .trim_start()
            .to_owned(),
    )
}

impl Syntax for Postgres {
    fn engine(&self) -> Engine {
        Engine::Postgres
    }

    fn literal(&self, text: &str) -> Fragment {
        literal(text)
    }

    fn length(&self, value: &Fragment) -> Fragment {
        sql!("char_length({value})", value)
    }

    fn as_text(&self, value: &Fragment, _: &ColumnType) -> Fragment {
        sql!("{value}::text", value)
    }

    /// The cast never has a width, since a cast to a width cuts silently where an assignment would
    /// fail.
    fn staged(&self, value: Fragment, ty: &ColumnType) -> Fragment {
        if ty.is_cast_by_server() || matches!(ty, ColumnType::Char(_)) {
            sql!("{value}::{}", ty.without_width(), value)
        } else {
            value
        }
    }

    /// `IS NOT DISTINCT FROM` cannot be hashed. Arrays compare NULLs as equal, and can.
    fn null_safe_equals(&self, left: &Fragment, right: &Fragment, ty: &ColumnType) -> Fragment {
        sql!(
            "ARRAY[{left}::{ty}] = ARRAY[{right}::{ty}]",
            ty = ty.without_width(),
            left,
            right
        )
    }

    fn exact(&self, text: &Fragment) -> Fragment {
        sql!("{text}::text COLLATE \"C\"", text)
    }

    fn is_trimmed_from(
        &self,
        held: &Fragment,
        whole: &Fragment,
        widened: &Widened,
        unit: Unit,
    ) -> Fragment {
        let cut = load::shortened(whole, widened.was, unit);
        sql!(
            "{} = {}",
            self.exact(held),
            if widened.padded {
                sql!("rtrim({cut})", cut)
            } else {
                cut
            }
        )
    }

    /// Each value goes by its text, which drops the blanks that a CHAR is padded with.
    fn fingerprint(&self, values: &[(Fragment, &ColumnType)]) -> Fragment {
        let texts = values.iter().map(|(value, ty)| self.as_text(value, ty));
        sql!("md5(ROW({})::text)", list(texts))
    }

    fn row_version(&self) -> Option<&'static str> {
        Some("xmin")
    }

    /// The policy follows the table's rights as they change. It names the table by number, since a
    /// name would keep the table from being dropped.
    fn protect(&self, keeping: &Keeping, table: &Table) -> Vec<Fragment> {
        let kept = quoted_table(&keeping.table.name);
        let users =
            |users: &[Option<String>]| list(users.iter().map(|user| grantee(user.as_deref())));
        let mut statements = vec![sql!("ALTER TABLE {kept} ENABLE ROW LEVEL SECURITY", kept)];
        if !keeping.default_grantees.is_empty() {
            statements.push(sql!(
                "REVOKE ALL ON {kept} FROM {}",
                users(&keeping.default_grantees),
                kept
            ));
        }
        if !keeping.readers.is_empty() {
            statements.push(sql!(
                "GRANT SELECT ON {kept} TO {}",
                users(&keeping.readers),
                kept
            ));
            statements.push(sql!(
                "CREATE POLICY readers ON {kept} FOR SELECT USING ((
  SELECT has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
    AND NOT row_security_active(oid) FROM pg_catalog.pg_class WHERE oid = {}))",
                table.summary.id,
                kept
            ));
        }
        statements
    }

    fn now(&self) -> &'static str {
        "clock_timestamp()"
    }

    /// Before version 13 a hash table cannot spill to disk, and sparse IDs could take all of the
    /// server's memory.
    fn gathering(&self) -> Option<&'static str> {
        Some(
            "SET LOCAL work_mem = '64MB';
SELECT WHERE set_config('enable_hashagg', (current_setting('server_version_num')::integer >= \
    130000)::text, true) IS NULL",
        )
    }

    /// Compiling a comparison of many columns takes longer than it saves.
    fn hashing(&self) -> Option<&'static str> {
        Some("SET LOCAL work_mem = '128MB'; SET LOCAL jit = off")
    }

    fn probes(&self, place: &ProbePlace) -> Vec<Probe> {
        super::probe::common(self, place)
    }
}
