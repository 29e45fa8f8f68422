// Copies and fills.
#include "fixtures.h"

using Byte = unsigned char;

CASE(every_direction_copies_odd_sizes_at_odd_offsets) {
    for (size_t size : {1, 1000, (5 << 20) + 3}) {
        for (bool by_pointer : {false, true}) {
            auto kind = [&](hipMemcpyKind stated) { return by_pointer ? hipMemcpyDefault : stated; };
            Bytes source(size), staged(size), result(size);
            for (size_t i = 0; i < size; i++) source[i] = i % 251;
            Byte *a = upload(Bytes(size + 1)), *b = upload(Bytes(size + 3));
            OK(hipMemcpy(a + 1, source.data(), size, kind(hipMemcpyHostToDevice)));
            OK(hipMemcpy(b + 3, a + 1, size, kind(hipMemcpyDeviceToDevice)));
            OK(hipMemcpy(staged.data(), b + 3, size, kind(hipMemcpyDeviceToHost)));
            OK(hipMemcpy(result.data(), staged.data(), size, kind(hipMemcpyHostToHost)));
            CHECK(result == source);
        }
    }
}

// Long enough to be staged on NVIDIA, and to use each staging buffer more than once.
constexpr size_t LONG_WORDS = (15 << 20) + 1;

CASE(long_pageable_copies_stop_at_their_ends) {
    Words words = counting(LONG_WORDS);
    const Byte *source = (Byte *)words.data() + 1;
    for (size_t size : {size_t{8 << 20}, size_t{(32 << 20) + 1}, 4 * LONG_WORDS - 1}) {
        Byte *device = upload(Bytes(size + 6, 7));
        Bytes expected(size + 16, 9), result = expected;
        std::fill_n(&expected[5], size + 6, 7);
        std::copy_n(source, size, &expected[8]);
        OK(hipMemcpy(device + 3, source, size, hipMemcpyHostToDevice));
        OK(hipMemcpy(&result[5], device, size + 6, hipMemcpyDeviceToHost));
        CHECK(result == expected);
    }
}

CASE(long_pageable_copies_keep_their_place_in_the_stream) {
    hipStream_t stream = new_stream();
    Words source = counting(LONG_WORDS), result(LONG_WORDS);
    u32 *device = upload(result);
    Gate before_upload(stream);
    call_in_order<append_nine>(stream, source.data());
    before_upload.blocks([&] { OK(hipMemcpy(device, source.data(), 4 * LONG_WORDS, hipMemcpyDefault)); });
    Gate before_download(stream);
    append(device, 2, stream);
    before_download.blocks(
        [&] { OK(hipMemcpyAsync(result.data(), device, 4 * LONG_WORDS, hipMemcpyDefault, stream)); });
    source[0] = 192;
    EQUAL(result, source);
}

CASE(long_pageable_copies_run_on_many_threads_beside_a_stream_that_is_held_up) {
    Gate gate(new_stream(hipStreamNonBlocking));
    std::vector<std::thread> threads;
    for (u32 first = 0; first < 5; first++) {
        threads.emplace_back([first] {
            hipStream_t stream = new_stream();
            Words source = counting(LONG_WORDS / 2, first), result(source.size());
            u32 *device;
            OK(hipMalloc(&device, 4 * source.size()));
            OK(hipMemcpyAsync(device, source.data(), 4 * source.size(), hipMemcpyDefault, stream));
            OK(hipMemcpyAsync(result.data(), device, 4 * source.size(), hipMemcpyDefault, stream));
            EQUAL(result, source);
        });
    }
    for (std::thread &thread : threads) thread.join();
    gate.open();
}

CASE(driver_style_and_peer_copies_form_a_chain) {
    Words source = counting(50), result(50);
    u32 *a = upload(result), *b = upload(result), *c = upload(result), *pinned = pinned_words(50);
    hipStream_t stream = new_stream();
    OK(hipMemcpyHtoD(a, source.data(), 200));
    OK(hipMemcpyDtoD(b, a, 200));
    OK(hipMemcpyPeer(c, 0, b, 0, 200));
    OK(hipMemcpyDtoH(pinned, c, 200));
    for (u32 *words : {a, b, c}) OK(hipMemset(words, 0, 200));
    OK(hipMemcpyHtoDAsync(a, pinned, 200, stream));
    OK(hipMemcpyDtoDAsync(b, a, 200, stream));
    OK(hipMemcpyPeerAsync(c, 0, b, 0, 200, stream));
    OK(hipMemcpyDtoHAsync(pinned, c, 200, stream));
    OK(hipMemcpyWithStream(result.data(), pinned, 200, hipMemcpyDefault, stream));
    EQUAL(result, source);
}

