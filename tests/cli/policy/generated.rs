//! Seeded generators of profiles and requests, for the properties of the evaluator.
//!
//! The vocabulary is small on purpose: a rule must often match, and one setting must often collide
//! with another.

use fastrand::Rng;

/// The spellings of one scheduler. Each list has ` | ` between its entries.
pub struct Dialect {
    pub preset: &'static str,
    pub command: &'static str,
    directive: &'static str,
    /// Options for the command line, a directive, or the profile's `args`.
    options: &'static str,
    /// Variables that set options, for the caller or for the profile's `env`.
    variables: &'static str,
    /// The settings that only this scheduler has.
    settings: &'static str,
    /// The arguments that end the command line.
    operands: &'static str,
}

pub const SLURM: Dialect = Dialect {
    preset: "slurm",
    command: "sbatch",
    directive: "#SBATCH",
    options: "-p a | -p b | --partition=a,b | -t 30 | --time=2-0 | -A x | --account=y | -J n | \
        -N2 | -n4 | -Hc2 | --mem=1G | --mem-per-cpu=2G | --gres=gpu:1 | -G2 | -a 1-3 | \
        --time-min=120 | -C f | -C 'f|g' | -C f*2 | --prefer=h | -L lic:1 | -L lic:3,o | \
        -L 'lic:3|o' | --export=NIL | --export=NONE | --export=A=1 | --export=ALL,F=u | \
        --no-requeue | --reservation=r",
    variables: "SBATCH_PARTITION=a | SBATCH_PARTITION=b | SBATCH_TIMELIMIT=90 | SBATCH_ACCOUNT=x | \
        SBATCH_MEM_PER_NODE=3G | SBATCH_CONSTRAINT=g | SBATCH_EXPORT=NONE",
    settings: "submit.constraint = 'c' | submit.constraint = 'd|e' | submit.licenses.lic = 2 | \
        submit.set.resource.gpu = 2 | submit.defaults.option.cpus-per-task = 4",
    operands: "job.sh | job.sh arg |  | : -n2 job.sh | : -p b -t 5 job.sh",
};

pub const GRID_ENGINE: Dialect = Dialect {
    preset: "gridengine",
    command: "qsub",
    directive: "#$",
    options: "-q a | -q b | -q a,b | -l q=b | -l h_rt=0:30:0 | -l h_rt=48:0:0,gpu=1 | \
        -l s_rt=5400 | -A x | -A y | -N n | -pe mpi 4 | -l mem=1G | -t 1-3 | -l lic=1 | \
        -l lic=3 | -soft | -hard | -clear | -v A=1 | -v F=u | -V | -cwd | -r n",
    variables: "",
    settings: "submit.licenses.lic = 2 | submit.set.resource.gpu = 2 | \
        submit.defaults.option.P = 'p'",
    operands: "job.sh | job.sh arg |  | -b y job.sh",
};

pub const PBS: Dialect = Dialect {
    preset: "pbs",
    command: "qsub",
    directive: "#PBS",
    options: "-q a | -q b | -q b@server | -l walltime=0:30:0 | -l Walltime=48:0:0 | -A x | -A y | \
        -N n | -l select=2:ncpus=2:gpu=1 | -l select=1:mem=1gb | -l ncpus=4 | -l mem=2gb | \
        -l nodes=2:ppn=2 | -J 1-3 | -l lic=1 | -l LIC=3 | -v A=1 | -v F=u | -V | -r n",
    variables: "",
    settings: "submit.licenses.lic = 2 | submit.set.resource.ncpus = 2 | \
        submit.defaults.option.P = 'p'",
    operands: "job.sh |  | -- app",
};

pub const TORQUE: Dialect = Dialect {
    preset: "torque",
    command: "qsub",
    directive: "#PBS",
    options: "-q a | -q b | -q lic | -l walltime=0:30:0 | -l walltime=2:0:0:0 | -A x | -A y | \
        -N n | -l nodes=2:ppn=2:gpus=1 | -l procs=4 | -l mem=2gb | -l pmem=1gb | -t 1-3 | \
        -v A=1 | -v F=u | -V | -r n | -d /w",
    variables: "",
    settings: "submit.license_queue = 'lic' | submit.set.resource.nodes = 3 | \
        submit.defaults.option.p = 5",
    operands: "job.sh |  | job.sh -h",
};

pub const LSF: Dialect = Dialect {
    preset: "lsf",
    command: "bsub",
    directive: "#BSUB",
    options: "-q a | -q b | -q 'a b' | -W 30 | -W 48:00 | -P x | -P y | -J n | -J 'n[1-3]' | \
        -n 4 | -M 1000 | -R 'rusage[mem=2000]' | -R 'span[ptile=2]' | -R 'rusage[gpu=1]' | \
        -R 'rusage[lic=1]' | -R 'rusage[lic=3/job]' | -R 'rusage[o=1||p=1]' | -env none | \
        -env all,F=u | -rn",
    variables: "LSF_UNIT_FOR_LIMITS=MB | LSF_UNIT_FOR_LIMITS=GB",
    settings: "submit.licenses.lic = 2 | submit.set.resource.gpu = 2 | \
        submit.defaults.option.G = 'g'",
    operands: " | app | -Zs job.sh",
};

pub const DIALECTS: [Dialect; 5] = [SLURM, GRID_ENGINE, PBS, TORQUE, LSF];

const TESTS: &str = "queue = 'a' | queue = 'b' | queue = false | time = '> 1h' | time = '<= 1h' | \
    time = false | account = 'x' | account = true | name = 'n' | cpus = '> 1' | gpus = true | \
    mem = '> 1G' | array = true | resource.lic = true | submits = true | command = '*'";
