//! `args_before_program`. The lab has the real launchers judge it.

use crate::shared::assert_requests;
use crate::support::Site;

fn site(preset: &str, more: &str) -> Site {
    let profile = format!("preset = '{preset}'\nargs_before_program = ['box', '-v']\n{more}");
    Site::linked("mpirun mpirun_rsh orted srun sbatch squeue", &profile)
}

/// Each call must become the arguments beside it, and stay so on a second pass.
fn assert_calls(site: &Site, cases: &[(&str, &str)]) {
    let cases: Vec<_> = cases.iter().map(|&(call, expected)| (call, "", expected)).collect();
    assert_requests(site, &cases);
}

fn assert_conflicts(site: &Site, cases: &[(&str, &str)]) {
    for (call, cause) in cases {
        site.run(call).refuses(cause);
    }
}

#[test]
fn open_mpi() {
    let site = site("openmpi", "env.V = 1");
    assert_calls(
        &site,
        &[
            ("mpirun app -n 2", "-x V box -v app -n 2"),
            ("mpirun -q a : -n 2 -- b", "-x V -q box -v a : -x V -n 2 -- box -v b"),
            ("mpirun --mca=a b app", "-x V --mca=a b box -v app"),
            ("mpirun --append-env A b app", "-x V --append-env A b box -v app"),
            ("mpirun -qn 2 -vx V=1 -dq app", "-qn 2 -vx V=1 -dq box -v app"),
            ("mpirun --display-topo --dvm app", "-x V --display-topo --dvm box -v app"),
            ("mpirun --version", "--version"),
        ],
    );
    site.write("apps", "-n 1 a\n");
    assert_conflicts(
        &site,
        &[
            ("links/mpirun a : --odd -n 2 b", "the option --odd is unknown"),
            ("links/mpirun -nq 2 app", "the option -nq is unknown"),
            ("links/mpirun -qsn 2 app", "-qsn would act on"),
            ("links/mpirun -s app", "-s would act on the first of these words"),
            ("links/mpirun --path /bin app", "--path would act on"),
            ("links/mpirun /usr/bin/java Main", "only if java is the first word"),
            ("links/mpirun --wdir box app", "would take the option value box"),
            ("links/mpirun --app apps b", "--app beside another program"),
            ("links/mpirun --app apps --app apps", "--app beside another program"),
            ("links/mpirun --app missing", "the file of --app, missing, cannot be read"),
        ],
    );
    site.feed("links/mpirun --app /dev/stdin", "app").refuses("can be read only once");
    std::fs::remove_file(site.path("real/orted")).unwrap();
    assert_calls(&site, &[("mpirun --dvm uri app", "-x V --dvm uri box -v app")]);
}

#[test]
fn an_app_file_is_copied_in_the_dialect_of_its_launcher() {
    let site = site("openmpi", "env.V = 1");
    site.write("apps", "# note\n-n 1 a x#y : b\tc\n");
    let file = |call: &str| site.run(call).seen().one("file");
    assert_eq!(file("links/mpirun --app apps"), "-x V -n 1 box -v a x#y : b\tc\n");
    site.write("url.toml", "include = 'profile.toml'\nargs_before_program = 'docker://image'");
    site.run("hpcshim run -p url.toml mpirun --app apps").refuses("a value has a //");

    std::fs::remove_file(site.path("real/orted")).unwrap();
    assert_eq!(file("links/mpirun --app apps"), "-x V -n 1 box -v a x#y : -x V box -v b\tc\n");
    assert!(file("hpcshim run -p url.toml mpirun --app apps").contains("box -v docker://image a"));
    site.write("long", &"a".repeat(1012));
    site.run("links/mpirun --app long").refuses("longer than the launcher reads");
    for (word, cause) in [("a b", "a value has a space"), ("", "a value is empty")] {
        site.write(
            "own.toml",
            &format!("include = 'profile.toml'\nargs_before_program = '{word}'"),
        );
        site.run("hpcshim run -p own.toml mpirun --app apps").refuses(cause);
    }
}

