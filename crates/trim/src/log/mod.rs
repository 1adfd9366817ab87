//! Logs: the cause of the failure, its context, and the end.

mod clean;
mod rank;
mod score;
mod signals;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

pub(crate) use clean::clean;
pub use score::{LogLine, score_line};
pub(crate) use signals::{Signals, is_typical, is_verdict, mix};

use crate::budget::{Budget, estimate, start_within};
use crate::marker::{Excerpt, Handle, clipped, counted};
use crate::page::{at_a_break, line_count};
use crate::text::Job;
use signals::{after_time, is_frame};

/// Between two lines that are shown, this many blank ones cost less than their marker.
const BLANKS_SHOWN: usize = 8;

/// A longer stack trace is taken line by line.
const LONGEST_TRACE: usize = 200;

/// A line that is not blank, with the copies of it that follow at once.
struct Line<'a> {
    text: Cow<'a, str>,
    number: usize,
    copies: usize,
    red: bool,
}

impl Line<'_> {
    fn last_number(&self) -> usize {
        self.number + self.copies
    }

    /// Its text, cut off at about `most` tokens.
    fn shown(&self, most: usize) -> Cow<'_, str> {
        let mut text = Cow::from(&*self.text);
        if start_within(&self.text, most + Excerpt::GAP_TOKENS).len() < text.len() {
            let start = at_a_break(start_within(&self.text, most));
            let hidden = self.text[start.len()..].chars().count();
            text = format!("{start}{}", clipped(hidden)).into();
        }
        match self.copies {
            0 => text,
            copies => format!("{text}\n[repeated {}]", counted(copies, "more time")).into(),
        }
    }
}

struct Log<'a> {
    lines: Vec<Line<'a>>,
    total: usize,
    closing: String,
}

/// The lines that matter most, within `budget`. An error's message is at its start, so that is
/// favoured too when the call failed.
pub(crate) fn shorten(text: &str, budget: Budget, job: &Job<'_>) -> Option<String> {
    let log = Log::read(text, &job.handle);
    let ranked = rank::rank(
        &log.lines,
        budget.tokens / 2,
        job.failed,
        job.functions.score_line,
    );
    budget.fill(|allowance| {
        let chosen = log.choose(&ranked, allowance);
        (!chosen.is_empty()).then(|| log.write(chosen, allowance / 4))
    })
}

/// Every line, without colour codes, redrawn text and repeats.
pub(crate) fn tidy(text: &str, handle: &Handle) -> String {
    let log = Log::read(text, handle);
    log.write(0..log.lines.len(), text.len() * 2)
}

impl<'a> Log<'a> {
    fn read(text: &'a str, handle: &Handle) -> Self {
        let mut lines = Vec::<Line<'_>>::new();
        let mut cleaned_any = false;
        for (number, raw) in (1..).zip(text.lines()) {
            let clean::Cleaned { text, red } = clean(raw);
            cleaned_any |= matches!(text, Cow::Owned(_));
            match lines.last_mut() {
                Some(last) if last.last_number() + 1 == number && last.text == text => {
                    last.copies += 1;
                }
                _ if text.trim().is_empty() => {}
                _ => lines.push(Line {
                    text,
                    number,
                    copies: 0,
                    red,
                }),
            }
        }
        let what = match cleaned_any {
            true => "Log shortened, colours and redraws removed",
            false => "Log shortened",
        };
        let (total, closing) = (line_count(text), handle.closing(what, ""));
        Self {
            lines,
            total,
            closing,
        }
    }

    /// Takes lines in the order of their rank while they fit, counting the markers between them.
    fn choose(&self, ranked: &[usize], allowance: usize) -> BTreeSet<usize> {
        let mut chosen = BTreeSet::new();
        let mut seen = HashSet::new();
        let mut left = allowance.saturating_sub(estimate(&self.closing) + Excerpt::GAP_TOKENS);
        for &index in ranked {
            if left < 4 {
                break;
            }
            let trace = self.trace_around(index);
            for (range, is_trace) in trace
                .map(|t| (t, true))
                .into_iter()
                .chain([(index..index + 1, false)])
            {
                let joins_before = range.start == 0 || chosen.contains(&(range.start - 1));
                let joins_after = range.end == self.lines.len() || chosen.contains(&range.end);
                let joins = usize::from(joins_before) + usize::from(joins_after);
                let text = after_time(&self.lines[index].text);
                if chosen.contains(&index) || joins == 0 && seen.contains(text) {
                    break;
                }
                let room = if is_trace {
                    left.min(allowance * 3 / 5)
                } else {
                    left
                };
                // Standing alone it splits a gap in two, and between chosen lines it closes one.
                let room = (room + joins * Excerpt::GAP_TOKENS).saturating_sub(Excerpt::GAP_TOKENS);
                let mut new = range.clone().filter(|index| !chosen.contains(index));
                let cost = new.try_fold(0, |cost, index| {
                    let cost = cost + estimate(&self.lines[index].shown(allowance / 4)) + 1;
                    (cost <= room).then_some(cost)
                });
                if let Some(cost) = cost {
                    left = left + joins * Excerpt::GAP_TOKENS - Excerpt::GAP_TOKENS - cost;
                    chosen.extend(range);
                    seen.insert(text);
                }
            }
        }
        chosen
    }

    /// The stack trace that this line heads, ends or lies in, with its message.
    fn trace_around(&self, index: usize) -> Option<Range<usize>> {
        let text = |index: usize| self.lines.get(index).map_or("", |l| after_time(&l.text));
        // Python quotes a line or two of code under each frame, and names the exception last.
        let is_python = |index: usize| text(index).starts_with("  File \"");
        let is_quote = |index: usize| {
            text(index).starts_with("    ") && (index.saturating_sub(2)..index).any(is_python)
        };
        let inside = |index: &usize| is_frame(text(*index)) || is_quote(*index);
        let ends_python = |index: usize| index > 0 && (is_python(index - 1) || is_quote(index - 1));
        let anchor = match [index, index + 1].into_iter().find(inside) {
            Some(anchor) => anchor,
            None => ends_python(index).then(|| index - 1)?,
        };
        let before = (0..anchor)
            .rev()
            .take(LONGEST_TRACE)
            .take_while(inside)
            .count();
        let end = anchor + (anchor..).take(LONGEST_TRACE).take_while(inside).count();
        let end = (end + usize::from(ends_python(end))).min(self.lines.len());
        let trace = (anchor - before).saturating_sub(1)..end;
        (trace.len() < LONGEST_TRACE).then_some(trace)
    }

    fn write(&self, chosen: impl IntoIterator<Item = usize>, most_a_line: usize) -> String {
        let mut excerpt = Excerpt::default();
        for index in chosen {
            let line = &self.lines[index];
            excerpt.show(line.number, line.last_number(), &line.shown(most_a_line));
            let next = self
                .lines
                .get(index + 1)
                .map_or(self.total + 1, |next| next.number);
            let blanks = line.last_number() + 1..next;
            if blanks.len() <= BLANKS_SHOWN {
                blanks.for_each(|number| excerpt.show(number, number, ""));
            }
        }
        excerpt.finish(self.total, &self.closing)
    }
}
