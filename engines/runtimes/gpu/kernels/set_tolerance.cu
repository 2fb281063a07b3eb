// The temporal stage's tolerance follows the noise. It stays 0 without a past. One thread.

extern "C" __global__ void set_tolerance(Header* header) {
    if (thread_row() || thread_column() || !header->has_past) return;
    int samples = 0;
    for (int bin = 0; bin < NOISE_BINS; ++bin) samples += header->changes_of_size[bin];
    if (!samples) return;
    const int rank = (int)(NOISE_QUANTILE * samples);
    int size = 0, up_to_size = header->changes_of_size[0];
    while (up_to_size <= rank) up_to_size += header->changes_of_size[++size];
    const float noise = size / 2.0f;
    header->tolerance = fminf(fmaxf(TOLERANCE_PER_NOISE * noise, LEAST_TOLERANCE), MOST_TOLERANCE) / 255;
}
