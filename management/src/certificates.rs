//! The certificates of domains, for admins.

use linkstone_api_types::{CertificateView, DomainView};
use linkstone_domain::Host;
use linkstone_service_core::{Problem, Result};
use linkstone_tls::CertificateStatus;

use crate::Management;

impl Management {
    /// Fills in those of each domain's own host and of its `also` list. The default domain's own host is the base URL's.
    pub(crate) async fn add_certificates(&self, domains: &mut [DomainView]) -> Result<()> {
        let base_host = self.base_host().await?;
        let mut hosts = Vec::new();
        // For each of the hosts: its domain's index, and whether it is that domain's own.
        let mut places = Vec::new();
        for (index, domain) in domains.iter().enumerate() {
            if let Some(own) = domain.host.clone().map(Host::from_stored).or(base_host.clone()) {
                hosts.push(own);
                places.push((index, true));
            }
            for name in domain.also.iter().filter(|name| *name != "*") {
                hosts.push(Host::from_stored(name.clone()));
                places.push((index, false));
            }
        }

        let statuses =
            linkstone_tls::statuses(self.store.db(), &hosts).await.map_err(Problem::unavailable)?;
        for (status, (index, is_own_host)) in statuses.into_iter().zip(places) {
            let certificate = view(status);
            if is_own_host {
                domains[index].certificate = Some(certificate.clone());
            }
            domains[index].certificates.push(certificate);
        }
        Ok(())
    }
}

fn view(status: CertificateStatus) -> CertificateView {
    CertificateView {
        host: status.host.to_string(),
        state: status.state.as_str().to_owned(),
        own: status.is_own,
        issuer: status.issuer,
        expires_at: status.expires_at,
        error: status.error,
        advice: status.advice.map(str::to_owned),
        next_attempt_at: status.next_attempt_at,
    }
}
