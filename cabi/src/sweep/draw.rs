//! Random arguments, chosen by name and type. Most are valid, so that a call gets past its checks to the bad one.
//!
//! A pointer that HIP must follow unchecked is sound or null. One to memory that is copied may be anything.

use std::ffi::{CString, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use lazyhip_core::internal::hip::{HostFunction, new_handle};

use super::scene::{BYTES, CODE, HOST, KERNEL, Scene, runtime};

pub const AWKWARD_SIZES: [u64; 11] =
    [0, 3, BYTES, BYTES + 1, 1 << 31, (1 << 32) - 1, 1 << 32, 1 << 40, 1 << 63, u64::MAX - 3, u64::MAX];
const AWKWARD_NUMBERS: [i32; 7] = [0, -1, -2, 100, 1025, i32::MAX, i32::MIN];
/// Room for an array of the largest length that is not refused unread.
const ARRAY_WORDS: usize = 2 * BYTES as usize;
/// More than any struct has.
const DRAWN_WORDS: usize = 40;

// A struct is described by a letter for each of its words: see `Draw::word`.
const PITCHED: &str = "mpss";
const COPY_2D: &str = "ooymm0pooymm0pss";
const COPY_3D: &str = "0ooompss0ooompsssssn";
const DRIVER_COPY_3D: &str = "ooo0ymm0psooo0ymm0pssss";
const FILL: &str = "mnspns";
const KERNEL_NODE: &str = "dd0kddan";
const HOST_NODE: &str = "cs";

pub struct Draw {
    random: fastrand::Rng,
    /// The function being called.
    function: &'static str,
    scene: Option<Scene>,
    /// Taken in turn. What lazyhip writes is never read back as a pointer, so the two are apart.
    inputs: Vec<Vec<u64>>,
    outputs: Vec<Vec<u64>>,
    file: (tempfile::TempPath, CString),
}

extern "C" fn do_nothing(_: *mut c_void) {}

impl Draw {
    pub fn new() -> Self {
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let name = CString::new(file.as_os_str().as_bytes()).unwrap();
        let arrays = || vec![vec![0; ARRAY_WORDS]; 16];
        let random = fastrand::Rng::with_seed(1);
        Self { random, function: "", scene: None, inputs: arrays(), outputs: arrays(), file: (file, name) }
    }

    /// Replaces the objects that earlier calls have created or damaged with fresh ones.
    pub fn set_scene(&mut self, function: &'static str) -> &Scene {
        (self.function, self.scene) = (function, None);
        if ["hipModuleLoad", "hipLibraryLoadFromFile"].contains(&function) {
            std::fs::write(&self.file.0, CODE).unwrap();
        }
        self.scene.insert(Scene::new().unwrap())
    }

    /// Makes every argument zero, until the next scene.
    pub fn with_nulls(&mut self) -> &mut Self {
        self.scene = None;
        self
    }

    fn scene(&self) -> &Scene {
        self.scene.as_ref().unwrap()
    }

    fn pick(&mut self, choices: &[u64]) -> u64 {
        choices[self.random.usize(..choices.len())]
    }

    fn mostly(&mut self, sound: &[u64], awkward: &[u64]) -> u64 {
        if self.random.u8(..6) == 0 { self.pick(awkward) } else { self.pick(sound) }
    }

    fn number(&mut self, sound: &[u64]) -> u64 {
        let small = self.random.u64(..20);
        let awkward = self.pick(&AWKWARD_NUMBERS.map(|number| number.cast_unsigned().into()));
        self.mostly(sound, &[small, awkward])
    }

    fn word(&mut self, letter: char) -> u64 {
        let &Scene { memory: [device, pinned, managed, pooled], kernel_key, arguments, .. } = self.scene();
        match letter {
            '0' => 0,
            'n' => self.number(&[0, 0, 1, 1, 2, 4]),
            'y' => self.number(&[1, 2]),
            'd' => self.number(&[1]) | self.number(&[1]) << 32,
            's' => self.mostly(&[1, 1, 4, 8], &AWKWARD_SIZES),
            'o' => self.mostly(&[0], &AWKWARD_SIZES),
            'p' => self.mostly(&[256], &AWKWARD_SIZES),
            'm' => self.mostly(
                &[device, device + 1, pinned, managed, pooled, *HOST],
                &[0, 1, device + BYTES - 1, *HOST + BYTES - 1, *HOST + BYTES, new_handle(), u64::MAX],
            ),
            'k' => self.mostly(&[kernel_key], &[0, 1, device, u64::MAX]),
            'a' => self.mostly(&[arguments], &[0]),
            'c' => self.mostly(&[do_nothing as *const () as u64], &[0]),
            'q' => self.handle("stream"),
            'h' => self.handle("node"),
            'f' => self.handle("function"),
            'w' => self.output(),
            // A batch's entry, and its operation. A wait might never end.
            'e' => self.input_of("bmsn"),
            'b' => self.mostly(&[2, 5], &[0, 3, u64::MAX]),
            _ => unreachable!("{letter}"),
        }
    }

    fn words(&mut self, shape: &str) -> [u64; DRAWN_WORDS] {
        let mut letters = shape.chars();
        std::array::from_fn(|_| self.word(letters.next().unwrap_or('0')))
    }

    fn handle(&mut self, name: &str) -> u64 {
        let scene = self.scene();
        let sound = match name {
            "object" => vec![
                runtime()
                    .create_user_object(HostFunction { described_as: [1, 0], call: Arc::new(drop) }, 2)
                    .unwrap(),
            ],
            "stream" | "source_stream" => vec![scene.stream, 0, 2],
            "event" | "start" | "stop" => vec![scene.event],
            "graph" | "child" | "clone" => vec![scene.graph],
            "node" | "original" | "from" | "to" => scene.nodes.clone(),
            "executable" => vec![scene.executable],
            "module" => vec![scene.module],
            "function" => vec![scene.function, scene.kernel],
            "library" => vec![scene.library],
            "kernel" => vec![scene.kernel],
            "pool" => vec![scene.pool],
            "memory" => vec![scene.physical],
            "binary" => vec![scene.binary],
            "context" | "peer" => vec![runtime().context_of(0).unwrap()],
            _ => panic!("{}: the sweep knows no handle called {name}", self.function),
        };
        let awkward = [0, 1, u64::MAX, new_handle(), scene.event, scene.graph, scene.memory[0]];
        self.mostly(&sound, &awkward)
    }

    fn input(&mut self, words: [u64; DRAWN_WORDS]) -> u64 {
        self.inputs.rotate_left(1);
        self.inputs[0][..DRAWN_WORDS].copy_from_slice(&words);
        self.mostly(&[self.inputs[0].as_ptr() as u64], &[0])
    }

    fn input_of(&mut self, shape: &str) -> u64 {
        let words = self.words(shape);
        self.input(words)
    }

    /// Some are read first, for a count or a setting.
    fn output(&mut self) -> u64 {
        self.outputs.rotate_left(1);
        let words = self.words("sono");
        self.outputs[0][..DRAWN_WORDS].copy_from_slice(&words);
        let address = self.outputs[0].as_mut_ptr() as u64;
        self.mostly(&[address], &[0])
    }

    /// A `hipGraphNodeParams`.
    fn any_node(&mut self) -> u64 {
        let kind = self.number(&[0, 1, 2, 3, 5]);
        let shapes = [KERNEL_NODE, &format!("00{COPY_3D}"), FILL, HOST_NODE];
        let mut words = self.words(&format!("00{}", shapes.get(kind as usize).unwrap_or(&"h")));
        words[0] = kind;
        self.input(words)
    }

    fn text(&mut self, name: &str) -> u64 {
        let sound = match (name, self.function) {
            ("path", _) => &self.file.1,
            ("address", _) => c"0000:00:00.0",
            (_, function)
                if function.contains("Module")
                    || function.contains("Library")
                    || function.starts_with("__") =>
            {
                KERNEL
            }
            _ => c"hipMalloc",
        };
        let awkward = [c"", c"/absent/\xff %s\n"].map(|text| text.as_ptr() as u64);
        self.mostly(&[sound.as_ptr() as u64], &[0, awkward[0], awkward[1]])
    }

    fn pointer(&mut self, name: &str) -> u64 {
        match name {
            "key" if self.function.starts_with("__") => self.output(),
            "key" => self.word('k'),
            "name" | "same_name" | "host_name" => self.text(name),
            "symbol" => self.mostly(&[self.scene().variable_key], &[0, 1, self.scene().kernel_key, u64::MAX]),
            "image" => self.mostly(&[CODE.as_ptr() as u64], &[0, 1, *HOST, *HOST + BYTES - 1, u64::MAX]),
            "arguments" => self.word('a'),
            "extra" => {
                // As with `arguments`, the kernel must fault at once.
                let mut words = self.words("");
                words[1] = u64::MAX;
                let buffer = self.input(words);
                words[0] = self.mostly(&[16], &[0, 1 << 40, u64::MAX]);
                let size = self.input(words);
                words[..5].copy_from_slice(&[1, buffer, 2, size, self.number(&[3])]);
                let extra = self.input(words);
                self.pick(&[0, 0, extra])
            }
            "initial" => 0,
            "reserved" => self.mostly(&[self.scene().reserved], &[0, self.scene().mapped, u64::MAX]),
            "mapped" => self.mostly(&[self.scene().mapped], &[0, self.scene().reserved, u64::MAX]),
            "descriptor" => {
                self.mostly(&[self.scene().descriptor.as_raw_fd() as u64], &[0, 1, *HOST, u64::MAX])
            }
            "edge_data" => self.word('o'),
            "parameters" if self.function.contains("Memset") => self.input_of(FILL),
            "parameters" if !self.function.contains("Memcpy") => self.any_node(),
            "parameters" | "copy" => self.input_of(DRIVER_COPY_3D),
            _ => self.word('m'),
        }
    }

    fn pointee(&mut self, kind: &str) -> u64 {
        self.input_of(match kind {
            "Handle" => "hhhhhhhh",
            "i32" => "dddddddd",
            "u8" | "u64" => "ssssssss",
            "Dim3" => "dd",
            "Out<u8>" | "Out<i32>" => "wwww",
            "Memcpy2d" => COPY_2D,
            "Memcpy3dParms" => COPY_3D,
            "MemsetParams" => FILL,
            "KernelNodeParams" => KERNEL_NODE,
            "HostNodeParams" => HOST_NODE,
            "HipLaunchConfig" => "dddoq0o",
            "DriverLaunchConfig" => "dddnq0o",
            "Location" | "AccessDesc" => "nn",
            "Memcpy3dPeerParms" => "0ooompsso0ooompssosss",
            "CopyAttributes" => "n0o",
            "CuboidOperation" => "yms00yms00sssy",
            "LaunchParams" => "kdddaoq",
            "FunctionLaunchParams" => "fdddyqa",
            "AllocationProp" => "yy",
            "IpcHandle" => "ssssssss",
            "Pointer" => "mmmmmmmm",
            "u32" => "n",
            "BatchEntry" => "bmsn",
            "BatchMemOpNodeParams" => "yye0",
            "PoolProps" => "nn0o",
            _ => panic!("{}: the sweep knows no struct called {kind}", self.function),
        })
    }

    /// `kind` is `T` as the table spells it.
    pub fn argument<T>(&mut self, name: &str, kind: &str) -> T {
        let mut words = [0; DRAWN_WORDS];
        match kind {
            _ if self.scene.is_none() => {}
            "Dim3" => words = self.words("dd"),
            "Extent" => words = self.words("sss"),
            "PitchedPtr" => words = self.words(PITCHED),
            _ => words[0] = self.single_word(name, kind),
        }
        assert!(size_of::<T>() <= size_of_val(&words));
        // SAFETY: each parameter's type is numbers and pointers, for which any bits will do.
        unsafe { std::mem::transmute_copy(&words) }
    }

    fn single_word(&mut self, name: &str, kind: &str) -> u64 {
        let is_about_mappings = ["Address", "Create", "Map", "Unmap", "SetAccess"]
            .iter()
            .any(|verb| self.function.starts_with(&format!("hipMem{verb}")));
        match kind {
            "Handle" => self.handle(name),
            "Pointer" => self.pointer(name),
            "Text" => self.text(name),
            "Callback" | "StreamCallback" => self.word('c'),
            "*const FatBinaryWrapper" => self.mostly(&[self.scene().wrapper], &[0, *HOST]),
            "u64" if name == "size" && is_about_mappings => self.mostly(&[BYTES], &AWKWARD_SIZES),
            "u64" if name.contains("pitch") => self.word('p'),
            "u64" if ["offset", "flags", "shared_bytes"].contains(&name) => self.word('o'),
            "u64" => self.word('s'),
            "u32" if name.ends_with(['x', 'y', 'z']) => self.number(&[1]),
            "i32" if name.contains("device") => self.number(&[0, 0, 1]),
            _ if kind.starts_with("Out<") => self.output(),
            _ => match kind.strip_prefix("In<").and_then(|kind| kind.strip_suffix('>')) {
                Some(pointee) => self.pointee(pointee),
                None => self.word('n'),
            },
        }
    }
}
