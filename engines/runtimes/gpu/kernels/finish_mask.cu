// The tissue without its slivers, within what the user chose. Without `eroded` there are no masks but that.

extern "C" __global__ void finish_mask(const unsigned char* flags, const unsigned char* eroded, unsigned char* tissue,
                                       int height, int width) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    const bool is_tissue = !eroded || most_around(eroded, row, column, height, width, SLIVER_PX / 2);
    tissue[pixel] = is_tissue && (flags[pixel] & CHOSEN) ? 255 : 0;
}
