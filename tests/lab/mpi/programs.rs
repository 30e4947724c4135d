//! `args_before_program`: each real launcher runs generated calls directly and through a link.

use fastrand::Rng;

use super::modules::{self, MODULES, bin};
use crate::support::{Outcome, Site};
use crate::{requests_to_generate, some};

/// The prefix has words that a launcher would act on if they stood among its options.
pub const PROFILE: &str = "args_before_program = ['./mark', '-n', '%t', '--']\n";
const ARGUMENTS: &[&str] = &["a", "-n", "2", "--", "-x", "-genv", "--app", "A=1", "./show", "-l"];

const OPEN_MPI: &[&str] = &[
    "-x A=1",
    "-x HOME",
    "--wdir .",
    "-wd .",
    "--oversubscribe",
    "--bind-to none",
    "--mca btl_base_verbose 0",
    "-mca pml_base_verbose 0",
    "--noprefix",
    "--timeout 99",
    "--stdin none",
];
const OPEN_MPI_4: &[&str] = &["-q", "-bynode", "--gmca a b", "-cpus-per-proc 1"];
const OPEN_MPI_5: &[&str] =
    &["--oversub", "--wdir=.", "--prepend-env A[:] b", "--mca=a b", "--fwd-environment"];
const HYDRA: &[&str] = &["-env A 1", "-env B=2", "--env=C 3", "-wdir .", "-envlist HOME"];
const HYDRA_GLOBAL: &[&str] = &["-genv D 4", "-GENV=E=5", "-genvall", "-ppn 4", "-disable-x"];

/// Writes `show`, which prints its arguments, and `mark`, which makes it print the prefix too.
pub fn write_programs(site: &Site) {
    site.script("show", "echo \"$MARK$(printf '[%s]' \"${0##*/}\" \"$@\")\"");
    site.script("mark", "export MARK=\"$MARK<$1 $2 $3>\"; shift 3; exec \"$@\"");
}

/// Returns whether the direct call ran. If so, the wrapped call must have run the same programs
/// with the same arguments, each behind the prefix. If not, it must have failed too.
#[track_caller]
pub fn compare(direct: &Outcome, wrapped: &Outcome, call: &str) -> bool {
    let lines = |outcome: &Outcome| {
        let lines = outcome.stdout.lines().filter(|line| line.contains("[show]"));
        let mut lines: Vec<String> = lines.map(String::from).collect();
        lines.sort();
        lines
    };
    let story = format!("{call}\n{}{}\n{}", direct.stdout, direct.stderr, wrapped.stderr);
    assert_eq!(direct.status.success(), wrapped.status.success(), "{story}");
    let marked: Vec<String> = lines(direct).iter().map(|it| format!("<-n %t -->{it}")).collect();
    assert!(!direct.status.success() || lines(wrapped) == marked, "{}\n{story}", wrapped.stdout);
    if !direct.status.success() {
        eprintln!("both fail: {call}\n{}", direct.stderr);
    }
    direct.status.success() && !marked.is_empty()
}

/// Returns a program with its options and arguments.
fn segment(random: &mut Rng, module: &str) -> String {
    let pool = match module {
        "openmpi4" => [OPEN_MPI, OPEN_MPI_4].concat(),
        "openmpi5" => [OPEN_MPI, OPEN_MPI_5].concat(),
        _ => HYDRA.to_vec(),
    };
    let mut words = some(random, &pool, 3);
    words.sort();
    words.dedup();
    words.push(["-n 1", "-np 2", "--n 1"][random.usize(..3)]);
    random.shuffle(&mut words);
    if module.starts_with("openmpi") && random.usize(..4) == 0 {
        words.push("--");
    }
    words.push("./show");
    words.append(&mut some(random, ARGUMENTS, 3));
    words.join(" ")
}

/// Returns the arguments of a call, and the text of the file `apps` if they name that.
fn call(random: &mut Rng, module: &str, has_file: bool) -> (String, String) {
    let segments: Vec<String> = (0..random.usize(1..4)).map(|_| segment(random, module)).collect();
    let (global, option) = match module.starts_with("openmpi") {
        true => ("--oversubscribe".into(), "--app"),
        false => (some(random, HYDRA_GLOBAL, 1).join(" "), "-configfile"),
    };
    if !has_file {
        return (format!("{global} {}", segments.join(" : ")), String::new());
    }
    // The launchers disagree about colons, comments and tabs in a file.
    let separators: &[&str] = match module {
        // To MVAPICH a line break is only a space, and its files do not tell it from MPICH.
        "mpich" | "mvapich" => &[" :\n", " : ", " x\ty :\n"],
        _ => &["\n", "\n", " : ", " x#y\n", " x//y\n", " x\ty\n"],
    };
    let mut text = segments[0].clone();
    for segment in &segments[1..] {
        text += &format!("{}{segment}", separators[random.usize(..separators.len())]);
    }
    (format!("{global} {option} apps"), text + "\n")
}

