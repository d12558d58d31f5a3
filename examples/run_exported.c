/* Runs exported cases through kernels written in C: upsample and maxpool. It declines the rest.
 *
 *   cc -O2 examples/run_exported.c -lcjson -o run_exported
 *   conformance export exported -k "upsample or maxpool"
 *   ./run_exported exported
 *   conformance check exported
 */
#include <cjson/cJSON.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int planes, height, width; /* planes: batch times channels */
    float *data;
} Tensor;

static void upsample(Tensor x, Tensor y, int stride, float scale) {
    /* A negative stride sums blocks: the same mapping with the two tensors' roles exchanged. */
    int step = abs(stride);
    Tensor small = stride > 0 ? x : y;
    for (long row = 0; row < (long)small.planes * small.height * step; row++)
        for (long column = 0; column < (long)small.width * step; column++) {
            long in_large = row * small.width * step + column;
            long in_small = row / step * small.width + column / step;
            if (stride > 0)
                y.data[in_large] = scale * x.data[in_small];
            else
                y.data[in_small] += scale * x.data[in_large];
        }
}

static float window_max(const float *plane, Tensor x, int top, int left, int size) {
    float best = -FLT_MAX;
    for (int row = top; row < top + size; row++)
        for (int column = left; column < left + size; column++)
            if (row >= 0 && row < x.height && column >= 0 && column < x.width && plane[row * x.width + column] > best)
                best = plane[row * x.width + column];
    return best;
}

static void maxpool(Tensor x, Tensor y, int size, int stride, int padding) {
    float *out = y.data;
    for (long plane = 0; plane < y.planes; plane++)
        for (int row = 0; row < y.height; row++)
            for (int column = 0; column < y.width; column++)
                *out++ = window_max(x.data + plane * x.height * x.width, x, row * stride - padding / 2,
                                    column * stride - padding / 2, size);
}

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static void *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END)) fail(path);
    size_t size = (size_t)ftell(file);
    char *content = calloc(size + 1, 1);
    rewind(file);
    if (!content || fread(content, 1, size, file) != size) fail(path);
    fclose(file);
    return content;
}

static void write_file(const char *path, const void *content, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(content, 1, size, file) != size || fclose(file)) fail(path);
}

static const cJSON *field(const cJSON *object, const char *name) { return cJSON_GetObjectItem(object, name); }

static Tensor shaped_like(const cJSON *tensor) {
    int sizes[4];
    for (int axis = 0; axis < 4; axis++) sizes[axis] = cJSON_GetArrayItem(field(tensor, "shape"), axis)->valueint;
    return (Tensor){sizes[0] * sizes[1], sizes[2], sizes[3], NULL};
}

static void run_case(const cJSON *item) {
    const char *op = field(item, "op")->valuestring;
    if ((strcmp(op, "upsample") && strcmp(op, "maxpool")) || strcmp(field(item, "dialect")->valuestring, "pjreddie")) {
        const char *reason = "only pjreddie's upsample and maxpool are implemented";
        write_file(field(item, "skip_file")->valuestring, reason, strlen(reason));
        return;
    }
    const cJSON *input = field(item, "inputs")->child, *output = field(item, "outputs")->child;
    const cJSON *options = field(item, "options");
    Tensor x = shaped_like(input), y = shaped_like(output);
    size_t count = (size_t)y.planes * y.height * y.width;
    x.data = read_file(field(input, "file")->valuestring);
    if (!(y.data = calloc(count, sizeof(float)))) fail("calloc");

    int stride = field(options, "stride")->valueint;
    if (!strcmp(op, "upsample"))
        upsample(x, y, stride, (float)field(options, "scale")->valuedouble);
    else
        maxpool(x, y, field(options, "size")->valueint, stride, field(options, "padding")->valueint);

    write_file(field(output, "file")->valuestring, y.data, count * sizeof(float));
    free(x.data);
    free(y.data);
}

int main(int argc, char **argv) {
    if (argc != 2) return fprintf(stderr, "usage: %s DIR\n", argv[0]), 2;
    if (chdir(argv[1])) fail(argv[1]);
    char *text = read_file("manifest.json");
    cJSON *manifest = cJSON_Parse(text);
    if (!manifest || field(manifest, "format")->valueint != 1) return fprintf(stderr, "unknown manifest\n"), 2;
    const cJSON *item;
    cJSON_ArrayForEach(item, field(manifest, "cases")) run_case(item);
    cJSON_Delete(manifest);
    free(text);
    return 0;
}
