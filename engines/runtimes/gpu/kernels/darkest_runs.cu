// For each band of rows, the darkest run in each column of it and of the bands to either side.

extern "C" __global__ void darkest_runs(const unsigned char* grey, const unsigned char* in_run, unsigned char* darkest,
                                        int height, int width) {
    const int band = thread_row(), column = thread_column();
    if (BAND_ROWS * band >= height || column >= width) return;
    int found = 255;
    const int top = BAND_ROWS * (band - BAND_REACH), bottom = BAND_ROWS * (band + BAND_REACH + 1);
    for (int row = most(0, top); row < least(height, bottom); ++row)
        if (in_run[row * width + column]) found = least(found, grey[row * width + column]);
    darkest[band * width + column] = found;
}
