//! lazyhip's copies of HIP's structs, as rustc lays them out, against the real headers, as clang does.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use lazyhip_test_support::{Run, compilers, source, tool};

/// Each struct in these has a comment that opens with its C name.
const FILES: [&str; 2] = ["cabi/src/hip/layout.rs", "src/backend/amd/layout.rs"];

/// Only the headers of HIP 6 have this, and no package has those. The suite has a case for it.
const IN_NEITHER: &str = "HIP_MEMSET_NODE_PARAMS";

#[derive(Debug, Default)]
struct Layout {
    size: usize,
    /// By [`spelling`].
    offsets: BTreeMap<String, usize>,
}

struct Struct {
    c_name: String,
    only_in_5: bool,
    layout: Layout,
}

/// What a field's Rust name and its C names have in common.
fn spelling(name: &str) -> String {
    match name {
        "fn" => "function".into(),
        "type" | "kind" | "memoryType" | "memory_type" => "type".into(),
        _ => name.replace('_', "").to_lowercase(),
    }
}

fn ours(folder: &Path) -> Vec<Struct> {
    let text = FILES.map(|file| fs::read_to_string(source(file)).unwrap()).join("\n");
    let mut program = "#[repr(C)] #[derive(Clone, Copy, Default)] struct Dim3([u32; 3]);".to_owned();
    let (mut main, mut described) = (String::new(), Vec::new());
    for item in text.split("\n/// `").skip(1) {
        let (comment, rest) = item.split_once("#[repr(C)]").unwrap();
        let definition = rest.split_inclusive("\n}").next().unwrap();
        let name = definition.split_once("pub struct ").unwrap().1.split(' ').next().unwrap();
        let fields =
            definition.lines().filter_map(|line| Some(line.strip_prefix("    pub ")?.split_once(':')?.0));
        let fields: Vec<_> = fields.collect();
        let offsets: String =
            fields.iter().map(|field| format!("std::mem::offset_of!({name}, {field}),")).collect();
        write!(program, "#[repr(C)]{definition}").unwrap();
        write!(main, "for n in [{offsets} size_of::<{name}>()] {{ println!(\"{{n}}\") }}").unwrap();
        described.push((comment, fields));
    }
    assert_eq!(described.len(), text.matches("pub struct ").count());
    fs::write(folder.join("ours.rs"), format!("{program} fn main() {{ {main} }}")).unwrap();
    Command::new("rustc").args(["--edition=2024", "-Adead_code", "ours.rs"]).current_dir(folder).succeed();

    let printed = Command::new(folder.join("ours")).succeed().stdout;
    let mut numbers = printed.lines().map(|line| line.parse().unwrap());
    let measured = described.into_iter().map(|(comment, fields)| Struct {
        c_name: comment.split('`').next().unwrap().into(),
        only_in_5: comment.contains("` of HIP 5"),
        layout: Layout {
            offsets: fields.into_iter().map(spelling).zip(&mut numbers).collect(),
            size: numbers.next().unwrap(),
        },
    });
    measured.collect()
}

/// The layout of each type in `headers`, with the fields of inner structs and unions too.
fn theirs(folder: &Path, include: &Path, headers: &[&str], types: &[&str]) -> Vec<Layout> {
    let includes = headers.iter().map(|header| format!("#include <hip/{header}>\n"));
    let probes = types
        .iter()
        .enumerate()
        .map(|(i, name)| format!("struct Probe{i} : {name} {{}}; char p{i}[sizeof(Probe{i})];\n"));
    fs::write(folder.join("theirs.cpp"), includes.chain(probes).collect::<String>()).unwrap();
    let mut clang = compilers::host_clang();
    clang.args(["-w", "-fsyntax-only", "-Xclang", "-fdump-record-layouts", "-isystem"]);
    let dump = clang.arg(include).arg(folder.join("theirs.cpp")).succeed().stdout;

    let read = |record: &str| {
        let (fields, totals) = record.split_once("[sizeof=").unwrap();
        let rows = fields.lines().filter_map(|line| line.split_once(" | "));
        let mut rows: Vec<_> =
            rows.filter_map(|(offset, field)| Some((field, offset.trim().parse().ok()?))).collect();
        // Of two fields with one name, the outer comes last and stays.
        rows.sort_by_key(|(field, _)| std::cmp::Reverse(field.len() - field.trim_start().len()));
        let offsets =
            rows.into_iter().map(|(field, offset)| (spelling(field.rsplit(' ').next().unwrap()), offset));
        Layout { size: totals.split(',').next().unwrap().parse().unwrap(), offsets: offsets.collect() }
    };
    (0..types.len()).map(|i| read(dump.split_once(&format!("| struct Probe{i}\n")).unwrap().1)).collect()
}

#[test]
#[ignore = "needs .ci/packages.d/hip.sh"]
fn every_struct_is_laid_out_as_in_hip_5_and_7() {
    let folder = tempfile::tempdir().unwrap();
    let structs = ours(folder.path());
    let compare = |include: &Path, headers: &[&str], c_name: &dyn Fn(&Struct) -> Option<&str>| {
        let (chosen, names): (Vec<_>, Vec<_>) =
            structs.iter().filter_map(|ours| Some((ours, c_name(ours)?))).unzip();
        for (ours, theirs) in chosen.iter().zip(theirs(folder.path(), include, headers, &names)) {
            assert_eq!(ours.layout.size, theirs.size, "{} in {include:?}", ours.c_name);
            for (field, offset) in &ours.layout.offsets {
                assert_eq!(
                    Some(offset),
                    theirs.offsets.get(field),
                    "{}::{field} in {include:?}",
                    ours.c_name
                );
            }
        }
        chosen.len()
    };

    let headers = ["hip_runtime_api.h", "hip_deprecated.h"];
    let in_7 = compare(&tool("hip-7/include"), &headers, &|ours| {
        (!ours.only_in_5 && ours.c_name != IN_NEITHER).then_some(&ours.c_name)
    });
    let text_of_5 = ["hip_runtime_api.h", "driver_types.h"]
        .map(|name| fs::read_to_string(format!("/usr/include/hip/{name}")).unwrap())
        .concat();
    let in_5 = compare("/usr/include".as_ref(), &headers[..1], &|ours| match ours.c_name.as_str() {
        "hipDeviceProp_tR0000" => Some("hipDeviceProp_t"),
        "hipMemPoolProps" => None,
        "HIP_MEMCPY3D" | "hipMemAllocationProp" if !ours.only_in_5 => None,
        name => text_of_5.contains(name).then_some(name),
    });
    assert!(in_7 >= 16 && in_5 >= 12, "only {in_7} and {in_5} structs were compared");
}
