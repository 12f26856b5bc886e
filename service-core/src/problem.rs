//! Why a request failed, in terms that its sender can act on.

use std::{fmt::Display, num::NonZeroU32, sync::LazyLock, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use linkstone_domain::Refusal;
use linkstone_event_store::backup::Unacknowledged;
use linkstone_identity::Denied;
use linkstone_transfer::Unreadable;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub kind: ProblemKind,
    /// Stable, for programs.
    pub code: &'static str,
    /// Names the field and the cause.
    pub detail: String,
    pub field: Option<&'static str>,
    pub retry_after: Option<Duration>,
}

/// What the sender can do about it. Each has an HTTP status of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    WrongMethod,
    TooSlow,
    Conflict,
    Gone,
    OutOfDate,
    TooLarge,
    WrongFormat,
    Invalid,
    OverLimit,
    ProviderFailed,
    Unavailable,
}

/// Each field of a request, with the code that says it is wrong.
const FIELDS: &[(&str, &str)] = &[
    ("destination", "invalid_destination"),
    ("alias", "invalid_alias"),
    ("domain", "invalid_domain"),
    ("status_code", "invalid_status_code"),
    ("expires_at", "invalid_expiry"),
    ("title", "invalid_title"),
    ("tags", "invalid_tags"),
    ("forward_query", "invalid_forward_query"),
    ("editable", "invalid_editable"),
    ("rules", "invalid_rules"),
    ("starts_at", "invalid_starts_at"),
    ("password", "invalid_password"),
    ("max_visits", "invalid_max_visits"),
    ("forward_path", "invalid_forward_path"),
    ("external_id", "invalid_external_id"),
    ("reason", "invalid_reason"),
    ("types", "invalid_types"),
    ("tag", "invalid_tag"),
    ("url", "invalid_url"),
    ("host", "invalid_host"),
    ("owner", "invalid_owner"),
    ("cursor", "invalid_cursor"),
    ("Idempotency-Key", "invalid_idempotency_key"),
    ("idempotency_key", "invalid_idempotency_key"),
    ("links", "invalid_links"),
    ("ids", "invalid_ids"),
    ("action", "invalid_action"),
    ("also", "invalid_also"),
    ("root_url", "invalid_root_url"),
    ("not_found_url", "invalid_not_found_url"),
    ("owners", "invalid_owners"),
    ("brand", "invalid_brand"),
    ("brand.name", "invalid_brand"),
    ("brand.logo", "invalid_brand"),
    ("brand.color", "invalid_brand"),
    ("brand.language", "invalid_brand"),
    ("well_known", "invalid_well_known"),
    ("erase_expired_after", "invalid_erase_expired_after"),
    ("email", "invalid_email"),
    ("role", "invalid_role"),
    ("scope", "invalid_scope"),
    ("name", "invalid_name"),
];

impl Problem {
    pub fn new(kind: ProblemKind, code: &'static str, detail: impl Into<String>) -> Self {
        Self { kind, code, detail: detail.into(), field: None, retry_after: None }
    }

    /// A field or parameter is wrong. `cause` continues a sentence that starts with its name.
    pub fn invalid(name: &str, cause: impl Display) -> Self {
        let known = FIELDS.iter().copied().find(|(field, _)| *field == name);
        let code = known.map_or("invalid_parameter", |(_, code)| code);
        Self {
            field: known.map(|(field, _)| field),
            ..Self::new(ProblemKind::Invalid, code, format!("{name} {cause}"))
        }
    }

    /// Also the answer for someone else's link.
    pub fn no_such_link() -> Self {
        Self::not_found("there is no link with this id")
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(ProblemKind::NotFound, "not_found", detail)
    }

    /// The request is well formed, and what it acts on is in a state that forbids it.
    pub fn conflict(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(ProblemKind::Conflict, code, detail)
    }

    /// The request is readable and wrong, though not in one field.
    pub fn unprocessable(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(ProblemKind::Invalid, code, detail)
    }

    pub fn out_of_date(version: u64) -> Self {
        let detail = format!("If-Match is out of date: the link is now at version {version}");
        Self::new(ProblemKind::OutOfDate, "precondition_failed", detail)
    }

    pub fn aliases_locked() -> Self {
        let detail = "alias cannot be chosen on this domain, since the service has lost data and it may have been \
                      published before; leave it out to get a new one, or ask an admin";
        Self { field: Some("alias"), ..Self::new(ProblemKind::Forbidden, "aliases_locked", detail) }
    }

    pub fn broken_upload(cause: impl Display) -> Self {
        Self::new(ProblemKind::Malformed, "invalid_body", format!("the upload broke off: {cause}"))
    }

    /// The client was too slow, or has gone.
    pub fn timed_out(code: &'static str, detail: &str) -> Self {
        Self::new(ProblemKind::TooSlow, code, detail)
    }

    /// The caller has used their share, and may try again after `wait`.
    pub fn over_limit(code: &'static str, detail: impl Into<String>, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..Self::new(ProblemKind::OverLimit, code, detail) }
    }

    pub fn projection_behind(wait: Duration) -> Self {
        let detail =
            "the list of links is behind the log, so some would be missed; see `linkstone projection status`";
        Self { retry_after: Some(wait), ..Self::new(ProblemKind::Unavailable, "projection_behind", detail) }
    }

    /// Whether the service is at fault, and not the request.
    pub fn is_outage(&self) -> bool {
        matches!(self.kind, ProblemKind::Unavailable | ProblemKind::ProviderFailed)
    }

