//! Every permission, in one function.

use linkstone_event_store::Scope;

use crate::{Denied, Principal};

/// Something that not everyone may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action<'a> {
    /// See this owner's links, with their history and clicks.
    ReadLinksOf(&'a str),
    /// List and export the links of all owners at once.
    ReadAllLinks,
    /// Create, import or change any link at all. It is asked before the link, and so its owner, is known.
    WriteLinks,
    /// Change this owner's links, or import links for them.
    WriteLinksOf(&'a str),
    /// Use an alias with characters beyond `A-Z a-z 0-9 _ -`.
    UseWideAlias,
    /// Disable a link so that its owner cannot enable it, and undo that.
    TakeDown,
    EraseLink,
    TransferLink,
    ManageTokens,
    /// See the state of the projections and nodes, and handle dead letters.
    Operate,
}

pub fn authorize(caller: &Principal, action: Action) -> Result<(), Denied> {
    let (needed, owner) = match action {
        Action::ReadLinksOf(owner) => (Scope::Read, Some(owner)),
        Action::WriteLinks => (Scope::Write, None),
        Action::WriteLinksOf(owner) => (Scope::Write, Some(owner)),
        Action::ReadAllLinks
        | Action::UseWideAlias
        | Action::TakeDown
        | Action::EraseLink
        | Action::TransferLink
        | Action::ManageTokens
        | Action::Operate => (Scope::Admin, None),
    };
    let held = caller.scope();
    // The scope comes first, so that the answer says nothing about whose a link is.
    if held < needed {
        Err(Denied::Scope { needed, held })
    } else if held < Scope::Admin && owner.is_some_and(|owner| owner != caller.owner()) {
        Err(Denied::OtherOwner)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use linkstone_domain::Time;
    use linkstone_event_store::Token;

    use super::*;

    #[test]
    fn each_scope_has_its_permissions() {
        let verdict = |scope, action| {
            let (id, owner) = ("1".into(), "ada".into());
            let token = Token { id, owner, scope, created_at: Time::UNIX_EPOCH, revoked_at: None };
            match authorize(&Principal::new(token, Instant::now()), action) {
                Ok(()) => "yes",
                Err(Denied::OtherOwner) => "hidden",
                Err(_) => "no",
            }
        };
        for (action, expected) in [
            (Action::ReadLinksOf("ada"), ["yes", "yes", "yes"]),
            (Action::ReadLinksOf("bob"), ["hidden", "hidden", "yes"]),
            (Action::WriteLinks, ["no", "yes", "yes"]),
            (Action::WriteLinksOf("ada"), ["no", "yes", "yes"]),
            (Action::WriteLinksOf("bob"), ["no", "hidden", "yes"]),
            (Action::ReadAllLinks, ["no", "no", "yes"]),
            (Action::UseWideAlias, ["no", "no", "yes"]),
            (Action::TakeDown, ["no", "no", "yes"]),
            (Action::EraseLink, ["no", "no", "yes"]),
            (Action::ManageTokens, ["no", "no", "yes"]),
            (Action::Operate, ["no", "no", "yes"]),
        ] {
            let verdicts = [Scope::Read, Scope::Write, Scope::Admin].map(|scope| verdict(scope, action));
            assert_eq!(verdicts, expected, "{action:?}");
        }
    }
}
