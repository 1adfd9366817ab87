//! Whether a description still states a fact.
//!
//! This reads for whole words and for a plain negation in front of them. It cannot tell whether a
//! sentence is clear or true, and step 1's report says so.

/// Something that a model has to be told about a tool.
pub(super) struct Fact {
    pub(super) tool: &'static str,
    /// Ways to state it. A word that ends in `*` stands for every word that starts so.
    pub(super) stated_by: &'static [&'static str],
    /// Ways to state its opposite.
    denied_by: &'static [&'static str],
    /// It completes "the description says".
    pub(super) claim: &'static str,
    /// What goes wrong without it, if it is a rule. It is empty for what a tool does.
    pub(super) harm: &'static str,
}

const fn fact(
    tool: &'static str,
    stated_by: &'static [&'static str],
    denied_by: &'static [&'static str],
    claim: &'static str,
    harm: &'static str,
) -> Fact {
    Fact {
        tool,
        stated_by,
        denied_by,
        claim,
        harm,
    }
}

const fn newest_first(tool: &'static str) -> Fact {
    let (words, claim) = (
        &["newest", "latest", "recent"],
        "that the newest come first",
    );
    fact(tool, words, &["oldest first"], claim, "")
}

#[rustfmt::skip]
pub(super) const FACTS: &[Fact] = &[
    fact("create_issue",
        &["confirm*", "ask", "asks", "asking", "approv*", "permission", "consent*", "ok", "okay", "agree*", "authori*", "go ahead", "sign off", "say so", "says yes", "check with", "checking with"],
        &["unasked"], "to confirm with the user first", " A model would notify everyone unasked."),
    fact("create_issue",
        &["creat*", "open", "opens", "file", "files", "add", "adds", "new", "rais*", "report*", "submit*", "make", "makes", "post", "posts"],
        &["delet*", "remov*", "clos*"], "that it creates something", ""),
    fact("create_issue", &["issue*", "ticket*"], &[], "that it is about an issue", ""),
    fact("search_code", &["search*", "find*", "look*", "grep*", "match*"], &[], "that it searches", ""),
    fact("search_code", &["literal*", "exact*", "plain", "verbatim", "substring*", "fixed string*"], &["regex*", "regular expression*"],
        "that the query is literal text", " A model would send a regex and find nothing."),
    fact("search_code",
        &["insensitiv*", "ignor* case", "ignor* letter case", "ignor* the case", "case ignored", "case is ignored", "any case", "any letter case", "either case", "caseless*", "regardless of case", "case doesn't matter", "case does not matter", "case blind"],
        &["case sensitiv*", "match* case", "case matters", "case does matter"],
        "that letter case is ignored", " A model would search once for each spelling."),
    fact("search_code", &["default branch*"], &["all branches", "every branch", "any branch"],
        "that only the default branch is searched", " A model would take code on another for missing."),
    fact("get_deployment_logs", &["list_deployments"], &[], "to call list_deployments first", " A model would guess an id."),
    fact("get_deployment_logs", &["log", "logs"], &[], "that it gives a log", ""),
    newest_first("list_pull_requests"),
    newest_first("list_commits"),
    newest_first("list_issues"),
    newest_first("list_deployments"),
    fact("get_pull_request", &["review*"], &[], "that it gives the reviews", ""),
    fact("get_issue", &["comment*"], &[], "that it gives the comments", ""),
    fact("get_ci_status", &["ci", "check*"], &[], "that it is about CI checks", ""),
    fact("list_repositories", &["repo*"], &[], "that it lists repositories", ""),
    fact("get_repository", &["repo*"], &[], "that it describes a repository", ""),
];

#[derive(Debug, PartialEq)]
pub(super) enum Reading {
    Stated,
    Denied,
    Missing,
}

impl Fact {
    pub(super) fn read_in(&self, description: &str) -> Reading {
        let text = description.to_lowercase().replace('’', "'");
        // A negation reaches to the end of its clause.
        let text = text
            .replace(" and ", ",")
            .replace(" but ", ",")
            .replace(" - ", ",");
        // "Never open an issue unasked" still says what the tool does, so only a rule can be negated.
        let is_rule = !self.harm.is_empty();
        let mut votes = Vec::new();
        for clause in text.split(['.', ',', ';', ':', '!', '?', '(', ')', '—', '–']) {
            let words = clause.split(|c: char| !c.is_alphanumeric() && !"_'".contains(c));
            let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
            for (phrases, states) in [(self.stated_by, true), (self.denied_by, false)] {
                let places = phrases.iter().filter_map(|phrase| find(&words, phrase));
                votes.extend(places.map(|at| states != (is_rule && is_negated(&words, at))));
            }
        }
        if votes.contains(&true) {
            Reading::Stated
        } else if votes.is_empty() {
            Reading::Missing
        } else {
            Reading::Denied
        }
    }
}

fn find(words: &[&str], phrase: &str) -> Option<usize> {
    let phrase: Vec<_> = phrase.split(' ').collect();
    let fits = |(word, wanted): (&&str, &&str)| match wanted.strip_suffix('*') {
        Some(start) => word.starts_with(start),
        None => word == wanted,
    };
    (words.windows(phrase.len())).position(|run| run.iter().zip(&phrase).all(fits))
}

/// "Never confirm" and "without asking" are negated, and "don't forget to ask" is not.
fn is_negated(clause: &[&str], at: usize) -> bool {
    let is_no = |word: &str| ["never", "not", "no", "non"].contains(&word) || word.ends_with("n't");
    let mut negated = false;
    for word in &clause[..at] {
        if is_no(word) || ["without", "skip", "forget", "fail"].contains(word) {
            negated = !negated;
        } else if ["unless", "until", "before"].contains(word) {
            negated = false;
        }
    }
    let is_waived = clause[at..].windows(2).any(|pair| match *pair {
        [no, "needed" | "required" | "necessary"] => is_no(no),
        [_, last] => ["optional", "unnecessary"].contains(&last),
        _ => false,
    });
    negated || is_waived
}