CASE(bad_copies_and_fills_are_refused_and_change_nothing) {
    Words host(9, 7);
    u32 *device = upload(counting(8));
    INVALID(hipMemcpy(device, host.data(), 36, hipMemcpyHostToDevice));
    INVALID(hipMemcpy(host.data(), device + 1, 32, hipMemcpyDeviceToHost));
    INVALID(hipMemcpy(device, host.data(), SIZE_MAX, hipMemcpyHostToDevice));
    INVALID(hipMemcpy(nullptr, host.data(), 4, hipMemcpyHostToDevice));
    INVALID(hipMemcpyAsync(device, nullptr, 4, hipMemcpyHostToDevice));
    RETURNS(is_before(6, 1) ? hipSuccess : hipErrorInvalidMemcpyDirection,
            hipMemcpy(device_word(), host.data(), 4, hipMemcpyKind(9)));
    RETURNS(hipErrorInvalidPitchValue, hipMemcpy2D(device, 4, host.data(), 8, 8, 2, hipMemcpyHostToDevice));
    INVALID(hipMemcpy2D(device, 16, host.data(), 4, 4, 3, hipMemcpyHostToDevice));
    REFUSED(hipMemcpy2D(device, 16, host.data(), 4, 4, SIZE_MAX / 2, hipMemcpyHostToDevice));
    INVALID(hipMemcpy3D(nullptr));
    INVALID(hipMemset(device, 0, 33));
    INVALID(hipMemset(nullptr, 0, 4));
    INVALID(hipMemset(host.data(), 0, 4));
    if (!departs("Unchecked input")) INVALID(hipMemsetD32(device, 0, SIZE_MAX / 4 + 2));
    if (!departs("Unchecked input")) INVALID(hipMemset2D(device, 16, 0, 4, 3));
    OK(hipMemcpy(nullptr, nullptr, 0, hipMemcpyDefault));
    OK(hipMemset(device, 0, 0));
    EQUAL(download(device, 8), counting(8));
    EQUAL(host, Words(9, 7));
}

CASE(pinned_copies_and_fills_return_before_they_run) {
    hipStream_t stream = new_stream();
    u32 *device = upload(Words(2)), *host = pinned_words(2);
    Gate gate(stream);
    OK(hipMemcpyAsync(device, host, 4, hipMemcpyHostToDevice, stream));
    OK(hipMemsetD32Async(device + 1, 6, 1, stream));
    OK(hipMemcpyAsync(host, device, 8, hipMemcpyDeviceToHost, stream));
    Gate::linger();
    EQUAL(host[1], 0u);
    host[0] = 5;
    gate.open();
    OK(hipStreamSynchronize(stream));
    EQUAL(Words(host, host + 2), Words{5, 6});
}

CASE(pageable_memory_is_free_once_an_asynchronous_copy_returns) {
    hipStream_t stream = new_stream();
    u32 *device = device_word(), host = 4;
    OK(hipMemcpyAsync(device, &host, 4, hipMemcpyHostToDevice, stream));
    host = 0;
    Gate gate(stream);
    append(device, 2, stream);
    gate.blocks([&] { OK(hipMemcpyAsync(&host, device, 4, hipMemcpyDeviceToHost, stream)); });
    EQUAL(host, 42u);
}

