// What calls.hip measures. Each function checks its results, and gives seconds.
#pragma once

#include <cstddef>

constexpr size_t LARGEST_COPY = size_t{512} << 20;

struct RoundTrip {
  double upload, download;
};

struct Calls {
  // Of pageable memory.
  RoundTrip (*round_trip)(size_t bytes);
  // These two give the time for one, of a hundred in a row.
  double (*launch)(bool on_null_stream, bool wait_for_each);
  double (*replay)(int kernels, bool wait_for_each);
};
