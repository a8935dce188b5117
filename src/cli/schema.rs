//! `dunnage schema`

use super::args::SchemaArgs;
use super::output::columns;
use super::{Exit, Invocation};
use crate::model::error::Result;
use crate::model::text::{count, fit, plural, visible};
use crate::ops::shape::{self, Shape};

pub async fn run(
    invocation: &Invocation,
    SchemaArgs {
        source,
        sample,
        exclude,
    }: SchemaArgs,
) -> Result<Exit> {
    let shape = shape::shape(
        &invocation.context,
        (&source, &exclude, sample.map(Into::into)),
        &invocation.job,
        |_| {},
    )
    .await?;
    invocation.output.report(&shape, || text(&shape));
    Ok(Exit::Done)
}

fn text(shape: &Shape) -> String {
    let of = if shape.files < shape.files_listed {
        format!(" (a sample of {})", count(shape.files_listed))
    } else {
        String::new()
    };
    let mut text = format!(
        "{}\n{}{of}, {}\n\n",
        visible(shape.source.as_str()),
        plural(shape.files, "file"),
        plural(shape.rows, "row")
    );
    let rows = shape.columns.iter().map(|column| {
        [
            column.name.clone(),
            fit(&column.type_name(), 50),
            count(column.files),
        ]
    });
    text += &columns(["column", "type", ">files"], rows);
    text.extend(
        shape
            .notes
            .iter()
            .map(|note| format!("! {}\n", visible(note))),
    );
    text += if shape.changes.is_empty() {
        "\nEvery file has the same columns.\n"
    } else {
        "\nChanges, in the order of the files' paths\n"
    };
    text.extend(
        shape
            .changes
            .iter()
            .map(|change| format!("  {}\n", visible(&change.sentence()))),
    );
    let keys = shape.keys.as_deref().unwrap_or_default();
    text += if keys.iter().any(|key| key.unique) {
        "\nKeys\n"
    } else {
        "\nNo key of up to three columns was found.\n"
    };
    text.extend(keys.iter().map(|key| {
        format!(
            "  {} {}: {}\n",
            if key.unique { "✓" } else { "✗" },
            visible(&key.columns.join(", ")),
            key.sentence(shape.rows)
        )
    }));
    text
}
