//! The log that `DUNNAGE_LOG` turns on.
//!
//! An event may hold codes, counts, names of tables and locations of files. It never holds a
//! message, an example or the text of a statement, since any of those can quote data or a secret.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Mutex;

use directories::ProjectDirs;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;

use crate::model::error::{Code, Error, Result};

const VARIABLE: &str = "DUNNAGE_LOG";

/// Starts the log if it is asked for. The console needs the terminal for itself, so its log goes to
/// a file, whose path is returned.
pub fn start(is_console: bool) -> Result<Option<PathBuf>> {
    let Some(level) = level()? else {
        return Ok(None);
    };
    let (writer, path) = if is_console {
        let (file, path) = console_file()?;
        (BoxMakeWriter::new(Mutex::new(file)), Some(path))
    } else {
        (BoxMakeWriter::new(std::io::stderr), None)
    };
    // Dependencies log headers, statements and rows, so only dunnage's own events pass.
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .log_internal_errors(false);
    let subscriber = tracing_subscriber::registry().with(own_events).with(lines);
    tracing::subscriber::set_global_default(subscriber).map_err(Error::internal)?;
    Ok(path)
}

fn level() -> Result<Option<Level>> {
    let word = std::env::var(VARIABLE).unwrap_or_default();
    if ["", "off"].contains(&word.as_str()) {
        return Ok(None);
    }
    let unknown = |_| {
        Error::new(
            Code::Usage,
            format!("{VARIABLE} is `{word}`, which is not a level"),
        )
        .hint("Set it to info, debug or trace, or unset it.")
    };
    word.parse().map(Some).map_err(unknown)
}

fn console_file() -> Result<(File, PathBuf)> {
    let folders = ProjectDirs::from("", "", "dunnage");
    let folder = folders
        .map(|folders| folders.data_dir().to_owned())
        .unwrap_or_default();
    let path = folder.join("console.log");
    let opened = std::fs::create_dir_all(&folder).and_then(|()| {
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
    });
    match opened {
        Ok(file) => Ok((file, path)),
        Err(cause) => Err(Error::new(
            Code::UnwritableFile,
            format!("cannot write {}: {cause}", path.display()),
        )
        .hint(format!("Check its permissions, or unset {VARIABLE}."))),
    }
}
