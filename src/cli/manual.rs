//! `dunnage man`

use std::path::Path;

use super::output::Output;
use super::{Exit, help};
use crate::model::error::{Code, Error, Result};
use crate::model::text::plural;

pub fn run(folder: &Path, output: &Output) -> Result<Exit> {
    let command = help::with_examples().disable_help_subcommand(true);
    let pages = 1 + command.get_subcommands().count();
    let written =
        std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.map_err(|cause| {
        Error::new(
            Code::UnwritableFile,
            format!("cannot write to {}: {cause}", folder.display()),
        )
    })?;
    output.report(
        &serde_json::json!({ "folder": folder.display().to_string(), "pages": pages }),
        || format!("Wrote {} to {}", plural(pages, "page"), folder.display()),
    );
    Ok(Exit::Done)
}
