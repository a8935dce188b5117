//! `dunnage compare`

use serde_json::json;

use super::args::CompareArgs;
use super::{Exit, Invocation};
use crate::model::error::{Code, Error, Result};
use crate::model::source::selection::Days;
use crate::model::text::{plural, visible};
use crate::ops::explore::values::{self, Contrast, Side};

pub async fn run(invocation: &Invocation, arguments: CompareArgs) -> Result<Exit> {
    let CompareArgs {
        a,
        b,
        from,
        filters,
    } = arguments;
    let today = jiff::tz::Offset::UTC
        .to_datetime(jiff::Timestamp::now())
        .date();
    let side = |named: String| match (&from, Days::parse(&named, today)) {
        (Some(source), days) => Ok(filters.of(source.clone(), Some(days?))),
        (None, Ok(_)) if !std::path::Path::new(&named).exists() => Err(Error::new(
            Code::Usage,
            format!("{named} is a day, and no feed is named"),
        )
        .hint("Add --from SOURCE.")),
        (None, _) => Ok(filters.of(named, None)),
    };
    let contrast =
        values::compare(&invocation.context, &[side(a)?, side(b)?], &invocation.job).await?;
    let [a, b] = contrast.sides.each_ref().map(|side| {
        json!({
            "source": side.name, "files": side.files, "rows": side.summary.rows,
            "notes": values::caveats(&side.summary),
        })
    });
    invocation.output.report(
        &json!({ "a": a, "b": b, "changes": contrast.changes }),
        || text(&contrast),
    );
    Ok(Exit::found_if(!contrast.changes.is_empty()))
}

fn text(Contrast { sides, changes }: &Contrast) -> String {
    let mut text = String::new();
    for (
        letter,
        Side {
            name,
            files,
            summary,
        },
    ) in ["A", "B"].into_iter().zip(sides)
    {
        text += &format!(
            "{letter}  {}: {}, {}\n",
            visible(name),
            plural(files, "file"),
            plural(summary.rows, "row")
        );
        text.extend(
            values::caveats(summary)
                .iter()
                .map(|caveat| format!("   ! {caveat}\n")),
        );
    }
    text += if changes.is_empty() {
        "\nNothing stands out in B.\n"
    } else {
        "\nIn B:\n"
    };
    text.extend(changes.iter().map(|change| {
        format!(
            "  {:<8} {}\n",
            <&str>::from(change.kind),
            visible(&change.message)
        )
    }));
    text
}
