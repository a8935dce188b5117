//! The Stage and Trim steps.

use super::load::{GROUP, PLACE, STAGE, Writer, task};
use super::quote::list;
use crate::model::lengths::Unit;
use crate::model::plan::{Action, Task};
use crate::model::text::plural;

pub fn fill(writer: Writer) -> Vec<Task> {
    let definitions = writer.0.columns().into_iter().map(|index| {
        let ty = &writer.column(index).ty;
        let staged = if ty.is_text() || ty.is_cast_by_server() { "text".to_owned() } else { ty.to_string() };
        format!("{} {staged}", writer.name(index))
    });
    let create = format!("CREATE TEMP TABLE {STAGE} (\n  {PLACE} bigint, {GROUP} integer,\n  {})", list(definitions));
    let mut tasks = vec![task("Create a temporary table with room for text of any length", Action::Run, create)];
    for (group, columns) in writer.0.groups.iter().enumerate() {
        let copy = format!("COPY {STAGE} ({PLACE}, {GROUP}, {})\nFROM STDIN (FORMAT binary)", writer.names(columns));
        tasks.push(task("Stream the rows into it", Action::Copy { group }, copy));
    }
    tasks.push(task("Let the planner see what arrived", Action::Run, format!("ANALYZE {STAGE}")));
    tasks
}

pub fn trim(writer: Writer) -> Vec<Task> {
    let mut tasks = Vec::new();
    for (index, trim) in writer.0.trims.iter().enumerate() {
        let (name, summary) = (writer.name(trim.column), &trim.summary);
        let limit = summary.limit;
        let shortened = match summary.unit {
            Unit::Chars => format!("left({name}, {limit})"),
            // An SQL_ASCII database takes each byte for a character. Keeping one byte too many and
            // dropping the last character, whole or partial, never splits one.
            Unit::Bytes => {
                format!(r"regexp_replace(left({name}, {}), E'[^\\x80-\\xBF][\\x80-\\xBF]*$', '')", limit + 1)
            }
        };
        tasks.push(task(
            format!(
                "Shorten {} of {} to {}",
                plural(summary.rows, "value"),
                summary.column,
                plural(limit, summary.unit.noun())
            ),
            Action::Trim { index },
            format!("UPDATE {STAGE} SET {name} = {shortened}\nWHERE char_length({name}) > {limit}"),
        ));
        if writer.0.stepwise {
            let places = list(trim.examples.iter().map(|example| example.place.packed().to_string()));
            let read_back = format!("SELECT {PLACE}, {name} FROM {STAGE}\nWHERE {PLACE} IN ({places})");
            tasks.push(task("Read back the longest of them", Action::ShowTrim { index }, read_back));
        }
    }
    tasks
}
