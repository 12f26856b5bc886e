//! The rules of Linkstone as plain data and pure functions: no I/O, no async, no clock.
//!
//! A [`Link`] is the fold of its [`Event`]s by [`evolve`]. [`decide`] turns a [`Command`] into new events or a
//! [`Refusal`]. A [`Redirect`] is what a visitor gets, and [`Target::resolve`] answers one visit with it.
//! Values that come from outside are checked once, by the constructor of their type.

mod abuse;
mod address;
mod alias;
mod brand;
pub mod cache_tag;
pub mod click;
mod color;
mod command;
mod destination;
mod domains;
mod event;
mod health;
mod host;
mod labels;
mod link;
mod password;
mod path;
mod policy;
mod properties;
mod readable;
mod redirect;
mod reuse;
mod rules;
mod schemes;
pub mod search;
pub mod split;
mod status;
mod utm;

pub use abuse::Offender;
pub use address::subscriber_network;
pub use alias::{Alias, AliasCase, InvalidAlias, is_reserved};
pub use brand::{Brand, FileRef, InvalidWellKnown, WellKnown, check_well_known, well_known_type};
pub use color::{Color, InvalidColor};
pub use command::{Command, Edit, Refusal, check_room_for, decide};
pub use destination::{Destination, InvalidDestination};
pub use domains::{Also, Base, DomainAdded, DomainEvent, DomainUrls, Domains, HostConflict, Move};
pub use event::{Actor, Created, Event, Imported};
pub use health::{Health, HealthState, Verdict};
pub use host::{Host, InvalidHost, LinkKey};
pub use labels::{ExternalId, InvalidText, Reason, Tags, Title};
pub use link::{DisabledBy, Link, OutOfOrder, State, evolve};
pub use password::{InvalidPassword, PasswordHash};
pub use path::{Candidate, MAX_CANDIDATES, Purpose, candidates, wanted_alias};
pub use policy::{DestinationPolicy, PolicyViolation, is_private_address};
pub use properties::{Contradiction, Properties};
pub use readable::readable;
pub use redirect::{Redirect, Resolution, Target, UnreadableRedirect, Visit};
pub use reuse::PlainLink;
pub use rules::{
    Conditions, ConditionsSpec, InvalidRule, InvalidRules, Profile, Rule, RuleSpec, Rules, preferred_language,
};
pub use rules::{InvalidLanguage, choose_language, language_tag};
pub use schemes::{InvalidScheme, Scheme};
pub use status::RedirectStatus;
pub use utm::Utm;

/// A moment in UTC. Stored times have millisecond precision.
pub type Time = chrono::DateTime<chrono::Utc>;
