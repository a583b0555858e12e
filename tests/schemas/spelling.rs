//! Writing a value as a model would that had been shown one dialect's schema.

use serde_json::{Map, Value, json};

use crate::judge::{has_type, items, members, requires, resolve};

/// `None` if the value has no spelling of that shape. Limits are left to the validator.
pub fn spell(value: &Value, root: &Value) -> Option<Value> {
    Speller(root).value(value, root)
}

struct Speller<'a>(&'a Value);

impl Speller<'_> {
    fn value(&self, value: &Value, node: &Value) -> Option<Value> {
        if let Some(target) = node["$ref"].as_str() {
            return self.value(value, resolve(self.0, target)?);
        }
        if let Some(branches) = node["anyOf"].as_array() {
            // The shortest spelling is the one that adds no null for a property of another branch.
            return branches
                .iter()
                .filter_map(|branch| self.value(value, branch))
                .min_by_key(|spelt| spelt.to_string().len());
        }
        if let Some(choices) = node["enum"].as_array() {
            return choices.contains(value).then(|| value.clone());
        }
        let fits = match value {
            _ if node.get("type").is_none() => *node != false,
            Value::Object(map) if has_type(node, "array") => {
                let pairs = map.iter().map(|(key, value)| json!({ "key": key, "value": value }));
                return node["items"]["properties"].get("key").and_then(|_| self.value(&pairs.collect(), node));
            }
            Value::Array(list) if has_type(node, "object") => {
                let positions = list.iter().enumerate().map(|(index, item)| (index.to_string(), item.clone()));
                return node["properties"].get("0").and_then(|_| self.object(&positions.collect(), node));
            }
            Value::Object(map) if has_type(node, "object") => return self.object(map, node),
            Value::Array(list) if has_type(node, "array") => {
                let schemas = items(&node["prefixItems"]).iter().chain(std::iter::repeat(&node["items"]));
                return list.iter().zip(schemas).map(|(item, node)| self.value(item, node)).collect();
            }
            Value::Null => has_type(node, "null"),
            Value::Bool(_) => has_type(node, "boolean"),
            Value::Number(number) => has_type(node, "number") || (has_type(node, "integer") && !number.is_f64()),
            Value::String(_) => has_type(node, "string"),
            _ => false,
        };
        fits.then(|| value.clone())
    }

    fn object(&self, map: &Map<String, Value>, node: &Value) -> Option<Value> {
        let mut spelt = Map::new();
        for (key, value) in map {
            let alias = key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            let listed = [key, &alias].into_iter().find_map(|name| Some((name, node["properties"].get(name)?)));
            let other =
                members(&node["patternProperties"]).next().map_or(&node["additionalProperties"], |(_, node)| node);
            let (name, schema) = listed.unwrap_or((key, other));
            match self.value(value, schema) {
                Some(value) => drop(spelt.insert(name.clone(), value)),
                None if value.is_null() && listed.is_some() && !requires(node, name) => {}
                None => return None,
            }
        }
        for (name, schema) in members(&node["properties"]) {
            if requires(node, name) && !spelt.contains_key(name) {
                spelt.insert(name.clone(), self.value(&Value::Null, schema)?);
            }
        }
        Some(spelt.into())
    }
}
