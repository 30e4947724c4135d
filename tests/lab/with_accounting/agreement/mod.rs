//! Generated requests meet generated policies twice: in a link to the plain controller, and in the
//! controller's hook without a link. The verdicts, the warnings and the records must be the same.

mod changes;
mod policies;
mod server;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::facts::request::Request;
use super::held::Held;
use super::open_cluster;
use super::values::fields::fields;
use crate::in_slurm::{Record, by_hand, linked, profile, release, site};
use crate::requests_to_generate;
use crate::support::Site;
use policies::Policies;
use server::Server;

const LATER_COMPONENTS: &[&str] =
    &["-n1", "-n2 -c2 -p gpu", "-N2 --mem-per-cpu=100", "--gres=gpu:1 -C v100", "-n4 : -p long"];

/// The controller is told something else than the link sees if the request and the policy together
/// have one text of each list in a row. docs/policy/server.md names these cases.
const TOLD_DIFFERENTLY: &[&[&[&str]]] = &[
    // The hook cannot see --overcommit, so each task counts with CPUs of its own.
    &[&[" -O"]],
    // salloc sends its own directory, and changes to the other one afterwards.
    &[&[" salloc "], &[" -D", "--chdir"]],
    // The client sends nothing for these, so they cannot beat a default.
    &[&["--gres=none", "--gres='none"], &["defaults.resource", "defaults.option.g"]],
    &[&["--exclude= "], &["defaults.option.exclude"]],
    // The client settles counts that contradict each other, or narrows a range of nodes.
    &[&[" srun "], &["arbitrary", "hostfile"]],
    &[&[" -B ", "sockets-per", "threads-per", "--hint"], &["*2", "--node", " -w", "hosts"]],
    &[&["-N 2-6:2"]],
    &[&["tasks-per-n"], &[" -n", "ntasks=", "ntasks "], &[" -N", "--node", " -w", " -F"]],
    &[&["cpus-per-gpu", "cpus_per_gpu"], &["gpus-per-n", "gpus_per_n"], &["--gres", "_gres"]],
];
/// The reasons for which a link cannot write a value on a command line. The hook has no such limit.
const LIMITS_OF_LINKS: &[&str] = &["has no way to take", "would send the mail of both"];

/// What has become of one submission.
#[derive(Debug, PartialEq)]
enum Outcome {
    /// The policy's warnings, and the record of each component.
    Accepted(BTreeSet<String>, Vec<Record>),
    /// A rule's message, or none for a conflict between the policy and the request.
    Refused(Option<String>),
    RejectedBySlurm,
}

fn is_told_differently(request: &Request, policy: &str) -> bool {
    let values: String = policy.lines().filter(|line| line.starts_with("submit.")).collect();
    let text = format!("{request} {values}");
    // Case matters only in a short option.
    let has = |part: &&str| {
        text.contains(part) || !part.starts_with(" -") && text.to_lowercase().contains(part)
    };
    TOLD_DIFFERENTLY.iter().any(|lists| lists.iter().all(|parts| parts.iter().any(has)))
}

/// Whether a value of the policy needs `--ntasks` beside it, which only a link can add.
/// docs/policy/server.md names this case too.
fn needs_count_of_tasks(site: &Site, request: &Request) -> bool {
    let explain =
        format!("{} hpcshim explain --via server --json {}", request.variables, request.call("-H"));
    site.run(&explain).stdout.contains("it needs --ntasks, which the server cannot add")
}

/// Returns the policy's own texts, which stand between `<<` and `>>`.
fn messages(printed: &str) -> impl Iterator<Item = String> {
    printed.split("<<").skip(1).filter_map(|rest| Some(rest.split_once(">>")?.0.to_owned()))
}

fn outcome(submission: Result<Held, String>) -> Outcome {
    match submission {
        Ok(job) => {
            let records = job.records().iter().map(fields).collect();
            Outcome::Accepted(messages(&job.printed).collect(), records)
        }
        Err(printed) => {
            let is_refusal = |line: &&str| line.contains("hpcshim: ") && !line.contains("warning");
            match printed.lines().find(is_refusal) {
                Some(line) => Outcome::Refused(messages(line).next()),
                None => Outcome::RejectedBySlurm,
            }
        }
    }
}

