//! The servers that a connection URL names, and which of them will do.
//!
//! The URL is libpq's: `postgres://user@one:5432,two:5432/name?target_session_attrs=read-write`.

use std::{io, ops::Range, time::Duration};

use futures_util::future::join_all;
use sqlx::{Connection, Executor, PgConnection, Row};
use tokio::time::timeout;
use url::Url;

use super::route::{self, Route};
use crate::{Error, Result};

const MAX_HOSTS: usize = 16;

pub(crate) struct Servers {
    /// The ways to reach each server, in the order in which they are tried.
    pub routes: Vec<Route>,
    servers: Vec<Server>,
    pub target: SessionAttrs,
    pub behind_pooler: bool,
}

struct Server {
    /// The host and the port, for errors.
    name: String,
    routes: Range<usize>,
}

/// libpq's `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SessionAttrs {
    Any,
    Primary,
    ReadWrite,
    Standby,
    ReadOnly,
    PreferStandby,
}

/// What a server says of itself.
#[derive(Clone, Copy)]
pub(crate) struct ServerState {
    is_standby: bool,
    is_read_only: bool,
}

impl Servers {
    pub fn parse(text: &str, needs_primary: bool) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| Error::Url(cause.to_string());
        let Some(("postgres" | "postgresql", rest)) = text.split_once("://") else {
            return Err(invalid(&"it must start with postgres://"));
        };
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        if hosts.split(',').count() > MAX_HOSTS {
            return Err(invalid(&format_args!("it names more than {MAX_HOSTS} hosts")));
        }
        let mut servers =
            Self { routes: Vec::new(), servers: Vec::new(), target: SessionAttrs::Any, behind_pooler: false };
        for host in hosts.split(',') {
            let url =
                Url::parse(&format!("postgres://{user}{host}{tail}")).map_err(|cause| invalid(&cause))?;
            servers.add(url)?;
        }
        servers.target = match (needs_primary, servers.target) {
            (true, SessionAttrs::Any) => SessionAttrs::Primary,
            (true, SessionAttrs::Standby | SessionAttrs::ReadOnly | SessionAttrs::PreferStandby) => {
                return Err(invalid(&"it must lead to the primary, so use target_session_attrs=read-write"));
            }
            (_, target) => target,
        };
        Ok(servers)
    }

    /// Takes out the parameters that the driver does not know.
    fn add(&mut self, mut url: Url) -> Result<()> {
        let mut passed_on = Vec::new();
        for (name, value) in url.query_pairs().into_owned() {
            match name.as_str() {
                "pgbouncer" => self.behind_pooler = value == "true",
                "target_session_attrs" => self.target = SessionAttrs::parse(&value)?,
                _ => passed_on.push((name, value)),
            }
        }
        url.query_pairs_mut().clear().extend_pairs(passed_on);
        let routes = Route::all_to(&url)?;
        // A pool may use the first route without anyone having chosen it.
        routes[0].open()?;
        let name = format!("{}:{}", routes[0].options.get_host(), routes[0].options.get_port());
        let first = self.routes.len();
        self.routes.extend(routes);
        self.servers.push(Server { name, routes: first..self.routes.len() });
        Ok(())
    }

    pub fn has_several(&self) -> bool {
        self.servers.len() > 1
    }

    /// Asks all servers at once, and returns the index of the route to the first that will do.
    pub async fn choose(&self, patience: Duration) -> Result<usize> {
        let asking = self.servers.iter().map(|server| timeout(patience, self.ask(server)));
        let answers = join_all(asking).await.into_iter();
        let mut roles: Vec<_> = answers.map(|role| role.unwrap_or(Err(Error::TimedOut(patience)))).collect();
        let usable = || roles.iter().flatten();
        let preferred =
            usable().find(|(_, role)| self.target != SessionAttrs::PreferStandby || role.is_standby);
        if let Some((route, _)) = preferred.or_else(|| usable().next()) {
            return Ok(*route);
        }
        if roles.len() == 1 {
            return roles.remove(0).map(|_| 0);
        }
        // While one server is away, the others may rightly be standbys. A wrong password is wrong at any time.
        let errors = || roles.iter().filter_map(|role| role.as_ref().err());
        let is_refusal =
            |error: &Error| matches!(error, Error::Driver(sqlx::Error::Database(_))) && !error.is_outage();
        let is_outage = errors().any(Error::is_outage) && !errors().any(is_refusal);
        let causes =
            self.servers.iter().zip(errors()).map(|(server, error)| format!("{}: {error}", server.name));
        let causes = causes.collect::<Vec<_>>().join("; ");
        Err(Error::Driver(if is_outage {
            io::Error::other(causes).into()
        } else {
            sqlx::Error::Configuration(causes.into())
        }))
    }

    /// Tries a server's routes in turn. If none leads in, the first one's error says why.
    async fn ask(&self, server: &Server) -> Result<(usize, ServerState)> {
        let mut first_error = None;
        for index in server.routes.clone() {
            match self.routes[index].connect().await {
                Ok(mut connection) => {
                    let role = ServerState::of(&mut connection).await?;
                    connection.close().await?;
                    return self.target.check(role).map(|()| (index, role));
                }
                Err(error) if route::may_another_do(&error) => first_error = first_error.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        Err(first_error.unwrap_or(Error::Unreachable))
    }
}

impl SessionAttrs {
    fn parse(text: &str) -> Result<Self> {
        Ok(match text {
            "any" => Self::Any,
            "primary" => Self::Primary,
            "read-write" => Self::ReadWrite,
            "standby" => Self::Standby,
            "read-only" => Self::ReadOnly,
            "prefer-standby" => Self::PreferStandby,
            _ => {
                let choices = "any, primary, read-write, standby, read-only or prefer-standby";
                return Err(Error::Url(format!("target_session_attrs must be {choices}")));
            }
        })
    }

    pub fn needs_primary(self) -> bool {
        matches!(self, Self::Primary | Self::ReadWrite)
    }

    pub fn check(self, role: ServerState) -> Result<()> {
        let complaint = match self {
            Self::Primary | Self::ReadWrite if role.is_standby => {
                "it is a standby, which may lack a disable; name the primary, and give a standby as --replica-url"
            }
            Self::ReadWrite if role.is_read_only => "it is read-only",
            Self::Standby if !role.is_standby => "it is not a standby",
            Self::ReadOnly if !role.is_read_only => "it is not read-only",
            _ => return Ok(()),
        };
        Err(Error::Driver(sqlx::Error::Configuration(complaint.into())))
    }
}

impl ServerState {
    pub async fn of(connection: &mut PgConnection) -> Result<Self> {
        let select = "SELECT pg_is_in_recovery() AS standby, current_setting('transaction_read_only') = 'on' AS read_only";
        let row = connection.fetch_one(select).await?;
        Ok(Self { is_standby: row.try_get("standby")?, is_read_only: row.try_get("read_only")? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_host_gets_the_rest_of_the_url() {
        let url =
            "postgresql://ada:p,w@one:1,[::1]:2,three/shop?target_session_attrs=read-write&pgbouncer=true";
        let servers = Servers::parse(url, true).unwrap();
        let seen: Vec<_> = servers
            .servers
            .iter()
            .map(|it| &servers.routes[it.routes.start].options)
            .map(|it| (it.get_port(), it.get_username(), it.get_database()))
            .collect();
        assert_eq!(seen, [1, 2, 5432].map(|port| (port, "ada", Some("shop"))));
        assert_eq!((servers.target, servers.behind_pooler), (SessionAttrs::ReadWrite, true));
    }

    #[test]
    fn a_url_that_cannot_be_safe_is_refused() {
        for (parameters, cause) in [
            ("target_session_attrs=standby", "primary"),
            ("target_session_attrs=leader", "must be any"),
            ("sslrootcert=system&sslmode=require", "verify-full"),
            ("sslmode=verify-ca&sslrootcert=", "sslrootcert"),
            ("sslmode=require&sslrootcert=/no/such/file", "/no/such/file"),
        ] {
            let refusal = Servers::parse(&format!("postgres://host/db?{parameters}"), true).err().unwrap();
            assert!(refusal.to_string().contains(cause), "{refusal}");
        }
    }
}
