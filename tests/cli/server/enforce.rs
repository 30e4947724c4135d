//! What `enforce` refuses to print a hook for, and what it names on standard error.

use std::process::Command;

use super::{rules, slurm_site};
use crate::support::{Site, checkout, is_root, must};

const ENFORCE: &str = "hpcshim enforce -p profile.toml";

/// Returns the warnings that have a place in the profile, without their prefix and their fix.
fn named(site: &Site) -> Vec<String> {
    let call = site.run(ENFORCE);
    let lines = call.exits(0).stderr.lines();
    let warnings = lines.filter_map(|line| line.strip_prefix("hpcshim: warning: @/profile.toml:"));
    warnings.map(|line| line.split(". Fix: ").next().unwrap().to_owned()).collect()
}

#[test]
fn the_hook_holds_the_paths_and_no_policy() {
    let site = slurm_site(&rules(&["when.queue = 'secret-queue'; refuse = 'No.'"]));
    let call = site.run(ENFORCE);
    call.exits(0).prints("@/tools/hpcshim judge slurm @/profile.toml").lacks("secret-queue");
    call.prints("ACCEPTS_ON_ERROR = false").complains("JobSubmitPlugins");
    site.run(&format!("{ENFORCE} --on-error accept")).prints("ACCEPTS_ON_ERROR = true");
    assert_eq!(named(&site), [""; 0]);
}

#[test]
fn there_is_no_hook_without_a_scheduler_that_has_one_or_for_a_profile_with_a_mistake() {
    let site = Site::new();
    for (profile, message) in [
        ("preset = 'torque'", "its submit filter sees neither DRMAA nor qalter"),
        ("preset = 'openmpi'", "the profile names no scheduler"),
        ("preset = 'slurm'\n[[rule]]\nwhen.gpus = 9\nsubmit.set.time = 'soon'", "cannot read"),
        ("preset = 'slurm'\n[[rule]]\nwhen.option.nonesuch = 1\nrefuse = 'no'", "nonesuch"),
    ] {
        site.write("profile.toml", profile);
        site.run(ENFORCE).fails(1, message);
    }
}

#[test]
fn each_rule_and_key_that_cannot_act_is_named_once() {
    let cases = [
        ("env.A = 1", "`env` does not act"),
        ("libraries.path = '/lib'", "`libraries` does not act"),
        ("forward = 'A'", "`forward` does not act"),
        ("command.sbatch.args = '-H'", "`args` does not act"),
        ("command.clc.submit.licenses.clc = 1", "not told that a job comes from clc"),
        ("submit.defaults.account = '${PROJECT:-a}'", "only a link knows the user's $PROJECT"),
        ("submit.set.option.output = 'x'", "`set.option.output` does not act"),
        ("[[rule]]; when.terminal = true; refuse = 'no'", "depends on `terminal`"),
        ("[[rule]]; unless.env.A = true; stop = true", "depends on `env.A`"),
        ("[[rule]]; when.workdir = '$SCRATCH/*'; refuse = 'no'", "depends on $SCRATCH"),
        ("[[rule]]; submit.set.comment = '${{ env.A }}'", "depends on `env.A`"),
        ("[[rule]]; when.gpus = true; env.A = 1", "`env` does not act"),
        ("[[rule]]; hook = '/bin/true'", "this hook does not run on the server"),
        ("[[rule]]; warn = { text = 'a', terminal = true }", "not told of a terminal"),
    ];
    for (profile, reason) in cases {
        let profile = profile.replace("; ", "\n");
        let found = named(&slurm_site(&profile));
        assert!(matches!(&found[..], [one] if one.contains(reason)), "{profile}: {found:?}");
        if profile.starts_with("[[rule]]") {
            let for_link = profile.replace("[[rule]]", "[[rule]]\nwhen.via = 'link'");
            assert_eq!(named(&slurm_site(&for_link)), [""; 0], "{for_link}");
        }
    }
}

