"""The kinds of file, by the endings of their names."""

from pathlib import Path

GZIP_START = b"\x1f\x8b"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".mpeg", ".mpg", ".webm", ".gif", ".ts", ".wmv")
MOTION_JPEG_SUFFIXES = (".mjpeg", ".mjpg")
READ_ONLY_SUFFIXES = (".dicom", ".mhd", ".nhdr", ".m2ts", ".mts", ".vob", ".3gp", ".asf", ".h264", ".h265", ".hevc")

# The module whose `write` makes each.
WRITERS = {
    **dict.fromkeys(IMAGE_SUFFIXES, "image"),
    ".tif": "tiff",
    ".tiff": "tiff",
    **dict.fromkeys(VIDEO_SUFFIXES, "video_writer"),
    **dict.fromkeys(MOTION_JPEG_SUFFIXES, "motion_jpeg"),
    ".dcm": "dicom_writer",
    ".mha": "plus_writer",
    ".nrrd": "plus_writer",
    ".nii": "nifti_writer",
    ".nii.gz": "nifti_writer",
    ".npy": "array",
}
# The kinds that have no place for a cine's frame rate.
UNTIMED_SUFFIXES = (*IMAGE_SUFFIXES, *MOTION_JPEG_SUFFIXES, ".npy")


def suffix_of(path: Path) -> str:
    """In lower case, and with both parts of .nii.gz."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()
