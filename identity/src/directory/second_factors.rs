//! A code from an app, asked for after the password. Only its person, an admin or an operator can remove it.

use chrono::TimeDelta;
use linkstone_domain::Actor;
use linkstone_sql::sql;

use super::{Device, Directory, NewSignIn, Person, change::Change, passwords::Guesser, sign_ins};
use crate::{Action, Error, Principal, Result, TotpSecret, secret, sign_in_rules::allow, totp, way::Way};

const RECOVERY_CODES: usize = 10;
/// How many wrong codes a person may give in how long. Only someone who has the password gets to guess, and so has a chance
/// of about one in a hundred in a year.
const GUESSES: [(u64, TimeDelta); 2] = [(5, TimeDelta::minutes(15)), (10, TimeDelta::days(1))];
const NO_CHALLENGE: Error =
    Error::NotFound("this sign-in has ended, or took too long; give your password again");

/// A new second factor. Its recovery codes are not stored, and so are shown only once.
pub struct Enrolment {
    pub recovery_codes: Vec<String>,
    /// It replaces all of the person's sign-ins.
    pub sign_in: NewSignIn,
}

impl Directory {
    /// Who has given their password, by the secret of a [`NewSignIn`] that awaits a code.
    pub async fn challenged(&self, challenge: &str) -> Result<Person> {
        allow(self.rules.password, "a password")?;
        let select = sql("SELECT person_id FROM challenges WHERE hash = $1 AND expires_at > $2");
        let select = select.bind(secret::hash(challenge)).bind(self.store.clock.now().await?);
        let found = self.db().fetch_optional(select).await?.ok_or(NO_CHALLENGE)?;
        self.find_person("p.id = $1", found.get("person_id")?).await?.ok_or(NO_CHALLENGE)
    }

    /// Finishes a sign-in with the app's code, or a recovery code.
    pub async fn sign_in_with_code(&self, challenge: &str, code: &str, device: &Device) -> Result<NewSignIn> {
        let person = self.challenged(challenge).await?;
        self.count_code(&person).await?;
        let mut change = self.begin_challenged(challenge, &person).await?;
        use_code(&mut change, &person, code).await?;
        let sign_in = sign_ins::start(&mut change, &person.id, device, Way::SecondFactor).await?;
        change.commit().await.map(|()| sign_in)
    }

    /// Finishes the sign-in of someone who must add a second factor first.
    pub async fn enrol_at_sign_in(
        &self,
        challenge: &str,
        totp: &TotpSecret,
        code: &str,
        device: &Device,
    ) -> Result<Enrolment> {
        let person = self.challenged(challenge).await?;
        enrol(self.begin_challenged(challenge, &person).await?, &person, totp, code, device).await
    }

    /// It takes the password too. Otherwise whoever found an open browser could lock its person out.
    pub async fn enrol(
        &self,
        caller: &Principal,
        password: &str,
        totp: &TotpSecret,
        code: &str,
        device: &Device,
    ) -> Result<Enrolment> {
        allow(self.rules.password, "a password")?;
        let person = self.person(caller, caller.id()).await?;
        let guesser = Guesser::Known(caller.sign_in_id().unwrap_or_default());
        self.check_password(person.name(), Some(&person), password, guesser).await?;
        enrol(self.begin_for(caller).await?, &person, totp, code, device).await
    }

    pub async fn remove_own_second_factor(&self, caller: &Principal, code: &str) -> Result<()> {
        let person = self.person(caller, caller.id()).await?;
        self.count_code(&person).await?;
        let mut change = self.begin_for(caller).await?;
        use_code(&mut change, &person, code).await?;
        remove(&mut change, &person).await?;
        change.commit().await
    }

    /// For someone who has lost both their app and their recovery codes. It ends their sign-ins.
    pub async fn remove_second_factor(&self, caller: &Principal, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        let person = change.person(id).await?;
        if person.recovery_codes_left.is_some() {
            remove(&mut change, &person).await?;
            change.end_sign_ins(id).await?;
        }
        change.commit().await
    }

