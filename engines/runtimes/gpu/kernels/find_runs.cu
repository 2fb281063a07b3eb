// Marks runs of one grey, across or down, as in masks/loops.py. The picture's edge counts as half a run.

__device__ inline bool is_in_run(const unsigned char* line, int stride, int at, int length) {
    const int margin = RUN_PX / 2;
    int count = 1;
    for (int way = -1; way <= 1; way += 2)
        for (int next = at + way; count < RUN_PX && next >= -margin && next < length + margin; next += way, ++count)
            if (line[clamped(next, length) * stride] != line[at * stride]) break;
    return count >= RUN_PX;
}

extern "C" __global__ void find_runs(const unsigned char* grey, unsigned char* in_run, int height, int width) {
    const int row = thread_row(), column = thread_column(), pixel = row * width + column;
    if (row >= height || column >= width) return;
    in_run[pixel] = is_in_run(grey + row * width, 1, column, width) || is_in_run(grey + column, width, row, height);
}
