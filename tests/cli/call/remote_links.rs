//! `[remote]` to a host that has links of its own, with a stand-in for ssh. Both sides share one
//! disk.

use crate::support::Site;

const NEAR: &str =
    "preset = 'slurm'\ncommand.sbatch.args = '--comment=near'\nremote.host = 'login1'\n";
const FAR: &str = "preset = 'slurm'\ncommand.sbatch.args = '--mail-user=far'
    [[rule]]\nwhen = { time = '> 1h' }\nrefuse = 'Too long.'\n";
const BOTH: &str = "--mail-user=far --comment=near --wrap x";

/// `far_path` is put in front of the remote host's PATH. The file `connections` counts the calls of
/// ssh, which gives up before a loop can fill the machine.
fn site(far_path: &str) -> Site {
    let site = Site::new();
    site.probes("sbatch squeue");
    site.link("tools/mkdir", "/bin/mkdir");
    let ssh = format!(
        "while [ \"$1\" != -- ]; do shift; done
        printf x >>@/connections; case $(cat @/connections) in xxxxxxxxxxxx*) exit 255;; esac
        env -i HOME=@/home PATH={far_path}:@/real:@/tools /bin/sh -c \"$3\""
    );
    site.script("tools/ssh", &ssh);
    site.install(NEAR);
    install(&site, "far", FAR);
    site
}

fn install(site: &Site, name: &str, profile: &str) {
    site.write(&format!("{name}.toml"), profile);
    site.run(&format!("PATH=@/real:@/tools hpcshim install -p {name}.toml --dir {name}")).ok();
}

/// Returns the arguments that reach the real sbatch, and the number of connections on the way.
fn submit(site: &Site) -> (String, usize) {
    site.write("connections", "");
    (site.run("links/sbatch --wrap x").seen().args(), site.read("connections").len())
}

#[test]
fn the_remote_links_are_met_however_the_program_is_found() {
    for (far_path, more) in [
        ("@/far", ""),
        ("@/links:@/far", ""),
        ("/none", "bin = '@/far'"),
        ("/none", "env.PATH.prepend = '@/far'"),
        ("/none", "command.sbatch.target = '@/far/sbatch'"),
        ("@/far", "remote.script = 'send'"),
    ] {
        let site = site(far_path);
        site.write("profile.toml", &format!("{NEAR}{more}"));
        assert_eq!(submit(&site), (BOTH.into(), 1), "{far_path} {more}");
        site.script("job.sh", "#SBATCH -t 2-0");
        site.run("links/sbatch job.sh").exits(125).complains("Too long.");
        site.run("HPCSHIM_BYPASS=1 links/sbatch -t 2-0 --wrap x").exits(125).complains("Too long.");
    }
}

#[test]
fn a_link_of_the_same_profile_is_passed_over_under_any_name() {
    let site = site("@/links:@/chain:@/copy:@/bare");
    site.link("chain/sbatch", "../links/sbatch");
    install(&site, "copy", &NEAR.replace('\n', "\r\n"));
    site.link("bare/sbatch", "../tools/hpcshim");
    site.write("home/.config/hpcshim/hpcshim.toml", NEAR);
    assert_eq!(submit(&site), ("--comment=near --wrap x".into(), 1));
    assert_eq!(site.run("links/squeue").seen().var("HPCSHIM_HOPS"), "(unset)");

    for more in ["bin = '@/links'", "command.sbatch.target = '@/links/sbatch'"] {
        site.write("profile.toml", &format!("{NEAR}{more}"));
        site.run("links/sbatch --wrap x").fails(127, "except as a link of a profile that has been");
    }
}

#[test]
fn a_profile_of_any_length_is_recognised() {
    let site = site("@/links");
    for length in [255, 256, 257, 65_536] {
        site.write("profile.toml", &format!("{NEAR}#é{}", "x".repeat(length - NEAR.len() - 3)));
        assert_eq!(submit(&site).1, 1, "{length}");
    }
}

#[test]
fn an_included_profile_is_applied_once() {
    let site = site("@/far");
    site.write("profile.toml", &format!("include = 'far'\n{NEAR}"));
    assert_eq!(submit(&site), (BOTH.into(), 1));
}

#[test]
fn the_same_main_file_with_another_include_is_another_profile() {
    let site = site("@/links");
    site.write("profile.toml", "include = 'of-host.toml'");
    site.write("of-host.toml", NEAR);
    site.script("tools/far-ssh", &site.read("tools/ssh"));
    site.script("tools/ssh", "cat @/far.toml >@/of-host.toml; exec far-ssh \"$@\"");
    assert_eq!(submit(&site), (BOTH.into(), 1));
}

