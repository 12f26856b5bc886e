//! Every route and page, tried by every kind of caller. It fails for a route that the table lacks.

mod table;

use std::{collections::BTreeSet, fs, path::Path};

use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Response, Server, eventually_eq, on_both_deployments, repository,
};
use serde_json::json;

use self::table::{Needs, Needs::*, TABLE};
use crate::dashboard::{FORM, Session, between};

on_both_deployments!(each_caller_gets_exactly_as_far_as_the_table_says);

const NO_SUCH_ID: &str = "00000000-0000-7000-8000-000000000000";

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Rank {
    Stranger,
    Read,
    Write,
    Manage,
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    /// It may still have been refused for what it asked, but not for who asked.
    Allowed,
    Unknown,
    Forbidden,
    Suspended,
    Hidden,
}

struct Caller {
    name: String,
    team: &'static str,
    rank: Rank,
    /// A person has none.
    token: Option<String>,
    session: Session,
}

struct World<'a> {
    deployment: &'a Deployment,
    server: Server,
    admin: Session,
    /// The names in the table with their values. A request that may have used one up drops them.
    made: Vec<(&'static str, String)>,
    count: usize,
}

#[test]
fn the_table_has_every_route_and_page() {
    let deployment = Deployment::embedded();
    let document = deployment.serve(&[]).visitor.get("/v1/openapi.json").expect(200).json();
    let mut routes = BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        routes.extend(item.as_object().unwrap().keys().map(|method| shape(&method.to_uppercase(), path)));
    }
    add_pages(&repository().join("dashboard/src"), &mut routes);
    let listed: BTreeSet<_> = TABLE.iter().map(|(method, path, ..)| shape(method, path)).collect();
    assert_eq!(Vec::from_iter(routes.symmetric_difference(&listed)), [""; 0]);
}

