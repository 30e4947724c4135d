//! What a profile says for one command, typed but not yet expanded.

use super::Origin;
use super::layers::{Entry, Layers, Text, Value};
use crate::base::bytes::Bytes;
use crate::preset::{Grammar, Preset};

pub struct Settings<'p> {
    pub preset: Option<Preset>,
    pub bin: Vec<Text<'p>>,
    pub target: Option<Text<'p>>,
    pub args: Vec<Text<'p>>,
    pub args_after: Vec<Text<'p>>,
    pub refuse: Option<Text<'p>>,
    pub forward: Vec<Text<'p>>,
    pub spank_options: Vec<(Text<'p>, Takes)>,
    pub libraries: Libraries<'p>,
    pub env: Vec<Variable<'p>>,
    pub submit: Submit<'p>,
    pub remote: Option<Remote<'p>>,
    pub log: Log<'p>,
    /// Where the command's own table asks for something that only a launcher can do.
    pub own_launch_rule: Option<Origin<'p>>,
}

/// What an option takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Nothing,
    /// Attached, or the next word.
    Value,
    /// Only if it is attached.
    OptionalValue,
}

pub struct Libraries<'p> {
    pub path: Vec<Text<'p>>,
    pub preload: Vec<Preload<'p>>,
    pub drop: Vec<Text<'p>>,
    /// Where `scope = "command"` stands.
    pub command_scope: Option<Origin<'p>>,
}

pub enum Preload<'p> {
    File(Text<'p>),
    Search { dir: Option<Text<'p>>, names: Vec<Text<'p>>, at: Origin<'p> },
}

pub struct Variable<'p> {
    pub name: Text<'p>,
    pub change: Change<'p>,
}

pub enum Change<'p> {
    Set(Text<'p>),
    Unset,
    Edit(Box<VariableEdit<'p>>),
}

pub struct VariableEdit<'p> {
    pub default: Option<Text<'p>>,
    pub prepend: Vec<Text<'p>>,
    pub append: Vec<Text<'p>>,
    pub remove: Vec<Text<'p>>,
}

#[derive(Default)]
pub struct Submit<'p> {
    pub constraint: Option<Text<'p>>,
    pub licenses: Vec<(Text<'p>, i64)>,
    pub license_queue: Option<Text<'p>>,
    pub defaults: Vec<(Text<'p>, DefaultValue<'p>)>,
    pub keep_user: bool,
    pub drmaa: Option<Text<'p>>,
}

pub enum DefaultValue<'p> {
    Text(Text<'p>),
    Switch(bool),
}

pub struct Remote<'p> {
    pub at: Origin<'p>,
    pub host: Option<Text<'p>>,
    pub ssh: Vec<Text<'p>>,
    pub cwd: Option<Text<'p>>,
}

pub struct Log<'p> {
    pub file: Option<Text<'p>>,
    /// The socket.
    pub syslog: Option<Text<'p>>,
}

impl<'p> Settings<'p> {
    pub(super) fn read(layers: Layers<'p>) -> Self {
        let env = layers.table("env");
        let mut variables = Vec::with_capacity(env.size());
        variables.extend(env.entries().map(Variable::read));
        Self {
            preset: layers.text("preset").and_then(|name| Preset::named(&name.text)),
            bin: layers.texts("bin"),
            target: layers.text("target"),
            args: layers.texts("args"),
            args_after: layers.texts("args_after"),
            refuse: layers.text("refuse"),
            forward: layers.texts("forward"),
            spank_options: layers
                .table("spank_options")
                .entries()
                .filter_map(spank_option)
                .collect(),
            libraries: Libraries::read(layers.table("libraries")),
            env: variables,
            submit: layers
                .get("submit")
                .map(|_| Submit::read(layers.table("submit")))
                .unwrap_or_default(),
            remote: layers
                .get("remote")
                .map(|remote| Remote::read(layers.table("remote"), remote.at())),
            log: Log::read(layers.table("log")),
            own_launch_rule: layers.own("submit").or(layers.own("forward")).map(Value::at),
        }
    }
}

