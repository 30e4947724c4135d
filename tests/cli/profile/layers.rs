//! `include`: a group's profile over a site's link directory.

use crate::support::Site;

const SITE: &str = "preset = 'slurm'\nbin = '../real'\nlibraries.path = 'lib'
    env = { CONF = 'site', L.prepend = '/site' }
    submit = { constraint = 's|t', licenses.clc = 2, defaults = { time = 5, mem = 100 } }
    command.sbatch.args = '--site'";

/// The site's links are in `site/links`, and the group's in `links`.
fn site(group: &str) -> Site {
    let site = Site::new();
    site.probes("sbatch squeue");
    site.write("site/site.toml", SITE);
    site.write("site/lib/empty", "");
    site.run("hpcshim install -p site/site.toml --dir site/links").ok();
    site.install(&format!("include = 'site/links'\n{group}"));
    site
}

#[test]
fn each_kind_of_key_adds_in_its_own_way() {
    let site = site("");
    let all = "--site --wrap x --constraint=s|t --licenses=clc:2 --mem=100 --time=5";
    let cases = [
        ("", "", ""),
        ("submit.constraint = 'g'", "s|t", "(s|t)&g"),
        ("submit.constraint = false", " --constraint=s|t", ""),
        ("submit.licenses.clc = 1", "", ""),
        ("submit.licenses = { clc = 3, more = 1 }", "clc:2", "clc:3,more:1"),
        ("submit.licenses.clc = false", " --licenses=clc:2", ""),
        ("submit.defaults.time = 9", "--mem=100 --time=5", "--time=9 --mem=100"),
        ("submit.defaults.time = '${UNSET:-}'", "", ""),
        ("submit.defaults.time = false", " --time=5", ""),
        ("submit.defaults.mem-per-cpu = 7", "--mem=100", "--mem-per-cpu=7"),
        ("submit.defaults.requeue = false", "--mem", "--no-requeue --mem"),
        ("command.sbatch.submit = false", &all["--site --wrap x".len()..], ""),
        ("command.sbatch.args = '--group=1'", "--site", "--site --group=1"),
        ("command.sbatch.args = false", "--site ", ""),
        ("command.sbatch = false", "--site ", ""),
        ("command = false", "--site ", ""),
    ];
    for (group, before, after) in cases {
        let head = "include = 'site/links'\nspank_options.site = 'flag'";
        site.write("profile.toml", &format!("{head}\n{group}"));
        let found = site.run("links/sbatch --wrap x").seen().args();
        assert_eq!(found, all.replacen(before, after, 1), "{group}");
    }
}

#[test]
fn variables_and_libraries_are_edited_layer_by_layer() {
    let site = site("");
    let cases = [
        ("", "@/site/lib:/own site /site"),
        ("libraries.path = 'lib'\nenv.L.prepend = '/g'", "@/lib:@/site/lib:/own site /g:/site"),
        ("libraries.path = false\nenv.CONF = 'group'", "/own group /site"),
        ("libraries = false\ncommand.squeue.libraries.path = 'lib'", "@/lib:/own site /site"),
        ("env = { 'C*' = false, L.remove = '/site' }", "@/site/lib:/own (unset) "),
        ("env = false", "@/site/lib:/own (unset) (unset)"),
    ];
    for (group, expected) in cases {
        site.write("profile.toml", &format!("include = 'site/site.toml'\n{group}"));
        let seen = site.run("LD_LIBRARY_PATH=/own links/squeue").seen();
        assert_eq!(["LD_LIBRARY_PATH", "CONF", "L"].map(|name| seen.var(name)).join(" "), expected);
    }
}

#[test]
fn every_reason_error_and_finding_names_its_own_file() {
    let site =
        site("libraries.path = 'home'\nsubmit.constraint = 'g'\nspank_options.site = 'flag'");
    site.run("hpcshim explain -p links sbatch --wrap x")
        .ok()
        .prints("@/site/site.toml:3: LD_LIBRARY_PATH begins with @/site/lib")
        .prints("@/profile.toml:2: LD_LIBRARY_PATH begins with @/home")
        .prints("@/site/site.toml:5: constraint gets s|t")
        .prints("@/profile.toml:3: constraint gets g");
    site.run("links/sbatch -C a*2 --wrap x")
        .refuses("(from @/site/site.toml:5 and @/profile.toml:3)");

    site.write("site/site.toml", &SITE.replace("s|t", "s*2"));
    site.run("links/sbatch").refuses("'g' cannot be met together with 's*2' (@/site/site.toml:5)");
    site.write("site/site.toml", &SITE.replace("'lib'", "'gone'"));
    site.run("hpcshim doctor -p links")
        .exits(1)
        .prints("@/site/site.toml:3: the directory @/site/gone");

    site.write("site/site.toml", "\npresett = 1");
    site.write("profile.toml", "include = ['site/links', 'absent']\nenv = 1");
    site.run("hpcshim doctor -p links")
        .exits(1)
        .prints("@/site/site.toml:2: unknown key")
        .prints("@/profile.toml:1: the included profile @/absent does not exist")
        .prints("@/profile.toml:2: `env` cannot be");
}

