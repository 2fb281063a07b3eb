// One level of the pyramid that motion is found in. That of the frame before moves to `before`.

extern "C" __global__ void halve(const float* finer, float* now, float* before, int height, int width) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    const float* upper = finer + 4 * row * width + 2 * column;
    const float* lower = upper + 2 * width;
    before[pixel] = now[pixel];
    now[pixel] = (upper[0] + upper[1] + lower[0] + lower[1]) / 4;
}
