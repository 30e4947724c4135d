//! Which profile applies, and which command a link stands for.

use crate::support::{Site, binary};

fn profile(site: &Site, name: &str, mark: &str) {
    site.write(name, &format!("bin = '@/real'\nenv.FROM = '{mark}'"));
}

#[test]
fn the_environment_leads_to_a_profile_in_order() {
    let site = Site::new();
    site.probes("squeue");
    site.link("bare/squeue", binary());
    profile(&site, "hpcshim.toml", "the current directory");
    profile(&site, "home/.config/hpcshim/hpcshim.toml", "home");
    profile(&site, "xdg/hpcshim/hpcshim.toml", "xdg");
    profile(&site, "named.toml", "named");
    let from = |variables: &str| site.run(&format!("{variables} bare/squeue")).seen().var("FROM");
    assert_eq!(from(""), "home");
    assert_eq!(from("XDG_CONFIG_HOME=xdg"), "home");
    assert_eq!(from("XDG_CONFIG_HOME=@/xdg"), "xdg");
    assert_eq!(from("XDG_CONFIG_HOME=@/xdg HPCSHIM_PROFILE=@/named.toml"), "named");
    site.run("HPCSHIM_PROFILE=@/none.toml bare/squeue")
        .refuses("@/none.toml, which does not exist");

    profile(&site, "bare/hpcshim.toml", "beside");
    assert_eq!(from("HPCSHIM_PROFILE=@/named.toml"), "beside");
}

#[test]
fn a_link_directory_works_however_it_is_reached() {
    let site = Site::linked("squeue", "preset = 'slurm'\nenv.FROM = 'beside'");
    site.link("elsewhere/sq", site.path("links/squeue"));
    for text in [
        "env -i @/links/squeue",
        "PATH=@/links squeue",
        "cd links; ./squeue",
        "elsewhere/sq",
        "exec -a other links/squeue",
    ] {
        let seen = site.bash(text).seen();
        assert_eq!(
            (seen.var("FROM"), seen.one("arg")),
            ("beside".into(), "squeue".into()),
            "{text}"
        );
    }
}

#[test]
fn a_link_serves_as_a_scripts_interpreter() {
    let site = Site::linked("python3", "links = 'python3'");
    site.executable("apart/tool", "#!@/links/python3 -u\n");
    assert_eq!(site.run("apart/tool x").seen().all("arg"), ["python3", "-u", "@/apart/tool", "x"]);
}

#[test]
fn a_dangling_profile_is_no_reason_to_try_the_next() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    profile(&site, "home/.config/hpcshim/hpcshim.toml", "home");
    std::fs::remove_file(site.path("profile.toml")).unwrap();
    site.run("links/squeue").refuses("is a link to @/profile.toml, which does not exist");
}

#[test]
fn an_edit_takes_effect_at_once() {
    let site = Site::linked("squeue", "preset = 'slurm'");
    for mark in ["one", "two"] {
        profile(&site, "profile.toml", mark);
        assert_eq!(site.run("links/squeue").seen().var("FROM"), mark);
    }
}

#[test]
fn any_name_that_begins_with_hpcshim_is_the_tool() {
    let site = Site::new();
    site.link("hpcshim-0.1", binary());
    site.run("./hpcshim-0.1 --help").ok().prints("Examples:");
    site.run("hpcshim frobnicate").exits(2);
    site.run("hpcshim install").exits(2);
}
