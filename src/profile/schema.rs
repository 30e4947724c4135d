//! Every key of a profile. Validation, the manual page and the JSON Schema all come from here.

use crate::preset::Preset;

pub enum Shape {
    Text,
    Integer,
    Boolean,
    False,
    Choice(&'static [&'static str]),
    /// Also one item alone.
    List(&'static Shape),
    Table(&'static [Key]),
    /// A table whose keys the profile chooses.
    Map(Names, &'static Shape),
    /// Alternatives of different TOML types.
    AnyOf(&'static [Shape]),
}

/// What the keys of a map are.
#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    Commands,
    Variables,
    Licenses,
    Options,
}

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub help: &'static str,
}

const fn key(name: &'static str, shape: Shape, help: &'static str) -> Key {
    Key { name, shape, help }
}

const TEXTS: Shape = Shape::List(&Shape::Text);
const SCALAR: Shape = Shape::AnyOf(&[Shape::Text, Shape::Integer]);

pub static PROFILE: &[Key] = &[
    PRESET,
    key(
        "bin",
        TEXTS,
        "The directories of the real programs. Omitted: PATH as the profile leaves it, less hpcshim's own links.",
    ),
    key(
        "links",
        TEXTS,
        "The links that install makes, besides one for each command table. Omitted: the preset's commands that exist.",
    ),
    FORWARD,
    SPANK_OPTIONS,
    LIBRARIES,
    ENV,
    SUBMIT,
    REMOTE,
    LOG,
    key(
        "command",
        Shape::Map(Names::Commands, &Shape::Table(COMMAND)),
        "A table for one command, laid over the rest key by key. In it, false turns an inherited key or table off.",
    ),
];

const COMMAND: &[Key] = &[
    key(
        "target",
        Shape::Text,
        "The real program, instead of bin/NAME. Without a slash it is looked for in bin, then on PATH.",
    ),
    key(
        "args",
        Shape::List(&SCALAR),
        "Arguments in front of the user's. Like any on a command line, they beat a script's directives.",
    ),
    key("args_after", Shape::List(&SCALAR), "Arguments behind the user's."),
    key("refuse", Shape::Text, "Run nothing: print this message and exit 125."),
    PRESET,
    FORWARD,
    SPANK_OPTIONS,
    LIBRARIES,
    ENV,
    SUBMIT,
    REMOTE,
    LOG,
];

const PRESET: Key = key(
    "preset",
    Shape::Choice(&Preset::NAMES),
    "The family of commands: which links to make, and how each command reads its arguments.",
);

const FORWARD: Key = key(
    "forward",
    TEXTS,
    "Variables that must reach the ranks or the job, if they are set. The MPI presets add all that the profile sets.",
);

const SPANK_OPTIONS: Key = key(
    "spank_options",
    Shape::Map(Names::Options, &Shape::Choice(&["flag", "value", "optional"])),
    "Long options that the site's SPANK plugins, or a later Slurm, add to sbatch, srun and salloc, each with what it takes.",
);

const LIBRARIES: Key = key(
    "libraries",
    Shape::Table(&[
        key("path", TEXTS, "Directories in front of the caller's LD_LIBRARY_PATH."),
        key(
            "preload",
            Shape::List(&Shape::AnyOf(&[
                Shape::Text,
                Shape::Table(&[
                    key(
                        "dir",
                        Shape::Text,
                        "Where to look for the names: in dir, dir/lib and dir/lib64.",
                    ),
                    key("names", TEXTS, "The libraries' file names."),
                ]),
            ])),
            "Libraries in front of the caller's LD_PRELOAD. One without a slash is left to the loader's search.",
        ),
        key(
            "drop",
            TEXTS,
            "Shell patterns for the caller's entries, in either list, that the command must not see.",
        ),
        key(
            "scope",
            Shape::Choice(&["inherit", "command"]),
            "inherit (the default) sets the variables, so children get them too. command gives path and preload to the command alone, through the dynamic loader.",
        ),
    ]),
    "The libraries that the command loads.",
);

const ENV: Key = key(
    "env",
    Shape::Map(
        Names::Variables,
        &Shape::AnyOf(&[
            Shape::Text,
            Shape::Integer,
            Shape::False,
            Shape::Table(&[
                key("default", SCALAR, "The value if the variable is unset."),
                key("prepend", TEXTS, "Entries to move to the front of a list with colons."),
                key("append", TEXTS, "Entries to move to its end."),
                key("remove", TEXTS, "Entries, or shell patterns for them, to take out."),
            ]),
        ]),
    ),
    "Variables, applied before the libraries: a value, an edit, or false to unset. The name of one to unset may be a shell pattern.",
);

const SUBMIT: Key = key(
    "submit",
    Shape::Table(&[
        key(
            "constraint",
            Shape::Text,
            "Slurm: node features that hold together with the user's own.",
        ),
        key(
            "licenses",
            Shape::Map(Names::Licenses, &Shape::Integer),
            "At least this many of each licence.",
        ),
        key(
            "license_queue",
            Shape::Text,
            "TORQUE counts no licences: jobs go to this queue, which caps them.",
        ),
        key(
            "defaults",
            Shape::Table(&[
                key("partition", SCALAR, "--partition, unless the user names a reservation."),
                key("account", SCALAR, "--account."),
                key("qos", SCALAR, "--qos."),
                key("time", SCALAR, "--time, unless the user gives --time-min or --deadline."),
                key("mem", SCALAR, "--mem, unless the user asks for memory in any way."),
                key(
                    "mem-per-cpu",
                    SCALAR,
                    "--mem-per-cpu, unless the user asks for memory in any way.",
                ),
                key("requeue", Shape::Boolean, "--requeue or --no-requeue, for sbatch."),
                key("wckey", SCALAR, "--wckey."),
                key("comment", SCALAR, "--comment."),
                key("mail-type", SCALAR, "--mail-type."),
                key("mail-user", SCALAR, "--mail-user."),
            ]),
            "Slurm: options that lose to anything that the user asked for.",
        ),
        key(
            "on_conflict",
            Shape::Choice(&["refuse", "keep-user"]),
            "Where a rule and a request have no safe merge: refuse (the default) runs nothing, keep-user leaves that rule out.",
        ),
        key(
            "drmaa",
            Shape::Text,
            "The DRMAA library through which this command submits. It is exported as DRMAA_LIBRARY_PATH.",
        ),
    ]),
    "Rules for the commands that create a job.",
);

const REMOTE: Key = key(
    "remote",
    Shape::Table(&[
        key("host", Shape::Text, "The host, as ssh takes it."),
        key("ssh", Shape::List(&SCALAR), "The ssh program and its options. Omitted: ssh on PATH."),
        key("cwd", Shape::Text, "The directory there. Omitted: the caller's."),
    ]),
    "Run the command on another host, with one exec of ssh.",
);

const LOG: Key = key(
    "log",
    Shape::Table(&[
        key("file", Shape::Text, "Append the line to this file."),
        key(
            "syslog",
            Shape::AnyOf(&[Shape::Boolean, Shape::Text]),
            "Send the line to syslog: true for /dev/log, or the path of a socket.",
        ),
    ]),
    "One JSON line for each call, written before it runs.",
);

impl Shape {
    /// What a value must be, in words.
    pub fn describe(&self) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::Integer => "a whole number".into(),
            Self::Boolean => "true or false".into(),
            Self::False => "false".into(),
            Self::Choice(choices) => format!("one of \"{}\"", choices.join("\", \"")),
            Self::List(item) => format!("{}, or a list of them", item.describe()),
            Self::Table(_) | Self::Map(..) => "a table".into(),
            Self::AnyOf(shapes) => {
                shapes.iter().map(Self::describe).collect::<Vec<_>>().join(" or ")
            }
        }
    }

    /// The keys that a value of this shape can hold, however it is wrapped.
    pub fn keys(&self) -> &'static [Key] {
        match self {
            Self::Table(keys) => keys,
            Self::List(inner) | Self::Map(_, inner) => inner.keys(),
            Self::AnyOf(shapes) => {
                shapes.iter().map(Self::keys).find(|keys| !keys.is_empty()).unwrap_or(&[])
            }
            _ => &[],
        }
    }
}
