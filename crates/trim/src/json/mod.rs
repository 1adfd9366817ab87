//! JSON, and whatever reads as JSON: re-encode it, and then take the cut that costs least.

mod columns;
mod cut;
mod fields;
mod formula;
mod grid;
mod parse;
mod prune;
mod python;
mod survey;
mod tree;
mod wrapped;
pub(crate) mod write;

pub(crate) use columns::LONGEST_NAME;
pub(crate) use grid::regroup;
pub(crate) use parse::{Document, Form};
pub(crate) use tree::{Member, Node, Notes, pointer_to, quoted};

use crate::budget::{Budget, end_within, estimate, is_smaller, largest, start_within};
use crate::marker::{Handle, clipped, guarded};
use crate::page::from_a_break;
use crate::text::{Job, SOURCE_TOKENS, Shortened};
use cut::{Cut, UNTITLED_RISK, steps};
use prune::Pruner;

/// The size that a cut aims for.
const JSON_TOKENS: usize = 1_000;

/// Returns `None` if even the harshest cut is over the limit.
pub(crate) fn shorten(mut document: Document<'_>, text: &str, job: &Job<'_>) -> Option<Shortened> {
    regroup(&mut document);
    let is_source = document.holds_source(text.len());
    let aim = job.budget(if is_source {
        SOURCE_TOKENS
    } else {
        JSON_TOKENS
    });
    let mut drafts = Drafts {
        document: &document,
        pruner: Pruner::new(&job.focus, aim.tokens),
        handle: &job.handle,
    };
    let limit = job.budget(usize::MAX);
    let read_back = job.read_back(text);
    let main_rows = document.root.main_list().map_or(0, |(_, rows)| rows.len());
    let rows_risk = job.risk_of_cutting(main_rows);
    // Past this size, no draft could cost less than one that is cut down to the aim.
    let mut most = limit
        .tokens
        .min(aim.tokens + (read_back * f64::max(rows_risk, 0.6)) as usize);
    let within = |tokens| Budget::new(tokens, job.tokenizer);

    let mut best = drafts.whole(text, aim, within(most));
    let size = |shortened: &Shortened| job.tokenizer.count(shortened.text().unwrap_or(text));
    if let Some(tokens) = best.as_ref().map(size) {
        if tokens <= aim.tokens {
            return best;
        }
        most = tokens;
    }
    if let Some(shortened) = wrapped::shorten(&document, text, job) {
        let is_smaller = best.is_none() || size(&shortened) < most;
        return if is_smaller { Some(shortened) } else { best };
    }

    let mut least_cost = if best.is_some() {
        most as f64
    } else {
        f64::MAX
    };
    for step in steps(aim.tokens) {
        let barest = (step.cut)(*step.range.start());
        let Some(mut draft) = drafts.cut(barest, most.saturating_add(most / 4), aim.tokens) else {
            continue;
        };
        let mut risk = if barest.items < main_rows {
            rows_risk.max(step.risk)
        } else {
            step.risk
        };
        if drafts.pruner.cut_untitled {
            risk += UNTITLED_RISK;
        }
        if step.range.start() < step.range.end() && estimate(&draft) <= aim.tokens + aim.tokens / 4
        {
            let fullest = aim.fill(|allowance| {
                largest(step.range.clone(), |n| {
                    drafts.cut((step.cut)(n), allowance, aim.tokens)
                })
            });
            draft = fullest.unwrap_or(draft);
        }
        let tokens = job.tokenizer.count(&draft);
        let cost = tokens as f64 + risk * read_back;
        if tokens <= limit.tokens && cost < least_cost {
            (best, least_cost) = (Some(Shortened::Omitted(draft)), cost);
        }
        if tokens <= aim.tokens {
            break;
        }
    }
    best
}

/// Writes one document in several ways.
struct Drafts<'a> {
    document: &'a Document<'a>,
    pruner: Pruner<'a>,
    handle: &'a Handle,
}

