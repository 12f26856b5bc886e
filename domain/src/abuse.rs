//! What an admin can act against.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::Host;

/// Whose links are to be taken down.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Offender {
    /// A host with its subdomains, in any destination of a link.
    Host(Host),
    Owner(String),
}

impl Offender {
    pub fn host(host: &Host) -> Self {
        Self::Host(host.unmapped())
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Host(_) => "host",
            Self::Owner(_) => "owner",
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Host(host) => host.as_str(),
            Self::Owner(owner) => owner,
        }
    }
}

/// The URL parser gives a host one spelling, except that an IPv4 address can also be written as an IPv6 one.
impl Host {
    pub fn unmapped(&self) -> Self {
        let address = self.as_str().strip_prefix('[').and_then(|text| text.strip_suffix(']')?.parse().ok());
        match address.as_ref().and_then(Ipv6Addr::to_ipv4_mapped) {
            Some(address) => Self::from_stored(address.to_string()),
            None => self.clone(),
        }
    }

    /// An IPv4 address in its IPv6 spelling.
    pub fn mapped(&self) -> Option<Self> {
        let address: Ipv4Addr = self.as_str().parse().ok()?;
        format!("[{}]", address.to_ipv6_mapped()).parse().ok()
    }

    /// This name, and then each domain that it is a subdomain of.
    pub fn with_parents(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |name| Some(name.split_once('.')?.1))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Destination, Host};

    #[test]
    fn an_address_has_two_spellings() {
        let [plain, mapped] = ["http://0xcb.0.113.7/", "http://[::FFFF:203.0.113.7]:80/"]
            .map(|url| Destination::parse(url).unwrap().host());
        assert_eq!((mapped.unmapped(), plain.mapped()), (plain, Some(mapped)));
        let name: Host = "a.bad.example".parse().unwrap();
        assert_eq!(Vec::from_iter(name.with_parents()), ["a.bad.example", "bad.example", "example"]);
    }
}
