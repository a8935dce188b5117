//! The password, from the first place that has one: `password_command`, the URL, `PGPASSWORD`,
//! `.pgpass`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use super::settings::Server;
use crate::model::error::{Code, Error, Result};
use crate::warehouse::Endpoint;

/// The password for one connection, if there is one.
#[derive(Clone, Default)]
pub struct Password {
    pub text: Option<String>,
    /// The user that a temporary password belongs to, where it came with one.
    pub user: Option<String>,
    /// Why a password file was passed over, in case the server then wants a password.
    pub ignored: Option<String>,
    /// Where a secret says that the database is, as the `PG*` variables would.
    pub address: Vec<(&'static str, String)>,
}

/// What AWS answers for a cluster's or a workgroup's credentials, or what Secrets Manager holds.
#[derive(serde::Deserialize)]
pub struct Credentials {
    #[serde(alias = "DbUser", alias = "dbUser", alias = "username")]
    user: Option<String>,
    #[serde(alias = "DbPassword", alias = "dbPassword")]
    password: String,
}

impl From<Credentials> for Password {
    fn from(Credentials { user, password }: Credentials) -> Self {
        Self {
            text: Some(password),
            user,
            ..Self::default()
        }
    }
}

impl Password {
    /// From the JSON of [`Credentials`], or else from the password alone.
    pub fn parse(text: String) -> Self {
        serde_json::from_str::<Credentials>(&text).map_or(
            Self {
                text: Some(text),
                ..Self::default()
            },
            Self::from,
        )
    }
}

pub async fn find(
    endpoint: &Endpoint,
    server: &Server,
    command: &[String],
    root: &Path,
) -> Result<Password> {
    let found = |text: Option<String>| {
        Ok(Password {
            text,
            ..Password::default()
        })
    };
    if let [program, arguments @ ..] = command {
        return run(program, arguments, root).await.map(Password::parse);
    }
    let (None, Some(path)) = (&endpoint.password, &endpoint.passfile) else {
        return found(endpoint.password.clone());
    };
    let ignored = |cause: String| {
        Ok(Password {
            ignored: Some(format!("{} was ignored: {cause}.", path.display())),
            ..Password::default()
        })
    };
    if tokio::fs::metadata(path)
        .await
        .is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0)
    {
        return ignored("others can read it; run chmod 600 on it".into());
    }
    let host = if server.is_socket() {
        "localhost"
    } else {
        &server.host
    };
    match tokio::fs::read_to_string(path).await {
        Ok(text) => found(lookup(
            &text,
            [
                host,
                &server.port.to_string(),
                &endpoint.database,
                &endpoint.user,
            ],
        )),
        Err(cause) => ignored(cause.to_string()),
    }
}

async fn run(program: &str, arguments: &[String], root: &Path) -> Result<String> {
    let failed = |cause: String| {
        Error::new(
            Code::PasswordCommand,
            format!("password_command `{program}` failed: {cause}"),
        )
        .hint(
            "Run it yourself to see why. It has to print the password, and nothing else, without \
             asking anything.",
        )
    };
    let path = if program.contains('/') {
        root.join(program)
    } else {
        program.into()
    };
    let mut command = tokio::process::Command::new(path);
    // Its error output is not shown, since it may well hold the secret.
    let output = command
        .args(arguments)
        .current_dir(root)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await;
    match output.map_err(|cause| failed(cause.to_string()))? {
        output if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout)
            .trim_end_matches(['\r', '\n'])
            .to_owned()),
        output => Err(failed(output.status.to_string())),
    }
}

fn lookup(passfile: &str, wanted: [&str; 4]) -> Option<String> {
    passfile
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| !line.starts_with('#'))
        .find_map(|line| {
            let mut fields = fields(line).into_iter();
            let matches = wanted.iter().all(|wanted| {
                fields
                    .next()
                    .is_some_and(|field| field == "*" || field == *wanted)
            });
            fields.next().filter(|_| matches)
        })
}

fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => field.push(chars.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            c => field.push(c),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_line_wins() {
        let file = "# comment\r\nother:*:*:*:no\r\nh:*:d:IAM\\:u:p\\:a\\\\ss\r\n*:*:*:*:late\r\n\
             short:line";
        assert_eq!(
            lookup(file, ["h", "5432", "d", "IAM:u"]).as_deref(),
            Some("p:a\\ss")
        );
        assert_eq!(lookup("h:1:d:u:p", ["h", "2", "d", "u"]), None);
    }
}
