//! Made-up links with titles and tags, whose words are about as uneven as a language's.

use std::{fmt::Write, fs};

use linkstone_tests::{Linkstone, Server, scratch_dir};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{audience::zipf, links};

const WORDS: usize = 30_000;
const SYLLABLES: [&str; 24] = [
    "an", "bel", "co", "dra", "es", "fi", "gor", "hu", "in", "ju", "ka", "lem", "mo", "nat", "or", "pli",
    "ra", "st", "tu", "ul", "vo", "wen", "xi", "zo",
];

/// The word of a rank. The first is the commonest.
pub fn word(rank: usize) -> String {
    let mut random = StdRng::seed_from_u64(rank as u64);
    (0..random.random_range(2..=4)).map(|_| SYLLABLES[random.random_range(0..SYLLABLES.len())]).collect()
}

/// Half have a title, a third UTM parameters, and most up to three of 200 tags.
pub fn import(server: &Server, token: &str, count: usize) {
    let words = Vec::from_iter((0..WORDS).map(word));
    let mut random = StdRng::seed_from_u64(1);
    let mut pick = |among: usize| words[zipf(&mut random, among)].as_str();
    let mut file = "alias,destination,title,tags\n".to_owned();
    for n in 0..count {
        let mut destination =
            format!("https://www.{}.example/{}/{}-{n}", pick(3000), pick(WORDS), pick(WORDS));
        if n % 3 == 0 {
            write!(destination, "?utm_source={}&utm_campaign={}", pick(12), pick(300)).unwrap();
        }
        let title = Vec::from_iter((0..n % 2 * (2 + n % 7 / 2)).map(|_| pick(WORDS))).join(" ");
        let tags = Vec::from_iter((0..n % 5 * 3 / 4).map(|_| format!("t-{}", pick(200)))).join("|");
        writeln!(file, "{},{destination},{title},{tags}", links::alias(n)).unwrap();
    }
    let dir = scratch_dir();
    let path = dir.path().join("links.csv");
    fs::write(&path, file).unwrap();
    Linkstone::new(&["import", path.to_str().unwrap(), "--url", &server.url(), "--token", token]).measure();
}
