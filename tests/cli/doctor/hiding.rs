//! `doctor`: a command of another name whose target the site's links wrap.

use crate::support::Site;

const ALIAS: &str = "[command.srun-ucx]\npreset = 'slurm'\ntarget = 'srun'\n";

fn site(more: &str) -> Site {
    let mut site = Site::new();
    site.script("real/srun", "true");
    site.write("site.toml", &format!("preset = 'slurm'\nbin = 'real'\n{more}"));
    site.run("hpcshim install -p site.toml --dir site-links").ok();
    site.set("PATH", "@/links:@/site-links:@/real:@/tools");
    site
}

/// Returns the message and the fix of each `hidden-profile`.
fn findings(site: &Site, profile: &str) -> Vec<(String, String)> {
    let report = site.run(&format!("hpcshim doctor --json -p {profile}")).json();
    let all = report["findings"].as_array().unwrap().iter();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let hidden = all.filter(|finding| finding["check"] == "hidden-profile");
    hidden.map(|finding| (text(&finding["message"]), text(&finding["fix"]))).collect()
}

#[test]
fn a_target_that_gets_round_the_sites_link_is_named_and_the_fix_works() {
    let site = site("[[rule]]\nwhen = { time = '> 1h' }\nrefuse = 'Too long.'");
    for profile in [
        ALIAS.into(),
        ALIAS.replace("'srun'", "'@/real/srun'"),
        ALIAS.replace("'srun'", "'true'\nrule = [{ when = { env.UCX = true }, target = 'srun' }]"),
    ] {
        site.install(&profile);
        site.run("UCX=1 links/srun-ucx -t 2-0 app").ok();
        assert_eq!(findings(&site, "profile.toml"), findings(&site, "links"));
        let [(message, fix)] = &findings(&site, "links")[..] else { panic!("{profile}") };
        assert!(message.starts_with("srun-ucx runs srun without its link in @/site-links"));
        site.install(&format!("{}\n{profile}", fix.lines().last().unwrap()));
        assert_eq!(findings(&site, "links"), []);
        site.run("hpcshim uninstall --dir links").ok();
    }
    site.install(&format!("include = 'site-links'\n{ALIAS}"));
    site.run("links/srun-ucx -t 2-0 app").exits(125).complains("Too long.");
}

#[test]
fn a_setting_for_the_targets_name_is_lost_in_spite_of_the_include() {
    for more in ["command.srun.args = '-Q'", "rule = [{ when.command = 'srun', warn = 'w' }]"] {
        let site = site(more);
        site.install(&format!("include = 'site-links'\n{ALIAS}"));
        let [(message, _)] = &findings(&site, "links")[..] else { panic!("{more}") };
        assert!(message.ends_with("@/site.toml:3 applies only to the name srun"), "{message}");
    }
    let site = site("rule = [{ when.command = 'srun*', warn = 'w' }]");
    site.install(&format!("include = 'site-links'\n{ALIAS}"));
    assert_eq!(findings(&site, "links"), []);
}

#[test]
fn the_sites_own_alias_is_no_finding() {
    let site = site(&format!("command.srun.args = '-Q'\n{ALIAS}"));
    site.write("next.toml", &site.read("site.toml"));
    assert_eq!([findings(&site, "site-links"), findings(&site, "next.toml")], [[], []]);
}
