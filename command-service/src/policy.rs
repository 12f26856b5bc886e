//! The destination policy, applied to every destination of a link.

use linkstone_domain::{Destination, Domains, Rules};
use linkstone_service_core::{Problem, Result, ServiceSettings};

use crate::Commands;

impl Commands {
    pub(super) async fn check_policy(
        &self,
        destination: Option<&Destination>,
        rules: Option<&Rules>,
    ) -> Result<()> {
        check_destinations(&self.core.settings, &*self.core.domains().await?, destination, rules)?;
        self.check_not_blocked(destination, rules).await
    }

    pub(crate) async fn check_not_blocked(
        &self,
        destination: Option<&Destination>,
        rules: Option<&Rules>,
    ) -> Result<()> {
        let blocks = self.abuse.blocks().await?;
        if blocks.is_empty() {
            return Ok(());
        }
        check_each(destination, rules, |url| match blocks.of_host(&url.host()) {
            Some(_) => {
                Err(format!("has the host {}, which an admin of this service has blocked", url.host()))
            }
            None => Ok(()),
        })
    }
}

pub(crate) fn check_destinations(
    settings: &ServiceSettings,
    domains: &Domains,
    destination: Option<&Destination>,
    rules: Option<&Rules>,
) -> Result<()> {
    check_each(destination, rules, |url| {
        // The scheme may have been allowed when the link was made.
        let scheme = url.as_str().split(':').next().unwrap_or_default();
        if !url.is_web() && !settings.more_schemes.iter().any(|allowed| allowed.as_str() == scheme) {
            return Err(format!("has the scheme {scheme}, which this service no longer allows"));
        }
        if let Some(slip) = url.typing_slip() {
            return Err(format!("looks mistyped: {slip}"));
        }
        settings.policy.check(url, domains).map_err(|cause| cause.to_string())
    })
}

/// `check` gives the cause of a refusal, and this names the field.
fn check_each(
    destination: Option<&Destination>,
    rules: Option<&Rules>,
    check: impl Fn(&Destination) -> Result<(), String>,
) -> Result<()> {
    destination.map_or(Ok(()), &check).map_err(|cause| Problem::invalid("destination", cause))?;
    (1..).zip(rules.into_iter().flat_map(Rules::destinations)).try_for_each(|(number, url)| {
        check(url).map_err(|cause| {
            Problem::invalid("rules", format_args!("are not valid: the destination of rule {number} {cause}"))
        })
    })
}
