//! JSON and CSV that the cluster reads itself. COPY would cut decimals, drop times of day and take
//! blanks for NULL without a word. So values land as text, those that fail a strict test are
//! counted, and only then is any cast.

use super::literal;
use super::stage::{Landing, copy_batch};
use crate::model::load::copy_plan::{CopyPlan, TextCopy, TextSyntax};
use crate::model::load::plan::{Action, Task};
use crate::model::schema::engine::MAX_TEXT_BYTES;
use crate::model::schema::spec::Missing;
use crate::model::schema::types::ColumnType;
use crate::sql::fragment::{Fragment, Ident, Joined, list};
use crate::sql::shared::writer::{Writer, task};

/// No line of a sound file holds the first control character, so this parts nothing.
const WHOLE_LINES: &str = "DELIMITER '\\001'";
/// In place of `\N`, which is a value like any other unless the schema file says otherwise.
const NO_NULL: &str = "NULL AS 'dunnage-reads-no-text-as-null'";

const DATE: &str = concat!(
    "(([1-9][0-9]{3}|0001)-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])",
    "|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)",
    "|([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29)"
);
const TIME: &str = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,6})?";
const OFFSET: &str = "(Z|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?)?";
const TRUTHS: &str = "'true', 't', '1', 'y', 'yes'";
const FALSEHOODS: &str = "'false', 'f', '0', 'n', 'no'";

/// One field of the files that feeds a column.
struct Field<'a> {
    name: &'a str,
    target: usize,
    ty: &'a ColumnType,
    /// Its column in the table that it lands in.
    landed: Fragment,
}

fn fails(value: &Fragment, pattern: &str) -> Fragment {
    sql!("{value} !~ {}", literal(&format!("^{pattern}$")), value)
}

/// What is true of text that a cast to `ty` could read otherwise than dunnage would.
pub fn is_inexact(value: &Fragment, ty: &ColumnType) -> Fragment {
    let whole_number = |least: i64, most: i64| {
        let is_no_number = fails(value, "-?[0-9]{1,19}");
        sql!(
            "CASE WHEN {is_no_number} THEN true ELSE {value}::numeric(38,0) NOT BETWEEN {least} \
             AND {most} END",
            is_no_number,
            value,
            least,
            most
        )
    };
    // Every number of so few digits comes back from a float as it was written.
    let float = |digits: u32| {
        let is_no_number = fails(value, "-?[0-9]{1,20}([.][0-9]{1,15})?");
        sql!(
            "({is_no_number} OR octet_length(btrim(translate({value}, '-.', ''), '0')) > {digits})",
            is_no_number,
            value,
            digits
        )
    };
    match ty {
        ColumnType::SmallInt => whole_number(i16::MIN.into(), i16::MAX.into()),
        ColumnType::Integer => whole_number(i32::MIN.into(), i32::MAX.into()),
        ColumnType::BigInt => whole_number(i64::MIN + 1, i64::MAX),
        ColumnType::Numeric(Some(digits)) => {
            let places = i64::from(digits.scale);
            let whole = match i64::from(digits.precision) - places {
                0 => "0".into(),
                most => format!("[0-9]{{1,{most}}}"),
            };
            let fraction = if places == 0 {
                "0".into()
            } else {
                format!("[0-9]{{1,{places}}}")
            };
            fails(value, &format!("-?{whole}([.]{fraction}0{{0,9}})?"))
        }
        ColumnType::Real => float(6),
        ColumnType::Double => float(15),
        ColumnType::Boolean => sql!(
            "(lower({value}) || '.') !~ '^(true|t|1|y|yes|false|f|0|n|no)[.]$'",
            value
        ),
        ColumnType::Date => fails(value, DATE),
        ColumnType::Time(_) => fails(value, TIME),
        ColumnType::Super => sql!("NOT can_json_parse({value})", value),
        _ => fails(value, &format!("{DATE}([T ]{TIME}{OFFSET})?")),
    }
}

