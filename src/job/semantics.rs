//! What a scheduler's options and resources mean, and how the scheduler combines them.

use super::decision::{Change, Decision, License};
use super::forwarding::{Exports, Forwarding};
use super::options::{Force, JobOption, JobOptions};
use super::request::Request;
use super::size::Size;
use super::unreadable::Parsed;
use crate::base::bytes::{Bytes, Word, lossy};
use crate::base::environment::Environment;
use crate::profile::fact::{JobFact, Measure};
use crate::profile::{NamedKey, ResourceNames, Takes, Text};
use crate::sys::matches_pattern;

/// Translates between one client's options and the facts and keys of a profile, which are the same
/// on every scheduler.
///
/// Each scheduler's module implements this trait, and the evaluator knows the meaning of an option
/// only through it. No method reads a file or parses a command line, so all of them work just as
/// well on a request from a log. Where a method takes or returns several names in one string,
/// spaces separate them.
pub trait Semantics: Sync {
    /// Returns the scheduler's name for messages and for the log.
    fn title(&self) -> &'static str;

    // Merging a request.

    /// Returns the key of the option that an environment variable sets, if it sets one.
    fn key_of_variable(&self, _name: &[u8]) -> Option<Word> {
        None
    }

    /// Returns the name and value of each variable that sets an option.
    fn variables_in(&self, _env: &Environment) -> Vec<(Word, Word)> {
        Vec::new()
    }

    /// Lets the request's sources override each other as they do in the real client. Returns the
    /// options of each component, without those that it gets from another component.
    fn merge(&self, request: &Request) -> Vec<JobOptions>;

    /// Whether a component that lacks this key inherits it from the component before.
    fn is_inherited(&self, _key: &[u8]) -> bool {
        false
    }

    /// Whether the first component, if it lacks this key, takes it from a later segment of the
    /// command line. `first` has that component's own options.
    fn is_shared_with_first(&self, _key: &[u8], _first: &JobOptions) -> bool {
        false
    }

    // The names of options.

    /// Returns the key of the option that a profile calls `option.NAME`.
    fn option_key(&self, name: &[u8]) -> Word {
        [b"-", name].concat()
    }

