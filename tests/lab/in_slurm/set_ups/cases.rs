//! Ways to break a set-up, and unusual ways to have one that works.
//!
//! Each is a text for bash, beside `slurm.conf`, `profile.toml` and a copy of the plugins in
//! `plugins`.

/// What the texts may use.
pub const HELPERS: &str = r#"set -e
conf() { printf '%s\n' "$@" >>slurm.conf; }
profile() { printf '%s\n' "$@" >>profile.toml; }
replace() { sed -i "/^$1=/d" slurm.conf; conf "$1=$2"; }
damage() { rm plugins/$1; echo damaged >plugins/$1; }
library() { cc -shared -fPIC -w -xc - -xnone -o "$1" "${@:3}" <<<"$2"; }
# spank FILE VERSION BODY
spank() {
    library "$1" "const char plugin_name[] = \"own\", plugin_type[] = \"spank\";
        const unsigned plugin_version = $2, spank_plugin_version = 1;
        int slurm_spank_init(void *handle, int count, char **words) { $3; }" "${@:4}"
}
"#;

/// Those that make a client wait come first, so that the others run meanwhile.
pub const BROKEN: &[&str] = &[
    "conf 'Include @/missing.conf'",
    "conf SlurmctldPort=6999",
    "replace SlurmctldHost 'lab(127.0.0.1)'; conf SlurmctldPort=6998",
    "replace SlurmctldHost no-such-host.invalid",
    "conf AuthInfo=socket=/run/none",
    "sed -i 's|@/slurm.conf|@/gone.conf|' profile.toml",
    "library hang.so '__attribute__((constructor)) void wait_for_ever() { pause(); }'
        profile 'libraries.preload = \"@/hang.so\"'",
    "conf AuthType=auth/none",
    // slurm.conf
    "replace SlurmUser nosuchuser",
    "conf SlurmdUser=nosuchuser",
    "conf NoSuchKey=1",
    "conf 'words without a value'",
    "conf MaxJobCount=many",
    "conf ' Include @/plugstack.conf'",
    "conf 'Include @/*.conf'",
    "echo NoSuchKey=1 >more.conf; conf 'Include more.conf'",
    "sed -i '1s/^/\\xef\\xbb\\xbf/' slurm.conf",
    "sed -i /^ClusterName/d slurm.conf",
    "sed -i /^SlurmctldHost/d slurm.conf",
    ": >slurm.conf",
    "chmod 0 slurm.conf",
    "rm slurm.conf; mkdir slurm.conf",
    "conf DebugFlags=NoSuchFlag",
    "conf 'MpiDefault=none TreeWidth=20'",
    "sed -i /SLURM_CONF/d profile.toml",
    // Plugins
    "conf CliFilterPlugins=nosuch",
    "conf AuthType=auth/nosuch",
    "conf MpiDefault=nosuch",
    "conf MpiDefault=pmix; find plugins -name 'mpi_pmix*' \
        -exec sed -i 's|pmix2/lib|pmix9/lib|; s|libpmix.so.2|libpmix.so.9|' {} +",
    "profile 'env.SLURM_MPI_TYPE = \"nosuch\"'",
    "replace PluginDir @/nowhere",
    "rm plugins/auth_munge.so",
    "rm plugins/hash_k12.so",
    "rm plugins/auth_munge.so; head -c 5000 $LAB_PREFIX/lib/slurm/auth_munge.so \
        >plugins/auth_munge.so",
    "rm plugins/auth_munge.so; library plugins/auth_munge.so 'const char plugin_name[] = \"old\", \
        plugin_type[] = \"auth/munge\"; const unsigned plugin_version = 20 << 16 | 11 << 8;'",
    "chmod 0 plugins",
    // plugstack.conf
    "spank old.so '20 << 16 | 11 << 8' 'return 0'; echo 'required @/old.so' >plugstack.conf",
    "echo 'required @/missing.so' >plugstack.conf",
    "spank fails.so $VERSION 'return -1'; echo 'required @/fails.so' >plugstack.conf",
    "spank dies.so $VERSION 'abort()'; echo 'optional @/dies.so' >plugstack.conf",
    "library libgone.so ''; spank needs.so $VERSION 'return 0' -Wl,--no-as-needed -L. -lgone
        echo 'required @/needs.so' >plugstack.conf",
    // Libraries
    "sed -i /^libraries.path/d profile.toml",
    "mkdir lib; library lib/libmunge.so.2 ''; sed -i 's|^libraries.path.*|libraries.path = \
        \"lib\"|' profile.toml",
    "library data.so 'extern int gone; int *use = &gone;'; \
        profile 'libraries.preload = \"@/data.so\"'",
    "library call.so '__attribute__((constructor)) void start() { gone(); }'
        profile 'libraries.preload = \"@/call.so\"'",
    "library later.so 'int connect() { return gone(); }'; \
        profile 'libraries.preload = \"@/later.so\"'",
    "library crash.so '__attribute__((constructor)) void start() { abort(); }'
        profile 'libraries.preload = \"@/crash.so\"'",
    // What the profile adds to a job
    "profile 'submit.defaults.queue = \"gone\"'",
    "profile 'submit.constraint = \"intel14&amr\"'",
    "profile 'submit.defaults.mem = \"9T\"'",
    "profile 'submit.set.resource.fpga = 1'",
    "profile 'submit.defaults.option.reservation = \"gone\"'",
    "profile 'command.sbatch.args = [\"--no-such-option=1\"]'",
    "profile 'command.srun.args = [\"--nodelist=gone\"]'",
    "profile 'env.SBATCH_PARTITION = \"gone\"'",
    "profile 'env.SLURM_CLUSTERS = \"gone\"'",
    "profile 'command.srun.env.SLURM_CONF = \"@/profile.toml\"'",
];

/// Which clients load which plugins differs between the releases.
pub const EITHER: &[&str] = &[
    "damage select_cons_tres.so",
    "damage cred_munge.so",
    "damage gres_gpu.so",
    "damage mpi_pmi2.so; conf MpiDefault=pmi2",
    "conf SwitchType=switch/nosuch",
    "conf TopologyPlugin=topology/nosuch",
    "conf SelectType=select/nosuch",
    "conf JobAcctGatherType=jobacct_gather/nosuch",
];

pub const UNUSUAL: &[&str] = &[
    ":",
    "replace PluginDir '\"@/plugins\"'",
    "mv plugins 'my plugins'; replace PluginDir '\"@/my plugins\"'",
    "mkdir empty; replace PluginDir '@/empty:\\'; conf @/plugins",
    "sed -i /^PluginDir/d slurm.conf; echo 'plugindir = @/plugins # here' >lab.conf; \
        conf 'include %c.conf'",
    "sed -i '1i PluginDir=@/former' slurm.conf; mkdir former",
    "sed -i 's/$/\\r/' slurm.conf",
    "conf MpiDefault=pmi2",
    "echo 'optional @/missing.so' >plugstack.conf",
    "spank own.so $VERSION 'return 0'; mkdir stack.d; echo 'required @/own.so' >stack.d/own.conf
        echo 'include @/stack.d/*.conf' >plugstack.conf",
    "library idle.so 'void unused() { gone(); }'; profile 'libraries.preload = \"@/idle.so\"'",
    "damage cli_filter_lua.so",
    "conf MpiDefault=pmix; profile 'env.SLURM_MPI_TYPE = \"none\"'",
    "profile 'libraries.scope = \"command\"' 'submit = { constraint = \"amr|acm\", \
        defaults.time = 5 }'",
    "profile '[[rule]]' 'when = { time = \"> 1d\" }' 'refuse = \"No.\"'",
];
