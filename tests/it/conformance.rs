//! Checks the exchanges that the stand-in recorded during the other tests against GitHub's description of its API.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use autotester::demo::{Hub, RuleKind};
use serde_json::{Value, json};

/// An OpenAPI 3.0 document, and as much of its schema language as GitHub uses.
struct Description(Value);

type Verdict = Result<(), String>;

fn ensure(condition: bool, complaint: impl FnOnce() -> String) -> Verdict {
    if condition { Ok(()) } else { Err(complaint()) }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("${variable} is not set")).into()
}

impl Description {
    fn load() -> Self {
        let path = folder("AUTOTESTER_NODE_MODULES").join("@octokit/openapi/generated/api.github.com.json");
        Self(serde_json::from_slice(&std::fs::read(path).expect("@octokit/openapi")).unwrap())
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        node["$ref"].as_str().map_or(node, |path| self.0.pointer(&path[1..]).expect("a valid reference"))
    }

    fn schema_of<'a>(&'a self, message: &'a Value) -> &'a Value {
        &self.resolve(message)["content"]["application/json"]["schema"]
    }

    /// The most specific operation that matches. A final `{ref}` may hold slashes.
    fn operation(&self, method: &str, path: &str) -> Option<&Value> {
        // Renamed repositories redirect to this form, which the description leaves out.
        let path = path.replacen("/repositories/", "/repos/owner/", 1);
        let matches = |template: &str| {
            let parts: Vec<_> = template.split('/').collect();
            let segments: Vec<_> = path.splitn(parts.len() + usize::from(!template.ends_with("{ref}")), '/').collect();
            let fits = |(part, segment): (&&str, &&str)| part.starts_with('{') || part == segment;
            parts.len() == segments.len() && parts.iter().zip(&segments).all(fits)
        };
        let candidates = self.0["paths"].as_object()?.iter().filter(|(template, _)| matches(template));
        let operations = candidates.filter_map(|(template, item)| Some((template, item.get(method.to_lowercase())?)));
        let literals = |template: &str| template.split('/').filter(|part| !part.starts_with('{')).count();
        operations.max_by_key(|(template, _)| literals(template)).map(|(_, operation)| operation)
    }

    fn check_exchange(&self, exchange: &Value) -> Verdict {
        let [method, path, query] = ["method", "path", "query"].map(|field| exchange[field].as_str().unwrap());
        let operation = self.operation(method, path).ok_or("no such operation")?;
        for (name, text) in url::form_urlencoded::parse(query.as_bytes()) {
            let parameter = items(&operation["parameters"]).map(|p| self.resolve(p)).find(|p| p["name"] == *name);
            let schema = &parameter.ok_or(format!("no parameter {name}"))?["schema"];
            let number = text.parse::<u64>().ok().filter(|_| schema["type"] == "integer");
            self.check(schema, &number.map_or(json!(text), Value::from), &name, true)?;
        }
        if !exchange["request"].is_null() || operation["requestBody"]["required"] == true {
            ensure(operation["requestBody"].is_object(), || "takes no body".into())?;
            self.check(self.schema_of(&operation["requestBody"]), &exchange["request"], "request", true)?;
        }
        let described = operation["responses"].get(exchange["status"].to_string());
        let basic_error = json!({"$ref": "#/components/schemas/basic-error"});
        let schema = match (exchange["status"].as_u64(), described) {
            (None | Some(304), _) => return Ok(()),
            (_, Some(response)) => self.schema_of(response),
            // Any call can be redirected, unauthorised or limited; the description lists that for few.
            (Some(300..), None) => &basic_error,
            (Some(status), None) => return Err(format!("never answers {status}")),
        };
        self.check(schema, &exchange["response"], "response", false)
    }

