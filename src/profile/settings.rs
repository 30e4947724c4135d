//! Every key of a profile, defined once: typed, but not yet expanded.
//!
//! A doc comment on a key is its help in the manual page and the JSON Schema.

use super::overlay::{Overlay, Value};
use super::shape::{Key, Level, Names, Shape};
use super::text::Text;
use super::typed::{
    Inheritable, Layers, Located, MapValue, Named, Scalar, Setting, add_in_front, added_to_nothing,
    choice, replace, table,
};
use crate::base::source::Origin;

table! {
    /// What a profile says for one command.
    Settings {
        /// The real program, instead of bin/NAME. Without a slash it is looked for in bin, then on
        /// PATH.
        target: Option<Text<'p>> where only Command,
        /// Arguments in front of the user's. Like any on a command line, they beat a script's
        /// directives.
        args: Vec<Scalar<'p>> where only Command,
        /// Arguments behind the user's.
        args_after: Vec<Scalar<'p>> where only Command,
        /// Run nothing: print this message and exit 125.
        refuse: Option<Text<'p>> where only Command,
        /// The family of commands: which links to make, and how each command reads its arguments.
        preset: Layers<PresetName<'p>>,
        /// The directories of the real programs. Omitted: PATH as the profile leaves it, less
        /// hpcshim's own links.
        bin: Vec<Text<'p>> where only Top => add_in_front,
        /// The links that install makes, besides one for each command table. Omitted: the preset's
        /// commands that exist.
        links: Layers<Located<'p, Vec<Text<'p>>>> where only Top,
        /// Variables that must reach the ranks or the job, if they are set. The MPI presets add all
        /// that the profile sets.
        forward: Inheritable<'p, Vec<Text<'p>>>,
        /// Long options that the site's SPANK plugins, or a later Slurm, add to sbatch, srun and
        /// salloc, each with what it takes.
        spank_options: Vec<Named<'p, Takes>>,
        /// The libraries that the command loads.
        libraries: Libraries<'p>,
        /// Variables, applied before the libraries: a value, an edit, or false to unset. The name
        /// of one to unset may be a shell pattern.
        env: Vec<Variable<'p>>,
        /// Rules for the commands that create a job.
        submit: Inheritable<'p, Submit<'p>>,
        /// Run the command on another host, with one exec of ssh.
        remote: Option<Located<'p, Remote<'p>>>,
        /// One JSON line for each call, written before it runs.
        log: Log<'p>,
    }
}

table! {
    Libraries {
        /// Directories in front of the caller's LD_LIBRARY_PATH.
        path: Vec<Text<'p>> => add_in_front,
        /// Libraries in front of the caller's LD_PRELOAD. One without a slash is left to the
        /// loader's search.
        preload: Vec<Preload<'p>> => add_in_front,
        /// Shell patterns for the caller's entries, in either list, that the command must not see.
        drop: Vec<Text<'p>>,
        /// inherit (the default) sets the variables, so children get them too. command gives path
        /// and preload to the command alone, through the dynamic loader. job gives them to the
        /// ranks, the tasks or the batch job, and not to the launcher.
        scope: Option<Located<'p, Scope>>,
    }
}

table! {
    PreloadSearch {
        /// Where to look for the names: in dir, dir/lib and dir/lib64.
        dir: Option<Text<'p>>,
        /// The libraries' file names.
        names: Vec<Text<'p>>,
    }
}

table! {
    VariableEdit {
        /// The value if the variable is unset.
        default: Option<Scalar<'p>>,
        /// What stands between the list's entries. Omitted: a colon.
        separator: Option<Located<'p, Separator>>,
        /// Entries to move to the front of the list.
        prepend: Vec<Text<'p>>,
        /// Entries to move to its end.
        append: Vec<Text<'p>>,
        /// Entries, or shell patterns for them, to take out.
        remove: Vec<Text<'p>>,
    }
}

table! {
    Submit {
        /// Slurm: node features that hold together with the user's own.
        constraint: Layers<Text<'p>>,
        /// At least this many of each licence.
        licenses: Vec<Named<'p, LicenseCount>>,
        /// TORQUE counts no licences: jobs go to this queue, which caps them.
        license_queue: Option<Text<'p>>,
        /// Slurm: options that lose to anything that the user asked for.
        defaults: Vec<DefaultEntry<'p>>,
        /// Where a rule and a request have no safe merge: refuse (the default) runs nothing,
        /// keep-user leaves that rule out.
        on_conflict: Option<Located<'p, OnConflict>>,
        /// The DRMAA library through which this command submits. It is exported as
        /// DRMAA_LIBRARY_PATH.
        drmaa: Option<Text<'p>>,
    }
}

