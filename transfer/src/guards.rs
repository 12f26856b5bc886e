//! Whether a link may arrive open. What its file says in a way that Linkstone cannot take over keeps it disabled, or at
//! least costs a warning.

use linkstone_domain::{Alias, DisabledBy, State, Time};

use crate::{
    BadRow, Layout,
    cells::Cells,
    clues::Clue,
    columns::Field,
    dates::{DateOrder, InvalidTime},
    values::{self, excerpt, is_url, trim},
};

const NAMED_ALIAS_COLUMNS: usize = 5;

pub(crate) fn disabled(cells: &mut Cells, state: State, now: Time) -> Result<Option<DisabledBy>, BadRow> {
    if cells.flag(Field::HasPassword, "has_password")? == Some(true) {
        cells.close("had a password, which no export holds");
    }
    let mut may_be_aliases = Vec::new();
    for &(clue, name, text) in &cells.record.clues {
        let text = trim(text);
        if clue != Clue::Alias {
            judge(cells, clue, name, text, now);
        } else if may_be_aliases.len() < NAMED_ALIAS_COLUMNS && could_be_alias(text) {
            may_be_aliases.push(excerpt(name));
        }
    }
    if !may_be_aliases.is_empty() {
        let names = may_be_aliases.join(" or ");
        cells.warn(
            "new_alias",
            format!("the link gets a new alias; if {names} holds its alias, rename that to \"Alias\""),
        );
    }

    let by = cells.filled(Field::DisabledBy).filter(|_| cells.record.layout == Layout::Linkstone);
    // An export names who disabled a link that has since expired; somebody who edits the state means the state.
    let by = by.filter(|_| state != State::Active);
    let is_off = state == State::Disabled
        || cells.is_closed()
        || by.is_some()
        || cells.flag(Field::Enabled, "enabled")? == Some(false)
        || cells.flag(Field::Disabled, "disabled")? == Some(true);
    Ok(is_off.then_some(if by == Some("admin") { DisabledBy::Admin } else { DisabledBy::Owner }))
}

/// The value is never shown, since it may be a secret.
fn judge(cells: &mut Cells, clue: Clue, name: &str, text: &str, now: Time) {
    let (flag, time) = (values::flag(text), DateOrder::default().read(text));
    let says_nothing = time == Ok(None) || matches!(text, "[]" | "{}");
    let is_set = !says_nothing && flag != Some(false);
    let (is_past, is_ahead) =
        (time.is_ok_and(|at| at.is_some_and(|at| at <= now)), time.is_ok_and(|at| at > Some(now)));
    let is_ambiguous = time == Err(InvalidTime::Ambiguous);
    let name = || excerpt(name);
    match clue {
        Clue::Closed if is_set => cells.close(&format!("has a value under {}", name())),
        Clue::Open if flag == Some(false) => cells.close(&format!("has a no under {}", name())),
        Clue::Until if flag == Some(true) || is_set && (is_past || is_ambiguous) => {
            cells.close(&format!("may have ended, by {}", name()));
        }
        Clue::From if flag.is_none() && (is_ahead || is_ambiguous) => {
            cells.close(&format!("may not have started, by {}", name()));
        }
        Clue::Until if is_set => {
            cells.warn(
                "not_imported",
                format!("{} is not imported; if it is the link's expiry, rename it to \"Expires\"", name()),
            );
        }
        // These tools go on redirecting an archived link.
        Clue::Doubt if matches!(cells.record.layout, Layout::Dub | Layout::Bitly) && flag.is_some() => {}
        Clue::Doubt if is_set => {
            cells.warn(
                "not_imported",
                format!("{} is not imported, so the link leads everyone to its destination", name()),
            );
        }
        _ => {}
    }
}

fn could_be_alias(text: &str) -> bool {
    let is_short_url = is_url(text) || text.contains('/') && !text.contains(' ');
    !values::is_nothing(text) && (is_short_url || Alias::parse(text).is_ok())
}