#[test]
fn hydra() {
    let site = site("mpich", "");
    assert_calls(
        &site,
        &[
            ("mpirun -l a -n 1 : -env A : b", "-l box -v a -n 1 : -env A : box -v b"),
            ("mpirun -genv=A 1 -n=2 app", "-genv=A 1 -n=2 box -v app"),
            ("mpirun -pmi_args 1 a b 2", "-pmi_args 1 a b 2"),
            ("mpirun -r ssh -v6 app", "-r ssh -v6 box -v app"),
            ("mpirun -trace libVT.so -check_mpi app", "-trace libVT.so -check_mpi box -v app"),
            ("mpirun", ""),
        ],
    );
    site.write("programs", "-n 1 a : b :\n# note\nc x#y\n");
    let seen = site.run("links/mpirun first : -configfile programs").seen();
    assert_eq!(seen.args(), "box -v first : -configfile /dev/fd/3");
    assert_eq!(seen.one("file"), "-n 1 box -v a : box -v b :\nbox -v c x#y\n");
    assert_conflicts(
        &site,
        &[
            ("links/mpirun -odd 1 app", "the option -odd is unknown"),
            ("links/mpirun -l=app", "the option -l=app is unknown"),
            ("links/mpirun -configfile programs app", "Hydra joins the last program"),
            ("links/mpirun -path bin app", "-path would act on"),
            ("links/mpirun -gpath bin app", "-gpath would act on"),
            ("links/mpirun -gdb app", "-gdb would act on"),
            ("links/mpirun -configfile missing", "-configfile, missing, cannot be read"),
            ("HYDRA_CONFIG_FILE=programs links/mpirun", "may take a program from programs"),
        ],
    );
    site.write("home/.mpiexec.hydra.conf", "-genv A 1\n");
    site.run("links/mpirun app").seen();
    site.write("home/.mpiexec.hydra.conf", "-genv A 1 app\n");
    site.run("links/mpirun -n 2").refuses("may take a program from @/home/.mpiexec.hydra.conf");
}

#[test]
fn a_config_file_that_hydras_read_differently_is_not_edited() {
    let site = site("mpich", "");
    site.write("plain.toml", "preset = 'mpich'\nbin = 'real'\nenv.V = 1");
    for (text, cause) in [
        ("-n 1 a\n-n 1 b\n", "for more arguments of the program above it"),
        ("-n 1 \\\n a\n", "behind a backslash"),
        ("-n 1 a # note :\n-n 1 b\n", "for a comment"),
        ("-n 1 a : # note\n", "for a comment"),
        ("-genv A\n1 a\n", "between a variable's name and its value"),
    ] {
        site.write("file", text);
        site.run("links/mpirun -configfile file").refuses(cause);
        let unedited = site.run("hpcshim run -p plain.toml mpirun -configfile file").seen();
        assert_eq!(unedited.args(), "-genv V 1 -configfile file");
    }
}

#[test]
fn intel_mpis_config_file_keeps_its_quotes() {
    let site = site("mpich", "env.V.prepend = '/site'");
    site.probes("hydra_bstrap_proxy");
    for (text, expected) in [
        ("-env A \"b c\" a \"x :  y\"\n", "-env A \"b c\" box -v a \"x :  y\"\n"),
        ("a \\\n\"-n\" 1 b \":\" c # d : e\n", "box -v a \\\n\"-n\" 1 box -v b \":\" box -v c\n"),
        ("-env \"V\" \"/own\" a\n", "-env \"V\" /site:/own box -v a\n"),
    ] {
        site.write("file", text);
        assert_eq!(site.run("links/mpirun -configfile file").seen().one("file"), expected);
    }
    for (text, cause) in [
        ("-env A \"b a\n", "empty or not closed"),
        ("-env A \"\" b a\n", "empty or not closed"),
        ("-env \"V=/own\" a\n", "quoted together with its name"),
        ("-env V \"/a b\" a\n", "a value has a space"),
    ] {
        site.write("file", text);
        site.run("links/mpirun -configfile file").refuses(cause);
    }
}

#[test]
fn the_message_says_why_a_file_has_no_programs() {
    for (preset, call) in [
        ("mpich", "mpirun -configfile"),
        ("openmpi", "mpirun --app"),
        ("slurm", "srun --multi-prog"),
    ] {
        let site = site(preset, "");
        site.write("empty", "");
        site.run(&format!("links/{call} empty")).refuses("empty, is empty");
        site.feed(&format!("links/{call} /dev/stdin"), "app").refuses("can be read only once");

        site.probes("ssh");
        site.write("file", "0 app\n");
        site.write(
            "far.toml",
            "include = 'profile.toml'\nremote = { host = 'h', ssh = '@/real/ssh' }",
        );
        site.run(&format!("hpcshim run -p far.toml {call} file"))
            .refuses("the remote host cannot read a copy");
    }
}

