// For a network with memory: the padded scan from 0 to 1, and which of its pixels are tissue all over.
// The tissue of the frame before moves to `was_tissue`.

extern "C" __global__ void prepare_memory(const Header* header, const void* scan, const unsigned char* full_tissue,
                                          float* image, unsigned char* tissue, unsigned char* was_tissue,
                                          int full_height, int full_width, int height, int width, int padded_height,
                                          int padded_width, int bits, float scale) {
    const int row = thread_row(), column = thread_column(), pixel = row * padded_width + column;
    if (row >= padded_height || column >= padded_width) return;
    const float luma = load_sample(scan, mirrored(row, height) * width + mirrored(column, width), bits);
    image[pixel] = fminf(luma / header->white, 1.0f);

    const int top = (int)(row * scale), left = (int)(column * scale), taps = (int)(scale + 0.5f);
    bool is_tissue = row < height && column < width;
    for (int down = top; down < top + taps; ++down)
        for (int across = left; across < left + taps; ++across)
            is_tissue &= full_tissue[least(down, full_height - 1) * full_width + least(across, full_width - 1)] != 0;
    was_tissue[pixel] = tissue[pixel];
    tissue[pixel] = is_tissue;
}
