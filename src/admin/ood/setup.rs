//! Works out how a link directory and its profile behave when the portal calls the links.

use std::path::PathBuf;

use crate::admin::links;
use crate::base::bytes::{Word, show_path};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::source::Source;
use crate::family::Scheduler;
use crate::family::portal::Adapter;
use crate::plan::edits::Edits;
use crate::policy::variables::Action;
use crate::presets::{self, Preset, scheduler_choices};
use crate::profile::{Expander, Profile, Scope, Settings, lookup, toml_text};

/// The hpcshim side of a portal's set-up: a link directory, its parsed profile, and the scheduler
/// that the profile is for. Both `ood` and `ood --check` create one and ask it for problems.
pub struct PortalSetup<'s> {
    pub directory: PathBuf,
    pub scheduler: &'static Scheduler,
    profile: Profile<'s>,
    env: &'s Environment<'s>,
}

impl<'s> PortalSetup<'s> {
    /// Parses the profile. Returns an error if it was not named through a link directory, or if its
    /// preset is not a scheduler.
    pub fn new(source: &'s Source, env: &'s Environment<'s>) -> Result<Self> {
        let profile = Profile::parse(source, env, presets::NAMES)?;
        let Some(directory) = links::directory_of(source) else {
            let path = show_path(&source.path);
            let cause = format!("{path} is not a link directory, and the portal calls links");
            let fix = format!(
                "make one with hpcshim install, and give -p the directory that contains its {}",
                lookup::FILE_NAME
            );
            return Err(Error::new(cause).fix(fix));
        };
        let Some(scheduler) =
            Preset::last_scheduler(&profile.common_settings()).and_then(Preset::scheduler)
        else {
            let choices = scheduler_choices(|scheduler| scheduler.family.name, "or");
            let error = Error::new("Open OnDemand has no adapter for this profile");
            return Err(error.fix(format!("set its `preset` to {choices}")));
        };
        Ok(Self { directory, scheduler, profile, env })
    }

    /// Returns the settings of the command through which the adapter submits jobs.
    pub fn settings(&self, adapter: &Adapter) -> Settings<'_> {
        self.profile.settings(adapter.commands[0].as_bytes())
    }

    /// Returns the value to which the profile sets `variable` for the submitting command, whatever
    /// the portal has set. Returns `None` if the profile does not force a value.
    pub fn forced_value(&self, adapter: &Adapter, variable: &str) -> Option<Word> {
        let settings = self.settings(adapter);
        let edits = Edits::new(&settings, &Expander::new(self.env)).ok()?;
        match edits.list.into_iter().rfind(|edit| edit.name == variable.as_bytes())?.action {
            Action::Set(value) => Some(value),
            _ => None,
        }
    }

    /// Returns a problem if a client inside one of the portal's jobs, such as srun, would lack the
    /// profile's LD_LIBRARY_PATH or LD_PRELOAD. This happens if the adapter submits without
    /// exporting the environment, and the profile does not `forward` those variables.
    pub fn unforwarded_variables(&self, adapter: &Adapter) -> Option<Error> {
        let (option, settings) = (adapter.no_export_option?, self.settings(adapter));
        let lists = [
            ("LD_LIBRARY_PATH", settings.libraries.path.is_empty()),
            ("LD_PRELOAD", settings.libraries.preload.is_empty()),
        ];
        let mut needed: Vec<&str> =
            lists.iter().filter(|(_, is_empty)| !is_empty).map(|it| it.0).collect();
        needed.retain(|name| settings.forward.iter().all(|forwarded| forwarded.text != *name));
        if needed.is_empty()
            || settings.libraries.scope.is_some_and(|scope| scope.value != Scope::Inherit)
        {
            return None;
        }
        let cause = format!(
            "The portal submits with {option}, so a client inside its jobs, such as srun, lacks {}",
            needed.join(" and ")
        );
        Some(
            Error::new(cause)
                .fix(format!("put forward = {} in the profile", toml_text::list(needed))),
        )
    }

    /// Returns the problem that arises if the adapter's directory key names the link directory:
    /// some adapters also export that directory in a variable that the real clients need for their
    /// own files. Returns `None` if this adapter does not, or if the profile overrides the
    /// variable.
    pub fn misleading_variable(&self, adapter: &Adapter) -> Option<Error> {
        let variable = adapter.misleading_variable?;
        if self.forced_value(adapter, variable).is_some() {
            return None;
        }
        let cause = format!(
            "The portal sets {variable} to `{}`, where the real clients find nothing of theirs",
            adapter.directory_key
        );
        Some(Error::new(cause).fix(format!("set env.{variable} in the profile")))
    }
}
