// Moves the two planes that were kept along with the tissue, and gives them to the network less the scan.

extern "C" __global__ void recall(const Header* header, const float* image, const unsigned char* tissue,
                                  const float* motion, const float* kept, const unsigned char* was_tissue, float* past,
                                  unsigned char* known, void* network_past, int height, int width, int real_bits) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    const int rows = height / MOTION_CELL_PX, columns = width / MOTION_CELL_PX;
    const float wanted_x = column + enlarged_cells(motion, 0, 32, rows, columns, MOTION_CELL_PX, row, column);
    const float wanted_y = row + enlarged_cells(motion, 1, 32, rows, columns, MOTION_CELL_PX, row, column);
    const float from_x = within(wanted_x, 0, width - 1), from_y = within(wanted_y, 0, height - 1);
    const int left = least((int)from_x, width - 2), top = least((int)from_y, height - 2);
    const bool is_inside = fabsf(wanted_x - from_x) < 0.5f && fabsf(wanted_y - from_y) < 0.5f;
    const int nearest = (int)(from_y + 0.5f) * width + (int)(from_x + 0.5f);
    known[pixel] = header->has_past && tissue[pixel] && is_inside && was_tissue[nearest];

    for (int plane = 0; plane < 2; ++plane) {
        const int start = plane * height * width;
        const float* corner = kept + start + top * width + left;
        past[start + pixel] = known[pixel] ? between_four(corner, width, from_x - left, from_y - top) - image[pixel] : 0;
        store_real(network_past, start + pixel, real_bits, past[start + pixel]);
    }
}
