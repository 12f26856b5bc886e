//! What can be chosen for an import, between the page's fields and the service's options.

use linkstone_api_types::ImportedColumn;
use linkstone_command_service::ImportOptions;
use linkstone_transfer::{Choices, ColumnUse};

use crate::{form::Form, words};

/// Every form of a preview sends these on, but for those that it has controls for.
const CARRIED: [&str; 9] =
    ["name", "domain", "add_domains", "alias_case", "skip_clashes", "encoding", "editable", "list", "column"];

/// What spreadsheets save, by region. The API and the CLI take more.
pub(super) const ENCODINGS: [(&str, &str); 15] = [
    ("utf-8", "Unicode"),
    ("windows-1252", "Western European"),
    ("macintosh", "Western European, older Macs"),
    ("windows-1250", "Central European"),
    ("iso-8859-2", "Central European, Unix"),
    ("windows-1257", "Baltic"),
    ("windows-1251", "Cyrillic"),
    ("windows-1253", "Greek"),
    ("windows-1254", "Turkish"),
    ("windows-1255", "Hebrew"),
    ("windows-1256", "Arabic"),
    ("shift_jis", "Japanese"),
    ("euc-kr", "Korean"),
    ("gbk", "Simplified Chinese"),
    ("big5", "Traditional Chinese"),
];

/// One entry of a column's menu.
pub(super) struct RoleOption {
    pub value: String,
    pub label: String,
    pub is_chosen: bool,
}

pub(super) fn options(form: &Form, dry_run: bool) -> ImportOptions {
    let mut columns =
        Vec::from_iter(form.all("column").filter(|choice| !choice.is_empty()).map(str::to_owned));
    columns.extend(form.filled("list").map(|list| format!("list={list}")));
    ImportOptions {
        dry_run,
        domain: form.filled("domain"),
        add_domains: form.has("add_domains"),
        alias_case: form.filled("alias_case"),
        skip_clashes: form.has("skip_clashes"),
        encoding: form.filled("encoding"),
        columns,
        editable: form.has("editable"),
    }
}

/// `except` has a space between its names.
pub(super) fn carried<'f>(form: &'f Form, except: &str) -> Vec<(&'static str, &'f str)> {
    let mut fields = Vec::new();
    for name in CARRIED.into_iter().filter(|name| !except.split(' ').any(|other| other == *name)) {
        fields.extend(form.all(name).filter(|value| !value.is_empty()).map(|value| (name, value)));
    }
    fields
}

pub(super) fn role_options(column: &ImportedColumn) -> Vec<RoleOption> {
    let option = |role: &str| RoleOption {
        value: format!("{role}={}", column.name),
        label: label(role),
        is_chosen: column.role.as_deref() == Some(role),
    };
    let mut options = Vec::from_iter([ColumnUse::IGNORED].into_iter().chain(Choices::roles()).map(option));
    if column.role.is_none() {
        options.insert(
            0,
            RoleOption { value: String::new(), label: "What its name says".into(), is_chosen: true },
        );
    }
    options
}

pub(super) fn wants_new_aliases(form: &Form) -> bool {
    form.all("column").any(|choice| choice == "alias=none")
}

fn label(role: &str) -> String {
    let words = match role {
        ColumnUse::IGNORED => "Not imported",
        "short_url" => "Short URL or path",
        "created_at" => "Creation time",
        "expires_at" => "Expiry",
        "starts_at" => "Start",
        "max_visits" => "Visit limit",
        "forward_query" => "Passes on the query",
        "ios" => "Destination for iOS",
        "android" => "Destination for Android",
        "desktop" => "Destination for computers",
        _ => return words::without_flags(&role.replace('_', " ")),
    };
    words.to_owned()
}
