//! Inside `ucx-lab`: real launchers, with ranks on pretend remote hosts.

mod modules;
pub mod programs;

use crate::support::{Outcome, Site};
use crate::{example, installed, lab};

/// With the lab's settings for Open MPI, and the newer UCX at `~/ucx`.
pub fn site() -> Site {
    let mut site = Site::new();
    site.env.extend(
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OMPI_")),
    );
    site.set("PATH", "@/links:@/tools:/usr/bin:/bin");
    site.link("home/ucx", lab("LAB_UCX_NEW"));
    site.link("tools/mpirun", lab("LAB_MPIRUN"));
    site.link("probe", lab("LAB_MPI_PROBE"));
    site
}

/// `HOST VERSION` for each rank, where the version is `old` or `new`.
#[track_caller]
pub fn ranks(call: &Outcome) -> Vec<String> {
    let line = |line: &str| {
        let field = |key: &str| line.split(' ').find_map(|word| word.strip_prefix(key));
        let version = field("ucx=")?;
        let age = ["OLD", "NEW"]
            .into_iter()
            .find(|age| lab(&format!("LAB_UCX_{age}_VERSION")) == version)?;
        assert!(field("exchange=") == Some("ok") && field("lib=") != Some("mixed"), "{line}");
        Some(format!("{} {}", field("host=")?, age.to_lowercase()))
    };
    let mut ranks: Vec<String> = call.exits(0).stdout.lines().filter_map(line).collect();
    ranks.sort();
    ranks
}

#[test]
fn every_rank_gets_the_new_ucx() {
    let site = site();
    site.install(&example("ucx").replace("include = ", "# "));
    let preload =
        site.run("hpcshim explain --json -p links mpirun-ucx").json()["env"]["LD_PRELOAD"].take();
    let exported = site.bash(&format!("LD_PRELOAD={preload} mpirun -H node1,node2 ./probe"));
    assert_eq!(ranks(&exported), ["node1 new", "node2 old"]);

    site.write("apps", "-H node1 -np 1 ./probe\n# far\n-H node2 -np 1 ./probe\n");
    site.write("site.conf", "mca_base_env_list = OWN=site\n");
    for (call, remote_line) in [
        ("mpirun-ucx -H node1,node2 ./probe", ""),
        ("mpirun-ucx -H node1 -np 1 ./probe : -H node2 -np 1 ./probe", ""),
        ("mpirun-ucx --app apps", ""),
        ("UCX_TLS=tcp,self mpirun-ucx -H node1,node2 ./probe UCX_TLS", "rank=1 UCX_TLS=tcp,self"),
        (
            "mpirun-ucx -x LD_PRELOAD=libm.so.6 -H node1,node2 ./probe LD_PRELOAD",
            "libucs.so.0:libm.so.6",
        ),
        (
            "OMPI_MCA_mca_base_param_files=@/site.conf mpirun-ucx -H node1,node2 ./probe OWN",
            "rank=1 OWN=site",
        ),
    ] {
        assert_eq!(
            ranks(site.bash(call).prints(remote_line)),
            ["node1 new", "node2 new"],
            "{call}"
        );
    }
}

#[test]
fn libs_and_doctor_say_what_the_ranks_really_load() {
    let site = site();
    let (old, new) = (lab("LAB_UCX_OLD"), lab("LAB_UCX_NEW"));
    let profile = format!("preset = 'openmpi'\nlinks = 'mpirun'\nlibraries.path = '{new}/lib'\n");
    site.install(&profile);
    assert_eq!(ranks(&site.bash("mpirun -H node2 ./probe")), ["node2 old"]);
    site.run("hpcshim libs -p links mpirun").prints(&format!("UCX comes from {old}/lib [RPATH]"));
    let report = site.run("hpcshim doctor -p links");
    report.exits(1).prints(&format!("an RPATH beats libraries.path: UCX comes from {old}/lib"));

    let fix = report
        .stdout
        .lines()
        .find(|line| line.contains("libraries.preload") && line.contains("libucp"))
        .unwrap();
    // With the links on PATH, init would build on the profile that it is to replace.
    let fresh = site.run(&format!("PATH=/usr/bin hpcshim init {new}")).ok().stdout.clone();
    for cure in [profile + fix, fresh] {
        site.install(&cure);
        site.run("hpcshim doctor -p links").ok();
        site.run("hpcshim libs -p links mpirun")
            .ok()
            .prints(&format!("UCX comes from {new}/lib [preload]"));
        assert_eq!(ranks(&site.bash("mpirun -H node2 ./probe")), ["node2 new"]);
    }
}

