//! Implements plain `ood`, which prints the lines that point the portal to a link directory.

use std::path::Path;

use super::setup::PortalSetup;
use super::yaml::{comment_lines, scalar};
use crate::admin::output::Report;
use crate::base::bytes::path_bytes;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::family::portal::Adapter;
use crate::profile::toml_text;

/// How the printed section names the links.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The adapter's own directory key names the link directory. Where that is impossible,
    /// `bin_overrides` is used instead.
    Directory,
    /// `bin_overrides` names the link of each command.
    Overrides,
}

/// Returns the `v2.job` section for the link directory through which `source` was named. Anything
/// else that the administrator must know precedes it as YAML comments.
pub fn print(source: &Source, style: Style, env: &Environment) -> Result<Report> {
    let setup = PortalSetup::new(source, env)?;
    let (adapter, directory) = (&setup.scheduler.portal, &setup.directory);
    if style == Style::Overrides && !adapter.reads_overrides {
        let cause = format!("the {} adapter ignores bin_overrides", adapter.name);
        return Err(Error::new(cause).fix("leave --bin-overrides out"));
    }
    toml_text::check(path_bytes(directory))?;

    let mut lines = vec![format!("v2:\n  job:\n    adapter: \"{}\"", adapter.name)];
    let mut notes = Vec::new();
    match (style, value_of_directory_key(adapter, directory)) {
        (Style::Directory, Some(named)) => {
            lines.push(format!("    {}: {}", adapter.directory_key, scalar(named)));
            if let Some(problem) = setup.misleading_variable(adapter) {
                notes.push(format!("{problem}."));
            }
        }
        (Style::Directory, None) => {
            let Adapter { subdirectory, directory_key, .. } = adapter;
            notes.push(format!(
                "The adapter adds /{subdirectory} to `{directory_key}`, so a link directory \
                 must be named {subdirectory} to stand there. These overrides do the same."
            ));
            lines.append(&mut overrides(adapter, directory));
        }
        (Style::Overrides, _) => lines.append(&mut overrides(adapter, directory)),
    }

    let mut missing = adapter.commands.to_vec();
    missing.retain(|command| !directory.join(command).exists());
    if !missing.is_empty() {
        notes.push(format!(
            "The portal also calls what has no link: {}. Add it to the profile, and install again.",
            missing.join(", ")
        ));
    }
    notes.extend(setup.unforwarded_variables(adapter).map(|problem| format!("{problem}.")));
    if let Some(library) = &adapter.own_library {
        notes.push(format!("{}. {}", library.problem, library.fix));
    }
    let comments = notes.iter().flat_map(|note| comment_lines(note));
    Ok(Report::lines(&comments.chain(lines).collect::<Vec<_>>()))
}

/// Returns the value of the directory key that makes the adapter look in `directory`. Returns
/// `None` if there is no such value, because the adapter appends a subdirectory of another name.
fn value_of_directory_key<'d>(adapter: &Adapter, directory: &'d Path) -> Option<&'d Path> {
    match adapter.subdirectory {
        "" => Some(directory),
        subdirectory if directory.ends_with(subdirectory) => directory.parent(),
        _ => None,
    }
}

/// Returns the lines of a `bin_overrides` mapping that names each command's link.
fn overrides(adapter: &Adapter, directory: &Path) -> Vec<String> {
    let mut lines = vec!["    bin_overrides:".to_owned()];
    for command in adapter.commands {
        lines.push(format!("      {command}: {}", scalar(&directory.join(command))));
    }
    lines
}
