//! Where a command on domains, people or tokens is carried out: on the store itself, or by a server. The same code runs in
//! either case, and gives the same answers.

use anyhow::{Context, Result};
use linkstone_api_types::{
    AuditLogPage, DomainEdit, DomainList, DomainView, InvitationDraft, InvitationView, KeySet, MemberEdit,
    MemberList, MemberView, MissingList, MissingQuery, OwnerList, PageQuery, PersonList, PersonView,
    TokenDraft, TokenFilter, TokenList, TokenView,
};
use linkstone_domain::Host;
use linkstone_event_store::{EventStore, click_log::ClickLog};
use linkstone_identity::{Directory, Owner, Principal};
use linkstone_management::{Management, PersonChange, Unconfirmed};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use ureq::http::Method;
use url::Url;

use crate::{
    client::{Api, segment},
    output,
};

pub const PAGE_ITEMS: usize = 1000;

pub enum Backend {
    Store(Box<Local>),
    Server(Api),
}

pub struct Local {
    store: EventStore,
    /// Only for the commands that need it.
    click_log: Option<ClickLog>,
    management: Management,
    operator: Principal,
}

impl Backend {
    pub fn of_store(store: &EventStore) -> Self {
        let management = Management::new(store.clone(), Directory::new(store));
        Self::Store(Box::new(Local {
            store: store.clone(),
            click_log: None,
            management,
            operator: Principal::operator(),
        }))
    }

    pub fn with_click_log(mut self, click_log: &ClickLog) -> Self {
        if let Self::Store(local) = &mut self {
            local.click_log = Some(click_log.clone());
        }
        self
    }

    pub async fn keys(&self) -> Result<KeySet> {
        match self {
            Self::Store(local) => Ok(local.management.keys().await?),
            Self::Server(api) => Ok(api.get("/-/keys", &[])?),
        }
    }

    pub async fn rotate_key(&self) -> Result<KeySet> {
        match self {
            Self::Store(local) => Ok(local.management.rotate_key(&local.operator).await?),
            Self::Server(api) => Ok(serde_json::from_value(api.post_once("/v1/keys", &json!({}))?)?),
        }
    }

    pub async fn domains(&self) -> Result<Vec<DomainView>> {
        every_page(async |page| {
            let DomainList { domains, next_cursor } = match self {
                Self::Store(local) => local.management.domains(&local.operator, page).await?,
                Self::Server(api) => get_page(api, "/v1/domains", page)?,
            };
            Ok((domains, next_cursor))
        })
        .await
    }

    /// The domain that answers on this host.
    pub async fn find_domain(&self, host: &Host) -> Result<DomainView> {
        match self {
            Self::Store(local) => Ok(local.management.domain_on(&local.operator, host.as_str()).await?),
            Self::Server(api) => {
                // The route takes only a domain's own host, but the list knows its others.
                let mut domains = self.domains().await?;
                domains.retain(|domain| domain.certificates.iter().any(|it| it.host == host.as_str()));
                match domains.pop() {
                    Some(domain) => Ok(domain),
                    None => Ok(api.get(&format!("/v1/domains/{}", segment(host.as_str())), &[])?),
                }
            }
        }
    }

    pub async fn put_domain(&self, name: &str, edit: &DomainEdit) -> Result<DomainView> {
        match self {
            Self::Store(local) => Ok(local.management.put_domain(&local.operator, name, edit).await?.view),
            Self::Server(api) => send(api, Method::PUT, &format!("/v1/domains/{}", segment(name)), edit),
        }
    }

    pub async fn missing_aliases(&self, name: &str, limit: u16) -> Result<MissingList> {
        let query = MissingQuery { limit: Some(limit.to_string()) };
        match self {
            Self::Store(local) => {
                let click_log = local.click_log.as_ref().context("the click log is not open")?;
                Ok(local.management.missing_aliases(&local.operator, name, &query, click_log).await?)
            }
            Self::Server(api) => {
                Ok(api.get(&format!("/v1/domains/{}/missing?limit={limit}", segment(name)), &[])?)
            }
        }
    }

    /// A server does not say which nodes have yet to confirm a removal.
    pub async fn remove_domain(&self, name: &str) -> Result<Unconfirmed> {
        match self {
            Self::Store(local) => Ok(local.management.remove_domain(&local.operator, name).await?),
            Self::Server(api) => {
                api.delete(&format!("/v1/domains/{}", segment(name)))?;
                Ok(Unconfirmed::default())
            }
        }
    }

    pub async fn note_if_new(&self, owner: &Owner) -> Result<()> {
        let owners = every_page(async |page| {
            let OwnerList { owners, next_cursor } = match self {
                Self::Store(local) => local.management.owners(&local.operator, page, &[]).await?,
                Self::Server(api) => get_page(api, "/v1/owners", page)?,
            };
            Ok((owners, next_cursor))
        });
        output::note_if_new_team(owner.as_str(), owners.await?.into_iter().map(|known| known.standing.owner));
        Ok(())
    }

    pub async fn members(&self, owner: &str) -> Result<Vec<MemberView>> {
        every_page(async |page| {
            let MemberList { members, next_cursor } = match self {
                Self::Store(local) => local.management.members(&local.operator, owner, page).await?,
                Self::Server(api) => get_page(api, &format!("/v1/owners/{}/members", segment(owner)), page)?,
            };
            Ok((members, next_cursor))
        })
        .await
    }

