//! Writing arrays and objects.

use super::{SchemaFragment, Shape, Writer};
use crate::json::{self, quote};
use crate::schema::{ArraySchema, Kind, Node, ObjectSchema, Property, Recursion, Types};

impl Writer<'_> {
    pub(super) fn array(&mut self, array: &ArraySchema) -> Result<SchemaFragment, String> {
        if let Some(fragment) = self.strict_form(array.strict_form.as_ref())? {
            return Ok(fragment);
        }
        let mut fragment = SchemaFragment::from(Shape::Typed("array"));
        if !array.positions.is_empty() {
            self.fail_if_strict("is a tuple without a fixed length")?;
            let positions = array.positions.iter().map(|node| self.node(node)).collect::<Result<Vec<_>, _>>()?;
            fragment.keywords.push("prefixItems", json::array(&positions));
        }
        // OpenAI wants `items` on every array, strict or not. An empty array can claim any type.
        let items = match array.items.kind {
            Kind::Any if array.size.max == Some(0) => self.node(&Kind::Boolean.into())?,
            _ => self.node(&array.items)?,
        };
        fragment.keywords.push("items", items);
        self.size(&mut fragment, array.size, "minItems", "maxItems");
        if array.unique {
            self.constrain(&mut fragment, "uniqueItems", "true".into(), true);
        }
        Ok(fragment)
    }

    pub(super) fn object(&mut self, object: &ObjectSchema) -> Result<SchemaFragment, String> {
        if let Some(fragment) = self.strict_form(object.strict_form.as_ref())? {
            return Ok(fragment);
        }
        if object.others.is_some() || !object.patterns.is_empty() {
            self.fail_if_strict("takes keys that it does not list")?;
        }
        let mut fragment = SchemaFragment::from(Shape::Typed("object"));
        let (mut properties, mut required) = (json::Object::new(), Vec::new());
        for property in object.properties.iter().filter(|property| !property.node.is_impossible()) {
            let name = property.alias.as_ref().filter(|_| self.rules.plain_names).unwrap_or(&property.name);
            self.path.push(property.name.clone());
            let (schema, is_required) = self.property(property)?;
            self.path.pop();
            properties.push(name, schema);
            if is_required {
                required.push(quote(name));
            }
            self.cost.properties += 1;
            self.cost.has_escapes |= quote(name).contains('\\');
            self.cost.optionals += usize::from(!is_required);
            self.cost.characters += name.chars().count();
        }
        if self.depth == 1 || !object.properties.is_empty() || (object.others.is_none() && object.patterns.is_empty()) {
            fragment.keywords.push("properties", properties.finish());
        }
        if !required.is_empty() || self.rules.all_required {
            fragment.keywords.push("required", json::array(&required));
        }
        self.other_keys(object, &mut fragment)?;
        self.size(&mut fragment, object.size, "minProperties", "maxProperties");
        Ok(fragment)
    }

    /// A property's schema, and whether it is listed as required.
    fn property(&mut self, property: &Property) -> Result<(String, bool), String> {
        let cycles = self.cycles;
        let mut fragment = self.fragment(&property.node)?;
        let mut required = property.required;
        let takes_null = self.schema.types(&property.node).meets(Types::NULL);
        self.null_values += usize::from(takes_null);
        if !required {
            if self.rules.all_required {
                if takes_null && !property.null_is_absent {
                    self.fail_if_strict("gives null and absence different meanings")?;
                }
                self.null_fillers += usize::from(!takes_null);
                (fragment.nullable, required) = (true, true);
            } else if property.null_is_absent {
                fragment.nullable = false;
            }
        }
        if self.rules.recursion == Recursion::Optional && self.in_definition && self.cycles > cycles {
            self.cycles = cycles;
            if std::mem::take(&mut required) {
                fragment.described.push("required".into());
            }
        }
        Ok((self.render(fragment).finish(), required))
    }

    fn other_keys(&mut self, object: &ObjectSchema, fragment: &mut SchemaFragment) -> Result<(), String> {
        let mut others = Vec::new();
        if let Some(node) = &object.others {
            others.push(self.node(node)?);
        }
        let mut patterns = json::Object::new();
        for (pattern, node) in &object.patterns {
            if self.rules.keeps("patternProperties") && self.rules.keeps_pattern(pattern) {
                patterns.push(&pattern.source, self.node(node)?);
            } else {
                fragment.described.push(format!("keys may match {}", pattern.source));
                others.push(self.node(node)?);
            }
        }
        if patterns.len() > 0 {
            fragment.keywords.push("patternProperties", patterns.finish());
        }
        let others = match &others[..] {
            [] => "false".into(),
            [only] => only.clone(),
            several => json::Object::new().with("anyOf", json::array(several)).finish(),
        };
        fragment.keywords.push("additionalProperties", others);
        if let Some(keys) = &object.keys {
            let keys = self.node(keys)?;
            self.constrain(fragment, "propertyNames", keys, true);
        }
        Ok(())
    }

    /// The strict form of a map or tuple, where the rules call for it.
    fn strict_form(&mut self, node: Option<&Node>) -> Result<Option<SchemaFragment>, String> {
        let Some(node) = node.filter(|_| self.rules.strict) else { return Ok(None) };
        self.strict_forms += 1;
        self.depth -= 1;
        let fragment = self.fragment(node);
        self.depth += 1;
        fragment.map(Some)
    }
}
