//! Aliases for rows that have none. They are derived, so that a row finds its link again in a later import.

use std::collections::HashMap;

use linkstone_domain::{Alias, Destination};
use sha2::{Digest, Sha256};

/// Stands for "this owner's nth row without an alias for this destination", in every run and every release. So a row
/// finds its link again however late, and also after the file was sorted or its titles were edited.
#[derive(Clone, Copy)]
pub(super) struct Seed([u8; 32]);

/// How many rows without an alias each destination has had.
#[derive(Default)]
pub(super) struct Repeats(HashMap<[u8; 12], u32>);

impl Repeats {
    /// Anyone can work this seed out. The first release made its aliases from it, so it is used only to find those.
    pub fn next_seed(&mut self, owner: &str, destination: &Destination) -> Seed {
        let digest: [u8; 32] = Sha256::digest([owner, "\n", destination.as_str()].concat()).into();
        let count = self.0.entry(std::array::from_fn(|index| digest[index])).or_default();
        *count += 1;
        Seed(Sha256::new().chain_update(digest).chain_update(count.to_be_bytes()).finalize().into())
    }
}

impl Seed {
    /// The seed of new links, which nobody can work out without the store's secret.
    pub fn with_secret(self, secret: &str) -> Self {
        Self(Sha256::new().chain_update(secret).chain_update(self.0).finalize().into())
    }

    /// For when some other link has this seed's alias.
    pub fn next(self) -> Self {
        Self(Sha256::digest(self.0).into())
    }

    pub fn alias(self) -> Alias {
        Alias::from_hash(u128::from_be_bytes(std::array::from_fn(|index| self.0[index])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If these change, a file that was imported under an earlier release makes all its links a second time.
    #[test]
    fn derived_aliases_never_change() {
        let (mut repeats, destination) =
            (Repeats::default(), Destination::parse("https://example.com/").unwrap());
        let seeds = ["ada", "ada", "bob"].map(|owner| repeats.next_seed(owner, &destination));
        assert_eq!(seeds.map(|seed| seed.alias().to_string()), ["x2bmchhfm", "2n2epnuk8", "yvbjqas87"]);
        assert_eq!(seeds[0].with_secret("0123").alias().as_str(), "ym5um6s4y");
    }
}