choice! {
    /// The keys of `submit.defaults`.
    DefaultKey {
        /// --partition, unless the user names a reservation.
        Partition = "partition",
        /// --account.
        Account = "account",
        /// --qos.
        Qos = "qos",
        /// --time, unless the user gives --time-min or --deadline.
        Time = "time",
        /// --mem, unless the user asks for memory in any way.
        Mem = "mem",
        /// --mem-per-cpu, unless the user asks for memory in any way.
        MemPerCpu = "mem-per-cpu",
        /// --requeue or --no-requeue, for sbatch.
        Requeue = "requeue",
        /// --wckey.
        Wckey = "wckey",
        /// --comment.
        Comment = "comment",
        /// --mail-type.
        MailType = "mail-type",
        /// --mail-user.
        MailUser = "mail-user",
    }
}

table! {
    Remote {
        /// The host, as ssh takes it.
        host: Option<Text<'p>>,
        /// The ssh program and its options. Omitted: ssh on PATH.
        ssh: Vec<Scalar<'p>> => replace,
        /// The directory there, in which $~ is the far home. Omitted: the caller's.
        cwd: Option<Text<'p>>,
        /// shared (the default) if both hosts see a named script, or send to read it here and
        /// send it along.
        script: Option<Delivery>,
        /// Run the command in the far host's login environment.
        login: bool,
    }
}

table! {
    Log {
        /// Append the line to this file.
        file: Option<Text<'p>>,
        /// Send the line to syslog: true for /dev/log, or the path of a socket.
        syslog: Option<Socket<'p>>,
    }
}

choice! {
    /// What an option takes.
    Takes {
        Nothing = "flag",
        /// Attached, or the next word.
        Value = "value",
        /// Only if it is attached.
        OptionalValue = "optional",
    }
}

choice! {
    Scope {
        Inherit = "inherit",
        Command = "command",
        Job = "job",
    }
}

choice! {
    Separator {
        Colon = ":",
        Comma = ",",
        Semicolon = ";",
        Space = " ",
        Bar = "|",
    }
}

choice! {
    /// How a job's script reaches the far host.
    Delivery {
        Shared = "shared",
        Send = "send",
    }
}

choice! {
    OnConflict {
        Refuse = "refuse",
        KeepUser = "keep-user",
    }
}

pub struct PresetName<'p>(pub Text<'p>);

pub struct Socket<'p>(pub Text<'p>);

pub struct LicenseCount(pub i64);

pub enum Preload<'p> {
    File(Text<'p>),
    Search(Located<'p, PreloadSearch<'p>>),
}

pub type Variable<'p> = Named<'p, Change<'p>>;

pub enum Change<'p> {
    Set(Text<'p>),
    Unset,
    Edit(Box<VariableEdit<'p>>),
}

pub struct DefaultEntry<'p> {
    pub key: DefaultKey,
    pub at: Origin<'p>,
    pub value: DefaultValue<'p>,
}

pub enum DefaultValue<'p> {
    Text(Text<'p>),
    Switch(bool),
}

impl<'p> Libraries<'p> {
    /// Where the profile sets this scope, if it does.
    pub fn scope_at(&self, scope: Scope) -> Option<Origin<'p>> {
        match self.scope {
            Some(Located { value, at }) if value == scope => Some(at),
            _ => None,
        }
    }
}

impl Remote<'_> {
    pub fn sends_script(&self) -> bool {
        self.script == Some(Delivery::Send)
    }
}

impl<'p> Preload<'p> {
    pub fn at(&self) -> Origin<'p> {
        match self {
            Self::File(text) => text.at,
            Self::Search(search) => search.at,
        }
    }
}

impl<'p> Submit<'p> {
    /// Where the first rule stands, if there is one.
    pub fn first_rule(&self) -> Option<Origin<'p>> {
        let constraint = self.constraint.first().map(|text| text.at);
        let license = self.licenses.first().map(|license| license.name.at);
        let queue = self.license_queue.as_ref().map(|text| text.at);
        constraint.or(license).or(queue).or(self.defaults.first().map(|default| default.at))
    }

    pub fn keeps_user(&self) -> bool {
        matches!(self.on_conflict, Some(Located { value: OnConflict::KeepUser, .. }))
    }
}

