//! Finding the real program, without a loop and without applying `args` twice.

use crate::support::{Site, binary};

const PROFILE: &str = "links = 'tool'\ncommand.tool.args = 'once'";

/// `links/`, then these directories, then `real/` on PATH.
fn site(between: &str) -> Site {
    let mut site = Site::new();
    site.probes("tool");
    site.set("PATH", &format!("@/links:{between}@/real:@/tools"));
    site.install(PROFILE);
    site
}

#[test]
fn other_link_directories_and_copies_of_hpcshim_are_skipped() {
    let site = site("@/second:@/copy:@/links:");
    site.run("hpcshim install -p profile.toml --dir second").ok();
    site.copy_program(&binary(), "copy/tool");
    let seen = site.run("links/tool own").seen();
    assert_eq!(seen.args(), "once own");
    let added: Vec<_> =
        seen.all("env").into_iter().filter(|entry| entry.starts_with("HPCSHIM_GUARD=")).collect();
    assert_eq!((added.len(), seen.all("env").len()), (1, 3));
}

#[test]
fn someones_wrapper_that_execs_is_passed_once() {
    let site = site("@/theirs:");
    site.script("theirs/tool", "exec tool theirs \"$@\"");
    assert_eq!(site.run("links/tool own").seen().args(), "theirs once own");

    std::fs::remove_file(site.path("real/tool")).unwrap();
    site.run("links/tool").fails(127, "@/theirs/tool calls this link again");
}

#[test]
fn a_wrapper_that_forks_ends_at_the_stated_depth() {
    let site = site("@/theirs:");
    site.script("theirs/tool", "tool \"$@\"; exit $?");
    site.run("links/tool").refuses("nested 32 deep");
}

#[test]
fn a_job_may_resubmit_itself_without_end() {
    let site = site("");
    site.script(
        "real/tool",
        "[ $2 = 40 ] && echo $1 done || SLURM_JOB_ID=$2 tool $(($2 + 1)); exit $?",
    );
    site.run("links/tool 0").ok().prints("once done");
}

#[test]
fn with_bin_nesting_has_no_limit_and_no_variable() {
    let site = site("");
    site.write("profile.toml", &format!("bin = '@/real'\n{PROFILE}"));
    assert_eq!(site.run("links/tool").seen().var("HPCSHIM_GUARD"), "(unset)");
    site.script("real/tool", "[ $2 = 40 ] && echo done || tool $(($2 + 1)); exit $?");
    site.run("links/tool 0").ok().prints("done");
}

#[test]
fn the_search_uses_path_as_the_profile_leaves_it() {
    let site = site("");
    site.script("other/tool", "echo other");
    site.write("profile.toml", "env.PATH.prepend = '@/other'");
    site.run("links/tool").ok().prints("other");
    site.run("HPCSHIM_BYPASS=1 links/tool").ok().prints("other");
}

#[test]
fn each_failure_has_its_status() {
    let site = site("");
    site.write("plain/tool", "");
    site.executable("orphan/tool", "#!/no/such/shell\n");
    for (bin, status, cause) in [
        ("nowhere", 127, "tool is not in @/nowhere"),
        ("plain", 126, "cannot execute @/plain/tool"),
        ("orphan", 126, "install the interpreter"),
        ("links", 125, "is hpcshim itself"),
    ] {
        site.write("profile.toml", &format!("bin = '{bin}'"));
        site.run("links/tool").fails(status, cause);
        site.run("hpcshim run -p links tool").fails(status, cause);
    }
    site.write("profile.toml", "bin = ['nowhere', 'plain', 'real']");
    site.run("links/tool").ok();
}
