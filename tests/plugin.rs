//! The safe API, on whichever backend the machine gives.

use lazyhip::{Buffer, ErrorKind, Outcome};

fn floats(count: usize, seed: usize) -> Vec<f32> {
    (0..count).map(|index| ((index * 31 + seed) % 1009) as f32 / 8.0 - 60.0).collect()
}

fn words(count: usize) -> Vec<u32> {
    (0..count as u32).map(|index| index.wrapping_mul(0x9e37_79b9)).collect()
}

fn filled<const N: usize>(offset: usize, elements: impl IntoIterator<Item = [u8; N]>) -> Buffer {
    let bytes: Vec<u8> = elements.into_iter().flatten().collect();
    let buffer = Buffer::new(offset + bytes.len() + 4).unwrap();
    buffer.write(offset, &bytes).unwrap();
    buffer
}

/// Around each size at which the kernels change how they work.
const COUNTS: [usize; 12] = [0, 1, 3, 4, 5, 127, 129, 4095, 4096, 4097, 8193, 300_007];

#[test]
fn host_arrays_of_any_length_add_and_sum() {
    for count in COUNTS.into_iter().chain([(16 << 20) + 5]) {
        let (a, b, mut sums) = (floats(count, 1), floats(count, 500), vec![f32::NAN; count]);
        lazyhip::add(&a, &b, &mut sums).unwrap();
        assert!(sums.iter().zip(a.iter().zip(&b)).all(|(sum, (a, b))| *sum == a + b), "{count}");
        let words = words(count);
        assert_eq!(
            lazyhip::sum(&words).unwrap(),
            words.iter().map(|&word| u64::from(word)).sum::<u64>(),
            "{count}"
        );
    }
}

#[test]
fn buffers_add_at_any_alignment_and_touch_nothing_else() {
    for offsets in [[0, 0, 0], [4, 4, 4], [12, 28, 44], [0, 4, 8], [1, 2, 3], [0, 0, 7]] {
        for count in COUNTS {
            let (a, b) = (floats(count, 2), floats(count, 700));
            let left = filled(offsets[0], a.iter().map(|a| a.to_le_bytes()));
            let right = filled(offsets[1], b.iter().map(|b| b.to_le_bytes()));
            let mut bytes = vec![0xaa; offsets[2] + 4 * count + 4];
            let out = filled(0, bytes.iter().map(|&byte| [byte]));
            lazyhip::add_on_device(left.at(offsets[0]), right.at(offsets[1]), out.at(offsets[2]), count)
                .unwrap();

            let mut expected = bytes.clone();
            expected.splice(
                offsets[2]..offsets[2] + 4 * count,
                a.iter().zip(&b).flat_map(|(a, b)| (a + b).to_le_bytes()),
            );
            out.read(0, &mut bytes).unwrap();
            assert!(bytes == expected, "{count} at {offsets:?}");
        }
    }
}

#[test]
fn buffers_sum_at_any_alignment() {
    for offset in [0, 1, 4, 8, 12] {
        for count in COUNTS {
            let words = words(count);
            let buffer = filled(offset, words.iter().map(|word| word.to_le_bytes()));
            let expected: u64 = words.iter().map(|&word| u64::from(word)).sum();
            assert_eq!(
                lazyhip::sum_on_device(buffer.at(offset), count).unwrap(),
                expected,
                "{count} at {offset}"
            );
        }
    }
}

#[test]
fn bad_ranges_are_refused() {
    let buffer = Buffer::new(64).unwrap();
    let refused = [
        buffer.write(61, &[0; 4]),
        buffer.read(usize::MAX, &mut [0; 2]),
        lazyhip::sum_on_device(buffer.at(0), usize::MAX / 2).map(drop),
        lazyhip::add_on_device(buffer.at(0), buffer.at(0), buffer.at(4), 8),
        lazyhip::add(&[1.0], &[1.0, 2.0], &mut [0.0]),
    ];
    assert_eq!(refused.map(|result| result.unwrap_err().kind()), [ErrorKind::InvalidArgument; 5]);
    assert_eq!(Buffer::new(usize::MAX).unwrap_err().kind(), ErrorKind::OutOfMemory);
}

#[test]
fn the_self_test_reports_every_part() {
    let report = lazyhip::self_test(1_000_003).unwrap();
    report.check().unwrap();
    assert_eq!(report.add.elements, 1_000_000);
    assert!(
        report.sums.iter().all(|sum| matches!(sum.outcome, Outcome::Passed) && sum.elements == 1_000_000)
    );
    assert_eq!(report.sums.map(|sum| sum.threads), [32, 64, 128, 256]);
}
