// The least of the pixels within `reach`, on a picture that is mirrored out to the padded size.

extern "C" __global__ void erode(const unsigned char* image, unsigned char* eroded, int height, int width,
                                 int padded_height, int padded_width, int reach) {
    const int row = thread_row(), column = thread_column();
    if (row >= padded_height || column >= padded_width) return;
    int found = 255;
    for (int down = most(0, row - reach); down < least(padded_height, row + reach + 1); ++down)
        for (int across = most(0, column - reach); across < least(padded_width, column + reach + 1); ++across)
            found = least(found, image[mirrored(down, height) * width + mirrored(across, width)]);
    eroded[row * padded_width + column] = found;
}
