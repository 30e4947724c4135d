//! `[env]` and `[libraries]`, expanded and checked, as edits in the order in which they apply.

use super::command_scope::CommandLibraries;
use super::libraries::{ExpandedLibraries, LibraryEntry};
use crate::base::bytes::Word;
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{LIBRARY_PATH, ListEdit, PRELOAD};
use crate::job::Reasons;
use crate::policy::variables::{self, Action, Edit};
use crate::profile::{Expander, Scope, Settings};

#[derive(Default)]
pub struct Edits<'p> {
    pub list: Vec<Edit<'p>>,
    /// A remote call checks these on its host.
    pub preload_files: Vec<LibraryEntry<'p>>,
    /// The preloads that are not on this machine.
    pub missing: Vec<Error>,
    /// `libraries.drop`, which is among the edits too.
    pub dropping: ListEdit,
    /// Under `scope = "job"`: the edits that only the job's variables get.
    pub for_job: Vec<Edit<'p>>,
    /// Under `scope = "command"`: what the loader is told instead of the variables.
    pub private: Option<CommandLibraries>,
}

impl<'p> Edits<'p> {
    pub fn new(settings: &Settings<'p>, expander: &Expander) -> Result<Self> {
        let list = variables::edits(settings, expander, &|_| true)?;
        let mut edits = Self { list, ..Self::default() };
        edits.add_libraries(settings, expander)?;
        Ok(edits)
    }

    /// Returns only the edits of PATH. Under `HPCSHIM_BYPASS` the same program must be found.
    pub fn of_path_alone(settings: &Settings<'p>, expander: &Expander) -> Result<Self> {
        let list = variables::edits(settings, expander, &|name| name == b"PATH")?;
        Ok(Self { list, ..Self::default() })
    }

    pub fn apply(&self, env: &mut Environment<'p>, is_repeat: bool, reasons: &mut Reasons<'p>) {
        for edit in &self.list {
            edit.apply(env, is_repeat, reasons);
        }
    }

    /// The edits of one list, for a value that the user gives it in a request. Those in front of a
    /// whole value are void.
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
        let dropping = ListEdit { remove: drop, ..ListEdit::default() };

        // The loader's --preload only adds, so even under the command scope a drop edits
        // LD_PRELOAD.
        if let Some(first) = libraries.drop.first() {
            self.list.push(Edit::of_list(PRELOAD, dropping.clone(), first.at));
            self.dropping = dropping.clone();
        }
        if libraries.scope_at(Scope::Command).is_some() {
            self.private = Some(CommandLibraries {
                path: ListEdit { front: words(&path), ..dropping },
                preload: words(&preload),
            });
            return Ok(());
        }
        if let Some(first) = libraries.drop.first() {
            self.list.push(Edit::of_list(LIBRARY_PATH, dropping, first.at));
        }
        let mut additions = &mut self.list;
        if let Some(at) = libraries.scope_at(Scope::Job) {
            // Inside a job that got them in this way, the caller has the preloads already.
            let remove = preload.iter().map(|entry| entry.word.clone()).collect();
            self.list.push(Edit::of_list(PRELOAD, ListEdit { remove, ..ListEdit::default() }, at));
            additions = &mut self.for_job;
        }
        for (name, entries) in [(LIBRARY_PATH, &path), (PRELOAD, &preload)] {
            // One edit for each file, so that each reason names its own.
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
