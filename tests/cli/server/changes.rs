//! Which rules and settings judge a change of a job that exists.

use super::{passes, rules, slurm_site};

/// A case in which a job with the options `before` is changed into one with the options `after`.
fn change(before: &str, after: &str, expected: &str) -> String {
    format!("modifies = 'sbatch {before} job.sh'; run = 'sbatch {after} job.sh'; {expected}")
}

#[test]
fn only_a_rule_about_a_touched_fact_judges_a_change() {
    let site = slurm_site(&rules(&[
        "name = 'long'; when = { time = '> 1d', queue = 'main' }; refuse = 'Too long.'",
        "warn = 'Hello.'",
        "name = 'budget'; when.'nodes * time' = '> 100h'; refuse = 'Too dear.'",
    ]));
    passes(
        &site,
        &[
            &change("-p main -t 60", "-p main -t 2-0", "refused = 'long'"),
            &change("-p other -t 2-0", "-p main -t 2-0", "refused = 'long'"),
            &change("-p main -t 2-0", "-p main -t 2-0 -J new", "warns = false"),
            &change("-N1 -t 3-0", "-N2 -t 3-0", "refused = 'budget'"),
            &change("-p main -t 60", "-p main -t 2-0", "user = 'root'"),
        ],
    );
}

#[test]
fn set_holds_for_what_is_touched_and_defaults_do_not_apply() {
    let profile = "submit = { set.account = 'site', defaults.qos = 'low' }\n";
    let site = slurm_site(
        &(profile.to_owned()
            + &rules(&[
                "when.time = '> 7d'; submit.set.time = '7d'; warn = 'Cut.'",
                "when.time = '> 1d'; submit.defaults.comment = 'long'; warn = 'Marked.'",
                "when.group = 'trial'; submit.set.queue = 'small'",
            ])),
    );
    passes(
        &site,
        &[
            &change(
                "-A old -t 60",
                "-A old -t 9-0",
                "warns = true; gets = { time = '7d', account = 'old', qos = false }",
            ),
            &change("-t 60", "-t 2-0", "warns = false; gets.option.comment = false"),
            &change("-A site", "-A mine", "gets.account = 'site'"),
            &change("-p small", "-p big", "groups = 'trial'; gets.queue = 'small'"),
            &change("-p big", "-p big -t 5", "groups = 'trial'; gets.queue = 'big'"),
        ],
    );
}

#[test]
fn what_one_rule_changes_is_judged_by_the_next() {
    let site = slurm_site(&rules(&[
        "when.time = '> 1d'; submit.set.queue = 'long'",
        "name = 'no-gpu'; when = { queue = 'long', gpus = true }; refuse = 'No GPU there.'",
    ]));
    passes(&site, &[&change("--gres=gpu:1 -t 5", "--gres=gpu:1 -t 2-0", "refused = 'no-gpu'")]);
}

#[test]
fn an_exemption_holds_although_the_change_does_not_concern_it() {
    let site = slurm_site(&rules(&[
        "when.group = 'staff'; stop = true",
        "when.time = '> 1d'; submit.set.queue = 'long'",
        "when.group = 'vip'; submit.set.queue = 'vip'",
    ]));
    passes(
        &site,
        &[
            &change("-p a -t 5", "-p a -t 2-0", "gets.queue = 'long'"),
            &change("-p a -t 5", "-p a -t 2-0", "groups = 'staff'; gets.queue = 'a'"),
            &change("-p vip -t 5", "-p vip -t 2-0", "groups = 'vip'; gets.queue = 'vip'"),
        ],
    );
}

#[test]
fn a_constraint_and_a_licence_come_back_if_the_change_takes_them_away() {
    let profile = "submit = { constraint = 'ib', licenses.clc = 1 }\n";
    let site = slurm_site(
        &(profile.to_owned() + &rules(&["when.queue = 'gpu'; submit.licenses.cuda = 1"])),
    );
    passes(
        &site,
        &[
            &change("-C ib -L clc", "-C ib", "gets.resource.clc = 1"),
            &change("-C ib -L clc", "-C amr -L clc", "gets.option.constraint = 'amr&ib'"),
            &change("-p a", "-p gpu", "gets.resource = { cuda = 1, clc = false }"),
            &change(
                "-p gpu",
                "-p gpu -J new",
                "gets = { option.constraint = false, resource.cuda = false }",
            ),
        ],
    );
}

#[test]
fn modifies_alone_is_about_every_change() {
    let site = slurm_site(&rules(&[
        "name = 'longer'; when = { modifies = true, time = '> 1d' }; refuse = 'No longer.'",
        "name = 'frozen'; when = { modifies = true, group = 'course' }; refuse = 'No changes.'",
    ]));
    passes(
        &site,
        &[
            "run = 'sbatch -t 2-0 job.sh'; via = 'server'; groups = 'course'",
            &change("-t 60", "-t 2-0", "refused = 'longer'"),
            &change("-t 2-0", "-t 2-0 -J new", ""),
            &change("", "-J new", "groups = 'course'; refused = 'frozen'"),
        ],
    );
    let explain =
        "hpcshim explain -p profile.toml --user ana --group a --modifies 'sbatch --wrap x'";
    let call = site.run(&format!("{explain} sbatch -t 2-0 --wrap x"));
    call.exits(1).complains("(longer): the change is refused: No longer.");
}

#[test]
fn a_refusal_holds_if_the_record_lacks_what_would_exempt_the_job() {
    let site = slurm_site(&rules(&[
        "name = 'gpu'; when = { queue = 'gpu', gpus = false }; \
            unless.exclusive = true; refuse = 'No.'",
        "when.queue = 'other'; unless.terminal = true; refuse = 'Never on the server.'",
    ]));
    passes(
        &site,
        &[
            &change("-p main", "-p gpu", "refused = 'gpu'"),
            &change("-p main --gres=gpu:1", "-p gpu --gres=gpu:1", ""),
            &change("-p gpu --exclusive", "-p gpu --exclusive -t 5", ""),
            &change("-p main", "-p other", ""),
        ],
    );
}
