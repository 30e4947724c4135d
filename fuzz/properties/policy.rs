//! The readers of a site's policy: rules, tests, units, a hook's output and the log.

use std::path::Path;

use hpcshim::admin::{Format, ReplayInput, replay};
use hpcshim::base::bytes::Word;
use hpcshim::base::environment::Environment;
use hpcshim::base::source::Source;
use hpcshim::base::units;
use hpcshim::plan::{plan_call, plan_without_rules};
use hpcshim::policy::{Call, Reading, RuleOutcome};
use hpcshim::presets;
use hpcshim::profile::{HookOutputs, Profile, toml_text};
use serde_json::{Value, json};

use super::planning::{CALLER, Words, facts, parse, plan, source};

/// A preset, and a call that asks for two hours and for much else.
const JOBS: [(&str, &str); 5] = [
    ("slurm", "sbatch -t 120 -N2 -n8 -p a,b --mem=4G --gres=gpu:2 -a 1-9 -L x:2 --wrap x"),
    ("gridengine", "qsub -l h_rt=2:0:0,gpu=2,mem=4G -pe mpi 8 -q a -t 1-9 -b y x"),
    ("pbs", "qsub -l walltime=2:0:0,select=2:ncpus=4:gpu=1:mem=4gb -q a -J 1-9 -- x"),
    ("torque", "qsub -l walltime=2:0:0,nodes=2:ppn=4:gpus=1,mem=4gb -q a -t 1-9 -I"),
    ("lsf", "bsub -W 120 -n 8 -q a -J x[1-9] -R rusage[mem=4000:gpu=2] x"),
];

pub struct Submission {
    source: Source,
    command: &'static [u8],
    args: Vec<&'static [u8]>,
}

/// Each of `JOBS`, under a profile that ends in this text.
pub fn submissions(text: &str) -> impl Iterator<Item = Submission> {
    JOBS.iter().map(move |(preset, line)| {
        let (command, args) = line.split_once(' ').unwrap();
        let source = source(&format!(
            "preset = '{preset}'\ncommand.{command}.target = '/bin/sh'\n\
             resource_names = {{ gpus = 'gpu', mem = 'mem' }}\n{text}"
        ));
        let args = args.split(' ').map(str::as_bytes).collect();
        Submission { source, command: command.as_bytes(), args }
    })
}

impl Submission {
    /// How each rule fared. `None` if the profile or the call is refused.
    fn outcomes(&self) -> Option<Vec<RuleOutcome>> {
        let (profile, env) = (parse(&self.source)?, Environment::new(&CALLER));
        let call = Call::new(self.command, &self.args, &env);
        let call = Call { reading: Reading::NoInput, wants_reasons: true, ..call };
        let evaluation = plan_call(&profile, call).evaluation;
        let outcomes = evaluation.rule_results.iter().map(|result| result.outcome);
        evaluation.verdict.is_ok().then(|| outcomes.collect())
    }

    /// The facts of the job that the scheduler would get.
    pub fn submitted(&self) -> Option<Value> {
        let args = plan(&parse(&self.source)?, self.command, &self.args, &CALLER).ok()?;
        let args: Vec<&[u8]> = args.iter().map(Word::as_slice).collect();
        let plain = submissions("").find(|it| self.source.text().starts_with(it.source.text()))?;
        facts(&parse(&plain.source)?, self.command, &args, &CALLER).into_iter().next()
    }
}

/// `doctor` finds no fault in rules that a call accepts, on any scheduler.
///
/// Must be accepted: the input, quoted, as the message with which a rule refuses, unless it has an
/// expression.
pub fn rules(text: &str) {
    for Submission { source, command, args } in submissions(&format!("[[rule]]\n{text}")) {
        if let Some(profile) = parse(&source) {
            let errors = Profile::errors(&source, &Environment::new(&CALLER), presets::NAMES);
            assert!(errors.is_empty());
            let _ = plan(&profile, command, &args, &CALLER);
        }
    }
    if !text.contains('\0') && !text.contains("hook") && !text.contains("${{") {
        let message = toml_text::value(format!("No{text}").as_str());
        for it in submissions(&format!("[[rule]]\nwhen.time = '2h'\nrefuse = {message}")) {
            let refusal = plan(&parse(&it.source).unwrap(), it.command, &it.args, &CALLER);
            assert!(refusal.unwrap_err().contains("is refused: No"));
        }
    }
}

/// A fact and the text of its test, on two lines. It holds under `when` or `unless`, never both.
///
/// Must be accepted, and get the answer of arithmetic: a number of minutes as a bound.
pub fn test(text: &str) {
    let Some((fact, test)) = text.split_once('\n') else { return };
    let both = |fact: &str, test: &str| {
        let key: Vec<String> = fact.splitn(2, '.').map(toml_text::key).collect();
        let table = format!("{{ {} = {} }}", key.join("."), toml_text::to_expand(test.as_bytes()));
        format!("rule = [{{ when = {table}, warn = 'w' }}, {{ unless = {table}, warn = 'w' }}]")
    };
    for outcomes in submissions(&both(fact, test)).filter_map(|it| it.outcomes()) {
        assert_eq!(
            outcomes.iter().filter(|it| **it == RuleOutcome::Matched).count(),
            1,
            "{outcomes:?}"
        );
    }
    let digits: String = test.chars().filter(char::is_ascii_digit).take(4).collect();
    if let Ok(minutes) = digits.parse::<u32>() {
        for it in submissions(&both("time", &format!("> {digits}m"))) {
            assert_eq!(it.outcomes().unwrap()[0] == RuleOutcome::Matched, 120 > minutes);
        }
    }
}

