//! Translates `submit.set` and `submit.defaults` into one scheduler's options and resources.

use crate::base::bytes::{Bytes, Word, show};
use crate::base::error::{Error, Result};
use crate::base::source::Origin;
use crate::job::{Force, SWITCH_OFF, SWITCH_ON, Semantics, Translated};
use crate::profile::fact::{JobFact, Measure};
use crate::profile::template::{self, Usage};
use crate::profile::{
    EntryValue, Expander, NamedKey, RequestKey, Settings, Submit, Takes, Text, ValueEntry,
    expression,
};
use crate::schedulers;

/// The most values that `set`, or `defaults`, may give a job. The number is bounded because each
/// value is compared with all the others, to find options that exclude each other.
const MAX_VALUES: usize = 256;

/// One entry of `submit.set` or `submit.defaults`, expanded and in the scheduler's spelling.
pub struct SiteValue<'p> {
    /// The entry's key in the profile.
    pub key: RequestKey<'p>,
    pub force: Force,
    pub translated: Translated,
    pub at: Origin<'p>,
}

/// Returns the values of `submit`, with those of `set` first. A key that this scheduler lacks is
/// left out. `settings` supplies the site's names for resources and its own options.
pub fn read_values<'p>(
    submit: &Submit<'p>,
    settings: &Settings,
    semantics: &dyn Semantics,
    expander: &Expander,
) -> Result<Vec<SiteValue<'p>>> {
    let translator = Translator { settings, semantics, expander };
    let mut values = translator.read(&submit.set, Force::Set)?;
    values.append(&mut translator.read(&submit.defaults, Force::Default)?);
    if let Some(queue) = &submit.license_queue {
        remove_queue_values(queue, &mut values)?;
    }
    Ok(values)
}

/// Removes any value for the queue, because every job must go to the queue that caps the licences.
fn remove_queue_values(queue: &Text, values: &mut Vec<SiteValue>) -> Result<()> {
    let is_queue = |value: &mut SiteValue| value.key.is_same(RequestKey::Named(NamedKey::Queue));
    for value in values.extract_if(.., is_queue) {
        if value.force == Force::Set && value.translated.value != queue.bytes() {
            let cause =
                format!("`set` names another queue than submit.license_queue at {}", queue.at);
            return Err(Error::new(cause).at(value.at).fix("keep one of the two"));
        }
    }
    Ok(())
}

/// Whether any client of any scheduler has this option, or the profile declares it.
#[cold]
pub fn is_known_option(name: &str, settings: &Settings) -> bool {
    let launchers = schedulers::ALL.iter().flat_map(|scheduler| scheduler.family.launchers);
    let mut grammars = launchers.filter_map(|launcher| launcher.grammar.of_job());
    settings.spank_options.iter().any(|option| option.name.text == name)
        || grammars.any(|grammar| grammar.option_takes(name.as_bytes()).is_some())
}

#[cold]
pub fn unknown_option(name: &str) -> Error {
    let fix = "write the scheduler's own long name for it in full, or declare it in spank_options";
    Error::new(format!("no scheduler has the option `{}`", show(name.as_bytes()))).fix(fix)
}

#[cold]
fn too_many() -> Error {
    let cause = format!("a job can get at most {MAX_VALUES} values from `set`, or from `defaults`");
    Error::new(cause).fix("give each value in a rule, to the jobs that need it")
}

/// Translates the profile's entries into the spelling of one scheduler.
struct Translator<'r> {
    settings: &'r Settings<'r>,
    semantics: &'r dyn Semantics,
    expander: &'r Expander<'r>,
}

