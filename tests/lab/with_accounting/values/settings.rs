//! The values that a site gives jobs, and what each must and may change in a job's record.

/// One entry of `submit.set` or `submit.defaults`.
pub struct Setting {
    /// The key and the value, as in a profile.
    pub entry: &'static str,
    /// The field of the record that holds the value, as `fields.rs` names it.
    pub field: &'static str,
    pub value: &'static str,
    /// The other fields that may follow from the value, separated by spaces.
    pub may_change: &'static str,
    /// The first of the lab's releases that has the option.
    pub since: u32,
}

const fn setting(
    entry: &'static str,
    field: &'static str,
    value: &'static str,
    may_change: &'static str,
) -> Setting {
    Setting { entry, field, value, may_change, since: 2205 }
}

const fn newer(setting: Setting) -> Setting {
    Setting { since: 2411, ..setting }
}

const CPUS: &str = "MinCPUsNode CpusPerTres CPUs/Task";
/// GPUs decide the nodes and tasks of a job that has not counted them itself.
const BY_GPUS: &str = "MinCPUsNode CPUs/Task NumNodes NumTasks";
const BY_NODES: &str = "MinCPUsNode NumNodes NumTasks";

/// The fields that hold lists, in which a site's items join the user's.
pub const LISTS: [&str; 1] = ["ExcNodeList"];

/// The settings that have no bearing on how many tasks a job starts.
pub const PLAIN: &[Setting] = &[
    setting("queue = 'long'", "Partition", "long", ""),
    setting("account = 'common'", "Account", "common", ""),
    setting("qos = 'long'", "QOS", "long", ""),
    setting("name = 'sites'", "JobName", "sites", ""),
    setting("time = '2h'", "TimeLimit", "02:00:00", "TimeMin"),
    setting("mem = '2G'", "memory", "MinMemoryNode=2G", ""),
    setting("mem-per-cpu = '200M'", "memory", "MinMemoryCPU=200M", ""),
    setting("requeue = false", "Requeue", "0", ""),
    setting("mail-user = 'help'", "MailUser", "help", ""),
    setting("mail-type = 'FAIL'", "MailType", "FAIL", "MailUser"),
    setting("wckey = 'sites'", "WCKey", "sites", ""),
    setting("comment = 'sites'", "Comment", "sites", ""),
    setting("option.nice = 5", "Nice", "5", ""),
    setting("option.time-min = 30", "TimeMin", "00:30:00", ""),
    setting("option.mem-per-gpu = '1G'", "memory", "MemPerTres=gpu:1024", ""),
    setting("option.exclude = 'nif1,i18a'", "ExcNodeList", "i18a,nif1", ""),
    setting("option.tmp = '1G'", "MinTmpDiskNode", "1G", ""),
    setting("option.chdir = '/var'", "WorkDir", "/var", "StdOut StdErr"),
    setting("resource.scratch = '2G'", "scratch", "TresPerNode=scratch:2G", ""),
    setting("option.gres = 'scratch:3'", "scratch", "TresPerNode=scratch:3", ""),
    setting("option.oversubscribe = true", "OverSubscribe", "YES", "Exclusive exclusive"),
];

/// The settings that have.
pub const SHAPING: &[Setting] = &[
    setting("option.exclusive = true", "exclusive", "true", "OverSubscribe Exclusive"),
    setting("option.cpus-per-task = 4", "CPUs/Task", "4", CPUS),
    setting("option.cpus-per-gpu = 2", "CpusPerTres", "gpu:2", CPUS),
    setting("option.mincpus = 8", "MinCPUsNode", "8", ""),
    setting("option.threads-per-core = 1", "threads", "1", ""),
    setting("option.sockets-per-node = 2", "sockets", "2", ""),
    setting("option.extra-node-info = '2:1:1'", "sockets", "2", "cores threads"),
    setting("option.hint = 'nomultithread'", "threads", "1", "sockets cores tasks-per-core"),
    setting("option.nodes = 1", "NumNodes", "1", BY_NODES),
    setting("option.nodelist = 'i18v,nvf1'", "ReqNodeList", "i18v,nvf1", BY_NODES),
    setting("resource.gpu = 'v100:2'", "gpu", "TresPerNode=gpu:v100:2", BY_GPUS),
    setting("resource.shard = 1", "gpu", "TresPerNode=shard:1", BY_GPUS),
    setting("option.gpus = 2", "gpu", "TresPerJob=gpu:2", BY_GPUS),
    setting("option.gpus-per-node = 1", "gpu", "TresPerNode=gpu:1", BY_GPUS),
    setting("option.gpus-per-task = 1", "gpu", "TresPerTask=gpu:1", BY_GPUS),
    newer(setting("option.tres-per-task = 'cpu=3'", "CPUs/Task", "3", CPUS)),
    newer(setting(
        "option.tres-per-task = 'gres/scratch=5'",
        "scratch",
        "TresPerTask=scratch:5",
        "",
    )),
];
