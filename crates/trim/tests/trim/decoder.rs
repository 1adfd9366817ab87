//! Reads the notation back into JSON. It shares no code with the stage, and numbers stay text.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Json {
    Literal(String),
    Text(String),
    List(Vec<Json>),
    Record(BTreeMap<String, Json>),
    InString(Box<Json>),
}

/// Whether `encoded` says all that the JSON text `original` does, and nothing else.
pub(crate) fn round_trips(original: &str, encoded: &str) -> bool {
    let mut decoder = Decoder(encoded);
    original == encoded || decoder.value(false).says(original) && decoder.0.is_empty()
}

impl Json {
    fn says(&self, json: &str) -> bool {
        let text = || serde_json::from_str::<String>(json);
        match self {
            Self::Literal(literal) => literal == json.trim(),
            Self::Text(own) => text().is_ok_and(|text| text == *own),
            Self::InString(inner) => text().is_ok_and(|text| inner.says(&text)),
            Self::List(own) => serde_json::from_str::<Vec<&RawValue>>(json).is_ok_and(|items| {
                items.len() == own.len() && own.iter().zip(items).all(|(a, b)| a.says(b.get()))
            }),
            Self::Record(own) => serde_json::from_str::<BTreeMap<String, &RawValue>>(json)
                .is_ok_and(|fields| {
                    own.keys().eq(fields.keys())
                        && fields.iter().all(|(key, b)| own[key].says(b.get()))
                }),
        }
    }

    fn set(&mut self, path: &[String], value: Self) {
        match (self, path.split_first()) {
            (slot, None) => *slot = value,
            (Self::Record(fields), Some((key, rest))) => {
                fields
                    .entry(key.clone())
                    .or_insert(Self::Record(BTreeMap::new()))
                    .set(rest, value);
            }
            _ => panic!("a column inside a value"),
        }
    }
}

struct Decoder<'a>(&'a str);

impl<'a> Decoder<'a> {
    fn take(&mut self, start: &str) -> bool {
        self.0
            .strip_prefix(start)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn until(&mut self, ends: &str) -> &'a str {
        let (word, rest) = self
            .0
            .split_at(self.0.find(|c| ends.contains(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        word
    }

    fn quoted(&mut self) -> Option<String> {
        self.0.starts_with('"').then(|| {
            let mut strings = serde_json::Deserializer::from_str(self.0).into_iter();
            let text = strings.next().unwrap().unwrap();
            self.0 = &self.0[strings.byte_offset()..];
            text
        })
    }

    fn key(&mut self) -> String {
        self.quoted().unwrap_or_else(|| self.until("=.| \n").into())
    }

    fn value(&mut self, in_cell: bool) -> Json {
        assert!(!self.0.is_empty(), "the text ends too soon");
        if let Some(text) = self.quoted() {
            Json::Text(text)
        } else if (self.0.starts_with("json{") || self.0.starts_with("json[")) && self.take("json")
        {
            Json::InString(Box::new(self.value(false)))
        } else if self.take("{") {
            let mut fields = BTreeMap::new();
            while !self.take("}") {
                let key = self.key();
                assert!(self.take("="));
                fields.insert(key, self.value(false));
                self.take(" ");
            }
            Json::Record(fields)
        } else if self.take("[") {
            Json::List(self.table().unwrap_or_else(|| self.list()))
        } else {
            let word = self.until(if in_cell { "|\n" } else { " \n]}" });
            assert!(!word.is_empty(), "no value at `{}`", self.0);
            if ["true", "false", "null"].contains(&word) || word.parse::<f64>().is_ok() {
                Json::Literal(word.into())
            } else {
                Json::Text(word.into())
            }
        }
    }

    fn list(&mut self) -> Vec<Json> {
        let mut items = Vec::new();
        while !self.take("]") {
            items.push(self.value(false));
            let _ = self.take(" ") || self.take("\n");
        }
        items
    }

    fn table(&mut self) -> Option<Vec<Json>> {
        let (count, rest) = self.0.split_once(" rows")?;
        let count: usize = count.parse().ok()?;
        self.0 = rest;
        let mut shared = Json::Record(BTreeMap::new());
        if self.take(", each with ") {
            shared = self.value(false);
        }
        let mut formulas = BTreeMap::new();
        assert!(self.take("\n"));
        let mut columns = vec![self.path()];
        while self.take(" = ") {
            formulas.insert(columns.remove(0), self.formula());
            assert!(self.take("\n"));
            columns.push(self.path());
        }
        while self.take("|") {
            columns.push(self.path());
        }
        let mut rows = vec![shared; count];
        for row in &mut rows {
            let mut cells = BTreeMap::new();
            for (index, path) in columns.iter().enumerate() {
                assert!(self.take(if index == 0 { "\n" } else { "|" }));
                if !self.0.starts_with(['|', '\n']) {
                    cells.insert(path.clone(), self.value(true));
                }
            }
            for path in columns.iter().chain(formulas.keys()) {
                if let Some(value) = evaluate(path, &formulas, &cells) {
                    row.set(path, value);
                }
            }
        }
        assert!(self.take("\n]"));
        Some(rows)
    }

    fn path(&mut self) -> Path {
        let mut path = vec![self.key()];
        while self.take(".") {
            path.push(self.key());
        }
        path
    }

    fn formula(&mut self) -> Vec<Term> {
        let mut terms = Vec::new();
        while terms.is_empty() || self.take(" + ") {
            terms.push(match self.quoted() {
                Some(text) => Term::Text(text),
                None if self.take("(cell)") => Term::Cell(None),
                None if self.take("(cell, or if empty ") => {
                    let usual = self.quoted().map(Json::Text);
                    assert!(self.take(")"));
                    Term::Cell(usual)
                }
                None => Term::Column(self.path()),
            });
        }
        terms
    }
}

type Path = Vec<String>;

enum Term {
    Text(String),
    Cell(Option<Json>),
    Column(Path),
}

/// A row's value in the column at `path`, if it has one.
fn evaluate(
    path: &Path,
    formulas: &BTreeMap<Path, Vec<Term>>,
    cells: &BTreeMap<Path, Json>,
) -> Option<Json> {
    let Some(terms) = formulas.get(path) else {
        return cells.get(path).cloned();
    };
    let text = |term: &Term| {
        let value = match term {
            Term::Text(text) => return Some(text.clone()),
            Term::Cell(usual) => cells.get(path).or(usual.as_ref())?.clone(),
            Term::Column(other) => evaluate(other, formulas, cells)?,
        };
        match value {
            Json::Text(text) | Json::Literal(text) => Some(text),
            other => panic!("{other:?} in a formula"),
        }
    };
    terms
        .iter()
        .map(text)
        .collect::<Option<_>>()
        .map(Json::Text)
}
