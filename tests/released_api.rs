//! Every item that the first release (commit db191ae) exported, used as a program written against it would use it.
//!
//! This file only has to compile. It was generated from that release's rustdoc output, one item a line, and is never
//! edited: if it stops compiling, restore the item, with a `#[deprecated]` alias if it was renamed.

#![allow(dead_code, deprecated, unused_imports, clippy::all)]

use std::{
    error::Error,
    fmt::{Debug, Display},
    hash::Hash,
    str::FromStr,
};

use linkstone_analytics_projector as analytics_projector;
use linkstone_command_service as command_service;
use linkstone_dashboard as dashboard;
use linkstone_domain as domain;
use linkstone_event_store as event_store;
use linkstone_migrations as migrations;
use linkstone_operations as operations;
use linkstone_projector as projector;
use linkstone_query_redirect as query_redirect;
use linkstone_sql as sql;
use linkstone_transfer as transfer;
use serde::{Serialize, de::DeserializeOwned};

fn any<T>() -> T {
    unreachable!("nothing here is called")
}

macro_rules! implements {
    ($type:ty: $($bound:ident),+) => {
        const _: fn() = || {
            fn check<T: $($bound +)+>() {}
            check::<$type>();
        };
    };
}

#[rustfmt::skip]
mod analytics_projector_items {
    use super::*;

