//! The rule for remarks: how a tool is built, why one might want it, and where to read more.

use super::english::{Vocabulary, stems, warns_of_harm};

/// Words that make a remark binding after all.
static BINDING: Vocabulary = Vocabulary::new(
    "must never always not no cannot t should require unless until before after first instead but
     if limit maximum minimum most default format fail deprecated cost rate quota slow",
);

static PLUMBING: Vocabulary = Vocabulary::new("api endpoint sdk");

/// How a reason to want something begins, after "use this to" or "use this tool to".
static MOTIVES: Vocabulary =
    Vocabulary::new("understand explore discover learn audit reduce speed simplify");

/// Whether `sentence` is a remark that has no bearing on a call.
pub(crate) fn is_remark(sentence: &str) -> bool {
    let lower = sentence.to_lowercase();
    let after = |openers: &[&str]| openers.iter().find_map(|o| lower.strip_prefix(o));
    let is_plumbing =
        after(&["uses ", "built on ", "powered by "]).is_some_and(|rest| PLUMBING.occurs_in(rest));
    let is_motive = after(&["use this to ", "use this tool to "])
        .and_then(|rest| stems(rest).next())
        .is_some_and(|verb| MOTIVES.has(&verb));
    (is_plumbing || is_motive || is_further_reading(&lower))
        && !sentence.contains(|c: char| c.is_ascii_digit() && !lower.contains('/'))
        && !BINDING.occurs_in(sentence)
        && !warns_of_harm(sentence)
}

/// Whether `lower` only points to a web page, which a model that is choosing a call cannot open.
fn is_further_reading(lower: &str) -> bool {
    let pointers = [
        "more information",
        "more details",
        "learn more",
        "read more",
    ];
    lower.contains("http") && pointers.iter().any(|pointer| lower.contains(pointer))
}

/// `text` with each Markdown link as its words alone, and the addresses that were left out.
pub(crate) fn without_link_targets(text: &str) -> (String, Vec<&str>) {
    let (mut plain, mut targets, mut rest) = (String::new(), Vec::new(), text);
    while let Some((before, after)) = rest.split_once("](") {
        let Some((target, after)) = after.split_once(')') else {
            break;
        };
        let is_page = ["https://", "http://"].map(|s| target.starts_with(s));
        // A link that is quoted, or in prose about Markdown, shows a format.
        let link = before.rsplit_once('[').filter(|(start, _)| {
            is_page.contains(&true)
                && !target.contains([' ', '('])
                && !target.contains("example")
                && start.ends_with(' ')
                && !start.contains([':', '\'', '"', '`'])
                && ![
                    "markdown", "e.g", "like ", "example", "such as", "format", "syntax",
                ]
                .iter()
                .any(|cue| start.to_lowercase().contains(cue))
        });
        let Some((start, words)) = link else { break };
        plain.extend([start, words]);
        targets.push(target);
        rest = after;
    }
    (plain + rest, targets)
}
