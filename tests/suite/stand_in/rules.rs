//! What Redshift refuses, and what it means differently.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::copy::Order;
use super::wire::Fault;

pub enum Ruling {
    /// The same thing in PostgreSQL's words.
    Run(String),
    Copy(Order),
    Refuse(Fault),
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?is){text}")).unwrap()
}

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*""#));

/// PostgreSQL has these and Redshift does not. They are looked for outside quotes.
static UNSUPPORTED: LazyLock<Regex> = LazyLock::new(|| {
    let constructs = [
        concat!(
            r"\b(savepoint|release|generate_series|string_agg|array_agg|json_agg|unnest",
            r"|regexp_matches|starts_with|format_type|clock_timestamp)\b",
        ),
        concat!(
            r"\b(pg_advisory\w*|pg_blocking_pids|pg_stat_activity|pg_temp|jsonb?|bytea|uuid",
            r"|regclass|returning|overriding|lateral|stdin)\b",
        ),
        concat!(
            r"\b(filter\s*\(|is\s+(not\s+)?distinct\s+from|on\s+conflict|distinct\s+on|array",
            r"\s*\[|row\s*\(|create\s+(unique\s+)?index|select\s+from)",
        ),
        r"\(\s*values\b|\bE'|\$\w*\$|;\s*\S|\block\b.*\b(mode|nowait)\b|\blag\s*\([^()]*,[^()]*,",
        concat!(
            r"^set\s+(local\s+)?(lock_timeout|default_transaction_read_only",
            r"|idle_in_transaction\w*|standard_conforming_strings)",
        ),
    ];
    pattern(&constructs.join("|"))
});
static KEYS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(primary key|unique)\b(\s*\([^)]*\))?"));
static LEADER_ONLY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(version|current_schema|has_\w+_privilege|now)\s*\("));
static COPY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^copy\s+(\S+)\s+(?:\((.*?)\)\s+)?from\s+'((?:[^'\\]|\\.|'')*)'\s+iam_role",
        r"\s+(\S+)\s+(?:format\s+as\s+)?(.*)$",
    ))
});
static TYPES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|\b(text|varchar|varbyte)\b(?:\((\d+)\))?"#,
        r#"|\bidentity\(\d+,\s*\d+\)"#,
    ))
});

static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"'(?:[^'\\]|\\.|'')*'|\S+"));
static NAVIGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"'(?:[^'\\]|\\.|'')*'|(\w+\.dunnage_record)\."((?:[^"]|"")*)"(::varchar\(\d+\))?"#)
});
static UNPIVOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bunpivot (\S+) as (\w+) at (\w+)"));
static UNCOLLATED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(varchar\(\d+\))(,|\))"));

/// What the rules remember of a session.
#[derive(Default)]
pub struct SessionState {
    case_sensitive: bool,
    /// As it was when the transaction began.
    case_before: bool,
    is_read_only: bool,
    pub protected: Vec<String>,
}

impl SessionState {
    /// Notes the statements that change it, and rules on those that depend on it.
    fn judge(&mut self, statement: &str, bare: &str) -> Option<Ruling> {
        let nothing = || Some(Ruling::Run("SET application_name TO DEFAULT".into()));
        let refuse = |message: &str| Some(Ruling::Refuse(Fault::new("XX000", message)));
        match bare.split_whitespace().collect::<Vec<&str>>()[..] {
            ["set", "enable_case_sensitive_identifier", .., value] => {
                self.case_sensitive = ["true", "on"].contains(&value)
            }
            ["reset", "enable_case_sensitive_identifier"] => self.case_sensitive = false,
            ["show", "enable_case_sensitive_identifier"] => {
                return Some(Ruling::Run(format!("SELECT {}", self.case_sensitive)));
            }
            ["begin", ..] => {
                self.case_before = self.case_sensitive;
                self.is_read_only = bare.ends_with("read only");
                return None;
            }
            [end @ ("rollback" | "commit")] => {
                self.case_sensitive = if end == "commit" {
                    self.case_sensitive
                } else {
                    self.case_before
                };
                self.is_read_only = false;
                return None;
            }
            _ if self.case_sensitive
                && self.protected.iter().any(|table| statement.contains(table)) =>
            {
                return refuse(
                    "RLS protected relation does not support session level config on case \
                     sensitivity being different from its default value.",
                );
            }
            _ if self.is_read_only && bare.contains("from spectrum.") => {
                return refuse(
                    "Failed to incorporate external table \"spectrum\".\"e\" into local catalog. \
                     Error=ERROR: transaction is read-only",
                );
            }
            _ => return None,
        }
        nothing()
    }
}

