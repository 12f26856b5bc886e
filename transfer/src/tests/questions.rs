//! Where a file could mean two things, nothing is read until a person has said which.

use std::io::Cursor;

use super::{now, open, open_with, summary_of};
use crate::{Choices, Encoding, InvalidChoice, Question, Source, Subject, Unreadable};

#[track_caller]
fn question(file: impl AsRef<[u8]>) -> Question {
    match open(file) {
        Err(Unreadable::Unsure(question)) => question,
        Err(other) => panic!("{other}"),
        Ok(source) => panic!("it was read as {:?}", summary_of(source)),
    }
}

#[test]
fn each_question_names_the_flag_that_answers_it() {
    for (file, advised, answer, expected) in [
        ("Kennung,URL\na,https://x.test/", "alias=Kennung", &["alias=kennung"][..], "2: /a https://x.test/"),
        ("Kennung,URL\na,https://x.test/", "alias=none", &["alias=none"], "2: /? https://x.test/"),
        ("name,url\na,https://x.test/", "alias=name", &["alias=name"], "2: /a https://x.test/"),
        (r#"[{"id": 7, "url": "https://x.test/"}]"#, "alias=id", &["alias=id"], "1: /7 https://x.test/"),
        ("alias,url\n\"a,\",https://x.test/", "alias=alias", &["alias=alias"], "2: /a, https://x.test/"),
        (
            "alias,url,mobile\na,https://x.test/,https://m.test/",
            "ignore=mobile",
            &["ignore=mobile"],
            "2: /a https://x.test/",
        ),
        ("a,https://x.test/,Tides", "title=\"column 3\"", &["title=3"], "1: /a https://x.test/ 'Tides'"),
        (
            "https://x.test/;a\nhttps://x.test/;b",
            "alias=\"column 2\"",
            &["alias=column 2"],
            "1: /a https://x.test/",
        ),
        (
            "https://harbour.test/a,https://go.test/a",
            "destination=\"column 1\"",
            &["destination=1", "alias=2"],
            "1: go.test/a https://harbour.test/a",
        ),
        (
            "Original URL,Redirect URL\nhttps://go.test/a,https://x.test/",
            "ignore=\"Original URL\"",
            &["alias=Original URL"],
            "2: go.test/a https://x.test/",
        ),
        (
            "work:\n  a: https://x.test/a\nhome:\n  b: https://x.test/b",
            "list=work",
            &["list=home"],
            "4: /b https://x.test/b",
        ),
        (
            r#"{"1018": {"slug": "post", "url": "https://x.test/post"}}"#,
            "alias=\"(key)\"",
            &["alias=(key)"],
            "1: /1018 https://x.test/post",
        ),
        (
            r#"[{"slug": "a", "links": ["b"], "url": "https://x.test/"}]"#,
            "more_aliases=links",
            &["more_aliases=links"],
            "1: /b https://x.test/",
        ),
    ] {
        let advice = question(file).advice;
        assert!(advice.contains(&format!("`--column {advised}`")), "{file}: {advice}");
        assert_eq!(summary_of(open_with(file, answer).unwrap())[0], expected, "{file}");
    }
}

#[test]
fn a_doubt_on_the_last_line_counts_as_much_as_one_on_the_first() {
    let rows = "https://x.test/,\n".repeat(100);
    assert!(question(format!("url,Kennung\n{rows}https://x.test/,a")).finding.contains("Kennung"));
    assert!(
        question(format!("url,Kennung\n{rows}https://x.test/,https://m.test/")).finding.contains("line 102")
    );
}

#[test]
fn a_key_that_first_comes_late_can_be_named() {
    let file =
        "{\"url\": \"https://x.test/\"}\n".repeat(3000) + r#"{"url": "https://x.test/", "Kennung": "a"}"#;
    assert!(question(&file).advice.contains("alias=Kennung"));
    assert_eq!(summary_of(open_with(&file, &["alias=Kennung"]).unwrap())[3000], "3001: /a https://x.test/");
}

#[test]
fn a_column_that_cannot_matter_raises_no_question() {
    let file =
        "name,url,image,done,added on\nTide tables,https://x.test/,https://x.test/a.png,yes,2020-01-02";
    assert_eq!(summary_of(open(file).unwrap()), ["2: /? https://x.test/ 'Tide tables'"]);
}

#[test]
fn leaving_a_column_out_opens_no_link_and_no_example_shows_a_secret() {
    let source = open_with("alias,url,password\na,https://x.test/,tide", &["ignore=password"]).unwrap();
    let examples = Vec::from_iter(source.shape().columns.iter().map(|column| column.example.as_deref()));
    assert_eq!(examples, [Some("a"), Some("https://x.test/"), None]);
    assert_eq!(summary_of(source), ["2: /a https://x.test/ disabled !arrives_disabled"]);
}

#[test]
fn a_choice_that_cannot_be_followed_is_refused() {
    let refusal = open_with("alias,url\na,https://x.test/", &["alias=Code"]).err().unwrap().to_string();
    assert!(refusal.contains(r#"no column "Code"; it has "alias", "url""#), "{refusal}");
    let mut choices = Choices::default();
    choices.add_column("alias=a").unwrap();
    assert_eq!(choices.add_column("alias=b"), Err(InvalidChoice::RoleTwice("alias")));
    assert!(matches!(choices.add_column("title=a"), Err(InvalidChoice::ColumnTwice(_))));
    assert!(matches!(choices.add_column("colour=b"), Err(InvalidChoice::Role(_))));
    assert_eq!(choices.add_column("alias"), Err(InvalidChoice::Shape));
}

#[test]
fn a_guessed_encoding_decides_no_destination_and_no_alias() {
    let file = b"alias;url;title\na;https://x.test/;caf\xe9\nb;https://x.test/\xa3\xf3d\x9f;";
    let asked = question(file);
    assert_eq!(asked.about, Subject::Encoding);
    assert!(asked.finding.contains("line 3") && asked.advice.contains("--encoding"), "{asked:?}");
    assert_eq!(question(b"alias;url\n\xb3\xf3d\x9f;https://x.test/").about, Subject::Encoding);

    let choices = Choices { encoding: Encoding::named("CP1250"), ..Choices::default() };
    let source = Source::open(Cursor::new(file.to_vec()), &choices, now()).unwrap();
    assert_eq!(summary_of(source)[1], "3: /b https://x.test/%C5%81%C3%B3d%C5%BA");
}