const VALUES: &str = "queue = 'a' | queue = 'b' | time = '1h' | time = '7d' | account = 'x' | \
    account = 'z' | name = 'n' | mem = '4G' | mem-per-cpu = '512M' | requeue = true";
const SETTINGS: &str = "forward = 'F' | env.F = 'site' | submit.on_conflict = 'keep-user'";

/// A profile's settings, and its rules, each of which is a list of `KEY = VALUE`.
#[derive(Clone)]
pub struct Policy {
    settings: Vec<String>,
    pub rules: Vec<Vec<String>>,
}

/// One call of a dialect's command. The script is both in `job.sh` and on standard input.
pub struct Request {
    pub variables: Vec<(String, String)>,
    pub args: Vec<String>,
    pub script: String,
}

impl Dialect {
    /// Returns the part of a profile that changes no job.
    pub fn plain_profile(&self) -> String {
        let names = "resource_names = { gpus = 'gpu', mem = 'mem' }";
        format!("preset = '{}'\nbin = '@/real'\n{names}\n", self.preset)
    }

    pub fn request(&self, random: &mut Rng) -> Request {
        let mut variables: Vec<_> = some(random, self.variables, 2).map(assignment).collect();
        variables.extend(some(random, "F=own", 1).map(assignment));
        let mut args: Vec<_> = some(random, self.options, 3).flat_map(words).collect();
        args.extend(words(one(random, self.operands)));

        let component_count = if self.preset == "slurm" && random.u8(..4) == 0 { 2 } else { 1 };
        let directives = |_| -> String {
            some(random, self.options, 3).map(|it| format!("{} {it}\n", self.directive)).collect()
        };
        let components: Vec<_> = (0..component_count).map(directives).collect();
        let script = format!("#!/bin/sh\n{}true\n", components.join("#SBATCH hetjob\n"));
        Request { variables, args, script }
    }

    pub fn policy(&self, random: &mut Rng) -> Policy {
        let rules = (0..random.usize(..5)).map(|_| self.rule(random)).collect();
        Policy { settings: self.settings(random, 3, "command.COMMAND.args"), rules }
    }

    pub fn rule(&self, random: &mut Rng) -> Vec<String> {
        let tests = some(random, TESTS, 2).map(|test| format!("when.{test}"));
        let mut rule = with_distinct_keys(tests.collect());
        match random.u8(..10) {
            0 | 1 if !rule.is_empty() => rule.push("refuse = 'No.'".into()),
            2 => rule
                .extend(self.settings(random, 1, "args").into_iter().chain(["stop = true".into()])),
            _ => rule.extend(self.settings(random, 3, "args")),
        }
        rule
    }

    fn settings(&self, random: &mut Rng, most: usize, args_key: &str) -> Vec<String> {
        let setting = |random: &mut Rng| match random.u8(..8) {
            0 | 1 => format!("submit.defaults.{}", one(random, VALUES)),
            2 => format!("submit.set.{}", one(random, VALUES)),
            3 => {
                let key = args_key.replace("COMMAND", self.command);
                format!("{key} = {:?}", words(one(random, self.options)))
            }
            4 if !self.variables.is_empty() => {
                let (name, value) = assignment(one(random, self.variables));
                if random.u8(..4) == 0 {
                    format!("env.{name} = false")
                } else {
                    format!("env.{name} = '{value}'")
                }
            }
            4 | 5 => one(random, self.settings).into(),
            _ => one(random, SETTINGS).into(),
        };
        with_distinct_keys((0..random.usize(..=most)).map(|_| setting(random)).collect())
    }
}

impl Policy {
    /// Whether a rule may change how the command runs, as opposed to what its job asks for.
    pub fn has_rule_for_command(&self) -> bool {
        self.rules.iter().flatten().any(|it| it.starts_with("env.") || it.starts_with("forward"))
    }

    /// Returns the profile. Each rule has one line, and `inserted` goes on the line of the rule
    /// with that index, before it. So a message names the same line with and without it.
    pub fn text(&self, dialect: &Dialect, inserted: Option<(usize, &[String])>) -> String {
        let table = |rule: &[String]| format!("{{ {} }},", rule.join(", "));
        let mut lines: Vec<String> = self.rules.iter().map(|rule| table(rule)).collect();
        lines.push(String::new());
        if let Some((index, rule)) = inserted {
            lines[index].insert_str(0, &table(rule));
        }
        let (settings, rules) = (self.settings.join("\n"), lines.join("\n"));
        format!("{}{settings}\nrule = [\n{rules}\n]\n", dialect.plain_profile())
    }
}

fn one<'l>(random: &mut Rng, list: &'l str) -> &'l str {
    random.choice(list.split(" | ").collect::<Vec<_>>()).unwrap().trim()
}

/// Picks up to `most` entries of a list, which may be empty.
fn some<'l>(
    random: &mut Rng,
    list: &'l str,
    most: usize,
) -> impl Iterator<Item = &'l str> + use<'l> {
    let count = if list.is_empty() { 0 } else { random.usize(..=most) };
    (0..count).map(|_| one(random, list)).collect::<Vec<_>>().into_iter()
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn assignment(text: &str) -> (String, String) {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).unwrap()
}

/// Keeps the first entry for each key, because TOML allows a key only once in a table.
pub fn with_distinct_keys(mut entries: Vec<String>) -> Vec<String> {
    let mut keys = std::collections::BTreeSet::new();
    entries.retain(|entry| keys.insert(assignment(entry).0));
    entries
}
