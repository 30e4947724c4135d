//! The wrappers. Each ends in a static program that only exits.

use std::path::Path;

use crate::support::{Site, example};

pub struct Case {
    pub name: &'static str,
    pub line: String,
    /// On a pipe.
    pub input: Option<Vec<u8>>,
    /// A slow case runs in one round of this many.
    pub every: usize,
}

impl Case {
    pub fn new(name: &'static str, line: String) -> Self {
        Self { name, line, input: None, every: 1 }
    }
}

const FLOOR: &str = "the floor: only `execve`";
pub const C: &str = "C wrapper";
const DASH: &str = "dash script";
const BASH: &str = "bash script";
pub const MUSL: &str = "musl build, four lines";
const FROM_DISK: &str = "musl build, four lines, read back from disk";
const INCLUDE: &str = "musl, a group's profile that includes those four lines";
const DEFAULT: &str = "default build, four lines";
pub const LOGGED: &str = "musl, with a log file";
const PRELOADS: &str = "musl, mpirun with four preloads";
pub const NAMED: [&str; 3] = [
    "musl, sbatch with a constraint, named script of 2 KiB",
    "musl, the same, named script of 400 KiB",
    "musl, the same, named script of 4 MiB",
];
const PIPED: [&str; 3] = [
    "musl, the same, piped script of 2 KiB",
    "musl, the same, piped script of 400 KiB",
    "musl, the same, piped script of 4 MiB",
];
const SCRIPT_SIZES: [usize; 3] = [2 << 10, 400 << 10, 4 << 20];
const RULES: &str = "musl, sbatch under 30 rules";
const EXPRESSIONS: &str = "musl, the same, ten of them with an expression";
const MORE_RULES: &str = "musl, sbatch under 300 rules";
const ARGS_RULES: &str = "musl, sbatch under 300 rules that each add `args`";
const IDLE_RULES: &str = "musl, squeue under those 30 rules";
const LARGE: &str = "musl, 200 variables and 150 directories";
const LARGER: &str = "musl, ten times that profile";
const LARGE_BASH: &str = "bash, 200 variables and 150 directories";
const CAPTURED: &str = "musl, captured module";
const MODULE: &str = "bash with `module load`";

pub const TARGETS: [(&str, &str, f64); 19] = [
    (MUSL, C, 0.33),
    (FROM_DISK, C, 0.38),
    (INCLUDE, C, 0.45),
    (MUSL, FLOOR, 3.5),
    (DEFAULT, BASH, 0.5),
    (DEFAULT, DASH, 1.0),
    (PRELOADS, C, 0.6),
    (NAMED[0], C, 0.7),
    (NAMED[1], C, 0.7),
    (NAMED[2], C, 0.7),
    (PIPED[0], C, 0.7),
    (PIPED[1], C, 1.5),
    (RULES, C, 1.0),
    (IDLE_RULES, C, 0.8),
    (MORE_RULES, RULES, 12.0),
    (PIPED[2], PIPED[1], 12.0),
    (LARGE, LARGE_BASH, 0.33),
    (LARGER, LARGE, 12.0),
    (CAPTURED, MODULE, 0.01),
];

const BASELINE: &str = "baseline, four lines";
const BASELINE_FROM_DISK: &str = "baseline, four lines, read back from disk";
const BASELINE_INCLUDE: &str = "baseline, a group's profile that includes them";
const BASELINE_RULES: &str = "baseline, sbatch under 30 rules";
const BASELINE_IDLE_RULES: &str = "baseline, squeue under those 30 rules";

/// The targets for a baseline that is the musl build of 0.2.0, which has no expressions.
pub const BASELINE_TARGETS: [(&str, &str, f64); 6] = [
    (MUSL, BASELINE, 0.9),
    (FROM_DISK, BASELINE_FROM_DISK, 1.0),
    (INCLUDE, BASELINE_INCLUDE, 0.95),
    (RULES, BASELINE_RULES, 0.85),
    (IDLE_RULES, BASELINE_IDLE_RULES, 0.85),
    (EXPRESSIONS, BASELINE_RULES, 1.0),
];

const LMOD: &str = "/usr/share/lmod/lmod/init/bash";
const BARE: &str = "-O2 -static -nostartfiles";

const C_WRAPPER: &str = r#"#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
    char *old = getenv("LD_LIBRARY_PATH"), *path = "@/slurm/lib";
    if (old && asprintf(&path, "%s:%s", path, old) < 0) return 125;
    setenv("LD_LIBRARY_PATH", path, 1);
    setenv("SLURM_CONF", "@/slurm/etc/slurm.conf", 1);
    argv[0] = "squeue";
    return execv("@/slurm/bin/squeue", argv);
}"#;

const SHELL_WRAPPER: &str = r#"
export LD_LIBRARY_PATH=@/slurm/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export SLURM_CONF=@/slurm/etc/slurm.conf"#;