fn each_caller_gets_exactly_as_far_as_the_table_says(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let mut world = World { deployment, server, admin, made: Vec::new(), count: 0 };
    let mut callers = vec![world.token("gone", "admin", Rank::Stranger)];
    deployment.revoke_token_of("gone");
    callers.extend([
        world.token("bob", "write", Rank::Write),
        world.person("bob", "manager", Rank::Manage),
        world.token("alice", "read", Rank::Read),
        world.token("alice", "write", Rank::Write),
        world.person("alice", "viewer", Rank::Read),
        world.person("alice", "editor", Rank::Write),
        world.person("alice", "manager", Rank::Manage),
        world.token("root", "admin", Rank::Admin),
        world.person("root", "viewer", Rank::Admin),
    ]);
    let mut wrong = world.try_table(&mut callers, false);

    // A suspended team can make nothing, so all that its rows name is made before.
    for (_, path, body, _) in TABLE {
        world.fill(&format!("{path} {body}"), &callers[0]);
    }
    world.server.admin.post("/v1/owners/alice/suspend", json!({})).expect(200);
    callers.retain(|caller| caller.team == "alice");
    wrong.extend(world.try_table(&mut callers, true));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn expected(needs: Needs, caller: &Caller, is_suspended: bool) -> Verdict {
    let rank = match needs {
        Nothing => Rank::Stranger,
        Read | ReadOwn | BePerson => Rank::Read,
        Write | WriteOwn => Rank::Write,
        ManageFeeds | ManageOwnFeed if caller.token.is_some() => Rank::Write,
        ManageFeeds | ManageOwnFeed | SeeTeam | SeeOwnTeam | ManageOwnTeam => Rank::Manage,
        Admin => Rank::Admin,
    };
    let is_own = matches!(needs, ReadOwn | WriteOwn | ManageOwnFeed | SeeOwnTeam | ManageOwnTeam);
    let is_command = matches!(needs, Write | WriteOwn | ManageFeeds | ManageOwnFeed | ManageOwnTeam);
    match caller.rank {
        Rank::Stranger if needs != Nothing => Verdict::Unknown,
        held if held < rank => Verdict::Forbidden,
        _ if is_suspended && is_command => Verdict::Suspended,
        held if is_own && held < Rank::Admin && caller.team != "alice" => Verdict::Hidden,
        _ if needs == BePerson && caller.token.is_some() => Verdict::Hidden,
        _ => Verdict::Allowed,
    }
}

fn verdict(answer: &Response) -> Verdict {
    match answer.status {
        401 if answer.header("www-authenticate").is_some() => Verdict::Unknown,
        303 if answer.header("location").unwrap().starts_with("/-/sign-in") => Verdict::Unknown,
        403 if answer.text().contains("has suspended this owner") => Verdict::Suspended,
        403 => Verdict::Forbidden,
        404 => Verdict::Hidden,
        500.. => panic!("{answer:?}"),
        _ => Verdict::Allowed,
    }
}

impl World<'_> {
    fn token(&self, team: &'static str, scope: &str, rank: Rank) -> Caller {
        let token = self.deployment.token(team, scope);
        let session = Session::of(&self.server, &token);
        Caller { name: format!("{team}'s {scope} token"), team, rank, token: Some(token), session }
    }

    fn person(&self, team: &'static str, role: &str, rank: Rank) -> Caller {
        let name = format!("{role}@{team}.example");
        let mut arguments = vec![&*name, "--owner", team, "--role", role];
        arguments.extend((rank == Rank::Admin).then_some("--admin"));
        Caller {
            session: Session::invited(self.deployment, &self.server, &arguments),
            name,
            team,
            rank,
            token: None,
        }
    }

    /// Returns what was answered otherwise than the table says.
    fn try_table(&mut self, callers: &mut [Caller], is_suspended: bool) -> Vec<String> {
        let mut wrong = Vec::new();
        for row @ &(method, path, body, needs) in TABLE {
            let mut statuses = BTreeSet::new();
            for caller in callers.iter_mut().filter(|caller| caller.token.is_some() || path.starts_with("/-"))
            {
                let (answer, expected) =
                    (self.send(method, path, body, caller), expected(needs, caller, is_suspended));
                // An admin's command may be refused for either reason.
                let got = match verdict(&answer) {
                    Verdict::Suspended if expected == Verdict::Forbidden => expected,
                    got => got,
                };
                statuses.insert(answer.status);
                if got != expected && needs != Nothing {
                    wrong.push(format!("{method} {path} by {}: {got:?}, not {expected:?}", caller.name));
                }
                if got == Verdict::Hidden && path.starts_with("/v1") {
                    for id in [NO_SUCH_ID, "not-an-id"] {
                        let missing =
                            self.send(method, &path.replace("$link", id).replace("$feed", id), body, caller);
                        assert_eq!((missing.status, missing.text()), (404, answer.text()), "{method} {path}");
                    }
                }
                if caller.team != "alice" && caller.rank < Rank::Admin && answer.text().contains("private-") {
                    wrong.push(format!("{method} {path} shows {} what is alice's", caller.name));
                }
                if got == Verdict::Allowed && method != "GET" && !is_suspended {
                    self.made.retain(|(name, _)| !format!("{row:?}").contains(name));
                }
                if path == "/-/sign-out" && caller.rank != Rank::Stranger {
                    caller.session = caller.sign_in(&self.server);
                }
            }
            if needs == Nothing && statuses.len() > 1 {
                wrong.push(format!("{method} {path} depends on who asks: {statuses:?}"));
            }
        }
        wrong
    }

    fn send(&mut self, method: &str, path: &str, body: &str, caller: &Caller) -> Response {
        let (path, body) = (self.fill(path, caller), self.fill(body, caller));
        let Some(page) = path.strip_prefix("/-/") else {
            let client: Client = self.server.visitor.with_token(caller.token.as_deref().unwrap_or_default());
            return client.request(method, &path).body("application/json", body).send();
        };
        let (request, csrf) = (caller.session.request(method, page), &caller.session.csrf);
        match (method, body.as_str()) {
            ("GET", _) => request,
            (_, "$upload") => {
                let parts = [("csrf\"", &**csrf), ("file\"; filename=\"a.txt\"", "https://example.com/")]
                    .map(|(name, value)| {
                        format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\r\n\r\n{value}\r\n")
                    });
                request.body("multipart/form-data; boundary=cut", parts.concat() + "--cut--\r\n")
            }
            _ => request.body(FORM, format!("csrf={csrf}&{body}")),
        }
        .send()
    }

    /// Replaces the names in a path or a body. Whatever is alice's has `private-` in its text.
    fn fill(&mut self, text: &str, caller: &Caller) -> String {
        let mut text = text
            .replace("$own_team", caller.team)
            .replace("$owner", "carol")
            .replace("$new_person", "new@carol.example");
        for name in [
            "$link", "$feed", "$share", "$member", "$token", "$group", "$block", "$domain", "$email",
            "$letter",
        ] {
            if !text.contains(name) {
                continue;
            }
            if !self.made.iter().any(|(made, _)| *made == name) {
                self.count += 1;
                self.made.push((name, self.make(name, &format!("private-{}", self.count))));
            }
            text = text.replace(name, &self.made.iter().find(|(made, _)| *made == name).unwrap().1);
        }
        text
    }

    fn make(&self, name: &str, label: &str) -> String {
        let (api, admin) = (&self.server.admin, &self.admin);
        match name {
            "$link" => {
                let share = json!({"if": {"percent": 50}, "destination": "https://example.com/"});
                let link = api.link_with(label, json!({"editable": true, "tags": [label], "rules": [share]}));
                api.post(&link.route("/transfer"), json!({"owner": "alice"}));
                eventually_eq(|| api.list(&format!("owner=alice&alias={label}")).len(), 1);
                link.id
            }
            "$feed" => {
                // An owner may have only ten.
                for feed in api.get("/v1/feeds").json()["feeds"].as_array().unwrap() {
                    api.request("DELETE", &format!("/v1/feeds/{}", feed["id"].as_str().unwrap()))
                        .send()
                        .expect(204);
                }
                let alice = self.server.visitor.with_token(&self.deployment.token("alice", "write"));
                let feed = alice.post("/v1/feeds", json!({"types": ["*"], "tag": label})).expect(201).json();
                feed["id"].as_str().unwrap().to_owned()
            }
            "$share" => {
                let share =
                    api.post("/v1/shares", json!({"tag": label, "owner": "alice"})).expect(201).json();
                share["id"].as_str().unwrap().to_owned()
            }
            "$member" => {
                admin
                    .post("people", &[("email", &format!("{label}@example.com")), ("owner", "alice")])
                    .expect(200);
                format!(
                    "user-{}",
                    between(&admin.page(&format!("people?q={label}@")), "/-/people/user-", "\"")
                )
            }
            "$token" => {
                let page = admin
                    .post("tokens", &[("owner", "alice"), ("scope", "read"), ("name", label)])
                    .expect(200);
                between(&page.text(), "/-/tokens/", "/revoke")
            }
            "$group" => {
                admin
                    .post(
                        "people/groups",
                        &[("group", label), ("group_owner", "alice"), ("group_role", "viewer")],
                    )
                    .expect(303);
                label.to_owned()
            }
            "$domain" => {
                let body = json!({"owners": ["alice"], "brand": crate::brand::acme()});
                api.put(&format!("/v1/domains/{label}.example"), body).expect(201);
                format!("{label}.example")
            }
            "$email" => {
                api.put(&format!("/v1/owners/carol/members/{label}@example.com"), json!({})).expect(201);
                format!("{label}@example.com")
            }
            "$block" => {
                api.post("/v1/blocks", json!({"host": format!("{label}.example")})).expect(201);
                format!("{label}.example")
            }
            _ => {
                let position = 1_000_000 + self.count;
                let insert = format!(
                    "INSERT INTO click_dead_letters VALUES ({position}, 0, 1, 3, 'damaged', 0, DATA)"
                );
                let data = if self.deployment.is_embedded() { "x'00'" } else { "'0'" };
                self.deployment.sql("analytics.db", &insert.replace("DATA", data));
                position.to_string()
            }
        }
    }
}

