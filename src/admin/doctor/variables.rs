//! Finds relative entries that `[env]` puts into a search path. A variable's value is used as
//! written, so such an entry is resolved against each caller's current directory.

use crate::admin::findings::Findings;
use crate::admin::paths::is_relative_entry;
use crate::base::bytes::show;
use crate::base::environment::Environment;
use crate::base::list::{self, LIBRARY_PATH, PRELOAD};
use crate::profile::{Expander, Settings, Text, VariableSetting};

pub fn check(settings: &Settings, env: &Environment, findings: &mut Findings) {
    for variable in &settings.env {
        let name = variable.name.bytes();
        let fix = match name {
            LIBRARY_PATH => {
                "write the full path, or use libraries.path, which counts from the profile"
            }
            PRELOAD => {
                "write the full path, or use libraries.preload, which counts from the profile"
            }
            b"PATH" => "write the full path",
            _ => continue,
        };
        let texts: Vec<&Text> = match &variable.value {
            VariableSetting::Set(text) => vec![text],
            VariableSetting::Edit(edit) => {
                edit.prepend.iter().chain(&edit.append).chain(edit.default.as_deref()).collect()
            }
            VariableSetting::Unset => continue,
        };
        for text in texts {
            let value = Expander::new(env).for_loader(text).unwrap_or_default();
            let is_inherited =
                |entry: &[u8]| list::entries(name, env.get(name)).any(|own| own == entry);
            for entry in list::entries(name, Some(&value))
                .filter(|entry| is_relative_entry(name, entry) && !is_inherited(entry))
            {
                let cause = format!(
                    "{} in env.{} is relative, so it counts from each caller's current directory",
                    show(entry),
                    show(name)
                );
                findings.warn("relative-entry", text.error(cause).fix(fix));
            }
        }
    }
}
