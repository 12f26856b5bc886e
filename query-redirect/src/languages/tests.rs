use std::fs;

use super::*;

fn load(files: &[(&str, &[u8])]) -> Result<Languages, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(dir.path().join(name), content).unwrap();
    }
    Languages::load(Some(dir.path())).map_err(|error| error.to_string())
}

#[test]
fn every_shipped_language_has_every_message_and_says_who_translated_it() {
    let files = files::shipped().unwrap();
    let english = BTreeSet::from_iter(files[0].messages().filter(|id| *id != "direction"));
    for file in &files[1..] {
        assert_eq!(BTreeSet::from_iter(file.messages()), english, "{}", file.tag);
        assert!(file.resource.source().contains("Model-translated"), "{}", file.tag);
    }
}

#[test]
fn a_file_lies_over_its_language_and_that_over_english() {
    let languages = load(&[
        ("de.ftl", "\u{feff}continue = Los\r\n".as_bytes()),
        ("de_ch.ftl", b"password-label = Kennwort"),
        ("nl.ftl", b"-go = Doorgaan\ncontinue = { -go }"),
        ("tlh.ftl", b"about-changes = { $count ->\n [one] wa'\n *[other] law'\n}"),
        (".#nl.ftl", b"{"),
        ("README", b"{"),
    ])
    .unwrap();
    let texts =
        |tag| ["continue", "password-label", "about-fixed"].map(|id| languages.choose(tag, None).text(id));
    assert_eq!(texts("de-AT"), ["Los", "Passwort", "Unveränderlich"]);
    assert_eq!(texts("de-CH"), ["Los", "Kennwort", "Unveränderlich"]);
    assert_eq!(texts("nl"), ["Doorgaan", "Password", "Fixed"]);
    assert_eq!(languages.choose("tlh", None).count("about-changes", 5), "law'");
}

#[test]
fn direction_and_plural_forms_follow_the_language() {
    let forms = b"about-changes = { $count ->\n [two] two\n [few] few\n *[other] other\n}";
    let languages = load(&[("ar-EG.ftl", forms), ("he.ftl", b""), ("dv.ftl", b"direction = rtl")]).unwrap();
    assert_eq!(
        ["ar", "he", "dv", "ja"].map(|tag| languages.choose(tag, None).direction),
        ["rtl", "rtl", "rtl", "ltr"]
    );
    assert_eq!(
        [2, 3, 100].map(|count| languages.choose("ar", None).count("about-changes", count)),
        ["two", "few", "other"]
    );
    assert_eq!(languages.choose("ar", None).text("continue"), "\u{2066}Continue\u{2069}");
}

#[test]
fn a_bad_file_is_refused_with_its_name_and_its_fault() {
    let cases: [(&str, &[u8], &str); 10] = [
        ("nl.ftl", b"continue = Door\n\nnot a message\n", "nl.ftl: line 3: "),
        ("nl.ftl", b"contineu = Door", "nl.ftl: the message contineu: the pages have none of that name"),
        ("nl.ftl", b"continue = A\ncontinue = B", "the file has it twice"),
        ("nl.ftl", b"continue = { continue }", "nl.ftl: the message continue: "),
        ("nl.ftl", b"continue = { \"\" }", "it is empty"),
        ("en.ftl", b"about-changes = { $count ->\n [7] { $n }\n *[other] x\n}", "its variables are: $count"),
        ("nl.ftl", b"direction = up", "must be ltr, rtl or auto"),
        ("nl.ftl", b"continue = Ga\xe9", "not in UTF-8"),
        ("nl.ftl", &[b'\n'; 65 * 1024], "larger than 64 KiB"),
        ("jp.ftl", b"", "did you mean ja?"),
    ];
    for (name, content, expected) in cases {
        let error = load(&[(name, content)]).err().unwrap_or_default();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}
