// What the overlay network sees, as in masks/features.py. One thread for each 2×2 padded pixels.

extern "C" __global__ void overlay_features(const unsigned char* grey, const unsigned char* eroded, void* features,
                                            int height, int width, int padded_height, int padded_width, int real_bits) {
    const int top = 2 * thread_row(), left = 2 * thread_column();
    if (top >= padded_height || left >= padded_width) return;
    int found[4] = {0, 0, 0, 0};
    for (int row = top; row < top + 2; ++row)
        for (int column = left; column < left + 2; ++column) {
            const int line = mirrored(row, height) * width, across = mirrored(column, width), own = grey[line + across];
            found[0] = most(found[0], own);
            const int opened = most_around(eroded, row, column, padded_height, padded_width, THIN_PX / 2);
            found[1] = most(found[1], own - opened);
            found[2] = most(found[2], distance(own, grey[line + mirrored(column + 1, width)]));
            found[3] = most(found[3], distance(own, grey[mirrored(row + 1, height) * width + across]));
        }
    for (int plane = 0; plane < 4; ++plane)
        store_real(features, top * padded_width + 2 * left + plane, real_bits, rintf(sqrtf(255.0f * found[plane])));
}
