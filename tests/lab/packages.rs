//! What `packaging/build` wrote, inside a `slurm-lab` of its own.

use std::process::Command;

use crate::in_slurm::{job_output, profile, site};
use crate::support::{Site, checkout, must};

fn package(ending: &str) -> String {
    let paths = checkout().join("dist").read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| path.display().to_string()).find(|path| path.ends_with(ending)).unwrap()
}

fn assert_serves(site: &Site, prefix: &str) {
    site.write("profile.toml", &profile("slurm"));
    site.run(&format!("{prefix}/bin/hpcshim install -p profile.toml --dir links")).ok();
    assert_eq!(
        site.path("links/sbatch").read_link().unwrap(),
        std::path::Path::new(&site.fill(prefix)).join("bin/hpcshim")
    );
    assert_eq!(
        job_output(site, "sbatch --parsable --wrap 'id -un'"),
        crate::lab("LAB_USER") + "\n"
    );

    let share = format!("{prefix}/share");
    for (page, word) in [
        ("hpcshim", "install"),
        ("hpcshim-doctor", "--json"),
        ("hpcshim.toml", "libraries.preload"),
    ] {
        site.bash(&format!("man --warnings -M {share}/man {page}")).ok().prints(word);
    }
    site.bash(&format!(
        ". {share}/bash-completion/completions/hpcshim; \
        COMP_WORDS=(hpcshim doc) COMP_CWORD=1; _hpcshim hpcshim doc hpcshim; \
        echo $COMPREPLY"
    ))
    .ok()
    .prints("doctor");
    site.bash(&format!(
        "fish -c 'source {share}/fish/vendor_completions.d/hpcshim.fish; \
        complete -C \"hpcshim doc\"'"
    ))
    .ok()
    .prints("doctor");
    site.bash(&format!("zsh -n {share}/zsh/*/_hpcshim")).ok();
    assert_eq!(
        site.bash(&format!("ls {share}/hpcshim/examples")).ok().stdout.lines().count(),
        checkout().join("config").read_dir().unwrap().count()
    );
}

#[test]
fn the_deb_runs_the_readmes_examples_and_can_be_replaced_under_running_calls() {
    let site = site();
    // What dpkg writes vanishes with the lab.
    for directory in ["/usr/bin", "/usr/share", "/var/lib/dpkg", "/var/cache", "/var/log"] {
        let [upper, work] = ["upper", "work"].map(|role| format!("/run/{role}{directory}"));
        must(Command::new("mkdir").args(["-p", &upper, &work]));
        let options = format!("lowerdir={directory},upperdir={upper},workdir={work}");
        must(Command::new("mount").args(["-t", "overlay", "-o", &options, "lab", directory]));
    }
    let install = || must(Command::new("dpkg").args(["--no-triggers", "-i", &package(".deb")]));
    install();
    assert_serves(&site, "/usr");
    crate::manual::assert_readme_works("/usr/bin");

    std::thread::scope(|scope| {
        let upgrades = scope.spawn(|| (0..5).for_each(|_| _ = install()));
        while !upgrades.is_finished() {
            site.run("links/sinfo -V").ok();
        }
    });
}

#[test]
fn the_rpm_runs_a_job() {
    let site = site();
    must(Command::new("rpm").args(["-i", "--root", &site.fill("@/root"), &package(".rpm")]));
    assert_serves(&site, "@/root/usr");
}

#[test]
fn the_tarball_runs_a_job_from_a_home_directory() {
    let site = site();
    site.copy_program(package(".tar.gz").as_ref(), "hpcshim.tar.gz");
    site.bash("tar -xf hpcshim.tar.gz -C home --strip-components 1").ok();
    assert_serves(&site, "@/home");

    let schema = "@/home/share/hpcshim/hpcshim.schema.json";
    let check = |profiles: &str| {
        let program = "import json, jsonschema, sys, tomllib\n\
            for name in sys.argv[2:]: jsonschema.validate(tomllib.load(open(name, \
            \"rb\")), json.load(open(sys.argv[1])))";
        site.bash(&format!("/usr/bin/python3 -c '{program}' {schema} {profiles}"))
    };
    check("home/share/hpcshim/examples/{,policies/,policies/*.cases/}*.toml").ok();
    let in_cases = ["test = { name = 'a' }", "bin = 'a'\ntest = { name = 'a', run = 'a' }"];
    for wrong in in_cases {
        site.write("wrong.toml", wrong);
        check("wrong.toml").exits(1).complains("ValidationError");
    }
    for wrong in ["libraries.pth = 'x'", "preset = 'condor'", "libraries = true", "env.X = true"] {
        site.write("wrong.toml", wrong);
        check("wrong.toml").exits(1).complains("ValidationError");
    }
}
