//! A page's largest table as rows, for `read_more` to query.

use super::node::Node;
use super::parse::Snapshot;
use super::tidy::tidy;
use crate::rows::{Cell, Rows, unnamed};

/// Returns `None` if `text` is not a snapshot, or if its tree has no rows.
pub(crate) fn table(text: &str) -> Option<Rows> {
    let snapshot = Snapshot::read(text)?;
    let roots = tidy(snapshot.roots, snapshot.dialect);
    let mut largest = Vec::new();
    for root in &roots {
        root.walk(&mut |node| {
            let rows: Vec<_> = node
                .children
                .iter()
                .filter(|row| row.role == "row")
                .collect();
            if rows.len() > largest.len() {
                largest = rows;
            }
        });
    }
    let is_header = |row: &Node<'_>| row.children.iter().any(|cell| cell.role == "columnheader");
    let header = largest.first().filter(|row| is_header(row));
    let width = largest.iter().map(|row| row.children.len()).max()?;
    let name = |at: usize| {
        let name = header.and_then(|row| row.children.get(at)).map(text_of);
        name.filter(|name| !name.is_empty())
            .unwrap_or_else(|| unnamed(at))
    };
    let cell = |node: Option<&Node<'_>>| match node.map(text_of) {
        // A text such as 007 is a code, and is not valid JSON.
        Some(text) if text.parse::<serde_json::Number>().is_ok() => Cell::Number(text),
        Some(text) if !text.is_empty() => Cell::Text(text),
        _ => Cell::Null,
    };
    let body = largest.iter().filter(|row| !is_header(row));
    let rows = Rows {
        columns: (0..width).map(name).collect(),
        cells: body
            .map(|row| (0..width).map(|at| cell(row.children.get(at))).collect())
            .collect(),
        notes: String::new(),
    };
    Some(rows.only_data())
}

fn text_of(node: &Node<'_>) -> String {
    if !node.name.is_empty() {
        return node.name.clone();
    }
    let parts: Vec<_> = node.children.iter().map(text_of).collect();
    parts.join(" ").trim().to_owned()
}