/// The direct call is the first.
pub fn all(site: &mut Site) -> Vec<Case> {
    // About as much as a login shell has.
    (0..40).for_each(|number| {
        site.set(&format!("LOGIN_VARIABLE_{number}"), "/a/value/of/ordinary/length")
    });
    site.set("MODULEPATH", "@/modules");
    site.env.retain(|(name, _)| name != "PATH");
    site.set("PATH", "/usr/bin:/bin");
    let site = &*site;
    for name in ["squeue", "sbatch", "qsub", "bsub", "mpirun"] {
        site.compile(
            &format!("slurm/bin/{name}"),
            "#include <unistd.h>\nvoid _start(void) { _exit(0); }",
            BARE,
        );
    }
    let case = Case::new;
    let compiled = |name: &str, source: &str, flags| {
        site.compile(name, source, flags);
        format!("@/{name}")
    };
    let script = |name: &str, text: &str| {
        site.executable(name, text);
        format!("@/{name}")
    };
    let shell = |name: &str, shell: &str, text: &str| {
        script(name, &format!("#!/bin/{shell}\n{text}\nexec @/slurm/bin/squeue \"$@\"\n"))
    };
    let link = |build: &str, name: &str, profile: &str, command: &str| {
        site.write(&format!("{name}.toml"), profile);
        site.run(&format!("{build}/hpcshim install -p {name}.toml --dir {name}-links")).ok();
        format!("@/{name}-links/{command}")
    };

    let variables: String = site
        .env
        .iter()
        .map(|(name, value)| format!("\"{}={}\", ", name.display(), value.display()))
        .collect();
    let floor = format!(
        "#include <unistd.h>\n\
            char *const args[] = {{\"squeue\", 0}}, *const env[] = {{{variables}0}};\n\
         void _start(void) {{ _exit(execve(\"@/slurm/bin/squeue\", args, env)); }}"
    );
    let four_lines = example("slurm").replace("/opt/", "@/");
    let names = ["libucp.so.0", "libuct.so.0", "libucm.so.0", "libucs.so.0"];
    names.iter().for_each(|name| site.write(&format!("ucx/lib/{name}"), ""));
    let ucx = format!(
        "preset = 'openmpi'\nbin = '@/slurm/bin'\n\
            libraries.preload = [{{ dir = '@/ucx', names = {names:?} }}]"
    );
    let constraint = format!(
        "{four_lines}[submit]\n\
            constraint = '[intel14|intel16|intel18|(amr|acm)|nvf|nal|nif]'\n\
            licenses.clcgridworker = 1"
    );
    let sbatch = link("musl", "constraint", &constraint, "sbatch --parsable");
    let named = |index: usize| {
        site.write_bytes(&format!("job-{index}.sh"), &job_script(SCRIPT_SIZES[index]));
        case(NAMED[index], format!("{sbatch} job-{index}.sh"))
    };
    let piped = |index: usize, every| Case {
        input: Some(job_script(SCRIPT_SIZES[index])),
        every,
        ..case(PIPED[index], sbatch.clone())
    };
    let group = "include = 'four.toml'\nlibraries.path = ['@/group/lib']\n\
        submit.defaults.account = 'chem'";
    site.write_bytes("job.sh", &job_script(2 << 10));
    let (large, large_script) = large_setup(1);
    let with_rules = four_lines.clone() + &rules(30);
    let sbatch_under = |name: &str, rules: &str| {
        link("musl", name, &(four_lines.clone() + rules), "sbatch job.sh")
    };

    let mut cases = vec![
        case("direct", "@/slurm/bin/squeue".into()),
        case(FLOOR, compiled("floor", &floor, BARE)),
        case(C, compiled("c", C_WRAPPER, "-O2")),
        case(
            "`env -S`",
            script(
                "env",
                "#!/usr/bin/env -S LD_LIBRARY_PATH=@/slurm/lib \
                    SLURM_CONF=@/slurm/etc/slurm.conf @/slurm/bin/squeue\n",
            ),
        ),
        case(DASH, shell("dash", "dash", SHELL_WRAPPER)),
        case(BASH, shell("bash", "bash", SHELL_WRAPPER)),
        case(MUSL, link("musl", "four", &four_lines, "squeue")),
        case(FROM_DISK, link("disk", "from-disk", &four_lines, "squeue")),
        case(INCLUDE, link("musl", "group", group, "squeue")),
        case(DEFAULT, link("default", "default", &four_lines, "squeue")),
        case(
            LOGGED,
            link("musl", "logged", &format!("{four_lines}log.file = '@/calls.jsonl'"), "squeue"),
        ),
        case(PRELOADS, link("musl", "ucx", &ucx, "mpirun -np 4 ./solver")),
        case(
            "musl, squeue beside that constraint",
            link("musl", "constraint", &constraint, "squeue"),
        ),
        named(0),
        named(1),
        named(2),
        piped(0, 1),
        piped(1, 4),
        piped(2, 10),
        case(RULES, link("musl", "rules", &with_rules, "sbatch job.sh")),
        case(EXPRESSIONS, sbatch_under("expressions", &rules_with_expressions())),
        Case { every: 10, ..case(MORE_RULES, sbatch_under("more", &rules(300))) },
        case(IDLE_RULES, link("musl", "rules", &with_rules, "squeue")),
        Case { every: 10, ..case(ARGS_RULES, sbatch_under("args", &rules_with_args(300))) },
        case(LARGE_BASH, shell("large-bash", "bash", &large_script)),
        case(LARGE, link("musl", "large", &large, "squeue")),
        Case { every: 10, ..case(LARGER, link("musl", "larger", &large_setup(10).0, "squeue")) },
    ];
    if Path::new(LMOD).exists() {
        site.write(
            "modules/slurm",
            "#%Module\nprepend-path PATH @/slurm/bin\n\
            prepend-path LD_LIBRARY_PATH @/slurm/lib\nsetenv SLURM_CONF @/slurm/etc/slurm.conf\n",
        );
        let captured = site.run("musl/hpcshim capture 'module load slurm'").ok().stdout.clone();
        cases.push(Case {
            every: 50,
            ..case(MODULE, shell("module", "bash", &format!(". {LMOD}\nmodule load slurm")))
        });
        cases.push(case(CAPTURED, link("musl", "captured", &captured, "squeue")));
    }
    if has_baseline(site) {
        cases.extend([
            case(BASELINE, link("baseline", "base", &four_lines, "squeue")),
            case(BASELINE_FROM_DISK, link("baseline-disk", "base-disk", &four_lines, "squeue")),
            case(BASELINE_INCLUDE, link("baseline", "base-group", group, "squeue")),
            case(BASELINE_RULES, link("baseline", "base-rules", &with_rules, "sbatch job.sh")),
            case(BASELINE_IDLE_RULES, link("baseline", "base-rules", &with_rules, "squeue")),
        ]);
    }
    cases
}

