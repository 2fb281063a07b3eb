// Lucas and Kanade's two equations for each cell, as in memory/loops.py.

extern "C" __global__ void match_cells(const float* now, const float* before, const unsigned char* usable,
                                       const float* motion, float* equations, int rows, int columns, int level) {
    const int row = thread_row(), column = thread_column(), cell = row * columns + column;
    if (row >= rows || column >= columns) return;
    float* out = equations + EQUATION_TERMS * cell;
    for (int term = 0; term < EQUATION_TERMS; ++term) out[term] = 0;
    if (!usable[cell] || row == 0 || column == 0 || row == rows - 1 || column == columns - 1) return;

    const int side = MOTION_CELL_PX >> level, height = rows * side, width = columns * side;
    const float per_pixel = 1.0f / (1 << level), across = motion[cell], down = motion[rows * columns + cell];
    const float from_x = column * side + across * per_pixel, from_y = row * side + down * per_pixel;
    const int left = (int)floorf(from_x), top = (int)floorf(from_y);
    if (left < 0 || top < 0 || left >= width - side || top >= height - side) return;

    float xx = 0, xy = 0, yy = 0, x_error = 0, y_error = 0, squared_error = 0;
    for (int y = 0; y < side; ++y)
        for (int x = 0; x < side; ++x) {
            const float* here = now + (row * side + y) * width + column * side + x;
            const float was = between_four(before + (top + y) * width + left + x, width, from_x - left, from_y - top);
            const float error = was - here[0];
            const float slope_x = (here[1] - here[-1]) * per_pixel / 2;
            const float slope_y = (here[width] - here[-width]) * per_pixel / 2;
            xx += slope_x * slope_x;
            xy += slope_x * slope_y;
            yy += slope_y * slope_y;
            x_error += slope_x * error;
            y_error += slope_y * error;
            squared_error += error * error;
        }
    const float weight = 1 / (squared_error + side * side * MOTION_NOISE * MOTION_NOISE);
    out[0] = weight * xx;
    out[1] = weight * xy;
    out[2] = weight * yy;
    out[3] = weight * (xx * across + xy * down - x_error);
    out[4] = weight * (xy * across + yy * down - y_error);
}
