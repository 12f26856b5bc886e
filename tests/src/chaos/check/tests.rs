//! Made-up histories of one link, `a`. Times are in seconds.

mod around_links;

use super::{Rule::*, *};
use crate::chaos::history::{Fed, FeedItem, Injected, Jump, Micros, State, Terms, Visitor, destination};

const SECOND: Micros = 1_000_000;
const DAY: Micros = 86_400;
const PLAIN: Terms = Terms { editable: false, starts: None, password: None, max_visits: None };
const CREATE: Command = Command::Create { key: 1, expires: None, terms: PLAIN };
const EDIT: Command = Command::Edit { tag: 4 };
const DISABLE: Command = Command::Disable { tag: 2 };
const ENABLE: Command = Command::Enable { tag: 3 };

/// Created at 0 to 1, and expiring then if at all.
fn created(expires: Option<Micros>) -> History {
    created_by(Command::Create { key: 1, expires: expires.map(|time| time * SECOND), terms: PLAIN })
}

fn created_with(terms: Terms) -> History {
    created_by(Command::Create { key: 1, expires: None, terms })
}

fn created_by(command: Command) -> History {
    let link = StoredLink {
        id: "id".into(),
        events: Vec::new(),
        clicks: 0,
        reported: None,
        shows_destination: false,
    };
    History { links: Some([("a".into(), link)].into()), ..History::default() }
        .call(0, 1, command, Answer::Created { id: "id".into() })
        .event(0, command)
}

/// And disabled at 10 to 11, in force from then.
fn disabled(in_force: Micros) -> History {
    created(None).call(10, 11, DISABLE, shows(2, State::Disabled, in_force)).event(10, DISABLE)
}

fn shows(version: u64, state: State, in_force: Micros) -> Answer {
    shows_destination(Some(1), version, state, in_force)
}

fn shows_destination(destination: Option<u64>, version: u64, state: State, in_force: Micros) -> Answer {
    Answer::Link { version, state, in_force: Some(in_force * SECOND), destination }
}

impl History {
    fn call(mut self, start: Micros, end: Micros, command: Command, answer: Answer) -> Self {
        self.calls.push(Call {
            start: start * SECOND,
            end: end * SECOND,
            alias: Some("a".into()),
            command,
            answer,
        });
        self
    }

    fn event(mut self, at: Micros, command: Command) -> Self {
        self.link().events.push((at * SECOND, command));
        self
    }

    fn visit(self, start: Micros, seen: Seen) -> Self {
        self.visit_by(Visitor::Person, start, seen)
    }

    fn visit_by(mut self, visitor: Visitor, start: Micros, seen: Seen) -> Self {
        let start = start * SECOND;
        self.visits.push(Visit {
            start,
            end: start + SECOND,
            node: 0,
            host: String::new(),
            alias: "a".into(),
            visitor,
            seen,
        });
        self
    }

    fn redirect(self, start: Micros) -> Self {
        self.redirect_of(Visitor::Person, start, 1)
    }

    fn redirect_of(mut self, visitor: Visitor, start: Micros, to: u64) -> Self {
        self.link().clicks += 1;
        self.visit_by(visitor, start, Seen::Redirect(destination(to)))
    }

    fn jump(mut self, start: Micros, end: Micros, offset: Micros, process: Option<usize>) -> Self {
        self.jumps.push(Jump { start: start * SECOND, end: end * SECOND, offset: offset * SECOND, process });
        Self { ended: Some(100 * SECOND), ..self }
    }

    fn failover(self, start: Micros, end: Micros) -> Self {
        Self { failovers: vec![(start * SECOND, end * SECOND)], ..self }
    }

    fn clicks(mut self, clicks: u64) -> Self {
        self.link().clicks = clicks;
        self
    }

    fn link(&mut self) -> &mut StoredLink {
        self.links.as_mut().unwrap().get_mut("a").unwrap()
    }

