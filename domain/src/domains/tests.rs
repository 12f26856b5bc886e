use super::*;

fn host(name: &str) -> Host {
    name.parse().unwrap()
}

fn domain(name: &str) -> DomainAdded {
    DomainAdded { host: (name != "default").then(|| host(name)), alias_case: AliasCase::Sensitive }
}

fn add(name: &str) -> DomainEvent {
    DomainEvent::Added(domain(name))
}

fn base(url: &str) -> DomainEvent {
    DomainEvent::BaseAdded(Base::of(&url.parse().unwrap()).unwrap())
}

fn also(name: &str, hosts: &str) -> DomainEvent {
    DomainEvent::AlsoSet(domain(name).host, hosts.parse().unwrap())
}

fn not_found(url: &str) -> DomainEvent {
    DomainEvent::UrlsSet(None, DomainUrls { root: None, not_found: Destination::parse(url).ok() })
}

fn given(events: impl IntoIterator<Item = DomainEvent>) -> Domains {
    let mut domains = Domains::default();
    events.into_iter().for_each(|event| domains.evolve(event));
    domains
}

fn served<'d>(domains: &'d Domains, authority: &str) -> &'d str {
    domains.serving(authority).map_or("nobody", |domain| domain.map_or("default", Host::as_str))
}

/// The first conflict, if every domain has links.
fn conflict(domains: &Domains, event: DomainEvent) -> Option<HostConflict> {
    let mut after = domains.clone();
    after.evolve(event.clone());
    match domains.check(&event, &after) {
        Ok(moves) => moves.into_iter().next().map(Move::into_conflict),
        Err(conflict) => Some(conflict),
    }
}

#[test]
fn each_domain_has_its_own_case_rule() {
    let default = DomainAdded { host: None, alias_case: AliasCase::Insensitive };
    let domains = given([DomainEvent::Added(default), add("Go.Example")]);
    let alias = Alias::parse("SpringSale").unwrap();
    assert_eq!(Domains::default().key(None, &alias), None);

    let key = |authority| domains.key(domains.pick(authority), &alias).unwrap().to_string();
    assert_eq!(key("GO.example.:8080"), "go.example/SpringSale");
    assert_eq!(key("[::1]"), "/springsale");
}

#[test]
fn a_host_is_served_only_if_it_is_named_or_local() {
    let domains = given([
        base("https://www.s.example"),
        add("default"),
        add("go.example"),
        add("to.example"),
        add("www.to.example"),
        also("go.example", "old.example"),
    ]);
    for (authority, expected) in [
        ("WWW.go.example.:443", "go.example"),
        ("www.old.example", "go.example"),
        ("www.to.example", "www.to.example"),
        ("s.example", "default"),
        ("192.0.2.1:8080", "default"),
        ("[::1]:8080", "default"),
        ("localhost", "default"),
        ("", "default"),
        ("www.www.go.example", "nobody"),
        ("a.s.example", "nobody"),
    ] {
        assert_eq!(served(&domains, authority), expected, "{authority}");
    }
}

#[test]
fn a_store_from_before_the_lists_serves_every_host_as_it_did() {
    let domains = given(["default", "www.go.example"].map(domain).map(DomainEvent::AddedBeforeHostLists));
    assert_eq!(domains.also(None).to_string(), "*,go.example");
    assert_eq!([served(&domains, "any.example"), served(&domains, "go.example")], ["default"; 2]);
    assert_eq!(conflict(&domains, add("any.example")), Some(HostConflict::MayBeInUse(host("any.example"))));
}

#[test]
fn no_host_goes_from_one_domain_to_another() {
    let domains = given([
        base("https://old.example"),
        base("https://s.example"),
        add("default"),
        add("go.example"),
        also("go.example", "a.example,gone.example"),
        also("go.example", "a.example"),
        also("default", "*"),
    ]);
    for name in ["S.example.", "www.s.example", "old.example"] {
        assert_eq!(conflict(&domains, add(name)), Some(HostConflict::BaseHost(host(name))));
    }
    for name in ["www.go.example", "a.example", "www.a.example", "gone.example"] {
        let in_use = Some(HostConflict::InUse { host: host(name), domain: Some(host("go.example")) });
        assert_eq!(conflict(&domains, add(name)), in_use);
        assert_eq!(conflict(&domains, also("default", name)), in_use);
        assert!(conflict(&domains, base(&format!("https://{name}"))).is_some(), "{name}");
    }
    assert_eq!(served(&domains, "gone.example"), "nobody");
    assert_eq!(conflict(&domains, also("go.example", "gone.example")), None);
    assert_eq!(conflict(&domains, base("https://new.example")), None);
}

#[test]
fn no_root_or_not_found_url_can_become_a_link() {
    let domains = given([base("https://old.example"), base("https://s.example/go"), add("go.example")]);
    for url in ["https://old.example/404", "http://www.s.example/go/404", "https://go.example/a/b."] {
        assert!(matches!(conflict(&domains, not_found(url)), Some(HostConflict::ShortUrl(_))), "{url}");
    }
    for url in [
        "https://s.example/404",
        "https://old.example/",
        "https://old.example/-/",
        "https://old.example:81/404",
    ] {
        assert_eq!(conflict(&domains, not_found(url)), None, "{url}");
    }
    let domains = given([not_found("https://help.example/404")]);
    for event in [add("help.example"), also("default", "help.example"), base("https://help.example")] {
        assert!(matches!(conflict(&domains, event), Some(HostConflict::ShortUrl(_))));
    }
    let stored = given([base("https://s.example"), not_found("https://s.example/404")]);
    assert_eq!(stored.without_unsafe_urls().urls(None), Some(&DomainUrls::default()));
}

#[test]
fn every_base_path_is_cut_and_reserved() {
    let domains =
        given([base("https://s.example/go"), base("https://s.example/go/x/y"), base("https://s.example")]);
    let alias_paths =
        ["/go/pay", "/go/x/y/pay", "/pay", "/gone/pay"].map(|path| domains.alias_path(None, path));
    assert_eq!(alias_paths, ["/pay", "/pay", "/pay", "/gone/pay"]);

    let against = |alias, forwards| {
        domains.reserved_path_against(
            &Alias::parse_imported(alias).unwrap(),
            forwards,
            AliasCase::Insensitive,
        )
    };
    assert_eq!(
        [against("GO", false), against("go/pay", false), against("x", true)],
        [Some("go"), Some("go"), Some("x/y")]
    );
    assert_eq!([against("gone", true), against("x", false)], [None; 2]);
}

#[test]
fn all_domains_files_have_one_bound_and_a_shared_file_counts_once() {
    let brand = |host: &str, content: &str| {
        let logo = Some(crate::FileRef { sha256: content.to_owned(), bytes: 20 << 20 });
        DomainEvent::BrandSet(host.parse().ok(), crate::Brand { logo, ..crate::Brand::default() })
    };
    let mut before = Domains::default();
    before.evolve(brand("a.example", "one"));
    let refusal = |event: DomainEvent| {
        let mut after = before.clone();
        after.evolve(event.clone());
        before.check(&event, &after).err()
    };
    assert_eq!(refusal(brand("b.example", "one")), None);
    assert_eq!(refusal(brand("a.example", "two")), None);
    assert_eq!(refusal(brand("b.example", "two")), Some(HostConflict::NoRoomForFiles));
}