#[test]
fn every_program_gets_the_words_and_nothing_else_changes() {
    let mut site = modules::site(&format!("preset = 'mpi'\nenv.V = 1\n{PROFILE}"));
    site.set("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");
    write_programs(&site);
    // Intel MPI's mpirun calls mpiexec.hydra, so with this link its calls pass through two.
    site.link("own/mpiexec.hydra", crate::support::binary());
    let (mut random, count) = (Rng::with_seed(22), requests_to_generate() / 30);
    for (module, _) in MODULES {
        let mut ran = 0;
        for index in 0..count {
            let (words, file) = call(&mut random, module, index % 2 == 1);
            site.write("apps", &file);
            let [direct, wrapped] = ["", "@/own:"].map(|links| {
                site.bash(&format!("set -f; PATH={links}{}:/usr/bin mpirun {words}", bin(module)))
            });
            ran += usize::from(compare(&direct, &wrapped, &format!("{module}: {words}\n{file}")));
        }
        eprintln!("{module} ran {ran} of {count} calls");
        assert!(ran > count / 2);
    }
}

#[test]
fn a_call_that_the_launchers_read_differently_is_right_or_refused() {
    let site = modules::site(&format!("preset = 'mpi'\nenv.V = 1\n{PROFILE}"));
    write_programs(&site);
    let run = |links: &str, module: &str, words: &str| {
        site.bash(&format!("PATH={links}{}:/usr/bin mpirun {words}", bin(module)))
    };
    let assert_same = |module: &str, words: &str, story: &str| {
        let (direct, wrapped) = (run("", module, words), run("@/own:", module, words));
        assert!(compare(&direct, &wrapped, story), "{module}: {story}");
    };
    for (text, conflict_unless_intel) in [
        ("-n 1 ./show \"a  b\"c d\"e f\" '' \"x : ./show y\"", None),
        ("-n 1 -envnone ./show \"a\tb\" c#d", None),
        ("-n 1 ./show a\n-n 1 ./show b", Some("more arguments of the program above")),
        ("-n 1 ./show a \\\n-n 1 ./show b", Some("behind a backslash")),
        ("-n 1 ./show a # b : c\n-n 1 ./show d", Some("for a comment")),
    ] {
        site.write("apps", &format!("{text}\n"));
        assert_same("impi", "-configfile apps", text);
        for module in ["mpich", "mvapich"] {
            match conflict_unless_intel {
                Some(cause) => _ = run("@/own:", module, "-configfile apps").refuses(cause),
                None => assert_same(module, "-configfile apps", text),
            }
        }
    }
    site.write("apps", "-genv A \"{0}, {1}\" -n 1 -env B \"b c\" \"./show\" a\n");
    for (module, words) in [
        ("impi", "-configfile apps"),
        ("impi", "-r ssh -tree-width 4 -v6 -n 1 ./show a"),
        ("impi", "-n 1 -trace libm.so.6 ./show a"),
        ("openmpi4", "-qx A=1 --display-topo -qn 1 ./show a"),
        ("openmpi5", "--display-topo all -n 1 ./show a"),
    ] {
        assert_same(module, words, words);
    }
    for option in ["-path", "-gpath"] {
        let words = format!("{option} @/ -n 1 show");
        run("", "impi", &words).exits(0).prints("[show]");
        run("@/own:", "impi", &words).refuses("would act on the first of these words");
    }
}

#[test]
fn real_ranks_on_other_hosts_still_reach_each_other() {
    let site = super::site();
    write_programs(&site);
    site.install(&format!("preset = 'mpi'\n{PROFILE}"));
    let outcome = site.bash("mpirun -H node1 -n 1 ./probe : -H node2 -n 1 ./probe MARK");
    assert_eq!(super::ranks(outcome.prints("rank=1 MARK=<-n %t -->")), ["node1 old", "node2 old"]);
}
