//! Feeds and their items, as the API shows them and as webhooks post them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::draft::present;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewFeed)]
pub struct FeedDraft {
    /// `link.clicked`, or `link.` and the type of an event, such as `link.created`. `*` stands for all, also later ones.
    #[schema(min_items = 1, example = json!(["link.clicked"]))]
    pub types: Vec<String>,
    /// Only links with this tag, in any case.
    #[schema(max_length = 64, example = "newsletter")]
    pub tag: Option<String>,
    /// Where the items are also posted.
    #[schema(max_length = 2048)]
    pub url: Option<String>,
    /// For admins: another owner than their own, or `*` for the links of every owner.
    #[schema(max_length = 64)]
    pub owner: Option<String>,
}

/// A field that is left out stays as it is. Items that the feed has stay too.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = FeedChange)]
pub struct FeedEdit {
    /// As in a new feed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, min_items = 1, example = json!(["link.clicked"]))]
    pub types: Option<Vec<String>>,
    /// `null` stands for all links.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, max_length = 64)]
    pub tag: Option<Option<String>>,
    /// `null` ends the posting. A feed that had none gets a `secret`, and posts the items from then on.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, max_length = 2048)]
    pub url: Option<Option<String>>,
    /// While a webhook is paused, its items wait. Whoever resumes one whose maker has left then answers for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub paused: Option<bool>,
    /// For admins: `*` widens the feed to the links of every owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, max_length = 64)]
    pub owner: Option<String>,
}

/// A person, or a token.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedMaker {
    /// The token's id, or the person's.
    #[schema(example = "3f9a1c27b04e")]
    pub token_id: String,
    /// The person's email address, unless they have been forgotten.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub user: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedList {
    /// Newest first.
    pub feeds: Vec<FeedView>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Feed)]
pub struct FeedView {
    #[schema(example = "01a2f3c4-5d6e-7f80-9a1b-2c3d4e5f6a7b")]
    pub id: Uuid,
    #[schema(example = "marketing")]
    pub owner: String,
    #[schema(example = json!(["link.clicked"]))]
    pub types: Vec<String>,
    #[schema(required)]
    pub tag: Option<String>,
    #[schema(required)]
    pub url: Option<String>,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub created_at: DateTime<Utc>,
    /// `null` for a feed from before makers were recorded.
    #[schema(required)]
    pub made_by: Option<FeedMaker>,
    /// Only if someone else has since set the `url`, or resumed it after its maker left. It is paused if they lose the team.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub kept_by: Option<FeedMaker>,
    /// Whether its items wait, and are not posted.
    pub paused: bool,
    /// How many items can be read.
    pub kept_items: u64,
    /// Only for a feed with a `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub delivery: Option<DeliveryView>,
    /// Only in the answer that first gives the feed a `url`. It verifies what is posted there.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub secret: Option<String>,
}

/// How the posting of a feed's items goes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Delivery)]
pub struct DeliveryView {
    /// Items that the receiver has yet to accept.
    pub pending_items: u64,
    /// How long the oldest of them has waited.
    pub lag_seconds: u64,
    /// Items that were no longer kept when their turn came.
    pub missed_items: u64,
    /// Attempts that have failed since the last success.
    pub failures: u64,
    /// Why the last attempt failed, unless it succeeded.
    #[schema(required)]
    pub last_error: Option<String>,
    #[schema(required)]
    pub last_success_at: Option<DateTime<Utc>>,
    /// After a failure: no attempt begins before this.
    #[schema(required)]
    pub retry_at: Option<DateTime<Utc>>,
    /// `requested`, `receiver_gone` after a 410, or `maker_left`. `null` unless the feed is paused.
    #[schema(required)]
    pub paused_because: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ItemsQuery {
    /// The `next_cursor` of the page before. Without it, the page starts at the oldest item that is kept.
    pub cursor: Option<String>,
    /// Items on a page, at most.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedPage {
    /// Oldest first. Empty if there are no more for now.
    pub items: Vec<FeedItem>,
    /// Where the next page starts, also if this one is empty.
    pub next_cursor: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedItem {
    /// The same whenever this event or click is shown or posted.
    #[schema(example = "7c9e6679-7425-40de-944b-e07fc1f90ae7")]
    pub id: Uuid,
    /// `link.clicked`, or `link.` and the type of an event. More may come.
    #[serde(rename = "type")]
    #[schema(example = "link.clicked")]
    pub kind: String,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub at: DateTime<Utc>,
    pub link: ItemLink,
    /// For a click `bot`, and a field for each filter of a report. Its `destination` is `null` once the link is erased or
    /// has another owner. For an event, what the link's history shows.
    #[schema(value_type = Object, example = json!({"country": "DE", "device": "mobile", "referrer": "direct", "os": "ios",
        "browser": "instagram", "source": "none", "destination": "https://example.com/spring", "bot": false}))]
    pub data: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ItemLink {
    #[schema(example = "01a2f3c4-5d6e-7f80-9a1b-2c3d4e5f6a7b")]
    pub id: Uuid,
    #[schema(example = "https://s.example/spring")]
    pub short_url: String,
    /// `null` if the link has none, or has been erased.
    #[schema(required, example = "customer-1042")]
    pub external_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FeedTest {
    /// Whether the receiver answered with a 2xx status.
    pub delivered: bool,
    #[schema(required)]
    pub error: Option<String>,
}

impl FeedMaker {
    /// In words.
    pub fn name(&self) -> String {
        match &self.user {
            Some(email) => email.clone(),
            None if self.token_id.starts_with("user-") => self.token_id.clone(),
            None => format!("token {}", self.token_id),
        }
    }
}
