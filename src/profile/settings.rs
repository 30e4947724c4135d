//! Defines each key of a profile once, with its type and its help.
//!
//! A doc comment on a key is its help in the manual page and the JSON Schema.

use super::computed::{Argument, ComputedValues};
use super::overlay::{Overlay, Value};
use super::requested::{EntryValue, ValueEntry};
use super::rule::{ParsedRule, Rule};
use super::shape::{Key, Level, Names, Shape};
use super::text::Text;
use super::typed::{
    Inheritable, Layers, Located, MapValue, Named, Scalar, Setting, add_in_front, choice,
    read_by_merging, replace, table,
};
use crate::base::source::{LAST_FILE_LAYER, Origin};

table! {
    /// The merged configuration of one command. Its values are typed, but not yet expanded.
    ///
    /// `Profile::settings` merges it from the profile's files, and the evaluator merges each rule
    /// that matches on top. The planner then builds the Plan from the final settings.
    Settings {
        /// The real program to run, instead of bin/NAME. A name without a slash is looked for in
        /// bin, and then on PATH.
        target: Option<Text<'p>> where only Command,
        /// Arguments to insert before the user's. Like any option on a command line, they override
        /// a job script's directives.
        args: Vec<Argument<'p>> where only Command,
        /// Arguments to append after the user's.
        args_after: Vec<Argument<'p>> where only Command,
        /// For srun and the MPI launchers: words to insert between the launcher's options and each
        /// program that it starts, such as a container's or a profiler's command.
        args_before_program: Inheritable<'p, Vec<Scalar<'p>>>,
        /// Refuse the call: print this message and exit with the status 125, without running the
        /// real program.
        refuse: Option<Text<'p>> where only Command,
        /// The scheduler or MPI to wrap. It determines which links install makes, and how each
        /// command's arguments are parsed.
        preset: Layers<PresetName<'p>> where only File,
        /// The directories of the real programs. By default hpcshim searches PATH, after the
        /// profile's edits, and skips all links to itself.
        bin: Vec<Text<'p>> where only Top => add_in_front,
        /// The links that install makes, in addition to one for each command's table. The default
        /// is those of the preset's commands that are installed.
        links: Layers<Located<'p, Vec<Text<'p>>>> where only Top,
        /// Variables that must reach the ranks or the job, if they are set. Under an MPI preset,
        /// every variable that the profile sets is forwarded too.
        forward: Inheritable<'p, Vec<Text<'p>>>,
        /// Long options of sbatch, srun and salloc that hpcshim does not know, because a SPANK
        /// plugin or a newer Slurm adds them. Each is declared as a flag, as taking a value, or as
        /// taking an optional value.
        spank_options: Vec<Named<'p, Takes>> where only File,
        /// The site's names for the resources that count GPUs and memory, and how its resources are
        /// counted. Grid Engine has no default names.
        resource_names: ResourceNames<'p>,
        /// Controls which shared libraries the command loads.
        libraries: Libraries<'p>,
        /// Environment variables. Each is a value to set, a table of edits, or false to unset it.
        /// With false, the name may be a shell pattern. They are applied before the libraries.
        env: Vec<Variable<'p>>,
        /// Changes to each job that the command creates.
        submit: Inheritable<'p, Submit<'p>>,
        /// Run the command on another host, through ssh.
        remote: Option<Located<'p, Remote<'p>>>,
        /// Log each call as one line of JSON, before the real program starts.
        log: Log<'p>,
        /// Rules, which apply their settings only to the calls whose caller and job pass their
        /// tests.
        rule: Vec<Rule<'p>> where only File,
    }
}

table! {
    Libraries {
        /// Directories to prepend to the caller's LD_LIBRARY_PATH.
        path: Vec<Text<'p>> => add_in_front,
        /// Libraries to prepend to the caller's LD_PRELOAD. The dynamic loader searches for a name
        /// without a slash.
        preload: Vec<Preload<'p>> => add_in_front,
        /// Shell patterns for entries to hide from the command in the caller's LD_LIBRARY_PATH and
        /// LD_PRELOAD.
        drop: Vec<Text<'p>>,
        /// Which processes get path and preload. With inherit (the default), they are set in the
        /// environment, so the command's children get them too. With command, only the command gets
        /// them, as options of its dynamic loader. With job, the ranks, the tasks or the batch job
        /// get them, and the launcher does not.
        scope: Option<Located<'p, Scope>>,
    }
}

