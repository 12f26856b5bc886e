//! Where the cells of a workbook link to.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use calamine::{Xlsx, XlsxFormulaMetadata};

use crate::Unreadable;

/// One column's hyperlinks by their first line, each with its last line and its target.
pub(super) struct Hyperlinks(BTreeMap<u64, (u64, String)>);

impl Hyperlinks {
    pub fn in_column(
        workbook: &mut Xlsx<impl Read + Seek>,
        sheet: &str,
        column: usize,
    ) -> Result<Self, Unreadable> {
        let all = workbook.hyperlinks_by_sheet_name(sheet).map_err(Unreadable::broken_workbook)?;
        let line = |(row, _): (u32, u32)| u64::from(row) + 1;
        let of_column =
            all.into_iter().filter(|link| (link.range.start.1..=link.range.end.1).contains(&(column as u32)));
        let entries = of_column.filter_map(|link| {
            // Excel keeps a URL's fragment apart.
            let target =
                link.target? + &link.location.map(|fragment| format!("#{fragment}")).unwrap_or_default();
            Some((line(link.range.start), (line(link.range.end), target)))
        });
        Ok(Self(entries.collect()))
    }

    pub fn at(&self, line: u64) -> Option<&str> {
        let (_, (last_line, target)) = self.0.range(..=line).next_back()?;
        (line <= *last_line).then_some(target)
    }
}

/// The target of `HYPERLINK("https://…", "label")`, if it is written out.
pub(super) fn in_formula(formula: &XlsxFormulaMetadata) -> Option<&str> {
    let XlsxFormulaMetadata::Normal { formula } = formula else { return None };
    let (target, rest) = formula.strip_prefix("HYPERLINK(\"")?.split_once('"')?;
    rest.trim_start().starts_with([',', ')']).then_some(target)
}
