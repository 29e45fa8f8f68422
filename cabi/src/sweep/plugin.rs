//! The `lazyhip_*` functions, with every combination of their awkward arguments.

use std::ffi::CStr;

use super::draw::AWKWARD_SIZES;
use super::on_the_cpu;
use super::scene::{BYTES, HOST};
use crate::plugin::exports::*;

/// Whether the call succeeded. If not, it must have blamed its arguments, and said why.
#[track_caller]
fn judge(status: lazyhip_status) -> bool {
    use lazyhip_status::*;
    // SAFETY: the text is terminated, and lasts until the next failure.
    let reason = unsafe { CStr::from_ptr(lazyhip_last_error()) };
    let refusals =
        [LAZYHIP_ERROR_INVALID_ARGUMENT, LAZYHIP_ERROR_INVALID_HANDLE, LAZYHIP_ERROR_OUT_OF_MEMORY];
    assert!(status == LAZYHIP_OK || refusals.contains(&status) && !reason.is_empty(), "{reason:?}");
    status == LAZYHIP_OK
}

fn pairs<T: Copy, U: Copy>(left: &[T], right: &[U]) -> Vec<(T, U)> {
    left.iter().flat_map(|&left| right.iter().map(move |&right| (left, right))).collect()
}

/// Lengths that fit, and those that are wrong by more than the library leaves to its caller.
fn lengths() -> Vec<usize> {
    AWKWARD_SIZES
        .into_iter()
        .filter(|size| !(BYTES..2 * BYTES).contains(size))
        .map(|size| size as usize)
        .collect()
}

#[test]
fn host_arrays() {
    on_the_cpu(&[], || {
        let arrays = [0, *HOST, *HOST + 1, *HOST + 4096];
        for ((a, out), count) in pairs(&pairs(&arrays, &arrays), &lengths()) {
            let is_sound = |array| count == 0 || count == 3 && array != 0;
            let is_apart = count == 0 || a == out || a.abs_diff(out) > 1;
            // SAFETY: the arrays are long enough for each count that is not refused.
            unsafe {
                let added = judge(lazyhip_add(a as _, a as _, out as _, count));
                assert_eq!(added, is_sound(a) && is_sound(out) && is_apart, "{a:#x} {out:#x} {count}");
                assert_eq!(judge(lazyhip_sum(a as _, count, out as _)), is_sound(a) && out != 0);
            }
        }
    });
}

#[test]
fn buffers() {
    const SIZE: usize = 4096;
    on_the_cpu(&[], || {
        let create = |size| {
            let mut buffer = 0;
            // SAFETY: the pointers are null and to a local.
            unsafe {
                assert!(!judge(lazyhip_buffer_create(size, std::ptr::null_mut())));
                judge(lazyhip_buffer_create(size, &mut buffer)).then_some(buffer)
            }
        };
        assert_eq!([1 << 47, 1 << 63, usize::MAX].map(create), [None; 3]);
        let (live, dead) = (create(SIZE).unwrap(), create(0).unwrap());
        assert_eq!([dead, dead, 0].map(|buffer| judge(lazyhip_buffer_destroy(buffer))), [true, false, true]);

        for ((buffer, offset), count) in pairs(&pairs(&[live, dead, 0, u64::MAX], &lengths()), &lengths()) {
            let (place, fits) =
                (|| lazyhip_place { buffer, offset }, buffer == live && offset.max(count) <= 3);
            assert_eq!(judge(lazyhip_add_on_device(place(), place(), place(), count)), fits);
            for host in [0, *HOST] {
                // SAFETY: the array is long enough for each count that is not refused.
                unsafe {
                    assert_eq!(judge(lazyhip_sum_on_device(place(), count, host as _)), fits && host != 0);
                    let may_copy = fits && (host != 0 || count == 0);
                    assert_eq!(judge(lazyhip_buffer_write(place(), host as _, count)), may_copy);
                    assert_eq!(judge(lazyhip_buffer_read(place(), host as _, count)), may_copy);
                }
            }
        }
    });
}

#[test]
fn counting_devices_is_named_as_what_started_the_backend() {
    on_the_cpu(&[], || {
        // SAFETY: the pointer is to a temporary.
        assert!(judge(unsafe { lazyhip_device_count(&mut 0) }));
        assert_eq!(lazyhip_core::counters().started_by, Some("lazyhip_device_count"));
    });
}

#[test]
fn reports() {
    on_the_cpu(&[], || {
        assert_eq!(
            [0, 3, (1 << 32) + 1, u64::MAX, 4].map(|words| judge(lazyhip_self_test(words))),
            [false, false, false, false, true]
        );
        for ((out, size), index) in pairs(&pairs(&[0, *HOST + 1], &lengths()), &[0, 3, -1, i32::MIN]) {
            let fits = out != 0 && size == 3;
            // SAFETY: there is room for each size that is not refused, and the names are terminated.
            unsafe {
                assert_eq!(judge(lazyhip_get_counters(out as _, size)), fits);
                assert_eq!(judge(lazyhip_last_report(out as _, size)), fits);
                assert_eq!(judge(lazyhip_get_verdict(index, out as _, size)), fits && index == 0);
                assert_eq!(
                    judge(lazyhip_get_device(index.cast_unsigned(), out as _, size)),
                    fits && index == 0
                );
                assert_eq!(judge(lazyhip_device_count(out as _)), out != 0);
                assert!(!CStr::from_ptr(lazyhip_status_name(index)).is_empty());
            }
        }
    });
}