    /// `closed` refuses fields that the schema does not name, which GitHub would silently ignore.
    fn check(&self, schema: &Value, value: &Value, at: &str, closed: bool) -> Verdict {
        let schema = self.resolve(schema);
        // A deleted fork is null on GitHub, although the description does not allow for it.
        if value.is_null() && (schema["nullable"] == true || at.ends_with(".head.repo")) {
            return Ok(());
        }
        // GitHub concludes a check run as stale after 14 days, which the description lists only for requests.
        if value == "stale" && at.starts_with("response") && at.ends_with(".conclusion") {
            return Ok(());
        }
        let typed = match schema["type"].as_str() {
            Some("object") => value.is_object(),
            Some("array") => value.is_array(),
            Some("string") => value.is_string(),
            Some("integer") => value.is_i64(),
            Some("number") => value.is_number(),
            Some("boolean") => value.is_boolean(),
            _ => true,
        };
        ensure(typed, || format!("{at} is no {}", schema["type"]))?;
        let listed = schema["enum"].as_array().is_none_or(|values| values.contains(value));
        ensure(listed, || format!("{at} cannot be {value}"))?;
        let well_formed = match (schema["format"].as_str(), value.as_str()) {
            (Some("date-time"), Some(text)) => text.parse::<jiff::Timestamp>().is_ok(),
            (Some("uri"), Some(text)) => url::Url::parse(text).is_ok(),
            _ => true,
        };
        ensure(well_formed, || format!("{at} is no {}", schema["format"]))?;
        let size = || value.as_str().map_or(items(value).count(), |text| text.chars().count()) as u64;
        let [least, most] = [["minLength", "minItems"], ["maxLength", "maxItems"]]
            .map(|keywords| keywords.iter().find_map(|keyword| schema[keyword].as_u64()));
        let sized = least.is_none_or(|least| size() >= least) && most.is_none_or(|most| size() <= most);
        ensure(sized, || format!("{at} is too long or too short"))?;

        items(&schema["allOf"]).try_for_each(|part| self.check(part, value, at, false))?;
        let passing = |keyword: &str| {
            let options = schema[keyword].as_array()?;
            Some(options.iter().filter(|option| self.check(option, value, at, closed).is_ok()))
        };
        ensure(passing("anyOf").is_none_or(|mut fits| fits.next().is_some()), || format!("{at} fits no anyOf"))?;
        ensure(passing("oneOf").is_none_or(|fits| fits.count() == 1), || format!("{at} fits no single oneOf"))?;

        items(value).try_for_each(|item| self.check(&schema["items"], item, &format!("{at}[]"), closed))?;
        let Some(fields) = value.as_object() else { return Ok(()) };
        for name in items(&schema["required"]).filter_map(Value::as_str) {
            ensure(fields.contains_key(name), || format!("{at} lacks {name}"))?;
        }
        let others = &schema["additionalProperties"];
        let open = if others.is_null() { !closed || schema["properties"].is_null() } else { *others != false };
        fields.iter().try_for_each(|(name, field)| {
            let known = schema["properties"].get(name).or(open.then_some(others));
            self.check(
                known.ok_or_else(|| format!("{at} has no field {name}"))?,
                field,
                &format!("{at}.{name}"),
                closed,
            )
        })
    }
}

#[test]
#[ignore = "needs @octokit/openapi under $AUTOTESTER_NODE_MODULES, and an earlier test run with $AUTOTESTER_RECORD"]
fn recorded_exchanges_match_githubs_description() {
    let description = Description::load();
    let (mut count, mut faults) = (0, BTreeSet::new());
    for file in std::fs::read_dir(folder("AUTOTESTER_RECORD")).expect("recordings") {
        let mut recording = BufReader::new(std::fs::File::open(file.unwrap().path()).unwrap());
        let mut line = Vec::new();
        // A line without its end is still being written by another test.
        while recording.read_until(b'\n', &mut line).unwrap() > 0 && line.ends_with(b"\n") {
            let exchange: Value = serde_json::from_slice(&std::mem::take(&mut line)).unwrap();
            let fault = description.check_exchange(&exchange).err();
            faults.extend(fault.map(|fault| format!("{} {}: {fault}", exchange["method"], exchange["path"])));
            count += 1;
        }
    }
    assert!(count > 0, "nothing was recorded");
    assert!(faults.is_empty(), "{faults:#?}");
    println!("{count} exchanges match");
}

#[test]
#[ignore = "needs @octokit/openapi under $AUTOTESTER_NODE_MODULES"]
fn the_check_notices_wrong_exchanges() {
    let description = Description::load();
    let good = json!({"method": "POST", "path": "/repos/o/r/statuses/abc", "query": "", "request": {"state": "error"}});
    assert_eq!(description.check_exchange(&good), Ok(()));
    for (change, complaint) in [
        (json!({"path": "/repos/o/r/status/abc"}), "no such operation"),
        (json!({"query": "page=2"}), "no parameter page"),
        (json!({"request": {"state": "green"}}), "request.state cannot be \"green\""),
        (json!({"request": {"state": "error", "url": ""}}), "request has no field url"),
        (json!({"request": {"state": "error", "context": 1}}), "request.context is no \"string\""),
        (json!({"status": 200}), "never answers 200"),
        (json!({"status": 201, "response": {}}), "response lacks url"),
    ] {
        let mut exchange = good.clone();
        exchange.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        assert_eq!(description.check_exchange(&exchange), Err(complaint.into()));
    }
}

#[test]
#[ignore = "needs @octokit/openapi under $AUTOTESTER_NODE_MODULES"]
fn the_deliveries_of_a_merge_group_match_githubs_description() {
    let description = Description::load();
    let hub = Hub::start().unwrap();
    let repo = hub.create_repo("example/kernels", [("README", "")]);
    repo.require_merge_queue("main", "merge");
    repo.require_checks(RuleKind::Ruleset, &["tests"]);
    repo.propose("author", [("a.c", "")]).enqueue("example");
    for (name, reason) in [("checks-requested", None), ("destroyed", Some("dequeued"))] {
        let schema = json!({"$ref": format!("#/components/schemas/webhook-merge-group-{name}")});
        let event = repo.merge_group_event(&repo.groups()[0], reason);
        assert_eq!(description.check(&schema, &event, name, false), Ok(()));
    }
}
