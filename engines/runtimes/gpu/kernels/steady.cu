// The temporal stage of temporal.py. A tolerance of 0 means that there is no past.

extern "C" __global__ void steady(const Header* header, const float* changes, float* estimate, int height, int width) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width || header->tolerance == 0) return;
    float around = 0, shift = 0;
    for (int down = -SHIFT_WINDOW / 2; down <= SHIFT_WINDOW / 2; ++down)
        for (int across = -SHIFT_WINDOW / 2; across <= SHIFT_WINDOW / 2; ++across) {
            const float change = changes[mirrored(row + down, height) * width + mirrored(column + across, width)];
            const bool is_near = most(distance(down, 0), distance(across, 0)) <= UNREST_WINDOW / 2;
            if (is_near) around += change * change / (UNREST_WINDOW * UNREST_WINDOW);
            shift += SHIFT_GAIN * change / (SHIFT_WINDOW * SHIFT_WINDOW);
        }
    const float change = changes[pixel];
    const float largest = fmaxf(fmaxf(around, shift * shift), change * change / (LONE_PIXEL * LONE_PIXEL));
    const float unrest = largest / (header->tolerance * header->tolerance);
    estimate[pixel] += change * MEMORY * fmaxf(0.0f, 1 - unrest * unrest);
}
