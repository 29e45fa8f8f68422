// Allocates 100 bytes on the first device and 200 on the second, and resets the second.
#include "check.h"
#include "hip.h"

int main(void) {
    for (int device = 0; device < 2; device++) {
        handle memory;
        OK(hipSetDevice(device));
        OK(hipMalloc(&memory, 100 * (device + 1)));
    }
    OK(hipDeviceReset());
}
