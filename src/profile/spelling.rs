//! Which key a mistyped one was meant for.

pub fn nearest<'k>(typed: &str, keys: &[&'k str]) -> Option<&'k str> {
    keys.iter().copied().filter(|key| is_near(typed, key)).min_by_key(|key| distance(typed, key))
}

/// Whether what was typed is likely meant for the key: with a slip in every four letters, or with
/// an ending too few or too many.
pub fn is_near(typed: &str, key: &str) -> bool {
    let shares_stem =
        typed.len().min(key.len()) >= 4 && (key.starts_with(typed) || typed.starts_with(key));
    distance(typed, key) <= (key.len() / 4).max(1) || shares_stem
}

fn distance(typed: &str, key: &str) -> usize {
    let start: String = typed.chars().take(64).collect();
    strsim::damerau_levenshtein(key, &start.to_lowercase())
}
