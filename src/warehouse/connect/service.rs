//! libpq's connection service files, in which `PGSERVICE` or `service=` names a section.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::model::error::{Code, Error, Result};

/// Where Debian, Red Hat's PostgreSQL packages and Homebrew have libpq look, unless PGSYSCONFDIR
/// says.
const SYSTEM_FOLDERS: [&str; 4] = [
    "/etc/postgresql-common",
    "/etc/sysconfig/pgsql",
    "/etc",
    "/opt/homebrew/etc/postgresql",
];
const FILE_NAME: &str = "pg_service.conf";

fn wrong(message: String) -> Error {
    Error::new(Code::Config, message).hint("Correct the service file, or unset PGSERVICE.")
}

/// The settings of a service, from the user's own file or else the system's.
pub fn settings(
    name: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<BTreeMap<String, String>> {
    let named = variable("PGSERVICEFILE").map(PathBuf::from);
    let own = named
        .clone()
        .or_else(|| Some(Path::new(&variable("HOME")?).join(format!(".{FILE_NAME}"))));
    let folders = variable("PGSYSCONFDIR")
        .map_or(SYSTEM_FOLDERS.map(String::from).into(), |folder| {
            vec![folder]
        });
    let system = folders
        .iter()
        .map(|folder| Path::new(folder).join(FILE_NAME));
    for path in own
        .into_iter()
        .chain(system)
        .filter(|path| path.exists() || Some(path) == named.as_ref())
    {
        let text = std::fs::read_to_string(&path).map_err(|cause| {
            wrong(format!(
                "cannot read the service file {}: {cause}",
                path.display()
            ))
        })?;
        if let Some(settings) = section(&text, name, &path)? {
            return Ok(settings);
        }
    }
    Err(wrong(format!(
        "no service file defines the service `{name}`"
    )))
}

/// A line is never repeated in an error, since it may hold a password.
fn section(text: &str, name: &str, path: &Path) -> Result<Option<BTreeMap<String, String>>> {
    let heading = format!("[{name}]");
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    if !lines.any(|(_, line)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let mut settings = BTreeMap::new();
    let body = lines.take_while(|(_, line)| !line.starts_with('['));
    for (number, line) in body.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let setting = line
            .split_once('=')
            .filter(|(keyword, _)| super::settings::is_keyword(keyword.trim()));
        let (keyword, value) = setting.ok_or_else(|| {
            wrong(format!(
                "line {number} of {} is not a setting that dunnage knows",
                path.display()
            ))
        })?;
        settings
            .entry(keyword.trim().to_owned())
            .or_insert_with(|| value.trim().to_owned());
    }
    Ok(Some(settings))
}
