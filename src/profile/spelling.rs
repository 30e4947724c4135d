//! Guesses which key was meant by a misspelled one.

/// Returns the key that is most similar to `typed`, if any key is similar enough.
pub fn nearest<'k>(typed: &str, keys: &[&'k str]) -> Option<&'k str> {
    keys.iter().copied().filter(|key| is_near(typed, key)).min_by_key(|key| distance(typed, key))
}

/// Returns whether `typed` is probably meant to be `key`. That is so if it has at most one typo for
/// every four letters (one is always allowed), or if one word is a prefix of the other and has at
/// least four letters.
pub fn is_near(typed: &str, key: &str) -> bool {
    let shares_stem =
        typed.len().min(key.len()) >= 4 && (key.starts_with(typed) || typed.starts_with(key));
    distance(typed, key) <= (key.len() / 4).max(1) || shares_stem
}

fn distance(typed: &str, key: &str) -> usize {
    let start: String = typed.chars().take(64).collect();
    strsim::damerau_levenshtein(key, &start.to_lowercase())
}