/// Each profile is tried on a job, through a link and then on the server.
#[test]
fn a_rule_is_named_if_it_would_refuse_or_change_what_a_link_has_made() {
    let cases: [(&[&str], &str); _] = [
        (&["when.option.constraint = true; refuse = 'no'", "submit.constraint = 'ib'"], ""),
        (&["submit.licenses.clc = 1", "when.resource.clc = true; refuse = 'no'"], ""),
        (&["when.queue = 'long'; refuse = 'no'", "submit.defaults.queue = 'long'"], ""),
        (&["unless.qos = [false, 'a']; refuse = 'no'", "submit.set.qos = 'b'"], ""),
        (&["when.qos = 'b'; submit.set.account = 'x'", "args = '--qos=b'"], ""),
        (&["when.time = true; submit.set.time = '${{ time * 2 }}'"], "-t 60"),
        (&["when.name = true; submit.set.name = 'x-${{ name }}'"], "-J a"),
        (&["submit.set.comment = '${{ time }}'", "submit.set.time = '2h'"], "-t 60"),
        (
            &["when.time = '> 1d'; submit.set.time = '1d'; stop = true", "submit.set.qos = 'a'"],
            "-t 2-0",
        ),
        (
            &[
                "submit.set.qos = 'a'",
                "when.time = '> 1d'; submit.set = { qos = 'b', time = '1d' }",
            ],
            "-t 2-0",
        ),
    ];
    for (list, options) in cases {
        let profile = rules(list);
        let site = slurm_site(&profile);
        let found = named(&site);
        let count = found.iter().filter(|it| it.contains("that a link has let through")).count();
        assert_eq!(count, 1, "{profile}: {found:?}");

        let explain = "hpcshim explain --json --offline -p profile.toml";
        let linked = site.run(&format!("{explain} sbatch {options} --wrap true")).ok().json();
        let words = linked["argv"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let again =
            site.run_with(&format!("{explain} --via server"), &Vec::from_iter(words)).json();
        assert_ne!(again["result"], again["job"], "{profile}");
    }
}

#[test]
fn a_rule_that_accepts_what_a_link_has_made_is_not_named() {
    let mut profiles = Vec::from(
        [
            &[
                "when.time = '> 1d'; submit.defaults.queue = 'long'",
                "when.time = '> 7d'; submit.set.time = '7d'",
            ][..],
            &["when.account = false; refuse = 'no'", "submit.defaults.account = 'a'"],
            &["submit.defaults.queue = 'long'", "when.queue = 'long'; refuse = 'no'"],
            &["when.queue = 'gpu'; refuse = 'no'", "submit.set.queue = 'long'"],
            &["submit.set.time = '${{ min(time, 7d) }}'"],
            &[
                "when = { option.constraint = true, via = 'link' }; refuse = 'no'",
                "submit.constraint = 'ib'",
            ],
        ]
        .map(rules),
    );
    for name in ["routing", "clamped-time", "tasks-from-gpus", "cpu-hours"] {
        profiles.push(format!("include = '{}/config/policies/{name}.toml'", checkout().display()));
    }
    for profile in profiles {
        let call = slurm_site(&profile).run(ENFORCE);
        assert!(!call.exits(0).stderr.contains("has let through"), "{profile}: {}", call.stderr);
    }
}

#[test]
fn a_path_that_depends_on_the_jobs_owner_is_an_error() {
    let profiles = [
        "include = '${EXTRA:-}'",
        "log.file = '/var/log/$USER.jsonl'",
        "[[rule]]; log.file = '~/calls'",
        "[[rule]]; when.queue = { file = '$HOME/queues' }; refuse = 'no'",
        "[[rule]]; when.via = 'server'; hook = ['python3', '~/check.py']",
    ];
    for profile in profiles.map(|it| it.replace("; ", "\n")) {
        slurm_site(&profile).run(ENFORCE).fails(1, "depends on the job's owner");
        let site = slurm_site("");
        site.write("profile.toml", &format!("preset = 'lsf'\n{profile}"));
        site.run(ENFORCE).exits(0);
    }
    let for_links = "log.file = '@/$HOSTNAME'\n[[rule]]\nwhen.via = 'link'\nlog.file = '~/calls'";
    slurm_site(for_links).run(ENFORCE).exits(0);
}

#[test]
fn a_path_that_a_user_can_change_is_an_error() {
    let site = slurm_site("log.file = 'open/calls'");
    site.write("open/other", "");
    site.chmod("open", 0o1777);
    site.run(ENFORCE).fails(1, "anyone can write to @/open");
    let site = slurm_site(&rules(&["when.via = 'server'; hook = ['sh', './check']"]));
    site.write("check", "");
    site.chmod("check", 0o666);
    site.run(ENFORCE).fails(1, "anyone can write to @/check");
    if !is_root() {
        return;
    }
    let profile = "include = 'link/base.toml'\nlog.file = 'logs/calls'\n".to_owned()
        + &rules(&["when = { via = 'server', queue = { file = 'queues' } }; hook = './check'"]);
    for name in ["profile.toml", "shared/base.toml", "shared", "link", "logs", "queues", "check"] {
        let site = slurm_site(&profile);
        ["shared/base.toml", "logs/other", "queues"].iter().for_each(|it| site.write(it, ""));
        site.script("check", "");
        site.link("link", "shared");
        site.run(ENFORCE).exits(0);
        must(Command::new("chown").args(["-h", "65534"]).arg(site.path(name)));
        site.run(ENFORCE)
            .fails(1, &format!("/{} belongs to nobody", name.rsplit('/').next().unwrap()));
    }
}
