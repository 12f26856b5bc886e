//! A link's properties, from the cells of one of Linkstone's own files.

use linkstone_domain::{ExternalId, Properties, RuleSpec, Rules, Scheme, Time};

use crate::{BadRow, cells::Cells, columns::Field, values};

/// They all decide what a visitor gets, or whose link it is, so a cell that cannot be read fails its row.
pub(crate) fn read(
    cells: &Cells,
    starts_at: Option<Time>,
    more_schemes: &[Scheme],
) -> Result<Properties, BadRow> {
    let mut properties = Properties::default();
    if !cells.record.has_properties {
        return Ok(properties);
    }
    properties.editable = cells.flag(Field::Editable, "editable")?.unwrap_or(false);
    properties.starts_at = starts_at;
    properties.forward_path = cells.flag(Field::ForwardPath, "forward_path")?.unwrap_or(false);
    properties.external_id = ExternalId::parse(cells.record.get(Field::ExternalId))
        .map_err(|why| cells.bad(Field::ExternalId, "invalid_external_id", "external_id", why))?;
    if let Some(text) = cells.filled(Field::Rules) {
        let bad = |why| BadRow::new(cells.record.line, "invalid_rules", format!("rules {why}"));
        let specs: Vec<RuleSpec> = serde_json::from_str(text).map_err(|why| {
            bad(format!("are not a JSON list of rules: {}", values::excerpt(&why.to_string())))
        })?;
        properties.rules = Rules::parse(&specs, more_schemes).map_err(|why| bad(why.to_string()))?;
    }
    if let Some(text) = cells.filled(Field::MaxClicks) {
        let bad =
            || cells.bad(Field::MaxClicks, "invalid_max_visits", "max_visits", "is not a number of visits");
        properties.max_visits =
            Some(values::count(text).and_then(|count| count.try_into().ok()).ok_or_else(bad)?);
    }
    Ok(properties)
}