fn copy_order(statement: &str) -> Option<Order> {
    let found = COPY.captures(statement)?;
    let unquoted = |text: &str| text.replace("''", "'").replace(r"\\", r"\");
    let option = |word: regex::Match| match word.as_str().strip_prefix('\'') {
        Some(quoted) => unquoted(&quoted[..quoted.len() - 1]),
        None => word.as_str().to_uppercase(),
    };
    Some(Order {
        table: found[1].into(),
        columns: found.get(2).map(|list| {
            list.as_str()
                .split(',')
                .map(|name| name.trim().trim_matches('"').to_owned())
                .collect()
        }),
        from: unquoted(&found[3]),
        role: found[4].trim_matches('\'').into(),
        options: OPTION.find_iter(&found[5]).map(option).collect(),
    })
}

/// PartiQL in PostgreSQL's words.
fn navigated(statement: &str) -> String {
    let member = |found: &Captures| {
        if found.get(1).is_none() {
            return found[0].to_owned();
        }
        let function = if found.get(3).is_some() {
            "member_text"
        } else {
            "member"
        };
        format!(
            "{function}({}, {})",
            &found[1],
            super::wire::quoted(&found[2].replace("\"\"", "\""))
        )
    };
    UNPIVOT
        .replace_all(
            &NAVIGATION.replace_all(statement, member),
            "members($1) AS unpivoted ($3, $2)",
        )
        .into_owned()
}

pub fn judge(statement: &str, in_transaction: bool, session: &mut SessionState) -> Ruling {
    let refuse = |code: &str, message: &str| Ruling::Refuse(Fault::new(code, message));
    let fold = |found: &Captures| {
        if found[0].starts_with('"') && !session.case_sensitive {
            found[0].to_lowercase()
        } else {
            found[0].to_owned()
        }
    };
    let statement = QUOTED.replace_all(statement.trim(), fold).into_owned();
    let bare = QUOTED.replace_all(&statement, "''").to_lowercase();
    let starts = |words: &str| {
        bare.split_whitespace()
            .take(words.split(' ').count())
            .eq(words.split(' '))
    };
    if let Some(ruling) = session.judge(&statement, &bare) {
        return ruling;
    }
    if starts("copy") {
        return copy_order(&statement)
            .map_or(refuse("42601", "syntax error in COPY"), Ruling::Copy);
    }
    if let Some(found) = UNSUPPORTED.find(&bare) {
        return refuse(
            "42601",
            &format!(
                "syntax error at or near \"{}\"",
                found.as_str().to_uppercase()
            ),
        );
    }
    if LEADER_ONLY.is_match(&bare) && bare.contains("from ") && !bare.contains("from pg_catalog.") {
        return refuse(
            "0A000",
            "Specified types or functions (one per INFO message) not supported on Redshift tables.",
        );
    }

    if starts("truncate") {
        return Ruling::Run(format!("{statement}; COMMIT"));
    }
    if starts("alter table") && bare.contains("alter column") && in_transaction {
        return refuse(
            "25001",
            "ALTER TABLE ALTER COLUMN cannot run inside a transaction block",
        );
    }
    // From version 17 on, PostgreSQL's grammar has one of its own.
    let statement = statement.replace("json_serialize(", "redshift.json_serialize(");
    if !starts("create") && !starts("alter") {
        return Ruling::Run(navigated(&statement));
    }
    // Text that states no collation has the database's, which is not that of every table.
    let statement = match bare.starts_with("create temp table dunnage_stage") {
        true => UNCOLLATED
            .replace_all(&statement, "$1 COLLATE case_sensitive$2")
            .into_owned(),
        false => statement,
    };
    // Redshift enforces no key. Deferring them is the nearest that keeps them in the catalog.
    let statement = KEYS.replace_all(&statement, "$0 DEFERRABLE INITIALLY DEFERRED");
    let mut too_wide = false;
    let translated = TYPES.replace_all(&statement, |found: &Captures| {
        match (
            found
                .get(1)
                .map(|name| name.as_str().to_lowercase())
                .as_deref(),
            found.get(2),
        ) {
            (Some("varbyte"), _) => "varbyte".into(),
            (Some(_), None) => "varchar(256)".into(),
            (_, Some(width)) => {
                too_wide |= width.as_str().parse::<u32>().unwrap() > 65_535;
                found[0].to_owned()
            }
            _ if found[0].to_lowercase().starts_with("identity") => {
                "GENERATED ALWAYS AS IDENTITY".into()
            }
            _ => found[0].to_owned(),
        }
    });
    if too_wide {
        refuse("22023", "length for type varchar cannot exceed 65535")
    } else {
        Ruling::Run(translated.into_owned())
    }
}
