// A frame grabber at /dev/video77. Preloaded into a process, it answers the calls that a V4L2 driver would.
//
// GRABBER_SIGNAL names a file with a line such as "YUYV 64 48", followed by the bytes of one frame. The grabber repeats
// the frame of the file that it found when it was opened, 100 times a second. It acts as real ones do:
//   - with no frame in the file, there is no signal, and a blocking read waits for ever;
//   - when the file is replaced, the signal has changed, and it is silent until it is opened again;
//   - without the file, it is unplugged;
//   - it serves one reader at a time, and GRABBER_BUSY says that another program has it.
// It aborts if it is closed while the reader still holds a buffer, as FFmpeg would later give that back through freed
// memory. Each opening adds a line to the file that GRABBER_LOG names.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BUFFERS = 32, BUFFER_BYTES = 1 << 20, FRAME_EVERY_US = 10000 };

static int device = -1;  // an anonymous file that holds the buffers, so mmap needs no help from us
static bool blocking;
static atomic_bool held[BUFFERS];
static FILE *signal_file;  // kept open, so that no later file gets its inode
static struct v4l2_pix_format format;
static char frame[BUFFER_BYTES];
static long long next_frame_us;

static int fail(int code) {
    errno = code;
    return -1;
}

static long long now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

static int open_device(int flags) {
    if (device >= 0 || getenv("GRABBER_BUSY")) return fail(EBUSY);
    signal_file = fopen(getenv("GRABBER_SIGNAL"), "rb");
    if (!signal_file) return fail(ENOENT);
    char header[32];
    if (!fgets(header, sizeof header, signal_file)) abort();
    if (sscanf(header + 4, "%u %u", &format.width, &format.height) != 2) abort();
    format.pixelformat = v4l2_fourcc(header[0], header[1], header[2], header[3]);
    format.field = V4L2_FIELD_NONE;
    format.sizeimage = fread(frame, 1, sizeof frame, signal_file);

    FILE *log = fopen(getenv("GRABBER_LOG"), "a");
    fputs(header, log);
    fclose(log);

    blocking = !(flags & O_NONBLOCK);
    next_frame_us = now_us() + FRAME_EVERY_US;
    device = memfd_create("grabber", MFD_CLOEXEC);
    if (ftruncate(device, BUFFERS * BUFFER_BYTES)) abort();
    return device;
}

static int dequeue(struct v4l2_buffer *buffer) {
    struct stat locked, current;
    fstat(fileno(signal_file), &locked);
    while (true) {
        if (stat(getenv("GRABBER_SIGNAL"), &current)) return fail(ENODEV);
        if (current.st_ino == locked.st_ino && format.sizeimage && now_us() >= next_frame_us) break;
        if (!blocking) return fail(EAGAIN);
        usleep(1000);
    }
    long long captured_us = now_us();
    next_frame_us = captured_us + FRAME_EVERY_US;
    int index = 0;
    while (held[index]) index++;
    held[index] = true;
    buffer->index = index;
    buffer->bytesused = pwrite(device, frame, format.sizeimage, index * BUFFER_BYTES);
    buffer->timestamp = (struct timeval){captured_us / 1000000, captured_us % 1000000};
    return 0;
}

static int answer(unsigned request, void *argument) {
    struct v4l2_buffer *buffer = argument;
    switch (request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)argument =
            (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:  // a driver answers with the nearest format that it has
        ((struct v4l2_format *)argument)->fmt.pix = format;
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){FRAME_EVERY_US, 1000000};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_BYTES;
        buffer->m.offset = buffer->index * BUFFER_BYTES;
        return 0;
    case VIDIOC_QBUF:
        held[buffer->index] = false;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue(buffer);
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    default:
        return fail(ENOTTY);
    }
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if (strcmp(path, "/dev/video77") == 0) return open_device(flags);
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (device >= 0 && file == device) return answer(request, argument);
    return syscall(SYS_ioctl, file, request, argument);
}

int close(int file) {
    if (device >= 0 && file == device) {
        for (int index = 0; index < BUFFERS; index++) {
            if (held[index]) {
                fputs("The grabber was closed while its reader held a buffer\n", stderr);
                abort();
            }
        }
        fclose(signal_file);
        device = -1;
    }
    return syscall(SYS_close, file);
}
