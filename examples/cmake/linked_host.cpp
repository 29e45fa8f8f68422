// A C++ host that links the library, which is just as lazy, and keeps its data on the device between calls.
//
//   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
//   build/linked_host

#include <cstdint>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <lazyhip.h>

namespace {

void check(lazyhip_status status) {
    if (status != LAZYHIP_OK) throw std::runtime_error(lazyhip_last_error());
}

class DeviceWords {
public:
    explicit DeviceWords(size_t count) { check(lazyhip_buffer_create(count * sizeof(uint32_t), &buffer_)); }
    DeviceWords(const DeviceWords &) = delete;
    DeviceWords &operator=(const DeviceWords &) = delete;
    ~DeviceWords() { lazyhip_buffer_destroy(buffer_); }

    void write(const std::vector<uint32_t> &words) {
        check(lazyhip_buffer_write(at(0), words.data(), words.size() * sizeof(uint32_t)));
    }

    uint64_t sum(size_t first, size_t count) const {
        uint64_t total;
        check(lazyhip_sum_on_device(at(first), count, &total));
        return total;
    }

private:
    lazyhip_place at(size_t index) const { return {buffer_, index * sizeof(uint32_t)}; }

    lazyhip_buffer buffer_;
};

} // namespace

int main() try {
    std::vector<uint32_t> words(1000000);
    std::iota(words.begin(), words.end(), 1);

    DeviceWords on_device(words.size());
    on_device.write(words);
    std::cout << "1 to 1000000: " << on_device.sum(0, words.size()) << '\n';
    std::cout << "2 to 4: " << on_device.sum(1, 3) << '\n';
} catch (const std::exception &error) {
    std::cerr << "linked_host: " << error.what() << '\n';
    return 1;
}
