//! Rules, the facts that they test, their hooks, and the log that `replay` reads.

mod call_log;
mod expressions;
mod facts;
mod generated;
mod hooks;
mod lists;
mod named_and_dry;
mod one_evaluator;
mod parsed_once;
mod policies;
mod properties;
mod replay;
mod rules;
mod sacct;
