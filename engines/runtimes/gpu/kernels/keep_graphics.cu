// Likely graphics count only beside sure ones.

extern "C" __global__ void keep_graphics(const unsigned char* grades, unsigned char* found, int height, int width) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    found[pixel] = grades[pixel] && most_around(grades, row, column, height, width, BESIDE_REACH) == 2;
}
