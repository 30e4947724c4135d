//! What the evaluator does with a new job on the server, as `explain` and `test` show it.

use serde_json::json;

use super::{passes, rules, slurm_site};

#[test]
fn via_tells_a_link_from_the_server() {
    let site = slurm_site(&rules(&[
        "when = { via = 'link', modifies = false }; submit.set.account = 'link'",
        "unless = { via = 'link' }; submit.set.qos = '${{ via }}'",
    ]));
    passes(
        &site,
        &[
            "run = 'sbatch job.sh'; gets = { account = 'link', qos = false }",
            "run = 'sbatch job.sh'; via = 'server'; gets = { account = false, qos = 'server' }",
        ],
    );
    let site = slurm_site(&rules(&["when.via = 'sever'; refuse = 'no'"]));
    site.run("hpcshim enforce -p profile.toml").fails(1, "`via = 'sever'` can never be true");
}

#[test]
fn a_rule_that_depends_on_what_the_server_is_not_told_does_not_act_and_later_ones_do() {
    let site = slurm_site(&rules(&[
        "when.terminal = false; refuse = 'terminal'",
        "unless.env.TOKEN = true; refuse = 'token'",
        "when.env.EXEMPT = true; stop = true",
        "unless.workdir = '$SCRATCH/*'; submit.set.qos = 'low'",
        "when.option.no-kill = false; submit.set.qos = 'low'",
        "when.name = 'x'; submit.set.comment = '${{ env.A }}'",
        "name = 'known'; when = [{ terminal = true }, { time = '> 1d' }]; refuse = 'long'",
        "submit.set.account = 'last'",
    ]));
    passes(
        &site,
        &[
            "run = 'sbatch -J x job.sh'; via = 'server'; env = { EXEMPT = 1, A = 'a' }; \
            gets = { account = 'last', qos = false, option.comment = false }",
            "run = 'sbatch -t 2-0 job.sh'; via = 'server'; refused = 'known'",
        ],
    );
}

#[test]
fn the_keys_of_a_link_and_its_bypass_do_nothing() {
    let profile = "env.SBATCH_QOS = 'env'\nlibraries.preload = '/nowhere.so'\nforward = 'A'
        command.sbatch = { args = '--account=args', target = '/nowhere' }\n";
    let site = slurm_site(
        &(profile.to_owned()
            + &rules(&[
                "when.time = true; args = ['--comment', '${{ name }}']; submit.set.queue = 'timed'",
            ])),
    );
    passes(
        &site,
        &["run = 'sbatch -t 5 -J a,b job.sh'; via = 'server'; env.HPCSHIM_BYPASS = 1; \
            gets = { queue = 'timed', qos = false, account = false, option.comment = false }"],
    );
}

#[test]
fn a_value_has_the_owners_variables_and_is_left_out_if_it_needs_another() {
    let profile = "submit.set = { comment = '$USER in ~', wckey = '~/x', account = 'all' }\n";
    let site = slurm_site(
        &(profile.to_owned()
            + &rules(&[
                "submit.set.account = '${PROJECT:-general}'; submit.defaults.qos = '$LEVEL'",
            ])),
    );
    passes(
        &site,
        &["run = 'sbatch -A mine job.sh'; via = 'server'; user = 'ana'; env.PROJECT = 'p'; \
            gets.account = 'mine'; gets.qos = false; \
            gets.option = { comment = 'ana in ~', wckey = '/home/ana/x' }"],
    );
}

#[test]
fn a_hook_runs_on_the_server_only_if_its_rule_says_so() {
    let site = slurm_site(&rules(&[
        "when.name = 'a'; hook = '@/no'; submit.set.qos = 'still'",
        "name = 'asked'; when = { name = 'b', via = ['link', 'server'] }; hook = '@/no'",
    ]));
    site.script("no", "cat >@/input; echo no >&2; exit 1");
    passes(
        &site,
        &[
            "run = 'sbatch -J a job.sh'; refused = true",
            "run = 'sbatch -J a job.sh'; via = 'server'; gets.qos = 'still'",
            "run = 'sbatch -J b job.sh'; via = 'server'; refused = 'asked'",
        ],
    );
    let input: serde_json::Value = serde_json::from_str(&site.read("input")).unwrap();
    assert_eq!([&input["via"], &input["modifies"]], [&json!("server"), &json!(false)]);
}

#[test]
fn the_server_replaces_a_directive_that_a_link_cannot() {
    let site = slurm_site("submit.set.mem = '1G'");
    let call = "run = 'sbatch job.sh'; script = \"#!/bin/sh\\n#SBATCH --mem-per-cpu=2G\"";
    let on_server = format!("{call}; via = 'server'; gets.mem = '1G'");
    passes(&site, &[&format!("{call}; refused = true"), &on_server]);
}

#[test]
fn explain_shows_each_component_as_the_server_judges_it() {
    let site = slurm_site(
        &("submit.licenses.clc = 1\n".to_owned()
            + &rules(&[
                "when.tasks = '> 2'; submit.defaults.queue = 'wide'",
                "when.terminal = false; refuse = 'never'",
                "when.tasks = '> 8'; refuse = 'Too wide.'",
            ])),
    );
    let explain = "hpcshim explain --via server -p profile.toml";
    let call = site.run(&format!("{explain} sbatch -n1 : -n4 --wrap true"));
    let (first, second) = call.ok().stdout.split_once("component 2\n").unwrap();
    assert!(first.contains("changes  --licenses=clc:1\n"), "{first}");
    assert!(second.contains("changes  --partition=wide\n"), "{second}");
    call.prints(":6: is skipped: it depends on something that the server is not told");

    let call = site.run(&format!("{explain} --json sbatch -n1 : -n9 --wrap true"));
    let json = call.exits(1).complains("the job is refused: Too wide. (tasks is 9)").json();
    assert_eq!((&json["via"], &json["job"]["tasks"]), (&json!("server"), &json!(9)));
    site.run(&format!("{explain} squeue")).exits(1).complains("no server's hook sees this call");
}

#[test]
fn a_case_for_the_server_must_make_sense() {
    let site = slurm_site("");
    for (keys, message) in [
        ("via = 'rest'", "there is no such way"),
        ("via = 'link'\nmodifies = 'sbatch job.sh'", "only a server judges a change"),
        ("modifies = ''", "`modifies` has no call"),
    ] {
        site.write("cases.toml", &format!("[[test]]\nname = 'a'\nrun = 'sbatch job.sh'\n{keys}"));
        site.run("hpcshim test -p profile.toml cases.toml").fails(1, message);
    }
    site.write("cases.toml", "[[test]]\nname = 'a'\nrun = 'sbatch --help'\nvia = 'server'");
    site.run("hpcshim test -p profile.toml cases.toml").exits(1).prints("it creates no job");
}

/// srun would start its program once for each two CPUs of the node, and ignores the job's count.
#[test]
fn a_value_that_needs_a_count_of_tasks_is_not_given() {
    let on_server =
        |call: &str, expected: &str| format!("run = '{call}'; via = 'server'; {expected}");
    passes(
        &slurm_site("submit.defaults.option.exclusive = true"),
        &[
            &on_server("srun -c2 true", "gets.exclusive = false"),
            &on_server("srun -n1 -c2 true", "gets.exclusive = true"),
        ],
    );
    let site = slurm_site("submit.set.option.exclusive = true");
    passes(&site, &[&on_server("srun -c2 true", "refused = true")]);
    let call = site.run("hpcshim explain --via server -p profile.toml srun -c2 true");
    call.exits(1).complains("give --ntasks yourself");
}
