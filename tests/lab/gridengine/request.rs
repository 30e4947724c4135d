//! Spreads generated options over all the places from which qsub takes them.

use std::fmt::{self, Display};

use fastrand::Rng;

use crate::lab;
use crate::support::{Outcome, Site};

/// What stands in front of a line's options and behind them, and whether qsub reads that line.
type Frame = (&'static str, &'static str, bool);

const IN_SCRIPT: &[Frame] = &[
    ("#$ ", "", true),
    ("#$ ", "", true),
    ("#$ ", "", true),
    ("#$", "# note", true),
    ("#$\t", " # -l clcgridworker=2", true),
    ("true\n#$ ", " ", true),
    (" #$ ", "", false),
    ("##$ ", "", false),
];
const IN_FILE: &[Frame] = &[("", "", true), ("", "", true), ("# ", "", false)];

/// One call of qsub, whose files have been written to the site.
pub struct Request {
    typed: String,
    ending: &'static str,
    script: String,
    defaults: String,
    more: String,
    /// The options that qsub reads after the last `-clear`.
    in_force: Vec<String>,
}

/// Returns up to `most` lines, and the options among them that qsub reads.
fn lines(
    random: &mut Rng,
    option: &impl Fn(&mut Rng) -> String,
    frames: &[Frame],
    most: usize,
) -> (String, Vec<String>) {
    let (mut text, mut read) = (String::new(), Vec::new());
    for _ in 0..random.usize(..=most) {
        let (front, back, is_read) = *random.choice(frames).unwrap();
        let options: Vec<_> = (0..random.usize(1..=2)).map(|_| option(random)).collect();
        text += &format!("{front}{}{back}\n", options.join(" "));
        read.extend(options.into_iter().filter(|_| is_read));
    }
    (text, read)
}

impl Request {
    /// The job's script appends its id to the file `starts`.
    pub fn generate(site: &Site, random: &mut Rng, option: impl Fn(&mut Rng) -> String) -> Self {
        let (directives, in_script) = lines(random, &option, IN_SCRIPT, 3);
        let (defaults, in_defaults) = lines(random, &option, IN_FILE, 1);
        let not_nested = |random: &mut Rng| option(random).replace("-@ more", "-hard");
        let (more, in_more) = lines(random, &not_nested, IN_FILE, 2);
        let typed: Vec<_> = (0..random.usize(..=3)).map(|_| option(random)).collect();
        let ending = random.choice(["job.sh", "job.sh -l own", "", "-- one -N two"]).unwrap();

        let all = [in_defaults, in_script, typed.clone()].concat().into_iter();
        let all: Vec<_> =
            all.flat_map(|it| if it == "-@ more" { in_more.clone() } else { vec![it] }).collect();
        let in_force = all.rsplit(|it| it == "-clear").next().unwrap().to_vec();
        let script = site.fill(&format!("#!/bin/sh\n{directives}echo $JOB_ID >>@/starts\n"));
        site.write("job.sh", &script);
        site.write(".sge_request", &defaults);
        site.write("more", &more);
        Self { typed: typed.join(" "), ending, script, defaults, more, in_force }
    }

    /// Whether the job has this option. The record cannot tell `-j n` from no `-j`.
    pub fn has_option(&self, name: &str) -> bool {
        self.in_force.iter().any(|option| option.split(' ').any(|word| word == name))
    }

    /// Whether a `-clear` may discard options of a typed `-@`. qsub then still warns if the site
    /// gives one of those again, which hpcshim does not foresee.
    pub fn may_clear_options_file(&self) -> bool {
        self.typed.contains("-@") && (self.typed.contains("-clear") || self.more.contains("-clear"))
    }

    /// Returns the call and its script, unless qsub would read options from some other file.
    pub fn without_files(&self, last: &str) -> Option<(String, &str)> {
        let Self { typed, ending, script, defaults, .. } = self;
        let has_files = !defaults.is_empty() || typed.contains("-@") || script.contains("-@");
        (!has_files).then(|| (format!("qsub {typed} {last} {ending}"), &script[..]))
    }

    pub fn direct(&self, site: &Site, last: &str) -> Outcome {
        self.call(site, &real("qsub"), last)
    }

    pub fn wrapped(&self, site: &Site, last: &str) -> Outcome {
        self.call(site, "links/qsub", last)
    }

    /// `last` are options that follow the generated ones, where no `-clear` discards them.
    pub fn call(&self, site: &Site, start: &str, last: &str) -> Outcome {
        site.feed(&format!("{start} {} -terse {last} {}", self.typed, self.ending), &self.script)
    }
}

impl Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { typed, ending, script, defaults, more, .. } = self;
        write!(out, "qsub {typed} {ending}, {script:?}, .sge_request {defaults:?}, more {more:?}")
    }
}

/// Returns the start of a call of a real client.
pub fn real(client: &str) -> String {
    format!("SGE_ROOT={} {}/{client}", lab("SGE_ROOT"), lab("LAB_SGE_BIN"))
}

/// Splits the output of `qsub -terse`. Warnings of repeated options come in front of the id.
pub fn id_and_warnings(call: &Outcome) -> (&str, &str) {
    let output = call.stdout.trim_end();
    let (warnings, id) = output.rsplit_once('\n').unwrap_or(("", output));
    (id.split('.').next().unwrap(), warnings)
}
