// The area less its background and panels: runs, and the same grey close by.

extern "C" __global__ void drop_plain(Header* header, const unsigned char* flags, const unsigned char* grey,
                                      const unsigned char* in_run, const unsigned char* darkest, unsigned char* tissue,
                                      int height, int width) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    int nearby = 255;
    for (int across = most(0, column - RUN_PX / 2); across <= least(width - 1, column + RUN_PX / 2); ++across)
        nearby = least(nearby, darkest[row / BAND_ROWS * width + across]);
    const bool is_plain = in_run[pixel] || (grey[pixel] == nearby && nearby != 255);
    if (is_plain && (flags[pixel] & SPECKLED)) atomicAdd(&header->plain_px, 1);
    tissue[pixel] = (flags[pixel] & INSIDE) && (!is_plain || (flags[pixel] & SOLID));
}