    /// Returns the NAME in `option.NAME` for a key, or `None` if the key is a resource.
    fn option_name<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        key.strip_prefix(b"-")
    }

    /// Returns what the option of this name takes, or `None` if the client has no such option.
    fn option_takes(&self, name: &[u8]) -> Option<Takes>;

    /// Whether a site can add options to the client, and declare them in `spank_options`.
    fn has_site_options(&self) -> bool {
        false
    }

    /// Returns the name by which a message calls one of the named keys of `set` and `defaults`.
    fn label(&self, name: &str) -> String {
        name.into()
    }

    /// Returns the keys whose values may be secrets or a script's commands. Those values are hidden
    /// in messages, and in the log's `job`, `request` and `changes`.
    fn secret_keys(&self) -> &'static str;

    /// Returns the key of the option that lists the variables for the job.
    fn export_key(&self) -> &'static str;

    /// Whether the option asks for nothing, and only changes the meaning of the options after it.
    fn is_modifier(&self, _key: &[u8]) -> bool {
        false
    }

    // The facts of one component. `None` means that the request leaves the fact to the scheduler.

    fn queues(&self, options: &JobOptions) -> Option<Vec<Word>>;
    fn name<'o>(&self, options: &'o JobOptions) -> Option<&'o [u8]>;
    /// Returns the time limit in seconds.
    fn time(&self, options: &JobOptions) -> Parsed<f64>;
    /// Returns the number of elements of a job array.
    fn array(&self, options: &JobOptions) -> Parsed<f64>;
    fn size(&self, options: &JobOptions, names: &ResourceNames) -> Size;
    /// Whether the job asks for whole nodes.
    fn is_exclusive(&self, options: &JobOptions) -> bool;

    /// Returns the script's path, unless it is standard input, and the script's arguments. This is
    /// asked only if the client reads a script.
    fn script_and_args(&self, request: &Request, options: &JobOptions)
    -> (Option<Word>, Vec<Word>);

    /// Returns the commands from which the client makes a script, as it does of `sbatch --wrap`.
    fn inline_script(&self, request: &Request, options: &JobOptions) -> Option<Word>;

    fn workdir<'o>(&self, options: &'o JobOptions) -> Workdir<'o>;
    fn resource(&self, name: &[u8], options: &JobOptions, names: &ResourceNames) -> Option<Word>;

    /// Returns the name and value of every resource that the options ask for.
    fn resources(&self, options: &JobOptions, names: &ResourceNames) -> Vec<(String, Word)> {
        let with_value = |option: &JobOption| {
            Some((lossy(&option.key), self.resource(&option.key, options, names)?))
        };
        options.iter().filter(|option| option.is_resource()).filter_map(with_value).collect()
    }

    /// Returns the keys from which a fact may come, so that a message can name its sources. The
    /// account and the QOS are simply the value of their key.
    fn keys_behind(&self, fact: JobFact) -> &'static str;

    /// Whether the scheduler has no usual names for GPUs and memory, so that the profile's
    /// `resource_names` must give them.
    fn needs_resource_names(&self) -> bool {
        false
    }

    /// Returns the syntax with which a user requests a number of nodes. A refusal suggests it if a
    /// ratio was computed for the fewest nodes.
    fn how_to_name_nodes(&self) -> &'static str;

    // Testing a fact.

    /// Splits the value of a fact that the scheduler takes as a list, such as Slurm's `--qos=a,b`.
    /// Returns nothing for any other fact.
    fn items(&self, fact: JobFact, value: &[u8]) -> Vec<Word>;

    /// Whether a test's shell pattern matches a fact's value or one of its items, as the scheduler
    /// would match a name. It may ignore case, for example.
    fn matches(&self, _fact: JobFact, pattern: &[u8], name: &[u8]) -> bool {
        matches_pattern(pattern, name)
    }

    /// Whether the pattern matches every name that `name` can stand for. This differs from
    /// `matches` only if the request itself has a pattern, as in Grid Engine's `-q 'gpu*'`.
    fn matches_certainly(&self, fact: JobFact, pattern: &[u8], name: &[u8]) -> bool {
        self.matches(fact, pattern, name)
    }

    /// Whether the job gets the fact's value only if that is convenient, as with Grid Engine's
    /// `-soft -q long`. No pattern matches such a value certainly.
    fn is_only_preferred(&self, _fact: JobFact, _options: &JobOptions) -> bool {
        false
    }

    /// Returns `Time` or `Size` for an `option.NAME` or `resource.NAME` that is known to take one.
    fn measure_of(&self, fact: JobFact, names: &ResourceNames) -> Option<Measure>;

    /// Parses the value of a fact that has this `measure_of` into seconds or bytes. A bare number
    /// has the scheduler's unit.
    fn parse_quantity(
        &self,
        fact: JobFact,
        measure: Measure,
        value: &[u8],
        options: &JobOptions,
    ) -> Option<f64>;

    // The values of `submit.set` and `submit.defaults`.

    /// Translates one of the profile's named keys, such as `time`, and its value. Returns `None` if
    /// the scheduler has no such thing. The value of a switch is `SWITCH_ON` or `SWITCH_OFF`. For a
    /// value that the scheduler could not read, the error says what to write instead.
    fn translate(
        &self,
        key: NamedKey,
        value: &[u8],
        names: &ResourceNames,
    ) -> Result<Option<Translated>, &'static str>;

    /// Spells a time in seconds or a size in bytes, rounded up, as the value of an `option.NAME` or
    /// a `resource.NAME`. `fact` is `None` for a word of `args`.
    fn spell_quantity(
        &self,
        fact: Option<JobFact>,
        measure: Measure,
        amount: f64,
        options: &JobOptions,
    ) -> Word;

    /// Whether any text at all stays one plain value under this key, as it does in a comment. It
    /// does not where a comma makes a list, or a bracket an array.
    fn is_free_text(&self, key: &[u8]) -> bool;

    /// Returns why a profile must not give this key a value, if it must not.
    fn objection(&self, key: &[u8], force: Force) -> Option<&'static str>;

    /// Returns the order in which the site's values are applied, lowest first. A key whose effect
    /// depends on another key must have the higher rank.
    fn rank(&self, _key: &[u8]) -> u8 {
        0
    }

    /// Returns the rivals of a key: the keys beside which the scheduler would reject it, or whose
    /// meaning it would change.
    fn rivals(&self, key: &[u8]) -> &'static str;

    /// Returns the job's option that would override `wanted` as a default: one with the same key,
    /// or a rival. An option that contains a list does so only if it covers every item of `wanted`.
    fn beaten_by<'o>(
        &self,
        wanted: &Translated,
        options: &'o JobOptions,
        names: &ResourceNames,
    ) -> Option<&'o JobOption>;

    /// Works out which keys must change for the component to get the wanted value. The error says
    /// why no change would give it that value.
    fn changes_for(
        &self,
        wanted: &Translated,
        force: Force,
        options: &JobOptions,
        names: &ResourceNames,
    ) -> Result<Vec<KeyChange>, String>;

    /// Returns the variables that the client must not get if the profile has a value for this key.
    fn stale_variables(&self, _key: &[u8], _env: &Environment) -> Vec<Word> {
        Vec::new()
    }

    // The settings that are merged after the last rule.

    /// Decides the changes after which the job has at least the site's count of each licence.
    /// `options` are those of the first component.
    fn add_licenses<'p>(
        &self,
        licenses: &[License<'p>],
        options: &JobOptions,
        decision: &mut Decision<'p>,
    );

    /// Returns the variables that a request passes on to its job. `merged` is what `merge` returns.
    fn exports(&self, request: &Request, merged: &[JobOptions]) -> Exports;

    /// Decides the changes after which the job also gets the forwarded variables.
    fn forward<'p>(
        &self,
        forwarding: &Forwarding<'p>,
        request: &Request,
        merged: &[JobOptions],
        decision: &mut Decision<'p>,
    );

    // Writing.

    /// Spells each component's changes on the request's command line. Writing cannot fail, because
    /// the methods above have found every conflict.
    fn write(&self, changes: &[Vec<Change>], request: &mut Request);
}