/// Each call's two ranks print their host, `L` and `OWN`.
fn assert_forwards(site: &Site, preset: &str, prefix: &str, cases: &[(&str, &str)]) {
    site.script("show", "echo $(hostname) $L ${OWN:-none}");
    site.install(&format!("preset = '{preset}'\nbin = '{prefix}/bin'\nenv.L.prepend = '/site'"));
    site.run("hpcshim doctor -p links").ok();
    for (call, expected) in cases {
        let outcome = site.bash(call);
        let mut lines: Vec<&str> = outcome.exits(0).stdout.lines().collect();
        lines.sort();
        assert_eq!(lines.join(", "), *expected, "{call}");
    }
}

fn assert_has_own_ucx(site: &Site, prefix: &str) {
    site.run("hpcshim libs -p links mpirun").ok().prints(&format!("UCX comes from {prefix}/lib ["));
}

#[test]
fn open_mpi_4() {
    let site = site();
    site.write("assigned", "mca_base_env_list = OWN=1\n");
    site.write("as-option", "--mca mca_base_env_list OWN=1\n");
    site.write("apps", "-H node1 -np 1 ./show\n-H node2 -np 1 ./show\n");
    let both = "node1 /site 1, node2 /site 1";
    let cases = [
        ("mpirun --tune assigned -H node1,node2 ./show", both),
        ("mpirun --tune as-option -H node1,node2 ./show", both),
        // This release overlooks a -x beside an app file.
        ("mpirun -x L=/own --app apps", "node1 /site none, node2 /site none"),
        ("mpirun -x OWN=1 -H node1,node2 --use-hwthread-cpus ./show -x L=/arg", both),
    ];
    site.link("debian/bin/mpirun", lab("LAB_MPIRUN"));
    assert_forwards(&site, "openmpi", "@/debian", &cases);
}

#[test]
fn open_mpi_5() {
    let mut site = site();
    site.env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"OMPI_MCA_"));
    site.set("PRTE_MCA_plm_ssh_agent", &lab("OMPI_MCA_plm_rsh_agent"));
    site.write("apps", "-H node1 -np 1 ./show\n-H node2 -np 1 ./show\n");
    site.write("own-second", "-H node2 -np 1 ./show\n-x L=/own -H node3 -np 1 ./show\n");
    let prefix = installed("openmpi5");
    let plain = "node1 /site none, node2 /site none";
    let cases = [
        (
            &format!("L=/site {prefix}/bin/mpirun -H node1,node2 ./show")[..],
            "node1 /site none, node2 none",
        ),
        ("mpirun -H node1,node2 ./show", plain),
        ("mpirun -H node1 -np 1 ./show : -H node2 -np 1 ./show", plain),
        ("mpirun --app apps", plain),
        (
            "mpirun -H node2 -n 1 ./show : -x L=/own -H node3 -n 1 ./show",
            "node2 /site none, node3 /site:/own none",
        ),
        ("mpirun --app own-second", "node2 /site none, node3 /site:/own none"),
        (
            "mpirun -x L=/own -H node2 -n 1 ./show : -H node3 -n 1 ./show",
            "node2 /site:/own none, node3 /site:/own none",
        ),
        ("mpirun -H node1,node2 --map-by node --oversub ./show -x L=/arg", plain),
        ("mpirun -H node1,node2 --hetero-nodes ./show -x L=/arg", plain),
        (
            "mpirun -x L=/own -x OWN=1 -H node1,node2 ./show",
            "node1 /site:/own 1, node2 /site:/own 1",
        ),
        (
            "OMPI_MCA_mca_base_env_list=OWN=1 mpirun -H node1,node2 ./show",
            "node1 /site 1, node2 /site 1",
        ),
    ];
    assert_forwards(&site, "openmpi", &prefix, &cases);
    assert_has_own_ucx(&site, &prefix);
}

/// With an ssh that drops its options, for the lab's agent.
fn hydras_site() -> Site {
    let mut site = site();
    let agent = lab("OMPI_MCA_plm_rsh_agent");
    site.script(
        "ssh",
        &format!("while [ \"${{1#-}}\" != \"$1\" ]; do shift; done; exec {agent} \"$@\""),
    );
    for variable in ["HYDRA_LAUNCHER", "I_MPI_HYDRA_BOOTSTRAP"] {
        site.set(variable, "ssh");
        site.set(&format!("{variable}_EXEC"), "@/ssh");
    }
    site
}

#[test]
fn mpich() {
    let site = hydras_site();
    assert_hydra_forwards(&site, &installed("mpich"));
    assert_has_own_ucx(&site, &installed("mpich"));
}

#[test]
fn mvapich() {
    assert_hydra_forwards(&hydras_site(), &installed("mvapich"));
}

