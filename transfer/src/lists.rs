//! Which of a file's lists holds the links.

use crate::{
    question::{Question, Shape, flag},
    values::{excerpt, is_one_of, keyword},
};

/// How many lists are told apart. With more, the rest are not offered.
const MAX_LISTS: usize = 64;
const NAMED_LISTS: usize = 8;
const REDIRECT_NAMES: &str = "redirects redirections shorturls shortlinks";
/// Keys under which APIs put their list.
const USUAL_NAMES: &str = "links data urls items results result";
/// Lists that look like redirects, in the same files, and are none.
const OTHER_NAMES: &str = "rewrites proxy proxies headers";

/// A list, with whatever its reader needs to find it again.
pub(crate) struct List<P> {
    pub name: String,
    pub links: u64,
    pub promise: Promise,
    pub place: P,
}

/// How likely a list is to be the one, by its name or those of its columns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Promise {
    Unlikely,
    Unknown,
    Usual,
    Certain,
}

impl Promise {
    pub fn of_name(name: &str) -> Self {
        let name = keyword(name);
        if is_one_of(&name, REDIRECT_NAMES) {
            Self::Certain
        } else if is_one_of(&name, USUAL_NAMES) {
            Self::Usual
        } else if is_one_of(&name, OTHER_NAMES) {
            Self::Unlikely
        } else {
            Self::Unknown
        }
    }
}

/// Adds a list, or its links to those of the same place.
pub(crate) fn add<P: PartialEq>(lists: &mut Vec<List<P>>, list: List<P>) {
    if let Some(known) = lists.iter_mut().find(|known| known.place == list.place) {
        known.links += list.links;
    } else if lists.len() < MAX_LISTS {
        lists.push(list);
    } else if let Some(worse) = lists.iter_mut().find(|known| known.promise < list.promise) {
        *worse = list;
    }
}

/// `None` if there is no list at all. The shape names the lists if there are several.
pub(crate) fn choose<P>(
    mut lists: Vec<List<P>>,
    wanted: Option<&str>,
) -> Result<Option<(P, Shape)>, Question> {
    if lists.iter().any(|list| list.links > 0) {
        lists.retain(|list| list.links > 0);
    } else {
        return Ok(lists.pop().map(|empty| (empty.place, Shape::default())));
    }
    let best = lists.iter().map(|list| list.promise).max().filter(|best| *best != Promise::Unlikely);
    let is_wanted = |list: &List<P>| wanted.map_or(Some(list.promise) == best, |wanted| list.name == wanted);
    let names = Vec::from_iter(lists.iter().map(|list| list.name.clone()));
    if lists.iter().filter(|list| is_wanted(list)).count() == 1
        && let Some(index) = lists.iter().position(is_wanted)
    {
        let chosen = lists.swap_remove(index);
        let lists = if names.len() > 1 || wanted.is_some() { names } else { Vec::new() };
        return Ok(Some((chosen.place, Shape { lists, list: Some(chosen.name), columns: Vec::new() })));
    }
    let described = Vec::from_iter(
        lists.iter().take(NAMED_LISTS).map(|list| format!("{} with {}", excerpt(&list.name), list.links)),
    );
    let mut question = Question::about_columns(
        format!("it is not clear which list to import; the file has {}", described.join(", ")),
        format!("name one at a time, as in {}", flag("list", &names[0])),
    );
    question.shape.lists = names;
    Err(question)
}

/// Says which lists were passed over.
pub(crate) fn note(shape: &Shape) -> Option<String> {
    let chosen = shape.list.as_ref()?;
    let others = Vec::from_iter(
        shape.lists.iter().filter(|name| *name != chosen).take(NAMED_LISTS).map(|name| excerpt(name)),
    );
    (!others.is_empty())
        .then(|| format!("only the list {} was read, and not {}", excerpt(chosen), others.join(", ")))
}