    fn bound_variants() -> Vec<analytics_projector::Bound> { vec![analytics_projector::Bound::Time(any::<domain::Time>()), analytics_projector::Bound::Date(any::<chrono::NaiveDate>())] }
    implements!(analytics_projector::Bound: Clone, Copy, Debug, Eq, FromStr, PartialEq, Send, Sync);
    fn bucket_variants() -> Vec<analytics_projector::Bucket> { vec![analytics_projector::Bucket::Hour, analytics_projector::Bucket::Day, analytics_projector::Bucket::Month] }
    implements!(analytics_projector::Bucket: Clone, Copy, Debug, Default, Eq, FromStr, PartialEq, Send, Sync);
    fn invalid_range_variants() -> Vec<analytics_projector::InvalidRange> { vec![analytics_projector::InvalidRange::Bound, analytics_projector::InvalidRange::Bucket, analytics_projector::InvalidRange::Year, analytics_projector::InvalidRange::Empty, analytics_projector::InvalidRange::TooManyBuckets] }
    implements!(analytics_projector::InvalidRange: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn range_literal() -> analytics_projector::Range { analytics_projector::Range { from: any::<Option<analytics_projector::Bound>>(), to: any::<Option<analytics_projector::Bound>>() } }
    implements!(analytics_projector::Range: Clone, Copy, Debug, Default, Eq, PartialEq, Send, Sync);
    use analytics_projector::Tz as _;
    fn dead_letter_literal() -> analytics_projector::DeadLetter { analytics_projector::DeadLetter { position: any::<u64>(), set_aside_at: any::<domain::Time>(), clicks: any::<u64>(), attempts: any::<u64>(), error: any::<String>() } }
    implements!(analytics_projector::DeadLetter: Clone, Debug, Eq, PartialEq, Send, Serialize, Sync);
    fn projector_new(log: event_store::click_log::ClickLog, analytics: analytics_projector::Analytics, retention: analytics_projector::Retention) { let _: analytics_projector::Projector = analytics_projector::Projector::new(log, analytics, retention); }
    fn projector_stats(this: &analytics_projector::Projector) { let _: std::sync::Arc<analytics_projector::ProjectorStats> = analytics_projector::Projector::stats(this); }
    async fn projector_run(this: analytics_projector::Projector, shutdown: tokio_util::sync::CancellationToken) { let _: () = analytics_projector::Projector::run(this, shutdown).await; }
    implements!(analytics_projector::Projector: Send, Sync);
    fn projector_stats_literal() -> analytics_projector::ProjectorStats { analytics_projector::ProjectorStats { counted: any::<std::sync::atomic::AtomicU64>(), duplicates: any::<std::sync::atomic::AtomicU64>(), retries: any::<std::sync::atomic::AtomicU64>(), dead_letters: any::<std::sync::atomic::AtomicU64>(), fresh_as_of_ms: any::<std::sync::atomic::AtomicI64>() } }
    implements!(analytics_projector::ProjectorStats: Debug, Default, Send, Sync);
    fn rebuild_progress_literal() -> analytics_projector::RebuildProgress { analytics_projector::RebuildProgress { done: any::<u64>(), total: any::<u64>() } }
    implements!(analytics_projector::RebuildProgress: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn bucket_count_literal() -> analytics_projector::BucketCount { analytics_projector::BucketCount { start: any::<domain::Time>(), clicks: any::<u64>() } }
    implements!(analytics_projector::BucketCount: Clone, Copy, Debug, Eq, PartialEq, Send, Serialize, Sync);
    fn report_literal() -> analytics_projector::Report { analytics_projector::Report { total: any::<u64>(), bots: any::<u64>(), fresh_as_of: any::<Option<domain::Time>>(), buckets: any::<Vec<analytics_projector::BucketCount>>(), countries: any::<std::collections::BTreeMap<String, u64>>(), devices: any::<std::collections::BTreeMap<String, u64>>(), referrers: any::<std::collections::BTreeMap<String, u64>>() } }
    implements!(analytics_projector::Report: Clone, Debug, Default, Eq, PartialEq, Send, Serialize, Sync);
    fn retention_literal() -> analytics_projector::Retention { analytics_projector::Retention { raw: any::<std::time::Duration>(), hourly: any::<std::time::Duration>() } }
    implements!(analytics_projector::Retention: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn status_literal() -> analytics_projector::Status { analytics_projector::Status { position: any::<u64>(), lag_batches: any::<u64>(), lag_clicks: any::<u64>(), lag_seconds: any::<f64>(), generation: any::<u64>(), rebuilding: any::<bool>(), fresh_as_of: any::<Option<domain::Time>>(), horizon: any::<domain::Time>(), unsettled_flushes: any::<u64>(), dead_letters: any::<u64>(), dropped_clicks: any::<u64>(), last_error: any::<Option<String>>() } }
    implements!(analytics_projector::Status: Clone, Debug, PartialEq, Send, Serialize, Sync);
    fn miscount_variants() -> Vec<analytics_projector::Miscount> { vec![analytics_projector::Miscount::Hours { link: any::<uuid::Uuid>(), hours: any::<u64>(), first: any::<domain::Time>() }, analytics_projector::Miscount::Total { link: any::<uuid::Uuid>(), stored: any::<i64>(), sum: any::<i64>() }] }
    implements!(analytics_projector::Miscount: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    async fn analytics_dead_letters(this: &analytics_projector::Analytics, after: u64) { let _: Result<Vec<analytics_projector::DeadLetter>, analytics_projector::Error> = analytics_projector::Analytics::dead_letters(this, after).await; }
    async fn analytics_retry_dead_letter(this: &analytics_projector::Analytics, log: &event_store::click_log::ClickLog, position: u64) { let _: Result<u64, analytics_projector::Error> = analytics_projector::Analytics::retry_dead_letter(this, log, position).await; }
    async fn analytics_discard_dead_letter(this: &analytics_projector::Analytics, position: u64) { let _: Result<(), analytics_projector::Error> = analytics_projector::Analytics::discard_dead_letter(this, position).await; }
    async fn analytics_catch_up(this: &analytics_projector::Analytics, log: &event_store::click_log::ClickLog) { let _: Result<(), analytics_projector::Error> = analytics_projector::Analytics::catch_up(this, log).await; }
    async fn analytics_rebuild(this: &analytics_projector::Analytics, log: &event_store::click_log::ClickLog, report: impl FnMut(analytics_projector::RebuildProgress)) { let _: Result<u64, analytics_projector::Error> = analytics_projector::Analytics::rebuild(this, log, report).await; }
    async fn analytics_report(this: &analytics_projector::Analytics, link: uuid::Uuid, range: analytics_projector::Range, bucket: analytics_projector::Bucket, tz: chrono_tz::Tz) { let _: Result<analytics_projector::Report, analytics_projector::Error> = analytics_projector::Analytics::report(this, link, range, bucket, tz).await; }
    async fn analytics_totals(this: &analytics_projector::Analytics, links: &[uuid::Uuid]) { let _: Result<std::collections::HashMap<uuid::Uuid, u64>, analytics_projector::Error> = analytics_projector::Analytics::totals(this, links).await; }
    async fn analytics_status(this: &analytics_projector::Analytics, log: &event_store::click_log::ClickLog) { let _: Result<analytics_projector::Status, analytics_projector::Error> = analytics_projector::Analytics::status(this, log).await; }
    async fn analytics_verify(this: &analytics_projector::Analytics, log: &event_store::click_log::ClickLog, scratch: &sql::Db, progress: impl FnMut(analytics_projector::RebuildProgress), found: impl FnMut(analytics_projector::Miscount)) { let _: Result<u64, analytics_projector::Error> = analytics_projector::Analytics::verify(this, log, scratch, progress, found).await; }
    fn analytics_new(db: sql::Db) { let _: analytics_projector::Analytics = analytics_projector::Analytics::new(db); }
    async fn analytics_hold_still(this: &analytics_projector::Analytics) { let _: Result<sql::Tx, analytics_projector::Error> = analytics_projector::Analytics::hold_still(this).await; }
    implements!(analytics_projector::Analytics: Clone, Send, Sync);
    fn error_variants() -> Vec<analytics_projector::Error> { vec![analytics_projector::Error::Range(any::<analytics_projector::InvalidRange>()), analytics_projector::Error::Rebuilding, analytics_projector::Error::Deposed, analytics_projector::Error::NoDeadLetter(any::<u64>()), analytics_projector::Error::StillUnreadable { position: any::<u64>(), cause: any::<event_store::click_log::UnreadableBatch>() }, analytics_projector::Error::WouldLoseClicks { position: any::<u64>(), clicks: any::<u64>(), cause: any::<event_store::click_log::UnreadableBatch>() }, analytics_projector::Error::Sql(any::<sql::Error>())] }
    implements!(analytics_projector::Error: Debug, Display, Error, Send, Sync);
}

#[rustfmt::skip]
mod command_service_items {
    use super::*;

    fn http_client_address_literal() -> command_service::http::ClientAddress { command_service::http::ClientAddress(any::<std::net::IpAddr>()) }
    fn http_client_address_of(request: &axum::http::request::Parts) { let _: std::net::IpAddr = command_service::http::ClientAddress::of(request); }
    implements!(command_service::http::ClientAddress: Clone, Copy, Debug, Send, Sync);
    fn http_openapi(base_url: &url::Url) { let _: serde_json::Value = command_service::http::openapi(base_url); }
    fn http_router(service: std::sync::Arc<command_service::Service>) { let _: axum::Router = command_service::http::router(service); }
    use command_service::ClicksStatus as _;
    use command_service::DeadLetter as _;
    use command_service::LinksStatus as _;
    use command_service::Node as _;
    use command_service::Token as _;
    fn analytics_query_literal() -> command_service::AnalyticsQuery { command_service::AnalyticsQuery { from: any::<Option<String>>(), to: any::<Option<String>>(), bucket: any::<Option<String>>(), tz: any::<Option<String>>() } }
    implements!(command_service::AnalyticsQuery: Clone, Debug, Default, DeserializeOwned, Send, Sync);
    fn analytics_view_literal() -> command_service::AnalyticsView { command_service::AnalyticsView { total: any::<u64>(), bots: any::<u64>(), fresh_as_of: any::<Option<chrono::DateTime<chrono::Utc>>>(), buckets: any::<Vec<command_service::BucketView>>(), countries: any::<std::collections::BTreeMap<String, u64>>(), devices: any::<std::collections::BTreeMap<String, u64>>(), referrers: any::<std::collections::BTreeMap<String, u64>>() } }
    implements!(command_service::AnalyticsView: Clone, Debug, Send, Serialize, Sync);
    fn bucket_view_literal() -> command_service::BucketView { command_service::BucketView { start: any::<chrono::DateTime<chrono::Utc>>(), clicks: any::<u64>() } }
    implements!(command_service::BucketView: Clone, Debug, Send, Serialize, Sync);
    fn caller_owner(this: &command_service::Caller) { let _: &str = command_service::Caller::owner(this); }
    fn caller_token_id(this: &command_service::Caller) { let _: &str = command_service::Caller::token_id(this); }
    fn caller_may(this: &command_service::Caller, scope: event_store::Scope) { let _: bool = command_service::Caller::may(this, scope); }
    fn caller_require(this: &command_service::Caller, scope: event_store::Scope) { let _: command_service::Result<()> = command_service::Caller::require(this, scope); }
    implements!(command_service::Caller: Clone, Debug, Send, Sync);
    fn if_match_variants() -> Vec<command_service::IfMatch> { vec![command_service::IfMatch::Any, command_service::IfMatch::OneOf(any::<Vec<u64>>())] }
    implements!(command_service::IfMatch: Clone, Debug, Default, Eq, PartialEq, Send, Sync);
    fn link_change_literal() -> command_service::LinkChange { command_service::LinkChange { expires_at: any::<Option<Option<String>>>(), title: any::<Option<Option<String>>>(), tags: any::<Option<Option<Vec<String>>>>() } }
    implements!(command_service::LinkChange: Clone, Debug, Default, DeserializeOwned, Send, Sync);
    fn transition_variants() -> Vec<command_service::Transition> { vec![command_service::Transition::Disable, command_service::Transition::Enable, command_service::Transition::Expire] }
    implements!(command_service::Transition: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn creation_literal() -> command_service::Creation { command_service::Creation { link: any::<command_service::LinkView>(), replayed: any::<bool>() } }
    implements!(command_service::Creation: Clone, Debug, Send, Sync);
    fn new_link_literal() -> command_service::NewLink { command_service::NewLink { destination: any::<String>(), alias: any::<Option<String>>(), domain: any::<Option<String>>(), status_code: any::<Option<u16>>(), expires_at: any::<Option<String>>(), title: any::<Option<String>>(), tags: any::<Option<Vec<String>>>(), forward_query: any::<Option<bool>>() } }
    implements!(command_service::NewLink: Clone, Debug, Default, DeserializeOwned, Send, Sync);
    fn import_options_literal() -> command_service::ImportOptions { command_service::ImportOptions { dry_run: any::<bool>(), domain: any::<Option<String>>() } }
    implements!(command_service::ImportOptions: Clone, Debug, Default, Send, Sync);
    fn import_progress_literal() -> command_service::ImportProgress { command_service::ImportProgress { done: any::<u64>(), total: any::<Option<u64>>() } }
    implements!(command_service::ImportProgress: Clone, Copy, Debug, Default, Send, Serialize, Sync);
    fn import_report_literal() -> command_service::ImportReport { command_service::ImportReport { layout: any::<&'static str>(), created: any::<u64>(), unchanged: any::<u64>(), failed: any::<u64>(), problems: any::<Vec<command_service::RowProblem>>(), warned: any::<u64>(), warnings: any::<Vec<command_service::RowProblem>>(), notes: any::<Vec<String>>(), domains: any::<Vec<command_service::Placement>>(), preview: any::<Vec<command_service::PreviewedLink>>() } }
    implements!(command_service::ImportReport: Clone, Debug, Default, Send, Serialize, Sync);
    fn placement_literal() -> command_service::Placement { command_service::Placement { from: any::<Option<String>>(), to: any::<Option<String>>(), links: any::<u64>() } }
    implements!(command_service::Placement: Clone, Debug, Send, Serialize, Sync);
    fn previewed_link_literal() -> command_service::PreviewedLink { command_service::PreviewedLink { line: any::<u64>(), outcome: any::<&'static str>(), short_url: any::<String>(), destination: any::<String>(), title: any::<Option<String>>(), state: any::<&'static str>(), clicks: any::<u64>() } }
    implements!(command_service::PreviewedLink: Clone, Debug, Send, Serialize, Sync);
    fn row_problem_literal() -> command_service::RowProblem { command_service::RowProblem { line: any::<u64>(), code: any::<&'static str>(), detail: any::<String>() } }
    implements!(command_service::RowProblem: Clone, Debug, Send, Serialize, Sync);
    implements!(command_service::Upload: Clone, Send, Sync);
    use command_service::Scope as _;
    fn link_page_literal() -> command_service::LinkPage { command_service::LinkPage { links: any::<Vec<command_service::LinkView>>(), next_cursor: any::<Option<String>>() } }
    implements!(command_service::LinkPage: Clone, Debug, Default, Send, Serialize, Sync);
    fn list_query_literal() -> command_service::ListQuery { command_service::ListQuery { limit: any::<Option<String>>(), cursor: any::<Option<String>>(), state: any::<Option<String>>(), tag: any::<Option<String>>(), domain: any::<Option<String>>(), owner: any::<Option<String>>(), destination_host: any::<Option<String>>(), alias: any::<Option<String>>(), q: any::<Option<String>>() } }
    implements!(command_service::ListQuery: Clone, Debug, Default, DeserializeOwned, Send, Sync);
    fn problem_literal() -> command_service::Problem { command_service::Problem { status: any::<axum::http::StatusCode>(), code: any::<&'static str>(), detail: any::<String>(), field: any::<Option<&'static str>>(), retry_after: any::<Option<std::time::Duration>>() } }
    fn problem_new(status: axum::http::StatusCode, code: &'static str, detail: impl Into<String>) { let _: command_service::Problem = command_service::Problem::new(status, code, detail); }
    fn problem_invalid(name: &str, cause: impl std::fmt::Display) { let _: command_service::Problem = command_service::Problem::invalid(name, cause); }
    fn problem_no_such_link() { let _: command_service::Problem = command_service::Problem::no_such_link(); }
    fn problem_unavailable(cause: impl std::fmt::Display) { let _: command_service::Problem = command_service::Problem::unavailable(cause); }
    implements!(command_service::Problem: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn result_alias<T, E>(value: command_service::Result<T, E>) -> Result<T, E> { value }
    fn qr_format_variants() -> Vec<command_service::QrFormat> { vec![command_service::QrFormat::Svg, command_service::QrFormat::Png] }
    fn qr_format_content_type(this: command_service::QrFormat) { let _: &'static str = command_service::QrFormat::content_type(this); }
    implements!(command_service::QrFormat: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn actor_view_literal() -> command_service::ActorView { command_service::ActorView { owner: any::<String>(), token_id: any::<Option<String>>() } }
    implements!(command_service::ActorView: Clone, Debug, Send, Serialize, Sync);
    fn event_view_literal() -> command_service::EventView { command_service::EventView { version: any::<u64>(), kind: any::<String>(), at: any::<chrono::DateTime<chrono::Utc>>(), actor: any::<command_service::ActorView>(), data: any::<serde_json::Value>() } }
    implements!(command_service::EventView: Clone, Debug, Send, Serialize, Sync);
    fn history_view_literal() -> command_service::HistoryView { command_service::HistoryView { events: any::<Vec<command_service::EventView>>(), link: any::<Option<command_service::LinkView>>() } }
    implements!(command_service::HistoryView: Clone, Debug, Send, Serialize, Sync);
    fn in_force_literal() -> command_service::InForce { command_service::InForce { pending_until: any::<Option<domain::Time>>(), copies_last: any::<std::time::Duration>() } }
    implements!(command_service::InForce: Clone, Copy, Debug, Send, Sync);
    fn enforcement_view_literal() -> command_service::EnforcementView { command_service::EnforcementView { state: any::<&'static str>(), enforced_by: any::<Option<chrono::DateTime<chrono::Utc>>>(), cached_until: any::<Option<chrono::DateTime<chrono::Utc>>>() } }
    implements!(command_service::EnforcementView: Clone, Debug, Send, Serialize, Sync);
    fn link_view_literal() -> command_service::LinkView { command_service::LinkView { id: any::<uuid::Uuid>(), alias: any::<String>(), domain: any::<Option<String>>(), short_url: any::<String>(), destination: any::<String>(), status_code: any::<u16>(), state: any::<&'static str>(), created_at: any::<chrono::DateTime<chrono::Utc>>(), expires_at: any::<Option<chrono::DateTime<chrono::Utc>>>(), version: any::<u64>(), owner: any::<String>(), title: any::<Option<String>>(), tags: any::<Vec<String>>(), forward_query: any::<bool>(), clicks: any::<u64>(), enforcement: any::<Option<command_service::EnforcementView>>() } }
    implements!(command_service::LinkView: Clone, Debug, Send, Serialize, Sync);
    fn service_settings_literal() -> command_service::ServiceSettings { command_service::ServiceSettings { policy: any::<domain::DestinationPolicy>(), rate_limit: any::<u32>(), permanent_copies_last: any::<std::time::Duration>(), temporary_copies_last: any::<std::time::Duration>(), upload_dir: any::<std::path::PathBuf>() } }
    implements!(command_service::ServiceSettings: Clone, Debug, Send, Sync);
    fn stores_literal() -> command_service::Stores { command_service::Stores { store: any::<event_store::EventStore>(), links: any::<projector::Links>(), analytics: any::<analytics_projector::Analytics>(), click_log: any::<event_store::click_log::ClickLog>(), redis: any::<Option<projector::Redis>>() } }
    implements!(command_service::Stores: Clone, Send, Sync);
    fn service_fields(this: &command_service::Service) { let _: &command_service::Stats = &this.stats; }
    async fn service_links_status(this: &command_service::Service, caller: &command_service::Caller) { let _: command_service::Result<projector::Status> = command_service::Service::links_status(this, caller).await; }
    async fn service_clicks_status(this: &command_service::Service, caller: &command_service::Caller) { let _: command_service::Result<analytics_projector::Status> = command_service::Service::clicks_status(this, caller).await; }
    async fn service_nodes(this: &command_service::Service, caller: &command_service::Caller) { let _: command_service::Result<Vec<event_store::Lease>> = command_service::Service::nodes(this, caller).await; }
    async fn service_dead_letters(this: &command_service::Service, caller: &command_service::Caller) { let _: command_service::Result<Vec<analytics_projector::DeadLetter>> = command_service::Service::dead_letters(this, caller).await; }
    async fn service_retry_dead_letter(this: &command_service::Service, caller: &command_service::Caller, position: u64) { let _: command_service::Result<()> = command_service::Service::retry_dead_letter(this, caller, position).await; }
    async fn service_discard_dead_letter(this: &command_service::Service, caller: &command_service::Caller, position: u64) { let _: command_service::Result<()> = command_service::Service::discard_dead_letter(this, caller, position).await; }
    async fn service_tokens(this: &command_service::Service, caller: &command_service::Caller) { let _: command_service::Result<Vec<event_store::Token>> = command_service::Service::tokens(this, caller).await; }
    async fn service_create_token(this: &command_service::Service, caller: &command_service::Caller, owner: &str, scope: &str) { let _: command_service::Result<(event_store::Token, String)> = command_service::Service::create_token(this, caller, owner, scope).await; }
    async fn service_revoke_token(this: &command_service::Service, caller: &command_service::Caller, id: &str) { let _: command_service::Result<()> = command_service::Service::revoke_token(this, caller, id).await; }
    async fn service_analytics(this: &command_service::Service, caller: &command_service::Caller, id: uuid::Uuid, query: &command_service::AnalyticsQuery) { let _: command_service::Result<command_service::AnalyticsView> = command_service::Service::analytics(this, caller, id, query).await; }
    async fn service_authenticate(this: &command_service::Service, secret: Option<&str>, address: std::net::IpAddr) { let _: command_service::Result<command_service::Caller> = command_service::Service::authenticate(this, secret, address).await; }
    async fn service_transition(this: &command_service::Service, caller: &command_service::Caller, id: uuid::Uuid, transition: command_service::Transition, reason: Option<&str>, if_match: &command_service::IfMatch) { let _: command_service::Result<command_service::LinkView> = command_service::Service::transition(this, caller, id, transition, reason, if_match).await; }
    async fn service_change(this: &command_service::Service, caller: &command_service::Caller, id: uuid::Uuid, change: command_service::LinkChange, if_match: &command_service::IfMatch) { let _: command_service::Result<command_service::LinkView> = command_service::Service::change(this, caller, id, change, if_match).await; }
    async fn service_create(this: &command_service::Service, caller: &command_service::Caller, request: command_service::NewLink, key: Option<&str>) { let _: command_service::Result<command_service::Creation> = command_service::Service::create(this, caller, request, key).await; }
    async fn service_domains(this: &command_service::Service) { let _: command_service::Result<std::sync::Arc<domain::Domains>> = command_service::Service::domains(this).await; }
    async fn service_export(this: &std::sync::Arc<command_service::Service>, caller: &command_service::Caller, format: transfer::Format) { let _ = command_service::Service::export(this, caller, format).await; }
    async fn service_receive<E: std::fmt::Display>(this: &command_service::Service, caller: &command_service::Caller, body: impl futures_util::Stream<Item = command_service::Result<axum::body::Bytes, E>>) { let _: command_service::Result<command_service::Upload> = command_service::Service::receive(this, caller, body).await; }
    async fn service_import(this: &command_service::Service, caller: &command_service::Caller, upload: command_service::Upload, options: &command_service::ImportOptions, progress: Option<&tokio::sync::watch::Sender<command_service::ImportProgress>>) { let _: command_service::Result<command_service::ImportReport> = command_service::Service::import(this, caller, upload, options, progress).await; }
    async fn service_list(this: &command_service::Service, caller: &command_service::Caller, query: &command_service::ListQuery) { let _: command_service::Result<command_service::LinkPage> = command_service::Service::list(this, caller, query).await; }
    async fn service_qr(this: &command_service::Service, caller: &command_service::Caller, id: uuid::Uuid, format: command_service::QrFormat, size: Option<&str>) { let _: command_service::Result<Vec<u8>> = command_service::Service::qr(this, caller, id, format, size).await; }
    async fn service_link(this: &command_service::Service, caller: &command_service::Caller, id: uuid::Uuid) { let _: command_service::Result<command_service::LinkView> = command_service::Service::link(this, caller, id).await; }
    async fn service_history(this: &command_service::Service, caller: &command_service::Caller, id: uuid::Uuid, at: Option<&str>) { let _: command_service::Result<command_service::HistoryView> = command_service::Service::history(this, caller, id, at).await; }
    async fn service_in_force(this: &command_service::Service, caller: &command_service::Caller, id: uuid::Uuid) { let _: command_service::Result<command_service::InForce> = command_service::Service::in_force(this, caller, id).await; }
    async fn service_link_by_short_url(this: &command_service::Service, caller: &command_service::Caller, text: &str) { let _: command_service::Result<Option<command_service::LinkView>> = command_service::Service::link_by_short_url(this, caller, text).await; }
    async fn service_sweep(this: &command_service::Service, shutdown: tokio_util::sync::CancellationToken) { let _: () = command_service::Service::sweep(this, shutdown).await; }
    fn service_new(settings: command_service::ServiceSettings, stores: command_service::Stores) { let _: std::sync::Arc<command_service::Service> = command_service::Service::new(settings, stores); }
    fn service_base_url(this: &command_service::Service) { let _: &url::Url = command_service::Service::base_url(this); }
    implements!(command_service::Service: Send, Sync);
    fn stats_literal() -> command_service::Stats { command_service::Stats { pending_enforcements: any::<std::sync::atomic::AtomicU64>() } }
    implements!(command_service::Stats: Debug, Default, Send, Sync);
}

#[rustfmt::skip]
mod dashboard_items {
    use super::*;

    fn router(service: std::sync::Arc<command_service::Service>) { let _: axum::Router = dashboard::router(service); }
}

#[rustfmt::skip]
mod domain_items {
    use super::*;

    fn click_applied_claim(this: &mut domain::click::Applied, range: std::ops::Range<u64>) { let _: Vec<std::ops::Range<u64>> = domain::click::Applied::claim(this, range); }
    fn click_applied_ranges(this: &domain::click::Applied) { let _: &[std::ops::Range<u64>] = domain::click::Applied::ranges(this); }
    implements!(domain::click::Applied: Clone, Debug, Default, Eq, PartialEq, Send, Sync);
    const _: domain::click::Country = domain::click::Country::UNKNOWN;
    fn click_country_parse(code: &[u8]) { let _: domain::click::Country = domain::click::Country::parse(code); }
    fn click_country_code(this: domain::click::Country) { let _: [u8; 2] = domain::click::Country::code(this); }
    implements!(domain::click::Country: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    const _: &str = domain::click::Referrer::DIRECT;
    const _: &str = domain::click::Referrer::OTHER;
    fn click_referrer_origin(header: &[u8]) { let _: &[u8] = domain::click::Referrer::origin(header); }
    fn click_referrer_from_header(header: &[u8]) { let _: domain::click::Referrer = domain::click::Referrer::from_header(header); }
    fn click_referrer_from_name(name: &[u8]) { let _: Option<domain::click::Referrer> = domain::click::Referrer::from_name(name); }
    fn click_referrer_as_str(this: &domain::click::Referrer) { let _: &str = domain::click::Referrer::as_str(this); }
    implements!(domain::click::Referrer: Clone, Debug, Eq, Hash, PartialEq, Send, Sync);
    fn click_device_variants() -> Vec<domain::click::Device> { vec![domain::click::Device::Desktop, domain::click::Device::Mobile, domain::click::Device::Tablet, domain::click::Device::Other] }
    implements!(domain::click::Device: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn click_visitor_variants() -> Vec<domain::click::Visitor> { vec![domain::click::Visitor::Bot, domain::click::Visitor::Person(any::<domain::click::Device>())] }
    fn click_visitor_from_user_agent(user_agent: &[u8]) { let _: domain::click::Visitor = domain::click::Visitor::from_user_agent(user_agent); }
    implements!(domain::click::Visitor: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn click_click_literal() -> domain::click::Click { domain::click::Click { link: any::<uuid::Uuid>(), at_ms: any::<i64>(), visitor: any::<domain::click::Visitor>(), country: any::<domain::click::Country>(), referrer: any::<u16>() } }
    implements!(domain::click::Click: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn alias_parse(text: &str) { let _: Result<domain::Alias, domain::InvalidAlias> = domain::Alias::parse(text); }
    fn alias_parse_imported(text: &str) { let _: Result<domain::Alias, domain::InvalidAlias> = domain::Alias::parse_imported(text); }
    fn alias_from_path(path: &str) { let _: Option<domain::Alias> = domain::Alias::from_path(path); }
    fn alias_generate(rng: &mut impl rand::Rng) { let _: domain::Alias = domain::Alias::generate(rng); }
    fn alias_from_hash(hash: u128) { let _: domain::Alias = domain::Alias::from_hash(hash); }
    fn alias_from_stored(text: String) { let _: domain::Alias = domain::Alias::from_stored(text); }
    fn alias_as_str(this: &domain::Alias) { let _: &str = domain::Alias::as_str(this); }
    fn alias_to_path(this: &domain::Alias) { let _: std::borrow::Cow<'_, str> = domain::Alias::to_path(this); }
    implements!(domain::Alias: Clone, Debug, Display, Eq, Hash, PartialEq, Send, Sync);
    fn alias_case_variants() -> Vec<domain::AliasCase> { vec![domain::AliasCase::Insensitive, domain::AliasCase::Sensitive] }
    fn alias_case_as_str(this: domain::AliasCase) { let _: &'static str = domain::AliasCase::as_str(this); }
    implements!(domain::AliasCase: Clone, Copy, Debug, Default, Eq, FromStr, PartialEq, Send, Sync);
    fn invalid_alias_variants() -> Vec<domain::InvalidAlias> { vec![domain::InvalidAlias::Empty, domain::InvalidAlias::TooLong, domain::InvalidAlias::TooLongToImport, domain::InvalidAlias::Character(any::<char>()), domain::InvalidAlias::Segment, domain::InvalidAlias::Reserved(any::<String>())] }
    implements!(domain::InvalidAlias: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn is_reserved(first_segment: &str) { let _: bool = domain::is_reserved(first_segment); }
    fn change_literal() -> domain::Change { domain::Change { expires_at: any::<Option<Option<domain::Time>>>(), title: any::<Option<Option<domain::Title>>>(), tags: any::<Option<domain::Tags>>() } }
    implements!(domain::Change: Clone, Debug, Default, Eq, PartialEq, Send, Sync);
    fn command_variants() -> Vec<domain::Command> { vec![domain::Command::Create(any::<Box<domain::Created>>()), domain::Command::Disable { by_admin: any::<bool>(), reason: any::<Option<domain::Reason>>() }, domain::Command::Enable { by_admin: any::<bool>(), reason: any::<Option<domain::Reason>>() }, domain::Command::Expire { reason: any::<Option<domain::Reason>>() }, domain::Command::Change(any::<domain::Change>()), domain::Command::Sweep] }
    implements!(domain::Command: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn refusal_variants() -> Vec<domain::Refusal> { vec![domain::Refusal::AliasTaken, domain::Refusal::NoSuchLink, domain::Refusal::Expired, domain::Refusal::DisabledByAdmin, domain::Refusal::ExpiryInThePast, domain::Refusal::TooManyEvents] }
    implements!(domain::Refusal: Clone, Copy, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn decide(state: Option<&domain::Link>, command: domain::Command, now: domain::Time) { let _: Result<Vec<domain::Event>, domain::Refusal> = domain::decide(state, command, now); }
    fn destination_parse(text: &str) { let _: Result<domain::Destination, domain::InvalidDestination> = domain::Destination::parse(text); }
    fn destination_from_stored(text: String) { let _: domain::Destination = domain::Destination::from_stored(text); }
    fn destination_host(this: &domain::Destination) { let _: domain::Host = domain::Destination::host(this); }
    fn destination_forwarding(location: &str, visitor_query: &str) { let _: String = domain::Destination::forwarding(location, visitor_query); }
    fn destination_as_str(this: &domain::Destination) { let _: &str = domain::Destination::as_str(this); }
    implements!(domain::Destination: Clone, Debug, Display, Eq, Hash, PartialEq, Send, Sync);
    fn invalid_destination_variants() -> Vec<domain::InvalidDestination> { vec![domain::InvalidDestination::Empty, domain::InvalidDestination::TooLong, domain::InvalidDestination::ControlCharacter, domain::InvalidDestination::Scheme, domain::InvalidDestination::Credentials, domain::InvalidDestination::Malformed(any::<url::ParseError>())] }
    implements!(domain::InvalidDestination: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn domain_added_literal() -> domain::DomainAdded { domain::DomainAdded { host: any::<Option<domain::Host>>(), alias_case: any::<domain::AliasCase>() } }
    implements!(domain::DomainAdded: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn domains_evolve(this: &mut domain::Domains, event: domain::DomainAdded) { let _: () = domain::Domains::evolve(this, event); }
    fn domains_alias_case(this: &domain::Domains, domain: Option<&domain::Host>) { let _: Option<domain::AliasCase> = domain::Domains::alias_case(this, domain); }
    fn domains_key(this: &domain::Domains, domain: Option<&domain::Host>, alias: &domain::Alias) { let _: Option<domain::LinkKey> = domain::Domains::key(this, domain, alias); }
    fn domains_pick(this: &domain::Domains, authority: &str) { let _: Option<&domain::Host> = domain::Domains::pick(this, authority); }
    fn domains_added(this: &domain::Domains) { fn returns<'a>(_: impl Iterator<Item = (&'a domain::Host, domain::AliasCase)>) {} returns(domain::Domains::added(this)); }
    implements!(domain::Domains: Clone, Debug, Default, Eq, PartialEq, Send, Sync);
    fn host_of(url: &url::Url) { let _: Option<domain::Host> = domain::Host::of(url); }
    fn host_from_stored(text: String) { let _: domain::Host = domain::Host::from_stored(text); }
    fn host_covers(this: &domain::Host, other: &domain::Host) { let _: bool = domain::Host::covers(this, other); }
    fn host_as_str(this: &domain::Host) { let _: &str = domain::Host::as_str(this); }
    implements!(domain::Host: Clone, Debug, Display, Eq, FromStr, Hash, Ord, PartialEq, Send, Sync);
    implements!(domain::InvalidHost: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn link_key_new(domain: Option<&domain::Host>, alias: &domain::Alias, case: domain::AliasCase) { let _: domain::LinkKey = domain::LinkKey::new(domain, alias, case); }
    fn link_key_from_stored(text: impl AsRef<str>) { let _: domain::LinkKey = domain::LinkKey::from_stored(text); }
    fn link_key_as_str(this: &domain::LinkKey) { let _: &str = domain::LinkKey::as_str(this); }
    implements!(domain::LinkKey: Clone, Debug, Display, Eq, Hash, Ord, PartialEq, Send, Sync);
    fn actor_literal() -> domain::Actor { domain::Actor { owner: any::<String>(), token_id: any::<Option<String>>() } }
    fn actor_system(name: &str) { let _: domain::Actor = domain::Actor::system(name); }
    implements!(domain::Actor: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn created_literal() -> domain::Created { domain::Created { id: any::<uuid::Uuid>(), domain: any::<Option<domain::Host>>(), alias: any::<domain::Alias>(), destination: any::<domain::Destination>(), status: any::<domain::RedirectStatus>(), forward_query: any::<bool>(), owner: any::<String>(), expires_at: any::<Option<domain::Time>>(), title: any::<Option<domain::Title>>(), tags: any::<domain::Tags>(), imported: any::<Option<domain::Imported>>() } }
    implements!(domain::Created: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn event_variants() -> Vec<domain::Event> { vec![domain::Event::Created(any::<Box<domain::Created>>()), domain::Event::Disabled { by_admin: any::<bool>(), reason: any::<Option<domain::Reason>>() }, domain::Event::Enabled { reason: any::<Option<domain::Reason>>() }, domain::Event::Expired { reason: any::<Option<domain::Reason>>() }, domain::Event::Lapsed, domain::Event::ExpiryChanged { expires_at: any::<Option<domain::Time>>() }, domain::Event::TitleChanged { title: any::<Option<domain::Title>>() }, domain::Event::TagsChanged { tags: any::<domain::Tags>() }] }
    fn event_affects_redirects(this: &domain::Event) { let _: bool = domain::Event::affects_redirects(this); }
    implements!(domain::Event: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn imported_literal() -> domain::Imported { domain::Imported { created_at: any::<Option<domain::Time>>(), clicks: any::<u64>() } }
    implements!(domain::Imported: Clone, Copy, Debug, Default, Eq, PartialEq, Send, Sync);
    fn redirect_status_variants() -> Vec<domain::RedirectStatus> { vec![domain::RedirectStatus::Permanent, domain::RedirectStatus::Temporary] }
    fn redirect_status_from_code(code: u16) { let _: Option<domain::RedirectStatus> = domain::RedirectStatus::from_code(code); }
    fn redirect_status_code(this: domain::RedirectStatus) { let _: u16 = domain::RedirectStatus::code(this); }
    implements!(domain::RedirectStatus: Clone, Copy, Debug, Default, Eq, Hash, PartialEq, Send, Sync);
    fn invalid_text_variants() -> Vec<domain::InvalidText> { vec![domain::InvalidText::TooLong(any::<usize>()), domain::InvalidText::ControlCharacter, domain::InvalidText::TagLength, domain::InvalidText::TooManyTags] }
    implements!(domain::InvalidText: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn reason_parse(text: &str) { let _: Result<Option<domain::Reason>, domain::InvalidText> = domain::Reason::parse(text); }
    fn reason_from_stored(text: String) { let _: domain::Reason = domain::Reason::from_stored(text); }
    fn reason_as_str(this: &domain::Reason) { let _: &str = domain::Reason::as_str(this); }
    implements!(domain::Reason: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn tags_parse(given: impl IntoIterator<Item = impl AsRef<str>>) { let _: Result<domain::Tags, domain::InvalidText> = domain::Tags::parse(given); }
    fn tags_from_stored(tags: Vec<String>) { let _: domain::Tags = domain::Tags::from_stored(tags); }
    fn tags_as_slice(this: &domain::Tags) { let _: &[String] = domain::Tags::as_slice(this); }
    implements!(domain::Tags: Clone, Debug, Default, Eq, Hash, PartialEq, Send, Sync);
    fn title_parse(text: &str) { let _: Result<Option<domain::Title>, domain::InvalidText> = domain::Title::parse(text); }
    fn title_from_stored(text: String) { let _: domain::Title = domain::Title::from_stored(text); }
    fn title_as_str(this: &domain::Title) { let _: &str = domain::Title::as_str(this); }
    implements!(domain::Title: Clone, Debug, Eq, Hash, PartialEq, Send, Sync);
    fn disabled_by_variants() -> Vec<domain::DisabledBy> { vec![domain::DisabledBy::Owner, domain::DisabledBy::Admin] }
    implements!(domain::DisabledBy: Clone, Copy, Debug, Eq, Ord, PartialEq, Send, Sync);
    fn link_literal() -> domain::Link { domain::Link { id: any::<uuid::Uuid>(), domain: any::<Option<domain::Host>>(), alias: any::<domain::Alias>(), destination: any::<domain::Destination>(), status: any::<domain::RedirectStatus>(), forward_query: any::<bool>(), owner: any::<String>(), created_at: any::<domain::Time>(), expires_at: any::<Option<domain::Time>>(), title: any::<Option<domain::Title>>(), tags: any::<domain::Tags>(), imported_clicks: any::<u64>(), disabled: any::<Option<domain::DisabledBy>>(), expiry_recorded: any::<bool>(), version: any::<u64>() } }
    fn link_state(this: &domain::Link, now: domain::Time) { let _: domain::State = domain::Link::state(this, now); }
    fn link_redirect(this: &domain::Link) { let _: domain::Redirect = domain::Link::redirect(this); }
    implements!(domain::Link: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn out_of_order_literal() -> domain::OutOfOrder { domain::OutOfOrder }
    implements!(domain::OutOfOrder: Clone, Copy, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn redirect_literal() -> domain::Redirect { domain::Redirect { id: any::<uuid::Uuid>(), destination: any::<domain::Destination>(), status: any::<domain::RedirectStatus>(), forward_query: any::<bool>(), expires_at: any::<Option<domain::Time>>(), stopped: any::<bool>(), version: any::<u64>() } }
    implements!(domain::Redirect: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn state_variants() -> Vec<domain::State> { vec![domain::State::Active, domain::State::Disabled, domain::State::Expired] }
    fn state_parse(text: &str) { let _: Option<domain::State> = domain::State::parse(text); }
    fn state_as_str(this: domain::State) { let _: &'static str = domain::State::as_str(this); }
    implements!(domain::State: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn evolve(state: Option<domain::Link>, event: domain::Event, at: domain::Time) { let _: Result<domain::Link, domain::OutOfOrder> = domain::evolve(state, event, at); }
    fn destination_policy_literal() -> domain::DestinationPolicy { domain::DestinationPolicy { base_url: any::<url::Url>(), allow_hosts: any::<Vec<domain::Host>>(), deny_hosts: any::<Vec<domain::Host>>(), allow_private: any::<bool>() } }
    fn destination_policy_check(this: &domain::DestinationPolicy, destination: &domain::Destination, domains: &domain::Domains) { let _: Result<(), domain::PolicyViolation> = domain::DestinationPolicy::check(this, destination, domains); }
    implements!(domain::DestinationPolicy: Clone, Debug, Send, Sync);
    fn policy_violation_variants() -> Vec<domain::PolicyViolation> { vec![domain::PolicyViolation::ShortUrl, domain::PolicyViolation::Denied(any::<domain::Host>()), domain::PolicyViolation::NotAllowed(any::<domain::Host>()), domain::PolicyViolation::Private(any::<domain::Host>())] }
    implements!(domain::PolicyViolation: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn time_alias(value: domain::Time) -> chrono::DateTime<chrono::Utc> { value }
}

#[rustfmt::skip]
mod event_store_items {
    use super::*;

    fn click_log_click_batch_literal() -> event_store::click_log::ClickBatch { event_store::click_log::ClickBatch { producer: any::<uuid::Uuid>(), first_sequence: any::<u64>(), referrers: any::<Vec<domain::click::Referrer>>(), clicks: any::<Vec<domain::click::Click>>() } }
    const _: usize = event_store::click_log::ClickBatch::MAX_CLICKS;
    fn click_log_click_batch_sequences(this: &event_store::click_log::ClickBatch) { let _: std::ops::Range<u64> = event_store::click_log::ClickBatch::sequences(this); }
    fn click_log_click_batch_encode(this: &event_store::click_log::ClickBatch) { let _: event_store::click_log::EncodedBatch = event_store::click_log::ClickBatch::encode(this); }
    fn click_log_click_batch_decode(bytes: &[u8]) { let _: Result<event_store::click_log::ClickBatch, event_store::click_log::UnreadableBatch> = event_store::click_log::ClickBatch::decode(bytes); }
    implements!(event_store::click_log::ClickBatch: Clone, Debug, Default, Eq, PartialEq, Send, Sync);
    fn click_log_encoded_batch_literal() -> event_store::click_log::EncodedBatch { event_store::click_log::EncodedBatch { clicks: any::<u64>(), latest_ms: any::<i64>(), bytes: any::<Vec<u8>>() } }
    implements!(event_store::click_log::EncodedBatch: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn click_log_unreadable_batch_variants() -> Vec<event_store::click_log::UnreadableBatch> { vec![event_store::click_log::UnreadableBatch::Format(any::<u8>()), event_store::click_log::UnreadableBatch::Checksum, event_store::click_log::UnreadableBatch::Invalid(any::<&'static str>())] }
    implements!(event_store::click_log::UnreadableBatch: Clone, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    fn click_log_click_log_new(db: sql::Db) { let _: event_store::click_log::ClickLog = event_store::click_log::ClickLog::new(db); }
    async fn click_log_click_log_append(this: &event_store::click_log::ClickLog, batches: &[event_store::click_log::EncodedBatch], watermark: Option<event_store::click_log::Watermark>) { let _: sql::Result<()> = event_store::click_log::ClickLog::append(this, batches, watermark).await; }
    async fn click_log_click_log_close_producer(this: &event_store::click_log::ClickLog, id: uuid::Uuid) { let _: sql::Result<()> = event_store::click_log::ClickLog::close_producer(this, id).await; }
    async fn click_log_click_log_head(this: &event_store::click_log::ClickLog) { let _: sql::Result<event_store::click_log::ClickHead> = event_store::click_log::ClickLog::head(this).await; }
    async fn click_log_click_log_read(this: &event_store::click_log::ClickLog, after: u64, through: u64, max_clicks: u64) { let _: sql::Result<Vec<event_store::click_log::StoredBatch>> = event_store::click_log::ClickLog::read(this, after, through, max_clicks).await; }
    async fn click_log_click_log_get(this: &event_store::click_log::ClickLog, position: u64) { let _: sql::Result<Option<event_store::click_log::StoredBatch>> = event_store::click_log::ClickLog::get(this, position).await; }
    async fn click_log_click_log_backlog(this: &event_store::click_log::ClickLog, after: u64) { let _: sql::Result<event_store::click_log::ClickBacklog> = event_store::click_log::ClickLog::backlog(this, after).await; }
    async fn click_log_click_log_dropped(this: &event_store::click_log::ClickLog) { let _: sql::Result<u64> = event_store::click_log::ClickLog::dropped(this).await; }
    async fn click_log_click_log_prune(this: &event_store::click_log::ClickLog, through: u64, before_ms: i64) { let _: sql::Result<u64> = event_store::click_log::ClickLog::prune(this, through, before_ms).await; }
    implements!(event_store::click_log::ClickLog: Clone, Send, Sync);
    fn click_log_watermark_literal() -> event_store::click_log::Watermark { event_store::click_log::Watermark { producer: any::<uuid::Uuid>(), watermark_ms: any::<i64>(), dropped: any::<u64>(), open_for: any::<std::time::Duration>() } }
    implements!(event_store::click_log::Watermark: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn click_log_stored_batch_literal() -> event_store::click_log::StoredBatch { event_store::click_log::StoredBatch { position: any::<u64>(), clicks: any::<u64>(), bytes: any::<Vec<u8>>() } }
    implements!(event_store::click_log::StoredBatch: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn click_log_click_head_literal() -> event_store::click_log::ClickHead { event_store::click_log::ClickHead { position: any::<u64>(), complete_before_ms: any::<i64>() } }
    implements!(event_store::click_log::ClickHead: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn click_log_click_backlog_literal() -> event_store::click_log::ClickBacklog { event_store::click_log::ClickBacklog { batches: any::<u64>(), clicks: any::<u64>(), age: any::<std::time::Duration>() } }
    implements!(event_store::click_log::ClickBacklog: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    async fn clock_now(this: &event_store::Clock) { let _: event_store::Result<domain::Time> = event_store::Clock::now(this).await; }
    implements!(event_store::Clock: Clone, Send, Sync);
    async fn coalesced_read<T: Clone>(this: &event_store::Coalesced<T>, read: impl Future<Output = T>) { let _: T = <event_store::Coalesced<T>>::read(this, read).await; }
    fn enforcement_variants() -> Vec<event_store::Enforcement> { vec![event_store::Enforcement::Enforced, event_store::Enforcement::Pending { by: any::<domain::Time>() }] }
    const _: std::time::Duration = event_store::Enforcement::WAIT;
    implements!(event_store::Enforcement: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn eviction_variants() -> Vec<event_store::Eviction> { vec![event_store::Eviction::Evicted, event_store::Eviction::StillRenewing, event_store::Eviction::Unknown] }
    implements!(event_store::Eviction: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn lease_literal() -> event_store::Lease { event_store::Lease { id: any::<uuid::Uuid>(), name: any::<String>(), epoch: any::<event_store::Epoch>(), applied: any::<event_store::Mark>(), renewed_at: any::<domain::Time>(), ends_at: any::<domain::Time>(), silent: any::<bool>() } }
    implements!(event_store::Lease: Clone, Debug, Eq, PartialEq, Send, Sync);
    async fn leases_record(this: &event_store::Leases, id: uuid::Uuid, name: &str, epoch: event_store::Epoch, applied: event_store::Mark, lasts: std::time::Duration) { let _: event_store::Result<()> = event_store::Leases::record(this, id, name, epoch, applied, lasts).await; }
    async fn leases_live(this: &event_store::Leases) { let _: event_store::Result<Vec<event_store::Lease>> = event_store::Leases::live(this).await; }
    async fn leases_release(this: &event_store::Leases, id: uuid::Uuid) { let _: event_store::Result<()> = event_store::Leases::release(this, id).await; }
    async fn leases_evict(this: &event_store::Leases, id: uuid::Uuid) { let _: event_store::Result<event_store::Eviction> = event_store::Leases::evict(this, id).await; }
    async fn leases_prune_ended(this: &event_store::Leases) { let _: event_store::Result<()> = event_store::Leases::prune_ended(this).await; }
    async fn leases_clear(this: &event_store::Leases) { let _: event_store::Result<Vec<uuid::Uuid>> = event_store::Leases::clear(this).await; }
    implements!(event_store::Leases: Clone, Send, Sync);
    fn append_new(key: &domain::LinkKey, expected_version: u64, events: &[domain::Event], at: domain::Time, actor: &domain::Actor) { let _: event_store::Append = event_store::Append::new(key, expected_version, events, at, actor); }
    fn append_with_claim(this: event_store::Append, claim: Option<event_store::Claim>) { let _: event_store::Append = event_store::Append::with_claim(this, claim); }
    implements!(event_store::Append: Clone, Debug, Send, Sync);
    fn appended_variants() -> Vec<event_store::Appended> { vec![event_store::Appended::At(any::<event_store::Position>()), event_store::Appended::Conflict, event_store::Appended::KeyTaken] }
    fn appended_position(this: &event_store::Appended) { let _: Option<event_store::Position> = event_store::Appended::position(this); }
    implements!(event_store::Appended: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn change_literal() -> event_store::Change { event_store::Change { key: any::<Option<domain::LinkKey>>(), position: any::<event_store::Position>() } }
    implements!(event_store::Change: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn changes_literal() -> event_store::Changes { event_store::Changes { changes: any::<Vec<event_store::Change>>(), after: any::<event_store::Position>(), through: any::<event_store::Mark>(), reached_head: any::<bool>() } }
    implements!(event_store::Changes: Clone, Debug, Send, Sync);
    fn claim_literal() -> event_store::Claim { event_store::Claim { owner: any::<String>(), key: any::<String>(), fingerprint: any::<Vec<u8>>(), link_id: any::<uuid::Uuid>(), alias: any::<domain::Alias>(), created_at: any::<domain::Time>() } }
    implements!(event_store::Claim: Clone, Debug, Eq, PartialEq, Send, Sync);
    const _: &str = event_store::DOMAINS_STREAM;
    fn histories_fields(this: &event_store::Histories) { let _: &event_store::Mark = &this.as_of; }
    fn histories_take(this: &mut event_store::Histories, key: &domain::LinkKey) { let _: event_store::Result<event_store::History> = event_store::Histories::take(this, key); }
    implements!(event_store::Histories: Clone, Debug, Send, Sync);
    fn history_literal() -> event_store::History { event_store::History { events: any::<Vec<event_store::Recorded>>() } }
    fn history_link(this: &event_store::History) { let _: event_store::Result<Option<domain::Link>> = event_store::History::link(this); }
    fn history_until(this: event_store::History, time: domain::Time) { let _: event_store::History = event_store::History::until(this, time); }
    fn history_through(this: event_store::History, position: event_store::Position) { let _: event_store::History = event_store::History::through(this, position); }
    fn history_last_change(this: &event_store::History) { let _: event_store::Position = event_store::History::last_change(this); }
    implements!(event_store::History: Clone, Debug, Default, Eq, PartialEq, Send, Sync);
    async fn link_log_claim(this: &event_store::LinkLog, owner: &str, key: &str) { let _: event_store::Result<Option<event_store::Claim>> = event_store::LinkLog::claim(this, owner, key).await; }
    async fn link_log_prune_claims(this: &event_store::LinkLog, now: domain::Time) { let _: event_store::Result<()> = event_store::LinkLog::prune_claims(this, now).await; }
    async fn link_log_domains(this: &event_store::LinkLog) { let _: event_store::Result<domain::Domains> = event_store::LinkLog::domains(this).await; }
    async fn link_log_add_domain(this: &event_store::LinkLog, domain: domain::DomainAdded, at: domain::Time, actor: &domain::Actor) { let _: event_store::Result<(domain::Domains, event_store::Position)> = event_store::LinkLog::add_domain(this, domain, at, actor).await; }
    async fn link_log_history(this: &event_store::LinkLog, key: &domain::LinkKey) { let _: event_store::Result<event_store::History> = event_store::LinkLog::history(this, key).await; }
    async fn link_log_histories(this: &event_store::LinkLog, keys: impl IntoIterator<Item = &domain::LinkKey>) { let _: event_store::Result<event_store::Histories> = event_store::LinkLog::histories(this, keys).await; }
    async fn link_log_history_by_id(this: &event_store::LinkLog, id: uuid::Uuid) { let _: event_store::Result<Option<(domain::LinkKey, event_store::History)>> = event_store::LinkLog::history_by_id(this, id).await; }
    async fn link_log_restore(this: &event_store::LinkLog, events: &[event_store::StoredEvent]) { let _: event_store::Result<()> = event_store::LinkLog::restore(this, events).await; }
    async fn link_log_created_through(this: &event_store::LinkLog, ids: Vec<uuid::Uuid>, position: event_store::Position) { let _: event_store::Result<foldhash::HashSet<uuid::Uuid>> = event_store::LinkLog::created_through(this, ids, position).await; }
    async fn link_log_append_all(this: &event_store::LinkLog, appends: Vec<event_store::Append>) { let _: event_store::Result<Vec<event_store::Appended>> = event_store::LinkLog::append_all(this, appends).await; }
    async fn link_log_append(this: &event_store::LinkLog, append: event_store::Append) { let _: event_store::Result<event_store::Appended> = event_store::LinkLog::append(this, append).await; }
    async fn link_log_read(this: &event_store::LinkLog, after: event_store::Mark, limit: usize) { let _: event_store::Result<event_store::Page> = event_store::LinkLog::read(this, after, limit).await; }
    async fn link_log_changes(this: &event_store::LinkLog, after: event_store::Mark, limit: usize) { let _: event_store::Result<event_store::Changes> = event_store::LinkLog::changes(this, after, limit).await; }
    async fn link_log_recent_changes(this: &event_store::LinkLog, limit: usize) { let _: event_store::Result<event_store::Changes> = event_store::LinkLog::recent_changes(this, limit).await; }
    async fn link_log_head(this: &event_store::LinkLog) { let _: event_store::Result<event_store::Mark> = event_store::LinkLog::head(this).await; }
    async fn link_log_holds(this: &event_store::LinkLog, marks: &[event_store::Mark]) { let _: event_store::Result<bool> = event_store::LinkLog::holds(this, marks).await; }
    fn link_log_poll_pause(this: &event_store::LinkLog, in_a_fleet: std::time::Duration) { let _: std::time::Duration = event_store::LinkLog::poll_pause(this, in_a_fleet); }
    fn link_log_local_commits(this: &event_store::LinkLog) { let _: tokio::sync::watch::Receiver<event_store::LocalCommits> = event_store::LinkLog::local_commits(this); }
    fn link_log_change_hints(this: &event_store::LinkLog) { let _: tokio::sync::watch::Receiver<()> = event_store::LinkLog::change_hints(this); }
    async fn link_log_relay_hints(this: &event_store::LinkLog) { let _: std::convert::Infallible = event_store::LinkLog::relay_hints(this).await; }
    implements!(event_store::LinkLog: Clone, Send, Sync);
    fn local_commits_literal() -> event_store::LocalCommits { event_store::LocalCommits { count: any::<u64>(), last: any::<event_store::Position>() } }
    implements!(event_store::LocalCommits: Clone, Copy, Debug, Default, Send, Sync);
    fn mark_literal() -> event_store::Mark { event_store::Mark { position: any::<event_store::Position>(), event_id: any::<uuid::Uuid>() } }
    const _: event_store::Mark = event_store::Mark::START;
    implements!(event_store::Mark: Clone, Copy, Debug, Default, Eq, Ord, PartialEq, Send, Sync);
    fn open_error_variants() -> Vec<event_store::OpenError> { vec![event_store::OpenError::StreamsInEventStoreDb, event_store::OpenError::StreamsInSql, event_store::OpenError::StreamsMissing, event_store::OpenError::StreamsTaken, event_store::OpenError::Url(any::<String>()), event_store::OpenError::NotBuilt, event_store::OpenError::Store(any::<event_store::Error>())] }
    implements!(event_store::OpenError: Debug, Display, Error, Send, Sync);
    fn page_literal() -> event_store::Page { event_store::Page { events: any::<Vec<event_store::StoredEvent>>(), through: any::<event_store::Mark>() } }
    implements!(event_store::Page: Clone, Debug, Send, Sync);
    fn position_alias(value: event_store::Position) -> u64 { value }
    fn recorded_literal() -> event_store::Recorded { event_store::Recorded { event: any::<domain::Event>(), stored: any::<event_store::StoredEvent>() } }
    implements!(event_store::Recorded: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn stored_event_literal() -> event_store::StoredEvent { event_store::StoredEvent { position: any::<event_store::Position>(), id: any::<uuid::Uuid>(), stream: any::<String>(), version: any::<u64>(), kind: any::<String>(), schema_version: any::<u64>(), at: any::<domain::Time>(), actor: any::<domain::Actor>(), data: any::<String>(), affects_redirects: any::<bool>() } }
    fn stored_event_mark(this: &event_store::StoredEvent) { let _: event_store::Mark = event_store::StoredEvent::mark(this); }
    fn stored_event_key(this: &event_store::StoredEvent) { let _: Option<domain::LinkKey> = event_store::StoredEvent::key(this); }
    fn stored_event_event(this: &event_store::StoredEvent) { let _: event_store::Result<domain::Event> = event_store::StoredEvent::event(this); }
    fn stored_event_bad(this: &event_store::StoredEvent, cause: impl std::string::ToString) { let _: event_store::Error = event_store::StoredEvent::bad(this, cause); }
    implements!(event_store::StoredEvent: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn epoch_alias(value: event_store::Epoch) -> u64 { value }
    async fn settings_epoch(this: &event_store::Settings) { let _: event_store::Result<event_store::Epoch> = event_store::Settings::epoch(this).await; }
    async fn settings_end_epoch(this: &event_store::Settings, ended: event_store::Epoch) { let _: event_store::Result<()> = event_store::Settings::end_epoch(this, ended).await; }
    async fn settings_alias_case(this: &event_store::Settings) { let _: event_store::Result<domain::AliasCase> = event_store::Settings::alias_case(this).await; }
    async fn settings_set_alias_case(this: &event_store::Settings, case: domain::AliasCase) { let _: event_store::Result<()> = event_store::Settings::set_alias_case(this, case).await; }
    implements!(event_store::Settings: Clone, Send, Sync);
    fn invalid_owner_literal() -> event_store::InvalidOwner { event_store::InvalidOwner }
    implements!(event_store::InvalidOwner: Clone, Copy, Debug, Display, Eq, Error, PartialEq, Send, Sync);
    implements!(event_store::Owner: Clone, Debug, Display, Eq, FromStr, PartialEq, Send, Sync);
    fn scope_variants() -> Vec<event_store::Scope> { vec![event_store::Scope::Read, event_store::Scope::Write, event_store::Scope::Admin] }
    fn scope_as_str(this: event_store::Scope) { let _: &'static str = event_store::Scope::as_str(this); }
    implements!(event_store::Scope: Clone, Copy, Debug, Eq, FromStr, Ord, PartialEq, Send, Sync);
    fn token_literal() -> event_store::Token { event_store::Token { id: any::<String>(), owner: any::<String>(), scope: any::<event_store::Scope>(), created_at: any::<domain::Time>(), revoked_at: any::<Option<domain::Time>>() } }
    implements!(event_store::Token: Clone, Debug, Eq, PartialEq, Send, Sync);
    const _: std::time::Duration = event_store::Tokens::TRUSTED_FOR;
    fn tokens_new_secret() { let _: String = event_store::Tokens::new_secret(); }
    async fn tokens_create(this: &event_store::Tokens, owner: &event_store::Owner, scope: event_store::Scope) { let _: event_store::Result<(event_store::Token, String)> = event_store::Tokens::create(this, owner, scope).await; }
    async fn tokens_create_first(this: &event_store::Tokens, secret: &str, keep: impl FnOnce() -> std::io::Result<()>) { let _: event_store::Result<bool> = event_store::Tokens::create_first(this, secret, keep).await; }
    async fn tokens_find(this: &event_store::Tokens, secret: &str) { let _: event_store::Result<Option<event_store::Token>> = event_store::Tokens::find(this, secret).await; }
    async fn tokens_list(this: &event_store::Tokens) { let _: event_store::Result<Vec<event_store::Token>> = event_store::Tokens::list(this).await; }
    async fn tokens_revoke(this: &event_store::Tokens, id: &str) { let _: event_store::Result<bool> = event_store::Tokens::revoke(this, id).await; }
    implements!(event_store::Tokens: Clone, Send, Sync);
    fn event_store_literal() -> event_store::EventStore { event_store::EventStore { log: any::<event_store::LinkLog>(), tokens: any::<event_store::Tokens>(), leases: any::<event_store::Leases>(), settings: any::<event_store::Settings>(), clock: any::<event_store::Clock>() } }
    async fn event_store_enforcement(this: &event_store::EventStore, position: event_store::Position, wait: std::time::Duration) { let _: event_store::Result<event_store::Enforcement> = event_store::EventStore::enforcement(this, position, wait).await; }
    async fn event_store_open(db: sql::Db, event_store_url: Option<&str>) { let _: event_store::Result<event_store::EventStore, event_store::OpenError> = event_store::EventStore::open(db, event_store_url).await; }
    implements!(event_store::EventStore: Clone, Send, Sync);
    fn result_alias<T, E>(value: event_store::Result<T, E>) -> Result<T, E> { value }
    fn error_variants() -> Vec<event_store::Error> { vec![event_store::Error::Unavailable(any::<std::sync::Arc<dyn std::error::Error + Send + Sync>>()), event_store::Error::Rewound(any::<event_store::Position>()), event_store::Error::BadEvent { position: any::<event_store::Position>(), stream: any::<String>(), cause: any::<String>() }] }
    implements!(event_store::Error: Clone, Debug, Display, Error, Send, Sync);
}

#[rustfmt::skip]
mod migrations_items {
    use super::*;

    fn schema_variants() -> Vec<migrations::Schema> { vec![migrations::Schema::Log, migrations::Schema::Links, migrations::Schema::Clicks, migrations::Schema::Analytics] }
    fn schema_name(this: migrations::Schema) { let _: &'static str = migrations::Schema::name(this); }
    implements!(migrations::Schema: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn error_variants() -> Vec<migrations::Error> { vec![migrations::Error::Newer { schema: any::<&'static str>(), found: any::<usize>(), known: any::<usize>() }, migrations::Error::Sql(any::<sql::Error>())] }
    implements!(migrations::Error: Debug, Display, Error, Send, Sync);
    async fn migrate(db: &sql::Db, schema: migrations::Schema) { let _: Result<(), migrations::Error> = migrations::migrate(db, schema).await; }
    async fn version(db: &sql::Db, schema: migrations::Schema) { let _: Result<usize, migrations::Error> = migrations::version(db, schema).await; }
}

#[rustfmt::skip]
mod operations_items {
    use super::*;

    fn archive_error_variants() -> Vec<operations::ArchiveError> { vec![operations::ArchiveError::Foreign, operations::ArchiveError::Format(any::<u32>()), operations::ArchiveError::Cut, operations::ArchiveError::Damaged(any::<String>()), operations::ArchiveError::Read(any::<std::io::Error>())] }
    implements!(operations::ArchiveError: Debug, Display, Error, Send, Sync);
    fn is_archive(file: impl std::io::Read) { let _: bool = operations::is_archive(file); }
    fn audit_literal() -> operations::Audit { operations::Audit { steps: any::<Vec<operations::Step>>(), later_events: any::<usize>() } }
    implements!(operations::Audit: Clone, Debug, Send, Sync);
    fn step_literal() -> operations::Step { operations::Step { recorded: any::<event_store::Recorded>(), link: any::<domain::Link>() } }
    implements!(operations::Step: Clone, Debug, Send, Sync);
    async fn audit(log: &event_store::LinkLog, domain: Option<&domain::Host>, alias: &domain::Alias, until: Option<domain::Time>) { let _: operations::Result<operations::Audit> = operations::audit(log, domain, alias, until).await; }
    fn contents_literal() -> operations::Contents { operations::Contents { created_at: any::<domain::Time>(), links: any::<u64>(), events: any::<u64>(), tokens: any::<u64>(), raw_clicks: any::<u64>(), checksum: any::<String>() } }
    implements!(operations::Contents: Clone, Debug, Default, Eq, PartialEq, Send, Serialize, Sync);
    async fn backup(sources: &operations::Sources, file: impl std::io::Write) { let _: operations::Result<operations::Contents> = operations::backup(sources, file).await; }
    fn check_archive(file: impl std::io::Read) { let _: operations::Result<operations::Contents, operations::ArchiveError> = operations::check_archive(file); }
    async fn ensure_whole(primary: &sql::Db) { let _: operations::Result<()> = operations::ensure_whole(primary).await; }
    async fn restore<T>(sources: &operations::Sources, file: impl std::io::Read, checked: &operations::Contents, derive: impl Future<Output = T>) { let _: operations::Result<T> = operations::restore(sources, file, checked, derive).await; }
    fn difference_literal() -> operations::Difference { operations::Difference { model: any::<operations::Model>(), link: any::<String>(), problem: any::<String>() } }
    implements!(operations::Difference: Clone, Debug, Eq, PartialEq, Send, Serialize, Sync);
    fn model_variants() -> Vec<operations::Model> { vec![operations::Model::Table, operations::Model::Redis, operations::Model::Clicks] }
    implements!(operations::Model: Clone, Copy, Debug, Eq, PartialEq, Send, Serialize, Sync);
    struct OwnObserver; impl operations::Observer for OwnObserver { fn progress(&mut self, _: u64, _: Option<u64>) {} fn differs(&mut self, _: operations::Difference) {} }
    fn verified_links_literal() -> operations::VerifiedLinks { operations::VerifiedLinks { compared: any::<u64>(), pending: any::<u64>() } }
    implements!(operations::VerifiedLinks: Clone, Copy, Debug, Default, Eq, PartialEq, Send, Sync);
    async fn verify_clicks(analytics: &analytics_projector::Analytics, log: &event_store::click_log::ClickLog, observer: &mut impl operations::Observer) { let _: operations::Result<u64> = operations::verify_clicks(analytics, log, observer).await; }
    async fn verify_links(log: &event_store::LinkLog, links: &projector::Links, observer: &mut impl operations::Observer) { let _: operations::Result<operations::VerifiedLinks> = operations::verify_links(log, links, observer).await; }
    async fn verify_redis(store: &event_store::EventStore, redis: &projector::RedisModel, observer: &mut impl operations::Observer) { let _: operations::Result<u64> = operations::verify_redis(store, redis, observer).await; }
    fn sources_literal() -> operations::Sources { operations::Sources { log: any::<event_store::LinkLog>(), primary: any::<sql::Db>(), clicks: any::<sql::Db>(), analytics: any::<sql::Db>() } }
    implements!(operations::Sources: Clone, Send, Sync);
    fn result_alias<T, E>(value: operations::Result<T, E>) -> Result<T, E> { value }
    fn error_variants() -> Vec<operations::Error> { vec![operations::Error::UnknownDomain(any::<domain::Host>()), operations::Error::NotEmpty(any::<&'static str>()), operations::Error::RestoreRunning, operations::Error::RestoreUnfinished, operations::Error::Write(any::<std::io::Error>()), operations::Error::Scratch(any::<std::io::Error>()), operations::Error::Archive(any::<operations::ArchiveError>()), operations::Error::Log(any::<event_store::Error>()), operations::Error::Links(any::<projector::Error>()), operations::Error::Clicks(any::<analytics_projector::Error>()), operations::Error::Migration(any::<migrations::Error>()), operations::Error::Sql(any::<sql::Error>())] }
    implements!(operations::Error: Debug, Display, Error, Send, Sync);
}

#[rustfmt::skip]
mod projector_items {
    use super::*;

    fn breaker_admits(this: &projector::Breaker, now: std::time::Instant) { let _: bool = projector::Breaker::admits(this, now); }
    fn breaker_record(this: &projector::Breaker, succeeded: bool) { let _: bool = projector::Breaker::record(this, succeeded); }
    implements!(projector::Breaker: Debug, Default, Send, Sync);
    fn answers_literal() -> projector::Answers { projector::Answers { epoch: any::<event_store::Epoch>(), as_of: any::<event_store::Mark>(), found: any::<Vec<(domain::LinkKey, domain::Redirect)>>(), oldest: any::<Option<event_store::Position>>() } }
    implements!(projector::Answers: Clone, Debug, Send, Sync);
    fn checkpoint_literal() -> projector::Checkpoint { projector::Checkpoint { generation: any::<u64>(), epoch: any::<event_store::Epoch>(), mark: any::<event_store::Mark>(), last_error: any::<Option<String>>() } }
    implements!(projector::Checkpoint: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn cursor_literal() -> projector::Cursor { projector::Cursor { created_at: any::<domain::Time>(), seq: any::<event_store::Position>() } }
    implements!(projector::Cursor: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn filter_literal() -> projector::Filter { projector::Filter { owner: any::<Option<String>>(), state: any::<Option<domain::State>>(), tag: any::<Option<String>>(), domain: any::<Option<Option<domain::Host>>>(), destination_host: any::<Option<domain::Host>>(), keys: any::<Option<Vec<domain::LinkKey>>>(), text: any::<Option<String>>() } }
    implements!(projector::Filter: Clone, Debug, Default, Send, Sync);
    fn link_row_literal() -> projector::LinkRow { projector::LinkRow { seq: any::<event_store::Position>(), key: any::<domain::LinkKey>(), link: any::<domain::Link>() } }
    implements!(projector::LinkRow: Clone, Debug, Eq, PartialEq, Send, Sync);
    async fn links_checkpoint(this: &projector::Links) { let _: projector::Result<projector::Checkpoint> = projector::Links::checkpoint(this).await; }
    async fn links_list(this: &projector::Links, filter: &projector::Filter, after: Option<projector::Cursor>, limit: usize, now: domain::Time) { let _: projector::Result<Vec<projector::LinkRow>> = projector::Links::list(this, filter, after, limit, now).await; }
    async fn links_redirects(this: &projector::Links, keys: &[domain::LinkKey]) { let _: projector::Result<projector::Answers> = projector::Links::redirects(this, keys).await; }
    async fn links_newest_redirects(this: &projector::Links, before: event_store::Position, limit: usize) { let _: projector::Result<projector::Answers> = projector::Links::newest_redirects(this, before, limit).await; }
    async fn links_stretch(this: &projector::Links, seqs: std::ops::RangeInclusive<i64>) { let _: projector::Result<projector::Stretch> = projector::Links::stretch(this, seqs).await; }
    async fn links_prepare(this: &projector::Links, epoch: event_store::Epoch) { let _: projector::Result<()> = projector::Links::prepare(this, epoch).await; }
    fn links_new(db: sql::Db) { let _: projector::Links = projector::Links::new(db); }
    async fn links_scan(this: &projector::Links, after: event_store::Position, limit: usize, owner: Option<&str>) { let _: projector::Result<Vec<projector::LinkRow>> = projector::Links::scan(this, after, limit, owner).await; }
    async fn links_due_to_lapse(this: &projector::Links, now: domain::Time, limit: usize) { let _: projector::Result<Vec<domain::LinkKey>> = projector::Links::due_to_lapse(this, now, limit).await; }
    implements!(projector::Links: Clone, Send, Sync);
    fn stored_link_has_row(this: &projector::StoredLink) { let _: bool = projector::StoredLink::has_row(this); }
    fn stored_link_key(this: &projector::StoredLink) { let _: Option<domain::LinkKey> = projector::StoredLink::key(this); }
    fn stored_link_differences(this: &projector::StoredLink, expected: &projector::LinkRow) { let _: Vec<&'static str> = projector::StoredLink::differences(this, expected); }
    implements!(projector::StoredLink: Default, Send, Sync);
    fn stretch_literal() -> projector::Stretch { projector::Stretch { as_of: any::<event_store::Mark>(), last_seq: any::<i64>(), links: any::<std::collections::BTreeMap<i64, projector::StoredLink>>() } }
    implements!(projector::Stretch: Send, Sync);
    fn projector_literal() -> projector::Projector { projector::Projector { store: any::<event_store::EventStore>(), links: any::<projector::Links>(), redis: any::<Option<projector::RedisModel>>() } }
    async fn projector_run(this: projector::Projector, shutdown: tokio_util::sync::CancellationToken) { let _: () = projector::Projector::run(this, shutdown).await; }
    async fn projector_status(this: &projector::Projector) { let _: projector::Result<projector::Status> = projector::Projector::status(this).await; }
    async fn projector_rebuild(this: &projector::Projector, progress: impl Fn(projector::RebuildProgress) + Sync) { let _: projector::Result<projector::Rebuilt> = projector::Projector::rebuild(this, progress).await; }
    implements!(projector::Projector: Clone, Send, Sync);
    fn status_literal() -> projector::Status { projector::Status { checkpoint: any::<projector::Checkpoint>(), head: any::<event_store::Position>(), lag_events: any::<u64>(), lag: any::<std::time::Duration>() } }
    implements!(projector::Status: Clone, Debug, PartialEq, Send, Sync);
    fn rebuild_phase_variants() -> Vec<projector::RebuildPhase> { vec![projector::RebuildPhase::Replaying, projector::RebuildPhase::Indexing, projector::RebuildPhase::FillingRedis] }
    implements!(projector::RebuildPhase: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn rebuild_progress_literal() -> projector::RebuildProgress { projector::RebuildProgress { phase: any::<projector::RebuildPhase>(), position: any::<event_store::Position>(), head: any::<event_store::Position>() } }
    implements!(projector::RebuildProgress: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn rebuilt_literal() -> projector::Rebuilt { projector::Rebuilt { generation: any::<u64>(), position: any::<event_store::Position>(), events: any::<u64>() } }
    implements!(projector::Rebuilt: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn redis_new(url: &str) { let _: projector::Result<projector::Redis> = projector::Redis::new(url); }
    async fn redis_call<T: redis::FromRedisValue>(this: &projector::Redis, command: &redis::Cmd) { let _: projector::Result<T> = projector::Redis::call(this, command).await; }
    implements!(projector::Redis: Clone, Send, Sync);
    fn redis_entry_variants() -> Vec<projector::RedisEntry> { vec![projector::RedisEntry::Absent, projector::RedisEntry::Damaged, projector::RedisEntry::Found { redirect: any::<domain::Redirect>(), as_of: any::<event_store::Position>() }] }
    implements!(projector::RedisEntry: Clone, Debug, Eq, PartialEq, Send, Sync);
    async fn redis_keys_next(this: &mut projector::RedisKeys<'_>) { let _: projector::Result<Option<Vec<domain::LinkKey>>> = <projector::RedisKeys<'_>>::next(this).await; }
    fn redis_model_new(redis: projector::Redis) { let _: projector::RedisModel = projector::RedisModel::new(redis); }
    async fn redis_model_get(this: &projector::RedisModel, epoch: event_store::Epoch, keys: &[domain::LinkKey]) { let _: projector::Result<Vec<projector::RedisEntry>> = projector::RedisModel::get(this, epoch, keys).await; }
    async fn redis_model_put(this: &projector::RedisModel, epoch: event_store::Epoch, as_of: event_store::Mark, redirects: &[(domain::LinkKey, domain::Redirect)]) { let _: projector::Result<()> = projector::RedisModel::put(this, epoch, as_of, redirects).await; }
    async fn redis_model_keys(this: &projector::RedisModel, epoch: event_store::Epoch) { let _: projector::Result<projector::RedisKeys<'_>> = projector::RedisModel::keys(this, epoch).await; }
    async fn redis_model_vouch(this: &projector::RedisModel, store: &event_store::EventStore, epoch: event_store::Epoch) { let _: projector::Result<()> = projector::RedisModel::vouch(this, store, epoch).await; }
    implements!(projector::RedisModel: Clone, Send, Sync);
    fn result_alias<T, E>(value: projector::Result<T, E>) -> Result<T, E> { value }
    fn error_variants() -> Vec<projector::Error> { vec![projector::Error::Log(any::<event_store::Error>()), projector::Error::Sql(any::<sql::Error>()), projector::Error::Redis(any::<redis::RedisError>()), projector::Error::RedisAway, projector::Error::DamagedRow(any::<&'static str>()), projector::Error::RebuildRunning] }
    implements!(projector::Error: Debug, Display, Error, Send, Sync);
}

#[rustfmt::skip]
mod query_redirect_items {
    use super::*;

    async fn clicks_batcher_run(this: query_redirect::clicks::Batcher, shutdown: tokio_util::sync::CancellationToken) { let _: () = query_redirect::clicks::Batcher::run(this, shutdown).await; }
    implements!(query_redirect::clicks::Batcher: Send, Sync);
    fn clicks_recorder_record(this: &query_redirect::clicks::Recorder, link: uuid::Uuid, at_ms: i64, request: &axum::http::request::Parts, peer: std::net::IpAddr) { let _: () = query_redirect::clicks::Recorder::record(this, link, at_ms, request, peer); }
    fn clicks_recorder_stats(this: &query_redirect::clicks::Recorder) { let _: &query_redirect::clicks::ClickStats = query_redirect::clicks::Recorder::stats(this); }
    implements!(query_redirect::clicks::Recorder: Clone, Send, Sync);
    fn clicks_click_settings_literal() -> query_redirect::clicks::ClickSettings { query_redirect::clicks::ClickSettings { producer: any::<uuid::Uuid>(), spool_dir: any::<std::path::PathBuf>(), proxies: any::<query_redirect::proxies::TrustedProxies>(), geoip_db: any::<Option<std::path::PathBuf>>(), country_header: any::<Option<axum::http::HeaderName>>(), max_stale: any::<std::time::Duration>() } }
    implements!(query_redirect::clicks::ClickSettings: Send, Sync);
    fn clicks_click_stats_literal() -> query_redirect::clicks::ClickStats { query_redirect::clicks::ClickStats { delivered: any::<std::sync::atomic::AtomicU64>(), dropped: any::<std::sync::atomic::AtomicU64>(), failed_appends: any::<std::sync::atomic::AtomicU64>(), spooled_bytes: any::<std::sync::atomic::AtomicU64>() } }
    implements!(query_redirect::clicks::ClickStats: Debug, Default, Send, Sync);
    fn clicks_click_setup_error_variants() -> Vec<query_redirect::clicks::ClickSetupError> { vec![query_redirect::clicks::ClickSetupError::GeoIp(any::<std::path::PathBuf>(), any::<maxminddb::MaxMindDbError>()), query_redirect::clicks::ClickSetupError::Spool(any::<std::path::PathBuf>(), any::<std::io::Error>())] }
    implements!(query_redirect::clicks::ClickSetupError: Debug, Display, Error, Send, Sync);
    fn clicks_pipeline(settings: query_redirect::clicks::ClickSettings, log: event_store::click_log::ClickLog) { let _: Result<(query_redirect::clicks::Recorder, query_redirect::clicks::Batcher), query_redirect::clicks::ClickSetupError> = query_redirect::clicks::pipeline(settings, log); }
    fn proxies_trusted_proxies_new(networks: Vec<ipnet::IpNet>) { let _: query_redirect::proxies::TrustedProxies = query_redirect::proxies::TrustedProxies::new(networks); }
    fn proxies_trusted_proxies_client_address(this: &query_redirect::proxies::TrustedProxies, peer: std::net::IpAddr, headers: &axum::http::HeaderMap) { let _: std::net::IpAddr = query_redirect::proxies::TrustedProxies::client_address(this, peer, headers); }
    fn proxies_trusted_proxies_trusts(this: &query_redirect::proxies::TrustedProxies, address: std::net::IpAddr) { let _: bool = query_redirect::proxies::TrustedProxies::trusts(this, address); }
    implements!(query_redirect::proxies::TrustedProxies: Clone, Debug, Default, Send, Sync);
    fn after_base<'p>(base: &str, path: &'p str) { let _: Option<&'p str> = query_redirect::after_base(base, path); }
    fn answer_variants() -> Vec<query_redirect::Answer> { vec![query_redirect::Answer::Ready(any::<query_redirect::Response>()), query_redirect::Answer::Missed(any::<Box<query_redirect::Visit>>())] }
    implements!(query_redirect::Answer: Send, Sync);
    fn node_new(settings: query_redirect::NodeSettings, stores: query_redirect::Stores, clicks: query_redirect::clicks::Recorder) { let _: query_redirect::Node = query_redirect::Node::new(settings, stores, clicks); }
    fn node_answer(this: &query_redirect::Node, request: axum::http::request::Parts, peer: std::net::IpAddr) { let _: query_redirect::Answer = query_redirect::Node::answer(this, request, peer); }
    async fn node_look_up(this: &query_redirect::Node, visit: Box<query_redirect::Visit>) { let _: query_redirect::Response = query_redirect::Node::look_up(this, visit).await; }
    async fn node_run(this: &query_redirect::Node, shutdown: tokio_util::sync::CancellationToken) { let _: () = query_redirect::Node::run(this, shutdown).await; }
    fn node_is_ready(this: &query_redirect::Node) { let _: bool = query_redirect::Node::is_ready(this); }
    fn node_contact_age(this: &query_redirect::Node) { let _: Option<std::time::Duration> = query_redirect::Node::contact_age(this); }
    fn node_stats(this: &query_redirect::Node) { let _: &query_redirect::Stats = query_redirect::Node::stats(this); }
    fn node_cached_bytes(this: &query_redirect::Node) { let _: u64 = query_redirect::Node::cached_bytes(this); }
    fn node_is_for_added_domain(this: &query_redirect::Node, request: &axum::http::request::Parts) { let _: bool = query_redirect::Node::is_for_added_domain(this, request); }
    implements!(query_redirect::Node: Send, Sync);
    fn node_settings_literal() -> query_redirect::NodeSettings { query_redirect::NodeSettings { id: any::<uuid::Uuid>(), name: any::<String>(), max_stale: any::<std::time::Duration>(), cache_bytes: any::<u64>(), remembered_changes: any::<usize>(), cache_policy: any::<query_redirect::CachePolicy>(), base_path: any::<String>() } }
    implements!(query_redirect::NodeSettings: Clone, Debug, Send, Sync);
    fn stores_literal() -> query_redirect::Stores { query_redirect::Stores { store: any::<event_store::EventStore>(), links: any::<projector::Links>(), redis: any::<Option<projector::RedisModel>>() } }
    implements!(query_redirect::Stores: Clone, Send, Sync);
    implements!(query_redirect::Visit: Send, Sync);
    fn cache_policy_literal() -> query_redirect::CachePolicy { query_redirect::CachePolicy { permanent_max_age: any::<std::time::Duration>(), edge_max_age: any::<std::time::Duration>() } }
    fn cache_policy_longest_copy(this: &query_redirect::CachePolicy, status: domain::RedirectStatus) { let _: std::time::Duration = query_redirect::CachePolicy::longest_copy(this, status); }
    implements!(query_redirect::CachePolicy: Clone, Copy, Debug, Send, Sync);
    fn response_alias(value: query_redirect::Response) -> axum::http::Response<axum::body::Bytes> { value }
    fn not_found_page() { let _: query_redirect::Response = query_redirect::not_found_page(); }
    fn histogram_buckets(this: &query_redirect::Histogram) { let _: Vec<(f64, u64)> = query_redirect::Histogram::buckets(this); }
    fn histogram_sum(this: &query_redirect::Histogram) { let _: std::time::Duration = query_redirect::Histogram::sum(this); }
    implements!(query_redirect::Histogram: Debug, Default, Send, Sync);
    fn outcome_variants() -> Vec<query_redirect::Outcome> { vec![query_redirect::Outcome::Redirected, query_redirect::Outcome::NotFound, query_redirect::Outcome::Unavailable] }
    const _: [query_redirect::Outcome; 3] = query_redirect::Outcome::ALL;
    fn outcome_as_str(this: query_redirect::Outcome) { let _: &'static str = query_redirect::Outcome::as_str(this); }
    implements!(query_redirect::Outcome: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn stats_fields(this: &query_redirect::Stats) { let _: &query_redirect::Histogram = &this.latency; }
    fn stats_outcome(this: &query_redirect::Stats, outcome: query_redirect::Outcome) { let _: &std::sync::atomic::AtomicU64 = query_redirect::Stats::outcome(this, outcome); }
    fn stats_tier(this: &query_redirect::Stats, tier: query_redirect::Tier) { let _: &query_redirect::TierStats = query_redirect::Stats::tier(this, tier); }
    implements!(query_redirect::Stats: Debug, Default, Send, Sync);
    fn tier_variants() -> Vec<query_redirect::Tier> { vec![query_redirect::Tier::Memory, query_redirect::Tier::Redis, query_redirect::Tier::Table, query_redirect::Tier::Stream] }
    const _: [query_redirect::Tier; 4] = query_redirect::Tier::ALL;
    fn tier_as_str(this: query_redirect::Tier) { let _: &'static str = query_redirect::Tier::as_str(this); }
    implements!(query_redirect::Tier: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn tier_stats_literal() -> query_redirect::TierStats { query_redirect::TierStats { answers: any::<std::sync::atomic::AtomicU64>(), reads: any::<query_redirect::Histogram>(), timeouts: any::<std::sync::atomic::AtomicU64>(), errors: any::<std::sync::atomic::AtomicU64>() } }
    implements!(query_redirect::TierStats: Debug, Default, Send, Sync);
}

#[rustfmt::skip]
mod sql_items {
    use super::*;

    fn row_macro() -> [sql::Value; 2] { sql::row![1_i64, "text"] }
    async fn db_sqlite(path: &std::path::Path, durability: sql::Durability) { let _: sql::Result<sql::Db> = sql::Db::sqlite(path, durability).await; }
    fn db_sqlite_tuned(path: &std::path::Path, durability: sql::Durability, tuning: sql::Tuning) { let _: futures_util::future::BoxFuture<'_, sql::Result<sql::Db>> = sql::Db::sqlite_tuned(path, durability, tuning); }
    fn db_postgres(url: &str, pool_size: u32) { let _: sql::Result<sql::Db> = sql::Db::postgres(url, pool_size); }
    fn db_check_connection(this: &sql::Db) { let _: futures_util::future::BoxFuture<'_, sql::Result<()>> = sql::Db::check_connection(this); }
    fn db_patient(this: &sql::Db) { let _: sql::Db = sql::Db::patient(this); }
    fn db_apart(this: &sql::Db) { let _: sql::Db = sql::Db::apart(this); }
    fn db_dialect(this: &sql::Db) { let _: sql::Dialect = sql::Db::dialect(this); }
    async fn db_fetch(this: &sql::Db, query: sql::Query) { let _: sql::Result<Vec<sql::Row>> = sql::Db::fetch(this, query).await; }
    async fn db_fetch_optional(this: &sql::Db, query: sql::Query) { let _: sql::Result<Option<sql::Row>> = sql::Db::fetch_optional(this, query).await; }
    async fn db_fetch_one(this: &sql::Db, query: sql::Query) { let _: sql::Result<sql::Row> = sql::Db::fetch_one(this, query).await; }
    async fn db_execute(this: &sql::Db, query: sql::Query) { let _: sql::Result<u64> = sql::Db::execute(this, query).await; }
    async fn db_begin(this: &sql::Db) { let _: sql::Result<sql::Tx> = sql::Db::begin(this).await; }
    async fn db_begin_locked(this: &sql::Db, name: &'static str) { let _: sql::Result<sql::Tx> = sql::Db::begin_locked(this, name).await; }
    async fn db_begin_locked_and_fetch(this: &sql::Db, name: &'static str, select: &'static str) { let _: sql::Result<(sql::Tx, sql::Row)> = sql::Db::begin_locked_and_fetch(this, name, select).await; }
    async fn db_snapshot(this: &sql::Db) { let _: sql::Result<sql::Tx> = sql::Db::snapshot(this).await; }
    async fn db_listen(this: &sql::Db, channel: &str, hint: impl Fn() + Sync) { let _: std::convert::Infallible = sql::Db::listen(this, channel, hint).await; }
    async fn db_sync(this: &sql::Db) { let _: sql::Result<()> = sql::Db::sync(this).await; }
    fn db_close(this: &sql::Db) { let _: futures_util::future::BoxFuture<'_, ()> = sql::Db::close(this); }
    async fn db_try_hold(this: &sql::Db, name: &'static str) { let _: sql::Result<Option<sql::Hold>> = sql::Db::try_hold(this, name).await; }
    implements!(sql::Db: Clone, Send, Sync);
    fn dialect_variants() -> Vec<sql::Dialect> { vec![sql::Dialect::Sqlite, sql::Dialect::Postgres] }
    fn dialect_pick<T>(this: sql::Dialect, sqlite: T, postgres: T) { let _: T = sql::Dialect::pick(this, sqlite, postgres); }
    implements!(sql::Dialect: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    async fn hold_confirm(this: &mut sql::Hold) { let _: sql::Result<()> = sql::Hold::confirm(this).await; }
    implements!(sql::Hold: Send, Sync);
    fn query_bind(this: sql::Query, value: impl Into<sql::Value>) { let _: sql::Query = sql::Query::bind(this, value); }
    fn query_bind_list(this: sql::Query, values: impl IntoIterator<Item = impl Into<sql::Value>>) { let _: sql::Query = sql::Query::bind_list(this, values); }
    fn query_and(this: sql::Query, clause: &str, values: impl IntoIterator<Item = sql::Value>) { let _: sql::Query = sql::Query::and(this, clause, values); }
    fn query_unprepared(this: sql::Query) { let _: sql::Query = sql::Query::unprepared(this); }
    implements!(sql::Query: Clone, Debug, Send, Sync);
    fn sql(text: impl Into<std::borrow::Cow<'static, str>>) { let _: sql::Query = sql::sql(text); }
    fn row_variants() -> Vec<sql::Row> { vec![sql::Row::Sqlite(any::<sqlx::sqlite::SqliteRow>()), sql::Row::Postgres(any::<sqlx::postgres::PgRow>())] }
    fn row_get<'r, T>(this: &'r sql::Row, column: usize) where T: sqlx::Decode<'r, sqlx::sqlite::Sqlite> + sqlx::Type<sqlx::sqlite::Sqlite> + sqlx::Decode<'r, sqlx::postgres::Postgres> + sqlx::Type<sqlx::postgres::Postgres> { let _: sql::Result<T> = sql::Row::get(this, column); }
    fn row_count(this: &sql::Row, column: usize) { let _: sql::Result<u64> = sql::Row::count(this, column); }
    fn row_flag(this: &sql::Row, column: usize) { let _: sql::Result<bool> = sql::Row::flag(this, column); }
    fn row_time(this: &sql::Row, column: usize) { let _: sql::Result<chrono::DateTime<chrono::Utc>> = sql::Row::time(this, column); }
    fn row_optional_time(this: &sql::Row, column: usize) { let _: sql::Result<Option<chrono::DateTime<chrono::Utc>>> = sql::Row::optional_time(this, column); }
    implements!(sql::Row: Send, Sync);
    fn rows_push(this: &mut sql::Rows, row: impl IntoIterator<Item = sql::Value>) { let _: () = sql::Rows::push(this, row); }
    fn rows_len(this: &sql::Rows) { let _: usize = sql::Rows::len(this); }
    fn rows_is_empty(this: &sql::Rows) { let _: bool = sql::Rows::is_empty(this); }
    implements!(sql::Rows: Clone, Debug, Default, Send, Sync);
    fn durability_variants() -> Vec<sql::Durability> { vec![sql::Durability::Full, sql::Durability::Relaxed] }
    implements!(sql::Durability: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn tuning_literal() -> sql::Tuning { sql::Tuning { page_bytes: any::<u32>(), cache_mb: any::<u32>(), checkpoint_mb: any::<u32>() } }
    const _: sql::Tuning = sql::Tuning::USUAL;
    implements!(sql::Tuning: Clone, Copy, Debug, Send, Sync);
    fn tx_dialect(this: &sql::Tx) { let _: sql::Dialect = sql::Tx::dialect(this); }
    async fn tx_fetch(this: &mut sql::Tx, query: sql::Query) { let _: sql::Result<Vec<sql::Row>> = sql::Tx::fetch(this, query).await; }
    async fn tx_fetch_optional(this: &mut sql::Tx, query: sql::Query) { let _: sql::Result<Option<sql::Row>> = sql::Tx::fetch_optional(this, query).await; }
    async fn tx_fetch_one(this: &mut sql::Tx, query: sql::Query) { let _: sql::Result<sql::Row> = sql::Tx::fetch_one(this, query).await; }
    async fn tx_execute(this: &mut sql::Tx, query: sql::Query) { let _: sql::Result<u64> = sql::Tx::execute(this, query).await; }
    async fn tx_with_rows(this: &mut sql::Tx, text: &str, rows: sql::Rows) { let _: sql::Result<Vec<sql::Row>> = sql::Tx::with_rows(this, text, rows).await; }
    async fn tx_script(this: &mut sql::Tx, text: &str) { let _: sql::Result<()> = sql::Tx::script(this, text).await; }
    async fn tx_commit_with(this: sql::Tx, inserts: Vec<(&str, sql::Rows)>) { let _: sql::Result<()> = sql::Tx::commit_with(this, inserts).await; }
    async fn tx_commit(this: sql::Tx) { let _: sql::Result<()> = sql::Tx::commit(this).await; }
    implements!(sql::Tx: Send, Sync);
    fn value_variants() -> Vec<sql::Value> { vec![sql::Value::Int(any::<Option<i64>>()), sql::Value::Text(any::<Option<String>>()), sql::Value::Blob(any::<Option<Vec<u8>>>()), sql::Value::Uuid(any::<Option<uuid::Uuid>>())] }
    implements!(sql::Value: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn result_alias<T, E>(value: sql::Result<T, E>) -> Result<T, E> { value }
    fn error_variants() -> Vec<sql::Error> { vec![sql::Error::Driver(any::<sqlx::Error>()), sql::Error::Unreachable, sql::Error::TimedOut(any::<std::time::Duration>()), sql::Error::Url(any::<String>()), sql::Error::LockFile(any::<std::path::PathBuf>(), any::<std::io::Error>())] }
    fn error_is_duplicate(this: &sql::Error) { let _: bool = sql::Error::is_duplicate(this); }
    implements!(sql::Error: Debug, Display, Error, Send, Sync);
}

#[rustfmt::skip]
mod transfer_items {
    use super::*;

    fn layout_variants() -> Vec<transfer::Layout> { vec![transfer::Layout::Linkstone, transfer::Layout::Bitly, transfer::Layout::Shlink, transfer::Layout::ShlinkImport, transfer::Layout::Yourls, transfer::Layout::Kutt, transfer::Layout::Dub, transfer::Layout::Chhoto, transfer::Layout::Sink, transfer::Layout::UrlList, transfer::Layout::Other] }
    fn layout_as_str(this: transfer::Layout) { let _: &'static str = transfer::Layout::as_str(this); }
    implements!(transfer::Layout: Clone, Copy, Debug, Eq, PartialEq, Send, Sync);
    fn unreadable_variants() -> Vec<transfer::Unreadable> { vec![transfer::Unreadable::Empty, transfer::Unreadable::TooLarge, transfer::Unreadable::TooManyRows, transfer::Unreadable::RowTooLong(any::<u64>()), transfer::Unreadable::WorkbookTooLarge, transfer::Unreadable::Unsupported(any::<&'static str>()), transfer::Unreadable::NoHeader, transfer::Unreadable::NoLinks, transfer::Unreadable::Json { line: any::<u64>(), cause: any::<String>() }, transfer::Unreadable::Workbook(any::<String>()), transfer::Unreadable::Io(any::<std::io::Error>())] }
    fn unreadable_is_too_large(this: &transfer::Unreadable) { let _: bool = transfer::Unreadable::is_too_large(this); }
    implements!(transfer::Unreadable: Debug, Display, Error, Send, Sync);
    fn exported_literal() -> transfer::Exported { transfer::Exported { link: any::<domain::Link>(), short_url: any::<String>(), clicks: any::<u64>() } }
    implements!(transfer::Exported: Send, Sync);
    fn format_variants() -> Vec<transfer::Format> { vec![transfer::Format::Csv, transfer::Format::JsonLines] }
    fn format_parse(name: &str) { let _: Option<transfer::Format> = transfer::Format::parse(name); }
    fn format_extension(this: transfer::Format) { let _: &'static str = transfer::Format::extension(this); }
    fn format_media_type(this: transfer::Format) { let _: &'static str = transfer::Format::media_type(this); }
    fn format_header(this: transfer::Format) { let _: &'static str = transfer::Format::header(this); }
    fn format_write(this: transfer::Format, out: impl std::io::Write, links: &[transfer::Exported], now: domain::Time) { let _: std::io::Result<()> = transfer::Format::write(this, out, links, now); }
    implements!(transfer::Format: Clone, Copy, Debug, Default, Eq, PartialEq, Send, Sync);
    fn incoming_literal() -> transfer::Incoming { transfer::Incoming { line: any::<u64>(), domain: any::<Option<domain::Host>>(), alias: any::<Option<domain::Alias>>(), destination: any::<domain::Destination>(), status: any::<domain::RedirectStatus>(), forward_query: any::<bool>(), title: any::<Option<domain::Title>>(), tags: any::<domain::Tags>(), created_at: any::<Option<domain::Time>>(), expires_at: any::<Option<domain::Time>>(), disabled: any::<Option<domain::DisabledBy>>(), clicks: any::<u64>(), owner: any::<Option<String>>(), warnings: any::<Vec<transfer::Problem>>() } }
    implements!(transfer::Incoming: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn problem_literal() -> transfer::Problem { transfer::Problem { line: any::<u64>(), code: any::<&'static str>(), detail: any::<String>() } }
    fn problem_new(line: u64, code: &'static str, detail: impl Into<String>) { let _: transfer::Problem = transfer::Problem::new(line, code, detail); }
    implements!(transfer::Problem: Clone, Debug, Eq, PartialEq, Send, Sync);
    fn row_alias(value: transfer::Row) -> Result<transfer::Incoming, transfer::Problem> { value }
    fn source_open<F: std::io::Read + std::io::Seek>(file: F, now: domain::Time) { let _: Result<transfer::Source<F>, transfer::Unreadable> = <transfer::Source<F>>::open(file, now); }
    fn source_read<F: std::io::Read + std::io::Seek, E: From<transfer::Unreadable>>(this: &mut transfer::Source<F>, each: impl FnMut(transfer::Row) -> Result<(), E>) { let _: Result<(), E> = <transfer::Source<F>>::read(this, each); }
    fn source_layout<F: std::io::Read + std::io::Seek>(this: &transfer::Source<F>) { let _: transfer::Layout = <transfer::Source<F>>::layout(this); }
    fn source_rows<F: std::io::Read + std::io::Seek>(this: &transfer::Source<F>) { let _: u64 = <transfer::Source<F>>::rows(this); }
    fn source_notes<F: std::io::Read + std::io::Seek>(this: &transfer::Source<F>) { let _: Vec<String> = <transfer::Source<F>>::notes(this); }
    const _: u64 = transfer::MAX_FILE_BYTES;
}
