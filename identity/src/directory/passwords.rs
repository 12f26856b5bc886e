//! People's passwords: hashing away from the threads that answer requests, and the limits on guessing.

use std::{net::IpAddr, sync::Arc, time::Duration};

use chrono::TimeDelta;
use linkstone_domain::{PasswordHash, subscriber_network};
use linkstone_sql::sql;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{Device, Directory, Person, change::Change};
use crate::{Error, Result, secret};

const MIN_PASSWORD_CHARS: usize = 10;
const HASH_DEADLINE: Duration = Duration::from_secs(5);
/// Wrong passwords are counted on the primary, so the limits hold for all processes together.
const GUESS_WINDOW: TimeDelta = TimeDelta::minutes(15);
const GUESSES_PER_ACCOUNT: u64 = 10;
const GUESSES_PER_NETWORK: u64 = 50;
const GUESSES_PER_BROWSER: u64 = 10;

/// Whose allowance a wrong password is taken from.
pub(super) enum Guesser<'a> {
    /// The account's and the network's.
    Stranger(IpAddr),
    /// That of one browser, named by its secret or by its sign-in, in which this person has signed in before.
    Known(&'a str),
}

impl Directory {
    pub(super) async fn hash_new_password(&self, password: &str) -> Result<PasswordHash> {
        if password.chars().count() < MIN_PASSWORD_CHARS {
            let cause = format!("must have at least {MIN_PASSWORD_CHARS} characters");
            return Err(Error::Invalid { field: "password", cause });
        }
        // Only someone who is signed in or holds an invitation comes this far.
        let slot = take_slot(&self.hashing_for_known).await?;
        let password = password.to_owned();
        let hash = on_own_thread(slot, move || PasswordHash::new(&password, rand::random())).await?;
        hash.map_err(|cause| Error::Invalid { field: "password", cause: cause.to_string() })
    }

    pub(super) async fn guesser<'d>(&self, email: &str, device: &'d Device) -> Result<Guesser<'d>> {
        if let Some(secret) = &device.secret
            && self.knows_browser(secret, email).await?
        {
            return Ok(Guesser::Known(secret));
        }
        Ok(Guesser::Stranger(device.address))
    }

    /// It counts, answers and takes time in the same way whether or not `email` has an account with a password.
    pub(super) async fn check_password(
        &self,
        email: &str,
        person: Option<&Person>,
        guess: &str,
        guesser: Guesser<'_>,
    ) -> Result<()> {
        let (slots, allowances) = match guesser {
            Guesser::Stranger(address) => {
                let network = secret::hash(&subscriber_network(address).to_string());
                let account = secret::hash(email);
                (
                    &self.hashing_for_strangers,
                    vec![(network, GUESSES_PER_NETWORK), (account, GUESSES_PER_ACCOUNT)],
                )
            }
            Guesser::Known(browser) => {
                // The stored password is part of the name, so that a reset lifts this limit too.
                let stored = person.and_then(|person| person.password.as_ref()).map(PasswordHash::to_stored);
                let name = secret::hash(&format!("{browser} {email} {}", stored.unwrap_or_default()));
                (&self.hashing_for_known, vec![(name, GUESSES_PER_BROWSER)])
            }
        };
        // Counting happens inside the slot, so a flood of guesses takes no more connections than slots either.
        let slot = take_slot(slots).await?;
        for (name, limit) in &allowances {
            self.count_guess(name, *limit, GUESS_WINDOW).await?;
        }
        let hash =
            person.filter(|person| person.disabled_at.is_none()).and_then(|person| person.password.clone());
        let guess = guess.to_owned();
        let is_right = on_own_thread(slot, move || match hash {
            Some(hash) => hash.accepts(&guess),
            None => {
                std::hint::black_box(PasswordHash::new(&guess, [0; 16]).ok());
                false
            }
        });
        if !is_right.await? {
            return Err(Error::WrongPassword);
        }
        // A guess is counted before it is checked, so that simultaneous ones cannot pass the limit together.
        for (hash, _) in allowances {
            self.db()
                .execute(
                    sql("UPDATE guesses SET guesses = guesses - 1 WHERE hash = $1 AND guesses > 0")
                        .bind(hash),
                )
                .await?;
        }
        Ok(())
    }

    pub(super) async fn count_guess(&self, hash: &str, limit: u64, window: TimeDelta) -> Result<()> {
        let now = self.store.clock.now().await?;
        // A window that ends further ahead than any can was begun by a clock that had jumped.
        let is_over = "guesses.ends_at NOT BETWEEN $2 AND $3 + 60000";
        let count = sql(format!(
            "INSERT INTO guesses (hash, guesses, ends_at) VALUES ($1, 1, $3)
             ON CONFLICT (hash) DO UPDATE SET guesses = CASE WHEN {is_over} THEN 1 ELSE guesses.guesses + 1 END,
                                              ends_at = CASE WHEN {is_over} THEN $3 ELSE guesses.ends_at END
             WHERE {is_over} OR guesses.guesses < $4"
        ));
        if self.db().execute(count.bind(hash).bind(now).bind(now + window).bind(limit)).await? > 0 {
            return Ok(());
        }
        let window =
            self.db().fetch_optional(sql("SELECT ends_at FROM guesses WHERE hash = $1").bind(hash)).await?;
        let ends_at = window.map(|row| row.time("ends_at")).transpose()?.unwrap_or(now);
        Err(Error::TooManyGuesses { wait: (ends_at - now).to_std().unwrap_or_default() })
    }
}

async fn take_slot(slots: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let slot = timeout(HASH_DEADLINE, slots.clone().acquire_owned()).await;
    slot.map_err(|_| Error::unavailable("too many passwords are being checked"))?.map_err(Error::unavailable)
}

/// Sets or removes a password. That ends every sign-in and every URL that only sets a password, and lifts the account's
/// limit on guesses.
pub(super) async fn replace(change: &mut Change, person: &Person, hash: Option<&PasswordHash>) -> Result<()> {
    let update = sql("UPDATE people SET password_hash = $2 WHERE id = $1").bind(person.id.as_str());
    change.run(update.bind(hash.map(PasswordHash::to_stored))).await?;
    change.run(sql("DELETE FROM guesses WHERE hash = $1").bind(secret::hash(person.name()))).await?;
    let resets = sql("DELETE FROM invitations WHERE invitee = $1 AND role IS NULL AND admin = 0");
    change.run(resets.bind(person.id.as_str())).await?;
    change.end_sign_ins(&person.id).await?;
    change.record(if hash.is_some() { "password_set" } else { "password_removed" }, &person.id, "").await
}

/// The thread holds the slot, since it goes on when the request is dropped.
async fn on_own_thread<T: Send + 'static>(
    slot: OwnedSemaphorePermit,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let thread = tokio::task::spawn_blocking(move || {
        let _slot = slot;
        work()
    });
    thread.await.map_err(Error::unavailable)
}
