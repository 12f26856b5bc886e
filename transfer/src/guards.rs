//! Whether a link may arrive open. What its file says in a way that Linkstone cannot take over keeps it disabled, or at
//! least costs a warning.

use linkstone_domain::{DisabledBy, State, Time};

use crate::{
    BadRow, Layout,
    cells::Cells,
    clues::Clue,
    columns::Field,
    dates::{DateOrder, InvalidTime},
    values::{self, excerpt, trim},
};

pub(crate) fn disabled(cells: &mut Cells, state: State, now: Time) -> Result<Option<DisabledBy>, BadRow> {
    for &(clue, name, text) in &cells.record.clues {
        if matches!(clue, Clue::Closed | Clue::Open | Clue::Until | Clue::From | Clue::Doubt) {
            judge(cells, clue, name, trim(text), now);
        }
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
        Clue::Doubt if matches!(cells.record.layout, Layout::Dub | Layout::Bitly) && flag == Some(true) => {
            cells.warn_of_archive();
        }
        Clue::Doubt if is_set => {
            cells.warn(
                "not_imported",
                format!("{} is not imported, so the link leads everyone to its destination", name()),
            );
        }
        _ => {}
    }
}
