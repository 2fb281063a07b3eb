// The mean of the tissue near each cell, as in masks/hiding.py.

extern "C" __global__ void spread_tissue(const void* scan, const float* cells, float* means, int height, int width,
                                         int scan_width, int bits) {
    constexpr int SAMPLES_IN_CELL = CELL * CELL / 4;
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    float sum = OWN_WEIGHT * load_sample(scan, CELL * (row * scan_width + column), bits), count = OWN_WEIGHT;
    for (int down = most(0, row - FAR / 2); down <= least(height - 1, row + FAR / 2); ++down)
        for (int across = most(0, column - FAR / 2); across <= least(width - 1, column + FAR / 2); ++across) {
            const bool is_near = most(distance(down, row), distance(across, column)) <= NEAR / 2;
            const float weight = (FAR_WEIGHT / (FAR * FAR) + (is_near ? 1.0f / (NEAR * NEAR) : 0)) / SAMPLES_IN_CELL;
            const float* cell = cells + 2 * (down * width + across);
            sum += weight * cell[0];
            count += weight * cell[1];
        }
    means[pixel] = rintf(sum / count);
}
