//! Whom the provider's word lets in.

use linkstone_domain::Actor;
use linkstone_sql::sql;

use super::{
    Device, Directory, NewSignIn, Offer, Person, change::Change, groups, passwords, second_factors, sign_ins,
};
use crate::{Assertion, Error, Result, oidc::Groups, way::Way};

impl Directory {
    /// Signs in someone who is known, is invited, or is in a mapped group.
    pub async fn sign_in_with_provider(&self, assertion: &Assertion, device: &Device) -> Result<NewSignIn> {
        let refused = |why: &str| Error::SignInRefused(format!("the account {} {why}", assertion.email));
        let mut change = self.begin(Actor::system("single sign-on")).await?;
        let linked = change.find_person("p.oidc_subject = $1", &assertion.subject()).await?;
        let namesake = change.find_person("p.email = $1", assertion.email.as_str()).await?;
        let address_is_free = namesake.is_none();
        let person = match (linked, namesake) {
            (Some(person), _) => person,
            // A provider can give a former colleague's address to a new one, who must not inherit the account.
            (None, Some(other))
                if other.oidc_subject.as_deref().is_some_and(|it| assertion.is_issuer_of(it)) =>
            {
                return Err(refused(
                    "belongs to another of the provider's accounts; an admin can forget that person",
                ));
            }
            (None, Some(person)) => person,
            (None, None) => change.find_or_add_person(&assertion.email).await?,
        };
        if person.disabled_at.is_some() {
            return Err(refused("has been disabled by an admin"));
        }
        link(&mut change, &person, assertion, address_is_free).await?;
        // The provider has vouched for them, so they need no URL.
        for offer in Offer::all_to(&mut change, &person).await? {
            offer.accept(&mut change).await?;
        }
        match &assertion.groups {
            Groups::Named(names) => groups::follow(&mut change, &person.id, names).await?,
            Groups::Unknown(_) => groups::let_rest(&mut change, &person.id).await?,
        }
        if !change.person(&person.id).await?.may_sign_in() {
            let why = why_not(&mut change, &person, &assertion.groups).await?;
            // The roles that they have lost stay lost. Of a stranger, nothing is kept.
            if person.has_joined() {
                change.commit().await?;
            }
            return Err(refused(&why));
        }
        let sign_in = sign_ins::start(&mut change, &person.id, device, Way::Provider).await?;
        change.commit().await?;
        Ok(sign_in)
    }
}

/// Continues a sentence that starts with the person's address.
async fn why_not(change: &mut Change, person: &Person, groups: &Groups) -> Result<String> {
    let has_mappings = change.tx.fetch_optional(sql("SELECT 1 FROM group_roles LIMIT 1")).await?.is_some();
    if has_mappings && let Groups::Unknown(cause) = groups {
        return Ok(format!("is in no team here by invitation, and {cause}"));
    }
    let removal = sql("SELECT owner FROM removals WHERE person_id = $1 ORDER BY owner LIMIT 1");
    if let Some(removal) = change.tx.fetch_optional(removal.bind(person.id.as_str())).await? {
        let owner: &str = removal.get("owner")?;
        return Ok(format!(
            "was removed from {owner}, and is in no team here; ask a manager or an admin to invite you"
        ));
    }
    Ok("is in no team here; ask a manager or an admin to invite you".to_owned())
}

/// Ties the person to the provider's account, and follows a change of their address there.
async fn link(
    change: &mut Change,
    person: &Person,
    assertion: &Assertion,
    address_is_free: bool,
) -> Result<()> {
    if person.has_password() && !person.is_vouched_for() {
        passwords::replace(change, person, None).await?;
        // Like the password, it may be that of a manager who used their own invitation.
        if person.recovery_codes_left.is_some() {
            second_factors::remove(change, person).await?;
        }
    }
    let subject = assertion.subject();
    let id = person.id.as_str();
    if person.oidc_subject.as_ref() != Some(&subject) {
        change
            .run(
                sql("UPDATE people SET oidc_subject = $2, vouched_for = 1 WHERE id = $1")
                    .bind(id)
                    .bind(subject),
            )
            .await?;
        change.record("provider_linked", id, "").await?;
    }
    if address_is_free && person.name() != assertion.email.as_str() {
        change
            .run(sql("UPDATE people SET email = $2 WHERE id = $1").bind(id).bind(assertion.email.as_str()))
            .await?;
        change.record("address_changed", id, "at the provider").await?;
    }
    Ok(())
}
