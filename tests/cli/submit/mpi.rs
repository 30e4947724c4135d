//! `forward` under the MPI launchers. The lab has real ranks judge it.

use crate::shared::assert_requests;
use crate::support::Site;

fn site(preset: &str) -> Site {
    let profile = format!(
        "preset = '{preset}'\nforward = 'OWN'\nenv = {{ L.prepend = '/site', GONE = false }}"
    );
    Site::linked("mpirun mpirun_rsh orted", &profile)
}

#[test]
fn open_mpi() {
    let site = site("openmpi");
    site.write("tune", "-x L=/tuned\n");
    assert_requests(
        &site,
        &[
            ("mpirun -np 2 app -x L=arg", "", "-x L -np 2 app -x L=arg"),
            ("OWN=1 mpirun one : -np 2 two", "", "-x L -x OWN one : -x L -x OWN -np 2 two"),
            (
                "mpirun --oversubscribe -x L=/own one : two",
                "",
                "--oversubscribe -x L=/site:/own one : -x L two",
            ),
            ("mpirun --tune tune app", "", "-x L=/site:/tuned --tune tune app"),
            ("OMPI_MCA_mca_base_env_list=A=1 mpirun app", "", "--mca mca_base_env_list A=1;L app"),
            (
                "mpirun -mca mca_base_env_list L=/own app",
                "",
                "-mca mca_base_env_list L=/site:/own app",
            ),
            ("mpirun --version", "", "--version"),
            ("mpirun", "", ""),
        ],
    );
    site.write("home/.openmpi/mca-params.conf", "# mine\nmca_base_env_list = A;B\n");
    assert_requests(&site, &[("mpirun app", "", "--mca mca_base_env_list A;B;L app")]);
}

#[test]
fn an_app_file_is_replaced_by_a_copy() {
    let site = site("openmpi");
    site.write("apps", "# two programs\n-np 1 one\n-x L=/own two # last\n");
    let seen = site.run("links/mpirun --app apps").seen();
    assert_eq!(seen.args(), "--app /dev/fd/3");
    assert_eq!(seen.one("file"), "-x L -np 1 one\n-x L=/site:/own two # last\n");
}

#[test]
fn hydra() {
    assert_requests(
        &site("mpich"),
        &[
            ("mpirun -genvnone -n 2 app", "", "-genv L /site -genvnone -n 2 app"),
            ("OWN=1 mpirun -genvlist A app", "", "-genv L /site -genv OWN 1 -genvlist A app"),
            ("mpirun -genv L /own app -genv L x", "", "-genv L /site:/own app -genv L x"),
            ("mpirun one : -env L=/own two", "", "-genv L /site one : -env L=/site:/own two"),
            ("mpirun --version", "", "--version"),
        ],
    );
}

#[test]
fn a_launcher_that_is_a_script_finds_its_own_hydra() {
    let site = site("mpich");
    site.probes("mpiexec.hydra");
    assert_eq!(site.run("links/mpirun app").seen().var("PATH"), "@/tools");
    site.script("real/mpirun", "exec mpiexec.hydra \"$@\"");
    site.script("tools/mpiexec.hydra", "exit 9");
    assert_eq!(site.run("links/mpirun app").seen().var("PATH"), "@/real:@/tools");
    let found_anyway = site.run("PATH=@/real links/mpirun app").seen();
    assert_eq!(found_anyway.var("PATH"), "@/real");
}

#[test]
fn an_unknown_option_is_refused_only_where_its_value_would_matter() {
    for (preset, ours, own) in
        [("openmpi", "-x L", "-x L=a"), ("mpich", "-genv L /site", "-genv L a")]
    {
        let site = site(preset);
        assert_requests(&site, &[("mpirun --odd app arg", "", &format!("{ours} --odd app arg"))]);
        site.run(&format!("links/mpirun --odd app {own}")).refuses("the option --odd is unknown");
    }
}

#[test]
fn mpirun_rsh() {
    let site = site("mpich");
    assert_requests(
        &site,
        &[
            ("mpirun_rsh -np 2 h1 h2 app L=arg", "", "-np 2 h1 h2 L=/site app L=arg"),
            (
                "mpirun_rsh -np 2 -hostfile f A=1 L=/own app",
                "",
                "-np 2 -hostfile f A=1 L=/site:/own app",
            ),
        ],
    );
    site.run("'OWN=a;b' links/mpirun_rsh -np 1 h app")
        .refuses("would let a shell read the value of OWN");
}

#[test]
fn another_name_takes_the_grammar_of_its_target() {
    let site = Site::linked(
        "mpirun",
        "[command.mpirun-ucx]\npreset = 'openmpi'\ntarget = 'mpirun'\nenv.A = 'a'",
    );
    assert_requests(&site, &[("mpirun-ucx app", "", "-x A app")]);
}
