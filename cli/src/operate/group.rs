//! `linkstone group`.

use anyhow::Result;
use linkstone_identity::{Directory, Owner, Principal, Role};
use serde_json::{Value, json};

use crate::{
    output::{self, Table},
    store::OpenStores,
};

#[derive(clap::Subcommand)]
pub enum GroupCommand {
    /// Give a group's members a role in a team, from their next single sign-on
    Map {
        /// Exactly as it stands in the provider's groups claim
        group: String,
        #[arg(long, value_name = "NAME")]
        owner: Owner,
        /// viewer, editor or manager
        #[arg(long, default_value = "editor")]
        role: Role,
    },
    /// List the groups that give roles
    List,
    /// Take a group's members out of a team, at once, unless another group covers them
    Unmap {
        group: String,
        #[arg(long, value_name = "NAME")]
        owner: Owner,
    },
}

impl super::MayWrite for GroupCommand {
    fn writes(&self) -> bool {
        !matches!(self, Self::List)
    }
}

impl GroupCommand {
    /// Each subcommand prints the list as it then is.
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        let (directory, operator) = (Directory::new(&stores.store), Principal::operator());
        match self {
            Self::Map { group, owner, role } => {
                super::Backend::of_store(&stores.store).note_if_new(&owner).await?;
                directory.map_group(&operator, &group, owner.as_str(), role).await?
            }
            Self::Unmap { group, owner } => directory.unmap_group(&operator, &group, owner.as_str()).await?,
            Self::List => {}
        }
        let mapped = directory.group_roles(&operator).await?;
        if as_json {
            let records = mapped
                .iter()
                .map(|it| json!({ "group": it.group, "owner": it.owner, "role": it.role.as_str() }));
            return Ok(output::json(&records.collect::<Value>())?);
        }
        let mut table = Table::new(&["GROUP", "OWNER", "ROLE"]);
        for it in &mapped {
            table.row([&it.group, &it.owner, it.role.as_str()]);
        }
        Ok(table.print()?)
    }
}
