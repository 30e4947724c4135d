//! The profile: how it is found, parsed and validated, and how its layers are merged into the
//! settings of one command.
//!
//! `settings.rs` defines the keys. Validation, merging and the JSON Schema are derived from those
//! definitions.

mod alternative;
mod comparison;
mod computed;
mod condition;
mod directory;
mod expand;
pub mod expression;
pub mod fact;
mod file;
mod hook_output;
mod idle_false;
mod include;
mod list_file;
pub mod lookup;
mod notation;
mod overlay;
mod parsed;
mod requested;
mod rule;
mod rule_expressions;
mod salvage;
pub mod schema;
mod settings;
mod shape;
mod spelling;
pub mod template;
mod test;
mod text;
pub mod toml_text;
mod typed;
mod validate;

pub use alternative::is_given;
pub use computed::{Argument, ComputedValues};
pub use condition::Condition;
pub use directory::Directory;
pub use expand::{Expander, variables_in};
pub use file::parse_with_keys;
pub use hook_output::HookOutputs;
pub use idle_false::IdleFalse;
pub use notation::{Certainty, Notation};
pub use overlay::{Overlay, Value};
pub use parsed::Profile;
pub use requested::{EntryValue, NamedKey, RequestKey, ValueEntry};
pub use rule::{Hook, ParsedRule, Rule, RuleHead, Warning, rule_label};
pub use settings::*;
pub use test::Test;
pub use text::Text;
pub use typed::{Layers, Located, Named, Scalar};
pub use validate::check_name;