/// For text that has passed [`is_inexact`].
pub fn cast(value: &Fragment, ty: &ColumnType) -> Fragment {
    let moment = || {
        sql!(
            "replace(replace({value}, 'T', ' '), 'Z', '+00')::timestamptz",
            value
        )
    };
    match ty {
        _ if ty.is_text() => value.clone(),
        ColumnType::Super => sql!("json_parse({value})", value),
        ColumnType::Boolean => sql!(
            "CASE WHEN lower({value}) IN ({TRUTHS}) THEN true WHEN lower({value}) IN \
             ({FALSEHOODS}) THEN false END",
            value,
            TRUTHS,
            FALSEHOODS
        ),
        ColumnType::TimestampTz(_) => moment(),
        // The session's zone is UTC.
        ColumnType::Timestamp(_) => sql!("{}::timestamp", moment()),
        _ => sql!("{value}::{ty}", value, ty),
    }
}

/// Counts the rows of `from` by the first of these reasons whose condition they meet.
fn count_by_reason(
    from: &Fragment,
    reasons: impl IntoIterator<Item = (Fragment, String)>,
) -> Fragment {
    let cases: Fragment = reasons
        .into_iter()
        .map(|(condition, reason)| {
            sql!("\n  WHEN {condition} THEN {}", literal(&reason), condition)
        })
        .collect();
    let reason = if cases.is_empty() {
        "NULL::varchar".into()
    } else {
        sql!("CASE{cases} END", cases)
    };
    sql!(
        "SELECT {reason} AS reason, count(*) AS row_count\nFROM {from} GROUP BY 1",
        reason,
        from
    )
}

fn value_reason(field: &Field) -> Option<(Fragment, String)> {
    let reason = format!("{} is not plainly {}", field.name, field.ty);
    let landed = &field.landed;
    (!field.ty.is_text()).then(|| {
        (
            sql!(
                "{landed} IS NOT NULL AND {}",
                is_inexact(landed, field.ty),
                landed
            ),
            reason,
        )
    })
}

pub fn land(writer: Writer, copy_plan: &CopyPlan, index: usize, text: &TextCopy) -> Landing {
    let layout = text
        .names
        .iter()
        .zip(&copy_plan.batches[index].layout)
        .enumerate();
    let fields: Vec<Field> = layout
        .filter_map(|(nth, (name, column))| {
            let target = column.target?;
            Some(Field {
                name,
                target,
                ty: &writer.column(target).ty,
                landed: sql!("field_{}", nth + 1),
            })
        })
        .collect();
    let batch = Batch {
        copy_plan,
        index,
        text,
        fields,
        table: sql!("dunnage_text_{}_{}", copy_plan.tag, index + 1),
        whole: sql!("dunnage_whole_{}_{}", copy_plan.tag, index + 1),
    };
    let tasks = match text.syntax {
        TextSyntax::Json => {
            batch.land_json(writer.plan.rules.merges && writer.plan.rules.missing == Missing::Keep)
        }
        TextSyntax::Csv {
            delimiter,
            quote,
            has_header,
        } => batch.land_csv(delimiter.into(), quote.into(), has_header),
    };
    let value = |field: &Field| match field.ty {
        ColumnType::Super if text.syntax == TextSyntax::Json => {
            (field.target, field.landed.clone())
        }
        ty => (field.target, cast(&field.landed, ty)),
    };
    Landing {
        tasks,
        values: batch.fields.iter().map(value).collect(),
        table: batch.table,
        other_table: Some(batch.whole),
    }
}

/// COPY's words for CSV in which only an empty field is NULL.
pub fn csv_format(delimiter: char, quote: char) -> Fragment {
    let [delimiter, quote] = [delimiter, quote].map(|mark| literal(&mark.to_string()));
    sql!(
        "CSV QUOTE {quote} DELIMITER {delimiter} EMPTYASNULL {NO_NULL}",
        quote,
        delimiter,
        NO_NULL
    )
}

/// Its words for the same files as lines.
pub fn lines_format() -> Fragment {
    sql!("{WHOLE_LINES} {NO_NULL}", WHOLE_LINES, NO_NULL)
}

pub const JSON_FORMAT: &str = "JSON 'noshred'";

/// A member of the record in the row `r`.
fn member(name: &str) -> Fragment {
    sql!("r.dunnage_record.{}", Ident::new(name))
}

