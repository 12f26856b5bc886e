use proptest::prelude::*;

use super::*;
use crate::{Alias, Destination, Imported, Properties, RedirectStatus, evolve};

fn at(second: i64) -> Time {
    Time::from_timestamp(second, 0).unwrap()
}

fn promo(expires_at: Option<Time>) -> Box<Created> {
    Box::new(Created {
        properties: Properties::default(),
        id: uuid::Uuid::from_u128(1),
        domain: None,
        alias: Alias::parse("promo").unwrap(),
        destination: Destination::parse("https://example.com/spring").unwrap(),
        status: RedirectStatus::Temporary,
        forward_query: false,
        owner: "ada".into(),
        expires_at,
        title: None,
        tags: Tags::default(),
        imported: None,
    })
}

struct Given(Option<Link>);
struct When(Result<Vec<Event>, Refusal>);

fn given<const N: usize>(history: [Event; N]) -> Given {
    Given(history.into_iter().fold(None, |state, event| evolve(state, event, at(0)).ok()))
}

impl Given {
    /// Commands are given at second 100.
    fn when(&self, command: Command) -> When {
        When(decide(self.0.as_ref(), command, at(100)))
    }
}

impl When {
    #[track_caller]
    fn then<const N: usize>(self, events: [Event; N]) {
        assert_eq!(self.0, Ok(events.into()));
    }

    #[track_caller]
    fn then_refused(self, refusal: Refusal) {
        assert_eq!(self.0, Err(refusal));
    }
}

fn created() -> Event {
    Event::Created(promo(None))
}

fn disable(by_admin: bool) -> Command {
    Command::Disable { by_admin, reason: None }
}

fn disabled(by_admin: bool) -> Event {
    Event::Disabled { by_admin, reason: None }
}

fn enable(by_admin: bool) -> Command {
    Command::Enable { by_admin, reason: None }
}

fn expire_at(time: Option<Time>) -> Command {
    Command::Edit(Edit { expires_at: Some(time), ..Edit::default() })
}

#[test]
fn an_alias_is_created_once_and_never_freed() {
    given([]).when(Command::Create(promo(None))).then([created()]);
    for later in [disabled(false), Event::Expired { reason: None }] {
        given([created(), later]).when(Command::Create(promo(None))).then_refused(Refusal::AliasTaken);
    }
    given([]).when(disable(false)).then_refused(Refusal::NoSuchLink);
}

#[test]
fn only_an_import_may_arrive_expired() {
    let late = promo(Some(at(100)));
    given([]).when(Command::Create(late.clone())).then_refused(Refusal::ExpiryInThePast);
    let imported = Box::new(Created { imported: Some(Imported::default()), ..*late });
    given([]).when(Command::Create(imported.clone())).then([Event::Created(imported)]);
}

#[test]
fn a_repeat_appends_nothing() {
    given([created(), disabled(false)]).when(disable(false)).then([]);
    given([created()]).when(enable(false)).then([]);
    given([created()]).when(expire_at(None)).then([]);
    given([created(), Event::Expired { reason: None }]).when(Command::Expire { reason: None }).then([]);
}

#[test]
fn only_an_admin_undoes_an_admins_disable() {
    given([created(), disabled(false)]).when(disable(true)).then([disabled(true)]);
    let taken_down = given([created(), disabled(false), disabled(true)]);
    taken_down.when(disable(false)).then([]);
    taken_down.when(enable(false)).then_refused(Refusal::DisabledByAdmin);
    taken_down.when(enable(true)).then([Event::Enabled { reason: None }]);
}

#[test]
fn an_admins_disable_keeps_an_expired_link_from_its_owners_erasure() {
    let expired = Event::Expired { reason: None };
    given([created(), expired.clone()]).when(disable(false)).then([]);
    given([created(), expired.clone()]).when(disable(true)).then([disabled(true)]);
    given([Event::Created(promo(Some(at(100))))]).when(disable(true)).then([disabled(true)]);
    let held = given([created(), expired, disabled(true)]);
    held.when(disable(true)).then([]);
    held.when(Command::EraseOwn).then_refused(Refusal::DisabledByAdmin);
    held.when(Command::Erase).then([Event::Erased]);
    given([created(), Event::Erased]).when(disable(true)).then([]);
}

