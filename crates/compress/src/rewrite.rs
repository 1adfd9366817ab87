//! Running the rules over a list of tools.

use serde_json::Value;
use tool_model::{Patterns, Tool};

use crate::finding::{Finding, Findings, Rule};
use crate::prose::boilerplate::Repeated;
use crate::prose::restated::Known;
use crate::prose::{Editor, Subject, sentences, spacing};
use crate::schema::{Parameter, keywords, walk};
use crate::settings::Settings;

/// Real catalogs settle in two or three passes. The limit only bounds the work on a hostile one.
const MAX_PASSES: usize = 12;

pub(crate) fn rewrite(
    tools: &[Tool],
    settings: &Settings,
    is_filler: fn(&str) -> bool,
) -> (Vec<Tool>, Vec<Finding>) {
    let mut drafts = tools.to_vec();
    let mut findings: Vec<_> = tools.iter().map(|t| Findings::new(&t.name)).collect();
    let replacements = replacements(tools, settings);
    // One cut can expose another, so the rules run until they find nothing. That is also why
    // compressing twice changes nothing more.
    for _ in 0..MAX_PASSES {
        let repeated = Repeated::find(&mut drafts);
        let mut has_changed = false;
        for ((tool, findings), new) in drafts.iter_mut().zip(&mut findings).zip(&replacements) {
            if !tool.is_ours() {
                let before = findings.list.len();
                edit(tool, *new, settings, &repeated, is_filler, findings);
                has_changed |= findings.list.len() > before;
            }
        }
        if !has_changed {
            break;
        }
    }
    let tools = tools.iter().zip(drafts).map(|(tool, draft)| {
        if *tool == draft {
            draft
        } else {
            tool.rewritten(draft.description, draft.input_schema)
        }
    });
    let findings = findings.into_iter().flat_map(|findings| findings.list);
    (tools.collect(), findings.collect())
}

/// Each tool's override, if it has one. The longest pattern is the most particular, and so wins.
fn replacements<'a>(tools: &[Tool], settings: &'a Settings) -> Vec<Option<&'a String>> {
    let compile = |(key, text): (&String, _)| (key.len(), Patterns::new([key]), text);
    let overrides: Vec<_> = settings.overrides.iter().map(compile).collect();
    let replacement = |tool| {
        let fitting = overrides
            .iter()
            .filter(|(_, pattern, _)| pattern.matches(tool));
        Some(fitting.max_by_key(|(length, ..)| length)?.2)
    };
    tools.iter().map(replacement).collect()
}

fn edit(
    tool: &mut Tool,
    replacement: Option<&String>,
    settings: &Settings,
    repeated: &Repeated,
    is_filler: fn(&str) -> bool,
    findings: &mut Findings,
) {
    if let Some(new) = replacement
        && tool.description.as_ref() != replacement
    {
        let old = tool.description.replace(new.clone()).unwrap_or_default();
        findings.replacement("/description", Rule::Override, &old, new);
    }
    let own_name = tool.own_name().to_owned();
    keywords::prune(&mut tool.input_schema, &own_name, settings.level, findings);

    let description = spacing::tidy(tool.description.as_deref().unwrap_or_default());
    let purpose = sentences::split(&description)
        .first()
        .map_or("", |s| s.text);
    let editor = Editor {
        tool: &tool.name,
        level: settings.level,
        known: Known::new(&tool.name, purpose, &tool.input_schema),
        repeated,
        is_filler,
    };
    walk(&mut tool.input_schema, &mut |schema, place| {
        let Some(Value::String(text)) = schema.get("description") else {
            return;
        };
        let subject = Subject::Parameter(Parameter {
            name: place.name.as_deref().unwrap_or(editor.tool),
            parent: place.parent.as_deref(),
            required: place.required,
            schema,
        });
        let pointer = format!("{}/description", place.pointer);
        if text.trim().is_empty() {
            findings.replacement(&pointer, Rule::WhiteSpace, text, "");
        } else if let left = editor.edit(text, subject, &pointer, findings)
            && !left.is_empty()
        {
            schema["description"] = left.into();
            return;
        }
        schema.shift_remove("description");
        findings.charge_for_key();
    });
    // The schema went first, so a sentence is dropped only for what the schema still says.
    if let (Some(text), None) = (&mut tool.description, replacement) {
        let subject = Subject::Tool(&tool.input_schema);
        *text = editor.edit(text, subject, "/description", findings);
    }
}
