//! Making, listing and revoking tokens.

use linkstone_api_types::{PageQuery, TokenDraft, TokenFilter, TokenList, TokenView};
use linkstone_identity::{Action, Error, NewToken, Principal, Scope, TokenDetails, authorize};
use linkstone_service_core::{Problem, Result, input};

use crate::{Management, paging::Page};

impl Management {
    /// The answer has the secret.
    pub async fn create_token(&self, caller: &Principal, draft: &TokenDraft) -> Result<TokenView> {
        authorize(caller, Action::ManageTeam(caller.owner()))?;
        let mut new = NewToken::parse(&draft.owner, draft.scope.as_deref().unwrap_or(Scope::Write.as_str()))?;
        new.name = draft.name.clone();
        new.expires_at = input::expiry(draft.expires_at.as_deref())?;
        new.as_uuid = draft.uuid.unwrap_or(false);
        let (details, secret) = self.directory.create_token(caller, new).await?;
        Ok(TokenView { token: Some(secret), ..view(details) })
    }

    pub async fn tokens(
        &self,
        caller: &Principal,
        filter: &TokenFilter,
        query: &PageQuery,
    ) -> Result<TokenList> {
        authorize(caller, Action::ReadTeam(caller.owner()))?;
        let page = Page::of(query)?;
        let owner = input::parameter("owner", &filter.owner)?;
        let mut tokens =
            self.directory.tokens_after(caller, owner, page.after.as_deref(), page.items_to_read()).await?;
        let next_cursor = page.cut(&mut tokens, |details| &details.token.id);
        Ok(TokenList { tokens: tokens.into_iter().map(view).collect(), next_cursor })
    }

    /// When this returns, no process accepts the token.
    pub async fn revoke_token(&self, caller: &Principal, id: &str) -> Result<()> {
        match self.directory.revoke_token(caller, id).await {
            Err(Error::NotFound(what)) => {
                Err(Problem::not_found(format!("{what}; `linkstone token list` shows them")))
            }
            revoked => Ok(revoked?),
        }
    }
}

fn view(TokenDetails { token, name, made_by, expires_at, last_used_at }: TokenDetails) -> TokenView {
    TokenView {
        id: token.id,
        owner: token.owner,
        scope: token.scope.as_str().to_owned(),
        name,
        made_by,
        created_at: token.created_at,
        expires_at,
        last_used_at,
        revoked_at: token.revoked_at,
        token: None,
    }
}
