//! `libraries.scope`: for the command alone, or for the job alone.

use crate::support::{PROBE, Site, checkout};

const SCOPE: &str = "libraries = { scope = 'command', path = 'lib', \
    preload = 'lib/libnoisy.so', drop = '/conda' }\nenv.X = 'x'";

/// The real sbatch is a probe that cannot start without `lib/`.
fn site(profile: &str) -> Site {
    let site = Site::new();
    site.library("lib/libneeded.so", "", "");
    site.library(
        "lib/libnoisy.so",
        "#include <stdio.h>\n\
        __attribute__((constructor)) void hello(void) { fclose(fopen(\"preloaded\", \
        \"w\")); }",
        "",
    );
    let source = std::fs::read_to_string(checkout().join("tests/support/probe.c")).unwrap();
    site.compile("real/sbatch", &source, "lib/libneeded.so");
    site.install(&format!("preset = 'slurm'\nbin = 'real'\n{profile}"));
    site
}

#[test]
fn the_command_gets_its_libraries_and_its_children_do_not() {
    let site = site(SCOPE);
    site.run("real/sbatch").exits(127);
    let seen = site.run("links/sbatch a 'b c'").seen();
    assert_eq!(seen.all("arg"), ["sbatch", "a", "b c"]);
    assert_eq!(seen.all("env"), ["HOME=@/home", "PATH=@/tools", "X=x"]);
    assert!(site.path("preloaded").exists());
    assert_eq!(
        site.run("LD_LIBRARY_PATH=/own:/conda links/sbatch").seen().var("LD_LIBRARY_PATH"),
        "/own:/conda"
    );
}

#[test]
fn what_the_loader_cannot_start_is_refused_by_name() {
    let site = site(SCOPE);
    site.script("real/script", "true");
    site.compile("real/static", "void _start(void) {}", "-static -nostdlib");
    site.copy_program(&PROBE, "real/setuid");
    site.chmod("real/setuid", 0o4755);
    for (name, what) in
        [("script", "a script"), ("static", "a static program"), ("setuid", "setuid")]
    {
        site.run(&format!("hpcshim run -p links {name}"))
            .refuses(&format!("@/real/{name} is {what}"));
    }
}

#[test]
fn a_loader_as_old_as_glibc_2_28_gets_only_the_options_that_it_has() {
    let site = site("libraries = { scope = 'command', path = 'lib' }");
    site.copy_program(&PROBE, "old-loader");
    site.compile("real/sbatch", "int main(void) {}", "-Wl,--dynamic-linker=@/old-loader");
    assert_eq!(site.run("links/sbatch x").seen().args(), "--library-path @/lib @/real/sbatch x");
    site.write("profile.toml", &format!("bin = 'real'\n{SCOPE}"));
    site.run("links/sbatch").refuses("has no --preload, which came with glibc 2.30");
}

#[test]
fn the_two_lists_are_not_forwarded() {
    let site = site(SCOPE);
    site.probes("mpirun");
    site.write("profile.toml", &format!("bin = 'real'\npreset = 'openmpi'\n{SCOPE}"));
    assert_eq!(site.run("hpcshim run -p links mpirun app").seen().args(), "-x X app");
    site.write("profile.toml", &format!("bin = 'real'\nforward = 'LD_PRELOAD'\n{SCOPE}"));
    site.run("links/sbatch").refuses("@/profile.toml:2: LD_PRELOAD cannot be forwarded");
}

#[test]
fn the_job_gets_its_libraries_and_the_launcher_does_not() {
    let lists = "LD_LIBRARY_PATH=/job,LD_PRELOAD=libjob.so";
    let cases = [
        ("slurm", "sbatch --wrap x", format!("--wrap x --export=ALL,{lists}")),
        ("slurm", "srun --export=NONE app", format!("--export=NONE --export={lists} app")),
        ("slurm", "salloc app", "app".into()),
        ("slurm", "squeue", String::new()),
        ("gridengine", "qsub -b y app", format!("-b y -v {lists} app")),
        ("pbs", "qsub -- app", format!("-v {lists} -- app")),
        ("lsf", "bsub app", format!("-env all,{lists} app")),
        ("openmpi", "mpirun app", format!("-x {} app", lists.replace(',', " -x "))),
        ("mpich", "mpirun app", "-genv LD_LIBRARY_PATH /job -genv LD_PRELOAD libjob.so app".into()),
    ];
    for (preset, call, args) in cases {
        let libraries = "libraries = { scope = 'job', path = '/job', preload = 'libjob.so' }";
        let command = call.split(' ').next().unwrap();
        let site = Site::linked(command, &format!("preset = '{preset}'\n{libraries}"));
        // As inside a job that got them.
        for caller in ["", "LD_PRELOAD=libjob.so"] {
            let seen = site.run(&format!("{caller} links/{call}")).seen();
            assert_eq!(seen.args(), args);
            assert_eq!(seen.all("env"), ["HOME=@/home", "PATH=@/tools"], "{call}");
        }
    }
}

#[test]
fn a_launcher_whose_own_variable_would_win_gets_it_from_the_loader() {
    let site = site("libraries = { scope = 'job', path = '/job' }\ncommand.srun.target = 'sbatch'");
    let seen = site.run("LD_LIBRARY_PATH=@/lib links/srun app").seen();
    assert_eq!(seen.args(), "--export=ALL,LD_LIBRARY_PATH=/job:@/lib app");
    assert_eq!(seen.var("LD_LIBRARY_PATH"), "(unset)");
    assert_eq!(
        site.run("LD_LIBRARY_PATH=@/lib links/sbatch --wrap x").seen().var("LD_LIBRARY_PATH"),
        "@/lib"
    );
}
