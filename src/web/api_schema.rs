//! The JSON Schema of what `/api` answers, generated from the routes' own types.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::routes::routes;

const DESCRIPTION: &str = "Each property is a route of the dashboard, with the schema of its answer. Fields may be \
                           added, but those here keep their names and meaning. What is unknown is null, and what is \
                           for people may be reworded. An error has a status from 400 up, and the one field `error`.";

pub fn api_schema() -> Value {
    let settings = SchemaSettings::draft07().for_serialize();
    let dialect = settings.meta_schema.clone();
    let mut generator = settings.into_generator();
    let answers =
        routes().into_iter().filter_map(|route| Some((route.path.into(), route.schema?(&mut generator).into())));
    let answers = Map::from_iter(answers);
    json!({
        "$schema": dialect,
        "title": "autotester's API",
        "description": DESCRIPTION,
        "properties": answers,
        "definitions": generator.take_definitions(true),
    })
}
