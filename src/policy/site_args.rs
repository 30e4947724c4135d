//! The profile's `args` and `args_after`, and how they join a request that is parsed already.

use std::rc::Rc;

use super::assign::would_be_shared;
use super::call::Call;
use super::role::{is_indirect_target, program_name};
use crate::base::bytes::{Bytes, Word, show};
use crate::base::environment::Environment;
use crate::base::error::{Error, Result};
use crate::grammar::{ClientContext, JobGrammar, Scripts};
use crate::job::{Job, JobOption, JobOptions, Reasons, Request, ValueSource};
use crate::profile::{Argument, Expander, Settings};

/// The expanded arguments that the profile puts around the user's.
#[derive(Clone, Default)]
pub struct SiteArgs {
    /// The arguments that lead from a `target` to the command, as in `docker exec slurm sbatch`.
    /// The client never sees them.
    pub for_target: Vec<Word>,
    pub before: Vec<Word>,
    pub after: Vec<Word>,
}

impl SiteArgs {
    pub fn of<'p>(
        settings: &Settings<'p>,
        call: Call,
        expander: &Expander,
        reasons: &mut Reasons<'p>,
    ) -> Result<Self> {
        if settings.args.is_empty() && settings.args_after.is_empty() || call.is_repeat {
            return Ok(Self::default());
        }
        let is_indirect =
            is_indirect_target(&program_name(settings, call.command, call.env), call.command);
        // Under the bypass, arguments are kept only if the command cannot be reached without them.
        if call.is_bypassed() && !is_indirect {
            return Ok(Self::default());
        }
        let mut for_target = expand(&settings.args, "in front of", expander, reasons)?;
        let count = if is_indirect { count_for_target(&for_target, call.command) } else { 0 };
        let before = for_target.split_off(count);
        let after = expand(&settings.args_after, "behind", expander, reasons)?;
        Ok(Self { for_target, before, after })
    }

    /// Returns the client's arguments: the user's, with the profile's around them.
    pub fn around(&self, typed: &[&[u8]]) -> Vec<Word> {
        let typed = typed.iter().map(|word| word.to_vec());
        self.before.iter().cloned().chain(typed).chain(self.after.iter().cloned()).collect()
    }

    /// Updates a request that was parsed with the `earlier` arguments, by inserting the arguments
    /// that have been added since. Returns false if the request must be parsed again instead.
    pub fn insert_added(
        &self,
        earlier: &Self,
        request: &mut Request,
        grammar: &dyn JobGrammar,
        settings: &Settings,
    ) -> bool {
        let Some(added) = self.before.strip_prefix(&earlier.before[..]) else { return false };
        if added.is_empty() {
            return true;
        }
        let (options, mut index, mut word_count) = (&mut request.segments[0].options, 0, 0);
        while word_count < earlier.before.len() && index < options.len() {
            (word_count, index) = (word_count + options[index].words.len(), index + 1);
        }
        let added = parse_options(added, grammar, settings);
        let is_plain =
            |added: &Vec<Rc<JobOption>>| !added.iter().any(|it| grammar.affects_parsing(it));
        // If the earlier arguments end inside an option, the added words would be its value.
        let Some(added) = added.filter(is_plain).filter(|_| word_count == earlier.before.len())
        else {
            return false;
        };
        options.splice(index..index, added);
        true
    }
}

/// Inserts the `args` that rules gave to single components of a heterogeneous job. Returns a
/// conflict for each component that cannot get its arguments alone.
#[cold]
pub fn insert_for_components<'p>(
    components: &[Settings<'p>],
    request: &mut Request,
    grammar: &'static dyn JobGrammar,
    settings: &Settings,
    expander: &Expander,
    reasons: &mut Reasons<'p>,
) -> Result<Vec<Error>> {
    let Some(first_arg) = components.iter().find_map(|it| it.args.first()) else {
        return Ok(Vec::new());
    };
    let (before, mut conflicts) = (Job::merge(grammar, request.clone()), Vec::new());
    for (index, component) in components.iter().enumerate().take(request.component_count()) {
        let words = expand(&component.args, "in front of a component of", expander, reasons)?;
        if words.is_empty() {
            continue;
        }
        let Some(options) = parse_options(&words, grammar, settings) else {
            let cause = format!(
                "the site's `args` '{}' cannot be given to component {} alone, because they are \
                 not all known options",
                show(&words.join(&b' ')),
                index + 1
            );
            let fix =
                "write only options with their values, and declare a plugin's in spank_options";
            conflicts.push(component.args[0].error(cause).fix(fix));
            continue;
        };
        request.separate_components();
        // The arguments for the whole call come first, so that those for one component beat them.
        let segment = &mut request.segments[index].options;
        let start = segment.iter().take_while(|it| it.source == ValueSource::SiteArgs).count();
        segment.splice(start..start, options);
    }

    let after = Job::merge(grammar, request.clone());
    for (index, (earlier, options)) in
        before.components().iter().zip(after.components()).enumerate()
    {
        let is_leaked = |option: &&JobOption| {
            after.own[index].get(&option.key).is_none()
                && earlier.get(&option.key).is_none_or(|it| it.value != option.value)
        };
        if let Some(option) = options.iter().find(is_leaked) {
            let (why, fix) = would_be_shared(index, &option.key);
            let cause = format!("the site's `args` are only for some components, but {why}");
            conflicts.push(first_arg.error(cause).fix(fix));
            *request = before.request;
            break;
        }
    }
    Ok(conflicts)
}

/// Returns what some arguments of a command ask for by themselves, without any script or variable.
/// `doctor` uses this to look at a profile's `args`.
pub fn options_in(
    args: &[Word],
    grammar: &'static dyn JobGrammar,
    settings: &Settings,
    call: Call,
) -> JobOptions {
    let is_indirect =
        is_indirect_target(&program_name(settings, call.command, call.env), call.command);
    let start = if is_indirect { count_for_target(args, call.command) } else { 0 };
    let job = parse_alone(&args[start..], grammar, settings).map(|it| Job::merge(grammar, it));
    job.map(|job| job.components()[0].clone()).unwrap_or_default()
}

/// Parses arguments of the profile's, if they consist of nothing but options.
fn parse_options(
    words: &[Word],
    grammar: &dyn JobGrammar,
    settings: &Settings,
) -> Option<Vec<Rc<JobOption>>> {
    let mut request = parse_alone(words, grammar, settings)?;
    request.mark_site_args(|_| true);
    let segment = request.segments.pop().filter(|_| request.segments.is_empty())?;
    segment.rest.is_empty().then_some(segment.options)
}

fn parse_alone(words: &[Word], grammar: &dyn JobGrammar, settings: &Settings) -> Option<Request> {
    let env = Environment::new(&[]);
    grammar
        .parse(words, &ClientContext::without_files(&env, settings), &mut Scripts::default())
        .ok()
}

/// Expands arguments. `place` tells `explain` where they go, relative to the user's.
fn expand<'p>(
    texts: &[Argument<'p>],
    place: &str,
    expander: &Expander,
    reasons: &mut Reasons<'p>,
) -> Result<Vec<Word>> {
    let mut args = Vec::new();
    for text in texts {
        let Some(arg) = text.expand(expander)? else { continue };
        let why = || format!("{} goes {place} the user's", show(&arg));
        reasons.add(Some(text.at), "argument", why);
        args.push(arg);
    }
    Ok(args)
}

/// Returns how many of a target's arguments lead to the command, including the command's own name.
pub fn count_for_target(args: &[Word], command: &[u8]) -> usize {
    args.iter().position(|arg| arg.file_name() == command.file_name()).map_or(0, |index| index + 1)
}