/// The two values that `Semantics::translate` gets for a key that is a switch.
pub const SWITCH_ON: &[u8] = b"true";
pub const SWITCH_OFF: &[u8] = b"false";

/// A key of `set` or `defaults` and its value, translated into a scheduler's spelling.
#[derive(Clone, Debug, PartialEq)]
pub struct Translated {
    pub key: Word,
    pub value: Word,
}

/// A key with its new value, or with `None` if the option must be removed.
pub type KeyChange = (Word, Option<Word>);

/// A job's working directory: a path, which may be empty, and what a relative path starts from.
pub enum Workdir<'a> {
    FromCurrent(&'a [u8]),
    FromHome(&'a [u8]),
}

impl Translated {
    pub fn new(key: impl Into<Word>, value: impl Into<Word>) -> Self {
        Self { key: key.into(), value: value.into() }
    }
}

impl From<Translated> for KeyChange {
    fn from(Translated { key, value }: Translated) -> Self {
        (key, Some(value))
    }
}

/// Returns the profile's names for a resource, or else the scheduler's usual name if it has one.
pub fn names_or<'n>(given: &'n [Text], usual: &'n str) -> impl Iterator<Item = &'n [u8]> + Clone {
    let usual = if given.is_empty() && !usual.is_empty() { Some(usual.as_bytes()) } else { None };
    given.iter().map(|name| name.bytes()).chain(usual)
}

/// Whether a shell pattern matches a name as it is written, or with both in lower case.
pub fn matches_in_any_case(pattern: &[u8], name: &[u8]) -> bool {
    matches_pattern(pattern, name)
        || matches_pattern(&pattern.to_ascii_lowercase(), &name.to_ascii_lowercase())
}

/// Returns the queues of a list without their `@SERVER` or `@HOST`, unless the list names none.
pub fn queue_names<'t>(list: impl Iterator<Item = &'t [u8]>) -> Option<Vec<Word>> {
    let names = list.filter_map(|queue| queue.fields(b'@').next()).filter(|name| !name.is_empty());
    let names: Vec<Word> = names.map(<[u8]>::to_vec).collect();
    if names.is_empty() { None } else { Some(names) }
}

/// Translates names such as `END,FAIL` into the letters for `-m` of PBS and Grid Engine. A value
/// that consists of such letters already is kept.
pub fn mail_letters(value: &[u8]) -> Result<Word, &'static str> {
    let mut letters = Word::new();
    for kind in value.fields(b',') {
        letters.extend_from_slice(match kind.to_ascii_uppercase().as_slice() {
            b"BEGIN" => b"b",
            b"END" => b"e",
            b"FAIL" => b"a",
            b"ALL" => b"abe",
            b"NONE" => b"n",
            _ if kind.iter().all(|letter| b"abefjnps".contains(letter)) => kind,
            _ => return Err("letters such as ae, or BEGIN, END, FAIL, ALL or NONE"),
        });
    }
    Ok(letters)
}

/// Translates a switch into the value for `-r` of PBS and Grid Engine.
pub fn yes_or_no(switch: &[u8]) -> &'static str {
    if switch == SWITCH_ON { "y" } else { "n" }
}
