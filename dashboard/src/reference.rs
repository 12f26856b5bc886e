//! The API reference: the OpenAPI document, laid out for reading. Like the document, it needs no token.

use askama::Template;
use axum::{extract::State, http::StatusCode, response::Response};
use serde_json::Value;

use crate::{
    App,
    page::{PageContext, render},
};

const JSON: &str = "application/json";
/// Ends an example of a schema that contains itself.
const MAX_EXAMPLE_DEPTH: usize = 8;

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference<'a> {
    page: &'a PageContext,
    document: Document<'a>,
}

#[derive(Clone, Copy)]
struct Document<'a>(&'a Value);

struct Group<'a> {
    name: &'a str,
    description: &'a str,
    operations: Vec<Operation<'a>>,
}

struct Operation<'a> {
    id: &'a str,
    method: &'a str,
    path: &'a str,
    summary: &'a str,
    description: &'a str,
    parameters: Vec<Member<'a>>,
    body: Vec<Member<'a>>,
    successes: Vec<Member<'a>>,
    errors: Vec<Member<'a>>,
    curl: String,
    answer: Option<String>,
}

struct Object<'a> {
    name: &'a str,
    description: &'a str,
    fields: Vec<Member<'a>>,
}

/// A parameter, a field or a status.
struct Member<'a> {
    name: &'a str,
    kind: String,
    /// The schema that `kind` speaks of.
    object: Option<&'a str>,
    required: bool,
    description: &'a str,
}

pub(crate) async fn show(State(service): App, page: PageContext) -> Response {
    let document = linkstone_api::openapi(service.core.base_url());
    render(StatusCode::OK, &Reference { page: &page, document: Document(&document) })
}