CASE(rows_are_copied_between_different_pitches) {
    Words source = counting(12), result(6);
    u32 *device = upload(Words(9));
    OK(hipMemcpy2D(device, 12, source.data(), 16, 8, 3, hipMemcpyHostToDevice));
    EQUAL(download(device, 9), Words{1, 2, 0, 5, 6, 0, 9, 10, 0});
    OK(hipMemcpy2DAsync(result.data(), 8, device + 1, 12, 4, 3, hipMemcpyDeviceToHost));
    OK(hipStreamSynchronize(nullptr));
    EQUAL(result, Words{2, 0, 6, 0, 10, 0});

    hip_Memcpy2D copy = {.srcXInBytes = 8,
                         .srcY = 1,
                         .srcMemoryType = numbered(hipMemoryTypeHost),
                         .srcHost = source.data(),
                         .srcPitch = 16,
                         .dstXInBytes = 8,
                         .dstMemoryType = numbered(hipMemoryTypeDevice),
                         .dstDevice = device,
                         .dstPitch = 12,
                         .WidthInBytes = 4,
                         .Height = 2};
    OK(hipMemcpyParam2D(&copy));
    EQUAL(download(device, 9), Words{1, 2, 7, 5, 6, 11, 9, 10, 0});
}

CASE(a_box_is_copied_between_positions) {
    Words source = counting(27);
    for (bool asynchronous : {false, true}) {
        u32 *device = upload(Words(12));
        hipMemcpy3DParms copy = {.srcPos = {8, 1, 1},
                                 .srcPtr = {source.data(), 12, 12, 3},
                                 .dstPos = {4, 0, 1},
                                 .dstPtr = {device, 8, 8, 2},
                                 .extent = {4, 2, 2},
                                 .kind = hipMemcpyHostToDevice};
        OK(asynchronous ? hipMemcpy3DAsync(&copy) : hipMemcpy3D(&copy));
        EQUAL(download(device, 12), Words{0, 0, 0, 0, 0, 15, 0, 18, 0, 24, 0, 27});
        copy.extent.depth = 3;
        if (!departs("Unchecked input", is_before(5, 3))) INVALID(hipMemcpy3D(&copy));
    }
}

CASE(fills_of_each_width_stop_at_their_ends) {
    skip_if_departs("Lost work", is_before(5, 3));
    u32 *words = upload(Words(6));
    OK(hipMemset((Byte *)words + 1, 0x1ab, 2));
    OK(hipMemsetD8(words + 1, 0xcd, 3));
    OK(hipMemsetD16(words + 2, 0x1234, 3));
    OK(hipMemsetD32(words + 4, 0x0a0b0c0d, 1));
    EQUAL(download(words, 6), Words{0x00abab00, 0x00cdcdcd, 0x12341234, 0x00001234, 0x0a0b0c0d, 0});
    OK(hipMemsetD8Async(words, 1, 4));
    OK(hipMemsetD16Async(words + 1, 2, 2));
    EQUAL(download(words, 3), Words{0x01010101, 0x00020002, 0x12341234});
}

CASE(pitched_fills_leave_the_padding) {
    constexpr u32 ONES = 0x01010101;
    for (bool asynchronous : {false, true}) {
        u32 *plane = upload(Words(6)), *volume = upload(Words(8));
        OK(asynchronous ? hipMemset2DAsync(plane, 8, 1, 4, 2) : hipMemset2D(plane, 8, 1, 4, 2));
        EQUAL(download(plane, 6), Words{ONES, 0, ONES, 0, 0, 0});
        hipPitchedPtr pitched = {volume, 8, 8, 2};
        OK(asynchronous ? hipMemset3DAsync(pitched, 1, {4, 1, 2}) : hipMemset3D(pitched, 1, {4, 1, 2}));
        EQUAL(download(volume, 8), Words{ONES, 0, 0, 0, ONES, 0, 0, 0});
    }
}

CASE(a_driver_style_copy_has_one_status_for_a_short_pitch_and_a_null_array) {
    hip_Memcpy2D copy = {.srcMemoryType = numbered(hipMemoryTypeDevice),
                         .srcDevice = upload(Words(4)),
                         .srcPitch = 7,
                         .dstMemoryType = numbered(hipMemoryTypeDevice),
                         .dstDevice = upload(Words(4)),
                         .dstPitch = 8,
                         .WidthInBytes = 8,
                         .Height = 2};
    INVALID(hipMemcpyParam2D(&copy));
    copy.srcPitch = 8;
    OK(hipMemcpyParam2D(&copy));
    copy.srcMemoryType = abi_major() == 5 ? hipMemoryType(2) : hipMemoryTypeArray;
    if (!departs("Unchecked input", is_before(5, 3))) INVALID(hipDrvMemcpy2DUnaligned(&copy));
}