/// Whether `HPCSHIM_BASELINE` has named another build to compare with.
pub fn has_baseline(site: &Site) -> bool {
    site.path("baseline/hpcshim").exists()
}

fn job_script(size: usize) -> Vec<u8> {
    let head = "#!/bin/bash\n#SBATCH --job-name=solver\n#SBATCH -N 2 --time=4:00:00\n\
        #SBATCH --constraint=intel18\n";
    head.bytes().chain("srun ./solver --input case.dat\n".bytes().cycle()).take(size).collect()
}

/// Returns rules that each test the job. The last two match `job_script`, and change it.
pub fn rules(count: usize) -> String {
    as_toml((0..count - MATCHING.len()).map(plain_rule).chain(MATCHING.map(String::from)))
}

const MATCHING: [&str; 2] = [
    "when = { nodes = '> 1' }\nsubmit.defaults.queue = 'parallel'",
    "when = { queue = 'parallel', time = '<= 8h' }\nsubmit.defaults.qos = 'short'",
];

fn plain_rule(number: usize) -> String {
    match number % 4 {
        0 => {
            format!("when = {{ queue = 'gpu{number}*', gpus = false }}\nrefuse = 'Ask for a GPU.'")
        }
        1 => format!("when = {{ time = '> {number}d' }}\nsubmit.defaults.queue = 'long'"),
        2 => format!("when = {{ cpus = '> {number}00' }}\nwarn = 'Large jobs wait longer.'"),
        _ => {
            format!("when = {{ nodes = '> 1', account = 'small{number}' }}\nsubmit.set.qos = 'low'")
        }
    }
}

/// Returns 30 rules like those of `rules`. Five have an expression as a test, four have one in a
/// message, and the last one matches and computes a value.
fn rules_with_expressions() -> String {
    let with_expression = |number: usize| match number % 2 {
        0 => format!("when = {{ 'cpus * time' = '> {number}000h' }}\nrefuse = 'Ask for less.'"),
        _ => format!(
            "when = {{ cpus = '> {number}00' }}\nwarn = '${{{{ cpus }}}} CPUs wait longer.'"
        ),
    };
    let computing = "when = { queue = 'parallel', time = '<= 8h' }\n\
        submit.defaults.mem = '${{ nodes * 2G }}'";
    let first = (0..19).map(plain_rule).chain((20..29).map(with_expression));
    as_toml(first.chain([MATCHING[0], computing].map(String::from)))
}

/// Returns rules that each test the job, match `job_script`, and add an argument.
fn rules_with_args(count: usize) -> String {
    as_toml((0..count).map(|number| format!("when.nodes = '> 1'\nargs = '--comment={number}'")))
}

fn as_toml(rules: impl Iterator<Item = String>) -> String {
    rules.map(|rule| format!("\n[[rule]]\n{rule}\n")).collect()
}

/// A profile and a script that set 200 variables and 150 directories, `scale` times over.
fn large_setup(scale: usize) -> (String, String) {
    let directories: Vec<String> =
        (0..150 * scale).map(|number| format!("/opt/software/package-{number}/lib")).collect();
    let variables = || {
        (0..200 * scale)
            .map(|number| format!("PACKAGE_{number}_ROOT=\"/opt/software/package-{number}\"\n"))
    };
    let profile = format!(
        "preset = 'slurm'\nbin = '@/slurm/bin'\nlibraries.path = {directories:#?}\n[env]\n{}",
        variables().collect::<String>()
    );
    let exports: String = variables().map(|assignment| format!("export {assignment}")).collect();
    (
        profile,
        format!(
            "{exports}export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
            directories.join(":")
        ),
    )
}
