//! What a person waits for: each feature through each interface, on a small store and a large one.

mod catalog;

use linkstone_tests::{ADMIN_TOKEN, Certificates, Deployment, Linkstone, Port, Server, TlsClient};

use crate::{
    Options, bulk, links,
    machine::{self, BOTH_CORES},
    report::{self, median, milliseconds},
    visits::{self, Pattern},
};

const STEPS: &str = include_str!("interfaces/steps.txt");
const SMALL_STORE_LINKS: usize = 1000;

/// A store whose links all belong to one owner, and the ways into it.
struct Interfaces<'a> {
    deployment: &'a Deployment,
    server: Server,
    https: TlsClient,
    token: String,
    /// The admin's, for the dashboard.
    cookie: String,
    id: String,
}

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let steps = Vec::from_iter(STEPS.lines().filter(|line| !line.starts_with('#')));
    let certificates = Certificates::generate();
    let mut headings = "Step, ms".to_owned();
    let mut rows = Vec::from_iter(steps.iter().map(|step| format!("| `{step}` |")));
    for link_count in [SMALL_STORE_LINKS, options.links] {
        for (store, deployment) in links::empty_stores() {
            headings += &format!(" | {store}, {link_count} links");
            let https = Port::reserve();
            let interfaces = Interfaces::start(&deployment, &certificates, &https, link_count);
            for (step, row) in steps.iter().zip(&mut rows) {
                let time = |round| {
                    let step = interfaces.filled_in(step, round);
                    milliseconds(|| interfaces.take(&step))
                };
                *row += &format!(" {:.0} |", median((0..options.rounds).map(time)));
            }
        }
    }
    report::table(&headings);
    println!("{}", rows.join("\n"));
}

impl<'a> Interfaces<'a> {
    fn start(
        deployment: &'a Deployment,
        certificates: &Certificates,
        https: &Port,
        link_count: usize,
    ) -> Self {
        let [certificate, key] =
            [certificates.certificate(), certificates.key()].map(|file| file.display().to_string());
        let flags = [
            ["--https-listen", &https.address().to_string()],
            ["--tls-cert", &certificate],
            ["--tls-key", &key],
            ["--acme-directory", "off"],
        ];
        let server = deployment.serve(flags.as_flattened());
        let token = deployment.token("large", "write");
        catalog::import(&server, &token, link_count);
        bulk::wait_for_search_index(deployment, link_count);
        visits::requests(link_count, Pattern::Zipf).send(server.address(), 2);
        machine::wait_until_quiet();

        let sign_in = server.visitor.request("POST", "/-/sign-in");
        let signed_in = sign_in
            .body("application/x-www-form-urlencoded", format!("token={ADMIN_TOKEN}"))
            .send()
            .expect(303);
        let cookie = signed_in.header("set-cookie").unwrap().split(';').next().unwrap().to_owned();
        let id = links::id(&server.admin, 1);
        Self {
            deployment,
            server,
            https: TlsClient::new(https.address(), certificates.authority()),
            token,
            cookie,
            id,
        }
    }

    fn filled_in(&self, step: &str, round: usize) -> String {
        let mut step = step
            .replace("{id}", &self.id)
            .replace("{alias}", &links::alias(1))
            .replace("{round}", &round.to_string());
        let ranks = Vec::from_iter(step.split(['{', '}']).filter_map(|part| part.parse::<usize>().ok()));
        for rank in ranks {
            step = step.replace(&format!("{{{rank}}}"), &catalog::word(rank));
        }
        step
    }

    fn take(&self, step: &str) {
        let (interface, asked) = step.split_once(' ').unwrap_or((step, ""));
        let arguments = Vec::from_iter(asked.split(' '));
        let visitor = &self.server.visitor;
        let answer = match interface {
            "http" => return assert_ne!(visitor.get(asked).status, 503),
            "https" => self.https.visit("localhost", asked).unwrap(),
            "api" | "admin" => {
                let token = if interface == "api" { &self.token } else { ADMIN_TOKEN };
                let client = visitor.with_token(token);
                let request = client.request(arguments[0], arguments[1]).header("X-Api-Key", token);
                request.body("application/json", arguments[2..].join(" ")).send()
            }
            "yourls" => {
                visitor.get(&format!("/-/yourls/yourls-api.php?format=json&signature={}&{asked}", self.token))
            }
            "page" => visitor
                .request("GET", &format!("/-/{asked}"))
                .header("Cookie", &self.cookie)
                .send()
                .expect(200),
            "client" => {
                Linkstone::new(&arguments)
                    .args(&["--url", &self.server.url(), "--token", &self.token])
                    .measure();
                return;
            }
            "operator" => {
                self.deployment.linkstone(&arguments).measure();
                return;
            }
            _ => panic!("{step} names no interface"),
        };
        assert!(answer.status < 400, "{step}: {answer:?}");
    }
}