impl<'a> Document<'a> {
    fn server(self) -> &'a str {
        text(&self.0["servers"][0]["url"])
    }

    fn introduction(self) -> impl Iterator<Item = &'a str> {
        text(&self.0["info"]["description"]).split("\n\n")
    }

    fn about_tokens(self) -> &'a str {
        text(&self.0["components"]["securitySchemes"]["token"]["description"])
    }

    fn groups(self) -> Vec<Group<'a>> {
        let group = |tag: &'a Value| {
            let all = entries(&self.0["paths"])
                .flat_map(|(path, methods)| entries(methods).map(move |(method, spec)| (path, method, spec)));
            let own = all.filter(|(.., spec)| spec["tags"][0] == tag["name"]);
            let operations = own.map(|(path, method, spec)| self.operation(path, method, spec)).collect();
            Group { name: text(&tag["name"]), description: text(&tag["description"]), operations }
        };
        items(&self.0["tags"]).map(group).collect()
    }

    fn objects(self) -> Vec<Object<'a>> {
        let object = |(name, schema): (_, &'a Value)| Object {
            name,
            description: text(&schema["description"]),
            fields: self.fields(schema),
        };
        entries(&self.0["components"]["schemas"]).map(object).collect()
    }

    fn operation(self, path: &'a str, method: &'a str, spec: &'a Value) -> Operation<'a> {
        let parameter = |parameter: &'a Value| {
            let member =
                member(text(&parameter["name"]), &parameter["schema"], parameter["required"] == true);
            Member {
                kind: format!("{} in {}", member.kind, text(&parameter["in"])),
                description: text(&parameter["description"]),
                ..member
            }
        };
        let response = |(status, response): (_, &'a Value)| {
            let (media_type, content) = entries(&response["content"]).next().unwrap_or(("", &Value::Null));
            let member = Member {
                description: text(&response["description"]),
                ..member(status, &content["schema"], false)
            };
            if media_type == JSON { member } else { Member { kind: media_type.to_owned(), ..member } }
        };
        let (successes, errors) =
            entries(&spec["responses"]).map(response).partition(|response| response.name < "400");
        let answer = entries(&spec["responses"])
            .find_map(|(_, response)| self.example(&response["content"][JSON]["schema"], 0));
        Operation {
            id: text(&spec["operationId"]),
            method,
            path,
            summary: text(&spec["summary"]),
            description: text(&spec["description"]),
            parameters: items(&spec["parameters"]).map(parameter).collect(),
            body: self.fields(&spec["requestBody"]["content"][JSON]["schema"]),
            successes,
            errors,
            curl: self.curl(path, method, spec),
            answer: answer.map(|answer| format!("{answer:#}")),
        }
    }

    fn curl(self, path: &str, method: &str, spec: &'a Value) -> String {
        let verb = if method == "get" { String::new() } else { format!("-X {} ", method.to_uppercase()) };
        // curl would take `{name}` for a pattern, and send `name`.
        let host = if path.starts_with("/v1/blocks") { "$BLOCKED_HOST" } else { "$DOMAIN" };
        let path = path
            .replace("{id}", "$ID")
            .replace("{host}", host)
            .replace("{name}", "$OWNER")
            .replace("{email}", "$EMAIL");
        let mut lines = vec![format!("curl {verb}\"{}{path}\"", self.server())];
        if spec["security"].is_null() {
            lines.push("-H \"Authorization: Bearer $TOKEN\"".to_owned());
        }
        match entries(&spec["requestBody"]["content"]).next() {
            Some((JSON, content)) => {
                let body = self.example(&content["schema"], 0).unwrap_or_default();
                lines.push(format!(
                    "--json '{}'",
                    format!("{body:#}").replace('\'', "'\\''").replace('\n', "\n  ")
                ));
            }
            Some(_) => lines.push("--data-binary @\"$FILE\"".to_owned()),
            None => {}
        }
        lines.join(" \\\n  ")
    }

    /// Required ones first.
    fn fields(self, schema: &'a Value) -> Vec<Member<'a>> {
        let schema = self.resolve(schema);
        let place = |name| items(&schema["required"]).position(|required| required == name);
        let mut fields: Vec<_> = entries(&schema["properties"])
            .map(|(name, field)| member(name, field, place(name).is_some()))
            .collect();
        fields.sort_by_key(|field| place(field.name).unwrap_or(usize::MAX));
        fields
    }

    /// Put together from the examples of the fields. An optional field without one is left out.
    fn example(self, schema: &'a Value, depth: usize) -> Option<Value> {
        let schema = self.resolve(schema);
        if let Some(example) = schema.get("example") {
            return Some(example.clone());
        }
        let inner = |schema| (depth < MAX_EXAMPLE_DEPTH).then(|| self.example(schema, depth + 1)).flatten();
        if let Some(item) = schema.get("items") {
            return Some(inner(item).into_iter().collect());
        }
        let field = |(name, field): (&'a str, &'a Value)| {
            let is_required = items(&schema["required"]).any(|required| required == name);
            let empty = match text(&field["type"]) {
                "boolean" => false.into(),
                "integer" => 0.into(),
                _ => Value::Null,
            };
            let value =
                if is_required { Some(inner(field).unwrap_or(empty)) } else { field.get("example").cloned() };
            Some((name, value?))
        };
        schema.get("properties").map(|fields| entries(fields).filter_map(field).collect())
    }

    fn resolve(self, schema: &'a Value) -> &'a Value {
        let schema = without_null(schema);
        text(&schema["$ref"]).strip_prefix('#').and_then(|pointer| self.0.pointer(pointer)).unwrap_or(schema)
    }
}

fn member<'a>(name: &'a str, schema: &'a Value, required: bool) -> Member<'a> {
    let inner = without_null(schema);
    let element = inner.get("items").unwrap_or(inner);
    let object = text(&element["$ref"]).rsplit_once('/').map(|(_, name)| name);
    let plain = match text(&element["format"]) {
        format @ ("date-time" | "uuid") => Some(format),
        _ => element["type"].as_str().or(element["type"][0].as_str()),
    };
    let is_nullable = schema.get("oneOf").is_some() || items(&schema["type"]).any(|kind| kind == "null");
    let kind = [
        if inner.get("items").is_some() { "list of " } else { "" },
        object.or(plain).unwrap_or_default(),
        if is_nullable { " or null" } else { "" },
    ];
    let description = schema["description"].as_str().unwrap_or(text(&inner["description"]));
    Member { name, kind: kind.concat(), object, required, description }
}

/// A reference that may be null is written as a choice between the two.
fn without_null(schema: &Value) -> &Value {
    items(&schema["oneOf"]).find(|choice| choice["type"] != "null").unwrap_or(schema)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_of_the_document_is_laid_out() {
        let document = linkstone_api::openapi(&"https://example.com/s".parse().unwrap());
        let groups = Document(&document).groups();
        let operations: Vec<_> = groups.iter().flat_map(|group| &group.operations).collect();
        assert_eq!(
            operations.len(),
            entries(&document["paths"]).flat_map(|(_, methods)| entries(methods)).count()
        );

        let create = operations.iter().find(|operation| operation.id == "createLink").unwrap();
        assert!(
            create.curl.starts_with("curl -X POST \"https://example.com/s/v1/links\""),
            "{}",
            create.curl
        );
        assert_eq!((create.body[0].name, create.body[0].required), ("destination", true));
        assert!(create.body.iter().any(|field| field.kind == "list of string or null"));
        assert_eq!(create.successes[0].object, Some("Link"));
        assert!(create.answer.as_ref().unwrap().contains("\"short_url\": \"https://"));
    }
}
