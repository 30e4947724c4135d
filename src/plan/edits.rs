//! Expands and validates `[env]` and `[libraries]`, and turns them into edits of the environment.

use super::command_scope::CommandLibraries;
use super::libraries::{ExpandedLibraries, LibraryEntry};
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{LIBRARY_PATH, ListEdit, PRELOAD};
use crate::job::Reasons;
use crate::policy::variables::{self, Action, Edit};
use crate::profile::{Expander, Scope, Settings};

/// Everything that a command's settings change in its environment and its libraries.
///
/// The planner makes the edits from the final settings. It applies them to the caller's
/// environment, and for a remote call also translates them into shell. `replay` and `doctor` make
/// them too, to check the same settings without running anything.
#[derive(Default)]
pub struct Edits<'p> {
    /// The edits of the command's own environment, in the order in which they apply.
    pub list: Vec<Edit<'p>>,
    /// The preloads whose paths are known. A remote call checks that they exist on its host.
    pub preload_files: Vec<LibraryEntry<'p>>,
    /// One error for each preload that is missing or unusable on this machine.
    pub missing: Vec<Error>,
    /// The edit for `libraries.drop` on its own. A remote call applies it to the environment of
    /// ssh.
    pub drop_edit: ListEdit,
    /// Under `scope = "job"`: the edits that only the job's variables get.
    pub for_job: Vec<Edit<'p>>,
    /// Under `scope = "command"`: the libraries that are passed as options of the dynamic loader.
    pub for_command: Option<CommandLibraries>,
}

impl<'p> Edits<'p> {
    pub fn new(settings: &Settings<'p>, expander: &Expander) -> Result<Self> {
        let list = variables::edits(settings, expander, &|_| true)?;
        let mut edits = Self { list, ..Self::default() };
        edits.add_libraries(settings, expander)?;
        Ok(edits)
    }

    /// Returns only the edits of PATH. A call under `HPCSHIM_BYPASS` needs them to find the same
    /// program as any other call.
    pub fn of_path_alone(settings: &Settings<'p>, expander: &Expander) -> Result<Self> {
        let list = variables::edits(settings, expander, &|name| name == b"PATH")?;
        Ok(Self { list, ..Self::default() })
    }

    pub fn apply(&self, env: &mut Environment<'p>, is_repeat: bool, reasons: &mut Reasons<'p>) {
        for edit in &self.list {
            edit.apply(env, is_repeat, reasons);
        }
    }

    /// Returns the list edits of one variable, to be applied to a value that the user gives it in a
    /// request. Edits that precede a setting or unsetting of the whole variable are left out.
    pub fn of_list(&self, name: &[u8]) -> Vec<ListEdit> {
        let mut found = Vec::new();
        for edit in self.list.iter().chain(&self.for_job).filter(|edit| edit.name == name) {
            match &edit.action {
                Action::List(list) => found.push(ListEdit::clone(list)),
                Action::Set(_) | Action::Unset => found.clear(),
                Action::Default(_) | Action::UnsetMatching => {}
            }
        }
        found
    }

    fn add_libraries(&mut self, settings: &Settings<'p>, expander: &Expander) -> Result<()> {
        let libraries = &settings.libraries;
        let ExpandedLibraries { path, preload, drop, preload_files, missing } =
            ExpandedLibraries::new(settings, expander)?;
        (self.preload_files, self.missing) = (preload_files, missing);
        let drop_edit = ListEdit { remove: drop, ..ListEdit::default() };

        // The loader's `--preload` can only add libraries, so `drop` must edit LD_PRELOAD even
        // under `scope = "command"`.
        if let Some(first) = libraries.drop.first() {
            self.list.push(Edit::of_list(PRELOAD, drop_edit.clone(), first.at));
            self.drop_edit = drop_edit.clone();
        }
        if libraries.scope_at(Scope::Command).is_some() {
            self.for_command = Some(CommandLibraries {
                path: ListEdit { front: words(&path), ..drop_edit },
                preload: words(&preload),
            });
            return Ok(());
        }
        if let Some(first) = libraries.drop.first() {
            self.list.push(Edit::of_list(LIBRARY_PATH, drop_edit, first.at));
        }
        let mut additions = &mut self.list;
        if let Some(at) = libraries.scope_at(Scope::Job) {
            // The launcher must not load the preloads. A caller has them already if it runs inside
            // a job to which they were forwarded, so they are removed.
            let remove = words(&preload);
            self.list.push(Edit::of_list(PRELOAD, ListEdit { remove, ..ListEdit::default() }, at));
            additions = &mut self.for_job;
        }
        for (name, entries) in [(LIBRARY_PATH, &path), (PRELOAD, &preload)] {
            // Each layer gets its own edit, so that `explain` names the right file for each entry.
            for layer in entries.chunk_by(|one, next| one.at.layer() == next.at.layer()).rev() {
                let edit = ListEdit { front: words(layer), ..ListEdit::default() };
                additions.push(Edit::of_list(name, edit, layer[0].at));
            }
        }
        Ok(())
    }
}

fn words(entries: &[LibraryEntry]) -> Vec<Word> {
    entries.iter().map(|entry| entry.word.clone()).collect()
}