impl<'p> Setting<'p> for PresetName<'p> {
    const SHAPE: Shape = Shape::Preset;

    fn read(value: Value<'p>) -> Option<Self> {
        value.text().map(Self)
    }
}

impl<'p> Setting<'p> for Socket<'p> {
    const SHAPE: Shape = Shape::AnyOf(&[Shape::Boolean, Shape::Text]);

    fn read(value: Value<'p>) -> Option<Self> {
        Some(Self(value.text().unwrap_or(Text { text: "/dev/log".into(), at: value.at() })))
    }
}

impl<'p> Setting<'p> for LicenseCount {
    const SHAPE: Shape = Shape::Integer;

    fn read(value: Value<'p>) -> Option<Self> {
        value.integer().map(Self)
    }
}

impl<'p> Setting<'p> for Preload<'p> {
    const SHAPE: Shape = Shape::AnyOf(&[Shape::Text, PreloadSearch::SHAPE]);

    fn read(value: Value<'p>) -> Option<Self> {
        match value.text() {
            Some(text) => Some(Self::File(text)),
            None => Located::read(value).map(Self::Search),
        }
    }
}

impl<'p> Setting<'p> for Change<'p> {
    const SHAPE: Shape =
        Shape::AnyOf(&[Shape::Text, Shape::Integer, Shape::False, VariableEdit::SHAPE]);

    fn read(value: Value<'p>) -> Option<Self> {
        if let Some(text) = value.text() {
            return Some(Self::Set(text));
        }
        Some(VariableEdit::read(value).map_or(Self::Unset, |edit| Self::Edit(Box::new(edit))))
    }
}

impl<'p> Setting<'p> for Vec<DefaultEntry<'p>> {
    const SHAPE: Shape = Shape::Table(&default_keys());

    fn read(value: Value<'p>) -> Option<Self> {
        added_to_nothing(value)
    }

    /// An earlier default of the same key stays, for when the later one expands to nothing.
    fn add(&mut self, later: Value<'p>) {
        for entry in later.table().into_iter().flat_map(Overlay::entries) {
            let Some(key) = DefaultKey::named(&entry.key.text) else { continue };
            let value = match (entry.value.boolean(), entry.value.text()) {
                // Only requeue can be false in its own right, and only where it turns nothing off.
                (Some(false), _) if entry.overrides || key != DefaultKey::Requeue => {
                    self.retain(|earlier| earlier.key != key);
                    continue;
                }
                (Some(is_on), _) => DefaultValue::Switch(is_on),
                (None, Some(text)) => DefaultValue::Text(text),
                (None, None) => continue,
            };
            self.push(DefaultEntry { key, at: entry.key.at, value });
        }
    }
}

const fn default_keys() -> [Key; DefaultKey::ALL.len()] {
    let blank = Key { name: "", shape: Scalar::SHAPE, help: "", only: None };
    let mut keys = [blank; DefaultKey::ALL.len()];
    let mut index = 0;
    while index < keys.len() {
        let (key, help) = DefaultKey::ALL[index];
        let shape = if matches!(key, DefaultKey::Requeue) { Shape::Boolean } else { blank.shape };
        keys[index] = Key { name: key.name(), shape, help: help.trim_ascii(), only: None };
        index += 1;
    }
    keys
}

impl<'p> MapValue<'p> for Change<'p> {
    const NAMES: Names = Names::Variables;

    /// Each layer makes its edit.
    fn meet(_: &mut Variable<'p>, later: Variable<'p>) -> Option<Variable<'p>> {
        Some(later)
    }
}

impl<'p> MapValue<'p> for LicenseCount {
    const NAMES: Names = Names::Licenses;

    /// The larger count stays. So does one that is no count at all, to be reported.
    fn meet(earlier: &mut Named<'p, Self>, later: Named<'p, Self>) -> Option<Named<'p, Self>> {
        if earlier.value.0 >= 1 && !(1..=earlier.value.0).contains(&later.value.0) {
            *earlier = later;
        }
        None
    }
}

impl MapValue<'_> for Takes {
    const NAMES: Names = Names::Options;
}
