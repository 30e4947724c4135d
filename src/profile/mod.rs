//! The profile: where it is, what it may hold, and what it says for one command.
//!
//! `settings.rs` defines every key. The rest of this module follows from those definitions.

mod expand;
mod file;
mod include;
pub mod lookup;
mod overlay;
mod parsed;
mod salvage;
pub mod schema;
mod settings;
mod shape;
mod text;
pub mod toml_text;
mod typed;
mod validate;

pub use expand::Expander;
pub use parsed::Profile;
pub use settings::*;
pub use text::Text;
pub use typed::{Layers, Located, Named, Scalar};
pub use validate::check_name;
