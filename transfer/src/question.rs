//! What the importer asks when it is not sure, and what the person answers. An imported link is for good, so nothing
//! that decides one is guessed.

use linkstone_domain::Scheme;

use crate::{Encoding, columns::Field, values::excerpt};

/// As many as a file may have columns.
const MAX_CHOICES: usize = 256;
/// For a column that is to be left out.
const IGNORE: &str = "ignore";
/// Names the list, in a file that has several.
const LIST: &str = "list";

/// What a person has said about a file.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub encoding: Option<Encoding>,
    /// Makes every link editable whose row does not say.
    pub editable: bool,
    /// Destinations may have these beside `http` and `https`.
    pub more_schemes: Vec<Scheme>,
    pub(crate) list: Option<String>,
    /// Each column's name or number, with its field. One without a field is left out.
    pub(crate) columns: Vec<(String, Option<Field>)>,
    pub(crate) has_no_aliases: bool,
}

/// Each message continues a sentence that starts with "column".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidChoice {
    #[error("must be written as ROLE=NAME, such as alias=Code")]
    Shape,
    #[error("has the role {0}; use {roles}, {IGNORE} or {LIST}", roles = Field::roles().collect::<Vec<_>>().join(", "))]
    Role(String),
    #[error("gives the role {0} to two columns")]
    RoleTwice(&'static str),
    #[error("gives {0} two roles")]
    ColumnTwice(String),
    #[error("is given more than {MAX_CHOICES} times")]
    TooMany,
}

/// Why nothing can be imported yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub about: Subject,
    /// What was found.
    pub finding: String,
    /// How to answer on the command line. The API's parameters have the same names.
    pub advice: String,
    pub shape: Box<Shape>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Columns,
    Encoding,
}

/// What there is to choose from in a file, and how it is read so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// Empty unless there are several.
    pub lists: Vec<String>,
    pub list: Option<String>,
    pub columns: Vec<ColumnUse>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnUse {
    pub name: String,
    /// Its first value, unless that may be a secret.
    pub example: Option<String>,
    /// One of [`Choices::roles`], or `ignore`. `None` for a column that is read by its name alone, such as `geo.DE`.
    pub role: Option<&'static str>,
}

impl Choices {
    /// What a column can be.
    pub fn roles() -> impl Iterator<Item = &'static str> {
        Field::roles()
    }

    /// Takes one `ROLE=NAME`. `alias=none` says that the links have no aliases, and are to get new ones.
    pub fn add_column(&mut self, choice: &str) -> Result<(), InvalidChoice> {
        let (role, name) = choice.split_once('=').ok_or(InvalidChoice::Shape)?;
        let role = role.trim().to_ascii_lowercase().replace('-', "_");
        if role == "alias" && matches!(name, "" | "none") {
            self.has_no_aliases = true;
            return Ok(());
        }
        if name.is_empty() {
            return Err(InvalidChoice::Shape);
        }
        if role == LIST {
            self.list = Some(name.to_owned());
            return Ok(());
        }
        let field = match role.as_str() {
            IGNORE => None,
            _ => Some(Field::with_role(&role).ok_or_else(|| InvalidChoice::Role(excerpt(&role)))?),
        };
        if self.columns.len() == MAX_CHOICES {
            return Err(InvalidChoice::TooMany);
        }
        if self.columns.iter().any(|(other, _)| other == name) {
            return Err(InvalidChoice::ColumnTwice(excerpt(name)));
        }
        if let Some(field) = field
            && self.columns.iter().any(|(_, other)| *other == Some(field))
        {
            return Err(InvalidChoice::RoleTwice(field.role()));
        }
        self.columns.push((name.to_owned(), field));
        Ok(())
    }
}

impl Question {
    pub(crate) fn about_columns(finding: String, advice: String) -> Self {
        Self { about: Subject::Columns, finding, advice, shape: Box::default() }
    }

    /// For a file in which these columns may hold the aliases.
    pub(crate) fn about_aliases(names: &[&str]) -> Self {
        let quoted = Vec::from_iter(names.iter().map(|name| excerpt(name)));
        Self::about_columns(
            format!("no column is clearly that of the aliases, but {} may be", quoted.join(" or ")),
            format!(
                "name it with {}, or give every link a new alias with `--column alias=none`",
                flag("alias", names.first().unwrap_or(&"NAME"))
            ),
        )
    }
}

impl ColumnUse {
    pub const IGNORED: &str = IGNORE;
}

/// The flag that gives a column a role, as it would be typed into a shell.
pub(crate) fn flag(role: &str, name: &str) -> String {
    if name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)) && name.len() < 80 {
        format!("`--column {role}={name}`")
    } else {
        format!("`--column {role}={}`", excerpt(name))
    }
}
