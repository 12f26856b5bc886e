//! What an importer asks for, and the questions that an import may ask back.

use linkstone_api_types::{ImportReport, ImportShape, ImportedColumn};
use linkstone_domain::{AliasCase, Host};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result};
use linkstone_transfer::{Choices, Encoding, Question, Shape, Subject};

/// As the value of `domain`.
pub(super) const DEFAULT_DOMAIN: &str = "default";

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Give the same report, and write nothing.
    pub dry_run: bool,
    /// Where a row goes whose own host is not set up: an added domain, or `default`.
    pub domain: Option<String>,
    /// Add each such host as a domain instead.
    pub add_domains: bool,
    /// For the domains that get their rule with this import: the added ones, and the default one before its first link.
    pub alias_case: Option<String>,
    /// Leave out the rows whose aliases differ only in case.
    pub skip_clashes: bool,
    pub encoding: Option<String>,
    /// Each is `ROLE=NAME`.
    pub columns: Vec<String>,
    pub editable: bool,
}

pub enum ImportOutcome {
    Report(Box<ImportReport>),
    /// Nothing was written.
    Question(ImportQuestion),
}

pub struct ImportQuestion {
    pub topic: ImportTopic,
    pub finding: String,
    /// How to answer with flags, or with the API's parameters of the same names.
    pub advice: String,
    pub shape: ImportShape,
}

pub enum ImportTopic {
    Columns,
    Encoding,
    /// These hosts are not set up.
    Hosts(Vec<Host>),
    /// Links of several such hosts would take each other's aliases.
    HostsCollide,
    Case {
        /// Whether `alias_case` can still help.
        is_rule_open: bool,
    },
}

impl ImportOptions {
    pub(super) fn authorize(&self, caller: &Caller) -> Result<()> {
        caller.authorize(Action::WriteLinks)?;
        if self.add_domains || self.alias_case.is_some() {
            caller.authorize(Action::Operate)?;
        }
        Ok(())
    }

    pub(super) fn choices(&self) -> Result<Choices> {
        let mut choices = Choices::default();
        choices.editable = self.editable;
        if let Some(name) = self.encoding.as_deref().filter(|name| !name.trim().is_empty()) {
            let unknown = || {
                Problem::invalid("encoding", "is not known; write it like utf-8, windows-1250 or shift_jis")
            };
            choices.encoding = Some(Encoding::named(name).ok_or_else(unknown)?);
        }
        for column in &self.columns {
            choices.add_column(column).map_err(|cause| Problem::invalid("column", cause))?;
        }
        Ok(choices)
    }

    pub(super) fn case(&self) -> Result<Option<AliasCase>> {
        let Some(text) = &self.alias_case else { return Ok(None) };
        text.parse().map(Some).map_err(|_| Problem::invalid("alias_case", "must be sensitive or insensitive"))
    }
}

impl ImportOutcome {
    /// For a caller who cannot ask back.
    pub fn into_report(self) -> Result<ImportReport> {
        match self {
            Self::Report(report) => Ok(*report),
            Self::Question(ImportQuestion { topic, finding, advice, .. }) => {
                let code = match topic {
                    ImportTopic::Columns => "column_needed",
                    ImportTopic::Encoding => "encoding_needed",
                    ImportTopic::Hosts(_) => "domain_needed",
                    ImportTopic::HostsCollide => "domain_conflict",
                    ImportTopic::Case { .. } => "alias_case_conflict",
                };
                Err(Problem::unprocessable(code, format!("nothing was imported: {finding}; {advice}")))
            }
        }
    }
}

impl From<Question> for ImportQuestion {
    fn from(Question { about, finding, advice, shape }: Question) -> Self {
        let topic = match about {
            Subject::Columns => ImportTopic::Columns,
            Subject::Encoding => ImportTopic::Encoding,
        };
        Self { topic, finding, advice, shape: shape_view(&shape) }
    }
}

pub(super) fn shape_view(shape: &Shape) -> ImportShape {
    let mut columns = Vec::new();
    for column in &shape.columns {
        let role = column.role.map(str::to_owned);
        columns.push(ImportedColumn { name: column.name.clone(), example: column.example.clone(), role });
    }
    ImportShape { columns, lists: shape.lists.clone(), list: shape.list.clone() }
}
