//! Finding an address in one compilation unit.

use std::path::PathBuf;

use gimli::{AttributeValue, ColumnType, DebuggingInformationEntry, RangeIter, UnitRef};

use super::{Frame, Reader};
use crate::code_object::demangle;
use crate::format::{limit, owned_text};

type Unit<'a> = UnitRef<'a, Reader<'a>>;
type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// How many references are followed in search of a function's name. Compilers make two.
const MAX_REFERENCES: usize = 8;

/// `None` if the address is not this unit's.
pub fn frames_at(unit: Unit, address: u64) -> Option<Vec<Frame>> {
    holds(unit.unit_ranges(), address).then_some(())?;
    let mut place = line_at(unit, address)?;
    let mut frames = Vec::new();
    for function in functions_at(unit, address).iter().rev() {
        frames.push(Frame { function: name_of(unit, function).unwrap_or_default(), ..place });
        place = call_site(unit, function);
    }
    Some(if frames.is_empty() { vec![place] } else { frames })
}

/// A linker moves the ranges of the functions that it has dropped to address 0.
fn holds(ranges: gimli::Result<RangeIter<Reader>>, address: u64) -> bool {
    ranges.is_ok_and(|mut ranges| {
        let mut ranges = std::iter::from_fn(|| ranges.next().ok()?);
        ranges.any(|range| range.begin != 0 && (range.begin..range.end).contains(&address))
    })
}

fn line_at(unit: Unit, address: u64) -> Option<Frame> {
    let mut rows = unit.line_program.clone()?.rows();
    let (mut previous, mut start) = (None::<gimli::LineRow>, None);
    let row = loop {
        let row = *rows.next_row().ok()??.1;
        let is_dropped = *start.get_or_insert(row.address()) == 0;
        if let Some(found) =
            previous.filter(|it| !is_dropped && (it.address()..row.address()).contains(&address))
        {
            break found;
        }
        (previous, start) = if row.end_sequence() { (None, None) } else { (Some(row), start) };
    };
    Some(Frame {
        function: String::new(),
        file: file_name(unit, row.file_index()).unwrap_or_default(),
        line: row.line().map_or(0, u64::from),
        column: if let ColumnType::Column(column) = row.column() { column.get() } else { 0 },
    })
}

/// The function whose code holds the address, and then those that are inlined there, from the outside in.
fn functions_at(unit: Unit<'_>, address: u64) -> Vec<Entry<'_>> {
    let (mut entries, mut functions) = (unit.unit.entries(), Vec::<Entry>::new());
    while let Ok(Some(entry)) = entries.next_dfs()
        && functions.last().is_none_or(|inner| entry.depth() > inner.depth())
        && functions.len() < limit::INLINED_FRAMES
    {
        let is_function = matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine);
        if is_function && holds(unit.die_ranges(entry), address) {
            functions.push(entry.clone());
        }
    }
    functions
}

fn call_site(unit: Unit, inlined: &Entry) -> Frame {
    let number = |name| inlined.attr_value_raw(name).and_then(|value| value.udata_value());
    Frame {
        function: String::new(),
        file: number(gimli::DW_AT_call_file).and_then(|index| file_name(unit, index)).unwrap_or_default(),
        line: number(gimli::DW_AT_call_line).unwrap_or(0),
        column: number(gimli::DW_AT_call_column).unwrap_or(0),
    }
}

fn text<'a>(unit: UnitRef<Reader<'a>>, value: AttributeValue<Reader<'a>>) -> Option<String> {
    owned_text(unit.attr_string(value).ok()?.slice()).ok()
}

fn file_name(unit: Unit, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    // Directory 0 is that of the compilation itself.
    let directory = file.directory(header).filter(|_| file.directory_index() != 0);
    let parts = [unit.comp_dir.map(AttributeValue::String), directory, Some(file.path_name())];
    let path: PathBuf = parts.into_iter().flatten().map(|part| text(unit, part)).collect::<Option<_>>()?;
    Some(path.components().collect::<PathBuf>().display().to_string())
}

/// An inlined function is named by the entry that it refers to, which link-time optimisation can put in another unit.
fn name_of<'a>(unit: Unit<'a>, function: &Entry<'a>) -> Option<String> {
    let (mut entry, mut other_unit, mut plain_name) = (function.clone(), None::<gimli::Unit<Reader>>, None);
    for _ in 0..MAX_REFERENCES {
        let current = other_unit.as_ref().map_or(unit, |other| other.unit_ref(unit.dwarf));
        let named = |name| text(current, entry.attr_value(name)?);
        if let Some(mangled) = named(gimli::DW_AT_linkage_name) {
            return Some(demangle(&mangled).into_owned());
        }
        plain_name = plain_name.or_else(|| named(gimli::DW_AT_name));
        let references = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        entry = match references.into_iter().find_map(|name| entry.attr_value(name)) {
            Some(AttributeValue::UnitRef(offset)) => current.entry(offset).ok()?,
            Some(AttributeValue::DebugInfoRef(offset)) => {
                let mut headers = unit.dwarf.units();
                let (offset, header) = std::iter::from_fn(|| headers.next().ok()?)
                    .find_map(|header| Some((offset.to_unit_offset(&header)?, header)))?;
                other_unit.insert(unit.dwarf.unit(header).ok()?).entry(offset).ok()?
            }
            _ => break,
        };
    }
    plain_name
}
