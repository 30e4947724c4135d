//! The binary as its users see it, with compiled probes in place of the real programs.

#[path = "../support/mod.rs"]
mod support;

mod admin;
mod call;
mod doctor;
mod policy;
mod profile;
mod server;
mod shared;
mod spellings;
mod submit;
