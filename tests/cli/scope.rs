//! `libraries.scope = "command"`.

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