    /// A guess is counted before it is checked, so that simultaneous ones cannot pass the limit together.
    async fn count_code(&self, person: &Person) -> Result<()> {
        for (name, (limit, window)) in allowances_of(person).iter().zip(GUESSES) {
            match self.count_guess(name, limit, window).await {
                Err(Error::TooManyGuesses { wait }) => return Err(Error::TooManyCodes { wait }),
                counted => counted?,
            }
        }
        Ok(())
    }

    /// The change uses the challenge up. A new password or a disable has deleted it, under the same lock.
    async fn begin_challenged(&self, challenge: &str, person: &Person) -> Result<Change> {
        let mut change =
            self.begin(Actor { token_id: Some(person.id.clone()), ..Actor::system("sign-in") }).await?;
        if !change.run(sql("DELETE FROM challenges WHERE hash = $1").bind(secret::hash(challenge))).await? {
            return Err(NO_CHALLENGE);
        }
        Ok(change)
    }
}

async fn enrol(
    mut change: Change,
    person: &Person,
    totp: &TotpSecret,
    code: &str,
    device: &Device,
) -> Result<Enrolment> {
    let step = totp.step_of(code, change.now).ok_or(Error::WrongCode)?;
    let recovery_codes = Vec::from_iter((0..RECOVERY_CODES).map(|_| totp::new_recovery_code()));
    let hashes = Vec::from_iter(recovery_codes.iter().map(|code| secret::hash(&totp::normalise(code))));
    let insert = sql("INSERT INTO second_factors (person_id, secret, used_step, recovery_codes, created_at)
                      VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING");
    let insert = insert.bind(person.id.as_str()).bind(totp.to_base32()).bind(step).bind(hashes.join(" "));
    if !change.run(insert.bind(change.now)).await? {
        return Err(Error::Conflict("you have a second factor already; remove that one first".into()));
    }
    change.record("second_factor_added", &person.id, "").await?;
    change.end_sign_ins(&person.id).await?;
    let sign_in = sign_ins::start(&mut change, &person.id, device, Way::SecondFactor).await?;
    change.commit().await?;
    Ok(Enrolment { recovery_codes, sign_in })
}

async fn use_code(change: &mut Change, person: &Person, code: &str) -> Result<()> {
    let id = person.id.as_str();
    let select = sql("SELECT secret, used_step, recovery_codes FROM second_factors WHERE person_id = $1");
    let factor = change.tx.fetch_optional(select.bind(id)).await?.ok_or(Error::WrongCode)?;
    let totp: TotpSecret = factor.get::<&str>("secret")?.parse()?;
    let used_step = factor.count("used_step")?;
    let mut hashes = Vec::from_iter(factor.get::<&str>("recovery_codes")?.split_whitespace());
    let given = secret::hash(&totp::normalise(code));

    if let Some(step) = totp.step_of(code, change.now).filter(|step| *step > used_step) {
        change
            .run(sql("UPDATE second_factors SET used_step = $2 WHERE person_id = $1").bind(id).bind(step))
            .await?;
    } else if let Some(index) = hashes.iter().position(|hash| *hash == given) {
        hashes.remove(index);
        let update = sql("UPDATE second_factors SET recovery_codes = $2 WHERE person_id = $1");
        change.run(update.bind(id).bind(hashes.join(" "))).await?;
        change.record("recovery_code_used", id, &format!("{} left", hashes.len())).await?;
    } else {
        return Err(Error::WrongCode);
    }
    let give_back = sql("UPDATE guesses SET guesses = guesses - 1 WHERE hash IN ($1) AND guesses > 0");
    change.run(give_back.bind_list(allowances_of(person))).await?;
    Ok(())
}

pub(super) async fn remove(change: &mut Change, person: &Person) -> Result<()> {
    change.run(sql("DELETE FROM second_factors WHERE person_id = $1").bind(person.id.as_str())).await?;
    change.run(sql("DELETE FROM guesses WHERE hash IN ($1)").bind_list(allowances_of(person))).await?;
    change.record("second_factor_removed", &person.id, "").await
}

/// A new password does not lift these limits, since a manager can cause one.
fn allowances_of(person: &Person) -> [String; 2] {
    GUESSES.map(|(limit, _)| secret::hash(&format!("{limit} codes of {}", person.id)))
}