table! {
    PreloadSearch {
        /// The directory in which to search for the names. Its subdirectories lib, lib64 and
        /// Debian's multiarch directory are searched too.
        dir: Option<Text<'p>>,
        /// The file names of the libraries to preload.
        names: Vec<Text<'p>>,
    }
}

table! {
    VariableEdit {
        /// The value to set if the variable is unset.
        default: Option<Scalar<'p>>,
        /// The character that separates the list's entries. The default is a colon.
        separator: Option<Located<'p, Separator>>,
        /// Entries to put at the front of the list. An entry that is already in the list is moved.
        prepend: Vec<Text<'p>>,
        /// Entries to put at the end of the list. An entry that is already in the list is moved.
        append: Vec<Text<'p>>,
        /// Entries to remove from the list, as literal text or shell patterns.
        remove: Vec<Text<'p>>,
    }
}

table! {
    Submit {
        /// On Slurm: node features that each job requires, in addition to those in the user's own
        /// constraint.
        constraint: Layers<Text<'p>>,
        /// The minimum count of each licence that a job requests. A user's larger count is kept.
        licenses: Vec<Named<'p, LicenseCount>>,
        /// On TORQUE, which does not count licences: the queue that jobs are sent to instead. Its
        /// limit on running jobs takes the place of the licence count.
        license_queue: Option<Text<'p>>,
        /// Values for the job, such as its queue or time, that apply only if the user has requested
        /// neither that option nor one that conflicts with it.
        defaults: Vec<ValueEntry<'p>>,
        /// Values for the job that override the user's request. The keys are those of defaults.
        set: Vec<ValueEntry<'p>>,
        /// What to do if the profile's settings cannot be merged safely with the user's request.
        /// With refuse (the default), the call is refused. With keep-user, it continues without the
        /// setting or rule that conflicts.
        on_conflict: Option<Located<'p, OnConflict>>,
        /// The DRMAA library through which this command submits jobs. Its path is exported as
        /// DRMAA_LIBRARY_PATH.
        drmaa: Option<Text<'p>>,
    }
}

table! {
    ResourceNames {
        /// The name of the resource that counts a job's GPUs, followed by its short name if it has
        /// one.
        gpus: Vec<Text<'p>> => replace,
        /// The name of the resource that counts a job's memory, followed by its short name if it
        /// has one.
        mem: Vec<Text<'p>> => replace,
        /// On Grid Engine and LSF: the resources that are counted per slot or task.
        per_task: Vec<Text<'p>> => replace,
        /// On PBS: the site's own resources that belong inside a chunk of a select.
        chunk: Vec<Text<'p>> => replace,
    }
}

table! {
    Remote {
        /// The remote host, in any form that ssh accepts.
        host: Option<Text<'p>>,
        /// The ssh program and its options. The default is the ssh on PATH.
        ssh: Vec<Scalar<'p>> => replace,
        /// The working directory on the remote host. A leading $~ stands for the remote home
        /// directory. The default is the caller's working directory.
        cwd: Option<Text<'p>>,
        /// How a job script reaches the remote host. With shared (the default), both hosts must see
        /// the file. With send, it is read on this host and copied over.
        script: Option<Delivery>,
        /// Run the command in the remote host's login environment.
        login: bool,
    }
}

table! {
    Log {
        /// The file to which each line is appended.
        file: Option<Text<'p>>,
        /// Send each line to syslog: true for /dev/log, or the path of another socket.
        syslog: Option<Socket<'p>>,
    }
}

choice! {
    /// Whether an option takes a value.
    Takes {
        Nothing = "flag",
        /// The option needs a value, which is attached with an equals sign or is the next word.
        Value = "value",
        /// The option has a value only if one is attached with an equals sign.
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
    /// How a job's script reaches the remote host.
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

#[derive(Clone)]
pub struct PresetName<'p>(pub Text<'p>);

/// The path of the syslog socket. The value `true` is read as /dev/log.
#[derive(Clone)]
pub struct Socket<'p>(pub Text<'p>);

#[derive(Clone)]
pub struct LicenseCount(pub i64);

/// One item of `libraries.preload`: a library, or a directory with names to search for in it.
#[derive(Clone)]
pub enum Preload<'p> {
    File(Text<'p>),
    Search(Located<'p, PreloadSearch<'p>>),
}

