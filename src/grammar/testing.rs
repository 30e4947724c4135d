//! Runs one scheduler's or MPI's module without a profile, for the table tests in that module.

use std::ffi::{CStr, CString};

use super::context::ClientContext;
use super::contract::{JobGrammar, RanksGrammar};
use super::parse_error::ParseError;
use super::script::Scripts;
use crate::base::bytes::{Word, lossy, path_bytes};
use crate::base::environment::Environment;
use crate::base::list::ListEdit;
use crate::base::source::somewhere;
use crate::job::{Decision, Forwarded, Forwarding, Job, License, Reasons};
use crate::profile::fact::JobFact;

/// Splits a line into words as a shell would.
pub fn words(line: &str) -> Vec<Word> {
    shlex::split(line).unwrap().into_iter().map(String::into_bytes).collect()
}

/// Calls `parse` with the arguments and the context that a line describes.
///
/// `line` is `NAME=VALUE... ARGUMENT...`, where only names with a `_` are variables. The context's
/// directory contains `script` as the file `job`.
fn in_context<T>(line: &str, script: &str, parse: impl FnOnce(&[Word], &ClientContext) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("job"), script).unwrap();
    let all = words(line);
    let is_variable = |word: &&Word| word[0].is_ascii_uppercase() && word.contains(&b'_');
    let (variables, words) = all.split_at(all.iter().take_while(is_variable).count());
    let variables: Vec<_> = variables.iter().map(|word| CString::new(&word[..]).unwrap()).collect();
    let variables: Vec<&CStr> = variables.iter().map(CString::as_c_str).collect();
    let context = ClientContext {
        env: &Environment::new(&variables),
        program: Some(b"/nonexistent/bin/client"),
        directory: Some(path_bytes(directory.path())),
        reads_files: true,
        site_options: &[],
    };
    parse(words, &context)
}

/// Parses and merges a call, and checks that the request still has exactly the typed words.
pub fn job(grammar: &'static dyn JobGrammar, line: &str, script: &str) -> Result<Job, ParseError> {
    in_context(line, script, |words, context| {
        let mut scripts = Scripts::default();
        scripts.skips_stdin = true;
        let mut request = grammar.parse(words, context, &mut scripts)?;
        assert_eq!(request.words(), words);
        request.variables = grammar.variables_in(context.env);
        Ok(Job::merge(grammar, request))
    })
}

/// Returns the job's kind and its count of the resource `clc`, or else why there is no job.
pub fn summary(grammar: &'static dyn JobGrammar, line: &str, script: &str) -> String {
    let job = match job(grammar, line, script) {
        Ok(job) => job,
        Err(why) => return describe(why),
    };
    let (kind, options) = (job.request.kind, &job.own[0]);
    let Some(count) = grammar.resource(b"clc", options, &Default::default()) else {
        return format!("{kind:?}");
    };
    let keys = format!("clc {}", grammar.keys_behind(JobFact::Resource("clc")));
    let count: f64 = lossy(&count).parse().unwrap();
    format!("{kind:?}, {count} from {}", options.strongest(&keys).unwrap().source)
}

/// Returns why an MPI launcher's call cannot be parsed.
pub fn parse_error(grammar: &dyn RanksGrammar, line: &str, file: &str) -> String {
    in_context(line, file, |words, context| describe(grammar.parse(words, context).err().unwrap()))
}

fn describe(why: ParseError) -> String {
    match why {
        ParseError::UnknownOption(option) => format!("unknown {}", lossy(&option)),
        ParseError::Ambiguous(_) => "Ambiguous".into(),
        ParseError::MissingScript(_) => "MissingScript".into(),
        why => format!("{why:?}"),
    }
}

/// Returns the arguments after the changes that `decide` makes are written, or `conflict`.
pub fn written(
    grammar: &'static dyn JobGrammar,
    line: &str,
    script: &str,
    decide: impl Fn(&Job, &mut Decision<'static>),
) -> String {
    let job = job(grammar, line, script).unwrap();
    let mut decision = Decision::new(job.own.len(), Reasons::unwanted());
    decide(&job, &mut decision);
    if !decision.conflicts.is_empty() {
        return "conflict".into();
    }
    lossy(&job.written(&decision.changes).words().join(&b' '))
}

/// Returns an MPI launcher's arguments after `V` is forwarded as by `forward_v`, or `conflict`. A
/// replaced file is shown as `<CONTENT>`.
pub fn forwarded_to_ranks(grammar: &dyn RanksGrammar, line: &str, file: &str) -> String {
    in_context(line, file, |words, context| {
        let Ok((mut patch, _)) = grammar.parse(words, context).unwrap().forward(&v(false)) else {
            return "conflict".into();
        };
        patch.provide_file(|content| [b"<", content.trim_ascii(), b">"].concat());
        lossy(&patch.applied_to(words.to_vec()).join(&b' '))
    })
}

/// Decides that the job gets at least two of the licence `clc`.
pub fn two_licenses(job: &Job, decision: &mut Decision<'static>) {
    let license = License { name: "clc".into(), count: 2, at: somewhere() };
    job.semantics.add_licenses(&[license], &job.own[0], decision);
}

/// Decides that `V` is forwarded. Its value is `site`, and `site:` is prepended to a user's value.
pub fn forward_v(job: &Job, decision: &mut Decision<'static>) {
    job.semantics.forward(&v(false), &job.request, &job.own, decision);
}

/// Works like `forward_v`, for a launcher that does not have `V` in its own environment.
pub fn forward_v_by_value(job: &Job, decision: &mut Decision<'static>) {
    job.semantics.forward(&v(true), &job.request, &job.own, decision);
}

fn v(needs_value: bool) -> Forwarding<'static> {
    let edits = vec![ListEdit { front: vec!["site".into()], ..ListEdit::default() }];
    let (name, value) = ("V".into(), "site".into());
    Forwarding { variables: vec![Forwarded { name, value, needs_value, edits, at: somewhere() }] }
}
