"""The kinds of file, by the endings of their names."""

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".mpeg", ".mpg", ".webm", ".gif", ".ts", ".wmv")

# The module whose `write` makes each.
WRITERS = {
    **dict.fromkeys(IMAGE_SUFFIXES, "image"),
    ".tif": "tiff",
    ".tiff": "tiff",
    **dict.fromkeys(VIDEO_SUFFIXES, "video_writer"),
    ".dcm": "dicom_writer",
    ".mha": "plus_writer",
    ".nrrd": "plus_writer",
    ".npy": "array",
}
