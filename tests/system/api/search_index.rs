//! The search index and the tallies agree with the links, whatever is done to those.

use std::collections::BTreeMap;

use linkstone_tests::{Deployment, Link, Server, eventually_eq, on_both_deployments};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

on_both_deployments!(searches_and_tags_follow_edits_and_merges);

/// Enough for a piece of the index.
const ROUND_LINKS: usize = 2100;
/// With this much in each destination, two rounds fill a piece.
const PADDING_BYTES: usize = 2000;
const WORDS: [&str; 8] = ["webinar", "podcast", "qz", "j", "日本", "東京都", "größe", "zz9"];
const TAGS: [&str; 3] = ["mail", "print", "video"];

/// What the test knows of a link that is not erased.
#[derive(Default)]
struct Known {
    title: String,
    tags: Vec<&'static str>,
    is_disabled: bool,
}

impl Known {
    fn random(random: &mut StdRng, per_thousand: u32) -> Self {
        let words = WORDS.into_iter().filter(|_| random.random_ratio(per_thousand, 1000));
        let title = format!("t {}", Vec::from_iter(words).join(" ")).trim().to_owned();
        let tags = TAGS.into_iter().filter(|_| random.random_ratio(1, 4)).collect();
        Self { title, tags, is_disabled: false }
    }
}

fn searches_and_tags_follow_edits_and_merges(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let mut random = StdRng::seed_from_u64(1);
    let mut links = BTreeMap::new();
    // The first two rounds get small pieces, which the third replaces with a full one.
    for (round, padding) in [PADDING_BYTES, PADDING_BYTES, 0].into_iter().enumerate() {
        let mut file = "alias,destination,title,tags\n".to_owned();
        for n in round * ROUND_LINKS..(round + 1) * ROUND_LINKS {
            let link = Known::random(&mut random, 10);
            file += &format!(
                "n{n},https://example.com/{},{},{}\n",
                "x".repeat(padding),
                link.title,
                link.tags.join("|")
            );
            links.insert(n, link);
        }
        crate::transfer::import(&server.admin, "", file);
        eventually_eq(|| server.admin.list("limit=1"), [format!("n{}", (round + 1) * ROUND_LINKS - 1)]);
        let unindexed = "SELECT count(*) FROM links, links_checkpoint WHERE seq > searchable_through";
        eventually_eq(|| deployment.sql("projection.db", unindexed).parse::<usize>().unwrap() < 2048, true);

        for _ in 0..15 {
            change_one(&server, &mut links, &mut random);
        }
        compare(&server, &links);
    }
    let full_pieces = "SELECT count(*) FROM link_search_pieces WHERE is_full = 1";
    assert_eq!(deployment.sql("projection.db", full_pieces), "1");

    let verify = || deployment.linkstone(&["projection", "verify", "links"]);
    verify().run();
    deployment.sql("projection.db", "UPDATE link_tallies SET links = links + 1 WHERE tag = 'mail'");
    assert!(verify().output().stdout.contains("(tallies)"));
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    compare(&server, &links);
}

fn change_one(server: &Server, links: &mut BTreeMap<usize, Known>, random: &mut StdRng) {
    // Links that a search finds, so that words are taken away as well as added.
    let with_words = Vec::from_iter(links.iter().filter(|(_, link)| link.title != "t").map(|(n, _)| *n));
    let n = *with_words.choose(random).unwrap();
    let link = Link::from_json(server.admin.get(&format!("/v1/links?alias=n{n}")).json()["links"][0].take());
    match random.random_range(0..5) {
        0 => {
            server.admin.enforce(&link, "erase");
            links.remove(&n);
        }
        1 => {
            server.admin.enforce(&link, "disable");
            links.get_mut(&n).unwrap().is_disabled = true;
        }
        _ => {
            let new = Known { is_disabled: links[&n].is_disabled, ..Known::random(random, 400) };
            server.admin.patch(&link.route(""), json!({"title": new.title, "tags": new.tags})).expect(200);
            links.insert(n, new);
        }
    }
}

fn compare(server: &Server, links: &BTreeMap<usize, Known>) {
    let pairs = WORDS.windows(2).map(<[_]>::to_vec);
    for words in WORDS.map(|word| vec![word]).into_iter().chain(pairs) {
        let found = Vec::from_iter(
            links.iter().rev().filter(|(_, link)| words.iter().all(|word| link.title.contains(word))),
        );
        let text: String = url::form_urlencoded::byte_serialize(words.join(" ").as_bytes()).collect();
        let expected = Vec::from_iter(found.iter().map(|(n, _)| format!("n{n}")));
        eventually_eq(|| server.admin.list(&format!("limit=1000&q={text}")), expected);
        let enabled = found.iter().filter(|(_, link)| !link.is_disabled).count();
        eventually_eq(|| shlink_total(server, &format!("searchTerm={text}")), json!(enabled));
    }

    let tags = server.admin.get("/v1/tags").json();
    for tag in TAGS {
        let tagged = Vec::from_iter(links.values().filter(|link| link.tags.contains(&tag)));
        assert!(
            tags["tags"].as_array().unwrap().contains(&json!({"tag": tag, "links": tagged.len()})),
            "{tags}"
        );
        let enabled = tagged.iter().filter(|link| !link.is_disabled).count();
        assert_eq!(shlink_total(server, &format!("tags[]={tag}")), enabled);
    }
    assert_eq!(shlink_total(server, ""), links.values().filter(|link| !link.is_disabled).count());
}

fn shlink_total(server: &Server, query: &str) -> Value {
    let request =
        server.visitor.request("GET", &format!("/-/shlink/rest/v3/short-urls?itemsPerPage=1&{query}"));
    let mut page = request.header("X-Api-Key", linkstone_tests::ADMIN_TOKEN).send().expect(200).json();
    page["shortUrls"]["pagination"]["totalItems"].take()
}