impl Translator<'_> {
    /// Translates the entries of one table, beginning with the last layer's because they win.
    fn read<'p>(&self, entries: &[ValueEntry<'p>], force: Force) -> Result<Vec<SiteValue<'p>>> {
        let mut values: Vec<SiteValue> = Vec::with_capacity(entries.len());
        let layers = entries.chunk_by(|one, next| one.at.layer() == next.at.layer());
        for entry in layers.rev().flatten() {
            let (key, at) = (entry.key, entry.at);
            if values.iter().any(|later| later.at.layer() > at.layer() && later.key.is_same(key)) {
                continue;
            }
            let Some(translated) = self.translate(entry).map_err(|error| error.at(at))? else {
                continue;
            };
            if let Some(why) = self.semantics.objection(&translated.key, force) {
                return Err(Error::new(format!("`{key}` cannot be given a value here"))
                    .at(at)
                    .fix(why));
            }
            match values.iter().find(|other| {
                self.are_rivals(&other.translated.key, &translated.key)
                    || other.key.is_memory() && key.is_memory()
            }) {
                None if values.len() == MAX_VALUES => return Err(too_many().at(at)),
                None => values.push(SiteValue { key, force, translated, at }),
                // A later layer's value overrides any earlier value that it excludes.
                Some(later) if later.at.layer() > at.layer() => {}
                Some(rival) => return Err(self.rivalry(key, rival.key).at(at)),
            }
        }
        // The named keys come last, because memory per node or per CPU depends on how many nodes
        // and CPUs the other values ask for.
        if values.iter().any(|value| !matches!(value.key, RequestKey::Named(_))) {
            values.sort_by_key(|value| match value.key {
                RequestKey::Named(_) => u8::MAX,
                _ => self.semantics.rank(&value.translated.key),
            });
        }
        Ok(values)
    }

    /// Whether the two keys are the same, or exclude each other so that a job can have only one.
    fn are_rivals(&self, one: &[u8], other: &[u8]) -> bool {
        one == other
            || one.is_one_of(self.semantics.rivals(other))
                && other.is_one_of(self.semantics.rivals(one))
    }

    #[cold]
    fn rivalry(&self, one: RequestKey, other: RequestKey) -> Error {
        let title = self.semantics.title();
        let name = |key| match key {
            RequestKey::Named(key) => self.semantics.label(key.name()),
            key => key.to_string(),
        };
        Error::new(format!("{title} rejects {} beside {}", name(one), name(other)))
            .fix("keep one of the two")
    }

    /// Translates one entry. Returns `None` if its value expands to nothing, or if the scheduler
    /// has no such key.
    fn translate(&self, entry: &ValueEntry) -> Result<Option<Translated>> {
        let value = match &entry.value {
            EntryValue::Switch(true) => SWITCH_ON.to_vec(),
            EntryValue::Switch(false) => SWITCH_OFF.to_vec(),
            EntryValue::Text(text) => self.expander.value(text)?,
            EntryValue::Computed { template, value } => {
                self.check_measure(entry.key, template)?;
                value.clone().unwrap_or_default()
            }
        };
        match entry.key {
            // `doctor` knows no job, but must still find a misspelled option.
            RequestKey::Option(name) if matches!(entry.value, EntryValue::Computed { .. }) => {
                let translated = self.spell_option(name, &entry.value, value)?;
                Ok(translated.filter(|it| !it.value.is_empty()))
            }
            _ if value.is_empty() => Ok(None),
            // A value that the scheduler cannot read would stop every job of the site.
            RequestKey::Named(key) => {
                let translated =
                    self.semantics.translate(key, &value, &self.settings.resource_names);
                translated.map_err(|example| {
                    self.unreadable(&value, key.name()).fix(format!("write {example}"))
                })
            }
            RequestKey::Option(name) => self.spell_option(name, &entry.value, value),
            // The value goes into a list, where it must not turn into a second item.
            RequestKey::Resource(name) if value.iter().any(|byte| b",[]\n".contains(byte)) => {
                Err(self
                    .unreadable(&value, name)
                    .fix("write one value, without a comma or a bracket"))
            }
            RequestKey::Resource(name) => Ok(Some(Translated::new(name, value))),
        }
    }

    /// Fails if an expression gives a time to an option or a resource that takes a size, or the
    /// reverse. Only the scheduler knows which it takes, so validation cannot find this.
    #[cold]
    fn check_measure(&self, key: RequestKey, template: &Text) -> Result<()> {
        let fact = match key {
            RequestKey::Option(name) => JobFact::Option(name),
            RequestKey::Resource(name) => JobFact::Resource(name),
            RequestKey::Named(_) => return Ok(()),
        };
        let Some(("", inside, "")) = template::split(&template.text, Usage::Value)? else {
            return Ok(());
        };
        let wanted = self.semantics.measure_of(fact, &self.settings.resource_names);
        match (wanted, expression::parse(inside)?.measure) {
            (Some(wanted), given @ (Measure::Time | Measure::Size)) if given != wanted => {
                let (wanted, given) = (wanted.noun(), given.noun());
                Err(Error::new(format!("`{key}` takes {wanted}, but this expression is {given}"))
                    .fix("give it the right unit"))
            }
            _ => Ok(()),
        }
    }

    /// Translates an `option.NAME` entry. Returns `None` for an option that only another client or
    /// scheduler has.
    fn spell_option(
        &self,
        name: &str,
        given: &EntryValue,
        value: Word,
    ) -> Result<Option<Translated>> {
        let declared = self.settings.spank_options.iter().find(|option| option.name.text == name);
        let declared =
            declared.filter(|_| self.semantics.has_site_options()).map(|option| option.value);
        let key = self.semantics.option_key(name.as_bytes());
        let wrong =
            |what: &str, fix: &str| Err(Error::new(format!("{} {what}", show(&key))).fix(fix));
        match (declared.or(self.semantics.option_takes(name.as_bytes())), given) {
            (None, _) if is_known_option(name, self.settings) => Ok(None),
            (None, _) => Err(unknown_option(name)),
            (Some(Takes::Value), EntryValue::Switch(_)) => {
                wrong("takes a value", "write one in quotes")
            }
            (Some(Takes::Nothing), EntryValue::Text(_) | EntryValue::Computed { .. }) => {
                wrong("takes no value", "write true")
            }
            (Some(_), EntryValue::Switch(_)) => Ok(Some(Translated::new(key, ""))),
            (Some(_), _) => Ok(Some(Translated::new(key, value))),
        }
    }

    #[cold]
    fn unreadable(&self, value: &[u8], name: &str) -> Error {
        let (title, label) = (self.semantics.title(), self.semantics.label(name));
        Error::new(format!("{title} cannot read \"{}\" as {label}", show(value)))
    }
}