pub type Variable<'p> = Named<'p, VariableSetting<'p>>;

/// The value of one key of `[env]`.
#[derive(Clone)]
pub enum VariableSetting<'p> {
    Set(Text<'p>),
    Unset,
    Edit(Box<VariableEdit<'p>>),
}

impl<'p> Settings<'p> {
    /// Returns the settings of one rule alone.
    pub fn of_rule(rule: &Rule<'p>) -> Self {
        let mut settings = Self::default();
        settings.add_rule(rule, LAST_FILE_LAYER + 1);
        settings
    }

    /// Merges a rule that has matched into these settings. `layer` must increase from one rule to
    /// the next.
    pub fn add_rule(&mut self, rule: &Rule<'p>, layer: u32) {
        self.add_table(rule.table.in_layer(layer));
    }

    /// Gives the expressions of the rule that was added as `layer` their values.
    #[inline(never)]
    pub fn fill_in(&mut self, computed: &ComputedValues, layer: u32) {
        let Submit { set, defaults, .. } = &mut *self.submit;
        for entry in set.iter_mut().chain(defaults).filter(|entry| entry.at.layer() == layer) {
            if let EntryValue::Computed { template, value } = &mut entry.value {
                *value = computed.get(template);
            }
        }
        let start = self.args.iter().take_while(|arg| arg.at.layer() != layer).count();
        computed.fill_in_args(&mut self.args[start..]);
    }

    /// Returns the rules, each together with its parsed tests, warning and hook.
    pub fn parsed_rules(&self) -> Vec<ParsedRule<'p>> {
        self.rule.iter().map(|rule| (*rule, rule.head())).collect()
    }
}

impl<'p> Libraries<'p> {
    /// Returns the origin of `libraries.scope` if it has this value.
    pub fn scope_at(&self, scope: Scope) -> Option<Origin<'p>> {
        match self.scope {
            Some(Located { value, at }) if value == scope => Some(at),
            _ => None,
        }
    }
}

impl<'p> Log<'p> {
    pub fn is_on(&self) -> bool {
        self.origin().is_some()
    }

    /// Returns where the profile turns the log on, if it does.
    pub fn origin(&self) -> Option<Origin<'p>> {
        self.file.as_ref().or(self.syslog.as_ref().map(|socket| &socket.0)).map(|text| text.at)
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
    /// Returns the origin of the first setting that changes a job, or `None` if there is no such
    /// setting.
    pub fn first_setting(&self) -> Option<Origin<'p>> {
        let constraint = self.constraint.first().map(|text| text.at);
        let license = self.licenses.first().map(|license| license.name.at);
        let queue = self.license_queue.as_ref().map(|text| text.at);
        let value = self.defaults.first().or(self.set.first()).map(|entry| entry.at);
        constraint.or(license).or(queue).or(value)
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

impl<'p> Setting<'p> for VariableSetting<'p> {
    const SHAPE: Shape =
        Shape::AnyOf(&[Shape::Text, Shape::Integer, Shape::False, VariableEdit::SHAPE]);

    fn read(value: Value<'p>) -> Option<Self> {
        if let Some(text) = value.text() {
            return Some(Self::Set(text));
        }
        Some(VariableEdit::read(value).map_or(Self::Unset, |edit| Self::Edit(Box::new(edit))))
    }
}

impl<'p> MapValue<'p> for VariableSetting<'p> {
    const NAMES: Names = Names::Variables;

    /// Both entries are kept, so that the edits of all layers are applied in turn.
    fn merge(_: &mut Variable<'p>, later: Variable<'p>) -> Option<Variable<'p>> {
        Some(later)
    }
}

impl<'p> MapValue<'p> for LicenseCount {
    const NAMES: Names = Names::Licenses;

    /// The larger count wins. But a count below 1 is always kept, so that it is reported as an
    /// error later.
    fn merge(earlier: &mut Named<'p, Self>, later: Named<'p, Self>) -> Option<Named<'p, Self>> {
        if earlier.value.0 >= 1 && !(1..=earlier.value.0).contains(&later.value.0) {
            *earlier = later;
        }
        None
    }
}

impl MapValue<'_> for Takes {
    const NAMES: Names = Names::Options;
}
