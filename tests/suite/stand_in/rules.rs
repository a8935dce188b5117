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
        r"\s+(\S+)\s+format\s+as\s+parquet(.*)$",
    ))
});
static TYPES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|\b(text|varchar|varbyte)\b(?:\((\d+)\))?"#,
        r#"|\bidentity\(\d+,\s*\d+\)"#,
    ))
});

pub fn judge(statement: &str, in_transaction: bool, case_sensitive: &mut bool) -> Ruling {
    let refuse = |code: &str, message: &str| Ruling::Refuse(Fault::new(code, message));
    let fold = |found: &Captures| {
        if found[0].starts_with('"') && !*case_sensitive {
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
    if starts("set enable_case_sensitive_identifier") {
        *case_sensitive = bare.ends_with("true") || bare.ends_with("on");
        return Ruling::Run("SET application_name TO DEFAULT".into());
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
    if starts("copy") {
        let Some(found) = COPY.captures(&statement) else {
            return refuse("42601", "syntax error in COPY");
        };
        return Ruling::Copy(Order {
            table: found[1].into(),
            columns: found.get(2).map(|list| {
                list.as_str()
                    .split(',')
                    .map(|name| name.trim().trim_matches('"').to_owned())
                    .collect()
            }),
            from: found[3].replace("''", "'").replace(r"\\", r"\"),
            role: found[4].trim_matches('\'').into(),
            options: found[5].split_whitespace().map(str::to_uppercase).collect(),
        });
    }
    if !starts("create") && !starts("alter") {
        return Ruling::Run(statement);
    }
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
