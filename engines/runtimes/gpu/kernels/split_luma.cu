// Luma at the frame's depth and in 8 bits, and which pixels are off the tint, as in masks/colour.py.

// OpenCV's weights.
__device__ inline int weighted(const int* rgb) {
    return (9798u * rgb[0] + 19235u * rgb[1] + 3735u * rgb[2] + 16384u) >> 15;
}

extern "C" __global__ void split_luma(const Header* header, const void* pixels, const int* tint, void* luma,
                                      unsigned char* grey, unsigned char* coloured, int height, int width, int channels,
                                      int bits) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    int deep[3], shallow[3];
    for (int channel = 0; channel < 3; ++channel) {
        deep[channel] = (int)load_sample(pixels, pixel * channels + channel % channels, bits);
        shallow[channel] = least(deep[channel] >> header->spare_bits, 255);
    }
    store_sample(luma, pixel, bits, (float)weighted(deep));
    const int level = grey[pixel] = weighted(shallow);
    const int red = ((shallow[0] - level) * RED_WEIGHT >> 7) + 128 - (tint[level] & 255);
    const int blue = ((shallow[2] - level) * BLUE_WEIGHT >> 7) + 128 - (tint[level] >> 8);
    coloured[pixel] = most(distance(red, 0), distance(blue, 0)) > header->tint_limit;
}