#[test]
fn an_admins_withdrawal_goes_on_top_of_the_owners_disable() {
    let withdraw = |by_admin| Command::Withdraw { by_admin, reason: None };
    given([created(), disabled(false)]).when(withdraw(false)).then([]);
    given([created(), disabled(false)]).when(withdraw(true)).then([disabled(true)]);
    given([created(), disabled(true)]).when(withdraw(true)).then([]);
}

#[test]
fn expiry_is_final_before_the_sweeper_records_it() {
    let lapsed = given([Event::Created(promo(Some(at(100))))]);
    lapsed.when(enable(true)).then_refused(Refusal::Expired);
    lapsed.when(expire_at(None)).then_refused(Refusal::Expired);
    lapsed.when(Command::Sweep).then([Event::Lapsed]);
    given([Event::Created(promo(Some(at(101))))]).when(Command::Sweep).then([]);
}

#[test]
fn a_change_records_only_what_differs() {
    let title = Title::parse("Spring").unwrap();
    let change = Edit {
        expires_at: Some(None),
        title: Some(title.clone()),
        tags: Some(Tags::default()),
        ..Edit::default()
    };
    given([created()]).when(Command::Edit(change)).then([Event::TitleChanged { title }]);
    given([created()]).when(expire_at(Some(at(99)))).then_refused(Refusal::ExpiryInThePast);
}

fn created_with(set: impl FnOnce(&mut Properties)) -> Event {
    let mut properties = Properties::default();
    set(&mut properties);
    Event::Created(Box::new(Created { properties, ..*promo(Some(at(500))) }))
}

#[test]
fn masking_a_creation_keeps_only_that_it_forwards_paths() {
    let event = created_with(|properties| {
        properties.password = Some(PasswordHash::from_stored("$argon2id$secret".into()));
        properties.external_id = crate::ExternalId::parse("customer-7").unwrap();
        properties.max_visits = Some(3);
        properties.forward_path = true;
    });
    let Event::Created(masked) = event.masked() else { panic!("it is still a creation") };
    assert_eq!(masked.properties, Properties { forward_path: true, ..Properties::default() });
    assert_eq!(masked.destination.as_str(), "");
}

fn edit(set: impl FnOnce(&mut Edit)) -> Command {
    let mut edit = Edit::default();
    set(&mut edit);
    Command::Edit(edit)
}

fn lead_to(path: &str) -> Command {
    edit(|edit| edit.destination = Destination::parse(&format!("https://example.com/{path}")).ok())
}

#[test]
fn only_an_editable_link_changes_where_it_leads_and_freezing_is_final() {
    let editable = || created_with(|properties| properties.editable = true);
    let destination = Destination::parse("https://example.com/autumn").unwrap();
    given([editable()]).when(lead_to("autumn")).then([Event::DestinationChanged { destination }]);
    given([editable()]).when(lead_to("spring")).then([]);
    given([editable()]).when(Command::Freeze).then([Event::Frozen]);
    given([editable(), Event::Lapsed]).when(lead_to("autumn")).then_refused(Refusal::Expired);
    for fixed in [given([created()]), given([editable(), Event::Frozen])] {
        fixed.when(lead_to("autumn")).then_refused(Refusal::Fixed);
        fixed.when(edit(|edit| edit.rules = Some(Rules::default()))).then_refused(Refusal::Fixed);
        fixed.when(Command::Freeze).then([]);
    }
}

#[test]
fn a_start_time_moves_only_until_it_has_passed() {
    let starting = |second| given([created_with(|properties| properties.starts_at = Some(at(second)))]);
    let start = |time| edit(|edit| edit.starts_at = Some(time));
    starting(101).when(start(None)).then([Event::StartChanged { starts_at: None }]);
    starting(100).when(start(None)).then_refused(Refusal::Started);
    given([created()]).when(start(Some(at(200)))).then_refused(Refusal::Started);
    let too_late = Refusal::Contradiction(Contradiction::StartsTooLate);
    starting(200).when(start(Some(at(500)))).then_refused(too_late);
    starting(200).when(expire_at(Some(at(150)))).then_refused(too_late);
}

