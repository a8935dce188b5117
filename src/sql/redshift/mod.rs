//! Amazon Redshift, provisioned or Serverless. No statement here is a TRUNCATE, an ALTER or a
//! savepoint, and each is sent alone. Where its behaviour is not documented, these statements are
//! right either way; docs/redshift.md lists what they rest on.

mod catalog;
mod errors;
mod load;
mod probes;
mod session;
mod stage;
mod text;

use super::{Dialect, Probe, Syntax};
use crate::model::lengths::Unit;
use crate::model::load::restore::Widened;
use crate::model::load::undo::Keeping;
use crate::model::schema::engine::{Engine, MAX_TEXT_BYTES};
use crate::model::schema::table::Table;
use crate::model::schema::types::ColumnType;
use crate::sql::Fragment;
use crate::sql::ProbePlace;
use crate::sql::fragment::Joined;

/// Redshift's dialect.
#[derive(Debug, Clone, Copy)]
pub struct Redshift;

impl Dialect for Redshift {}

/// A backslash is an escape in every literal.
fn literal(text: &str) -> Fragment {
    Fragment::trusted(format!(
        "'{}'",
        text.replace('\\', r"\\").replace('\'', "''")
    ))
}

impl Syntax for Redshift {
    fn engine(&self) -> Engine {
        Engine::Redshift
    }

    fn literal(&self, text: &str) -> Fragment {
        literal(text)
    }

    fn length(&self, value: &Fragment) -> Fragment {
        sql!("octet_length({value})", value)
    }

    fn as_text(&self, value: &Fragment, ty: &ColumnType) -> Fragment {
        match ty {
            ColumnType::Varchar(_) | ColumnType::Char(_) => value.to_owned(),
            ColumnType::Boolean => {
                sql!(
                    "CASE WHEN {value} THEN 'true' WHEN NOT {value} THEN 'false' END",
                    value
                )
            }
            // JSON_SERIALIZE fails on a document that no VARCHAR can hold.
            ColumnType::Super => sql!(
                "CASE WHEN json_size({value}) > {MAX_TEXT_BYTES} THEN '(too large to show)' ELSE \
                 json_serialize({value}) END",
                value,
                MAX_TEXT_BYTES
            ),
            ColumnType::Varbyte(_) => sql!("to_hex(substring({value}, 1, 150))", value),
            // Few of these have a cast to text, and one of them must not hide the other columns.
            ColumnType::Unsupported(name) => literal(&format!("({name})")),
            _ => sql!("{value}::varchar", value),
        }
    }

    fn staged(&self, value: Fragment, _: &ColumnType) -> Fragment {
        value
    }

    /// `a = b OR both are NULL` would be a nested loop. These are two equalities, and the first
    /// keeps the stand-in for NULL from ever meeting a real value.
    fn null_safe_equals(&self, left: &Fragment, right: &Fragment, ty: &ColumnType) -> Fragment {
        let filler = match ty {
            ColumnType::Boolean => sql!("false"),
            ColumnType::Varchar(_) | ColumnType::Char(_) => "''".into(),
            ColumnType::Date | ColumnType::Timestamp(_) | ColumnType::TimestampTz(_) => {
                sql!("'2000-01-01'::{ty}", ty)
            }
            ColumnType::Time(_) => "'00:00:00'::time".into(),
            ColumnType::Varbyte(_) => "'0'::varbyte".into(),
            _ => "0".into(),
        };
        sql!(
            "({left} IS NULL) = ({right} IS NULL) AND coalesce({left}, {filler}) = \
             coalesce({right}, {filler})",
            left,
            right,
            filler
        )
    }

    /// Comparing text ignores trailing blanks, and in some databases case; comparing these does
    /// not.
    fn exact(&self, text: &Fragment) -> Fragment {
        sql!("md5({text}) || octet_length({text})::varchar", text)
    }

    /// A start of it that fits, and that is all of it or could not have held one more character.
    fn is_trimmed_from(
        &self,
        held: &Fragment,
        whole: &Fragment,
        &Widened { was: limit, .. }: &Widened,
        _: Unit,
    ) -> Fragment {
        sql!(
            "{} = {} AND octet_length({held}) <= {limit}
      AND (octet_length({held}) = octet_length({whole}) OR octet_length(left({whole}, \
          length({held}) + 1)) > {limit})",
            self.exact(held),
            self.exact(&sql!("left({whole}, length({held}))", whole, held)),
            held,
            limit,
            whole
        )
    }

    /// Each value is hashed first, since no text may be longer than 65,535 bytes.
    fn fingerprint(&self, values: &[(Fragment, &ColumnType)]) -> Fragment {
        let hashed = |(value, ty): &(Fragment, &ColumnType)| {
            let text = match ty {
                ColumnType::Super => sql!("json_serialize({value})", value),
                ColumnType::Varbyte(_) => sql!("to_hex({value})", value),
                ColumnType::Unsupported(_) => sql!("{value}::varchar", value),
                _ => self.as_text(value, ty),
            };
            sql!("coalesce(md5({text}), '-')", text)
        };
        sql!("md5({})", values.iter().map(hashed).joined(" || "))
    }

    fn row_version(&self) -> Option<&'static str> {
        None
    }

    /// Nobody is given the use of their schema.
    fn protect(&self, _: &Keeping, _: &Table) -> Vec<Fragment> {
        Vec::new()
    }

    fn now(&self) -> &'static str {
        "getdate()"
    }

    fn probes(&self, place: &ProbePlace) -> Vec<Probe> {
        probes::all(place)
    }
}
