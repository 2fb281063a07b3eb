// After a network with memory: mixes the past into the two planes that are kept. `shown` has no padding.

extern "C" __global__ void remember(Header* header, const float* image, const void* network_in, const void* network_out,
                                    const void* gates, const float* past, const unsigned char* known, float* kept,
                                    float* shown, int height, int width, int padded_height, int padded_width,
                                    int real_bits) {
    const int row = thread_row(), column = thread_column(), pixel = row * padded_width + column;
    if (row >= padded_height || column >= padded_width) return;
    const int rows = padded_height / GATE_PX, columns = padded_width / GATE_PX, plane = padded_height * padded_width;
    const float result_gate = enlarged_cells(gates, 0, real_bits, rows, columns, GATE_PX, row, column);
    const float mean_gate = enlarged_cells(gates, 1, real_bits, rows, columns, GATE_PX, row, column);
    if (!(fabsf(result_gate + mean_gate) < LARGEST_OUTPUT)) atomicAdd(&header->broken_px, 1);

    const float scan = image[pixel];
    const float own = scan + network_change(header, network_in, network_out, pixel, real_bits);
    const float result_share = known[pixel] ? MOST_MEMORY * within(result_gate, 0, 1) : 0;
    const float result = own + result_share * (past[pixel] + scan - own);
    const float mean = scan + MOST_MEMORY * within(mean_gate, 0, 1) * past[plane + pixel];
    kept[pixel] = result;
    kept[plane + pixel] = mean;
    if (row < height && column < width) shown[row * width + column] = result + header->grain_share * (mean - scan);
}