    #[track_caller]
    fn breaks(self, rules: &[Rule]) {
        let found = check(&self);
        assert_eq!(found.iter().map(|violation| violation.rule).collect::<Vec<_>>(), rules, "{found:#?}");
    }
}

#[test]
fn a_redirect_may_overlap_a_disable_but_not_follow_its_200_or_its_enforced_by() {
    disabled(11).redirect(10).breaks(&[]);
    disabled(11).redirect(12).breaks(&[ForbiddenRedirect]);
    disabled(20).redirect(19).breaks(&[]);
    disabled(20).redirect(21).breaks(&[ForbiddenRedirect]);
}

#[test]
fn an_enable_without_an_answer_excuses_a_redirect_only_if_it_took_effect_in_time() {
    let asked = || disabled(11).call(15, 16, ENABLE, Answer::Unknown);
    asked().event(18, ENABLE).redirect(20).breaks(&[]);
    asked().event(18, ENABLE).redirect(12).breaks(&[ForbiddenRedirect]);
    asked().redirect(20).breaks(&[ForbiddenRedirect]);
}

#[test]
fn a_link_redirects_to_its_destination_until_it_expires() {
    created(Some(10)).redirect(9).visit(1, Seen::NotFound).visit(10, Seen::NotFound).breaks(&[]);
    created(Some(10)).redirect(10).breaks(&[ForbiddenRedirect]);
    created(Some(10)).visit(5, Seen::NotFound).breaks(&[FalseNotFound]);
    created(None).visit(5, Seen::Redirect(destination(9))).clicks(1).breaks(&[WrongDestination]);
}

#[test]
fn commands_must_fit_one_order() {
    let read = |start| disabled(11).call(start, 13, Command::Read, shows(1, State::Active, 99));
    read(10).breaks(&[]);
    read(12).breaks(&[NotLinearizable]);

    let again = Command::Disable { tag: 9 };
    let raced = || disabled(11).call(10, 11, again, shows(2, State::Disabled, 11));
    raced().breaks(&[]);
    raced().event(10, again).breaks(&[NotLinearizable]);

    let rival = Command::Create { key: 9, expires: None, terms: PLAIN };
    created(None).call(0, 1, rival, Answer::AliasTaken).breaks(&[]);
    created(None).call(2, 3, CREATE, Answer::AliasTaken).breaks(&[NotLinearizable]);
    created(None)
        .call(0, 1, rival, Answer::Created { id: "other".into() })
        .breaks(&[LostWrite, NotLinearizable]);
}

#[test]
fn an_expiry_that_a_command_relied_on_cannot_be_moved() {
    let extend = Command::SetExpiry { expires: 99 * SECOND };
    let relied = || {
        created(Some(10)).call(9, 20, extend, Answer::Unknown).call(
            11,
            12,
            Command::Expire { tag: 2 },
            shows(1, State::Expired, 12),
        )
    };
    relied().event(11, Command::Lapse).breaks(&[]);
    relied().event(9, extend).breaks(&[NotLinearizable]);
}

#[test]
fn the_log_holds_what_was_acknowledged_and_nothing_else() {
    created(None).call(10, 11, DISABLE, shows(2, State::Disabled, 11)).breaks(&[LostWrite, NotLinearizable]);
    created(None).event(10, DISABLE).breaks(&[UnaskedWrite]);
    disabled(11).event(12, DISABLE).breaks(&[UnaskedWrite]);
}

#[test]
fn one_key_makes_one_link() {
    let mut history = created(None);
    let twin = StoredLink { id: "twin".into(), ..history.link().clone() };
    history.links.as_mut().unwrap().insert("b".into(), twin);
    history.breaks(&[KeyMadeTwoLinks, UnaskedWrite]);
}

#[test]
fn clicks_equal_redirects_unless_an_answer_or_a_node_was_lost() {
    let visited = || created(None).redirect(2).redirect(6);
    visited().clicks(3).breaks(&[ExtraClicks]);
    visited().visit(8, Seen::NoAnswer).clicks(3).breaks(&[]);
    visited().clicks(1).breaks(&[LostClicks]);

    let kill =
        Injected { at: 4 * SECOND, kind: "Kill".into(), target: "Process(0)".into(), killed_node: Some(0) };
    let killed = || History { faults: vec![kill.clone()], ..visited() };
    killed().clicks(1).breaks(&[]);
    killed().clicks(0).breaks(&[LostClicks]);
}

