//! The installed examples, built by the commands in their README.

use std::fs;

use lazyhip_test_support::Run;

use crate::clean_home::{CleanHome, main_job};
use crate::packages::unpack_tarball;
use crate::products::PRODUCTS;

const COPY_EXAMPLES: &str = r#"cp -r "$PREFIX/share/doc/lazyhip/examples/." ."#;
const LINKED_HOST_SAYS: &str = "1 to 1000000: 500000500000\n2 to 4: 9\n";

fn among_examples(script: &str) -> String {
    CleanHome::new().shell(&PRODUCTS.prefix, &format!("{COPY_EXAMPLES}\n{script}"))
}

#[test]
#[ignore = "needs .ci/packages.d"]
fn c_opens_it_with_dlopen() {
    let script = r#"eval "cc dlopen_host.c $(pkg-config --cflags lazyhip) -ldl -o dlopen_host"
        LD_LIBRARY_PATH="$PREFIX/lib" ./dlopen_host"#;
    assert_eq!(
        among_examples(script),
        "starts after dlopen: 0\nsums: 11 22 33\nstarts after the first call: 1\n"
    );
}

#[test]
#[ignore = "needs .ci/packages.d"]
fn cpp_links_it_by_its_soname_with_pkg_config() {
    let script = r#"eval "c++ cmake/linked_host.cpp $(pkg-config --cflags --libs lazyhip) -o linked_host"
        objdump -p linked_host | grep -o 'liblazyhip.*'
        LD_LIBRARY_PATH="$PREFIX/lib" ./linked_host"#;
    assert_eq!(among_examples(script), format!("liblazyhip.so.0\n{LINKED_HOST_SAYS}"));
}

#[test]
#[ignore = "needs .ci/packages.d"]
fn cpp_links_it_with_cmake() {
    let script = r#"cmake -S cmake -B build -DCMAKE_PREFIX_PATH="$PREFIX" >&2 && cmake --build build >&2
        build/linked_host"#;
    assert_eq!(among_examples(script), LINKED_HOST_SAYS);
}

#[test]
#[ignore = "needs .ci/packages.d"]
fn cmake_takes_it_for_any_earlier_version_and_no_later_one() {
    let home = CleanHome::new();
    let project = r#"cmake_minimum_required(VERSION 3.19)
        project(versions NONE)
        foreach(wanted 0.0.1 999 0.0.1...999 0.0.1...<0.1.0)
          find_package(lazyhip ${wanted} QUIET)
          message("found ${lazyhip_FOUND}")
        endforeach()
        file(GLOB stand_ins RELATIVE "${lazyhip_STAND_IN_DIR}" "${lazyhip_STAND_IN_DIR}/*.7")
        message("found ${stand_ins}")"#;
    fs::write(home.path.join("CMakeLists.txt"), project).unwrap();
    let found = home.shell(&PRODUCTS.prefix, "cmake -B build 2>&1 | grep ^found");
    assert_eq!(found, "found 1\nfound 0\nfound 1\nfound 0\nfound libamdhip64.so.7\n");
}

#[test]
#[ignore = "needs .ci/packages.d"]
fn python_opens_it_with_ctypes() {
    let said = among_examples(r#"LD_LIBRARY_PATH="$PREFIX/lib" python3 ctypes_host.py"#);
    assert_eq!(said, "sums: [11.0, 22.0, 33.0]\n1 to 1000000: 500000500000\n");
}

#[test]
#[ignore = "needs .ci/packages.d"]
fn an_application_that_ships_the_stand_in_has_a_lazy_plugin_and_needs_no_rocm() {
    let (developer, user) = (CleanHome::new(), CleanHome::new());
    developer.shell(&unpack_tarball(&developer), &format!("{COPY_EXAMPLES}\nmake -C plugin"));
    let app = user.path.join("appli téléchargée");
    fs::rename(developer.path.join("plugin/app"), &app).unwrap();
    drop(developer);

    const COUNTED: &str = "the plugin is loaded\nprimes below 100000: 9592\n";
    let primes = || user.command(app.join("primes"));
    let counted = primes().arg("100000").env("LD_DEBUG", "files").succeed();
    assert_eq!(counted.stdout, COUNTED);
    let started = counted.stderr.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1));
    let runtimes: Vec<_> =
        started.filter(|file| file.contains("libamd") || file.contains("libhsa")).collect();
    assert_eq!(runtimes, [app.join("libamdhip64.so.5").to_str().unwrap()]);

    assert_eq!(primes().env("LAZYHIP_FORBID_INIT", "1").succeed().stdout, "the plugin is loaded\n");
    let forbidden = primes().arg("10").env("LAZYHIP_FORBID_INIT", "1").run();
    assert!(forbidden.code() != Some(0) && forbidden.stderr.contains("hipMalloc"), "{forbidden}");

    let installed = |name| user.command(PRODUCTS.prefix.join("bin").join(name));
    main_job(installed("lazyhip-loader").arg(app.join("libamdhip64.so.5")));
    let judged =
        installed("lazyhip-loader").arg(app.join("libprimes.so")).args(["--entry", "self_test"]).succeed();
    assert!(judged.stdout.contains("the libamdhip64.so.5 that it needs is lazyhip"), "{judged}");
    assert_eq!(
        installed("lazyhip").arg("run").arg(app.join("primes")).arg("100000").succeed().stdout,
        COUNTED
    );
}

#[test]
#[ignore = "needs .ci/packages.d"]
fn each_mpi_rank_has_its_own_device_and_trace() {
    const ROW: &str = "row 60 has 118264581564861424 in the middle, and adds up to 1152921504606846976\n";
    let home = CleanHome::new();
    let build =
        "hipcc --offload-arch=gfx1030 pascal_mpi.hip $(pkg-config --cflags --libs ompi-cxx) -o pascal_mpi";
    home.shell(&PRODUCTS.prefix, &format!("{COPY_EXAMPLES}\n{build}"));
    for (argument, opens_handles) in [("", true), ("messages", false)] {
        // The ranks need no network, and no program to reach other machines.
        let script = format!(
            "mpirun --allow-run-as-root --oversubscribe --mca plm isolated --mca btl self,vader -n 3 \
             lazyhip run --devices 3 --leaks --trace trace.json -- ./pascal_mpi {argument}"
        );
        assert_eq!(home.shell(&PRODUCTS.prefix, &script), ROW);
        for rank in 0..3 {
            let trace = fs::read_to_string(home.path.join(format!("trace.rank{rank}.json"))).unwrap();
            assert_eq!(trace.matches(r#""cat":"kernel""#).count(), 60);
            let devices = [0, 1, 2].map(|device| trace.contains(&format!("device {device}")));
            assert_eq!(devices, [0, 1, 2].map(|device| device == rank), "{trace}");
            assert_eq!(trace.contains("hipIpcOpenMemHandle"), opens_handles && rank > 0);
        }
    }
}
