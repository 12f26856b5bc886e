//! Gives a list's columns their roles, by their values as well as their names. A person's word comes before both.

use crate::{
    Choices, Layout,
    clues::{Clue, is_beside_the_link},
    columns::{Columns, Field, Roles},
    question::{ColumnUse, Question, flag},
    sample::{Column, KEY_COLUMN, Sample, numbered_name},
    values::{excerpt, is_one_of, keyword},
};

/// Names for an alias or a short URL that often mean something else, and so count only if the values agree.
const WEAK_NAMES: &str = "key code path link from short hash hashid handle ending";
/// Where a redirect starts, if such a column holds paths or URLs. With words in it, it may be a campaign's source.
const SOURCE_NAMES: &str = "source sourceurl sourcepath src old oldurl oldpath oldlink fromurl frompath redirectfrom \
                            origin request requesturl requesturi uri url route match pattern location";
/// Parts of a name under which 301 is a redirect's status, and no count.
const STATUS_WORDS: [&str; 5] = ["code", "status", "type", "redirect", "http"];
/// How many columns a question names.
const NAMED_COLUMNS: usize = 5;
const MAX_EXAMPLE_CHARS: usize = 60;

/// The roles as far as they are clear, and the question that is left, if any.
pub(crate) fn assign(sample: &Sample, choices: &Choices) -> (Roles, Option<Question>) {
    let mut casting = Casting { sample, roles: Roles::default() };
    let question = casting.cast(choices).err();
    (casting.roles, question)
}

/// Each column with its role, for a person to check.
pub(crate) fn uses(sample: &Sample, roles: &Roles) -> Vec<ColumnUse> {
    let columns = Columns::new(&sample.names(), roles);
    let describe = |(index, column): (usize, &Column)| {
        let field = columns.field_of(index);
        let may_be_secret = field == Some(Field::Password) || Clue::of(&column.name) == Some(Clue::Closed);
        let example = column.first_value().filter(|_| !may_be_secret);
        let role = match field {
            Some(field) => Some(field.role()).filter(|role| !role.is_empty()),
            None if columns.is_read_by_name(index) => None,
            None => Some(ColumnUse::IGNORED),
        };
        let example = example.map(|text| text.chars().take(MAX_EXAMPLE_CHARS).collect());
        ColumnUse { name: column.name.clone(), example, role }
    };
    sample.columns.iter().enumerate().map(describe).collect()
}

struct Casting<'a> {
    sample: &'a Sample,
    roles: Roles,
}

impl<'a> Casting<'a> {
    fn cast(&mut self, choices: &Choices) -> Result<(), Question> {
        self.follow(choices)?;
        // A tool means what it always means by its names.
        if self.columns().layout != Layout::Other {
            return Ok(());
        }
        self.doubt_names();
        self.find_status();
        self.find_destination()?;
        if !self.columns().has(Field::Destination) {
            return Ok(());
        }
        let found = if choices.has_no_aliases { Ok(()) } else { self.find_aliases() };
        self.tell_short_urls_from_aliases();
        found?;
        if choices.columns.is_empty() && !choices.has_no_aliases {
            self.check_nameless()?;
        }
        Ok(())
    }

    fn follow(&mut self, choices: &Choices) -> Result<(), Question> {
        for (wanted, field) in &choices.columns {
            let name = match self.named(wanted) {
                Some(column) => column.name.clone(),
                None => {
                    let finding = format!("the file has no column {}", excerpt(wanted));
                    let names = Vec::from_iter(self.sample.names().into_iter().map(excerpt));
                    return Err(Question::about_columns(finding, format!("it has {}", names.join(", "))));
                }
            };
            match field {
                Some(field) => self.roles.pinned.push((*field, name)),
                None => self.roles.ignored.push(name),
            }
        }
        self.roles.is_alias_confirmed =
            choices.has_no_aliases || self.roles.pinned.iter().any(|(field, _)| field.names_links());
        if choices.has_no_aliases {
            for column in &self.sample.columns {
                for field in Field::NAMING {
                    self.roles.withheld.push((field, column.name.clone()));
                }
            }
        }
        Ok(())
    }

