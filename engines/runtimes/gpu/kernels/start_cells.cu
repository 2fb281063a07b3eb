// Each cell starts with no motion. It may steer the motion only if it is all tissue, in this frame and the one before.

extern "C" __global__ void start_cells(const Header* header, const unsigned char* tissue,
                                       const unsigned char* was_tissue, unsigned char* usable, float* motion, int rows,
                                       int columns) {
    const int row = thread_row(), column = thread_column(), cell = row * columns + column;
    if (row >= rows || column >= columns) return;
    bool is_usable = header->has_past;
    for (int y = row * MOTION_CELL_PX; y < (row + 1) * MOTION_CELL_PX; ++y)
        for (int x = column * MOTION_CELL_PX; x < (column + 1) * MOTION_CELL_PX; ++x) {
            const int pixel = y * columns * MOTION_CELL_PX + x;
            is_usable &= (tissue[pixel] != 0) & (was_tissue[pixel] != 0);
        }
    usable[cell] = is_usable;
    motion[cell] = motion[rows * columns + cell] = 0;
}