#[test]
fn intel_mpi() {
    let plain = "node1 /site none, node2 /site none";
    let cases = [
        ("mpirun -ppn 1 -hosts node1,node2 ./show", plain),
        ("mpiexec -ppn 1 -genvnone -hosts node1,node2 ./show", plain),
        ("mpirun -ppn 1 -hosts node1,node2 -envnone ./show", plain),
        ("mpirun -ppn 1 -hosts node1,node2 -envexcl L ./show", plain),
        ("mpirun -ppn 1 -hosts node1,node2 -silent-abort ./show -genv L /arg", plain),
        (
            "OWN=1 mpirun -ppn 1 -hosts node1,node2 -envlist OWN ./show",
            "node1 /site 1, node2 /site 1",
        ),
        (
            "mpirun -ppn 1 -genv L /own -hosts node1,node2 -n 1 ./show : -n 1 -envnone ./show",
            "node1 /site:/own none, node2 /site:/own none",
        ),
    ];
    assert_forwards(&hydras_site(), "mpich", &installed("impi"), &cases);
}

#[test]
fn a_profiler_enters_the_ranks_and_no_launcher() {
    let mut site = hydras_site();
    site.set("PRTE_MCA_plm_ssh_agent", &lab("OMPI_MCA_plm_rsh_agent"));
    site.library("lib/libprofiler.so", crate::PROFILER, "");
    site.link("debian/bin/mpirun", lab("LAB_MPIRUN"));
    for (preset, prefix, hosts) in [
        ("openmpi", "@/debian".into(), "-H"),
        ("openmpi", installed("openmpi5"), "-H"),
        ("mpich", installed("mpich"), "-hosts"),
        ("mpich", installed("impi"), "-ppn 1 -hosts"),
    ] {
        let libraries = "libraries = { scope = 'job', path = 'lib', preload = 'libprofiler.so' }";
        site.install(&format!("preset = '{preset}'\nbin = '{prefix}/bin'\n{libraries}"));
        site.bash(&format!("rm -f entered; mpirun {hosts} node1,node2 /bin/true")).exits(0);
        assert_eq!(site.read("entered"), "true\ntrue\n", "{prefix}");
    }
}

fn assert_hydra_forwards(site: &Site, prefix: &str) {
    site.write("programs", "-n 1 ./show :\n-n 1 -env L /own ./show\n");
    let cases = [
        (
            &format!("L=/site {prefix}/bin/mpirun -genvnone -hosts node1,node2 ./show")[..],
            "node1 /site none, node2 none",
        ),
        ("OWN=1 mpirun -hosts node1,node2 ./show", "node1 /site 1, node2 /site 1"),
        ("mpirun -genvnone -hosts node1,node2 ./show", "node1 /site none, node2 /site none"),
        (
            "OWN=1 mpiexec -genvlist OWN -genv L /own -hosts node1,node2 ./show",
            "node1 /site:/own 1, node2 /site:/own 1",
        ),
        (
            "mpirun -hosts node1,node2 -n 1 -envnone ./show : -n 1 -env L /own ./show",
            "node1 /site none, node2 /site:/own none",
        ),
        (
            "mpirun -hosts node1,node2 -configfile programs",
            "node1 /site none, node2 /site:/own none",
        ),
    ];
    assert_forwards(site, "mpich", prefix, &cases);
}

#[test]
fn doctor_agrees_with_each_launcher() {
    let mut site = site();
    site.env.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"OMPI_MCA_"));
    site.library(
        "libdies.so",
        "void abort(void); __attribute__((constructor)) void start(void) { abort(); }",
        "",
    );
    site.link("debian/bin/mpirun", lab("LAB_MPIRUN"));
    for (preset, prefix, fault) in [
        ("openmpi", "@/debian".into(), "env.OMPI_MCA_plm = 'nosuch'"),
        ("openmpi", installed("openmpi5"), "env.PRTE_MCA_rmaps_default_mapping_policy = 'nosuch'"),
        ("mpich", installed("mpich"), "libraries = { preload = '@/libdies.so', scope = 'job' }"),
        ("mpich", installed("impi"), "libraries.preload = '@/libdies.so'"),
    ] {
        for (more, works) in [("", true), (fault, false)] {
            site.install(&format!("preset = '{preset}'\nbin = '{prefix}/bin'\n{more}"));
            let report = site.run("hpcshim doctor -p links");
            let verdicts =
                [&report, &site.bash("mpirun -np 1 /bin/true")].map(|it| it.status.success());
            assert_eq!(verdicts, [works; 2], "{prefix} {more}\n{}", report.stdout);
        }
    }
}
