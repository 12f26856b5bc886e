//! Using a one-time URL: an invitation, or the first admin's.

use chrono::TimeDelta;
use linkstone_domain::{Actor, PasswordHash};
use linkstone_sql::sql;

use super::{Device, Directory, NewSignIn, Offer, Person, change::Change, passwords, sign_ins};
use crate::{Error, Principal, Result, secret, sign_in_rules::allow, way::Way};

/// It is printed, and so may be kept in a log.
const FIRST_SIGN_IN_LASTS: TimeDelta = TimeDelta::days(1);
const GONE: Error = Error::NotFound(
    "this invitation has been used, withdrawn or replaced, or has expired; ask for a new one",
);

/// What the holder of a URL is told. Unless they are signed in as its person, it says nothing of that account.
#[derive(Clone, Debug)]
pub struct Invitation {
    pub email: String,
    pub offer: Offer,
    pub step: PasswordStep,
}

/// What accepting an invitation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PasswordStep {
    /// The person is signed in, and that is enough.
    None,
    /// The same, but they may also choose a new password.
    NoneOrNew,
    New,
    /// A new one if the URL may set one, and else the one that they have.
    NewOrOwn,
}

impl Directory {
    pub async fn invitation(&self, secret: &str, signed_in: Option<&Principal>) -> Result<Invitation> {
        Ok(self.open_invitation(secret, signed_in).await?.0)
    }

    /// Uses up an invitation, and signs its person in. Someone who needs no password keeps the sign-in that they have,
    /// since a new one would outlast the 12 hours of a single sign-on.
    pub async fn accept(
        &self,
        secret: &str,
        password: &str,
        signed_in: Option<&Principal>,
        device: &Device,
    ) -> Result<Option<NewSignIn>> {
        let (invitation, before) = self.open_invitation(secret, signed_in).await?;
        let needs_none = matches!(invitation.step, PasswordStep::None | PasswordStep::NoneOrNew);
        let signed_in = signed_in.filter(|_| needs_none && password.is_empty());
        let mut new_password = None;
        if signed_in.is_none() {
            allow(self.rules.password, "a password")?;
            // Hashed in either case, so that a password that is not valid says nothing of who has an account.
            let hash = self.hash_new_password(password).await?;
            if may_set_password(&invitation.offer, &before) {
                new_password = Some(hash);
            } else {
                let guesser = self.guesser(&invitation.email, device).await?;
                self.check_password(&invitation.email, Some(&before), password, guesser).await?;
            }
        }

        // Hashing took long, and held no lock. So all that was judged before it must still be so.
        let mut change = match signed_in {
            Some(caller) => self.begin_for(caller).await?,
            None => self.begin(Actor::system("invitation")).await?,
        };
        let offers = Offer::all_to(&mut change, &before).await?;
        let offer = offers.iter().find(|offer| offer.hash == invitation.offer.hash).ok_or(GONE)?;
        change.actor =
            Actor { owner: offer.owner.clone().unwrap_or_default(), token_id: Some(before.id.clone()) };
        let person = change.person(&before.id).await?;
        if person.password != before.password || person.disabled_at.is_some() {
            return Err(GONE);
        }
        if new_password.is_some() && !may_set_password(offer, &person) {
            return Err(GONE);
        }
        // An admin's URL vouches for its holder, who then gets all that admins have offered.
        for other in
            offers.iter().filter(|other| other.hash == offer.hash || offer.by_admin && other.by_admin)
        {
            other.accept(&mut change).await?;
        }
        if let Some(hash) = new_password {
            // A second factor stays, or whoever came by the URL would get past it. If it is that of a manager who used their
            // own invitation, it opens nothing without this password, and an admin can remove it.
            set_password(&mut change, &person, &hash, offer.by_admin).await?;
        }
        let person = change.person(&person.id).await?;
        if !person.may_sign_in() {
            return Err(GONE);
        }
        let mut sign_in = None;
        if signed_in.is_none() {
            sign_in = Some(self.start_after_password(&mut change, &person, device).await?);
        }
        change.commit().await?;
        Ok(sign_in)
    }

    async fn open_invitation(
        &self,
        secret: &str,
        signed_in: Option<&Principal>,
    ) -> Result<(Invitation, Person)> {
        let select = Offer::select("hash = $2", self.store.clock.now().await?).bind(secret::hash(secret));
        let offer = Offer::read(&self.db().fetch_optional(select).await?.ok_or(GONE)?)?;
        let person = self.find_person("p.id = $1", &offer.person_id).await?.ok_or(GONE)?;
        let is_signed_in = signed_in.is_some_and(|caller| caller.id() == person.id);
        let step = if offer.by_admin && is_signed_in && person.is_vouched_for() && offer.owner.is_some() {
            PasswordStep::NoneOrNew
        } else if offer.by_admin {
            // It only resets a password, or a sign-in as this person may be that of a manager who used their own URL.
            PasswordStep::New
        } else if !is_signed_in {
            PasswordStep::NewOrOwn
        } else if offer.gives_rights() || !may_set_password(&offer, &person) {
            PasswordStep::None
        } else {
            PasswordStep::New
        };
        Ok((Invitation { email: person.name().to_owned(), offer, step }, person))
    }

    /// The path of a URL that signs in once with this token, for the greeting of a new server.
    pub async fn offer_first_sign_in(&self, token_id: &str) -> Result<String> {
        let mut change = self.begin(Actor::system("service")).await?;
        let secret = secret::new_secret();
        let insert = sql(
            "INSERT INTO invitations (hash, invitee, expires_at, admin, by_admin) VALUES ($1, $2, $3, 0, 1)",
        );
        change
            .run(insert.bind(secret::hash(&secret)).bind(token_id).bind(change.now + FIRST_SIGN_IN_LASTS))
            .await?;
        change.commit().await.map(|()| format!("welcome/{secret}"))
    }

    pub async fn first_sign_in(&self, secret: &str, device: &Device) -> Result<NewSignIn> {
        allow(self.rules.token, "a token")?;
        let gone = Error::NotFound(
            "this address signs in only once, within a day of the first start; sign in with the admin's token",
        );
        let select = sql("SELECT t.id FROM invitations i JOIN tokens t ON t.id = i.invitee
                          WHERE i.hash = $1 AND i.expires_at > $2 AND t.revoked_at IS NULL");
        let select = select.bind(secret::hash(secret)).bind(self.store.clock.now().await?);
        let Some(token) = self.db().fetch_optional(select).await? else { return Err(gone) };
        let mut change = self.begin(Actor::system("service")).await?;
        if !change.run(sql("DELETE FROM invitations WHERE hash = $1").bind(secret::hash(secret))).await? {
            return Err(gone);
        }
        let sign_in = sign_ins::start(&mut change, token.get("id")?, device, Way::Token).await?;
        change.commit().await.map(|()| sign_in)
    }
}

fn may_set_password(offer: &Offer, person: &Person) -> bool {
    offer.by_admin || offer.owner.as_ref().is_some_and(|owner| person.is_wholly_in(owner))
}

async fn set_password(
    change: &mut Change,
    person: &Person,
    hash: &PasswordHash,
    vouched_for: bool,
) -> Result<()> {
    let update = sql("UPDATE people SET vouched_for = $2 WHERE id = $1");
    change.run(update.bind(person.id.as_str()).bind(vouched_for)).await?;
    passwords::replace(change, person, Some(hash)).await
}
