//! Every page, empty, full and in error: it fits narrow and wide screens, and axe-core finds no fault in it.
//!
//! With `LINKSTONE_TEST_PICTURES=DIR`, a picture of each page at each width is saved there.

use std::{env, fs, path::Path};

use linkstone_domain::click::Dimension;
use linkstone_tests::{Browser, Deployment, Server, eventually_eq, repository};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::{enter, id_of, inside, path};
use crate::reports::{append_clicks, past_click};

const SCREENS: [(u32, &str); 3] = [(320, "dark"), (700, "light"), (1280, "light")];
/// What axe-core judges depends on the colours and on which layout applies.
const AUDITED_WIDTHS: [u32; 2] = [320, 1280];
const LONG: &str = "a-very-long-alias-that-someone-typed-for-the-spring-campaign-26";
const ARABIC: &str = "تخفيضات الربيع على جميع الكتب والمجلات في كل فروعنا (2026)";

/// What sticks out of the screen or out of its card, short links that are squeezed away or broken, a chart
/// with too few labels, and a menu in which two entries send the same.
const MISFITS: &str = "
    const box = node => node.getBoundingClientRect();
    const isClipped = node => node.parentElement.closest('.cut, .scroll, pre, .unseen, .bare');
    const sticksOut = node => {
        const frame = box(node.parentElement.closest('.card, .notice') ?? document.body);
        return box(node).width > 1 && (box(node).right > frame.right + 1 || box(node).left < frame.left - 1);
    };
    const labels = [...document.querySelectorAll('.chart text[class]')].filter(node => node.checkVisibility() && box(node).width);
    return [
        ...[...document.querySelectorAll('.wrap *')].filter(node => node.checkVisibility() && !isClipped(node) && sticksOut(node)),
        ...[...document.querySelectorAll('.links .what')].filter(node => box(node).width < Math.min(innerWidth / 2.2, 300)),
        ...[...document.querySelectorAll('.links .alias')].filter(node => node.textContent.length < 12 && node.getClientRects().length > 1),
        ...[...document.querySelectorAll('.chart')].filter(node => node.querySelectorAll('g').length > 6 && labels.length < 3),
        ...labels.filter((node, index) => index > 0 && box(node).left < box(labels[index - 1]).right),
        ...[...document.querySelectorAll('select')].filter(node => new Set([...node.options].map(it => it.value)).size < node.length),
    ].slice(0, 3).map(node => node.outerHTML.slice(0, 150))";
const VIOLATIONS: &str = "return axe.run({resultTypes: ['violations']}).then(({violations}) =>
    violations.map(({id, nodes}) => `${id}: ${nodes[0].html.slice(0, 150)} ${nodes[0].failureSummary}`))";

pub(super) struct Tour<'a> {
    pub browser: Browser,
    server: &'a Server,
    axe: String,
    faults: Vec<String>,
}

impl<'a> Tour<'a> {
    pub fn new(server: &'a Server) -> Self {
        let axe = fs::read_to_string(repository().join("dashboard/node_modules/axe-core/axe.min.js"));
        Self {
            browser: Browser::start("UTC"),
            server,
            axe: axe.expect("`scripts/test` installs it"),
            faults: Vec::new(),
        }
    }

    fn visit(&mut self, name: &str, path: &str) {
        self.browser.open(&format!("{}/-/{path}", self.server.url()));
        self.check(name);
    }

    /// Fills in fields of the page that is open, and sends their form.
    pub fn send(&mut self, name: &str, fields: &[(&str, &str)], button: &str) {
        fields.iter().for_each(|(field, text)| self.browser.fill(field, text));
        self.browser.follow(button);
        self.check(name);
    }

    pub fn check(&mut self, name: &str) {
        self.browser.script(&self.axe);
        for (width, scheme) in SCREENS {
            self.browser.resize(width, 900);
            self.browser.prefer(scheme);
            let checks = [Some(MISFITS), AUDITED_WIDTHS.contains(&width).then_some(VIOLATIONS)];
            for found in checks.into_iter().flatten().map(|check| self.browser.script(check)) {
                self.faults.extend(
                    found.as_array().unwrap().iter().map(|fault| format!("{name} at {width}: {fault}")),
                );
            }
            if let Some(dir) = env::var_os("LINKSTONE_TEST_PICTURES") {
                fs::write(Path::new(&dir).join(format!("{name}-{width}.png")), self.browser.picture(2400))
                    .unwrap();
            }
        }
    }

