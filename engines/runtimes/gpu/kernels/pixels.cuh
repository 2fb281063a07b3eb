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

__device__ inline float within(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

// Pixels and gates run from 0 to 1, so an output beyond this is NaN or an overflow. The host throws such a frame away.
constexpr float LARGEST_OUTPUT = 4;

// Taken against what the network saw, so that the input's rounding to FP16 cancels.
__device__ inline float network_change(Header* header, const void* network_in, const void* network_out, int index,
                                       int real_bits) {
    const float change = load_real(network_out, index, real_bits) - load_real(network_in, index, real_bits);
    if (fabsf(change) < LARGEST_OUTPUT) return change;
    atomicAdd(&header->broken_px, 1);
    return 0;
}

__device__ inline float between(float from, float to, float share) { return from + share * (to - from); }

__device__ inline float between_four(const float* corner, int width, float right_share, float lower_share) {
    const float high = between(corner[0], corner[1], right_share);
    return between(high, between(corner[width], corner[width + 1], right_share), lower_share);
}

// One plane of a grid of cells, enlarged bilinearly, at a pixel.
__device__ inline float enlarged_cells(const void* grid, int plane, int real_bits, int rows, int columns, int cell_px,
                                       int row, int column) {
    const float y = within((row + 0.5f) / cell_px - 0.5f, 0, rows - 1);
    const float x = within((column + 0.5f) / cell_px - 0.5f, 0, columns - 1);
    const int top = (int)y, left = (int)x, right = least(left + 1, columns - 1);
    const int upper = (plane * rows + top) * columns, lower = (plane * rows + least(top + 1, rows - 1)) * columns;
    const auto at = [&](int index) { return load_real(grid, index, real_bits); };
    const float high = between(at(upper + left), at(upper + right), x - left);
    const float low = between(at(lower + left), at(lower + right), x - left);
    return between(high, low, y - top);
}