impl Settings<'_> {
    /// A name that has no grammar of its own takes that of its target.
    pub fn grammar(&self, command: &[u8]) -> Option<Grammar> {
        let of = |name: &[u8]| Grammar::of(name.file_name(), self.preset);
        of(command).or_else(|| of(self.target.as_ref()?.bytes()))
    }
}

fn spank_option(entry: Entry) -> Option<(Text, Takes)> {
    let takes = match entry.value.text()?.text.as_ref() {
        "flag" => Takes::Nothing,
        "value" => Takes::Value,
        _ => Takes::OptionalValue,
    };
    Some((entry.key, takes))
}

impl<'p> Libraries<'p> {
    fn read(table: Layers<'p>) -> Self {
        let preload = |item: Value<'p>| match item.table() {
            Some(search) => Some(Preload::Search {
                dir: search.text("dir"),
                names: search.texts("names"),
                at: item.at(),
            }),
            None => item.text().map(Preload::File),
        };
        Self {
            path: table.texts("path"),
            preload: table
                .get("preload")
                .into_iter()
                .flat_map(Value::items)
                .filter_map(preload)
                .collect(),
            drop: table.texts("drop"),
            command_scope: table
                .text("scope")
                .filter(|scope| scope.text == "command")
                .map(|scope| scope.at),
        }
    }
}

impl<'p> Variable<'p> {
    fn read(entry: Entry<'p>) -> Self {
        let change = match (entry.value.text(), entry.value.table()) {
            (Some(text), _) => Change::Set(text),
            (_, Some(edit)) => Change::Edit(Box::new(VariableEdit {
                default: edit.text("default"),
                prepend: edit.texts("prepend"),
                append: edit.texts("append"),
                remove: edit.texts("remove"),
            })),
            _ => Change::Unset,
        };
        Self { name: entry.key, change }
    }
}

impl<'p> Submit<'p> {
    #[inline(never)]
    fn read(table: Layers<'p>) -> Self {
        let default = |entry: Entry<'p>| match entry.value.boolean() {
            // Only requeue can be false in its own right, and only where it turns nothing off.
            Some(false) if entry.overrides || entry.key.text != "requeue" => None,
            Some(on) => Some((entry.key, DefaultValue::Switch(on))),
            None => Some((entry.key, DefaultValue::Text(entry.value.text()?))),
        };
        let license = |entry: Entry<'p>| Some((entry.key, entry.value.integer()?));
        Self {
            constraint: table.text("constraint"),
            licenses: table.table("licenses").entries().filter_map(license).collect(),
            license_queue: table.text("license_queue"),
            defaults: table.table("defaults").entries().filter_map(default).collect(),
            keep_user: table.text("on_conflict").is_some_and(|choice| choice.text == "keep-user"),
            drmaa: table.text("drmaa"),
        }
    }

    /// Where the first rule stands, if there is one.
    pub fn first_rule(&self) -> Option<Origin<'p>> {
        let license = self.licenses.first().map(|(name, _)| name);
        let default = self.defaults.first().map(|(name, _)| name);
        self.constraint
            .as_ref()
            .or(license)
            .or(self.license_queue.as_ref())
            .or(default)
            .map(|text| text.at)
    }
}

impl<'p> Remote<'p> {
    #[inline(never)]
    fn read(table: Layers<'p>, at: Origin<'p>) -> Self {
        Self { at, host: table.text("host"), ssh: table.texts("ssh"), cwd: table.text("cwd") }
    }
}

impl<'p> Log<'p> {
    fn read(table: Layers<'p>) -> Self {
        let socket = |value: Value<'p>| {
            value.text().unwrap_or(Text { text: "/dev/log".into(), at: value.at() })
        };
        Self { file: table.text("file"), syslog: table.get("syslog").map(socket) }
    }
}