/// Returns what `explain` and `test` foresee for the server, if that is not what has happened.
fn wrong_forecast(site: &Site, request: &Request, by_hook: &Outcome) -> Option<String> {
    let call = request.call("-H");
    let explain = format!("{} hpcshim explain --via server --json {call}", request.variables);
    let report = site.run(&explain).json();
    let forecast = match (report["refusal"].as_str(), by_hook) {
        (_, Outcome::RejectedBySlurm) => return None,
        (Some(refusal), _) => Outcome::Refused(messages(refusal).next()),
        (None, Outcome::Accepted(_, records)) => Outcome::Accepted(
            messages(&site.fill(&report["warnings"].to_string())).collect(),
            records.clone(),
        ),
        (None, _) => Outcome::Accepted(BTreeSet::new(), Vec::new()),
    };
    if forecast != *by_hook {
        return Some(format!("explain {}", difference(&forecast, by_hook)));
    }
    // A case has no files, other than its script.
    if request.has(&["hosts"]) {
        return None;
    }
    let variables = shlex::split(&request.variables).unwrap();
    let variables = variables.iter().filter_map(|it| it.split_once('='));
    let env: String = (variables.collect::<BTreeMap<_, _>>().iter())
        .map(|(name, value)| format!("env.{name} = {value:?}\n"))
        .collect();
    let (script, is_refused) = (site.read("job.sh"), matches!(by_hook, Outcome::Refused(_)));
    let script =
        if request.client == "sbatch" { format!("script = {script:?}") } else { "".into() };
    let case = format!(
        "[[test]]\nname = 'generated'\nvia = 'server'\nrun = {call:?}\n{script}\n{env}\
        user = 'labuser'\ncwd = '@/'\nrefused = {is_refused}"
    );
    site.write("cases.toml", &case);
    let test = site.run("hpcshim test -p profile.toml cases.toml");
    (!test.status.success()).then(|| format!("test: {}{}", test.stdout, test.stderr))
}

fn difference(by_link: &Outcome, by_hook: &Outcome) -> String {
    let words = |outcome: &Outcome| -> BTreeSet<String> {
        let Outcome::Accepted(warnings, records) = outcome else {
            return [format!("{outcome:?}")].into();
        };
        let pairs = records.iter().enumerate().flat_map(|(component, record)| {
            record.iter().map(move |(key, value)| format!("{component}:{key}={value}"))
        });
        warnings.iter().flat_map(|it| it.split(' ')).map(String::from).chain(pairs).collect()
    };
    let (one, other) = (words(by_link), words(by_hook));
    let only =
        |one: &BTreeSet<_>, other| one.difference(other).take(6).cloned().collect::<Vec<_>>();
    format!("{:?}, but the hook {:?}", only(&one, &other), only(&other, &one))
}

#[test]
fn the_hook_agrees_with_the_link() {
    open_cluster();
    let (site, server) = (linked("slurm", ""), Server::install());
    let (policies, release) = (Policies::for_server(&server), release());
    let mut random = Rng::with_seed(2121);
    let (mut counts, mut wrong) = (BTreeMap::new(), Vec::new());
    for _ in 0..requests_to_generate() {
        let mut request = Request::generate(&mut random, release);
        let is_heterogeneous = random.u8(..5) == 0;
        if is_heterogeneous {
            request.add_component(random.choice(LATER_COMPONENTS).unwrap());
        }
        let policy = policies.generate(&mut random, is_heterogeneous);
        if is_told_differently(&request, &policy) || !request.has_clear_size(release) {
            continue;
        }
        request.write_files(&site, "sleep 1");
        // A link may mend a request that the client would reject before any hook sees it.
        if Held::directly(&site, &request, "").is_err() {
            continue;
        }
        site.write("profile.toml", &(profile("slurm") + &policy));
        server.set_policy(&policy);
        let by_link = match Held::through_link(&site, &request) {
            Err(printed) if LIMITS_OF_LINKS.iter().any(|it| printed.contains(it)) => continue,
            submission => outcome(submission),
        };
        let by_hook = outcome(server.with_hook(|| Held::directly(&site, &request, "")));
        if by_link != by_hook && needs_count_of_tasks(&site, &request) {
            continue;
        }
        let kind = match &by_link {
            Outcome::Accepted(_, records) if records.len() > 1 => "heterogeneous",
            Outcome::Accepted(_, records) if records[0].contains_key("ArrayTaskId") => "array",
            Outcome::Accepted(..) => request.client,
            Outcome::Refused(_) => "refused",
            Outcome::RejectedBySlurm => "rejected by Slurm",
        };
        *counts.entry(kind).or_insert(0) += 1;
        let by_link =
            (by_link != by_hook).then(|| format!("link {}", difference(&by_link, &by_hook)));
        if let Some(why) = by_link.or_else(|| wrong_forecast(&site, &request, &by_hook)) {
            let rules = policy.lines().filter(|it| !it.contains("${{") && *it != "[[rule]]");
            let rules = rules.collect::<Vec<_>>().join("; ");
            wrong.push(format!("{why}\n    {request}\n    {rules}"));
        }
    }
    eprintln!("compared: {counts:?}");
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
    for kind in ["sbatch", "srun", "salloc", "array", "heterogeneous", "refused"] {
        assert!(counts.contains_key(kind), "no job was {kind}");
    }
}

/// A link adds `--ntasks` to these values, so that srun does not start a task on each new CPU. The
/// hook cannot.
#[test]
fn no_value_of_the_hook_makes_srun_start_its_program_again() {
    open_cluster();
    let (site, server) = (site(), Server::install());
    for value in ["exclusive = true", "mincpus = 8"] {
        let srun = |table| {
            server.set_policy(&format!("submit.{table}.option.{value}"));
            server.with_hook(|| site.run(&by_hand("srun -c2 echo started")))
        };
        assert_eq!(srun("defaults").exits(0).stdout, "started\n", "{value}");
        srun("set").exits(1).complains("hpcshim: ").lacks("started");
    }
}
