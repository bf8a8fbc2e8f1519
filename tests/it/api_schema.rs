//! The schema of the dashboard's JSON.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::crash_rig::exits_with;
use crate::scene::Scene;
use crate::web::{MATRIX, get};

fn committed() -> String {
    std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/schemas/api.json")).unwrap()
}

#[test]
fn the_committed_schema_is_current() {
    let printed = exits_with(0, &Scene::new(MATRIX), &["schema", "api"]);
    assert!(printed == committed(), "run: cargo run -- schema api >deploy/schemas/api.json");
}

/// Whether `value` fits `schema` and has no field beyond it, by the few keywords that the generator uses.
fn fits(value: &Value, schema: &Value, root: &Value) -> bool {
    if let Some(target) = schema["$ref"].as_str() {
        return fits(value, root.pointer(&target[1..]).unwrap(), root);
    } else if let Some(parts) = schema["allOf"].as_array() {
        return parts.iter().all(|part| fits(value, part, root));
    } else if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        return choices.iter().any(|choice| fits(value, choice, root));
    } else if let Some(words) = schema["enum"].as_array() {
        return words.contains(value);
    } else if let Some(word) = schema.get("const") {
        return word == value;
    }
    let may_be =
        |name: &str| schema["type"] == name || schema["type"].as_array().is_some_and(|it| it.contains(&name.into()));
    match value {
        Value::Null => may_be("null"),
        Value::Bool(_) => may_be("boolean"),
        Value::Number(number) => may_be("number") || may_be("integer") && !number.is_f64(),
        Value::String(_) => may_be("string"),
        Value::Array(items) => may_be("array") && items.iter().all(|item| fits(item, &schema["items"], root)),
        Value::Object(fields) => {
            let schema_of = |name: &String| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            required.all(|name| fields.contains_key(name))
                && fields.iter().all(|(name, field)| fits(field, schema_of(name), root))
        }
    }
}

#[test]
fn every_route_of_the_api_answers_as_the_schema_says() {
    let scene = Scene::on_the_web(MATRIX, "");
    scene.hostile_pull();
    let answer = |path: &str| serde_json::from_str::<Value>(&get(scene.dashboard(), path).body).unwrap();
    let root: Value = serde_json::from_str(&committed()).unwrap();
    let described = root["properties"].as_object().unwrap();
    let routes: BTreeSet<String> = serde_json::from_value(answer("/api")["paths"].take()).unwrap();
    assert_eq!(routes, described.keys().cloned().collect());
    for (route, schema) in described {
        let mut answer = answer(&format!("{}?q=e", route.replace("{id}", "1")));
        assert!(fits(&answer, schema, &root), "{route}: {answer}");
        answer["unknown"] = true.into();
        assert!(!fits(&answer, schema, &root), "{route}");
    }
}
