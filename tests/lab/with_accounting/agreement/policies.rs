//! Generates policies from every kind of test, and from each value that the hook can give.

use fastrand::Rng;

use super::server::Server;
use crate::in_slurm::release;
use crate::some;
use crate::with_accounting::values::settings::{PLAIN, SHAPING};

/// The facts that a warning of each policy spells out, so that they are compared on every request.
const FACTS: &str = "queue account qos name workdir time array interactive exclusive nodes \
    max-nodes tasks cpus cpus-per-node cpus-per-gpu gpus gpus-per-node gpu-type mem mem-total \
    mem-per-cpu script.args resource.scratch resource.shard resource.other option.comment \
    option.nice option.wckey option.mail-user option.dependency option.constraint option.hold";

const TESTS: &[&str] = &[
    "queue = 'gpu'",
    "queue = false",
    "account = 'common'",
    "qos = 'long'",
    "name = ['one', 'two', 'three']",
    "workdir = '/tmp'",
    "time = '> 1h'",
    "time = false",
    "array = '> 4'",
    "interactive = true",
    "interactive = false",
    "exclusive = true",
    "nodes = '> 1'",
    "max-nodes = '> 2'",
    "tasks = '> 2'",
    "cpus = '> 4'",
    "'cpus * time' = '> 10h'",
    "gpus = false",
    "gpus = '> 1'",
    "gpu-type = 'v100'",
    "mem = '> 1G'",
    "mem = false",
    "mem-per-cpu = '< 1G'",
    "resource.scratch = true",
    "option.exclude = 'nif1'",
    "option.time-min = true",
    "option.oversubscribe = true",
    "script.line = '*sleep*'",
    "user = 'labuser'",
    "group = 'root'",
    "command = 'sbatch'",
];
const ADDITIONS: &[&str] = &[
    "submit.constraint = '[intel18|nvf]'",
    "submit.constraint = 'v100'",
    "submit.licenses.clcgridworker = 1",
    "submit.licenses.other = 3",
];
const INHERITED: &str = "account qos name time time-min requeue wckey comment nice exclude";

pub struct Policies {
    /// The lines of `set` and `defaults` that `enforce` does not name as unable to act.
    values: Vec<String>,
}

impl Policies {
    pub fn for_server(server: &Server) -> Self {
        let release = release();
        let settings = PLAIN.iter().chain(SHAPING).filter(|setting| setting.since <= release);
        let lines = settings
            .flat_map(|it| ["set", "defaults"].map(|table| format!("submit.{table}.{}", it.entry)));
        let is_valid = |line: &String| !line.starts_with("submit.defaults.option.nodes ");
        let values: Vec<_> = lines.filter(is_valid).filter(|it| server.can_enforce(it)).collect();
        assert!(values.len() > 40, "{values:?}");
        Self { values }
    }

    pub fn generate(&self, random: &mut Rng, is_heterogeneous: bool) -> String {
        let mut policy = String::new();
        // A link warns once for a whole job, and the hook once for each component.
        if !is_heterogeneous {
            let facts = FACTS.split(' ').map(|fact| format!("{fact}=${{{{ {fact} }}}}"));
            let facts = facts.collect::<Vec<_>>().join(" ");
            policy += &format!("[[rule]]\nwhen.submits = true\nwarn = '<<{facts}>>'\n");
        }
        for number in 0..random.usize(2..6) {
            let mut tests = some(random, TESTS, 1);
            tests.push("submits = true");
            let action = match random.u8(..10) {
                0 if tests.len() > 1 => format!("refuse = '<<refusal {number}>>'"),
                1 => format!("warn = '<<warning {number}>>'"),
                2 | 3 => random.choice(ADDITIONS).unwrap().to_string(),
                _ => random.choice(&self.values).unwrap().clone(),
            };
            if is_heterogeneous {
                // Only the first component brings the script to the hook.
                tests.retain(|test| !test.starts_with("script."));
                // A link cannot give one component alone an option that the others inherit, and the
                // hook cannot go back to give the first component a licence for a later one.
                let is_inherited = |key| action.contains(&format!(".{key} "));
                if action.contains(".mem") {
                    continue;
                } else if INHERITED.split(' ').any(is_inherited) || action.contains("licenses") {
                    tests.drain(..tests.len() - 1);
                }
            }
            policy += &format!("[[rule]]\nwhen = {{ {} }}\n{action}\n", tests.join(", "));
        }
        policy
    }
}