    pub async fn put_member(
        &self,
        owner: &str,
        email: &str,
        edit: &MemberEdit,
        base_url: Option<Url>,
    ) -> Result<MemberView> {
        match self {
            Self::Store(local) => {
                let base_url = local.base_url(base_url).await?;
                Ok(local.management.put_member(&local.operator, owner, email, edit, &base_url).await?.view)
            }
            Self::Server(api) => send(api, Method::PUT, &member_path(owner, email), edit),
        }
    }

    pub async fn remove_member(&self, owner: &str, email: &str) -> Result<()> {
        match self {
            Self::Store(local) => Ok(local.management.remove_member(&local.operator, owner, email).await?),
            Self::Server(api) => Ok(api.delete(&member_path(owner, email))?),
        }
    }

    pub async fn people(&self) -> Result<Vec<PersonView>> {
        every_page(async |page| {
            let PersonList { people, next_cursor } = match self {
                Self::Store(local) => local.management.people(&local.operator, page).await?,
                Self::Server(api) => get_page(api, "/v1/people", page)?,
            };
            Ok((people, next_cursor))
        })
        .await
    }

    pub async fn person(&self, email: &str) -> Result<PersonView> {
        match self {
            Self::Store(local) => Ok(local.management.person(&local.operator, email).await?),
            Self::Server(api) => Ok(api.get(&format!("/v1/people/{}", segment(email)), &[])?),
        }
    }

    pub async fn change_person(&self, email: &str, change: PersonChange) -> Result<PersonView> {
        let verb = match change {
            PersonChange::Disable => "disable",
            PersonChange::Enable => "enable",
            PersonChange::Forget => "forget",
            PersonChange::RemoveSecondFactor => "remove-second-factor",
        };
        match self {
            Self::Store(local) => Ok(local.management.change_person(&local.operator, email, change).await?),
            Self::Server(api) => {
                send(api, Method::POST, &format!("/v1/people/{}/{verb}", segment(email)), &json!({}))
            }
        }
    }

    pub async fn invite(
        &self,
        email: &str,
        draft: &InvitationDraft,
        base_url: Option<Url>,
    ) -> Result<InvitationView> {
        match self {
            Self::Store(local) => {
                let base_url = local.base_url(base_url).await?;
                Ok(local.management.invite(&local.operator, email, draft, &base_url).await?)
            }
            Self::Server(api) => {
                send(api, Method::POST, &format!("/v1/people/{}/invite", segment(email)), draft)
            }
        }
    }

    pub async fn create_token(&self, draft: &TokenDraft) -> Result<TokenView> {
        match self {
            Self::Store(local) => Ok(local.management.create_token(&local.operator, draft).await?),
            Self::Server(api) => Ok(serde_json::from_value(api.post_once("/v1/tokens", &json!(draft))?)?),
        }
    }

    pub async fn tokens(&self) -> Result<Vec<TokenView>> {
        every_page(async |page| {
            let TokenList { tokens, next_cursor } = match self {
                Self::Store(local) => {
                    local.management.tokens(&local.operator, &TokenFilter::default(), page).await?
                }
                Self::Server(api) => get_page(api, "/v1/tokens", page)?,
            };
            Ok((tokens, next_cursor))
        })
        .await
    }

    pub async fn revoke_token(&self, id: &str) -> Result<()> {
        match self {
            Self::Store(local) => Ok(local.management.revoke_token(&local.operator, id).await?),
            Self::Server(api) => Ok(api.delete(&format!("/v1/tokens/{}", segment(id)))?),
        }
    }

    pub async fn audit_log(&self, page: &PageQuery) -> Result<AuditLogPage> {
        match self {
            Self::Store(local) => Ok(local.management.audit_log(&local.operator, page).await?),
            Self::Server(api) => get_page(api, "/v1/audit-log", page),
        }
    }
}

impl Local {
    async fn base_url(&self, given: Option<Url>) -> Result<Url> {
        let stored = self.store.settings.base_url().await?.and_then(|url| url.parse().ok());
        given.or(stored).context("no server has said where its dashboard is; give --base-url")
    }
}

/// `read` returns a page's items and the cursor of the next.
async fn every_page<T>(read: impl AsyncFn(&PageQuery) -> Result<(Vec<T>, Option<String>)>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    let mut page = PageQuery { limit: Some(PAGE_ITEMS.to_string()), cursor: None };
    loop {
        let (items, next_cursor) = read(&page).await?;
        all.extend(items);
        if next_cursor.is_none() {
            return Ok(all);
        }
        page.cursor = next_cursor;
    }
}

fn get_page<T: DeserializeOwned>(api: &Api, path: &str, page: &PageQuery) -> Result<T> {
    Ok(api.get(path, &[("limit", page.limit.as_deref()), ("cursor", page.cursor.as_deref())])?)
}

fn send<T: DeserializeOwned>(api: &Api, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
    let answer = api.send(method, path, &json!(body), None)?;
    serde_json::from_value(answer).context("the server's answer is not one that this version can read")
}

fn member_path(owner: &str, email: &str) -> String {
    format!("/v1/owners/{}/members/{}", segment(owner), segment(email))
}