    /// A store failed. The cause goes to the log, at most once a second, and never to the caller.
    pub fn unavailable(cause: impl Display) -> Self {
        static LOG_LIMIT: LazyLock<DefaultDirectRateLimiter> =
            LazyLock::new(|| RateLimiter::direct(Quota::per_second(NonZeroU32::MIN)));
        if LOG_LIMIT.check().is_ok() {
            tracing::error!(%cause, "answering 503");
        }
        let detail = "a store is not available; repeat the request, which may or may not have taken effect";
        Self {
            retry_after: Some(Duration::from_secs(1)),
            ..Self::new(ProblemKind::Unavailable, "unavailable", detail)
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let refused = |kind, code| Self::new(kind, code, refusal.to_string());
        match refusal {
            Refusal::AliasTaken => {
                Self { field: Some("alias"), ..refused(ProblemKind::Conflict, "alias_taken") }
            }
            Refusal::NoSuchLink => Self::no_such_link(),
            Refusal::Expired => refused(ProblemKind::Conflict, "link_expired"),
            Refusal::DisabledByAdmin => refused(ProblemKind::Forbidden, "disabled_by_admin"),
            Refusal::PasswordLost => refused(ProblemKind::Conflict, "password_needed"),
            Refusal::ExpiryInThePast => Self::invalid("expires_at", "is in the past"),
            Refusal::TooManyEvents | Refusal::HistoryTooLarge => {
                refused(ProblemKind::Conflict, "too_many_events")
            }
            Refusal::Fixed => Self::invalid("destination", format_args!("cannot change: {refusal}")),
            Refusal::NotInSplit => refused(ProblemKind::Conflict, "not_in_split"),
            Refusal::Started => refused(ProblemKind::Conflict, "link_started"),
            Refusal::Erased => refused(ProblemKind::Conflict, "link_erased"),
            Refusal::Contradiction(cause) => Self::invalid(cause.field(), cause),
        }
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        let detail = denied.to_string();
        match denied {
            Denied::NoToken | Denied::UnknownToken | Denied::Revoked => {
                Self::new(ProblemKind::Unauthenticated, "unauthorized", detail)
            }
            Denied::Scope { .. } | Denied::Role(_) => {
                Self::new(ProblemKind::Forbidden, "insufficient_scope", detail)
            }
            Denied::Suspended => Self::new(ProblemKind::Forbidden, "owner_suspended", detail),
            Denied::Domain => Self {
                field: Some("domain"),
                ..Self::new(ProblemKind::Forbidden, "domain_not_allowed", detail)
            },
            Denied::OtherTeam => Self::not_found(detail),
            Denied::OtherOwner => Self::no_such_link(),
            Denied::RateLimited { wait, .. } => Self::over_limit("rate_limited", detail, wait),
            Denied::Unavailable(_) => Self::unavailable(detail),
        }
    }
}

impl From<linkstone_identity::Error> for Problem {
    fn from(error: linkstone_identity::Error) -> Self {
        use linkstone_identity::Error;
        let detail = error.to_string();
        match error {
            Error::Denied(denied) => denied.into(),
            Error::Invalid { field, cause } => Self { field: Some(field), ..Self::invalid(field, cause) },
            Error::NotFound(_) => Self::not_found(detail),
            Error::Conflict(_) => Self::conflict("conflict", detail),
            Error::WrongPassword => Self::new(ProblemKind::Forbidden, "wrong_password", detail),
            Error::SignInRefused(_) => Self::new(ProblemKind::Forbidden, "refused", detail),
            Error::WrongCode => Self { field: Some("code"), ..Self::unprocessable("wrong_code", detail) },
            Error::TooManyGuesses { wait } | Error::TooManyCodes { wait } => {
                Self::over_limit("rate_limited", detail, wait)
            }
            Error::Provider => Self::new(ProblemKind::ProviderFailed, "provider_failed", detail),
            Error::Unavailable(_) | Error::Store(_) => Self::unavailable(detail),
        }
    }
}

impl From<Unreadable> for Problem {
    fn from(cause: Unreadable) -> Self {
        match cause {
            Unreadable::Io(cause) => {
                Self::unavailable(format_args!("an upload could not be read back: {cause}"))
            }
            _ if cause.is_too_large() => {
                Self::new(ProblemKind::TooLarge, "file_too_large", cause.to_string())
            }
            _ => Self::new(ProblemKind::Invalid, "invalid_file", cause.to_string()),
        }
    }
}

impl From<linkstone_event_store::Error> for Problem {
    fn from(error: linkstone_event_store::Error) -> Self {
        match error {
            linkstone_event_store::Error::HostConflict(_) => Self::conflict("conflict", error.to_string()),
            linkstone_event_store::Error::OldNode(_) => {
                Self::new(ProblemKind::Conflict, "old_node", error.to_string())
            }
            linkstone_event_store::Error::Backup(cause) => cause.into(),
            error => Self::unavailable(error),
        }
    }
}

impl From<Unacknowledged> for Problem {
    fn from(cause: Unacknowledged) -> Self {
        let code = if cause == Unacknowledged::InRecovery { "in_recovery" } else { "unavailable" };
        Self {
            retry_after: Some(Duration::from_secs(1)),
            ..Self::new(ProblemKind::Unavailable, code, cause.to_string())
        }
    }
}

impl From<linkstone_projector::Error> for Problem {
    fn from(error: linkstone_projector::Error) -> Self {
        Self::unavailable(error)
    }
}

impl From<linkstone_analytics_projector::Error> for Problem {
    fn from(error: linkstone_analytics_projector::Error) -> Self {
        use linkstone_analytics_projector::Error;
        match error {
            Error::Range(cause) => Self::unprocessable("invalid_range", cause.to_string()),
            Error::NoDeadLetter(_) => Self::not_found(error.to_string()),
            Error::Rebuilding | Error::StillUnreadable { .. } => {
                Self::conflict("conflict", error.to_string())
            }
            error => Self::unavailable(error),
        }
    }
}
