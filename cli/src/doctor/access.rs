//! Whether this user can reach AMD's kernel driver. A runtime that cannot only says that there is no device.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

const AMD: &str = "0x1002";
/// Display controllers, and the processing accelerators that have no display.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];
pub const KFD: &str = "/dev/kfd";

#[derive(Serialize)]
pub struct Access {
    /// The addresses of AMD's GPUs on the PCI bus, which show without a driver and inside a container.
    pub pci_gpus: Vec<String>,
    /// `/dev/kfd`, then the render node of each AMD GPU.
    pub nodes: Vec<Node>,
}

impl Access {
    pub fn kfd(&self) -> &Node {
        &self.nodes[0]
    }

    pub fn render_nodes(&self) -> &[Node] {
        &self.nodes[1..]
    }
}

#[derive(Serialize)]
pub struct Node {
    pub path: String,
    pub state: State,
    pub reason: Option<String>,
    /// In octal.
    pub mode: Option<String>,
    /// Its name, or its number if it has none here.
    pub group: Option<String>,
    #[serde(skip)]
    pub group_has_access: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Missing,
    /// By the file's permissions.
    Denied,
    /// By the rules for devices that a container or a batch system sets.
    Blocked,
    Failed,
}

pub fn examine(root: &Path) -> Access {
    let is_gpu = |device: &Path| GPU_CLASSES.iter().any(|class| holds(&device.join("class"), class));
    let pci_gpus = names_in(root.join("sys/bus/pci/devices"), |_, device| {
        holds(&device.join("vendor"), AMD) && is_gpu(device)
    });
    let render_nodes = names_in(root.join("sys/class/drm"), |name, node| {
        name.starts_with("renderD") && holds(&node.join("device/vendor"), AMD)
    });
    let paths = [KFD.into()].into_iter().chain(render_nodes.iter().map(|name| format!("/dev/dri/{name}")));
    Access { pci_gpus, nodes: paths.map(|path| node(root, path)).collect() }
}

fn holds(file: &Path, beginning: &str) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.starts_with(beginning))
}

fn names_in(folder: PathBuf, is_wanted: impl Fn(&str, &Path) -> bool) -> Vec<String> {
    let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| is_wanted(name, &folder.join(name)));
    names.sort();
    names
}

fn node(root: &Path, path: String) -> Node {
    let file = root.join(&path[1..]);
    // Only opening it, as the runtime does, shows what access lists and containers allow.
    let error = OpenOptions::new().read(true).write(true).open(&file).err();
    let state = match error.as_ref().map(std::io::Error::raw_os_error) {
        None => State::Open,
        Some(Some(libc::ENOENT)) => State::Missing,
        Some(Some(libc::EACCES)) => State::Denied,
        Some(Some(libc::EPERM)) => State::Blocked,
        Some(_) => State::Failed,
    };
    let metadata = fs::metadata(&file).ok();
    Node {
        path,
        state,
        reason: error.filter(|_| state != State::Missing).map(|error| error.to_string()),
        mode: metadata.as_ref().map(|metadata| format!("{:04o}", metadata.mode() & 0o777)),
        group: metadata.as_ref().map(|metadata| group_name(root, metadata.gid().to_string())),
        group_has_access: metadata.is_some_and(|metadata| metadata.mode() & 0o060 == 0o060),
    }
}

fn group_name(root: &Path, number: String) -> String {
    let groups = fs::read_to_string(root.join("etc/group")).unwrap_or_default();
    let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&number));
    line.and_then(|line| line.split(':').next()).map_or(number, Into::into)
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::super::findings;
    use super::*;

    const RADEON: [(&str, &str, u32); 2] = [
        ("sys/bus/pci/devices/0000:03:00.0/vendor", "0x1002\n", 0o444),
        ("sys/bus/pci/devices/0000:03:00.0/class", "0x030000\n", 0o444),
    ];

    /// A machine with these files, as a user without privileges sees it.
    fn machine(files: &[(&str, &str, u32)]) -> Access {
        let root = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
        let groups = format!("render:x:{}:\n", root.path().metadata().unwrap().gid());
        for (path, contents, mode) in files.iter().chain([&("etc/group", groups.as_str(), 0o444)]) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, contents).unwrap();
            fs::set_permissions(&path, Permissions::from_mode(*mode)).unwrap();
        }
        // SAFETY: these take no pointer, and change this thread alone. Without root they do nothing.
        unsafe {
            let before = (libc::setfsgid(65534), libc::setfsuid(65534));
            let access = examine(root.path());
            libc::setfsuid(before.1 as u32);
            libc::setfsgid(before.0 as u32);
            access
        }
    }

    fn advice(access: &Access) -> Vec<String> {
        findings::of_access(access).iter().map(|it| format!("{} {}", it.problem, it.advice)).collect()
    }

    #[test]
    fn a_machine_without_an_amd_gpu_needs_no_advice() {
        let sound_card = [RADEON[0], ("sys/bus/pci/devices/0000:03:00.0/class", "0x040300\n", 0o444)];
        let access = machine(&sound_card);
        assert_eq!((access.pci_gpus.len(), access.nodes[0].state), (0, State::Missing));
        assert_eq!(advice(&access), [""; 0]);
    }

    #[test]
    fn a_gpu_without_its_driver_is_pointed_out() {
        let advice = advice(&machine(&RADEON));
        assert_eq!(advice.len(), 1);
        for words in ["0000:03:00.0", "modprobe amdgpu", "--device /dev/kfd"] {
            assert!(advice[0].contains(words), "{advice:?}");
        }
    }

    #[test]
    fn each_of_amds_nodes_is_opened_and_the_cure_fits_its_permissions() {
        let access = machine(&[
            RADEON[0],
            RADEON[1],
            ("dev/kfd", "", 0o060),
            ("sys/class/drm/card0/device/vendor", "0x1002\n", 0o444),
            ("sys/class/drm/renderD128/device/vendor", "0x8086\n", 0o444),
            ("dev/dri/renderD128", "", 0),
            ("sys/class/drm/renderD129/device/vendor", "0x1002\n", 0o444),
            ("dev/dri/renderD129", "", 0o666),
            ("sys/class/drm/renderD130/device/vendor", "0x1002\n", 0o444),
            ("dev/dri/renderD130", "", 0o444),
        ]);
        let states: Vec<_> = access.nodes.iter().map(|node| (node.path.as_str(), node.state)).collect();
        let expected = [
            (KFD, State::Denied),
            ("/dev/dri/renderD129", State::Open),
            ("/dev/dri/renderD130", State::Denied),
        ];
        assert_eq!(states, expected);
        let advice = advice(&access);
        assert_eq!(advice.len(), 2);
        assert!(advice[0].contains("/dev/kfd") && advice[0].contains("usermod -aG render"), "{advice:?}");
        assert!(advice[1].contains("renderD130") && advice[1].contains("udev"), "{advice:?}");
    }

    #[test]
    fn a_container_needs_some_of_the_render_nodes_but_not_all() {
        let mut files = vec![
            ("dev/kfd", "", 0o666),
            ("sys/class/drm/renderD128/device/vendor", "0x1002\n", 0o444),
            ("sys/class/drm/renderD129/device/vendor", "0x1002\n", 0o444),
        ];
        assert!(advice(&machine(&files)).concat().contains("--device /dev/dri"));
        files.push(("dev/dri/renderD129", "", 0o666));
        assert_eq!(advice(&machine(&files)), [""; 0]);
    }
}
