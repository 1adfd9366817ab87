//! What goes from a schema, and what only looks as if it could.

use compress::Level::{self, Lean, Lossless};
use serde_json::{Value, json};
use tool_model::Tool;

use crate::compressed;

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

fn pruned(schema: &Value, level: Level) -> Value {
    compressed(Tool::new("add_note", "Add a note.", schema.clone()), level).input_schema
}

#[track_caller]
fn assert_untouched(schema: Value) {
    for &level in Level::ALL {
        assert_eq!(
            pruned(&schema, level).to_string(),
            schema.to_string(),
            "at {level}"
        );
    }
}

#[test]
fn lossless_drops_the_dialect_and_titles_that_repeat_a_name() {
    let schema = json!({"$schema": DRAFT_7, "title": "add_noteArguments", "properties": {
        "due_date": {"title": "Due Date", "type": "string", "default": null},
        "ttl": {"title": "Seconds to live"}
    }, "type": "object"});
    let wanted = r#"{"properties":{"due_date":{"type":"string","default":null},"ttl":{"title":"Seconds to live"}},"type":"object"}"#;
    assert_eq!(pruned(&schema, Lossless).to_string(), wanted);
}

#[test]
fn a_dialect_stays_where_it_changes_the_meaning() {
    assert_untouched(
        json!({"$schema": DRAFT_7, "properties": {"a": {"items": [{"type": "string"}]}}}),
    );
    assert_untouched(json!({"$schema": DRAFT_7, "dependencies": {"a": ["b"]}}));
    assert_untouched(json!({"$schema": DRAFT_7, "properties": {"a": {"$ref": "#", "minimum": 1}}}));
    assert_untouched(
        json!({"$schema": "http://json-schema.org/draft-04/schema#", "type": "object"}),
    );
}

#[test]
fn parameters_may_have_the_names_of_keywords() {
    let names = [
        "title",
        "description",
        "examples",
        "$schema",
        "required",
        "$defs",
    ];
    let properties = names.map(|name| (name, json!({"type": "string"})));
    assert_untouched(json!({"type": "object", "properties": Value::from_iter(properties)}));
}

#[test]
fn data_is_not_a_schema() {
    let data =
        json!({"title": "Note", "description": "The note.  ", "$schema": DRAFT_7, "required": []});
    for keyword in ["const", "default", "x-vendor"] {
        assert_untouched(json!({"properties": {"note": {keyword: data}}}));
    }
    assert_untouched(json!({"properties": {"note": {"enum": [data, data]}}}));
}

#[test]
fn only_unreachable_definitions_go() {
    let used = json!({
        "tree": {"items": {"anyOf": [{"$ref": "#/$defs/tree"}, {"$ref": "#/$defs/a~1b/items"}]}},
        "a/b": {"items": {"type": "string"}}
    });
    let wanted = json!({"properties": {"root": {"$ref": "#/$defs/tree"}}, "$defs": used});
    let mut schema = wanted.clone();
    schema["$defs"]["ping"] = json!({"$ref": "#/$defs/pong"});
    schema["$defs"]["pong"] = json!({"$ref": "#/$defs/ping"});
    schema["definitions"] = json!({"tree": {}});
    assert_eq!(pruned(&schema, Lossless), wanted);
}

#[test]
fn definitions_stay_when_a_reference_is_not_a_plain_pointer() {
    assert_untouched(json!({"items": {"$ref": "#leaf"}, "$defs": {"a": {"$anchor": "leaf"}}}));
    assert_untouched(json!({"items": {"$ref": "#/$defs/a%20b"}, "$defs": {"a b": {}}}));
}

#[test]
fn lean_drops_keywords_that_constrain_nothing_but_leaves_an_object_open() {
    let branches = json!([{"type": "object"}, {"type": "object"}]);
    let schema =
        json!({"required": [], "additionalProperties": true, "anyOf": branches, "oneOf": branches});
    assert_eq!(pruned(&schema, Lossless), schema);
    assert_eq!(
        pruned(&schema, Lean),
        json!({"additionalProperties": true, "anyOf": [{"type": "object"}], "oneOf": branches})
    );

    assert_untouched(json!({"additionalProperties": true, "unevaluatedProperties": false}));
    assert_untouched(json!({"anyOf": branches, "items": {"$ref": "#/anyOf/1"}}));
}

#[test]
fn lean_keeps_one_example_of_each_format() {
    let schema = json!({"examples": ["2031-01-02", "2032-03-04", "today", "never"]});
    assert_eq!(
        pruned(&schema, Lean)["examples"],
        json!(["2031-01-02", "today", "never"])
    );
}

#[test]
fn a_malformed_schema_passes_through() {
    assert_untouched(
        json!({"properties": [1], "description": 2, "title": {}, "$defs": 3, "anyOf": {}}),
    );
    assert_untouched(json!(true));
}
