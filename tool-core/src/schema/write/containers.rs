//! Writing arrays and objects.

use super::{Draft, Form, Writer};
use crate::json::{self, quote};
use crate::schema::{Array, Kind, Node, Object, Property, Recursion, Types};

impl Writer<'_> {
    pub(super) fn array(&mut self, array: &Array) -> Result<Draft, String> {
        if let Some(draft) = self.respelled(array.respelled.as_ref())? {
            return Ok(draft);
        }
        let mut draft = Draft::from(Form::Typed("array"));
        if !array.positions.is_empty() {
            self.refuse("is a tuple without a fixed length")?;
            let positions = array.positions.iter().map(|node| self.node(node)).collect::<Result<Vec<_>, _>>()?;
            draft.keywords.push("prefixItems", json::array(&positions));
        }
        // OpenAI wants `items` on every array, strict or not. An empty array can claim any type.
        let items = match array.items.kind {
            Kind::Any if array.size.max == Some(0) => self.node(&Kind::Boolean.into())?,
            _ => self.node(&array.items)?,
        };
        draft.keywords.push("items", items);
        self.size(&mut draft, array.size, "minItems", "maxItems");
        if array.unique {
            self.constrain(&mut draft, "uniqueItems", "true".into(), true);
        }
        Ok(draft)
    }

    pub(super) fn object(&mut self, object: &Object) -> Result<Draft, String> {
        if let Some(draft) = self.respelled(object.respelled.as_ref())? {
            return Ok(draft);
        }
        if object.others.is_some() || !object.patterns.is_empty() {
            self.refuse("takes keys that it does not list")?;
        }
        let mut draft = Draft::from(Form::Typed("object"));
        let (mut properties, mut required) = (json::Object::new(), Vec::new());
        for property in object.properties.iter().filter(|property| !property.node.is_impossible()) {
            let name = property.alias.as_ref().filter(|_| self.rules.plain_names).unwrap_or(&property.name);
            self.path.push(property.name.clone());
            let (schema, is_required) = self.property(property)?;
            self.path.pop();
            properties.push(name, schema);
            required.extend(is_required.then(|| quote(name)));
            self.cost.properties += 1;
            self.cost.has_escapes |= quote(name).contains('\\');
            self.cost.optionals += usize::from(!is_required);
            self.cost.characters += name.chars().count();
        }
        if self.depth == 1 || !object.properties.is_empty() || (object.others.is_none() && object.patterns.is_empty()) {
            draft.keywords.push("properties", properties.finish());
        }
        if !required.is_empty() || self.rules.all_required {
            draft.keywords.push("required", json::array(&required));
        }
        self.other_keys(object, &mut draft)?;
        self.size(&mut draft, object.size, "minProperties", "maxProperties");
        Ok(draft)
    }

    /// A property's schema, and whether it is listed as required.
    fn property(&mut self, property: &Property) -> Result<(String, bool), String> {
        let cycles = self.cycles;
        let mut draft = self.draft(&property.node)?;
        let mut required = property.required;
        let takes_null = self.schema.types(&property.node).meets(Types::NULL);
        self.null_values += usize::from(takes_null);
        if !required {
            if self.rules.all_required {
                if takes_null && !property.null_is_absent {
                    self.refuse("gives null and absence different meanings")?;
                }
                self.null_fillers += usize::from(!takes_null);
                (draft.nullable, required) = (true, true);
            } else if property.null_is_absent {
                draft.nullable = false;
            }
        }
        if self.rules.recursion == Recursion::Optional && self.in_definition && self.cycles > cycles {
            self.cycles = cycles;
            draft.moved.extend(std::mem::take(&mut required).then(|| "required".into()));
        }
        Ok((self.render(draft).finish(), required))
    }

    fn other_keys(&mut self, object: &Object, draft: &mut Draft) -> Result<(), String> {
        let mut others = Vec::new();
        if let Some(node) = &object.others {
            others.push(self.node(node)?);
        }
        let mut patterns = json::Object::new();
        for (pattern, node) in &object.patterns {
            if self.rules.keeps("patternProperties") && self.rules.keeps_pattern(pattern) {
                patterns.push(&pattern.source, self.node(node)?);
            } else {
                draft.moved.push(format!("keys may match {}", pattern.source));
                others.push(self.node(node)?);
            }
        }
        if patterns.len() > 0 {
            draft.keywords.push("patternProperties", patterns.finish());
        }
        let others = match &others[..] {
            [] => "false".into(),
            [only] => only.clone(),
            several => json::Object::new().with("anyOf", json::array(several)).finish(),
        };
        draft.keywords.push("additionalProperties", others);
        if let Some(keys) = &object.keys {
            let keys = self.node(keys)?;
            self.constrain(draft, "propertyNames", keys, true);
        }
        Ok(())
    }

    /// The strict spelling of a map or tuple, where the rules call for it.
    fn respelled(&mut self, spelling: Option<&Node>) -> Result<Option<Draft>, String> {
        let Some(node) = spelling.filter(|_| self.rules.strict) else { return Ok(None) };
        self.respellings += 1;
        self.depth -= 1;
        let draft = self.draft(node);
        self.depth += 1;
        draft.map(Some)
    }
}
