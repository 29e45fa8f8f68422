// The work of each program here: add 40 and 2 on the device, and print the sum at once.
extern "C" __global__ void add(float* terms) { terms[0] += terms[1]; }
