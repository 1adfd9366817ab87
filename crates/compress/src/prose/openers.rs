//! The rule for filler openers, the one rule that shortens a sentence.

/// Openers that announce a sentence and add nothing to it.
const OPENERS: &[&str] = &[
    "This tool allows you to ",
    "This tool enables you to ",
    "This tool lets you ",
    "This tool can be used to ",
    "This tool is used to ",
    "This tool is designed to ",
    "This function allows you to ",
    "Use this tool to ",
    "You can use this tool to ",
    "Please note that ",
    "Note that ",
];

/// The opener of `sentence` and the sentence without it, if that means the same.
///
/// After the first sentence, "This tool allows you to delete…" would turn from an offer into an
/// order, so there only a note loses its opener.
pub(crate) fn split_opener(sentence: &str, is_first: bool) -> Option<(&'static str, String)> {
    let opener = OPENERS.iter().find(|o| sentence.starts_with(**o))?;
    let rest = &sentence[opener.len()..];
    let is_note = opener.ends_with("that ");
    // A capital would change an identifier, so a note has to go on with a word that is none.
    let (word, _) = rest.split_once(' ')?;
    let is_word = if is_note {
        ["the", "this", "a", "an", "you", "it", "all", "only", "if"].contains(&word)
    } else {
        is_first && word.chars().all(|c| c.is_ascii_lowercase() || c == ',')
    };
    // "Use this tool to X, not Y" is about the tool, and needs its subject.
    let is_about_tool = [
        ";", " not ", " instead", " when", " only ", " before ", " after ",
    ]
    .iter()
    .any(|cue| !is_note && rest.contains(cue));
    let (initial, rest) = rest.split_at_checked(1)?;
    (is_word && !word.is_empty() && !is_about_tool)
        .then(|| (*opener, initial.to_uppercase() + rest))
}
