//! `[env]` and `[libraries]`, expanded and checked, as edits in the order in which they apply.

use super::command_scope::Private;
use super::edit::{Action, Edit, Pass};
use super::libraries::{Entry, Expanded};
use super::reasons::Reasons;
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::base::list::{self, LIBRARY_PATH, ListEdit, PRELOAD};
use crate::profile::{
    Change, Expander, Named, Scope, Separator, Settings, Text, Variable, VariableEdit,
};

#[derive(Default)]
pub struct Edits<'p> {
    pub list: Vec<Edit<'p>>,
    /// A remote call checks these on its host.
    pub preload_files: Vec<Entry<'p>>,
    /// The preloads that are not on this machine.
    pub missing: Vec<Error>,
    /// `libraries.drop`, which is among the edits too.
    pub dropping: ListEdit,
    /// Under `scope = "job"`: the edits that only the job's variables get.
    pub for_job: Vec<Edit<'p>>,
    /// Under `scope = "command"`: what the loader is told instead of the variables.
    pub private: Option<Private>,
}

impl<'p> Edits<'p> {
    pub fn new(settings: &'p Settings<'p>, expander: &Expander) -> Result<Self> {
        let mut edits = Self::of_variables(settings, expander)?;
        edits.add_libraries(settings, expander)?;
        Ok(edits)
    }

    /// `[env]` alone, which is all that can change what a request means.
    pub fn of_variables(settings: &'p Settings<'p>, expander: &Expander) -> Result<Self> {
        let mut edits = Self::default();
        edits.list.reserve(settings.env.len() + 2);
        for layer in settings.env.chunk_by(|one, next| one.name.at.layer() == next.name.at.layer())
        {
            // Patterns come first, so that they never remove what their own file sets.
            let is_pattern = |variable: &&Variable| list::is_pattern(variable.name.bytes());
            for variable in layer.iter().filter(is_pattern) {
                edits.add_pattern(variable)?;
            }
            for variable in layer.iter().filter(|variable| !is_pattern(variable)) {
                edits.add_variable(variable, expander)?;
            }
        }
        Ok(edits)
    }

    /// For `HPCSHIM_BYPASS`, which must find the same program.
    pub fn of_path_alone(settings: &'p Settings<'p>, expander: &Expander) -> Result<Self> {
        let mut edits = Self::default();
        for path in settings.env.iter().filter(|variable| variable.name.text == "PATH") {
            edits.add_variable(path, expander)?;
        }
        Ok(edits)
    }

    pub fn apply(&self, env: &mut Environment<'p>, pass: Pass, reasons: &mut Reasons<'p>) {
        for edit in &self.list {
            edit.apply(env, pass, reasons);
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

    fn add_pattern(&mut self, Named { name, value }: &'p Variable<'p>) -> Result<()> {
        if !matches!(value, Change::Unset) {
            let cause =
                format!("{} is a pattern, and a pattern can only unset", show(name.bytes()));
            return Err(name.error(cause).fix("give it the value false, or name one variable"));
        }
        self.list.push(Edit { name: name.bytes(), action: Action::UnsetMatching, at: name.at });
        Ok(())
    }

    fn add_variable(&mut self, variable: &'p Variable<'p>, expander: &Expander) -> Result<()> {
        let (name, at) = (variable.name.bytes(), variable.name.at);
        let mut push = |action| self.list.push(Edit { name, action, at });
        match &variable.value {
            Change::Unset => push(Action::Unset),
            Change::Set(text) => match whole_value(name, text, expander)? {
                value if value.is_empty() && list::is_loader_list(name) => push(Action::Unset),
                value => push(Action::Set(value)),
            },
            Change::Edit(edit) => {
                if let Some(text) = &edit.default {
                    push(Action::Default(whole_value(name, text, expander)?));
                }
                let separator = separator(name, edit)?;
                let list = ListEdit {
                    front: entries(name, &edit.prepend, separator, expander)?,
                    back: entries(name, &edit.append, separator, expander)?,
                    remove: entries(name, &edit.remove, separator, expander)?,
                    separator,
                };
                if list != (ListEdit { separator, ..ListEdit::default() }) {
                    push(Action::List(Box::new(list)));
                }
            }
        }
        Ok(())
    }

    fn add_libraries(&mut self, settings: &'p Settings<'p>, expander: &Expander) -> Result<()> {
        let libraries = &settings.libraries;
        let Expanded { path, preload, drop, preload_files, missing } =
            Expanded::new(settings, expander)?;
        (self.preload_files, self.missing) = (preload_files, missing);
        let dropping = ListEdit { remove: drop, ..ListEdit::default() };

        // The loader's --preload only adds, so even under the command scope a drop edits
        // LD_PRELOAD.
        if let Some(first) = libraries.drop.first() {
            self.list.push(Edit::of_list(PRELOAD, dropping.clone(), first.at));
            self.dropping = dropping.clone();
        }
        if libraries.scope_at(Scope::Command).is_some() {
            self.private = Some(Private {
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

fn expand(name: &[u8], text: &Text, expander: &Expander) -> Result<Word> {
    if list::is_loader_list(name) { expander.for_loader(text) } else { expander.value(text) }
}

/// A list of the loader's loses its empty entries, as `"/new:$UNSET_OR_EMPTY"` would leave one.
fn whole_value(name: &[u8], text: &Text, expander: &Expander) -> Result<Word> {
    let value = expand(name, text, expander)?;
    if !list::is_loader_list(name) {
        return Ok(value);
    }
    Ok(list::entries(name, Some(&value)).collect::<Vec<_>>().join(&b':'))
}

/// `None` for a colon.
fn separator(name: &[u8], edit: &VariableEdit) -> Result<Option<u8>> {
    let Some(separator) = edit.separator.as_ref().filter(|it| it.value != Separator::Colon) else {
        return Ok(None);
    };
    if list::is_loader_list(name) || name == b"PATH" || name == b"MANPATH" {
        let cause = format!("{} is a list with colons", show(name));
        return Err(Error::new(cause).at(separator.at).fix("remove `separator`"));
    }
    Ok(separator.value.name().bytes().next())
}

/// One text may expand to several entries, or to none. One with spaces stays together.
fn entries(
    name: &[u8],
    texts: &[Text],
    separator: Option<u8>,
    expander: &Expander,
) -> Result<Vec<Word>> {
    let mut entries = Vec::with_capacity(texts.len());
    for text in texts {
        let value = expand(name, text, expander)?;
        match separator {
            None => entries.extend(list::entries(name, Some(&value)).map(<[u8]>::to_vec)),
            Some(b' ') => entries.push(value.trim_ascii().to_vec()),
            Some(separator) => entries.extend(value.fields(separator).map(<[u8]>::to_vec)),
        }
    }
    entries.retain(|entry| !entry.is_empty());
    Ok(entries)
}

fn words(entries: &[Entry]) -> Vec<Word> {
    entries.iter().map(|entry| entry.word.clone()).collect()
}
