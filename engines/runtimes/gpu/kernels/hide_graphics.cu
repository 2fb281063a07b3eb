// Paints over graphics with the tissue near them, so that they cast no halo.

extern "C" __global__ void hide_graphics(const unsigned char* hidden, const float* means, void* scan, int height,
                                         int width, int bits) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width || !hidden[pixel]) return;
    const float y = (row + 0.5f) / CELL - 0.5f, x = (column + 0.5f) / CELL - 0.5f;
    const int top = (int)floorf(y), left = (int)floorf(x);
    const int rows = (height + CELL - 1) / CELL, columns = (width + CELL - 1) / CELL;
    float value = 0;
    for (int down = top; down < top + 2; ++down)
        for (int across = left; across < left + 2; ++across) {
            const float weight = (1 - fabsf(y - down)) * (1 - fabsf(x - across));
            value += weight * means[clamped(down, rows) * columns + clamped(across, columns)];
        }
    store_sample(scan, pixel, bits, value);
}
