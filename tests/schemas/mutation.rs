//! Mistakes of the kinds that models make, applied at random places.

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Mutation {
    place: Index,
    kind: u8,
    pick: Index,
}

pub fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let one = (any::<Index>(), 0..8_u8, any::<Index>()).prop_map(|(place, kind, pick)| Mutation { place, kind, pick });
    prop::collection::vec(one, 0..3)
}

/// The arguments stay an object.
pub fn mutate(mut arguments: Value, mutations: &[Mutation]) -> Value {
    for Mutation { place, kind, pick } in mutations {
        let mut places = Vec::new();
        pointers(&arguments, String::new(), &mut places);
        let place = place.get(&places);
        let odd = json!([null, true, 0, 1, -1, 7, 256, 5.0, 5.5, 1e30, 1e300, 4_294_967_296_u64, u64::MAX, i64::MIN,
            "", "7", "false", "a", "RED", "é", "[1]", [], [1, 1], [null], {}, { "a": 1 }]);
        let odd = pick.get(odd.as_array().unwrap()).clone();
        match (kind, arguments.pointer_mut(place).unwrap()) {
            (0 | 1, Value::Object(map)) if !map.is_empty() => {
                let key = map.keys().nth(pick.index(map.len())).unwrap().clone();
                let value = map.remove(&key).unwrap();
                map.extend((*kind == 1).then(|| (key.to_uppercase(), value)));
            }
            (2, Value::Object(map)) => drop(map.insert(pick.get(&["a", "b", "7", "extra"]).to_string(), odd)),
            _ if place.is_empty() => {}
            (0, Value::Array(list)) => drop(list.pop()),
            (1, Value::Array(list)) => list.extend(list.first().cloned()),
            (2, Value::Array(list)) => list.push(odd),
            (0, Value::String(text)) => *text = text.to_uppercase(),
            (1, Value::String(text)) => text.push('x'),
            (3, value) => *value = value.to_string().into(),
            (4, value) => *value = Value::Null,
            (_, value) => *value = odd,
        }
    }
    arguments
}

fn pointers(value: &Value, here: String, found: &mut Vec<String>) {
    for (index, item) in crate::judge::items(value).iter().enumerate() {
        pointers(item, format!("{here}/{index}"), found);
    }
    for (key, member) in crate::judge::members(value) {
        pointers(member, format!("{here}/{}", key.replace('~', "~0").replace('/', "~1")), found);
    }
    found.push(here);
}
