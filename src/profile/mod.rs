//! The profile: where it is, what it may hold, and what it says for one command.
//!
//! `settings.rs` defines every key. The rest of this module follows from those definitions.

mod expand;
pub mod lookup;
mod overlay;
mod parsed;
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
pub use typed::{Located, Named, Scalar};
pub use validate::check_name;