#[test]
fn an_include_is_followed_from_where_the_remote_file_lies() {
    for (include, included) in
        [("local.toml", "local.toml"), ("sub", "sub/hpcshim.toml"), ("next.toml", "local.toml")]
    {
        let site = site("@/a-links:@/b-links");
        for (host, profile) in [("a", NEAR), ("b", FAR)] {
            site.write(&format!("{host}/site.toml"), &format!("include = '{include}'"));
            site.write(&format!("{host}/next.toml"), "include = 'local.toml'");
            site.write(&format!("{host}/{included}"), profile);
            let options = format!("-p {host}/site.toml --dir {host}-links");
            site.run(&format!("PATH=@/real:@/tools hpcshim install {options}")).ok();
        }
        assert_eq!(site.run("a-links/sbatch --wrap x").seen().args(), BOTH, "{include}");
        assert_eq!(site.read("connections").len(), 1);
    }
}

#[test]
fn an_include_below_home_is_followed_in_the_remote_home() {
    let site = site("@/links");
    site.write("profile.toml", "include = '~/site.toml'");
    site.write("home/site.toml", NEAR);
    assert_eq!(submit(&site), ("--comment=near --wrap x".into(), 1));
    site.write("home/site.toml", FAR);
    site.write("laptop/site.toml", NEAR);
    assert_eq!(site.run("HOME=@/laptop links/sbatch --wrap x").seen().args(), BOTH);
}

#[test]
fn the_callers_path_hides_neither_the_remote_links_nor_their_program() {
    for (remote, callers, expected) in [
        ("@/far", "@/venv:@/tools", "@/far:@/venv:@/tools:@/real"),
        ("@/far", "@/links:@/venv:@/old:@/tools", "@/far:@/links:@/venv:@/real:@/old:@/tools"),
        ("@/far", "@/old:@/real:@/tools", "@/far:@/real:@/old:@/tools"),
        ("@/far", "@/venv:@/real:@/old:@/tools", "@/far:@/venv:@/real:@/old:@/tools"),
        // A directory that merely has a link may have other programs too, and so does not lead.
        ("@/mixed", "@/venv:@/old:@/tools", "@/venv:@/mixed:@/real:@/old:@/tools"),
    ] {
        let site = site(remote);
        site.script("old/sbatch", "echo the wrong Slurm >&2; exit 1");
        site.link("mixed/sbatch", "../far/sbatch");
        site.script("tools/login", "exec /bin/sh");
        site.executable(
            "tools/ssh",
            &site.read("tools/ssh").replace("-i", "-i SHELL=@/tools/login"),
        );
        for login in [false, true] {
            site.write("profile.toml", &format!("{NEAR}remote.login = {login}"));
            let seen = site.run(&format!("PATH={callers} links/sbatch --wrap x")).seen();
            assert_eq!((seen.args(), seen.var("PATH")), (BOTH.into(), expected.into()));
        }
    }
}

#[test]
fn without_remote_links_the_job_gets_exactly_the_callers_path() {
    let site = site("/none");
    let seen = site.run("PATH=@/venv:@/tools links/sbatch --wrap x").seen();
    assert_eq!(seen.var("PATH"), "@/venv:@/tools");
}

#[test]
fn two_remote_profiles_on_one_path_are_each_applied_once() {
    let site = site("@/links:@/far");
    site.write("far.toml", &format!("remote.host = 'login2'\n{FAR}"));
    assert_eq!(submit(&site), (BOTH.into(), 2));
}

#[test]
fn a_wrapper_that_calls_the_local_link_again_is_stopped() {
    for wrapper in ["exec @/links/sbatch \"$@\"", "(@/links/sbatch \"$@\"; exit); exit"] {
        let site = site("@/wrapper");
        site.script("wrapper/sbatch", wrapper);
        site.run("links/sbatch --wrap x").refuses("has gone through ssh 8 times");
        assert_eq!(site.read("connections").len(), 8);
    }
}

#[test]
fn a_jobs_own_call_starts_afresh() {
    let site = site("@/far");
    let inherited = site.run("links/sbatch --wrap x").seen().var("HPCSHIM_HOPS");
    assert!(inherited.contains(":1:"), "{inherited}");
    for value in [&inherited.replace(":1:", ":8:"), "", "0:8", "4294967295:8", "$(exit):8:;"] {
        let seen = site.run(&format!("'HPCSHIM_HOPS={value}' links/sbatch --wrap x")).seen();
        assert_eq!(seen.args(), BOTH);
    }
}

#[test]
fn a_start_up_file_never_makes_the_job_script_run_there() {
    let site = site("/none");
    let ssh = site.read("tools/ssh");
    let script = site.fill("echo >@/ran\necho >@/ran\n");
    for lines in 0..=11 {
        let reads = format!("{}env -i", "read -r line; ".repeat(lines));
        site.executable("tools/ssh", &ssh.replace("env -i", &reads));
        site.write("connections", "");
        let outcome = site.feed("links/sbatch", &script);
        if lines <= 8 {
            assert_eq!(outcome.seen().bytes("stdin"), [script.as_bytes()]);
        } else {
            outcome.refuses("has read the input of ssh");
        }
        assert!(!site.path("ran").exists());
    }
}
