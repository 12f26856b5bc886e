//! Why an order failed, what an operator can do about it, and how long to wait.

use chrono::TimeDelta;

const FIRST_PAUSE: TimeDelta = TimeDelta::seconds(5);
const LONGEST_PAUSE: TimeDelta = TimeDelta::hours(6);
const LONGEST_PAUSE_IN_AN_OUTAGE: TimeDelta = TimeDelta::hours(1);
const SHORTEST_PAUSE_IN_A_LONG_OUTAGE: TimeDelta = TimeDelta::minutes(1);
/// No other pause is as long.
pub const LONGEST_RETRY_AFTER: TimeDelta = TimeDelta::days(8);
const PAUSE_OF_AN_OPTIONAL_HOST: TimeDelta = TimeDelta::days(1);
/// Let's Encrypt allows a host five failed challenges, and then one every 12 minutes.
const QUICK_RETRIES: u64 = 4;
const SLOW_RETRY: TimeDelta = TimeDelta::minutes(15);
const MAX_MESSAGE_CHARS: usize = 500;

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
    /// How long the authority has asked to be left alone.
    pub retry_after: Option<TimeDelta>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Dns,
    Challenge,
    Caa,
    Name,
    RateLimited,
    Account,
    Authority,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Pause {
    pub usual: TimeDelta,
    /// A visitor shows that DNS has changed, and a restart that settings may have. Either shortens the pause to this.
    pub shortest: TimeDelta,
}

impl Failure {
    pub fn new(cause: Cause, message: &str) -> Self {
        let message = message.chars().filter(|c| !c.is_control()).take(MAX_MESSAGE_CHARS).collect();
        Self { cause, message, retry_after: None }
    }

    /// `failures` counts this one. `time_left` is that of the host's certificate, if it has one that is valid.
    pub fn pause(&self, failures: u64, is_optional: bool, time_left: Option<TimeDelta>) -> Pause {
        if let Some(asked) = self.retry_after {
            let pause = asked.clamp(FIRST_PAUSE, LONGEST_RETRY_AFTER);
            return Pause { usual: pause, shortest: pause };
        }
        let growing = |factor: i32| FIRST_PAUSE * factor.pow(failures.clamp(1, 12) as u32 - 1);
        // Anyone can ask for a `www.` that does not exist, and all hosts share the account's limit on orders.
        let is_hopeless = is_optional && time_left.is_none() || self.cause == Cause::Name;
        let slow_retry = if is_hopeless { LONGEST_PAUSE } else { SLOW_RETRY };
        let mut shortest = if failures <= QUICK_RETRIES { growing(2) } else { slow_retry };
        let mut usual = match self.cause {
            Cause::Authority | Cause::Account => {
                shortest = growing(2).min(SHORTEST_PAUSE_IN_A_LONG_OUTAGE);
                growing(2).min(LONGEST_PAUSE_IN_AN_OUTAGE)
            }
            Cause::RateLimited => {
                shortest = growing(4).min(LONGEST_PAUSE);
                shortest
            }
            // The second attempt uses the other kind of challenge.
            Cause::Challenge if failures == 1 => FIRST_PAUSE,
            _ if is_optional && time_left.is_none() => PAUSE_OF_AN_OPTIONAL_HOST,
            Cause::Name => LONGEST_PAUSE,
            Cause::Dns | Cause::Challenge | Cause::Caa => growing(4).min(LONGEST_PAUSE),
        };
        // A certificate that lasts hours must get several tries too.
        if let Some(left) = time_left {
            usual = usual.min(left / 4).max(shortest);
        }
        Pause { usual, shortest }
    }
}

impl Cause {
    const ALL: [Self; 7] = [
        Self::Dns,
        Self::Challenge,
        Self::Caa,
        Self::Name,
        Self::RateLimited,
        Self::Account,
        Self::Authority,
    ];

    /// From the type of an ACME problem, such as `urn:ietf:params:acme:error:dns`.
    pub fn of_problem(kind: &str) -> Self {
        match kind.rsplit(':').next().unwrap_or("") {
            "dns" => Self::Dns,
            "connection" | "tls" | "unauthorized" | "incorrectResponse" => Self::Challenge,
            "caa" => Self::Caa,
            "rejectedIdentifier" | "unsupportedIdentifier" => Self::Name,
            "rateLimited" => Self::RateLimited,
            "accountDoesNotExist"
            | "externalAccountRequired"
            | "invalidContact"
            | "unsupportedContact"
            | "userActionRequired" => Self::Account,
            _ => Self::Authority,
        }
    }

    pub fn from_stored(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|cause| cause.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Dns => "dns",
            Self::Challenge => "challenge",
            Self::Caa => "caa",
            Self::Name => "name",
            Self::RateLimited => "rate_limited",
            Self::Account => "account",
            Self::Authority => "authority",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Dns => {
                "Add an A or AAAA record that points this name at the server. Then open the name in a browser, which \
                 brings the next attempt forward."
            }
            Self::Challenge => {
                "The authority did not reach this server under that name. Check that its A and AAAA records all point \
                 here, and that port 443 or 80 is open."
            }
            Self::Caa => "A CAA record in the name's DNS forbids this authority. Add one that allows it.",
            Self::Name => {
                "The authority issues nothing for this name. Check its spelling, or give a certificate with --tls-cert."
            }
            Self::RateLimited => {
                "The authority's rate limit is reached. The order is repeated when it allows that."
            }
            Self::Account => {
                "The authority refuses the account. Check --acme-email, --acme-eab-key-id and LINKSTONE_ACME_EAB_HMAC_KEY."
            }
            Self::Authority => {
                "The authority is down or cannot be reached, and is asked again. If this lasts, check --acme-directory, \
                 SSL_CERT_FILE and the firewall."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attempts_in_a_day(cause: Cause, pick: fn(Pause) -> TimeDelta) -> u64 {
        let mut waited = TimeDelta::zero();
        let mut attempts = 0;
        while waited < TimeDelta::days(1) {
            attempts += 1;
            waited += pick(Failure::new(cause, "").pause(attempts, false, None));
        }
        attempts
    }

    #[test]
    fn visitors_cannot_use_up_the_failed_challenges_that_an_authority_allows() {
        for cause in [Cause::Dns, Cause::Challenge, Cause::Caa] {
            assert_eq!(attempts_in_a_day(cause, |pause| pause.usual), 10);
            assert!(attempts_in_a_day(cause, |pause| pause.shortest) <= 5 + 24 * 5);
        }
    }

    #[test]
    fn retry_after_holds_even_near_the_expiry() {
        let hour = TimeDelta::hours(1);
        let failure = Failure { retry_after: Some(hour), ..Failure::new(Cause::RateLimited, "") };
        assert_eq!(failure.pause(1, false, Some(hour / 2)), Pause { usual: hour, shortest: hour });
    }

    #[test]
    fn pauses_shrink_as_the_expiry_comes_near() {
        let pause = Failure::new(Cause::Authority, "").pause(u64::MAX, false, Some(TimeDelta::minutes(8)));
        assert_eq!(pause.usual, TimeDelta::minutes(2));
    }

    #[test]
    fn a_www_that_does_not_exist_is_tried_daily() {
        assert_eq!(Failure::new(Cause::Dns, "").pause(1, true, None).usual, TimeDelta::days(1));
        assert_eq!(Failure::new(Cause::Dns, "").pause(5, true, None).shortest, TimeDelta::hours(6));
    }
}
