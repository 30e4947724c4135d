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
        /// The real program, instead of bin/NAME. Without a slash it is looked for in bin, then on
        /// PATH.
        target: Option<Text<'p>> where only Command,
        /// Arguments in front of the user's. Like any on a command line, they beat a script's
        /// directives.
        args: Vec<Argument<'p>> where only Command,
        /// Arguments behind the user's.
        args_after: Vec<Argument<'p>> where only Command,
        /// For srun and the MPI launchers: words between the launcher's options and each program,
        /// such as a container's or a profiler's command.
        args_before_program: Inheritable<'p, Vec<Scalar<'p>>>,
        /// Run nothing: print this message and exit 125.
        refuse: Option<Text<'p>> where only Command,
        /// The family of commands: which links to make, and how each command reads its arguments.
        preset: Layers<PresetName<'p>> where only File,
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
        spank_options: Vec<Named<'p, Takes>> where only File,
        /// The scheduler's names for a job's GPUs and memory, of which Grid Engine has no usual
        /// ones.
        resource_names: ResourceNames<'p>,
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
        /// Settings for only some calls: those whose caller or job passes the rule's tests.
        rule: Vec<Rule<'p>> where only File,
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
        /// Where to look for the names: in dir, and in its lib, lib64 and multiarch directory.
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
        /// Values that lose to anything that the user asked for.
        defaults: Vec<ValueEntry<'p>>,
        /// Values that beat what the user asked for, with the same keys.
        set: Vec<ValueEntry<'p>>,
        /// Where a rule and a request have no safe merge: refuse (the default) runs nothing,
        /// keep-user leaves that rule out.
        on_conflict: Option<Located<'p, OnConflict>>,
        /// The DRMAA library through which this command submits. It is exported as
        /// DRMAA_LIBRARY_PATH.
        drmaa: Option<Text<'p>>,
    }
}

table! {
    ResourceNames {
        /// The resource that counts a job's GPUs, with any short name behind it.
        gpus: Vec<Text<'p>> => replace,
        /// The same for its memory.
        mem: Vec<Text<'p>> => replace,
        /// On Grid Engine and LSF: the resources that count for each slot or task.
        per_task: Vec<Text<'p>> => replace,
        /// On PBS: the resources that belong inside a chunk.
        chunk: Vec<Text<'p>> => replace,
    }
}

table! {
    Remote {
        /// The host, as ssh takes it.
        host: Option<Text<'p>>,
        /// The ssh program and its options. Omitted: ssh on PATH.
        ssh: Vec<Scalar<'p>> => replace,
        /// The directory there, in which $~ is the remote home. Omitted: the caller's.
        cwd: Option<Text<'p>>,
        /// shared (the default) if both hosts see a named script, or send to read it here and
        /// send it along.
        script: Option<Delivery>,
        /// Run the command in the remote host's login environment.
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
    /// Whether an option takes a value.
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
