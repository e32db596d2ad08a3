//! Streams the records of a JSON file: one object, a list of them, or one after another.
//!
//! Only the fields of a [`Record`] are kept, so the lists with an entry for each request take no memory.

use std::cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::record::{Cell, Record, field_named};

/// Gives each object to `take`. The error is a line and a cause.
pub(super) fn read(text: &mut dyn Read, take: &mut dyn FnMut(Record)) -> Result<(), (usize, String)> {
    let line = cell::Cell::new(1);
    let counted = LineCounter { text: io::BufReader::with_capacity(64 * 1024, text), line: &line };
    let mut parser = serde_json::Deserializer::from_reader(counted);
    loop {
        if let Err(error) = (Records { line: &line, take }).deserialize(&mut parser) {
            let place = format!(" at line {} column {}", error.line(), error.column());
            let cause = match error.classify() {
                serde_json::error::Category::Io => io::Error::from(error).to_string(),
                serde_json::error::Category::Eof => "the file ends before its JSON does".into(),
                _ => format!("no valid JSON at column {}: {}", error.column(), error.to_string().replace(&place, "")),
            };
            return Err((line.get(), cause));
        }
        match parser.end() {
            Ok(()) => return Ok(()),
            Err(error) if error.is_io() => return Err((line.get(), io::Error::from(error).to_string())),
            Err(_) => {}
        }
    }
}

/// The parser tells its line only in an error.
struct LineCounter<'a> {
    text: io::BufReader<&'a mut dyn Read>,
    line: &'a cell::Cell<usize>,
}

impl Read for LineCounter<'_> {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (Some(&byte), Some(first)) = (self.text.fill_buf()?.first(), out.first_mut()) else { return Ok(0) };
        self.text.consume(1);
        if byte == b'\n' {
            self.line.set(self.line.get() + 1);
        }
        *first = byte;
        Ok(1)
    }
}

/// The methods of a visitor that passes over some kinds of scalar.
macro_rules! pass_over {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

/// An object, or a list of them.
struct Records<'a> {
    line: &'a cell::Cell<usize>,
    take: &'a mut dyn FnMut(Record),
}

impl<'de> DeserializeSeed<'de> for Records<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("results")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Records { line: self.line, take: self.take })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        let mut record = Record { line: self.line.get(), cells: Vec::with_capacity(40), ..Record::default() };
        Field { name: "", path: &mut String::with_capacity(64), record: &mut record }.visit_map(entries)?;
        (self.take)(record);
        Ok(())
    }

    pass_over!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}

/// The value at `path`, which is a field or a map that leads to fields.
struct Field<'a> {
    name: &'static str,
    path: &'a mut String,
    record: &'a mut Record,
}

impl Field<'_> {
    fn keep<E>(self, cell: Cell) -> Result<(), E> {
        self.record.cells.push((self.name, cell));
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Field<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Field<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        if !self.path.is_empty() {
            self.path.push('.');
        }
        let start = self.path.len();
        while entries.next_key_seed(Key(self.path))?.is_some() {
            match field_named(self.path) {
                Some(name) => entries.next_value_seed(Field { name, path: self.path, record: self.record })?,
                None => _ = entries.next_value::<IgnoredAny>()?,
            }
            self.path.truncate(start);
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        IgnoredAny.visit_seq(items)?;
        self.keep(Cell::Text("[...]".into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        if text.trim().is_empty() { Ok(()) } else { self.keep(Cell::Text(text.trim().into())) }
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.keep(Cell::Text(if value { "true" } else { "false" }.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.keep(Cell::Number(number))
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.keep(Cell::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.keep(Cell::Number(number as f64))
    }

    pass_over!(visit_unit());
}

/// Appends a key to a path.
struct Key<'a>(&'a mut String);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<(), E> {
        self.0.push_str(key);
        Ok(())
    }
}
