//! A team's name that an admin types. Any new name makes a team, so one that looks like a slip is asked about first.

use linkstone_api::Service;
use linkstone_identity::{Action, Owner, TeamName};
use linkstone_service_core::{Caller, Problem};

use crate::form::Form;

/// Returns the name in this field if it is new. If it must be confirmed, the form is changed so that sending it again
/// does that.
pub(crate) async fn check(
    service: &Service,
    caller: &Caller,
    form: &mut Form,
    field: &'static str,
) -> Result<Option<String>, Problem> {
    // Whatever else is wrong with it, the command itself says.
    let Ok(name) = form.get(field).parse::<Owner>() else { return Ok(None) };
    if !caller.can(Action::ManagePeople) {
        return Ok(None);
    }
    match service.core.directory.judge_team_name(caller, name.as_str()).await? {
        TeamName::Known => Ok(None),
        TeamName::CloseTo(known) if !form.is("new_team", name.as_str()) => {
            *form = form.with("new_team", &name);
            let detail = format!(
                "there is no team {name}, but there is {known}; correct the name, or send the form again to make a new team"
            );
            Err(Problem { field: Some(field), ..Problem::conflict("conflict", detail) })
        }
        TeamName::CloseTo(_) | TeamName::New => Ok(Some(name.to_string())),
    }
}

/// A sentence to add to the news.
pub(crate) fn remark(new_team: Option<String>) -> String {
    new_team.map(|team| format!(" {team} is a new team.")).unwrap_or_default()
}
