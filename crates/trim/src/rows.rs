//! The rows of a result, whatever its shape, for `read_more` to query.

use std::collections::HashMap;

use crate::json::{Document, Node};

/// A result's main list as a table. Every row has one cell for each column.
pub(crate) struct Rows {
    /// The fields of a nested record have dotted names, as in `author.login`.
    pub(crate) columns: Vec<String>,
    pub(crate) cells: Vec<Vec<Cell>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Cell {
    /// The value is null, or the row does not have the field.
    Null,
    Bool(bool),
    /// A number with the digits that it was written with.
    Number(String),
    /// A string, or a list as compact JSON.
    Text(String),
}

/// The rows of `text`, or of the value at `pointer`. The error is a message for the model.
pub(crate) fn rows(text: &str, pointer: &str) -> Result<Rows, String> {
    let document = Document::read(text).ok_or("This result has no rows.")?;
    let list = document
        .root
        .at(pointer)
        .ok_or("Nothing is at this pointer.")?;
    let mut columns = HashMap::new();
    let mut cells = Vec::new();
    for item in list.items() {
        let mut row = Vec::new();
        for (key, value) in item.members() {
            let next = columns.len();
            let column = *columns.entry(key.to_string()).or_insert(next);
            row.resize(row.len().max(column + 1), Cell::Null);
            row[column] = match value {
                Node::Literal(word) if word == "null" => Cell::Null,
                Node::Literal(word) => word
                    .parse()
                    .map_or(Cell::Number(word.to_string()), Cell::Bool),
                other => Cell::Text(other.text().unwrap_or_default().to_owned()),
            };
        }
        cells.push(row);
    }
    cells
        .iter_mut()
        .for_each(|row| row.resize(columns.len(), Cell::Null));
    let mut columns: Vec<_> = columns.into_iter().collect();
    columns.sort_by_key(|(_, at)| *at);
    let columns = columns.into_iter().map(|(name, _)| name).collect();
    Ok(Rows { columns, cells })
}
