//! `libs`, judged by the real loader on tiny libraries.

use serde_json::Value;

use crate::support::Site;

/// Opens its argument, if it has one, and prints which libleaf.so came in.
const PROGRAM: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
static int visit(struct dl_phdr_info *object, size_t size, void *data) {
    return strstr(object->dlpi_name, "libleaf.so") && fputs(object->dlpi_name, stdout);
}
int main(int argc, char **argv) {
    if (argc > 1 && !dlopen(argv[1], RTLD_NOW)) return 127;
    dl_iterate_phdr(visit, 0);
}"#;

fn rpath(directories: &str) -> String {
    format!("-Wl,--disable-new-dtags,-rpath,{directories}")
}

fn runpath(directories: &str) -> String {
    format!("-Wl,--enable-new-dtags,-rpath,{directories}")
}

fn find<'v>(library: &'v Value, name: &str) -> Option<&'v Value> {
    let plugins = library["plugins"].as_array()?.iter().map(|plugin| &plugin["library"]);
    let mut below = library["needs"].as_array()?.iter().chain(plugins);
    let is_it = library["name"].as_str()?.ends_with(name);
    is_it.then_some(library).or_else(|| below.find_map(|library| find(library, name)))
}

/// The program needs, or opens, a library that needs libleaf.so. Returns the rule that found it.
fn rule(
    site: &Site,
    program_flags: &str,
    middle_flags: &str,
    libraries: &str,
    is_plugin: bool,
) -> String {
    let middle = if is_plugin { "lib/slurm/auth_munge.so" } else { "middle/libmiddle.so" };
    site.compile(middle, "", &format!("-shared -fPIC a/libleaf.so {middle_flags}"));
    let linked = if is_plugin { String::new() } else { format!("@/{middle} -Wl,-rpath-link,a") };
    site.compile("bin/sbatch", PROGRAM, &format!("{linked} {program_flags} -ldl"));
    site.write(
        "profile.toml",
        &format!("bin = 'bin'\nenv.SLURM_CONF = '@/slurm.conf'\nlibraries = {{ {libraries} }}"),
    );

    let real = site.run(&format!(
        "hpcshim run -p profile.toml sbatch {}",
        if is_plugin { "@/lib/slurm/auth_munge.so" } else { "" }
    ));
    let tree = site.run("hpcshim libs --json -p profile.toml sbatch").json();
    let leaf = find(&tree["program"], "libleaf.so").unwrap();
    let resolved = |path: &str| std::fs::canonicalize(site.fill(path)).ok();
    assert_eq!(
        leaf["path"].as_str().and_then(resolved),
        resolved(&real.stdout),
        "{program_flags}, {middle_flags}, {libraries}"
    );
    leaf["rule"].as_str().unwrap_or("missing").to_owned()
}

fn site() -> Site {
    let site = Site::new();
    for directory in ["a", "b", "c"] {
        site.library(&format!("{directory}/libleaf.so"), "", "");
    }
    site
}

#[test]
fn each_rule_of_the_search_order() {
    let cases = [
        (String::new(), String::new(), "", "missing"),
        (String::new(), String::new(), "path = ['none', 'b', 'a']", "library path"),
        (String::new(), rpath("@/a"), "path = 'b'", "RPATH"),
        (String::new(), runpath("@/a"), "path = 'b'", "library path"),
        (String::new(), runpath("$ORIGIN/../../c:$ORIGIN/../c"), "", "RUNPATH"),
        (rpath("${ORIGIN}/../c"), String::new(), "path = 'b'", "RPATH"),
        (rpath("@/c"), rpath("@/a"), "", "RPATH"),
        // A RUNPATH serves its own file alone, and turns the RPATHs above it off.
        (runpath("@/c"), String::new(), "", "missing"),
        (rpath("@/c"), runpath("@/none"), "", "missing"),
        (String::new(), rpath("@/a"), "preload = 'c/libleaf.so'", "preload"),
        (String::new(), String::new(), "path = '$ORIGIN/../b'", "library path"),
        (String::new(), runpath("@/a"), "path = 'b', scope = 'command'", "library path"),
    ];
    for is_plugin in [false, true] {
        let site = site();
        site.write(
            "slurm.conf",
            if is_plugin { "PluginDir=@/lib/slurm" } else { "PluginDir=@/none" },
        );
        for (program, middle, libraries, expected) in &cases {
            assert_eq!(
                rule(&site, program, middle, libraries, is_plugin),
                *expected,
                "{program}, {middle}, {libraries}"
            );
        }
    }
}

#[test]
fn a_library_for_another_machine_is_passed_over() {
    let site = site();
    site.write("slurm.conf", "");
    let mut bytes = std::fs::read(site.path("b/libleaf.so")).unwrap();
    bytes[18] = 21;
    site.write_bytes("b/libleaf.so", &bytes);
    assert_eq!(rule(&site, "", "", "path = ['b', 'c']", false), "library path");
    assert_eq!(rule(&site, "", "", "path = 'b'", false), "missing");
    site.run("hpcshim libs -p profile.toml sbatch")
        .exits(1)
        .prints("libleaf.so => not found")
        .prints(
            "looked in @/b [library path]: @/b/libleaf.so is of the wrong \
            architecture: 64-bit ppc64",
        )
        .prints("libc.so.6 => /")
        .prints("[cache]");
}

#[test]
fn damaged_files_cycles_and_loops_are_findings() {
    let mut site = site();
    site.library("a/libone.so", "", "a/libleaf.so");
    site.library("a/libleaf.so", "", "a/libone.so -Wl,-rpath-link,b");
    site.compile("bin/tool", PROGRAM, "a/libone.so -Wl,-rpath-link,a -ldl");
    site.write("profile.toml", "bin = 'bin'\nlinks = 'tool'\nlibraries.path = 'a'");
    site.drop_root();
    site.run("hpcshim libs --all -p profile.toml tool").ok().prints("loaded already");

    let whole = std::fs::read(site.path("a/libleaf.so")).unwrap();
    for length in [0, 3, 20, 70, 700, whole.len() / 2] {
        site.write_bytes("a/libleaf.so", &whole[..length]);
        site.run("hpcshim doctor -p profile.toml")
            .exits(1)
            .prints("@/a/libleaf.so cannot be loaded");
    }
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..40 {
        let mut bytes = whole.clone();
        (0..40).for_each(|_| bytes[random.usize(..1200)] = random.u8(..));
        site.write_bytes("a/libleaf.so", &bytes);
        assert!(site.run("hpcshim doctor --json -p profile.toml").json()["findings"].is_array());
    }
    site.link("a/libleaf.so", "libleaf.so");
    site.run("hpcshim doctor -p profile.toml").exits(1).prints("Too many symbolic links");
    site.chmod("a", 0);
    site.run("hpcshim doctor -p profile.toml")
        .exits(1)
        .prints("the directory @/a cannot be used: Permission denied");
    site.chmod("a", 0o755);
}
