//! Generates the manual page hpcshim.toml(5) from the profile's schema.

use roff::{Roff, bold, roman};

use crate::presets;
use crate::profile::fact::NAMED;
use crate::profile::schema::{COMMANDS_KEY, Key, PROFILE, RULE, Shape};

const DESCRIPTION: [&str; 4] = [
    "A profile is a TOML file of at most 1 MiB, and is read on every call. It is the first of: \
     hpcshim.toml beside the link that was executed, $HPCSHIM_PROFILE, \
     $XDG_CONFIG_HOME/hpcshim/hpcshim.toml, /etc/hpcshim/hpcshim.toml.",
    "Every key is optional, and an unknown one is an error.",
    "Paths, variable values, arguments, defaults and [remote] expand a leading ~, $VAR, ${VAR}, \
     ${VAR:-fallback} and ${VAR:+text} from the caller's environment, without a shell. \
     $$ is a dollar sign, and $~ a tilde.",
    "A relative path counts from the profile's real directory.",
];

const EXAMPLE: &str = r#"preset = "slurm"
bin = "/opt/slurm/bin"
libraries.path = ["/opt/slurm/lib"]
env.SLURM_CONF = "/opt/slurm/etc/slurm.conf""#;

/// Returns the manual page as roff source.
pub fn render() -> String {
    let mut page = Roff::new();
    page.control(
        "TH",
        ["hpcshim.toml", "5", "\"\"", concat!("hpcshim ", env!("CARGO_PKG_VERSION"))],
    );
    page.control("SH", ["NAME"])
        .text([roman("hpcshim.toml - what hpcshim does to a wrapped command")]);
    page.control("SH", ["DESCRIPTION"]);
    for paragraph in DESCRIPTION {
        page.control("PP", []).text([roman(paragraph)]);
    }
    page.control("SH", ["KEYS"]);
    add_keys(&mut page, "", PROFILE);
    page.control("SH", ["RULES"]).text([roman(format!(
        "A rule takes the keys of a command's table, but preset and spank_options, \
            and those below. \
         Its tests name these facts: {}, env.NAME, option.NAME and resource.NAME.",
        NAMED.map(|(name, _)| name).join(", ")
    ))]);
    let of_command = |key: &Key| COMMANDS_KEY.shape.keys().iter().any(|own| own.name == key.name);
    add_keys(
        &mut page,
        "rule.",
        &Vec::from_iter(RULE.iter().copied().filter(|key| !of_command(key))),
    );
    page.control("SH", ["EXAMPLE"]).control("nf", []).text([roman(EXAMPLE)]).control("fi", []);
    page.control("SH", ["SEE ALSO"]).text([bold("hpcshim"), roman("(1)")]);
    page.render()
}

/// Adds a paragraph for each of `keys` and, recursively, for the keys nested in them. A key of a
/// command's table that also exists at the top level only refers to that description.
fn add_keys(page: &mut Roff, prefix: &str, keys: &[Key]) {
    for key in keys {
        let name = format!("{prefix}{}", key.name);
        if prefix.starts_with("command.") && PROFILE.iter().any(|common| common.name == key.name) {
            page.control("TP", [])
                .text([bold(name)])
                .text([roman(format!("As {}, for this command.", key.name))]);
            continue;
        }
        page.control("TP", [])
            .text([bold(&name), roman(format!(" ({})", key.shape.describe(presets::NAMES)))])
            .text([roman(key.help)]);
        let chosen_name = if matches!(key.shape, Shape::Map(..)) { ".NAME" } else { "" };
        add_keys(page, &format!("{name}{chosen_name}."), key.shape.keys());
    }
}
