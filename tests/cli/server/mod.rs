//! `enforce`, the printed hooks, and what `explain`, `test`, `doctor` and `replay` say of a server.
