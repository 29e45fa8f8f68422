// Everyday kernels, written as a user would write them, in the language that HIP and CUDA share.
#pragma once

constexpr int BLOCK = 256, TILE = 32, BINS = 256;

__global__ void triad(float* out, const float* a, const float* b, float scale, size_t n) {
  size_t stride = size_t(gridDim.x) * blockDim.x;
  for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) out[i] = a[i] + scale * b[i];
}

__global__ void add4(float4* out, const float4* a, const float4* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 x = a[i], y = b[i];
  out[i] = make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
}

__global__ void reduce(unsigned* total, const unsigned* in, int n) {
  __shared__ unsigned of_warp[BLOCK / 32];
  unsigned sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i];
  for (int distance = 16; distance > 0; distance /= 2) sum += SHUFFLE_DOWN(sum, distance);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < BLOCK / 32; warp++) sum += of_warp[warp];
    atomicAdd(total, sum);
  }
}

__global__ void stencil(float* out, const float* in, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
  int i = y * n + x;
  out[i] = in[i - n] + in[i - 1] + in[i + 1] + in[i + n] - 4 * in[i];
}

__global__ void transpose(float* out, const float* in, int n) {
  __shared__ float tile[TILE][TILE + 1];
  int x = blockIdx.x * TILE, y = blockIdx.y * TILE;
  for (int row = 0; row < TILE; row += 8)
    tile[threadIdx.y + row][threadIdx.x] = in[(y + threadIdx.y + row) * n + x + threadIdx.x];
  __syncthreads();
  for (int row = 0; row < TILE; row += 8)
    out[(x + threadIdx.y + row) * n + y + threadIdx.x] = tile[threadIdx.x][threadIdx.y + row];
}

__global__ void histogram(unsigned* counts, const unsigned* in, int n) {
  __shared__ unsigned own[BINS];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[in[i] % BINS], 1u);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

// The inclusive sums within each block.
__global__ void scan(unsigned* out, const unsigned* in) {
  __shared__ unsigned of_warp[BLOCK / 32];
  int i = blockIdx.x * BLOCK + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  unsigned sum = in[i];
  for (int distance = 1; distance < 32; distance *= 2) {
    unsigned before = SHUFFLE_UP(sum, distance);
    if (lane >= distance) sum += before;
  }
  if (lane == 31) of_warp[warp] = sum;
  __syncthreads();
  for (int earlier = 0; earlier < warp; earlier++) sum += of_warp[earlier];
  out[i] = sum;
}

__global__ void matmul_tiled(float* out, const float* a, const float* b, int n) {
  __shared__ float left[16][16], right[16][16];
  int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
  float dot = 0;
  for (int start = 0; start < n; start += 16) {
    left[threadIdx.y][threadIdx.x] = a[row * n + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) dot += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  out[row * n + column] = dot;
}

__global__ void matmul_naive(float* out, const float* a, const float* b, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n) return;
  float dot = 0;
  for (int k = 0; k < n; k++) dot += a[row * n + k] * b[k * n + column];
  out[row * n + column] = dot;
}

__global__ void nbody(float4* pull, const float4* bodies, int n) {
  __shared__ float4 others[BLOCK];
  int i = blockIdx.x * BLOCK + threadIdx.x;
  float4 own = bodies[i];
  float x = 0, y = 0, z = 0;
  for (int start = 0; start < n; start += BLOCK) {
    others[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < BLOCK; j++) {
      float4 other = others[j];
      float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
      float nearness = rsqrtf(dx * dx + dy * dy + dz * dz + 1.0f);
      float strength = other.w * nearness * nearness * nearness;
      x += dx * strength, y += dy * strength, z += dz * strength;
    }
    __syncthreads();
  }
  pull[i] = make_float4(x, y, z, 0);
}

__host__ __device__ inline unsigned mix(unsigned key, int rounds) {
  for (int round = 0; round < rounds; round++) {
    key = (key ^ key >> 16) * 0x85ebca6bu;
    key = (key << 13 | key >> 19) * 5 + round;
  }
  return key;
}

__global__ void hash(unsigned* out, const unsigned* in, int n, int rounds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = mix(in[i], rounds);
}

// The steps to 1, at most 1000: a loop that each thread leaves in its own time.
__host__ __device__ inline unsigned collatz_steps(unsigned value) {
  unsigned steps = 0;
  for (; value > 1 && steps < 1000; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
  return steps;
}

__global__ void collatz(unsigned* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = collatz_steps(i);
}
