//! The code of every error and finding. It alone decides the exit code, whether to try again, and
//! whether the text may leave the machine.

use std::fmt;

use serde::{Serialize, Serializer};

use super::waivable::Waivable;
use crate::model::choice::Choice;

/// What went wrong, or is worth a remark. Programs see only its word, which variants may share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Code {
    /// A guard that the operator may overrule.
    #[strum(disabled)]
    Waivable(Waivable),
    Interrupted,
    OutcomeUnknown,

    // Wrong usage or configuration.
    Config,
    DemoUsage,
    Exists,
    LedgerVersion,
    LoadId,
    ManyRanges,
    NoId,
    NoKey,
    NoPartition,
    NoSource,
    NoSuchColumn,
    NoSuchSchema,
    NoSuchTable,
    NoTerminal,
    NoTime,
    NoWarehouse,
    NotAQuery,
    NotATable,
    NotFound,
    SlackConfig,
    Source,
    TableName,
    TlsConfig,
    UnsupportedExternalType,
    Usage,
    WarehouseUrl,

    // The network, a server or a file failed.
    AccessDenied,
    Archived,
    Aws,
    AwsCredentials,
    Conflict,
    Connect,
    ServerFull,
    Ssh,
    ConnectionLost,
    Constraint,
    Copy,
    CopyAccess,
    Deadlock,
    Demo,
    FileLacksColumn,
    Internal,
    LedgerPermission,
    LockTimeout,
    Login,
    NoSuchBucket,
    PassedOver,
    PasswordCommand,
    PermissionDenied,
    Pool,
    Probe,
    ReadOnlyServer,
    Region,
    RejectsFile,
    S3,
    S3Unreachable,
    Slack,
    Terminal,
    Tls,
    UniqueViolation,
    UnreadableFile,
    UnwritableFile,
    Warehouse,

    // Refusals that stand whatever is allowed.
    AmbiguousColumn,
    BadRecord,
    ChangeFeed,
    IdentityColumn,
    MissingColumn,
    NeedsClient,
    NeedsScratch,
    NoColumns,
    NoKeyToRestoreBy,
    NoUndo,
    NotAnAppend,
    NotWidened,
    OutsidePartition,
    Overflow,
    PartialRow,
    ProtectedTable,
    ReadOnly,
    RepeatedKey,
    RowCount,
    StalePlan,
    TableFormat,
    TooManyRejects,
    UnclearFiles,
    UniqueKey,
    UnsupportedType,

    // Remarks, which stop nothing.
    AlreadyRestored,
    AsRead,
    BlankRows,
    Collisions,
    CommentLines,
    DefaultColumn,
    ExtraRows,
    Format,
    GeneratedColumn,
    IgnoredColumn,
    ImpreciseFloat,
    InFlight,
    JoinedLines,
    KeptValues,
    MalformedRecords,
    MixedTypes,
    NeverLoaded,
    NotAbsent,
    NotCompared,
    NotRestored,
    NotSearched,
    NotifyFailed,
    NulStripped,
    Nulled,
    OffFolder,
    OffStep,
    OneLargeObject,
    Rejected,
    RepeatedHeader,
    Rewritten,
    Rounded,
    RowSecurity,
    ScratchLeft,
    SkippedDifferent,
    SkippedOlder,
    StillMissing,
    SubMicrosecond,
    SupersededIds,
    TitleLines,
    Trimmed,
    TurnedUp,
    UnknownRows,
    UnknownType,
}

/// How a command ends that stops at an error. Each kind has an exit code of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Wrong usage or configuration.
    Usage,
    /// A guard said no.
    Refused,
    /// The network, a server or a file failed.
    Failed,
    /// A COMMIT was sent and its fate could not be established.
    Unknown,
    Interrupted,
}

/// Whether the same step could succeed a moment later, with nothing changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Never,
    Automatic,
    AskOperator,
}

/// Whether a message and its hint may go to people who have no right to the data. Examples never
/// do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Privacy {
    /// dunnage writes the text itself, from names, paths and counts.
    NoValues,
    /// The text may quote a server or a parser, so `summary` is sent in its place.
    MayHoldValues { summary: &'static str },
}

/// Everything that follows from a [`Code`].
#[derive(Debug, Clone, Copy)]
pub struct CodeInfo {
    pub word: &'static str,
    pub kind: ErrorKind,
    pub retry: Retry,
    pub privacy: Privacy,
}

impl CodeInfo {
    /// A code is private until it is declared to be free of values.
    fn new(word: &'static str, kind: ErrorKind) -> Self {
        Self {
            word,
            kind,
            retry: Retry::Never,
            privacy: Privacy::MayHoldValues {
                summary: "It failed",
            },
        }
    }

