//! The redirect read model in Redis.
//!
//! A value says "at this position, the link was so", which stays true for ever. So Redis may be flushed, evicted or
//! rolled back at any time, a write may be lost, and a missing key proves nothing. Readers judge by the position
//! whether a value is recent enough.

use linkstone_domain::{LinkKey, Redirect};
use linkstone_event_store::{Epoch, EventStore, Mark, Position};
use redis::Cmd;

use super::scan::Scan;
use crate::{Redis, Result};

/// Lets the keys of past epochs go. A link that is still visited is written again by the node that misses it.
const KEY_LIFETIME_SECONDS: u64 = 30 * 24 * 3600;
const WRITES_PER_CALL: usize = 1000;

/// Sets a key unless its value is newer. Values start with 30 digits: version, then position.
const SET_UNLESS_NEWER: &str = "local old = redis.pcall('GETRANGE', KEYS[1], 0, 29)
if type(old) ~= 'string' or old <= string.sub(ARGV[1], 1, 30) then redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2]) end";

#[derive(Clone)]
pub struct RedisModel {
    redis: Redis,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RedisEntry {
    Absent,
    Damaged,
    Found { redirect: Redirect, as_of: Position },
}

/// A walk over the links that Redis has a value for.
pub struct RedisKeys<'a> {
    redis: &'a Redis,
    scan: Scan,
    prefix: String,
}

impl RedisModel {
    pub fn new(redis: Redis) -> Self {
        Self { redis }
    }

    /// An entry for each key, in order.
    pub async fn get(&self, epoch: Epoch, keys: &[LinkKey]) -> Result<Vec<RedisEntry>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let mut command = redis::cmd("MGET");
        keys.iter().for_each(|key| _ = command.arg(link_key(epoch, key)));
        let values: Vec<Option<Vec<u8>>> = self.redis.call(&command).await?;
        let entry = |value: Option<Vec<u8>>| {
            value.map_or(RedisEntry::Absent, |value| decode(&value).unwrap_or(RedisEntry::Damaged))
        };
        Ok(values.into_iter().map(entry).collect())
    }

    /// Stores redirects as they were at a mark, except where Redis has a newer value.
    pub async fn put(&self, epoch: Epoch, as_of: Mark, redirects: &[(LinkKey, Redirect)]) -> Result<()> {
        self.write(epoch, as_of, redirects, set_unless_newer).await
    }

    /// Like [`RedisModel::put`], but over whatever is there, since a damaged value may look newer.
    pub(crate) async fn overwrite(
        &self,
        epoch: Epoch,
        as_of: Mark,
        redirects: &[(LinkKey, Redirect)],
    ) -> Result<()> {
        self.write(epoch, as_of, redirects, |key, value| Cmd::set_ex(key, value, KEY_LIFETIME_SECONDS)).await
    }

    pub async fn keys(&self, epoch: Epoch) -> Result<RedisKeys<'_>> {
        let prefix = link_key(epoch, &LinkKey::from_stored(""));
        Ok(RedisKeys {
            redis: &self.redis,
            scan: Scan::start(&self.redis, format!("{prefix}*")).await?,
            prefix,
        })
    }

    pub(crate) async fn forget(&self, epoch: Epoch, keys: &[LinkKey]) -> Result<()> {
        self.redis.call_all(keys.iter().map(|key| Cmd::del(link_key(epoch, key))).collect()).await
    }

    /// Checks that Redis holds nothing from a history that the log has lost. If it does, ends the epoch and fails.
    /// Call it before the first use of an epoch's keys.
    pub async fn check_not_rewound(&self, store: &EventStore, epoch: Epoch) -> Result<()> {
        let value: Option<Vec<u8>> = self.redis.call(&Cmd::get(witness_key(epoch))).await?;
        let Some(witness) = value.as_deref().and_then(decode_witness) else { return Ok(()) };
        if !store.log.holds(&[witness]).await? {
            store.settings.end_epoch(epoch).await?;
            return Err(linkstone_event_store::Error::Rewound(witness.position).into());
        }
        Ok(())
    }

    async fn write(
        &self,
        epoch: Epoch,
        as_of: Mark,
        redirects: &[(LinkKey, Redirect)],
        set: fn(String, String) -> Cmd,
    ) -> Result<()> {
        for some in redirects.chunks(WRITES_PER_CALL) {
            // The witness goes first: it is the newest event that any value may reflect, and what `check_not_rewound` looks for.
            self.redis
                .call::<()>(&set_unless_newer(
                    witness_key(epoch),
                    format!("{:030} {}", as_of.position, as_of.event_id),
                ))
                .await?;
            let writes = some
                .iter()
                .map(|(key, redirect)| set(link_key(epoch, key), encode(redirect, as_of.position)));
            self.redis.call_all(writes.collect()).await?;
        }
        Ok(())
    }
}

impl RedisKeys<'_> {
    /// Some more keys, perhaps none, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<LinkKey>>> {
        let key =
            |name: &Vec<u8>| str::from_utf8(name).ok()?.strip_prefix(&self.prefix).map(LinkKey::from_stored);
        Ok(self.scan.next(self.redis).await?.map(|names| names.iter().filter_map(key).collect()))
    }
}

fn set_unless_newer(key: String, value: String) -> Cmd {
    let mut command = redis::cmd("EVAL");
    command.arg(SET_UNLESS_NEWER).arg(1).arg(key).arg(value).arg(KEY_LIFETIME_SECONDS);
    command
}

fn link_key(epoch: Epoch, key: &LinkKey) -> String {
    format!("linkstone:{epoch}:link:{key}")
}

fn witness_key(epoch: Epoch) -> String {
    format!("linkstone:{epoch}:witness")
}

fn decode_witness(value: &[u8]) -> Option<Mark> {
    let (position, event_id) = str::from_utf8(value).ok()?.split_once(' ')?;
    Some(Mark { position: position.parse().ok()?, event_id: event_id.parse().ok()? })
}

/// 30 digits that order the values of a link, and then the redirect in its own encoding.
fn encode(redirect: &Redirect, as_of: Position) -> String {
    format!("{:010}{as_of:020} {}", redirect.version, redirect.encode())
}

pub fn decode(value: &[u8]) -> Option<RedisEntry> {
    let (order, redirect) = str::from_utf8(value).ok()?.split_once(' ')?;
    let (version, as_of) = order.split_at_checked(10)?;
    let redirect = Redirect::decode(redirect, version.parse().ok()?).ok()?;
    Some(RedisEntry::Found { redirect, as_of: as_of.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use linkstone_domain::{Destination, RedirectStatus, Time};

    use super::*;

    #[test]
    fn a_value_reads_back_and_a_cut_one_does_not() {
        let redirect = Redirect {
            properties: Default::default(),
            id: uuid::Uuid::from_u128(7),
            destination: Destination::parse("https://example.com/a%20b").unwrap(),
            status: RedirectStatus::Permanent,
            forward_query: true,
            expires_at: Time::from_timestamp_millis(1_900_000_000_001),
            stopped: false,
            version: 3,
        };
        let value = encode(&redirect, 42);
        assert_eq!(
            value,
            "000000000300000000000000000042 00000000000000000000000000000007 301 1 0 1900000000001 https://example.com/a%20b"
        );
        assert_eq!(decode(value.as_bytes()), Some(RedisEntry::Found { redirect, as_of: 42 }));
        assert!((0..value.find("http").unwrap()).all(|cut| decode(&value.as_bytes()[..cut]).is_none()));
    }
}
