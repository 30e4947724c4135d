//! The `generate` subcommand, which writes the manual pages, the shell completions and the JSON
//! Schema for the packages. All of them are derived from the definitions in the code.

mod json_schema;
mod profile_page;

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use super::cli::Cli;
use super::output::Report;
use crate::base::bytes::show_path;
use crate::base::error::{Error, Result};

/// Writes all generated files below `directory`, which is laid out like `/usr/share`.
pub fn write_all(directory: &Path) -> Result<Report> {
    let completion = |shell: Shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "hpcshim", &mut script);
        script
    };
    let files = [
        ("man/man5/hpcshim.toml.5", profile_page::render().into_bytes()),
        ("hpcshim/hpcshim.schema.json", Report::json(&json_schema::file()).text),
        ("bash-completion/completions/hpcshim", completion(Shell::Bash)),
        ("zsh/site-functions/_hpcshim", completion(Shell::Zsh)),
        ("fish/vendor_completions.d/hpcshim.fish", completion(Shell::Fish)),
    ];
    let write = || {
        for (name, content) in files {
            let path = directory.join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, content)?;
        }
        let pages = directory.join("man/man1");
        fs::create_dir_all(&pages)?;
        clap_mangen::generate_to(Cli::command(), pages)
    };
    write().map_err(|error| Error::io("write to", directory, error))?;
    Ok(Report::line(format!(
        "Wrote the manual pages, the completions and the JSON Schema below {}.",
        show_path(directory)
    )))
}
