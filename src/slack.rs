//! Slack's incoming webhooks. The URL is a secret, so no message here repeats it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode, Url, redirect};

use crate::model::error::{Code, Error, Result, root_cause};
use crate::model::text::{fit, plural, visible};

/// Slack advises staying under 4,000 characters. These count after escaping.
const MAX_CHARS: usize = 3_800;
const MAX_LINE_CHARS: usize = 700;
const COMMANDS: [&str; 4] = [
    "dunnage load ",
    "dunnage replay ",
    "dunnage restore ",
    "dunnage gaps ",
];
const ATTEMPTS: u32 = 4;
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// Where Slack messages are posted.
pub struct Webhook {
    url: Url,
    /// The file through which this user's processes take turns to post.
    turns: Option<PathBuf>,
}

/// Slack takes about one message a second from a webhook.
const MIN_PAUSE: Duration = Duration::from_secs(1);

/// Waits until a second has passed since any process last posted. The turn lasts until the file is
/// closed. Without a file, a post goes out at once.
async fn take_turn(path: &Path) -> Option<File> {
    std::fs::create_dir_all(path.parent()?).ok()?;

    let file = File::options().append(true).create(true).open(path).ok()?;
    let deadline = Instant::now() + MAX_PAUSE * 4;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let since = file
        .metadata()
        .ok()?
        .modified()
        .ok()?
        .elapsed()
        .unwrap_or_default();
    // It is empty until somebody has posted.
    if file.metadata().ok()?.len() > 0 {
        tokio::time::sleep(MIN_PAUSE.saturating_sub(since)).await;
    }
    Some(file)
}

/// Unescaped, a file's name could hold `<!channel>`. No entity is cut in half.
fn escaped(line: &str) -> String {
    let mut safe = String::new();
    let mut length = 0;
    for c in visible(line).chars() {
        if length >= MAX_LINE_CHARS {
            // The start of a command would still run, and without the flags that choose its
            // warehouse.
            return match COMMANDS
                .iter()
                .filter_map(|command| safe.find(command))
                .min()
            {
                Some(at) => format!(
                    "{}(a command too long for Slack; it is in the job's log)",
                    &safe[..at]
                ),
                None => safe + "…",
            };
        }
        let entity = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;")]
            .into_iter()
            .find(|(special, _)| *special == c);
        match entity {
            Some((_, entity)) => safe.push_str(entity),
            None => safe.push(c),
        }
        length += entity.map_or(1, |(_, entity)| entity.len());
    }
    safe
}

/// As many whole lines as fit, and how many did not.
fn bounded(lines: &[String]) -> String {
    let mut text = String::new();
    let mut length = 0;
    for (shown, line) in lines.iter().map(|line| escaped(line)).enumerate() {
        length += line.chars().count() + 1;
        if length > MAX_CHARS {
            return format!(
                "{text}… and {}, in the command's own output",
                plural(lines.len() - shown, "more line")
            );
        }
        text += &format!("{line}\n");
    }
    text.trim_end().to_owned()
}

impl Webhook {
    pub fn from_variable(name: &str) -> Result<Self> {
        let wrong = |cause: String| {
            Error::new(Code::SlackConfig, cause)
                .hint("slack_webhook_env names a variable that holds the webhook's URL.")
        };
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(wrong(
                "slack_webhook_env is not the name of a variable".into(),
            ));
        }
        let text =
            std::env::var(name).map_err(|_| wrong(format!("the variable {name} is not set")))?;
        let url = Url::parse(text.trim())
            .ok()
            .filter(|url| ["https", "http"].contains(&url.scheme()));
        url.map(|url| Self { url, turns: None })
            .ok_or_else(|| wrong(format!("the variable {name} does not hold a URL")))
    }

    /// Paces the posts of every process that has this data folder.
    pub fn paced_in(self, data_dir: &Path) -> Self {
        Self {
            turns: Some(data_dir.join("last-post")),
            ..self
        }
    }

    pub async fn post(&self, lines: &[String]) -> Result<()> {
        let turn = match &self.turns {
            Some(path) => take_turn(path).await,
            None => None,
        };
        let outcome = self.deliver(lines).await;
        if let Some(file) = turn {
            _ = file.set_len(1);
            _ = file.set_modified(SystemTime::now());
        }
        outcome
    }

    /// Only throttling, a server's error and a network failure are tried again.
    async fn deliver(&self, lines: &[String]) -> Result<()> {
        let failed = |cause: String| {
            Error::new(Code::Slack, format!("Slack was not told: {cause}"))
                .hint("Check that the webhook is still active, and its channel not archived.")
        };
        let client = Client::builder()
            .timeout(TIMEOUT)
            .redirect(redirect::Policy::none())
            .build();
        let client = client.map_err(|cause| failed(root_cause(&cause)))?;
        // Without markup, the underscores and asterisks in names stay what they are.
        let body = serde_json::json!({ "text": bounded(lines), "mrkdwn": false }).to_string();
        for attempt in 1.. {
            tracing::debug!(attempt, "posting to Slack");
            let request = client
                .post(self.url.clone())
                .header(CONTENT_TYPE, "application/json")
                .body(body.clone());
            let backoff = Duration::from_millis(250 << attempt);
            let (cause, pause) = match request.send().await {
                Ok(answer) if answer.status().is_success() => break,
                Ok(mut answer) => {
                    let status = answer.status();
                    let asked = answer
                        .headers()
                        .get(RETRY_AFTER)
                        .and_then(|wait| wait.to_str().ok()?.parse().ok());
                    let said = answer.chunk().await.ok().flatten().unwrap_or_default();
                    // Slack's reasons are single words. Another server's page might echo the URL.
                    let word = str::from_utf8(&said).ok().map(str::trim);
                    let word = word
                        .filter(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == '_'));
                    let passing =
                        status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
                    (
                        format!(
                            "it answered {} {}",
                            status.as_u16(),
                            fit(word.unwrap_or_default(), 40)
                        ),
                        passing.then(|| asked.map_or(backoff, Duration::from_secs)),
                    )
                }
                Err(cause) => (root_cause(&cause.without_url()), Some(backoff)),
            };
            match pause.filter(|pause| attempt < ATTEMPTS && *pause <= MAX_PAUSE) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(failed(cause.trim_end().into())),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_escaped_and_bounded() {
        assert_eq!(
            bounded(&["<!channel> & co\x1b".into()]),
            "&lt;!channel&gt; &amp; co␛"
        );
        let text = bounded(&vec!["<".repeat(5_000); 40]);
        assert!(
            text.chars().count() < 4_000
                && text.contains("&lt;…\n")
                && text.contains("and 35 more lines")
        );
    }
}
