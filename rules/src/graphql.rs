//! The fields that a GraphQL mutation calls, in a request's text or in the JSON around it.

/// The names of the outermost fields of each mutation. Arguments and results are passed over.
pub fn mutation_fields(text: &str) -> Vec<String> {
    let mut fields = Vec::new();
    if !text.contains("mutation") {
        return fields;
    }
    let text = text.replace("\\n", " ").replace("\\t", " ").replace("\\r", " ");
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once("mutation") {
        let is_word = !before.ends_with(is_name_character) && !after.starts_with(is_name_character);
        rest = if is_word { read_operation(after, &mut fields) } else { after };
    }
    fields
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Reads from after the keyword to the end of the operation, and returns what follows.
fn read_operation<'t>(mut rest: &'t str, fields: &mut Vec<String>) -> &'t str {
    let mut braces = 0usize;
    let mut parentheses = 0usize;
    let mut in_string = false;
    while let Some(character) = rest.chars().next() {
        let name_length = rest.find(|next| !is_name_character(next)).unwrap_or(rest.len());
        let (token, after) = rest.split_at(name_length.max(character.len_utf8()));
        rest = after;
        match character {
            '"' if parentheses > 0 => in_string = !in_string,
            _ if in_string => {}
            '(' => parentheses += 1,
            ')' => parentheses = parentheses.saturating_sub(1),
            _ if parentheses > 0 => {}
            '{' => braces += 1,
            '}' if braces > 1 => braces -= 1,
            // A quote here ends the string in which the keyword was only a word.
            '}' | '"' => break,
            _ => {
                let is_alias = after.trim_start().starts_with(':');
                if braces == 1 && name_length > 0 && !is_alias {
                    fields.push(token.to_owned());
                }
            }
        }
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::mutation_fields;

    #[test]
    fn only_the_outermost_fields_of_a_mutation_count() {
        for (text, fields) in [
            (r#"{"query": "mutation {\ndeleteApp(id: \"a)\") { ok } b }"}"#, "deleteApp b"),
            (
                "mutation Delete($in: In = {a: 1}) { deleted: update(in: $in) { deleted } }",
                "update",
            ),
            ("query { a } mutation{b} mutation{c}", "b c"),
            ("{ mutations { deleteApp } permutation { deleteApp } }", ""),
            (r#"{"title": "a mutation", "body": {delete}}"#, ""),
        ] {
            assert_eq!(mutation_fields(text).join(" "), fields, "{text}");
        }
    }
}
