//! Telling a server that is away from a setting that is wrong.

use std::io::ErrorKind;

use crate::Error;

/// The server is stopping, has crashed, is starting, or has no connection to spare.
const AWAY_CODES: [&str; 4] = ["57P01", "57P02", "57P03", "53300"];
/// The class of connection failures.
const CONNECTION_CLASS: &str = "08";
/// PgBouncer reports these in that class too.
const POOLER_REFUSALS: [&str; 3] = ["authentication failed", "no such database", "no such user"];

impl Error {
    /// Whether waiting may help. It does not for a wrong password, database or certificate.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Unreachable | Self::TimedOut(_) => true,
            // These kinds come from certificates and their files.
            Self::Driver(sqlx::Error::Io(cause)) => !matches!(
                cause.kind(),
                ErrorKind::InvalidData
                    | ErrorKind::InvalidInput
                    | ErrorKind::NotFound
                    | ErrorKind::PermissionDenied
            ),
            Self::Driver(sqlx::Error::Database(cause)) => cause.code().is_some_and(|code| {
                let is_refusal = POOLER_REFUSALS.iter().any(|text| cause.message().contains(text));
                AWAY_CODES.contains(&&*code) || code.starts_with(CONNECTION_CLASS) && !is_refusal
            }),
            _ => false,
        }
    }
}
