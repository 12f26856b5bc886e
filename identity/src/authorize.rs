//! Every permission, in one function.

use crate::{Denied, Principal, role::Rank};

/// Something that not everyone may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    /// See this owner's links, with their history and clicks.
    ReadLinksOf(&'a str),
    /// List and export the links of all owners at once.
    ReadAllLinks,
    /// Create, import or change any link at all. It is asked before the link, and so its owner, is known.
    WriteLinks,
    /// Change this owner's links, or import links for them.
    WriteLinksOf(&'a str),
    /// Let anyone with a URL read a report on this owner's links, and end that.
    ShareReportsOf(&'a str),
    /// Use an alias with characters beyond `A-Z a-z 0-9 _ -`.
    UseWideAlias,
    /// Choose an alias on a domain that may have lost some.
    UseLockedAlias,
    /// Disable a link so that its owner cannot enable it, and undo that.
    TakeDown,
    /// Erase a link that one may change: for admins, and for the writers of a team that has `may_erase`.
    EraseLink,
    /// Make links on a domain that is kept for these owners. With none, it is for all.
    UseDomainOf(&'a [String]),
    /// Add, change and remove domains.
    ManageDomains,
    TransferLink,
    /// Block hosts and suspend owners.
    ManageAbuse,
    ReadFeedsOf(&'a str),
    /// For a manager, and for a token that may write, since that is what a back end has. Not for an editor.
    ManageFeedsOf(&'a str),
    /// See this team's members, invitations and tokens.
    ReadTeam(&'a str),
    /// Change them.
    ManageTeam(&'a str),
    /// See, make and revoke the tokens of every owner and scope.
    ManageTokens,
    /// See and disable anyone, make admins, map groups to teams, change owners' settings, and read the audit log.
    ManagePeople,
    /// See the state of the projections and nodes, and handle dead letters.
    Operate,
}

pub fn authorize(caller: &Principal, action: Action) -> Result<(), Denied> {
    let is_person = caller.email().is_some();
    let (needed, owner) = match action {
        Action::ReadLinksOf(owner) | Action::ReadFeedsOf(owner) => (Rank::Read, Some(owner)),
        Action::WriteLinks => (Rank::Write, None),
        Action::WriteLinksOf(owner) | Action::ShareReportsOf(owner) => (Rank::Write, Some(owner)),
        Action::ManageFeedsOf(owner) => (if is_person { Rank::Manage } else { Rank::Write }, Some(owner)),
        Action::ReadTeam(owner) | Action::ManageTeam(owner) => (Rank::Manage, Some(owner)),
        Action::EraseLink if caller.is_in_erasing_team() => (Rank::Write, None),
        Action::UseDomainOf(owners) => {
            let is_listed = owners.is_empty() || owners.iter().any(|owner| owner == caller.owner());
            return if is_listed || caller.rank() == Rank::Admin { Ok(()) } else { Err(Denied::Domain) };
        }
        Action::ReadAllLinks
        | Action::ManageDomains
        | Action::UseWideAlias
        | Action::UseLockedAlias
        | Action::TakeDown
        | Action::EraseLink
        | Action::TransferLink
        | Action::ManageAbuse
        | Action::ManageTokens
        | Action::ManagePeople
        | Action::Operate => (Rank::Admin, None),
    };
    let held = caller.rank();
    let only_reads = needed == Rank::Read || matches!(action, Action::ReadTeam(_));
    // The owner comes last, so that the answer says nothing about whose a link is.
    if held < needed && is_person {
        Err(Denied::Role(needed.holders()))
    } else if held < needed {
        Err(Denied::Scope { needed: needed.scope(), held: held.scope() })
    } else if caller.is_suspended() && !only_reads {
        Err(Denied::Suspended)
    } else if held < Rank::Admin && owner.is_some_and(|owner| owner != caller.owner()) {
        Err(if matches!(action, Action::ReadTeam(_) | Action::ManageTeam(_)) {
            Denied::OtherTeam
        } else {
            Denied::OtherOwner
        })
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::holder::{Holder, Team};

    #[test]
    fn each_scope_and_role_has_its_permissions() {
        let verdict = |action, (is_person, rank, suspended): (bool, _, _)| {
            let holder = Holder {
                email: is_person.then(|| "ada@example.com".into()),
                teams: vec![Team { owner: "ada".into(), rank, suspended, may_erase: false }],
                ..Holder::default()
            };
            match authorize(&Principal::new(holder, Instant::now()), action) {
                Ok(()) => 'y',
                Err(Denied::OtherOwner | Denied::OtherTeam) => 'h',
                Err(Denied::Suspended) => 's',
                Err(_) => '-',
            }
        };
        // Yes, hidden, suspended or no: for tokens to read and write, a viewer, an editor, a manager, a suspended
        // manager, and an admin in a suspended team.
        let callers = [
            (false, Rank::Read, false),
            (false, Rank::Write, false),
            (true, Rank::Read, false),
            (true, Rank::Write, false),
            (true, Rank::Manage, false),
            (true, Rank::Manage, true),
            (true, Rank::Admin, true),
        ];
        for (action, expected) in [
            (Action::ReadLinksOf("ada"), "yyyyyyy"),
            (Action::ReadLinksOf("bob"), "hhhhhhy"),
            (Action::WriteLinks, "-y-yysy"),
            (Action::WriteLinksOf("ada"), "-y-yysy"),
            (Action::WriteLinksOf("bob"), "-h-hhsy"),
            (Action::ReadFeedsOf("ada"), "yyyyyyy"),
            (Action::ManageFeedsOf("ada"), "-y--ysy"),
            (Action::ReadTeam("ada"), "----yyy"),
            (Action::ManageTeam("ada"), "----ysy"),
            (Action::ManageTeam("bob"), "----hsy"),
            (Action::ReadAllLinks, "------y"),
            (Action::UseWideAlias, "------y"),
            (Action::TakeDown, "------y"),
            (Action::EraseLink, "------y"),
            (Action::TransferLink, "------y"),
            (Action::ManageAbuse, "------y"),
            (Action::ManageTokens, "------y"),
            (Action::ManagePeople, "------y"),
            (Action::Operate, "------y"),
            (Action::ManageDomains, "------y"),
            (Action::UseDomainOf(&[]), "yyyyyyy"),
            (Action::UseDomainOf(&["ada".into()]), "yyyyyyy"),
            (Action::UseDomainOf(&["bob".into()]), "------y"),
        ] {
            assert_eq!(
                String::from_iter(callers.map(|caller| verdict(action, caller))),
                expected,
                "{action:?}"
            );
        }
    }
}