#[test]
fn a_call_that_starts_no_program_needs_no_variable_of_the_prefix() {
    for (preset, without, with) in [
        ("openmpi", &["mpirun --version", "mpirun"][..], "mpirun app"),
        ("mpich", &["mpirun -info", "mpirun"], "mpirun app"),
        ("slurm", &["srun --help", "srun -V", "srun --interactive sh"], "srun app"),
    ] {
        let profile = format!("preset = '{preset}'\nargs_before_program = ['box', '$IMAGE']");
        let site = Site::linked("mpirun srun", &format!("preset = '{preset}'"));
        site.write("profile.toml", &format!("bin = '@/real'\n{profile}"));
        for call in without {
            let typed = call.split_once(' ').map_or("", |(_, args)| args);
            assert_eq!(site.run(&format!("links/{call}")).seen().args(), typed);
        }
        site.run(&format!("links/{with}")).refuses("IMAGE is not set");
    }
}

#[test]
fn explain_names_the_words_only_if_they_were_inserted() {
    let site = site("openmpi", "env.V = 1");
    site.write("apps", "app\n");
    site.run("hpcshim explain -p links mpirun --app apps")
        .ok()
        .prints("goes in front of the program");
    site.run("hpcshim explain -p links mpirun box -v app")
        .ok()
        .lacks("goes in front of the program");
}

#[test]
fn mpirun_rsh() {
    let site = site("mpich", "forward = 'V'");
    assert_calls(
        &site,
        &[
            ("mpirun_rsh -np 2 h1 h2 A=1 app B=2", "-np 2 h1 h2 A=1 box -v app B=2"),
            ("mpirun_rsh -np 2 -hostfile f app", "-np 2 -hostfile f box -v app"),
            ("mpirun_rsh -np 3 app", "-np 3 box -v app"),
            ("V=1 mpirun_rsh -np 2 app", "-np 2 V=1 box -v app"),
        ],
    );
    site.write("own.toml", "include = 'profile.toml'\nargs_before_program = 'a;b'");
    assert_conflicts(
        &site,
        &[
            ("links/mpirun_rsh -np 2 app", "for the names of hosts"),
            ("links/mpirun_rsh -config f -hostfile h", "in the file of -config"),
            ("links/mpirun_rsh -np=2 h1 h2 app", "the option -np=2 is unknown"),
            ("hpcshim run -p own.toml mpirun_rsh -np 1 h app", "would let a shell read"),
        ],
    );
}

#[test]
fn srun() {
    let site = site("slurm", "");
    assert_calls(
        &site,
        &[
            ("srun -ln2 bin/app -n 3", "--job-name=app -ln2 box -v bin/app -n 3"),
            ("srun -n1 : a : b", "-n1 : --job-name=a box -v a : box -v b"),
            ("srun -J own -- app", "-J own -- box -v app"),
            ("SLURM_JOB_NAME=own srun app", "box -v app"),
            ("SLURM_JOB_ID=1 srun a : -n1 : --pty b", "box -v a : -n1 : --pty box -v b"),
            ("srun --test-only", "--test-only"),
            ("srun --help", "--help"),
            ("SLURM_JOB_ID=1 srun --interactive --pty sh", "--interactive --pty sh"),
            ("SLURM_JOB_ID=1 srun -N2 /usr/bin/orted -a", "-N2 /usr/bin/orted -a"),
            ("sbatch --wrap app", "--wrap app"),
            ("squeue", ""),
            ("HPCSHIM_BYPASS=1 srun app", "app"),
        ],
    );
    site.write("long", &format!("0 app{}", " a".repeat(125)));
    assert_conflicts(
        &site,
        &[
            ("links/srun --odd app", "the option --odd is unknown"),
            ("links/srun --bcast app", "--bcast would copy"),
            ("SLURM_BCAST=/tmp/a links/srun app", "--bcast would copy"),
            ("links/srun --multi-prog missing", "missing, cannot be read"),
            ("links/srun --multi-prog long", "at most 127 words"),
            ("links/srun --multi-prog long : app", "does not go with several components"),
        ],
    );
}