impl Drafts<'_> {
    /// All of it, if that can be had in `most`. Formulas are used only past the `aim`.
    fn whole(&mut self, text: &str, aim: Budget, most: Budget) -> Option<Shortened> {
        let document = self.document;
        let is_near = self
            .pruner
            .prune(&document.root, Cut::NOTHING, most.tokens)
            .is_some();
        let finished = |mut draft: String| {
            if document.form == Form::Rearranged {
                draft.extend(["\n", &self.handle.closing("Rearranged", "")]);
            }
            draft
        };
        let reencoded = is_near.then(|| {
            let plain = finished(write::document(document, &document.root));
            if aim.holds(&plain) {
                plain
            } else {
                finished(document.reencoded())
            }
        });
        match reencoded.filter(|draft| most.holds(draft) && is_smaller(draft, text, most.tokenizer))
        {
            Some(draft) if document.form == Form::Rearranged => Some(Shortened::Omitted(draft)),
            Some(draft) => Some(Shortened::Reencoded(draft)),
            None => most.holds(text).then_some(Shortened::Whole),
        }
    }

    /// The document with this cut, unless that is estimated at more than `allowance` tokens.
    /// Markers and the text after the JSON are sized for the `aim`.
    fn cut(&mut self, cut: Cut, allowance: usize, aim: usize) -> Option<String> {
        let document = self.document;
        let root = self.pruner.prune(&document.root, cut, allowance)?;
        // The half row at which the JSON breaks off must not push out a whole one.
        let loses_rows = document.cut_off && cut.items < usize::MAX;
        let after = both_ends(&document.after, if loses_rows { 0 } else { aim / 5 });
        let mut text = write::with_formulas(document, &root, &after, cut.formulas_from);
        text.extend(["\n", &self.closing(&root)]);
        (estimate(&text) <= allowance).then_some(text)
    }

    /// The last line, with the call that gets the largest part of what is missing.
    fn closing(&self, root: &Node<'_>) -> String {
        let Some(Missing { mut steps, .. }) = Missing::in_(root, 0) else {
            return self.handle.closing("Shortened", "");
        };
        steps.reverse();
        if let Some(starts) = &self.document.lines {
            let row = steps
                .first()
                .and_then(|step| step.trim_end_matches('-').parse::<usize>().ok());
            let line = row.and_then(|row| starts.get(row));
            let lines = line.map(|line| format!("lines={line}-"));
            return self.handle.closing("Shortened", &lines.unwrap_or_default());
        }
        let pointer = steps.iter().fold(self.handle.pointer.clone(), |to, step| {
            pointer_to(&to, step)
        });
        // A marker could not hold this pointer, or would seem to end inside it.
        if pointer.len() > LONGEST_NAME || pointer.contains(|c: char| c == ']' || c.is_control()) {
            return self.handle.closing("Shortened", "");
        }
        self.handle.at(&pointer).closing("Shortened", "")
    }
}

/// A part that is left out. Rows weigh more than the items inside them, and those more than text.
struct Missing {
    weight: (usize, usize),
    /// The steps of its pointer, from the last to the first.
    steps: Vec<String>,
}

impl Missing {
    /// The weightiest in `node`, which lies in this many `lists`.
    fn in_(node: &Node<'_>, lists: usize) -> Option<Self> {
        let mut best = None::<Self>;
        let mut offer = |found: Option<Self>, step: &dyn ToString| {
            if let Some(mut found) =
                found.filter(|it| best.as_ref().is_none_or(|best| it.weight > best.weight))
            {
                found.steps.push(step.to_string());
                best = Some(found);
            }
        };
        let weighing = |weight| {
            Some(Self {
                weight,
                steps: Vec::new(),
            })
        };
        match node.opened() {
            Node::Clipped(parts) => return weighing((0, parts.1)),
            Node::List(_, notes) if notes.is_rearranged() => return None,
            _ => {}
        }
        let mut index = 0;
        for item in node.items() {
            if let Node::Gap { start, end, total } = *item {
                let weight = (usize::MAX - lists, total.saturating_sub(node.items().len()));
                offer(weighing(weight), &format_args!("{start}-"));
                index = end;
            } else {
                offer(Self::in_(item, lists + 1), &index);
                index += 1;
            }
        }
        for (key, value) in node.members() {
            offer(Self::in_(value, lists), key);
        }
        best
    }
}

/// The start and the end of `text`, in about `tokens`.
fn both_ends(text: &str, tokens: usize) -> String {
    if start_within(text, tokens).len() == text.len() {
        return guarded(text).into_owned();
    }
    let start = start_within(text, tokens / 2);
    let end = from_a_break(end_within(&text[start.len()..], tokens / 2));
    let hidden = text[start.len()..text.len() - end.len()].chars().count();
    format!("{}{}{}", guarded(start), clipped(hidden), guarded(end))
}

impl Document<'_> {
    /// All of it, in fewer tokens.
    pub(crate) fn reencoded(&self) -> String {
        write::with_formulas(self, &self.root, &guarded(&self.after), write::MANY_ROWS)
    }
}
