//! The API's requests and answers, written once for the server and the command line.
//!
//! The doc comments and `schema` attributes here become the OpenAPI document.

mod abuse;
mod audit;
mod batch;
mod brand;
mod campaign;
mod dimensions;
mod domain;
mod draft;
mod feed;
mod history;
mod import;
mod link;
mod list;
mod owner;
mod page;
mod password;
mod person;
mod problem;
mod qr;
mod report;
mod rule;
mod share;
mod statement;
mod token;

pub use abuse::{BlockList, BlockView, NewBlock, OwnerStanding, Suspension, TakedownView};
pub use audit::{AuditActor, AuditEntryView, AuditLogPage};
pub use batch::{BatchBody, BatchResult, BatchResults, BulkBody, MAX_BATCH_LINKS};
pub use brand::{BrandEdit, BrandView, logo_file, logo_url};
pub use campaign::{SplitShare, SplitView, UtmQuery, UtmValues, WinnerBody};
pub use dimensions::{Breakdowns, ClickFilter, ClickFilterOfMany};
pub use domain::{
    CertificateView, DomainEdit, DomainList, DomainView, MissingList, MissingQuery, MissingView,
};
pub use draft::{LinkDraft, LinkEdit, PropertiesView, present};
pub use feed::{
    DeliveryView, FeedDraft, FeedEdit, FeedItem, FeedList, FeedMaker, FeedPage, FeedTest, FeedView, ItemLink,
    ItemsQuery,
};
pub use history::{EventActor, HistoryQuery, LinkEvent, LinkHistory};
pub use import::{
    ImportLine, ImportProgress, ImportReport, ImportShape, ImportedColumn, Placement, PreviewedLink,
    RowProblem,
};
pub use link::{
    EnforcementDetails, HealthView, LinkDetails, ReasonBody, TransferBody, UnconfirmedNode, Warning,
};
pub use list::{LinkList, ListFilter};
pub use owner::{
    MemberEdit, MemberList, MemberView, OwnerList, OwnerSettingsEdit, OwnerSettingsView, OwnerView,
};
pub use page::PageQuery;
pub use password::Password;
pub use person::{InvitationDraft, InvitationView, PersonList, PersonTeam, PersonView};
pub use problem::ProblemBody;
pub use qr::QrQuery;
pub use report::{
    AnalyticsQuery, BucketView, ClickExportQuery, ClickFigures, ReportFilter, ReportView, TagList, TagUse,
    TopLink, TopQuery,
};
pub use share::{ShareDraft, ShareFilter, ShareList, ShareView};
pub use statement::{AboutLink, KeySet, LinkClaims, SigningKeyView};
pub use token::{TokenDraft, TokenFilter, TokenList, TokenView};