/// The same as text, in which SUPER has kept a number's digits.
pub fn member_text(name: &str) -> Fragment {
    let member = member(name);
    sql!(
        "CASE WHEN {member} IS NULL THEN NULL WHEN json_typeof({member}) = 'string' THEN \
         {member}::varchar({MAX_TEXT_BYTES}) ELSE json_serialize({member}) END",
        member,
        MAX_TEXT_BYTES
    )
}

/// A row for each member of each record of `table`.
pub fn members_of(table: &Fragment) -> Fragment {
    sql!(
        "{table} r, UNPIVOT r.dunnage_record AS member_value AT member_name",
        table
    )
}

/// Files of text that share one COPY.
struct Batch<'a> {
    copy_plan: &'a CopyPlan,
    index: usize,
    text: &'a TextCopy,
    fields: Vec<Field<'a>>,
    /// It has a column for each field.
    table: Fragment,
    /// It has each record or line in one piece.
    whole: Fragment,
}

impl Batch<'_> {
    fn copy(&self, table: &Fragment, format: Fragment) -> Vec<Task> {
        let compression = self
            .text
            .compression
            .map(|word| sql!(" {word}", word))
            .unwrap_or_default();
        copy_batch(self.copy_plan, self.index, table, &(format + &compression))
    }

    fn check(&self, claim: &str, query: Fragment) -> Task {
        task(claim, Action::CheckText { batch: self.index }, query)
    }

    fn create(table: &Fragment, columns: Fragment) -> Task {
        task(
            "Create a temporary table for these files",
            Action::Run,
            sql!("CREATE TEMP TABLE {table} (\n  {columns})", table, columns),
        )
    }

    fn land_json(&self, keeps_omitted: bool) -> Vec<Task> {
        let Self {
            table,
            whole,
            fields,
            ..
        } = self;
        let members = members_of(whole);
        let mut tasks = vec![Self::create(whole, "dunnage_record super".into())];
        tasks.extend(self.copy(whole, JSON_FORMAT.into()));
        let other_names = sql!(
            "SELECT 'the field ' || member_name || ' is not in the first records' AS reason, \
             count(*) AS row_count
FROM {members}\nWHERE member_name NOT IN ({}) GROUP BY 1 LIMIT 20",
            list(self.text.names.iter().map(|name| literal(name))),
            members
        );
        tasks.push(self.check(
            "No record has a field that Inspect did not see",
            other_names,
        ));
        if keeps_omitted {
            let omissions = sql!(
                "SELECT 'a field is omitted, and its stored value has to stay' AS reason,
  (SELECT count(*) FROM {whole}) * {} - count(*) AS row_count\nFROM {members}\nWHERE member_name \
             IN ({})",
                fields.len(),
                list(fields.iter().map(|field| literal(field.name))),
                whole,
                members
            );
            tasks.push(self.check("No record omits a field", omissions));
        }
        // How a number or a document was spelled is lost by now, and text would have to keep it.
        let not_text = fields
            .iter()
            .filter(|field| field.ty.is_text())
            .map(|field| {
                let member = member(field.name);
                (
                    sql!(
                        "{member} IS NOT NULL AND json_typeof({member}) <> 'string'",
                        member
                    ),
                    format!("{} is not a string", field.name),
                )
            });
        let not_object = (
            "coalesce(json_typeof(r.dunnage_record), '') <> 'object'".into(),
            "it is not an object".into(),
        );
        let kinds = count_by_reason(
            &sql!("{whole} r", whole),
            [not_object].into_iter().chain(not_text),
        );
        tasks.push(self.check("Every record is an object, with strings for text", kinds));
        let (columns, values): (Vec<Fragment>, Vec<Fragment>) = fields
            .iter()
            .map(|field| match field.ty {
                ColumnType::Super => (
                    sql!("{} super", field.landed),
                    sql!(
                        "CASE WHEN {member} IS NOT NULL THEN {member} END",
                        member = member(field.name)
                    ),
                ),
                _ => (
                    sql!("{} varchar({MAX_TEXT_BYTES})", field.landed, MAX_TEXT_BYTES),
                    member_text(field.name),
                ),
            })
            .unzip();
        tasks.push(Self::create(table, list(columns)));
        let insert = sql!(
            "INSERT INTO {table}\nSELECT {}\nFROM {whole} r",
            values.joined(",\n  "),
            table,
            whole
        );
        tasks.push(task("Take each field out as text", Action::Run, insert));
        let reasons = fields
            .iter()
            .filter(|field| *field.ty != ColumnType::Super)
            .filter_map(value_reason);
        tasks.push(self.check(
            "Every value can be cast exactly",
            count_by_reason(table, reasons),
        ));
        tasks
    }

    /// COPY drops blanks outside quotes, and may not tell `""` from nothing. Only the lines
    /// themselves show that neither has happened, so they are read a second time.
    fn land_csv(&self, delimiter: char, quote: char, has_header: bool) -> Vec<Task> {
        let Self {
            table,
            whole,
            fields,
            ..
        } = self;
        let skipping = if has_header {
            " IGNOREHEADER 1 IGNOREBLANKLINES"
        } else {
            " IGNOREBLANKLINES"
        };
        let columns = (1..=self.text.names.len())
            .map(|nth| sql!("field_{nth} varchar({MAX_TEXT_BYTES})", nth, MAX_TEXT_BYTES));
        let mut tasks = vec![Self::create(
            whole,
            sql!("line varchar({MAX_TEXT_BYTES})", MAX_TEXT_BYTES),
        )];
        tasks.extend(self.copy(whole, lines_format() + &skipping.into()));
        let lines = count_by_reason(whole, self.line_reasons(delimiter, quote));
        tasks.push(self.check("Every line is one whole record, plainly written", lines));
        tasks.push(Self::create(table, list(columns)));
        tasks.extend(self.copy(table, csv_format(delimiter, quote) + &skipping.into()));
        let names = list(
            self.text
                .names
                .iter()
                .map(|name| literal(&name.to_lowercase())),
        );
        let is_header = sql!(
            "lower(btrim(field_1)) IN ({names}) AND lower(btrim(field_2)) IN ({names})",
            names
        );
        let odd_text = fields
            .iter()
            .filter(|field| field.ty.is_text())
            .map(|field| {
                let reason = format!(
                    "{} may be a spelling of NULL, or holds a line's end",
                    field.name
                );
                (
                    sql!(
                        "{landed} = '\\\\N' OR position(chr(13) IN {landed}) > 0",
                        landed = field.landed
                    ),
                    reason,
                )
            });
        let reasons = [(is_header, "it may be a header".into())]
            .into_iter()
            .chain(odd_text)
            .chain(fields.iter().filter_map(value_reason));
        tasks.push(self.check(
            "Every value can be cast exactly",
            count_by_reason(table, reasons),
        ));
        tasks
    }

    fn line_reasons(&self, delimiter: char, quote: char) -> [(Fragment, String); 3] {
        let field = |nth: usize| {
            let is_text = self
                .fields
                .iter()
                .any(|field| field.landed == sql!("field_{}", nth + 1) && field.ty.is_text());
            let inner = format!("[^{delimiter}{quote}]");
            let edge = format!("[^{delimiter}{quote} \t\r]");
            let quoted = format!("[{quote}]([^{quote}]|[{quote}][{quote}])");
            match is_text {
                true => format!("({quoted}+[{quote}]|{edge}({inner}*{edge})?)?"),
                false => format!("({quoted}*[{quote}]|{inner}*)"),
            }
        };
        let record: Vec<String> = (0..self.text.names.len()).map(field).collect();
        let line = Fragment::from("line");
        [
            (
                sql!("position({} IN line) > 0", literal("\u{feff}")),
                "it has a byte-order mark".into(),
            ),
            (
                sql!("line ~ {}", literal(&format!("^[{delimiter} \t\r]*$"))),
                "it is blank".into(),
            ),
            (
                fails(
                    &line,
                    &format!("{}\r?", record.join(&format!("[{delimiter}]"))),
                ),
                "it has a line break or a stray quote in a field, empty quotes, blanks around \
                 text, or another number of fields"
                    .into(),
            ),
        ]
    }
}