#[test]
fn strange_answers_and_a_failure_to_recover_are_violations() {
    created(None).call(2, 3, DISABLE, Answer::Unexpected("500".into())).breaks(&[UnexpectedAnswer]);
    History { failures: vec!["stuck".into()], ..History::default() }.breaks(&[NoRecovery]);
}

#[test]
fn a_fast_clock_may_hide_an_expiring_link_but_not_end_it() {
    let fast = |process| created(Some(DAY)).jump(9, 14, 2 * DAY, process);
    fast(None).visit(10, Seen::NotFound).redirect(30).breaks(&[]);
    fast(Some(0)).visit(10, Seen::NotFound).breaks(&[]);
    fast(Some(1)).visit(10, Seen::NotFound).breaks(&[FalseNotFound]);
    fast(None).visit(30, Seen::NotFound).breaks(&[FalseNotFound]);
    created(None).jump(9, 14, 2 * DAY, None).visit(10, Seen::NotFound).breaks(&[FalseNotFound]);
    fast(None).event(2 * DAY + 10, Command::Lapse).breaks(&[EarlyLapse]);
    fast(None).event(10, Command::Lapse).breaks(&[EarlyLapse]);
}

#[test]
fn a_disable_holds_although_a_fast_clock_shows_the_link_as_expired() {
    let answered = |version| {
        created(Some(DAY)).jump(9, 14, 2 * DAY, None).call(
            10,
            11,
            DISABLE,
            shows(version, State::Expired, 11),
        )
    };
    answered(2).event(2 * DAY + 10, DISABLE).visit(30, Seen::NotFound).breaks(&[]);
    answered(2).event(2 * DAY + 10, DISABLE).redirect(12).breaks(&[ForbiddenRedirect]);
    answered(1).breaks(&[NotLinearizable]);
}

#[test]
fn only_a_slow_store_prolongs_a_link() {
    created(Some(10)).jump(9, 14, -DAY, None).redirect(12).breaks(&[]);
    created(Some(10)).jump(9, 14, -DAY, None).redirect(30).breaks(&[ForbiddenRedirect]);
    created(Some(10)).jump(9, 14, -DAY, Some(0)).redirect(12).breaks(&[ForbiddenRedirect]);
}

#[test]
fn enforced_by_is_read_by_the_primarys_clock() {
    for offset in [DAY, -DAY, 3, -3] {
        let pending = || disabled(15 + offset).jump(9, 14, offset, None);
        pending().redirect(14).breaks(&[]);
        pending().redirect(16).breaks(&[ForbiddenRedirect]);
    }
}

#[test]
fn a_failover_may_lose_what_was_seen_but_not_what_was_acknowledged() {
    let enabled_unanswered = || disabled(11).call(20, 21, ENABLE, Answer::Unknown).failover(19, 25);
    enabled_unanswered().redirect(22).call(22, 23, Command::Read, shows(3, State::Active, 99)).breaks(&[]);
    enabled_unanswered().redirect(40).breaks(&[ForbiddenRedirect]);
    disabled(11).failover(19, 25).redirect(22).breaks(&[ForbiddenRedirect]);

    let again = Command::Enable { tag: 9 };
    enabled_unanswered()
        .call(22, 23, again, shows(3, State::Active, 23))
        .breaks(&[LostWrite, NotLinearizable]);
}

/// Created editable, and sent to destination 4 at 10 to 11.
fn edited(in_force: Micros) -> History {
    created_with(Terms { editable: true, ..PLAIN })
        .call(10, 11, EDIT, shows_destination(Some(4), 2, State::Active, in_force))
        .event(10, EDIT)
}

