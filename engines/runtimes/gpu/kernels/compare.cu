// After the network: this frame's estimate, and the change from it back to the previous one.

extern "C" __global__ void compare(Header* header, const void* scan, const void* network_in,
                                   const void* network_out, float* estimate, float* changes, int height, int width,
                                   int bits, int padded_width, int real_bits) {
    const int row = thread_row(), column = thread_column();
    if (row >= height || column >= width) return;
    const int pixel = row * width + column, place = row * padded_width + column;
    // Against what the network saw, so that the input's rounding to FP16 cancels.
    float change = load_real(network_out, place, real_bits) - load_real(network_in, place, real_bits);
    // Pixels run from 0 to 1, so more is NaN or an overflow. The host throws such a frame away.
    constexpr float LARGEST_CHANGE = 4;
    if (!(fabsf(change) < LARGEST_CHANGE)) {
        atomicAdd(&header->broken_px, 1);
        change = 0;
    }
    const float current = fminf(load_sample(scan, pixel, bits) / header->white, 1.0f) + change;
    changes[pixel] = estimate[pixel] - current;
    estimate[pixel] = current;
}
