//! For each code, what to do when nothing more particular is known. No error is a dead end.

use super::Code;

impl Code {
    /// It names no flag, since both faces show it. This match has no wildcard, so that a new code
    /// cannot go without one.
    pub fn way_forward(self) -> &'static str {
        match self {
            Self::Waivable(_) => "Put the cause right, or overrule the guard if you know better.",
            Self::Interrupted
            | Self::Deadlock
            | Self::Conflict
            | Self::ConnectionLost
            | Self::StalePlan => "Run it again.",
            Self::OutcomeUnknown => "Look the load up in the history before running it again.",
            Self::LockTimeout => "Run it again once the lock's holder has finished.",

            Self::Config
            | Self::SlackConfig
            | Self::TlsConfig
            | Self::WarehouseUrl
            | Self::NoWarehouse => "Correct dunnage.yaml or the schema file, and run it again.",
            Self::Usage | Self::DemoUsage | Self::NoTerminal | Self::TableName | Self::LoadId => {
                "Correct what was typed. The help has examples."
            }
            Self::Exists => "Choose another name, or move that file away.",
            Self::LedgerVersion => "Upgrade dunnage.",
            Self::ManyRanges => "State the sequence's `step`, or look at fewer IDs.",
            Self::NoId
            | Self::NoKey
            | Self::NoKeyToRestoreBy
            | Self::NoTime
            | Self::NoSuchColumn
            | Self::NoPartition
            | Self::NoSource => {
                "State it in the table's schema file, as the table and its feed spell it."
            }
            Self::NoSuchSchema | Self::NoSuchTable | Self::NotATable => {
                "Check the name against the list of tables."
            }
            Self::NotAQuery => "Send one query that only reads.",
            Self::NotFound | Self::NoSuchBucket | Self::Source => {
                "Check the path, by listing the folder above it."
            }
            Self::UnsupportedExternalType | Self::UnsupportedType => {
                "Have the column written as text or JSON."
            }

            Self::AccessDenied | Self::AwsCredentials | Self::CopyAccess | Self::Region => {
                "Renew the AWS credentials, or check the role and the region with `dunnage doctor`."
            }
            Self::LedgerPermission | Self::PermissionDenied => {
                "`dunnage doctor` prints the grants for an administrator to run."
            }
            Self::Connect
            | Self::Login
            | Self::Aws
            | Self::Ssh
            | Self::PasswordCommand
            | Self::Tls
            | Self::Pool
            | Self::Probe
            | Self::S3
            | Self::S3Unreachable => {
                "Check the connection with `dunnage doctor`, and run it again."
            }
            Self::Archived => "Restore the object in S3, or leave it out.",
            Self::Copy | Self::UnreadableFile | Self::FileLacksColumn | Self::PassedOver => {
                "Have the file written again, or leave it out."
            }
            Self::ReadOnly | Self::ReadOnlyServer => {
                "Use an environment that may write, on the primary server."
            }
            Self::RejectsFile | Self::UnwritableFile | Self::Demo => {
                "Check the folder's permissions and free space."
            }
            Self::Slack => "Check that the webhook is still active.",
            Self::Terminal => "Start the console again.",
            Self::Internal => "Run it again, and report it if it repeats.",
            Self::Warehouse | Self::Constraint | Self::RowCount => {
                "Put the cause right in the data or in the warehouse, and run it again."
            }
            Self::UniqueViolation | Self::UniqueKey | Self::RepeatedKey => {
                "Remove the repeated rows, or merge by that key."
            }

            Self::ChangeFeed => "Load the feed as a merge.",
            Self::NotAnAppend => "Replace the table's rows with those of the current version.",
            Self::AmbiguousColumn
            | Self::IdentityColumn
            | Self::MissingColumn
            | Self::NoColumns => "Make the files' columns and the table's agree.",
            Self::BadRecord | Self::PartialRow | Self::OutsidePartition => {
                "Have the rows corrected, or set them aside as rejects."
            }
            Self::Overflow | Self::NotWidened => "Widen the column with the ALTER that is printed.",
            Self::NoUndo => "Compare the table with the right files, and repair it from them.",
            Self::TooManyRejects => "Look at why the rows do not fit, or raise the limit.",
            Self::NeedsClient => "Have dunnage read the rows itself.",
            Self::ServerFull => {
                "Run fewer jobs at once, or raise the server's limit on connections."
            }
            Self::ProtectedTable => {
                "Load a table without policies, and move the rows on from there."
            }
            Self::NeedsScratch => "State `scratch` in dunnage.yaml.",
            Self::TableFormat | Self::UnclearFiles => {
                "Leave those files out, or export the data as plain files."
            }

            Self::AlreadyRestored
            | Self::AsRead
            | Self::BlankRows
            | Self::Collisions
            | Self::CommentLines
            | Self::Rounded
            | Self::DefaultColumn
            | Self::ExtraRows
            | Self::NotCompared
            | Self::Format
            | Self::GeneratedColumn
            | Self::IgnoredColumn
            | Self::ImpreciseFloat
            | Self::InFlight
            | Self::JoinedLines
            | Self::KeptValues
            | Self::MalformedRecords
            | Self::MixedTypes
            | Self::NeverLoaded
            | Self::NotAbsent
            | Self::NotRestored
            | Self::NotSearched
            | Self::NotifyFailed
            | Self::NulStripped
            | Self::Nulled
            | Self::OffFolder
            | Self::OffStep
            | Self::OneLargeObject
            | Self::Rejected
            | Self::RepeatedHeader
            | Self::Rewritten
            | Self::RowSecurity
            | Self::ScratchLeft
            | Self::SkippedDifferent
            | Self::SkippedOlder
            | Self::StillMissing
            | Self::SubMicrosecond
            | Self::SupersededIds
            | Self::TitleLines
            | Self::Trimmed
            | Self::TurnedUp
            | Self::UnknownRows
            | Self::UnknownType => "This stops nothing.",
        }
    }
}