#[test]
fn the_old_destination_ends_with_an_edits_200_or_its_enforced_by() {
    edited(11).redirect(10).redirect_of(Visitor::Person, 10, 4).breaks(&[]);
    edited(11).redirect(12).breaks(&[OldDestination]);
    edited(20).redirect(19).breaks(&[]);
    edited(20).redirect(21).breaks(&[OldDestination]);
    edited(11).redirect_of(Visitor::Person, 5, 4).breaks(&[WrongDestination]);
    edited(11).redirect_of(Visitor::Person, 12, 9).breaks(&[WrongDestination]);
    edited(11).call(12, 13, Command::Read, shows(2, State::Active, 99)).breaks(&[NotLinearizable]);
}

#[test]
fn a_fixed_or_frozen_link_refuses_edits() {
    created(None).call(10, 11, EDIT, Answer::Refused).breaks(&[]);
    created(None)
        .call(10, 11, EDIT, Answer::Unknown)
        .event(10, EDIT)
        .breaks(&[NotLinearizable, FixedLinkChanged]);

    let editable = || created_with(Terms { editable: true, ..PLAIN });
    let frozen =
        || editable().call(5, 6, Command::Freeze, shows(2, State::Active, 6)).event(5, Command::Freeze);
    editable().call(10, 11, EDIT, Answer::Refused).breaks(&[NotLinearizable]);
    frozen().call(10, 11, EDIT, Answer::Refused).breaks(&[]);
    frozen().call(4, 11, EDIT, Answer::Unknown).event(10, EDIT).breaks(&[NotLinearizable, FixedLinkChanged]);
}

#[test]
fn nothing_shows_before_the_start() {
    let scheduled = || created_with(Terms { starts: Some(10 * SECOND), ..PLAIN });
    scheduled().visit(5, Seen::NotFound).redirect(10).breaks(&[]);
    scheduled().redirect(8).breaks(&[EarlyRedirect]);
    scheduled().visit(20, Seen::NotFound).breaks(&[FalseNotFound]);
    scheduled().call(5, 6, Command::Read, shows(1, State::Active, 99)).breaks(&[NotLinearizable]);
    scheduled().jump(4, 6, DAY, None).redirect(5).breaks(&[]);
    scheduled().jump(4, 6, DAY, Some(0)).redirect(5).breaks(&[EarlyRedirect]);
    created_with(Terms { starts: Some(10 * SECOND), password: Some(1), ..PLAIN })
        .visit(5, Seen::Page)
        .breaks(&[WrongPage]);

    let postpone = Command::SetStart { starts: 30 * SECOND };
    let postponed =
        |at| scheduled().call(at, at + 1, postpone, shows(2, State::Scheduled, at + 1)).event(at, postpone);
    postponed(5).visit(20, Seen::NotFound).redirect(30).breaks(&[]);
    postponed(5).redirect(20).breaks(&[EarlyRedirect]);
    postponed(12).breaks(&[NotLinearizable]);

    let advance = Command::SetStart { starts: 7 * SECOND };
    let advanced = |end| scheduled().call(5, end, advance, shows(2, State::Active, end)).event(5, advance);
    advanced(12).breaks(&[]);
    advanced(6).breaks(&[NotLinearizable]);
}

#[test]
fn only_the_password_in_force_gives_a_redirect() {
    let protected = || created_with(Terms { password: Some(1), ..PLAIN });
    let (old, new) = (Visitor::Guesser(1), Visitor::Guesser(5));
    protected().visit(5, Seen::Page).visit_by(new, 5, Seen::WrongPassword).redirect_of(old, 5, 1).breaks(&[]);
    protected().redirect(5).breaks(&[PasswordBypassed]);
    protected().redirect_of(new, 5, 1).breaks(&[PasswordBypassed]);
    protected().visit_by(old, 5, Seen::WrongPassword).breaks(&[WrongPage]);
    created(None).visit(5, Seen::Page).breaks(&[WrongPage]);

    let then = |history: History, command| {
        history.call(10, 11, command, shows(3, State::Active, 11)).event(10, command)
    };
    let set = Command::SetPassword { tag: 5 };
    then(protected(), set).redirect_of(old, 10, 1).redirect_of(new, 12, 1).breaks(&[]);
    then(protected(), set).redirect_of(old, 12, 1).breaks(&[PasswordBypassed]);
    then(created(None), set).redirect(10).redirect(12).breaks(&[PasswordBypassed]);
    then(protected(), Command::ClearPassword { tag: 5 })
        .redirect(12)
        .visit_by(old, 12, Seen::NotFound)
        .breaks(&[]);
}

