//! Sign-ins to the dashboard. A cookie holds a secret of its own, so each can be ended alone.

use chrono::TimeDelta;
use linkstone_domain::{Actor, Time};
use linkstone_sql::{Row, sql};

use super::{
    Device, Directory, Person,
    change::Change,
    known_browsers,
    passwords::{self, Guesser},
    searchable,
};
use crate::{Action, Email, Error, Principal, Result, authorize, secret, sign_in_rules::allow, way::Way};

/// Long enough to install an app.
const CHALLENGE_LASTS: TimeDelta = TimeDelta::minutes(15);
/// The oldest ends when there would be more.
const MAX_SIGN_INS_PER_HOLDER: usize = 100;

#[derive(Clone, Debug)]
pub struct NewSignIn {
    pub secret: String,
    pub lasts: TimeDelta,
    /// The secret opens nothing yet. It is the challenge for [`Directory::sign_in_with_code`].
    pub awaits_code: bool,
    /// For [`Device::secret`], also after this sign-in has ended. A token gets none.
    pub browser_secret: Option<String>,
}

#[derive(Clone, Debug)]
pub struct SignIn {
    pub id: String,
    pub browser: String,
    pub created_at: Time,
    pub last_used_at: Time,
}

impl Directory {
    pub async fn sign_in_with_password(
        &self,
        email: &Email,
        password: &str,
        device: &Device,
    ) -> Result<NewSignIn> {
        allow(self.rules.password, "a password")?;
        let before = self.find_person("p.email = $1", email.as_str()).await?;
        let guesser = self.guesser(email.as_str(), device).await?;
        self.check_password(email.as_str(), before.as_ref(), password, guesser).await?;
        let before = before.ok_or(Error::WrongPassword)?;
        let mut change = self.begin(Actor::system("sign-in")).await?;
        // A change of password during the check has ended every sign-in, and must not miss this one.
        let person = change.person(&before.id).await?;
        if person.password != before.password || person.disabled_at.is_some() {
            return Err(Error::WrongPassword);
        }
        if !person.may_sign_in() {
            return Err(Error::SignInRefused(
                "you are in no team; ask a manager or an admin to invite you".into(),
            ));
        }
        let sign_in = self.start_after_password(&mut change, &person, device).await?;
        change.commit().await.map(|()| sign_in)
    }

    /// Every password leads in through here, also a new one from an invitation. So no reset gets past a second factor.
    pub(super) async fn start_after_password(
        &self,
        change: &mut Change,
        person: &Person,
        device: &Device,
    ) -> Result<NewSignIn> {
        if person.recovery_codes_left.is_none() && !self.rules.requires_second_factor {
            return start(change, &person.id, device, Way::Password).await;
        }
        let secret = secret::new_secret();
        let upsert = sql("INSERT INTO challenges (hash, person_id, expires_at) VALUES ($1, $2, $3)
                          ON CONFLICT (person_id) DO UPDATE SET hash = $1, expires_at = $3");
        change
            .run(
                upsert
                    .bind(secret::hash(&secret))
                    .bind(person.id.as_str())
                    .bind(change.now + CHALLENGE_LASTS),
            )
            .await?;
        Ok(NewSignIn { secret, lasts: CHALLENGE_LASTS, awaits_code: true, browser_secret: None })
    }

    /// `token` has been authenticated. The sign-in ends with it.
    pub async fn sign_in_with_token(&self, token: &Principal, device: &Device) -> Result<NewSignIn> {
        allow(self.rules.token, "a token")?;
        let mut change = self.begin_for(token).await?;
        let sign_in = start(&mut change, token.id(), device, Way::Token).await?;
        change.commit().await.map(|()| sign_in)
    }

    /// Ends all of the caller's sign-ins and unused ways to a password, and returns a new sign-in for this device.
    pub async fn change_password(
        &self,
        caller: &Principal,
        current: &str,
        new: &str,
        device: &Device,
    ) -> Result<NewSignIn> {
        allow(self.rules.password, "a password")?;
        let before = self.person(caller, caller.id()).await?;
        let hash = self.hash_new_password(new).await?;
        let guesser = Guesser::Known(caller.sign_in_id().unwrap_or_default());
        self.check_password(before.name(), Some(&before), current, guesser).await?;
        let mut change = self.begin_for(caller).await?;
        passwords::replace(&mut change, &before, Some(&hash)).await?;
        // Someone who came in by single sign-on has shown no second factor, and must not get a password's sign-in without.
        let sign_in = self.start_after_password(&mut change, &before, device).await?;
        change.commit().await.map(|()| sign_in)
    }

    /// A person's or a token's, the one used last first. Only an admin may ask for another's.
    pub async fn sign_ins(&self, caller: &Principal, holder: &str) -> Result<Vec<SignIn>> {
        authorize_for(caller, holder)?;
        let select = sql("SELECT id, browser, created_at, last_used_at FROM sign_ins
                          WHERE holder = $1 AND expires_at > $2 ORDER BY last_used_at DESC, id");
        let now = self.store.clock.now().await?;
        self.db().fetch(select.bind(searchable(holder)).bind(now)).await?.iter().map(sign_in).collect()
    }

    /// Ends one of the holder's sign-ins, or all of them.
    pub async fn end_sign_ins(&self, caller: &Principal, holder: &str, only: Option<&str>) -> Result<()> {
        authorize_for(caller, holder)?;
        let mut change = self.begin_for(caller).await?;
        let end = sql("DELETE FROM sign_ins WHERE holder = $1 AND id = coalesce($2, id)");
        let ended = change.run(end.bind(searchable(holder)).bind(only.map(searchable))).await?;
        if ended && holder != caller.id() {
            change.record("sign_ins_ended", holder, "").await?;
        }
        change.outdates_caches = true;
        change.commit().await
    }
}

pub(super) async fn start(change: &mut Change, holder: &str, device: &Device, way: Way) -> Result<NewSignIn> {
    let lasts = way.lasts();
    let oldest = sql("DELETE FROM sign_ins WHERE holder = $1 AND id NOT IN
                      (SELECT id FROM sign_ins WHERE holder = $1 ORDER BY last_used_at DESC LIMIT $2)");
    change.run(oldest.bind(holder).bind(MAX_SIGN_INS_PER_HOLDER - 1)).await?;
    let secret = secret::new_secret();
    let insert =
        sql("INSERT INTO sign_ins (hash, id, holder, browser, created_at, last_used_at, expires_at, way)
                      VALUES ($1, $2, $3, $4, $5, $5, $6, $7)");
    let insert = insert.bind(secret::hash(&secret)).bind(secret::new_id()).bind(holder);
    let insert = insert.bind(device.browser.as_str()).bind(change.now).bind(change.now + lasts);
    change.run(insert.bind(way.as_str())).await?;
    let mut browser_secret = None;
    if Person::is_id(holder) {
        browser_secret = Some(known_browsers::remember(change, holder, device.secret.as_deref()).await?);
    }
    Ok(NewSignIn { secret, lasts, awaits_code: false, browser_secret })
}

fn authorize_for(caller: &Principal, holder: &str) -> Result<()> {
    if holder == caller.id() { Ok(()) } else { Ok(authorize(caller, Action::ManagePeople)?) }
}

fn sign_in(row: &Row) -> Result<SignIn> {
    Ok(SignIn {
        id: row.get("id")?,
        browser: row.get("browser")?,
        created_at: row.time("created_at")?,
        last_used_at: row.time("last_used_at")?,
    })
}