    /// By its name, in any spelling if none has it exactly, or else by its number.
    fn named(&self, wanted: &str) -> Option<&'a Column> {
        let columns = &self.sample.columns;
        if let Some(column) = columns.iter().find(|column| column.name == wanted) {
            return Some(column);
        }
        let word = keyword(wanted);
        if let Some(column) = columns.iter().find(|column| keyword(&column.name) == word) {
            return Some(column);
        }
        let index = wanted.parse::<usize>().ok()?.checked_sub(1)?;
        columns.iter().find(|column| column.name == numbered_name(index)).or(columns.get(index))
    }

    /// Keeps a column from the role that its name suggests, where its values speak against that.
    fn doubt_names(&mut self) {
        let any_has_urls = self.sample.columns.iter().any(Column::has_urls);
        let any_is_source =
            self.sample.columns.iter().any(|column| is_source(column) && column.holds_paths());
        for column in self.sample.columns.iter().filter(|column| !column.is_empty()) {
            let mut withhold = |field| self.roles.withheld.push((field, column.name.clone()));
            if any_has_urls
                && !column.has_urls()
                && !is_one_of(&keyword(&column.name), "destination destinationurl longurl")
            {
                withhold(Field::Destination);
            }
            let leads_all_over = column.holds_urls() && column.only_host().is_none();
            if is_one_of(&keyword(&column.name), WEAK_NAMES)
                && (column.cannot_hold_aliases() || leads_all_over || any_is_source && column.holds_numbers())
            {
                Field::NAMING.into_iter().for_each(withhold);
            }
        }
    }

    fn find_status(&mut self) {
        if self.columns().has(Field::StatusCode) {
            return;
        }
        let is_status = |column: &&Column| {
            let name = keyword(&column.name);
            column.holds_statuses()
                && (column.is_nameless() || STATUS_WORDS.iter().any(|word| name.contains(word)))
        };
        if let Some(column) = self.free().into_iter().find(is_status) {
            self.pin(Field::StatusCode, column);
        }
    }

    fn find_destination(&mut self) -> Result<(), Question> {
        if self.columns().has(Field::Destination) {
            return Ok(());
        }
        let mut with_urls = self.free();
        with_urls.retain(|column| {
            column.has_urls() && column.name != KEY_COLUMN && !is_beside_the_link(&column.name)
        });
        if with_urls.len() > 1 {
            with_urls.retain(|column| !is_source(column) && !column.holds_paths());
        }
        match with_urls[..] {
            [] => {}
            [only] => self.pin(Field::Destination, only),
            [first, second] if is_short_link_of(first, second) => self.pin_pair(first, second),
            [first, second] if second.holds_short_urls() && !first.holds_short_urls() => {
                self.pin_pair(second, first)
            }
            [first, ..] => {
                let finding =
                    format!("it is not clear whether {} holds the destinations", either(&with_urls));
                let advice = format!(
                    "name that column as in {}, and the one with the short links as in `--column alias=NAME`",
                    flag("destination", &first.name)
                );
                return Err(Question::about_columns(finding, advice));
            }
        }
        Ok(())
    }

    fn find_aliases(&mut self) -> Result<(), Question> {
        let columns = self.columns();
        let mut free = self.free();
        let key = free.iter().copied().find(|column| column.name == KEY_COLUMN);
        if let Some(named) = Field::NAMING.into_iter().find_map(|field| self.holder(field)) {
            // The key may be the published alias, and the named column the slug of the page that it leads to.
            let differs = |key: &Column| {
                key.first_value().map(|text| text.trim_matches('/'))
                    != named.first_value().map(|text| text.trim_matches('/'))
            };
            return match key {
                Some(key)
                    if differs(key) && !self.roles.is_alias_confirmed && named.only_host().is_none() =>
                {
                    Err(Question::about_aliases(&[&key.name, &named.name]))
                }
                _ => Ok(()),
            };
        }
        // A `name` is a title unless it looks like an alias.
        free.extend(self.holder(Field::Title).filter(|column| keyword(&column.name) == "name"));
        free.retain(|column| !is_beside_the_link(&column.name) && !column.cannot_hold_aliases());

        if let Some(column) = free.iter().find(|column| is_source(column)) {
            self.pin(Field::ShortUrl, column);
            return Ok(());
        }
        if let Some(key) = key.filter(|key| !key.holds_numbers() && !key.cannot_hold_aliases()) {
            self.pin(Field::Alias, key);
            return Ok(());
        }
        let is_destination_short = self.holder(Field::Destination).is_some_and(Column::holds_short_urls);
        let is_clear = |column: &&Column| {
            let is_short_link = column.holds_short_urls()
                && !is_destination_short
                && !Columns::names_destination(&column.name);
            column.holds_paths() || is_short_link
        };
        if let [only] = Vec::from_iter(free.iter().copied().filter(is_clear))[..] {
            self.pin(Field::ShortUrl, only);
            return Ok(());
        }

        free.retain(|column| column.may_hold_aliases());
        // Nobody writes a word before each URL, with no header, unless it is the URL's alias or its number.
        if let [first, ..] = free[..]
            && first.name == numbered_name(0)
            && !first.holds_numbers()
            && self.holder(Field::Destination).is_some_and(Column::is_nameless)
            && columns.column(Field::Destination) == Some(1)
        {
            self.pin(Field::Alias, first);
            return Ok(());
        }
        if free.is_empty() {
            // The columns that have values have been judged. Only the others can still turn out to hold aliases.
            let judged = self.sample.columns.iter().filter(|column| !column.is_empty());
            self.roles.without_aliases.extend(judged.map(|column| column.name.clone()));
            return Ok(());
        }
        free.sort_by_key(|column| column.holds_numbers());
        let names = Vec::from_iter(free.iter().take(NAMED_COLUMNS).map(|column| column.name.as_str()));
        Err(Question::about_aliases(&names))
    }

    /// `go.example/menu` is a short URL, whatever its column is called.
    fn tell_short_urls_from_aliases(&mut self) {
        if let Some(column) = self.holder(Field::Alias)
            && column.only_host().is_some()
            && self.holder(Field::ShortUrl).is_none()
        {
            self.roles.pinned.retain(|(field, _)| *field != Field::Alias);
            self.pin(Field::ShortUrl, column);
        }
    }

    /// Without a header, a further column could be anything: a password, or the rest of a URL that has a comma.
    fn check_nameless(&self) -> Result<(), Question> {
        if !self.holder(Field::Destination).is_some_and(Column::is_nameless) {
            return Ok(());
        }
        let Some(column) = self.free().into_iter().find(|column| !column.is_empty()) else { return Ok(()) };
        let finding = format!("the file has no header row, and it is not clear what {} holds", column.name);
        let advice = format!(
            "say so as in {}, or leave it out with {}",
            flag("title", &column.name),
            flag("ignore", &column.name)
        );
        Err(Question::about_columns(finding, advice))
    }

    fn pin_pair(&mut self, short: &Column, destination: &Column) {
        self.pin(Field::Destination, destination);
        if !self.columns().has_aliases() && !self.roles.is_alias_confirmed {
            self.pin(Field::ShortUrl, short);
        }
    }

    fn pin(&mut self, field: Field, column: &Column) {
        self.roles.pinned.push((field, column.name.clone()));
    }

    fn columns(&self) -> Columns {
        Columns::new(&self.sample.names(), &self.roles)
    }

    fn holder(&self, field: Field) -> Option<&'a Column> {
        self.sample.columns.get(self.columns().column(field)?)
    }

    /// The columns that have no role yet, and may get one.
    fn free(&self) -> Vec<&'a Column> {
        let columns = self.columns();
        let is_free = |&(index, column): &(usize, &Column)| {
            columns.field_of(index).is_none()
                && !columns.is_read_by_name(index)
                && !self.roles.ignored.contains(&column.name)
        };
        self.sample.columns.iter().enumerate().filter(is_free).map(|(_, column)| column).collect()
    }
}

fn is_source(column: &Column) -> bool {
    let name = keyword(&column.name);
    // Beside a better name for the destination, `url` may be the short link or any other page.
    let has_own_urls = if name == "url" { column.holds_short_urls() } else { column.only_host().is_some() };
    is_one_of(&name, SOURCE_NAMES) && (column.holds_paths() || has_own_urls)
}

/// Where both look like short links, people write the one that leads to the other first, and its host is the shorter.
fn is_short_link_of(first: &Column, second: &Column) -> bool {
    if !first.holds_short_urls() {
        return false;
    }
    let host_length = |column: &Column| column.only_host().map_or(0, str::len);
    !second.holds_short_urls() || first.is_nameless() && host_length(first) < host_length(second)
}

fn either(columns: &[&Column]) -> String {
    Vec::from_iter(columns.iter().take(NAMED_COLUMNS).map(|column| excerpt(&column.name))).join(" or ")
}