#[test]
fn an_owner_erases_nothing_that_an_admin_has_disabled() {
    let disabled = |by_admin| Event::Disabled { by_admin, reason: None };
    given([created(), disabled(false)]).when(Command::EraseOwn).then([Event::Erased]);
    given([created(), disabled(true), Event::Lapsed])
        .when(Command::EraseOwn)
        .then_refused(Refusal::DisabledByAdmin);
    given([created(), disabled(true)]).when(Command::Erase).then([Event::Erased]);
    given([created(), disabled(true), Event::Erased]).when(Command::EraseOwn).then([]);
}

#[test]
fn erasure_is_final_whatever_came_before() {
    given([created(), Event::Lapsed]).when(Command::Erase).then([Event::Erased]);
    for erased in [given([created(), Event::Erased]), given([created().masked()])] {
        for repeat in [Command::Erase, Command::Sweep, disable(true)] {
            erased.when(repeat).then([]);
        }
        erased.when(enable(true)).then_refused(Refusal::Erased);
        erased.when(Command::Create(promo(None))).then_refused(Refusal::AliasTaken);
        assert!(erased.0.is_some_and(|link| link.redirect().stopped && link.destination.as_str().is_empty()));
    }
}

#[test]
fn a_link_changes_hands_in_any_state_but_erased() {
    let to = |owner: &str| Command::Transfer { to: owner.into() };
    let transferred = |from: &str, to: &str| Event::Transferred { from: from.into(), to: to.into() };
    given([created()]).when(to("ada")).then([]);
    given([created(), Event::Lapsed]).when(to("bob")).then([transferred("ada", "bob")]);
    given([created(), transferred("ada", "bob")]).when(to("ada")).then([transferred("bob", "ada")]);
    given([created(), disabled(true), transferred("ada", "bob")])
        .when(enable(false))
        .then_refused(Refusal::DisabledByAdmin);
    given([created(), Event::Erased]).when(to("bob")).then_refused(Refusal::Erased);
}

fn any_command() -> impl Strategy<Value = Command> {
    prop_oneof![
        3 => any::<bool>().prop_map(disable),
        3 => any::<bool>().prop_map(enable),
        2 => proptest::option::of(0..40_i64).prop_map(|second| expire_at(second.map(at))),
        2 => "[ab]?".prop_map(|text| Command::Edit(Edit { title: Title::parse(&text).ok(), ..Edit::default() })),
        1 => Just(Command::Expire { reason: None }),
        1 => "[ab]".prop_map(|path| lead_to(&path)),
        1 => "[ab]".prop_map(|path| Command::EndSplit { winner: Destination::from_stored(format!("https://example.com/{path}")) }),
        1 => Just(Command::Freeze),
        1 => "ada|bob".prop_map(|to| Command::Transfer { to }),
        1 => Just(Command::Sweep),
        1 => Just(Command::Create(promo(None))),
    ]
}

proptest! {
    #[test]
    fn no_history_breaks_the_promises(commands in proptest::collection::vec(any_command(), 1..30)) {
        let first = evolve(None, created(), at(0)).unwrap();
        let mut link = first.clone();
        for (now, command) in (1..).map(at).zip(commands) {
            let Ok(events) = decide(Some(&link), command.clone(), now) else { continue };
            let before = link.clone();
            for event in events.clone() {
                link = evolve(Some(link), event, now).unwrap();
            }
            prop_assert_eq!((link.id, &link.destination, link.status), (first.id, &first.destination, first.status));
            prop_assert_eq!(decide(Some(&link), command, now), Ok(vec![]), "a repeat appends nothing");
            prop_assert!(before.state(now) != State::Expired || link.state(now) == State::Expired);
            if !events.iter().any(Event::affects_redirects) {
                prop_assert_eq!((before.state(now), before.expires_at), (link.state(now), link.expires_at));
            }
        }
    }
}

#[test]
fn a_full_stream_can_still_be_disabled() {
    let full = Given(given([created()]).0.map(|link| Link { version: MAX_EVENTS, ..link }));
    full.when(expire_at(Some(at(200)))).then_refused(Refusal::TooManyEvents);
    full.when(disable(false)).then([disabled(false)]);
}
