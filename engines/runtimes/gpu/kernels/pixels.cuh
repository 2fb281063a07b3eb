// What all kernels share. The constants in capitals, and the Header, come from shared.py.

#ifdef __CUDA_ARCH__
// Inline PTX, because cuda_fp16.h would make users install the toolkit's headers.
__device__ inline unsigned short to_half(float value) {
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

__device__ inline float from_half(unsigned short half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}
#endif

__device__ inline int least(int a, int b) { return a < b ? a : b; }
__device__ inline int most(int a, int b) { return a > b ? a : b; }
__device__ inline int distance(int a, int b) { return most(a - b, b - a); }
__device__ inline int clamped(int index, int side) { return most(0, least(index, side - 1)); }

__device__ inline int thread_column() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_row() { return blockIdx.y * blockDim.y + threadIdx.y; }

__device__ inline int mirrored(int index, int side) {
    if (side == 1) return 0;
    index = (index < 0 ? -index : index) % (2 * (side - 1));
    return index < side ? index : 2 * (side - 1) - index;
}

__device__ inline int most_around(const unsigned char* image, int row, int column, int height, int width, int reach) {
    int found = 0;
    for (int down = most(0, row - reach); down <= least(height - 1, row + reach); ++down)
        for (int across = most(0, column - reach); across <= least(width - 1, column + reach); ++across)
            found = most(found, image[down * width + across]);
    return found;
}

__device__ inline float load_sample(const void* frame, int index, int bits) {
    return bits == 8 ? ((const unsigned char*)frame)[index] : ((const unsigned short*)frame)[index];
}

__device__ inline void store_sample(void* frame, int index, int bits, float value) {
    if (bits == 8) ((unsigned char*)frame)[index] = rintf(value);
    else ((unsigned short*)frame)[index] = rintf(value);
}

// A network's tensors hold 16-bit or 32-bit floats.
__device__ inline float load_real(const void* tensor, int index, int real_bits) {
    return real_bits == 16 ? from_half(((const unsigned short*)tensor)[index]) : ((const float*)tensor)[index];
}

__device__ inline void store_real(void* tensor, int index, int real_bits, float value) {
    if (real_bits == 16) ((unsigned short*)tensor)[index] = to_half(value);
    else ((float*)tensor)[index] = value;
}