/// A time or a size that is written for a scheduler reads back as what was meant, rounded up.
///
/// Must be accepted: a number of hours.
pub fn units(text: &str) {
    let with = |key: &str, value: &str| format!("submit.set.{key} = {}", toml_text::value(value));
    let is_exact = |amount: &f64| (1.0..1e15).contains(amount);
    if let Some(seconds) = units::duration(text.as_bytes()).filter(is_exact) {
        assert_eq!(units::duration(units::clock(seconds).as_bytes()), Some(seconds.ceil()));
    }
    if let Some(bytes) = units::size(text.as_bytes()).filter(is_exact) {
        let written = units::size(units::whole_size(bytes).as_bytes()).unwrap();
        assert!((bytes..bytes + units::KIB).contains(&written));
    }
    // Where the nodes are left open, only the memory of each CPU is known.
    for (key, facts) in [("time", &["time"][..]), ("mem", &["mem", "mem-per-cpu"])] {
        let is_set = !text.is_empty() && !text.contains('$');
        for job in submissions(&with(key, text)).filter_map(|it| it.submitted()) {
            assert!(!is_set || facts.iter().any(|fact| !job[fact].is_null()), "{job}");
        }
    }
    let digits: String = text.chars().filter(char::is_ascii_digit).take(4).collect();
    if let Ok(hours @ 1..) = digits.parse::<u64>() {
        for it in submissions(&with("time", &format!("{hours}h"))) {
            assert_eq!(it.submitted().unwrap()["time"], hours * 3600, "{}", it.source.text());
        }
    }
}

/// What a hook may print can be laid over the settings of any scheduler.
///
/// Must be accepted, and not be expanded: the input, quoted, as an argument.
pub fn hook_output(output: &[u8]) {
    for it in submissions("") {
        let _ = plan_after_hook(&it.source, it.command, &it.args, output);
    }
    if let Some(text) = str::from_utf8(output).ok().filter(|text| !text.contains('\0')) {
        let argument = format!("x{text}");
        let printed = format!("args = {}", toml_text::to_expand(argument.as_bytes()));
        let args = plan_after_hook(&source("bin = '/bin'"), b"sh", &[], printed.as_bytes());
        assert_eq!(args.unwrap(), [argument.as_bytes()]);
    }
}

/// Returns the client's arguments after a hook has printed `output`, unless the call is refused.
fn plan_after_hook(
    profile: &Source,
    command: &[u8],
    args: &[&[u8]],
    output: &[u8],
) -> Option<Words> {
    let (outputs, env) = (HookOutputs::default(), Environment::new(&CALLER));
    let layer = outputs.read(profile.origin(0), output.to_vec()).ok()?;
    let profile = parse(profile).unwrap();
    let mut settings = profile.settings(command);
    settings.add_rule(&layer, u32::MAX);
    let call = Call { reading: Reading::NoInput, ..Call::new(command, args, &env) };
    Some(plan_without_rules(&profile, &settings, call).ok()?.exec.client_args().to_vec())
}

/// `replay` counts each line once: as a call, or as damaged.
///
/// Must be accepted, and be refused by a rule: a line of 0.1.0 with the input as a job's name.
pub fn log(input: &[u8], scratch: &Path) {
    let profile = source(
        "preset = 'slurm'\ncommand.qsub.preset = 'pbs'\ncommand.bsub.preset = 'lsf'\n\
         submit.licenses.x = 1\nrule = [\n\
           { when = { option.hold = true }, refuse = 'No.' },\n\
           { when = [{ mem = '> 1G' }, { cpus-per-gpu = '> 2' }], submit.set.time = '1h' },\n\
           { when = { workdir = '/a*', array = '> 2', resource.x = 2 }, warn = 'w' },\n\
           { when = { time = '> 1h', env.A = true }, submit.defaults.queue = 'long' },\n]",
    );
    let replayed = |log: &[u8]| -> Value {
        let logs = [scratch.join("log")];
        std::fs::write(&logs[0], log).unwrap();
        let env = Environment::new(&CALLER);
        let input = ReplayInput { files: logs.into(), ..ReplayInput::default() };
        let report = replay::report(&profile, &input, Format { json: true }, &env).unwrap();
        serde_json::from_slice(&report.text).unwrap()
    };
    // A line feed in front keeps the input from being taken for a compressed file.
    let report = replayed(&[b"\n", input].concat());
    let sum = |names: &str| names.split(' ').map(|it| report[it].as_u64().unwrap()).sum::<u64>();
    let lines = input.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    assert_eq!(sum("calls damaged"), lines.count() as u64);
    assert_eq!(sum("refused allowed changed same unknown"), sum("calls"));

    let args = ["--hold", &format!("--job-name={}", String::from_utf8_lossy(input)), "--wrap=x"];
    let line = json!({
        "time": "", "uid": 0, "pid": 1, "command": "sbatch", "args": args, "args_after": args,
    });
    assert_eq!(replayed(line.to_string().as_bytes())["refused"], 1);
}
