//! What a schema's references reach.

use std::collections::HashSet;

use serde_json::Value;

use crate::finding::{Findings, Rule};

const CONTAINERS: [&str; 2] = ["$defs", "definitions"];

/// Keywords that let a reference reach a schema by a name, not by its path.
const NAMING: [&str; 5] = [
    "$id",
    "$anchor",
    "$dynamicAnchor",
    "$dynamicRef",
    "$recursiveRef",
];

/// Removes the definitions that no chain of references reaches from the top.
pub(crate) fn drop_unused_definitions(schema: &mut Value, findings: &mut Findings) {
    if !CONTAINERS.iter().any(|key| schema[key].is_object()) || !has_plain_references(schema) {
        return;
    }
    let mut pending = Vec::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        if !CONTAINERS.contains(&keyword.as_str()) {
            collect_pointers(value, &mut pending);
        }
    }
    let mut used = HashSet::new();
    while let Some(pointer) = pending.pop() {
        let mut steps = pointer.split('/').skip(1);
        let (Some(container), Some(step)) = (steps.next(), steps.next()) else {
            continue;
        };
        let name = step.replace("~1", "/").replace("~0", "~");
        let definition = &schema[container][&name];
        // A definition is read once, which also ends a cycle.
        if CONTAINERS.contains(&container) && used.insert((container.to_owned(), name)) {
            collect_pointers(definition, &mut pending);
        }
    }
    for container in CONTAINERS {
        let Some(Value::Object(definitions)) = schema.get_mut(container) else {
            continue;
        };
        definitions.retain(|name, definition| {
            let is_used = used.contains(&(container.to_owned(), name.clone()));
            if !is_used {
                let pointer = format!("/inputSchema/{container}");
                findings.keyword(&pointer, Rule::UnusedDefinition, name, definition);
            }
            is_used
        });
        if definitions.is_empty()
            && let Some(top) = schema.as_object_mut()
        {
            top.shift_remove(container);
        }
    }
}

/// Whether each reference is a JSON Pointer into this schema, which we can follow.
fn has_plain_references(schema: &Value) -> bool {
    !any_member(schema, &|key, value| match value.as_str() {
        Some(target) if key == "$ref" => {
            !(target == "#" || target.starts_with("#/") && !target.contains('%'))
        }
        Some(_) => NAMING.contains(&key),
        None => false,
    })
}

/// Whether some reference may point into the middle of a schema, so that nothing there may move.
pub(crate) fn has_deep_references(schema: &Value) -> bool {
    let is_shallow = |target: &str| match target.split('/').collect::<Vec<_>>()[..] {
        ["#"] => true,
        ["#", container, _] => CONTAINERS.contains(&container),
        _ => false,
    };
    !has_plain_references(schema)
        || any_member(schema, &|key, value| {
            key == "$ref" && value.as_str().is_some_and(|target| !is_shallow(target))
        })
}

/// Whether `test` holds for a member of any object in `value`. It looks into data too, so use it
/// only where a false alarm means that we keep more.
fn any_member(value: &Value, test: &impl Fn(&str, &Value) -> bool) -> bool {
    match value {
        Value::Object(members) => members
            .iter()
            .any(|(key, inner)| test(key, inner) || any_member(inner, test)),
        Value::Array(items) => items.iter().any(|item| any_member(item, test)),
        _ => false,
    }
}

/// Any string may be a pointer: OpenAPI's `discriminator` has them outside `$ref`.
fn collect_pointers<'a>(value: &'a Value, pointers: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if text.starts_with("#/") => pointers.push(text),
        Value::Array(items) => items.iter().for_each(|v| collect_pointers(v, pointers)),
        Value::Object(members) => members.values().for_each(|v| collect_pointers(v, pointers)),
        _ => {}
    }
}
