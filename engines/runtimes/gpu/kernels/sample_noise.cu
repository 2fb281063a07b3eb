// Counts how far samples of the tissue have moved since the last frame, as NoiseTracker does.

extern "C" __global__ void sample_noise(Header* header, const void* scan, const unsigned char* tissue, float* before,
                                        int height, int width, int stride_down, int stride_across, int scan_width,
                                        int full_height, int full_width, int bits) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    const int source = row * stride_down * scan_width + column * stride_across;
    const float now = load_sample(scan, source, bits) * 255 / header->white;
    const float change = header->has_past ? now - before[pixel] : 0;
    before[pixel] = now;
    if (!tissue[row * full_height / height * full_width + column * full_width / width]) return;
    atomicAdd(&header->changes_of_size[least((int)(fabsf(change) + 0.5f), NOISE_BINS - 1)], 1);
}