#[test]
fn a_file_counts_once_where_it_is_first_reached() {
    let site = site("");
    site.write("base.toml", "bin = 'real'\ncommand.squeue.args = 'base'");
    site.link("alias.toml", "base.toml");
    site.write("a.toml", "include = 'base.toml'\ncommand.squeue.args = 'a'");
    site.write("b.toml", "include = ['${UNSET:-}', 'alias.toml']\ncommand.squeue.args = 'b'");
    site.write(
        "profile.toml",
        "include = ['a.toml', '$WHICH.toml', 'a.toml']\ncommand.squeue.args = 'own'",
    );
    assert_eq!(site.run("WHICH=b links/squeue").seen().args(), "base a b own");
}

#[test]
fn an_include_that_cannot_be_followed_runs_nothing() {
    let site = site("");
    site.write("loop.toml", "include = 'links'");
    site.write("open.toml", "");
    site.chmod("open.toml", 0o666);
    for number in 0..70 {
        site.write(&format!("deep{number}"), &format!("include = 'deep{}'", number + 1));
        site.write(&format!("wide{number}"), "");
    }
    (0..5).for_each(|number| site.write(&format!("large{number}"), &"#".repeat(1 << 20)));
    let many = |stem: &str, count| {
        format!("{:?}", Vec::from_iter((0..count).map(|n| format!("{stem}{n}"))))
    };
    for (include, cause) in [
        ("'loop.toml'", "circle: @/profile.toml includes @/loop.toml includes @/profile.toml"),
        ("'gone.toml'", "@/profile.toml:1: the included profile @/gone.toml does not exist"),
        ("'home'", "@/home/hpcshim.toml does not exist"),
        ("'open.toml'", "@/open.toml is writable by anyone"),
        ("'deep0'", "nested more than 8 deep"),
        (&many("wide", 70), "more than 64 files"),
        (&many("large", 5), "larger than 4 MiB"),
    ] {
        site.write("profile.toml", &format!("include = {include}\nbin = 'real'"));
        site.run("links/squeue").refuses(cause);
    }
}

#[test]
fn a_command_takes_the_last_preset_that_knows_it() {
    let site = site("");
    site.probes("mpirun");
    site.install("include = 'site/links'\npreset = 'openmpi'");
    assert_eq!(site.list("links")[2..], ["mpirun", "sbatch", "squeue"]);
    assert_eq!(site.run("links/mpirun app").seen().args(), "-x CONF -x L -x LD_LIBRARY_PATH app");
    site.run("hpcshim ood -p links").ok().prints("adapter: \"slurm\"");
    site.run("hpcshim libs -p links squeue").ok();

    // The site's Slurm is on PATH, and the group's `bin` is for its MPI.
    site.write("site/site.toml", "preset = 'slurm'");
    site.link("tools/sinfo", site.path("real/squeue"));
    site.link("mpi/mpirun", site.path("real/mpirun"));
    site.install("include = 'site/links'\npreset = 'openmpi'\nbin = 'mpi'\nlinks = 'mpirun'");
    assert_eq!(site.list("links")[2..], ["mpirun", "sinfo"]);
    site.run("links/sinfo").ok();
    site.write("profile.toml", "include = 'site/links'\nbin = 'mpi'");
    site.run("links/sinfo").fails(127, "sinfo is not in @/mpi");
}

#[test]
fn doctor_gives_the_line_that_keeps_a_hidden_profile() {
    let site = site("");
    let doctor =
        |which: &str| site.run(&format!("PATH=@/links:@/site/links hpcshim doctor -p {which}"));
    for which in ["links", "site/links"] {
        doctor(which).lacks("hides");
    }
    site.write("profile.toml", "preset = 'slurm'\nbin = 'real'");
    for which in ["links", "site/links"] {
        doctor(which)
            .prints("@/links hides the links sbatch squeue of @/site/links on PATH")
            .prints("top of @/profile.toml:\n    include = \"@/site/links\"");
    }
    doctor("links").exits(0);
}

#[test]
fn init_builds_on_the_links_that_it_would_hide() {
    let site = site("");
    site.link("own/bin/sbatch", site.path("real/sbatch"));
    site.run("hpcshim init own").ok().lacks("include");
    let init = "PATH=@/links:@/site/links:@/tools hpcshim init own";
    site.run(init).ok().prints("\ninclude = \"@/links\"\n");
    // A profile must not include itself.
    site.bash(&format!("{init} >profile.toml")).ok();
    assert!(site.read("profile.toml").contains("\ninclude = \"@/site/links\"\n"));
    assert_eq!(site.run("links/squeue").seen().var("CONF"), "site");
}

#[test]
fn a_drmaa_library_gets_the_sum() {
    let site = site("");
    site.probes("server");
    site.write("libdrmaa.so", "");
    let rules = "drmaa = 'libdrmaa.so', licenses.more = 1, constraint = false, defaults = false";
    site.install(&format!("include = 'site/links'\ncommand.server.submit = {{ {rules} }}"));
    let file = site.run("links/server").seen().var("SLURM_DRMAA_CONF");
    assert!(site.read(&site.fill(&file)).contains("--licenses=clc:2,more:1"));
}
