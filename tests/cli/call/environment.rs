//! `[env]`, `[libraries]`, `[command.X]` and expansion.

use crate::support::{Seen, Site};

fn under(profile: &str, variables: &str) -> Seen {
    let site = Site::new();
    site.probes("tool");
    site.write("etc/site/profile.toml", &format!("bin = '@/real'\n{profile}"));
    site.link("by-link.toml", "etc/site/profile.toml");
    site.run(&format!("{variables} hpcshim run -p by-link.toml tool own")).seen()
}

#[test]
fn each_edit_of_a_variable() {
    let cases = [
        ("X = 'new'", "X=old", "new"),
        ("X = 0x10", "", "16"),
        ("X = ''", "X=old", ""),
        ("X = false", "X=old", "(unset)"),
        ("'X*' = false", "X=old", "(unset)"),
        ("'*' = false\nX = 'kept'", "X=old", "kept"),
        ("X = { default = 'd' }", "", "d"),
        ("X = { default = 'd' }", "X=", ""),
        ("X = { prepend = '/b', append = ['/a'], remove = '/c*' }", "X=/a::/b:/cc", "/b::/a"),
        ("X = '~/a ~ $$HOME $~'", "", "@/home/a ~ $HOME ~"),
        ("X = '$A-${A}x-${B:-${C:-none}}-${E:-empty}'", "A=a E=", "a-ax-none-empty"),
        ("A = 'ours'\nX = '$A'", "A=callers", "callers"),
        ("X = '$A'", "'A=$(id) `id` ~ $B'", "$(id) `id` ~ $B"),
        ("X = 'relative/path'", "", "relative/path"),
        ("X = '$HOSTNAME'", "HOSTNAME=given", "given"),
    ];
    for (edits, variables, expected) in cases {
        assert_eq!(under(&format!("[env]\n{edits}"), variables).var("X"), expected, "{edits}");
    }
    let host = nix::unistd::gethostname().unwrap();
    assert_eq!(under("env.X = '$HOSTNAME'", "").var("X"), host.to_str().unwrap());
}

#[test]
fn each_edit_of_the_library_path() {
    let cases = [
        ("libraries.path = ['/a', '/b']", ":/c:/b:", "/a:/b:/c"),
        ("libraries.path = 'lib'", "", "@/etc/site/lib"),
        (
            "libraries.path = ['$ORIGIN/../$LIB', '/p/${PLATFORM}']",
            "",
            "$ORIGIN/../$LIB:/p/${PLATFORM}",
        ),
        ("libraries.path = ['${NONE:-}', '/a']", "", "/a"),
        ("libraries.drop = '*/miniconda3/*'", "/u/miniconda3/lib:/c", "/c"),
        ("libraries.drop = '*/miniconda3/*'", "/u/miniconda3/lib", "(unset)"),
        ("libraries.path = '/a'\nenv.LD_LIBRARY_PATH = '/e'", "/c", "/a:/e"),
        ("env.LD_LIBRARY_PATH = '/e:${LD_LIBRARY_PATH:-}'", "", "/e"),
    ];
    for (profile, before, expected) in cases {
        let seen = under(profile, &format!("LD_LIBRARY_PATH={before}"));
        assert_eq!(seen.var("LD_LIBRARY_PATH"), expected, "{profile}");
    }
}

#[test]
fn preloads_are_found_in_a_prefix_and_go_first() {
    let site = Site::new();
    site.probes("tool");
    for name in ["one.so", "home/ucx/lib/a.so", "home/ucx/lib64/b.so", "callers.so"] {
        site.library(name, "", "");
    }
    site.install(
        "bin = 'real'\nlinks = 'tool'\n\
        libraries.preload = ['./one.so', { dir = '~/ucx', names = ['a.so', 'b.so'] }, \
        'libm.so.6']",
    );
    assert_eq!(
        site.run("'LD_PRELOAD=@/callers.so @/one.so' links/tool").seen().var("LD_PRELOAD"),
        "@/one.so:@/home/ucx/lib/a.so:@/home/ucx/lib64/b.so:libm.so.6:@/callers.so"
    );
}

#[test]
fn a_commands_table_is_laid_over_the_rest_key_by_key() {
    let common = "libraries = { path = ['/a', '/b'], drop = '/d' }\n\
        env = { X = 'x', Y = { prepend = '/y' } }\n[command.tool]";
    let variables = "LD_LIBRARY_PATH=/d:/e X=own Y=/own";
    let result = |table: &str| {
        let seen = under(&format!("{common}\n{table}"), variables);
        ["LD_LIBRARY_PATH", "X", "Y"].map(|name| seen.var(name)).join(" ")
    };
    assert_eq!(result(""), "/a:/b:/e x /y:/own");
    assert_eq!(result("libraries.path = '/c'\nenv.Y.append = '/z'"), "/c:/e x /own:/z");
    assert_eq!(result("libraries.drop = false\nenv.X = false"), "/a:/b:/d:/e (unset) /y:/own");
    assert_eq!(result("libraries = false\nenv = false"), "/d:/e own /own");
}

#[test]
fn arguments_go_around_the_users() {
    let seen = under("command.tool = { args = ['-n', 4, '$A'], args_after = '~' }", "'A=a b'");
    assert_eq!(seen.all("arg"), ["tool", "-n", "4", "a b", "own", "@/home"]);
}

#[test]
fn a_refusal_runs_nothing_unless_it_is_bypassed() {
    let site = Site::linked(
        "mpirun",
        "env.X = 'x'\ncommand.mpirun = { refuse = 'Use srun.', args = '-q' }",
    );
    let refused = site.run("links/mpirun");
    assert_eq!(
        refused.exits(125).stderr,
        "hpcshim: @/profile.toml:3: mpirun is refused: Use srun.\n"
    );
    site.run("HPCSHIM_BYPASS=0 links/mpirun").exits(125);
    let seen = site.run("HPCSHIM_BYPASS=1 links/mpirun own").seen();
    assert_eq!((seen.args(), seen.var("X")), ("own".into(), "(unset)".into()));
}

#[test]
fn a_text_may_depend_on_a_variable_and_a_list_may_have_another_separator() {
    let site = Site::linked(
        "app",
        "command.app.args = ['${PROJECT:+--account=$PROJECT}', '']
        env.TLS = { append = 'tcp,self', remove = 'rc*', separator = ',' }
        env.LDFLAGS = { prepend = '-L /site', separator = ' ' }",
    );
    let seen = site.run("links/app").seen();
    assert_eq!(seen.all("arg"), ["app", ""]);
    assert_eq!([seen.var("TLS"), seen.var("LDFLAGS")], ["tcp,self", "-L /site"]);
    let seen = site.run("PROJECT=p TLS=self,rc_x,a:b 'LDFLAGS=-L /own -L /site' links/app").seen();
    assert_eq!(seen.all("arg"), ["app", "--account=p", ""]);
    assert_eq!([seen.var("TLS"), seen.var("LDFLAGS")], ["a:b,tcp,self", "-L /site -L /own"]);
}
