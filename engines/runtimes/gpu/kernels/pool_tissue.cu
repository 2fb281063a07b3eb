// For each cell, from every other row and column: the sum of the greys that no graphic hides, and their number.

extern "C" __global__ void pool_tissue(const void* scan, const unsigned char* hidden, float* cells, int height,
                                       int width, int bits) {
    const int top = CELL * thread_row(), left = CELL * thread_column();
    if (top >= height || left >= width) return;
    float sum = 0, count = 0;
    for (int row = top; row < least(height, top + CELL); row += 2)
        for (int column = left; column < least(width, left + CELL); column += 2)
            if (!hidden[row * width + column]) sum += load_sample(scan, row * width + column, bits), ++count;
    float* cell = cells + 2 * (top / CELL * ((width + CELL - 1) / CELL) + left / CELL);
    cell[0] = sum, cell[1] = count;
}