    #[track_caller]
    pub fn finish(self) {
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn empty_and_refused() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--roles", "command,projector,analytics"]);
    let mut tour = Tour::new(&server);
    tour.visit("sign-in", "");
    tour.send("sign-in-refused", &[("#email", "ada@example.com"), ("#password", "wrong")], "main .primary");
    enter(&tour.browser, &server, "");
    tour.check("links-empty");
    tour.browser.click(".create summary");
    tour.browser.click("#rules summary");
    tour.send(
        "links-refused",
        &[("#destination", "example.com"), ("[name=rule_country]", "de")],
        ".create .primary",
    );
    tour.visit("overview-empty", "overview?from=2999-01-01");
    tour.visit("import", "import");
    tour.visit("feeds-empty", "feeds");
    tour.send("feeds-refused", &[("#url", "http://localhost/")], "main .primary");
    tour.visit("takedown-empty", "takedown");
    tour.visit("people-empty", "people");
    tour.send("people-refused", &[("#email", "ada")], "main .primary");
    tour.visit("team-empty", "team");
    tour.visit("tokens", "tokens");
    tour.send("tokens-refused", &[("#owner", "<b>")], "main .primary");
    tour.visit("domains", "domains");
    tour.send("domains-refused", &[("#host", "https://go.example/")], "main .primary");
    tour.send(
        "domain",
        &[("#host", "zürich.a-rather-long-name-of-a-campaign.example"), ("#owners", "sales, press")],
        "main .primary",
    );
    tour.send("domain-refused", &[("#root_url", "example.com")], "main .primary");
    tour.visit("domains-added", "domains");
    tour.visit("system-failing", "system");
    tour.visit("not-found", "nowhere");
    tour.finish();
}

#[test]
#[ignore = "needs Chromium"]
fn full_of_links() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    deployment.linkstone(&["domain", "add", "zürich.example"]).run();
    let tags = ["spring-campaign-2026", "newsletter-subscribers", "الربيع", "print", "social"];
    let rule = json!({"if": {"os": ["ios", "android"], "language": ["de"]}, "destination": format!("https://apps.example/{LONG}")});
    let long = server.admin.create(json!({
        "alias": LONG, "destination": format!("https://example.com/{}", LONG.repeat(9)), "title": ARABIC, "tags": tags,
        "editable": true, "rules": [rule], "external_id": LONG,
    }));
    let short = server.admin.link_with("menu", json!({"title": LONG.repeat(3), "tags": tags}));
    server.admin.create(json!({"domain": "zürich.example", "destination": "https://bücher.example/Größe"}));
    for link in [&long, &long, &short] {
        server
            .visitor
            .visit_request(&link.alias)
            .header("Referer", &format!("https://{LONG}.example/"))
            .send();
    }
    server.admin.enforce(&short, "disable");
    eventually_eq(|| (server.admin.clicks(&long), server.admin.list("state=disabled").len()), (2, 1));

    let mut tour = Tour::new(&server);
    enter(&tour.browser, &server, "");
    tour.send("links", &[("#destination", "https://example.com/new")], ".create .primary");
    tour.visit("link", &path(&long, "?range=12m&visitor=An+iPhone&language=de"));
    tour.browser.click("#edit-rules summary");
    tour.send("link-refused", &[("[name=rule_country]", "Germany")], "#save-rules");
    tour.visit("link-disabled", &path(&short, "?from=2024-01-02&to=2024-01-01"));
    tour.visit("confirm", &path(&long, "/expire"));
    tour.visit("overview", "overview?range=90d");
    tour.visit("bulk", "bulk?do=tag&all=yes&tag=print");
    tour.send("bulk-done", &[("#tags", "sale")], "main .primary");
    tour.visit("takedown", "takedown?find=example.com");
    tour.send("takedown-done", &[("#reason", ARABIC)], ".destructive");

    let file = server.working_dir().join("old.csv");
    fs::write(&file, format!("alias,url,notes\n{LONG}2,https://example.org/{LONG},x\nbad,nowhere,x\n"))
        .unwrap();
    tour.browser.follow("nav [href$=import]");
    tour.browser.choose_file("#file", &file);
    tour.send("import-preview", &[], "main .primary");
    tour.finish();
}