    fn without_values(self) -> Self {
        Self {
            privacy: Privacy::NoValues,
            ..self
        }
    }

    fn summarised(self, summary: &'static str) -> Self {
        Self {
            privacy: Privacy::MayHoldValues { summary },
            ..self
        }
    }

    fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }
}

impl Code {
    /// This match has no wildcard, so that a new code cannot go without a decision.
    pub fn info(self) -> CodeInfo {
        let usage = |word| CodeInfo::new(word, ErrorKind::Usage);
        let failed = |word| CodeInfo::new(word, ErrorKind::Failed);
        let refused = |word| CodeInfo::new(word, ErrorKind::Refused);
        // A remark would end a command only as a guard's refusal.
        let remark = refused;
        match self {
            Self::Waivable(guard) => refused(guard.word()).without_values(),
            Self::Interrupted => {
                CodeInfo::new("interrupted", ErrorKind::Interrupted).without_values()
            }
            Self::OutcomeUnknown => {
                CodeInfo::new("outcome-unknown", ErrorKind::Unknown).without_values()
            }

            Self::Config => usage("config").without_values(),
            Self::DemoUsage => usage("demo"),
            Self::Exists => usage("exists"),
            Self::LedgerVersion => usage("ledger-version").without_values(),
            Self::LoadId => usage("load-id").without_values(),
            Self::ManyRanges => usage("many-ranges"),
            Self::NoId => usage("no-id").without_values(),
            Self::NoKey => usage("no-key").without_values(),
            Self::NoPartition => usage("no-partition").without_values(),
            Self::NoSource => usage("no-source").without_values(),
            Self::NoSuchColumn => usage("no-such-column").without_values(),
            Self::NoSuchSchema => usage("no-such-schema").without_values(),
            Self::NoSuchTable => usage("no-such-table").without_values(),
            Self::NoTerminal => usage("no-terminal"),
            Self::NoTime => usage("no-time").without_values(),
            Self::NoWarehouse => usage("no-warehouse").without_values(),
            Self::NotAQuery => usage("read-only").summarised("Writing is not allowed here"),
            Self::NotATable => usage("not-a-table").without_values(),
            Self::NotFound => usage("not-found").without_values(),
            Self::SlackConfig => usage("slack").without_values(),
            Self::Source => usage("source").without_values(),
            Self::TableName => usage("table-name").without_values(),
            Self::TlsConfig => usage("tls").without_values(),
            Self::UnsupportedExternalType => usage("unsupported-type").without_values(),
            Self::Usage => usage("usage").without_values(),
            Self::WarehouseUrl => usage("warehouse-url").without_values(),

            Self::AccessDenied => failed("access-denied").without_values(),
            Self::Archived => failed("archived").without_values(),
            Self::AwsCredentials => failed("aws-credentials").without_values(),
            Self::Connect => failed("connect").without_values(),
            Self::Aws => failed("aws").without_values(),
            Self::Conflict => failed("deadlock")
                .summarised("It kept conflicting with another transaction")
                .retry(Retry::Automatic),
            Self::ServerFull => failed("server-full").without_values(),
            Self::Ssh => failed("ssh").without_values(),
            Self::ConnectionLost => {
                failed("connection-lost").summarised("The connection to the warehouse was lost")
            }
            Self::Copy => failed("copy").summarised("COPY could not read a file"),
            Self::CopyAccess => failed("copy-access").summarised("The cluster cannot read S3"),
            Self::Deadlock => failed("deadlock")
                .summarised("It kept conflicting with another transaction")
                .retry(Retry::Automatic),
            Self::Demo => failed("demo"),
            Self::FileLacksColumn => failed("missing-column").without_values(),
            Self::Internal => failed("internal"),
            Self::LedgerPermission => {
                failed("ledger-permission").summarised("A grant on the ledger is missing")
            }
            Self::LockTimeout => failed("lock-timeout")
                .without_values()
                .retry(Retry::AskOperator),
            Self::Login => failed("login").without_values(),
            Self::NoSuchBucket => failed("not-found").without_values(),
            Self::PassedOver => failed("passed-over"),
            Self::PasswordCommand => failed("password-command").without_values(),
            Self::PermissionDenied => failed("permission-denied").summarised("A grant is missing"),
            Self::Pool => failed("pool"),
            Self::Probe => failed("probe"),
            Self::ReadOnlyServer => failed("read-only").summarised("Writing is not allowed here"),
            Self::Region => failed("region"),
            Self::RejectsFile => failed("rejects-file").without_values(),
            Self::S3 => failed("s3").without_values(),
            Self::S3Unreachable => failed("s3-unreachable").without_values(),
            Self::Slack => failed("slack").without_values(),
            Self::Terminal => failed("terminal"),
            Self::Tls => failed("tls").without_values(),
            Self::UniqueViolation => {
                failed("unique-violation").summarised("A row repeats a unique key")
            }
            Self::UnreadableFile => failed("unreadable-file").summarised("A file cannot be read"),
            Self::UnwritableFile => failed("unwritable-file"),
            Self::Constraint => failed("warehouse").without_values(),
            Self::Warehouse => failed("warehouse").summarised("The warehouse refused a statement"),

            Self::AmbiguousColumn => refused("ambiguous-column").without_values(),
            Self::BadRecord => refused("bad-record").without_values(),
            Self::ChangeFeed => refused("change-feed").without_values(),
            Self::IdentityColumn => refused("identity-column").without_values(),
            Self::MissingColumn => refused("missing-column").without_values(),
            Self::NeedsClient => refused("needs-client").without_values(),
            Self::NeedsScratch => refused("needs-scratch").without_values(),
            Self::NoColumns => refused("no-columns").without_values(),
            Self::NoKeyToRestoreBy => refused("no-key").without_values(),
            Self::NoUndo => refused("no-undo").without_values(),
            Self::TooManyRejects => refused("too-many-rejects").without_values(),
            Self::NotWidened => refused("not-widened").without_values(),
            Self::OutsidePartition => refused("outside-partition").without_values(),
            Self::Overflow => refused("overflow").without_values(),
            Self::PartialRow => refused("partial-row").without_values(),
            Self::ProtectedTable => refused("protected-table").without_values(),
            Self::ReadOnly => refused("read-only").summarised("Writing is not allowed here"),
            Self::RepeatedKey => refused("repeated-key").without_values(),
            Self::RowCount => refused("row-count").without_values(),
            Self::StalePlan => refused("stale-plan").without_values(),
            Self::TableFormat => refused("table-format").without_values(),
            Self::NotAnAppend => refused("not-an-append").without_values(),
            Self::UnclearFiles => refused("unclear-files").without_values(),
            Self::UniqueKey => refused("unique-key").without_values(),
            Self::UnsupportedType => refused("unsupported-type").without_values(),

            Self::AlreadyRestored => remark("already-restored"),
            Self::AsRead => remark("as-read"),
            Self::BlankRows => remark("blank-rows"),
            Self::Collisions => remark("collisions").without_values(),
            Self::CommentLines => remark("comment-lines"),
            Self::Rounded => remark("rounded").without_values(),
            Self::DefaultColumn => remark("default-column"),
            Self::ExtraRows => remark("extra-rows").without_values(),
            Self::NotCompared => remark("not-compared").without_values(),
            Self::Format => remark("format"),
            Self::GeneratedColumn => remark("generated-column"),
            Self::IgnoredColumn => remark("ignored-column"),
            Self::ImpreciseFloat => remark("imprecise-float"),
            Self::InFlight => remark("in-flight"),
            Self::JoinedLines => remark("joined-lines"),
            Self::KeptValues => remark("kept-values"),
            Self::MalformedRecords => remark("malformed-records"),
            Self::MixedTypes => remark("mixed-types"),
            Self::NeverLoaded => remark("never-loaded"),
            Self::NotAbsent => remark("not-absent"),
            Self::NotRestored => remark("not-restored"),
            Self::NotSearched => remark("not-searched"),
            Self::NotifyFailed => remark("notify-failed"),
            Self::NulStripped => remark("nul-stripped").without_values(),
            Self::Nulled => remark("nulled").without_values(),
            Self::OffFolder => remark("off-folder"),
            Self::OffStep => remark("off-step"),
            Self::OneLargeObject => remark("one-large-object"),
            Self::Rejected => remark("rejected").without_values(),
            Self::RepeatedHeader => remark("repeated-header"),
            Self::Rewritten => remark("rewritten"),
            Self::RowSecurity => remark("row-security"),
            Self::ScratchLeft => remark("scratch-left"),
            Self::SkippedDifferent => remark("skipped-different").without_values(),
            Self::SkippedOlder => remark("skipped-older").without_values(),
            Self::StillMissing => remark("still-missing"),
            Self::SubMicrosecond => remark("sub-microsecond"),
            Self::SupersededIds => remark("superseded-ids"),
            Self::TitleLines => remark("title-lines"),
            Self::Trimmed => remark("trimmed"),
            Self::TurnedUp => remark("turned-up"),
            Self::UnknownRows => remark("unknown-rows"),
            Self::UnknownType => remark("unknown-type"),
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        use strum::{IntoEnumIterator, VariantArray};
        Self::iter().chain(Waivable::VARIANTS.iter().copied().map(Self::Waivable))
    }

    pub fn word(self) -> &'static str {
        self.info().word
    }
}

impl From<Waivable> for Code {
    fn from(guard: Waivable) -> Self {
        Self::Waivable(guard)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}
