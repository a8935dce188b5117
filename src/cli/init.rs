//! `dunnage init`

use std::path::PathBuf;

use serde_json::json;

use super::output::columns;
use super::steps::{ask, has_terminal, is_yes};
use super::{Exit, Invocation, Output};
use crate::config::Overrides;
use crate::model::error::{Code, Error, Result};
use crate::model::text::{plural, visible};
use crate::ops::adopt::{self, Adoption, Left};

fn wrote(files: &[PathBuf]) -> String {
    files
        .iter()
        .map(|path| format!("Wrote {}\n", path.display()))
        .collect()
}

pub async fn start(flags: &Overrides, only_schemas: bool, output: &Output) -> Result<Exit> {
    let written = crate::ops::init::init(flags, only_schemas).await?;
    let next = "\nNext: check dunnage.yaml, run `dunnage doctor`, and describe your feeds with\n  \
                dunnage init --from s3://BUCKET/PREFIX/\n";
    output.report(&json!({ "files": written }), || {
        wrote(&written) + if only_schemas { "" } else { next }
    });
    Ok(Exit::Done)
}

pub async fn adopt(
    invocation: &Invocation,
    source: &str,
    yes: bool,
    dry_run: bool,
) -> Result<Exit> {
    let Invocation {
        context,
        job,
        output,
        ..
    } = invocation;
    let adoption = adopt::propose(context, source, job).await?;
    let asks = !yes && !dry_run && !adoption.matches.is_empty();
    if asks {
        output.aside(&listed(&adoption));
        if !has_terminal() {
            return Err(Error::new(
                Code::NoTerminal,
                "there is no terminal to confirm this list on",
            )
            .hint("Add --yes to write the schema files."));
        }
        if !is_yes(
            ask(
                invocation,
                &format!(
                    "Write {}? [y/N] ",
                    plural(adoption.matches.len(), "schema file")
                ),
            )
            .await,
        ) {
            return Err(Error::new(Code::Interrupted, "nothing was written"));
        }
    }
    let files = if dry_run || adoption.matches.is_empty() {
        Vec::new()
    } else {
        adopt::save(context, &adoption.matches).await?
    };
    let mut report = json!(adoption);
    report["files"] = json!(files);
    output.report(&report, || {
        let list = if asks {
            String::new()
        } else {
            listed(&adoption)
        };
        let baseline =
            context.command_of(["baseline", "--all", "--until", "yesterday"].map(String::from));
        match files.is_empty() {
            true => format!("{list}Nothing was written.\n"),
            false => format!(
                "{list}Wrote {} in {}.\n\nNext, say up to which day the tables have their \
                 files' rows:\n  {baseline}\n",
                plural(adoption.matches.len(), "schema file"),
                context.settings.schemas.folder().display()
            ),
        }
    });
    Ok(Exit::Done)
}

fn listed(adoption: &Adoption) -> String {
    let mut text = String::new();
    for found in &adoption.matches {
        text += &format!(
            "{} ← {}\n",
            visible(&found.table.to_string()),
            visible(found.source.as_str())
        );
        let dated = found
            .dated
            .iter()
            .map(|dated| [format!("  dated: {dated}"), "from its folders".into()]);
        let key = (!found.key.is_empty()).then(|| {
            [
                format!("  key: [{}]", found.key.join(", ")),
                "from the catalog".into(),
            ]
        });
        let proposals = found.proposals.iter().map(|it| {
            [
                format!("  {}: {}", it.setting, it.value),
                it.evidence.clone(),
            ]
        });
        text += &columns(["", ""], dated.chain(key).chain(proposals))[1..];
        text.extend(
            found
                .warnings
                .iter()
                .map(|warning| format!("  ! {}\n", visible(warning))),
        );
    }
    let left = |all: &[Left]| {
        all.iter()
            .map(|left| format!("{}: {}", left.source, left.reason))
            .collect::<Vec<String>>()
    };
    let tables = adoption
        .tables_without_feed
        .iter()
        .map(ToString::to_string)
        .collect();
    for (heading, lines) in [
        ("Left as they are", left(&adoption.kept)),
        ("Not matched", left(&adoption.unmatched)),
        ("Tables without a feed", tables),
    ] {
        text.extend((!lines.is_empty()).then(|| format!("\n{heading}:\n")));
        text.extend(lines.iter().map(|line| format!("  {}\n", visible(line))));
    }
    text + "\n"
}
