// Pools the equations of the cells within `reach`, and improves each cell's motion by up to `longest_px`.

extern "C" __global__ void solve_cells(const float* equations, float* motion, int rows, int columns, int reach,
                                       float prior, float longest_px) {
    const int row = thread_row(), column = thread_column(), cell = row * columns + column;
    if (row >= rows || column >= columns) return;
    float pooled[EQUATION_TERMS] = {};
    for (int y = most(0, row - reach); y <= least(rows - 1, row + reach); ++y)
        for (int x = most(0, column - reach); x <= least(columns - 1, column + reach); ++x) {
            const float tent = (1 - distance(y, row) / (reach + 1.0f)) * (1 - distance(x, column) / (reach + 1.0f));
            for (int term = 0; term < EQUATION_TERMS; ++term)
                pooled[term] += tent * equations[EQUATION_TERMS * (y * columns + x) + term];
        }
    const float across = motion[cell], down = motion[rows * columns + cell];
    const float xx = pooled[0] + prior, xy = pooled[1], yy = pooled[2] + prior;
    const float x = pooled[3] + prior * across, y = pooled[4] + prior * down;
    const float determinant = xx * yy - xy * xy;
    motion[cell] = within((yy * x - xy * y) / determinant, across - longest_px, across + longest_px);
    motion[rows * columns + cell] = within((xx * y - xy * x) / determinant, down - longest_px, down + longest_px);
}
