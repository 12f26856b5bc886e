//! Many creates or changes in one request.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{LinkDetails, LinkDraft, ProblemBody};

pub const MAX_BATCH_LINKS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Batch)]
pub struct BatchBody {
    /// Up to 1,000, of which 50 may have a password.
    // Each is read by itself, so that one of the wrong shape fails alone.
    #[schema(value_type = Vec<ItemSchema>, max_items = 1000)]
    #[serde(deserialize_with = "bounded_items")]
    pub links: Vec<Box<RawValue>>,
}

#[derive(ToSchema)]
#[schema(as = BatchLink)]
#[expect(dead_code, reason = "it only describes an item in the OpenAPI document")]
struct ItemSchema {
    #[serde(flatten)]
    #[schema(inline)]
    pub link: LinkDraft,
    /// As the `Idempotency-Key` of a single create, and interchangeable with it.
    #[schema(min_length = 1, max_length = 128, example = "order-1042")]
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = BulkChange)]
pub struct BulkBody {
    /// Needed unless there is an `external_id`.
    #[schema(max_items = 1000, example = json!(["01900000-0000-7000-8000-000000000000"]))]
    pub ids: Option<Vec<Uuid>>,
    /// For `erase`, in place of `ids`: the owner's links that have exactly this one.
    #[schema(max_length = 255)]
    pub external_id: Option<String>,
    /// For admins, with `external_id`: another owner than their own.
    #[schema(max_length = 64)]
    pub owner: Option<String>,
    /// `tag`, `disable`, `enable`, `expire` or `erase`.
    #[schema(example = "tag")]
    pub action: String,
    /// For `tag`. A link keeps its other tags.
    #[schema(example = json!(["spring"]))]
    pub add_tags: Option<Vec<String>>,
    /// For `tag`, in any case.
    pub remove_tags: Option<Vec<String>>,
    /// For `disable`, `enable` and `expire`. It is kept in each link's history.
    #[schema(max_length = 1000)]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BatchResults {
    /// One for each link of the request, in its order.
    pub results: Vec<BatchResult>,
    /// Only for an `external_id`: whether it has more links than one request erases. If so, send the request again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub has_more: Option<bool>,
}

/// What a request for this link alone would have answered.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BatchResult {
    /// Below 300 with `link`, and else that of `problem`.
    #[schema(example = 201)]
    pub status: u16,
    /// Only for an `external_id`: the link that this result is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub id: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub link: Option<LinkDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub problem: Option<ProblemBody>,
}

/// A body can list millions of tiny items, which would take many times its size to hold. This stops at one too many.
fn bounded_items<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Box<RawValue>>, D::Error> {
    struct Items;

    impl<'de> Visitor<'de> for Items {
        type Value = Vec<Box<RawValue>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element()? {
                if items.len() == MAX_BATCH_LINKS {
                    return Err(A::Error::custom(format_args!("a request takes {MAX_BATCH_LINKS} items")));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    list.deserialize_seq(Items)
}