#[test]
fn the_file_of_multi_prog_is_copied() {
    let site = Site::linked("srun", "command.srun.args_before_program = ['box', \"%t 'a'\"]");
    site.write("programs", "# 0 note\n 0,2\ta %t \\\n\n b c\n\n* b");
    for call in ["links/srun --multi-prog programs x", "SLURM_SRUN_MULTI=1 links/srun programs x"] {
        let seen = site.run(call).seen();
        assert!(seen.args().starts_with("--job-name=programs ") && seen.args().ends_with("/3 x"));
        let prefix = r"box \%t\ \'a\'";
        assert_eq!(
            seen.one("file"),
            format!("# 0 note\n 0,2\t{prefix} a %t \\\n\n b c\n\n* {prefix} b\n")
        );
    }
}

#[test]
fn a_rule_gives_its_words_to_the_components_that_it_matches() {
    let rule = "[[rule]]\nwhen = { gpus = true }\nargs_before_program = 'bind'\n\
        [[rule]]\nwhen = { queue = 'bare' }\nargs_before_program = false";
    let site = site("slurm", rule);
    let args = |call: &str| site.run(&format!("links/srun -Jj {call}")).seen().args();
    assert_eq!(args("-G1 app"), "-Jj -G1 box -v bind app");
    assert_eq!(args("a : -G1 b : -pbare c"), "-Jj box -v a : -G1 box -v bind b : -pbare c");
    assert_eq!(args("-G1 a : -pbare b"), "-Jj -G1 box -v bind a : -pbare b");
    assert_eq!(args("-G1 : -G2 app"), "-Jj -G1 : -G2 box -v bind app");
    site.run("links/srun -n1 : -G1 app").refuses("components 1 and 2 share one program");
    assert_eq!(site.run("links/sbatch -G1 --wrap app").seen().args(), "-G1 --wrap app");
}

#[test]
fn keep_user_leaves_out_only_the_setting_in_conflict() {
    let site = site("openmpi", "env.V = 1\nsubmit.on_conflict = 'keep-user'");
    assert_eq!(site.run("links/mpirun -s app").seen().args(), "-x V -s app");
    let list = "OMPI_MCA_mca_base_env_list=A OMPI_MCA_mca_base_env_list_delimiter=V";
    assert_eq!(site.run(&format!("{list} links/mpirun app")).seen().args(), "box -v app");
}

#[test]
fn the_words_are_expanded_explained_and_kept_from_a_targets_own() {
    let profile = "preset = 'slurm'\n[command.srun]\ntarget = 'docker'\nargs = ['exec', 'srun']\n\
        args_before_program = ['${BOX:+box}', '${BOX:+$BOX}']";
    let site = Site::linked("docker", profile);
    assert_eq!(site.run("links/srun -Jj app").seen().args(), "exec srun -Jj app");
    assert_eq!(site.run("BOX=a links/srun -Jj app").seen().args(), "exec srun -Jj box a app");
    site.run("BOX=a hpcshim explain -p links srun app")
        .ok()
        .prints("6: argument box a goes in front of the program");
}

#[test]
fn words_that_cannot_work_are_an_error_of_the_profile() {
    let site = Site::linked("srun sbatch mpirun", "preset = 'slurm'");
    for (lines, cause) in [
        ("preset = 'slurm'\nargs_before_program = ['-n', 2]", "must begin with a program"),
        ("preset = 'slurm'\nargs_before_program = ['a', ':']", "a lone : in"),
        ("command.sbatch.args_before_program = 'a'", "sbatch is not srun or an MPI launcher"),
        ("links = 'mpirun'\nargs_before_program = 'a'", "several families have a mpirun"),
        (
            "preset = 'slurm'\n[[rule]]\nargs_before_program = '${{ cpus }}'",
            "an expression cannot stand here",
        ),
    ] {
        site.write("own.toml", &format!("bin = 'real'\n{lines}"));
        site.run("hpcshim install -p own.toml --dir own").exits(1).complains(cause);
        site.run("hpcshim doctor --offline -p own.toml").exits(1).prints(cause);
    }
    site.write("own.toml", "bin = 'real'\nlinks = 'sbatch'\nargs_before_program = 'a'");
    site.run("hpcshim doctor --offline -p own.toml").prints("`args_before_program` has no effect");
}
