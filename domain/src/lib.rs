//! The rules of Linkstone as plain data and pure functions: no I/O, no async, no clock.
//!
//! A [`Link`] is the fold of its [`Event`]s by [`evolve`]. [`decide`] turns a [`Command`] into new events or a
//! [`Refusal`]. Values that come from outside are checked once, by the constructor of their type.

mod alias;
pub mod click;
mod command;
mod destination;
mod domains;
mod event;
mod host;
mod labels;
mod link;
mod policy;

pub use alias::{Alias, AliasCase, InvalidAlias, is_reserved};
pub use command::{Change, Command, Refusal, decide};
pub use destination::{Destination, InvalidDestination};
pub use domains::{DomainAdded, Domains, HostConflict};
pub use event::{Actor, Created, Event, Imported, RedirectStatus};
pub use host::{Host, InvalidHost, LinkKey};
pub use labels::{InvalidText, Reason, Tags, Title};
pub use link::{DisabledBy, Link, OutOfOrder, Redirect, State, evolve};
pub use policy::{DestinationPolicy, PolicyViolation};

/// A moment in UTC. Stored times have millisecond precision.
pub type Time = chrono::DateTime<chrono::Utc>;
