//! A flag for each dimension of a click, for `link stats` and `report`.

use clap::{Arg, ArgMatches, Command};
use linkstone_domain::click::Dimension;

/// Only the clicks of one link have destinations.
pub struct ClickFilterFlags<const OF_ONE_LINK: bool>(Vec<(Dimension, String)>);

impl<const OF_ONE_LINK: bool> ClickFilterFlags<OF_ONE_LINK> {
    /// As query parameters.
    pub fn pairs(&self) -> Vec<(&str, Option<&str>)> {
        self.0.iter().map(|(dimension, text)| (dimension.name(), Some(text.as_str()))).collect()
    }

    fn dimensions() -> impl Iterator<Item = Dimension> {
        Dimension::ALL.iter().copied().filter(|it| OF_ONE_LINK || *it != Dimension::Destination)
    }
}

impl<const OF_ONE_LINK: bool> clap::Args for ClickFilterFlags<OF_ONE_LINK> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::dimensions().map(Dimension::described).map(|it| {
            let help = format!("Only clicks with this {}, such as \"{}\"", it.name, it.example);
            Arg::new(it.name).long(it.name).value_name("VALUE").help(help).help_heading("Clicks")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const OF_ONE_LINK: bool> clap::FromArgMatches for ClickFilterFlags<OF_ONE_LINK> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |dimension: Dimension| Some((dimension, matches.get_one::<String>(dimension.name())?.clone()));
        Ok(Self(Self::dimensions().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