#[test]
#[ignore = "needs Chromium"]
fn full_of_clicks() {
    let values = [
        (Dimension::Country, "DE US FR GB AT BR IN CH ES JP CA AU SG ZA MX NG ZZ"),
        (Dimension::Device, "mobile desktop tablet"),
        (
            Dimension::Referrer,
            "direct instagram.com mail.google.com t.co linkedin.com a-blog-with-a-rather-long-name.example",
        ),
        (Dimension::Os, "ios android windows macos linux"),
        (Dimension::Browser, "safari chrome instagram firefox edge samsung"),
        (Dimension::Source, "newsletter instagram poster none podcast"),
        (Dimension::Destination, "1 1.0"),
    ];
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let rules = json!([{"if": {"os": ["ios"]}, "destination": format!("https://apps.example/{LONG}")}]);
    let links = Vec::from_iter((1..15).map(|n| {
        let tags = ["spring", ["print", "social", "mail"][n % 3]];
        server
            .admin
            .link_with(&format!("spring-{n}"), json!({"title": "Spring sale", "tags": tags, "rules": rules}))
    }));
    let mut random = StdRng::seed_from_u64(1);
    let mut mostly_first = |count: usize| (random.random::<f64>().powi(3) * count as f64) as usize;
    let clicks = (0..6000).map(|_| {
        let mut click = past_click(
            &links[mostly_first(links.len())],
            (mostly_first(30_000) + mostly_first(50_000)) as i64,
        );
        click.visitor = 1 + mostly_first(3000) as u32;
        for (dimension, texts) in values {
            let texts = Vec::from_iter(texts.split(' '));
            click = click.with(dimension, texts[mostly_first(texts.len())]);
        }
        click
    });
    append_clicks(&deployment, clicks.collect());
    eventually_eq(
        || server.admin.get("/v1/analytics?from=2020-01-01&bucket=month").json()["total"].clone(),
        6000,
    );

    let mut tour = Tour::new(&server);
    enter(&tour.browser, &server, "");
    tour.visit("overview-full", "overview?range=30d&tag=spring");
    tour.visit(
        "link-filtered",
        &path(&links[0], &format!("?device=mobile&destination=https://apps.example/{LONG}")),
    );
    tour.visit("shares-empty", "shares");
    tour.send("shares", &[("#tag", "spring")], "main form .primary");
    let url = tour.browser.text("#shared-url");
    tour.visit("shared", inside(&url));
    tour.visit("shared-gone", "shared/nothing");
    tour.finish();
}

#[test]
#[ignore = "needs Chromium"]
fn of_a_campaign() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let destination = format!("https://example.com/sale?utm_source={:.32}", LONG);
    let rules = json!([
        {"if": {"percent": 30}, "destination": "https://example.com/sale-b"},
        {"if": {"percent": 20, "os": ["ios"]}, "destination": format!("https://example.com/{LONG}/{LONG}")},
    ]);
    let link = server
        .admin
        .create(json!({"alias": "sale", "destination": destination, "rules": rules, "editable": true}));
    let fixed = server
        .admin
        .create(json!({"alias": LONG, "destination": destination, "rules": rules, "max_visits": 9}));
    let clicks = (0..3000).map(|n| {
        let mut click =
            past_click(&link, 0).with(Dimension::Destination, ["1", "1", "1.0", "1", "1.0", "1.1"][n % 6]);
        click.visitor = 1 + n as u32 % 1200;
        click
    });
    append_clicks(&deployment, clicks.collect());
    eventually_eq(|| server.admin.get(&link.route("/split")).json()["shares"][2]["clicks"].take(), 1500);

    let mut tour = Tour::new(&server);
    enter(&tour.browser, &server, "");
    tour.visit(
        "form-filled-in",
        &format!("?destination=https://example.com/sale&title=Sale&utm_source={:.32}", LONG),
    );
    tour.browser.click("#rules summary");
    tour.check("form-rules");
    tour.send("form-sent", &[], ".create .primary");
    tour.visit("split", &path(&link, "?visitor=An+iPhone"));
    tour.send("winner", &[], ".split a");
    tour.visit("split-fixed", &path(&fixed, "?channel=a+b"));
    tour.visit("bookmarklet", "account");
    tour.finish();
}

#[test]
#[ignore = "needs Chromium"]
fn full_of_people() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let email = "someone.with.a.very.long.name@marketing.department.example.com";
    let invite = |arguments: &[&str]| deployment.linkstone(&["user", "invite"]).args(arguments).run();
    invite(&["ada@example.com", "--owner", "spring-campaign-team"]);
    let url = invite(&[email, "--owner", "spring-campaign-team", "--admin"]);

    let mut tour = Tour::new(&server);
    tour.visit("join", inside(&url));
    tour.browser.fill("#password", super::PASSWORD);
    tour.browser.follow("main .primary");
    invite(&[email, "--owner", "sales"]);
    for (name, fields) in [
        ("people", [("#email", "mia@example.com"), ("#owner", "sales")]),
        ("tokens", [("#name", ARABIC), ("#owner", "sales")]),
        ("feeds", [("#tag", "spring-campaign-2026"), ("#url", &format!("{}/{LONG}", server.url()))]),
    ] {
        tour.browser.follow(&format!("nav [href$={name}]"));
        tour.send(&format!("{name}-made"), &fields, "main form .primary");
    }
    tour.send("feed", &[], ".actions a:not(.danger)");
    tour.visit("team", "team?owner=spring-campaign-team");
    tour.visit("person", &format!("people/{}", id_of(&deployment, email)));
    tour.visit("audit-log", "audit-log");
    tour.visit("system", "system");
    tour.visit("account", "account");
    tour.send(
        "account-refused",
        &[("#current_password", "wrong"), ("#password", super::PASSWORD)],
        "main .primary",
    );
    tour.visit("api", "api");
    tour.finish();
}
