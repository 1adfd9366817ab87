//! The rows of a result, whatever its shape, for `read_more` to query.

use std::collections::{HashMap, HashSet};

use crate::document::AS_TEXT;
use crate::json::{Document, LONGEST_NAME, Member, Node, regroup};
use crate::marker::counted;
use crate::records;
use crate::table::{Tables, body, text_of_tables};

/// Rows with more distinct fields than this, or more cells, are no table.
const MOST_COLUMNS: usize = 1_000;
const MOST_CELLS: usize = 8_000_000;

const NO_ROWS: &str = "This result has no rows. Use lines or search.";

/// A result's main list as a table. Every row has one cell for each column.
#[derive(Default)]
pub(crate) struct Rows {
    /// The fields of a nested record have dotted names, as in `author.login`.
    pub(crate) columns: Vec<String>,
    pub(crate) cells: Vec<Vec<Cell>>,
    /// Lines that tell the model of each choice that was made for it.
    pub(crate) notes: String,
}

impl Rows {
    /// Without the units and the total that a table for people may have, which a query would count.
    pub(crate) fn only_data(mut self) -> Self {
        let count = self.cells.len();
        let data = body(count, |row| {
            self.cells[row].iter().map(Cell::text).collect()
        });
        if data.start > 0 {
            self.notes += "[rows leaves out the units under the header]\n";
        }
        if data.end < count {
            self.notes += "[rows leaves out the last row, a total]\n";
        }
        self.cells.truncate(data.end);
        self.cells.drain(..data.start);
        self
    }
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

impl Cell {
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Null => "",
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
            Self::Number(text) | Self::Text(text) => text,
        }
    }

    fn of(node: &Node<'_>) -> Self {
        match node {
            Node::Literal(word) if word == "null" => Self::Null,
            Node::Literal(word) if word.parse::<f64>().is_ok() => Self::Number(word.to_string()),
            Node::Literal(word) => word
                .parse()
                .map_or(Self::Text(word.to_string()), Self::Bool),
            Node::Text(text) => Self::Text(text.to_string()),
            other => {
                let mut json = String::new();
                other.opened().write_json(&mut json);
                Self::Text(json)
            }
        }
    }
}

/// The rows of `text`, or of the value at `pointer`. The error is a message for the model.
pub(crate) fn rows(text: &str, pointer: &str) -> Result<Rows, String> {
    let (of_html, pointer) = (text_of_tables(text), pointer.trim_end_matches(AS_TEXT));
    let text = of_html.as_deref().unwrap_or(text);
    let document = Document::read(text);
    if document.is_none()
        && let Some(tables) = Tables::read(text)
    {
        return of_table(&tables, pointer);
    }
    let mut document = document.or_else(|| records::read(text)).ok_or(NO_ROWS)?;
    regroup(&mut document);
    let root = &document.root;
    let nothing = || "Nothing is at this pointer. It looks like /items.".to_owned();
    let Some(node) = root
        .at(pointer)
        .filter(|_| pointer.is_empty() || pointer.starts_with('/'))
    else {
        // One of several tables in a string.
        let (outer, table) = pointer.split_at(pointer.rfind('/').ok_or_else(nothing)?);
        return rows(
            root.at(outer).and_then(Node::text).ok_or_else(nothing)?,
            table,
        );
    };
    if let Node::Text(inner) = node {
        return rows(inner, "");
    }
    if let Some((inner_pointer, inner)) = document
        .main_text(text.len())
        .filter(|_| pointer.is_empty())
    {
        match rows(inner, "") {
            Err(message) if message != NO_ROWS => {
                return Err(message.replace("=/", &format!("={inner_pointer}/")));
            }
            Err(_) => {}
            found => return found,
        }
    }
    let mut builder = Builder::default();
    let is_map = node.members().len() > 1
        && node
            .members()
            .iter()
            .all(|(_, it)| !it.members().is_empty());
    let list = node
        .main_list()
        .filter(|(_, items)| !is_map || items.len() > node.members().len());
    if let Some((to_list, items)) = list {
        let whole = format!("{pointer}{to_list}");
        let parent = whole
            .rsplit_once('/')
            .and_then(|(parent, _)| root.at(parent));
        builder.add_list(items, parent)?;
        let has_records = |(_, list): &&Member<'_>| {
            (list.items().first()).is_some_and(|item| !item.members().is_empty())
        };
        let lists = parent.map_or(0, |it| it.members().iter().filter(has_records).count());
        if lists > 1 && !to_list.is_empty() {
            builder.rows.notes = format!("[rows is {whole}; give a pointer for another list]\n");
        }
        // Rows that are lists may be those of a spreadsheet.
        if items.iter().all(|item| matches!(item, Node::List(..))) {
            return Ok(builder.finish().only_data());
        }
    } else if is_map || !pointer.is_empty() && !node.members().is_empty() {
        for (key, value) in node.members() {
            builder.add_row([("key", &Node::Text(key.clone())), ("", value)])?;
        }
    } else {
        return Err(NO_ROWS.into());
    }
    Ok(builder.finish())
}

fn of_table(tables: &Tables<'_>, pointer: &str) -> Result<Rows, String> {
    let index = match pointer.strip_prefix('/') {
        None => (tables.count() == 1 && pointer.is_empty()).then_some(0),
        Some(index) => index.parse().ok(),
    };
    let (names, rows) = index.and_then(|index| tables.cells(index)).ok_or_else(|| {
        let (count, last) = (counted(tables.count(), "table"), tables.count() - 1);
        format!("This result has {count}. Choose one, from pointer=/0 to pointer=/{last}.")
    })?;
    let mut builder = Builder::default();
    let mut names = distinct(names.iter().map(|name| &**name));
    for cells in rows {
        // A ragged row keeps its extra cells.
        names.extend((names.len()..cells.len()).map(unnamed));
        let node = |cell: std::borrow::Cow<'_, str>| {
            if cell.is_empty() {
                Node::Literal("null".into())
            } else {
                Node::untyped(cell.into_owned().into())
            }
        };
        let cells: Vec<_> = cells.into_iter().map(node).collect();
        builder.add_row(names.iter().map(String::as_str).zip(&cells))?;
    }
    Ok(builder.finish().only_data())
}

