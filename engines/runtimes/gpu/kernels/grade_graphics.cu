// From the overlay network's logits, as in masks/overlays.py: 0 for tissue, 1 for a likely graphic, 2 for a sure one.

extern "C" __global__ void grade_graphics(Header* header, const void* logits, const unsigned char* before,
                                          unsigned char* grades, int height, int width, int padded_width,
                                          int real_bits) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    const float slack = header->follows_a_frame && before[pixel] ? HYSTERESIS : 0;
    const float logit = load_real(logits, row * padded_width + column, real_bits);
    if (logit != logit) atomicAdd(&header->broken_px, 1);  // NaN would pass for tissue
    grades[pixel] = (logit > LIKELY - slack) + (logit > SURE - slack);
}