#[test]
fn a_limit_is_never_exceeded_and_only_a_failed_answer_loses_a_visit() {
    let form = Visitor::Continuer;
    let visited = || created_with(Terms { max_visits: Some(2), ..PLAIN }).redirect_of(form(1), 3, 1);
    let used_up = || visited().redirect_of(form(2), 4, 1);
    used_up().visit(5, Seen::NotFound).event(6, Command::UsedUp).breaks(&[]);
    used_up().redirect_of(form(2), 4, 1).clicks(2).breaks(&[]);
    used_up().redirect_of(form(2), 4, 1).breaks(&[ExtraClicks]);
    used_up().redirect_of(form(3), 4, 1).breaks(&[ExtraVisit]);
    let repeated = || visited().redirect_of(form(1), 4, 1).visit(5, Seen::NotFound);
    repeated().jump(4, 5, 100, None).breaks(&[]);
    repeated().breaks(&[FalseNotFound, ExtraClicks]);
    used_up().redirect_of(form(3), 4, 1).jump(4, 5, 100, None).breaks(&[ExtraVisit]);
    visited().visit_by(form(2), 4, Seen::Unavailable).visit(5, Seen::NotFound).breaks(&[]);
    visited().visit(4, Seen::Page).visit(5, Seen::NotFound).breaks(&[FalseNotFound]);
    visited().redirect_of(form(1), 4, 1).clicks(1).visit(5, Seen::NotFound).breaks(&[FalseNotFound]);
    visited().event(6, Command::UsedUp).breaks(&[EarlyLapse]);
    visited().redirect(4).breaks(&[FormSkipped]);
}

#[test]
fn an_erased_link_keeps_its_alias_and_nothing_else() {
    let erased = |shown| {
        let answer = shows_destination(shown, 2, State::Erased, 11);
        created(None).call(10, 11, Command::Erase, answer).event(10, Command::Erase)
    };
    let rival = Command::Create { key: 9, expires: None, terms: PLAIN };
    erased(None).redirect(10).visit(12, Seen::NotFound).call(12, 13, rival, Answer::AliasTaken).breaks(&[]);
    erased(None).redirect(12).breaks(&[ForbiddenRedirect]);
    erased(None)
        .call(12, 13, rival, Answer::Created { id: "other".into() })
        .breaks(&[LostWrite, NotLinearizable]);
    erased(Some(1)).breaks(&[ErasedDestinationShown]);
    let mut history = erased(None);
    history.link().shows_destination = true;
    history.breaks(&[ErasedDestinationShown]);
}

#[test]
fn a_feed_has_each_event_in_order_and_each_counted_click_once() {
    let with = |items: &[(&str, Fed)]| {
        let items = items.iter().map(|&(id, what)| FeedItem { id: id.into(), link: "id".into(), what });
        History { feed: Some(items.collect()), ..disabled(11).redirect(5) }
    };
    let (created, click, disabled) =
        (("1", Fed::Event(0)), ("2", Fed::Click), ("3", Fed::Event(10 * SECOND)));
    with(&[created, disabled, click]).breaks(&[]);
    with(&[created, click, click, disabled]).breaks(&[FeedRepeats, FeedDiffers]);
    for wrong in [
        &[created, click][..],
        &[created, disabled],
        &[disabled, click, created],
        &[click, created, disabled],
    ] {
        with(wrong).breaks(&[FeedDiffers]);
    }
}