/// Which of a sheet's rows names its columns. Only titles and blank rows may stand above it.
fn header_of_sheet(rows: &[Node<'_>]) -> Option<usize> {
    const TITLES: usize = 4;
    let is_filled = |cell: &&Node<'_>| !Cell::of(cell).text().is_empty();
    let is_wide = |row: &Node<'_>| row.items().iter().filter(is_filled).count() > 1;
    let at = rows.iter().take(TITLES + 1).position(is_wide).unwrap_or(0);
    let (header, below) = (rows.get(at)?.items(), &rows[at + 1..]);
    let is_number = |cell: &Node<'_>| Cell::of(cell).text().parse::<f64>().is_ok();
    header
        .iter()
        .all(|cell| cell.text().is_some() && !is_number(cell))
        .then_some(())?;
    // A row of units may come before the first numbers.
    let heads_numbers = below.iter().take(2).flat_map(Node::items).any(is_number);
    // Above words, a header is known by a column that has few values, and never its own name.
    let column = |at: usize| below.iter().filter_map(move |row| row.items().get(at));
    let is_unlike =
        || (header.iter().enumerate()).all(|(at, name)| column(at).all(|it| it != name));
    let repeats = |at| (1..=below.len() / 10).contains(&column(at).collect::<HashSet<_>>().len());
    let heads_words =
        || header.len() <= MOST_COLUMNS && is_unlike() && (0..header.len()).any(repeats);
    (!header.is_empty() && (heads_numbers || heads_words())).then_some(at)
}

/// The name of a column that has none.
pub(crate) fn unnamed(at: usize) -> String {
    format!("c{}", at + 1)
}

/// The names, with `c3` in place of a third one that is empty or was taken.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::from([""]);
    let name = |(at, name): (usize, &'a str)| {
        if seen.insert(name) {
            name.to_owned()
        } else {
            unnamed(at)
        }
    };
    names.enumerate().map(name).collect()
}

#[derive(Default)]
struct Builder {
    rows: Rows,
    places: HashMap<String, usize>,
}

impl Builder {
    /// `parent` is the record around the list, which may name the columns of rows that are lists.
    fn add_list(
        &mut self,
        mut items: &[Node<'_>],
        parent: Option<&Node<'_>>,
    ) -> Result<(), String> {
        let first = items.first().map_or(&[][..], Node::items);
        let name = |node| Node::text(node).or_else(|| node.at("/name")?.text());
        let names_in = |list| {
            Node::items(list)
                .iter()
                .map(name)
                .collect::<Option<Vec<_>>>()
        };
        let siblings = parent.map_or(&[][..], Node::members).iter();
        let mut names = siblings
            .filter_map(|(_, list): &Member<'_>| names_in(list))
            .find(|names| !names.is_empty() && names.len() == first.len());
        if names.is_none()
            && let Some(at) = header_of_sheet(items)
        {
            (names, items) = (names_in(&items[at]), &items[at + 1..]);
        }
        let mut names = distinct(names.into_iter().flatten());
        for item in items {
            let Node::List(cells, _) = item.opened() else {
                self.add_row([("", item)])?;
                continue;
            };
            // An empty list is a blank row of the sheet.
            if cells.is_empty() && !names.is_empty() {
                continue;
            }
            names.extend((names.len()..cells.len()).map(unnamed));
            self.add_row(names.iter().map(String::as_str).zip(cells))?;
        }
        Ok(())
    }

    fn add_row<'n>(
        &mut self,
        cells: impl IntoIterator<Item = (&'n str, &'n Node<'n>)>,
    ) -> Result<(), String> {
        let mut row = Vec::new();
        for (name, value) in cells {
            self.add_cell(name, value, &mut row)?;
        }
        self.rows.cells.push(row);
        if self.rows.cells.len() * self.places.len() > MOST_CELLS {
            return Err("This result has too many cells to query. Use search.".into());
        }
        Ok(())
    }

    /// A value with no name is the row itself.
    fn add_cell(
        &mut self,
        name: &str,
        value: &Node<'_>,
        row: &mut Vec<Cell>,
    ) -> Result<(), String> {
        if !value.members().is_empty() && name.len() <= LONGEST_NAME {
            let dot = if name.is_empty() { "" } else { "." };
            let mut members = value.members().iter();
            return members.try_for_each(|(key, value)| {
                self.add_cell(&format!("{name}{dot}{key}"), value, row)
            });
        }
        let name = if name.is_empty() { "value" } else { name };
        if !self.places.contains_key(name) {
            if self.places.len() == MOST_COLUMNS {
                return Err(
                    "These rows have too many different fields. Give a deeper pointer.".into(),
                );
            }
            self.places.insert(name.to_owned(), self.places.len());
            self.rows.columns.push(name.to_owned());
        }
        let place = self.places[name];
        row.resize(row.len().max(place + 1), Cell::Null);
        row[place] = Cell::of(value);
        Ok(())
    }

    fn finish(mut self) -> Rows {
        let width = self.places.len();
        (self.rows.cells.iter_mut()).for_each(|row| row.resize(width, Cell::Null));
        self.rows
    }
}
