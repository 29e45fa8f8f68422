//! Single instructions on chosen values, at every SIMD level and in native code. The cases are in `instructions/`.
//!
//! A case is a line: `inputs | instruction; instruction | expectations`. An input or expectation is
//! `register=value`, and `v0@5` is lane 5 alone. A value with a point is a float, and one that ends in `L`
//! fills two registers. Every register starts as zero, but for `v31`, which holds the lane's number;
//! `s[96:99]`, the private resource; and `s[94:95]`, the address of 1024 zeroed bytes.

use std::fmt::Write;

use lazyhip_cpu::NativeMode;

use crate::device::{devices, launch, run};
use crate::llvm;

const SLOT_BYTES: usize = 1024;
/// What each lane reports.
const OBSERVED: [&str; 8] = ["v0", "v1", "v2", "v3", "s0", "s1", "scc", "vcc"];

const EPILOGUE: &str = "
    s_cselect_b32 s2, 1, 0
    s_mov_b32 exec_lo, -1
    v_mov_b32 v4, s0
    v_mov_b32 v5, s1
    v_mov_b32 v6, s2
    v_mov_b32 v7, vcc_lo
    v_lshlrev_b32 v8, 5, v31
    global_store_dwordx4 v8, v[0:3], s[92:93]
    global_store_dwordx4 v8, v[4:7], s[92:93] offset:16
    s_endpgm";

fn prologue() -> String {
    let mut text =
        "s_load_dwordx4 s[92:95], s[4:5], 0\ns_mov_b64 s[96:97], s[0:1]\ns_mov_b64 s[98:99], s[2:3]\n\
                    v_mov_b32 v31, v0\ns_mov_b32 vcc_lo, 0\ns_mov_b32 m0, 0\ns_cmp_eq_u32 0, 1\n"
            .to_owned();
    (0..10).for_each(|n| writeln!(text, "s_mov_b32 s{n}, 0\nv_mov_b32 v{n}, 0").unwrap());
    text
}

/// Each `register=value` as registers, lanes and words.
fn assignments(text: &str) -> Vec<(String, Option<usize>, u32)> {
    let mut words = Vec::new();
    for (place, value) in text.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        let (register, lane) =
            place.split_once('@').map_or((place, None), |(name, lane)| (name, lane.parse().ok()));
        let (value, is_long) = value.strip_suffix('L').map_or((value, false), |value| (value, true));
        let bits = match (value.strip_prefix("0x"), value.contains('.'), is_long) {
            (Some(digits), ..) => u64::from_str_radix(digits, 16).unwrap(),
            (None, true, true) => value.parse::<f64>().unwrap().to_bits(),
            (None, true, false) => value.parse::<f32>().unwrap().to_bits().into(),
            (None, false, _) => value.parse::<i64>().unwrap() as u64,
        };
        words.push((register.to_owned(), lane, bits as u32));
        if is_long {
            let next = format!("{}{}", &register[..1], register[1..].parse::<u32>().unwrap() + 1);
            words.push((next, lane, (bits >> 32) as u32));
        }
    }
    words
}

fn check(cases: &str) {
    let lines = cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let cases: Vec<[&str; 3]> =
        lines.map(|line| line.split(" | ").collect::<Vec<_>>().try_into().expect(line)).collect();
    let mut source = String::new();
    for (index, [inputs, code, _]) in cases.iter().enumerate() {
        write!(source, ".org {}\n{}", index * SLOT_BYTES, prologue()).unwrap();
        for (register, _, word) in assignments(inputs.trim_start_matches('-')) {
            match register.as_str() {
                "scc" => writeln!(source, "s_cmp_eq_u32 {word}, 1"),
                "vcc" | "exec" => writeln!(source, "s_mov_b32 {register}_lo, {word}"),
                _ if register.starts_with('v') => writeln!(source, "v_mov_b32 {register}, {word}"),
                _ => writeln!(source, "s_mov_b32 {register}, {word}"),
            }
            .unwrap();
        }
        writeln!(source, "{}{EPILOGUE}", code.replace("; ", "\n")).unwrap();
    }
    let code = llvm::assemble(&source);
    let mut wrong = Vec::new();
    for device in devices() {
        let mut native_cases = 0;
        for ([inputs, text, expected], code) in cases.iter().zip(code.chunks(SLOT_BYTES)) {
            let kernel = device.kernel_of(code);
            let launches = (0..device.launches()).map(|_| {
                let (report, memory) = (device.zeros(32 * OBSERVED.len()), device.zeros(256));
                (run(&kernel, launch(1, 32, &[report.address(), memory.address()])), report.words())
            });
            let (outcome, report) = launches.reduce(|_, later| later).unwrap();
            native_cases += usize::from(kernel.native_operations() > 0);
            let mismatch = assignments(expected).into_iter().find_map(|(register, lane, word)| {
                let column = OBSERVED.iter().position(|&name| name == register).unwrap();
                let mut found =
                    lane.map_or(0..32, |lane| lane..lane + 1).map(|lane| (lane, report[8 * lane + column]));
                let (lane, found) = found.find(|&(_, found)| found != word)?;
                Some(format!("{register}@{lane} is {found:#x}, not {word:#x}"))
            });
            let problem = outcome.err().map(|fault| fault.to_string()).or(mismatch);
            wrong.extend(problem.map(|problem| {
                format!("{:?}, {:?}: {inputs} | {text}: {problem}", device.level, device.native)
            }));
        }
        // A few cases are of what native code leaves to the interpreter.
        assert_eq!(10 * native_cases > 8 * cases.len(), device.native == NativeMode::Always);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

macro_rules! families {
    ($($family:ident)*) => {$(
        #[test]
        #[ignore = "needs llvm-19"]
        fn $family() {
            check(include_str!(concat!("instructions/", stringify!($family), ".txt")));
        }
    )*};
}

families!(scalar integer float halves lanes memory);
