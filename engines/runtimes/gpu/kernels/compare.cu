// After the network: this frame's estimate, and the change from it back to the previous one.

extern "C" __global__ void compare(Header* header, const void* scan, const void* network_in,
                                   const void* network_out, float* estimate, float* changes, int height, int width,
                                   int bits, int padded_width, int real_bits) {
    const int row = thread_row(), column = thread_column();
    if (row >= height || column >= width) return;
    const int pixel = row * width + column, place = row * padded_width + column;
    const float change = network_change(header, network_in, network_out, place, real_bits);
    const float current = fminf(load_sample(scan, pixel, bits) / header->white, 1.0f) + change;
    changes[pixel] = estimate[pixel] - current;
    estimate[pixel] = current;
}
