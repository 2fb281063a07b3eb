// Graphics are those found at half size, what is coloured, and what touches coloured tissue.

extern "C" __global__ void drop_graphics(const unsigned char* flags, const unsigned char* halved,
                                         const unsigned char* coloured, unsigned char* clear, unsigned char* graphics,
                                         int height, int width) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    bool is_drawn = halved[row / 2 * ((width + 1) / 2) + column / 2] || coloured[pixel];
    for (int down = most(0, row - 1); down < least(height, row + 2); ++down)
        for (int across = most(0, column - 1); across < least(width, column + 2); ++across)
            is_drawn |= coloured[down * width + across] && (flags[down * width + across] & INSIDE);
    clear[pixel] = !is_drawn && (flags[pixel] & INSIDE);
    graphics[pixel] = is_drawn && (flags[pixel] & INSIDE);
}