impl Caller {
    fn sign_in(&self, server: &Server) -> Session {
        match &self.token {
            Some(token) => Session::of(server, token),
            None => Session::of_person(server, &self.name),
        }
    }
}

/// A route without its query, and with `*` for each variable part.
fn shape(method: &str, path: &str) -> String {
    let parts = path
        .split('?')
        .next()
        .unwrap()
        .split('/')
        .map(|part| if part.starts_with(['$', '{']) { "*" } else { part });
    format!("{method} {}", Vec::from_iter(parts).join("/"))
}

/// Reads the dashboard's routes from its source, since a router cannot list them.
fn add_pages(dir: &Path, routes: &mut BTreeSet<String>) {
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            add_pages(&path, routes);
            continue;
        }
        for route in fs::read_to_string(path).unwrap().split(".route(").skip(1) {
            let handlers = route.split_once(',').unwrap().1.trim_start().lines().next().unwrap();
            let calls = [("GET", "get("), ("GET", "any("), ("POST", "post(")];
            let methods = Vec::from_iter(calls.into_iter().filter(|(_, call)| handlers.contains(call)));
            assert!(!methods.is_empty(), "no method in {handlers}");
            routes.extend(methods.iter().map(|(method, _)| shape(method, &between(route, "\"", "\""))));
        }
    }
}
